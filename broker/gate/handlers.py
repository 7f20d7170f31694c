"""Hands an authorized request to its handler, and waits for as long as there is more to learn."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Scope

from broker.background import Background
from broker.config.settings import Settings
from broker.core.context import HANDLER_CONTEXT, Grant, HandlerContext
from broker.core.outcome import Abort
from broker.core.reply import GateResult, header
from broker.core.timers import Timer
from broker.gate.authentication import Authentication
from broker.gate.limits import Limiters, Slots
from broker.gate.outcomes import no_answer, outcome_of, result_of, running, unknown
from broker.gate.recheck import recheck
from broker.gate.request import AUTHORIZED, AuthorizedRequest, DirectClient
from broker.gate.subrequests import SubrequestsFor
from broker.product.background_tasks import only_background_work_remains
from broker.product.exchange import Exchange, replaying
from broker.product.guard import PINNED_ROUTE, PinnedRoute
from broker.store.operations import Operation

_NO_ANSWER = no_answer(write=False)
_STOPPED = unknown("deadline", "The route had not answered by its timeout, and was stopped.", 504)
_NOT_YET_COMMITTED = (
    "The route answered, but is still running and may not have committed its work. "
    "Ask get_operation before you rely on it."
)


class WriteAttempt:
    """One run of a write's handler. It can outlast its caller's deadline, and then has a second, late result."""

    def __init__(
        self,
        write: AuthorizedRequest,
        operation: Operation,
        context: HandlerContext,
        exchange: Exchange,
        slots: Slots,
        settings: Settings,
    ) -> None:
        self.write, self.operation, self.context = write, operation, context
        self._exchange, self._slots, self._settings = exchange, slots, settings
        self.ended = False
        """The handler can do no more, as far as the last result is concerned."""
        self._had_returned = False
        self._may_yet_commit = False
        self._was_reported_done = False
        self.is_running = False
        """The handler had not answered by the deadline, and `go_on` has yet to wait for it."""
        self._was_stopped = False
        self._seconds_left = settings.limits.write_timeout

    async def wait(self) -> None:
        """Until the handler has ended, or only harmless work is left, or the deadline has passed."""
        exchange = self._exchange
        await exchange.settle(self._settings.limits.deadline)
        if exchange.spilled:
            # Its client is reading the answer as it comes, and is not waiting for a deadline.
            await self._wait_for_the_end()
        else:
            self.is_running = exchange.is_open
        exchange.detach()
        await self._wait_for_the_commit()

    async def go_on(self) -> None:
        """As `wait`, for a handler that `is_running`. It is stopped if it has not answered by its timeout."""
        exchange, loop = self._exchange, asyncio.get_running_loop()
        started = loop.time()
        await exchange.settle_again(self._seconds_left)
        self._seconds_left -= loop.time() - started
        self.is_running = False
        if exchange.is_open:
            self._was_stopped = True
            await self._wait_for_the_end()
            # A cancelled handler may have left a thread behind, so its attempt has not surely ended.
            self._had_returned = True
        else:
            await self._wait_for_the_commit()

    async def _wait_for_the_commit(self) -> None:
        exchange, limits = self._exchange, self._settings.limits
        if exchange.complete and not exchange.ended:
            self._slots.release()
            self._may_yet_commit = not only_background_work_remains(exchange.task, self.context.task)
            if self._may_yet_commit:
                await asyncio.wait([exchange.task], timeout=limits.deadline / 2)
        self._had_returned = exchange.ended
        self.ended = exchange.ended and not self._may_go_on_elsewhere()

    def result(self) -> GateResult:
        if self.is_running:
            result = GateResult(running(self.operation.id, write=True))
        elif self._was_stopped and not self._exchange.complete:
            result = GateResult(_STOPPED)
        else:
            result = result_of(self._exchange, self.context, self.write, self._settings.login_url)
        outcome = result.outcome
        if self._may_yet_commit and not self.ended and outcome.status == "accepted" and not self.context.verdict:
            outcome = replace(outcome, effects="unknown", detail=_NOT_YET_COMMITTED)
        self._was_reported_done = self._exchange.complete and outcome.effects == "completed"
        approval_id = outcome.approval_id or self.operation.approval_id
        return GateResult(outcome.of_operation(self.operation.id, approval_id), result.reply)

    async def late_result(self) -> GateResult | None:
        """How the handler ended after its first result was given, or None if that result stands."""
        exchange = self._exchange
        if self._had_returned:
            return None
        await self._wait_for_the_end()
        if self._was_reported_done and exchange.error is None and self.context.error is None:
            return None
        # A cancelled handler may have left a thread behind, so its attempt has not surely ended.
        was_cancelled = isinstance(exchange.error, asyncio.CancelledError)
        self.ended = exchange.ended and not was_cancelled and not self._may_go_on_elsewhere()
        return self.result()

    def _may_go_on_elsewhere(self) -> bool:
        """A product in another process has finished only if it has answered itself, and not some gateway for it."""
        if self.write.is_builtin or self._settings.product.url is None:
            return False
        if self.context.verdict:
            return self.context.verdict.effects != "not_started"
        return not self._exchange.complete or (self._exchange.status or 0) > 501

    async def _wait_for_the_end(self) -> None:
        task = self._exchange.task
        await asyncio.wait([task], timeout=max(self._seconds_left, 0))
        if not task.done():
            task.cancel()
            await asyncio.wait([task], timeout=1)


class LongRead(NamedTuple):
    """A read that has outlasted its deadline, and may go on."""

    finish: Callable[[], Awaitable[GateResult]]


@dataclass
class Handlers:
    settings: Settings
    product_app: ASGIApp
    builtin_app: ASGIApp
    authentication: Authentication
    subrequests: SubrequestsFor
    background: Background
    limiters: Limiters

    async def read(self, read: AuthorizedRequest, slots: Slots) -> GateResult | LongRead:
        client, context, secrets = read.request.client, self._context(read), read.redactor.secrets
        may_hold_a_hidden_field = secrets.in_answer or (read.body and secrets.in_request)
        if client and not may_hold_a_hidden_field:
            return await self._stream(read, context, client, slots)
        exchange = self.start(read, context)
        try:
            await exchange.settle(self.settings.limits.deadline)
        except BaseException:
            _stop(exchange)
            raise
        if exchange.is_open and self._may_go_on(read, exchange):
            return LongRead(partial(self._finish_read, read, context, exchange))
        return self._end_read(read, context, exchange)

    def _may_go_on(self, read: AuthorizedRequest, exchange: Exchange) -> bool:
        """A read goes on only if someone will come back for it. If it may, it now counts against `long_reads`."""
        request = read.request
        # The broker's own routes keep to the deadline, unless they run a Python tool or an upstream's.
        is_brokers_own = read.is_builtin and not read.has_steps and read.target is None
        if request.is_subrequest or is_brokers_own or exchange.has_no_known_end():
            return False
        if request.parent:
            # A step is waited for by its tool, which is bounded itself.
            return True
        if request.forwarded.follower is None:
            return False
        try:
            slot = self.limiters.hold({("long read", read.actor.key): self.settings.limits.long_reads})
        except Abort:
            return False
        exchange.task.add_done_callback(lambda _: slot.release())
        return True

    async def _finish_read(self, read: AuthorizedRequest, context: HandlerContext, exchange: Exchange) -> GateResult:
        try:
            await exchange.settle_again(self.settings.limits.read_timeout)
        except BaseException:
            _stop(exchange)
            raise
        return self._end_read(read, context, exchange)

    def _end_read(self, read: AuthorizedRequest, context: HandlerContext, exchange: Exchange) -> GateResult:
        _stop(exchange)
        result = result_of(exchange, context, read, self.settings.login_url)
        if read.request.client:
            return read.redactor.for_rest(result)
        # The gate takes digests of what it reads for itself, and redacts whatever it goes on to show or store.
        if read.request.is_subrequest and result.outcome.ok:
            return result
        return read.redactor.for_model(result)

    async def write(
        self, write: AuthorizedRequest, operation: Operation, grant: Grant | None, slots: Slots
    ) -> WriteAttempt:
        context = self._context(write)
        context.grant, context.operation_id, context.run_key = grant, operation.id, operation.run_key
        if operation.state == "paused":
            context.is_resumed, context.earlier_effects = True, operation.effects
        attempt = WriteAttempt(write, operation, context, self.start(write, context), slots, self.settings)
        await attempt.wait()
        return attempt

    def start(self, authorized: AuthorizedRequest, context: HandlerContext) -> Exchange:
        """Starts the handler in a task of its own, which collects its answer."""
        client, scope = authorized.request.client, _handler_scope(authorized, context)
        # The server's extensions would let the answer go round the exchange.
        scope["extensions"] = {}
        if client or context.run_key:
            # The answer is searched for secrets, stored and replayed to other clients, so it must not be compressed.
            replaced = (b"accept-encoding", b"idempotency-key")
            scope["headers"] = [pair for pair in scope["headers"] if pair[0] not in replaced]
        if context.run_key:
            scope["headers"].append((b"idempotency-key", context.run_key.encode()))
        spill = None
        # An answer that may hold a hidden field cannot go to its client before it has been read.
        if client and authorized.rule.write and not authorized.redactor.secrets.in_answer:
            spill = client.send
        return Exchange(
            self._app_of(authorized),
            scope,
            authorized.body,
            self.background,
            limit=self.settings.limits.response_bytes,
            fresh=client is None,
            write=authorized.rule.write,
            spill=spill,
        )

    async def _stream(
        self, read: AuthorizedRequest, context: HandlerContext, client: DirectClient, slots: Slots
    ) -> GateResult:
        """A direct read streams to its client, as it would with no broker, for as long as that client stays."""
        outcome = _NO_ANSWER

        async def watch(message: Message) -> None:
            nonlocal outcome
            if message["type"] == "http.response.start":
                outcome = outcome_of(message["status"], (), write=False)
            elif not message.get("more_body"):
                client.departure.stop_watching()
                slots.release()
            await client.send(message)

        # A long poll or a stream may outlast the deadline, but it then stops counting against its caller.
        timer = Timer(self.settings.limits.deadline, slots.release)
        try:
            receive = replaying(read.body, client.departure.receive)
            await self._app_of(read)(_handler_scope(read, context), receive, watch)
        finally:
            timer.cancel()
        return GateResult(context.verdict or outcome)

    def _context(self, authorized: AuthorizedRequest) -> HandlerContext:
        reauthenticate = partial(self.authentication.identify, authorized.request.scope)
        return HandlerContext(authorized.actor, reauthenticate, partial(self._recheck, authorized), governed=True)

    async def _recheck(self, authorized: AuthorizedRequest) -> None:
        await recheck(authorized.rule, authorized.intent, authorized.body, self.subrequests.of(authorized))

    def _app_of(self, authorized: AuthorizedRequest) -> ASGIApp:
        return self.builtin_app if authorized.is_builtin else self.product_app


def _stop(read: Exchange) -> None:
    """A read that has answered is left to finish what it does after that."""
    if not read.complete:
        read.task.cancel()


def _handler_scope(authorized: AuthorizedRequest, context: HandlerContext) -> Scope:
    """A copy of the request's scope, with what the handler and the guard inside each router need."""
    scope = authorized.request.scope
    host = header(scope["headers"], b"host")
    pinned = PinnedRoute(scope["method"], host, authorized.match.hops, authorized.rule.write)
    handlers = {**scope, HANDLER_CONTEXT: context, PINNED_ROUTE: pinned}
    if authorized.is_builtin:
        handlers[AUTHORIZED] = authorized
    return handlers
