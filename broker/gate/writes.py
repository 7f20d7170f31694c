"""The steps of a write: ledger look-up, terms and approval, intent, handler, read-back, record."""

import asyncio
import logging
from dataclasses import dataclass, replace

from broker.background import Background
from broker.config.settings import Settings
from broker.core.context import Grant, HandlerContext
from broker.core.outcome import Abort, Refusal
from broker.core.reply import GateResult
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.handlers import Handlers
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.ledger import Draft, Entry, Ledger
from broker.gate.ledger.operations import Operations
from broker.gate.ledger.readback import is_provable, proved, read_back
from broker.gate.ledger.records import with_next_step
from broker.gate.ledger.repeats import answer_repeat
from broker.gate.outcomes import answer_of
from broker.gate.request import AuthorizedRequest
from broker.gate.secrets.overwrites import refuse_blind_overwrite
from broker.gate.subrequests import Declined, Subrequests
from broker.product.background_tasks import only_background_work_remains
from broker.product.exchange import Exchange
from broker.store.database import StoreDown
from broker.store.operations import Operation

log = logging.getLogger("broker")
Answered = asyncio.Future[GateResult]
"""Where a write's caller waits. It is cancelled if they leave."""

_MOST_ENTRIES = 10
_NOT_YET_COMMITTED = (
    "The route answered, but is still running and may not have committed its work. "
    "Ask get_operation before you rely on it."
)


@dataclass(frozen=True)
class Writes:
    settings: Settings
    ledger: Ledger
    approvals: Approvals
    operations: Operations
    handlers: Handlers
    audit: Audit
    background: Background

    async def run(self, authorized: AuthorizedRequest, subrequests: Subrequests, intent: Intent) -> GateResult:
        """The work is a task of its own, so that a write which has started is finished if the caller leaves."""
        answered: Answered = asyncio.get_running_loop().create_future()

        async def work() -> None:
            try:
                await self._write(authorized, subrequests, intent, answered)
            except Exception as error:
                if answered.done():
                    log.exception("%s failed after it was answered", authorized.rule.route)
                else:
                    answered.set_exception(error)
            finally:
                answered.cancel()
                authorized.release_slots()

        authorized.passage.running = self.background.spawn(work())
        return await answered

    async def _write(
        self, authorized: AuthorizedRequest, subrequests: Subrequests, intent: Intent, answered: Answered
    ) -> None:
        passage = authorized.passage
        try:
            entered = await self._enter_or_answer(authorized, subrequests, intent, answered)
        except Abort as abort:
            entered = abort.answer if isinstance(abort, Declined) else GateResult(abort.outcome)
        except StoreDown as error:
            log.error("%s was not started: %s", authorized.rule.route, error)
            self.audit.note(self.audit.event_of(passage, STORE_DOWN))
            return _give(answered, GateResult(STORE_DOWN))
        if not isinstance(entered, GateResult):
            return await self._perform(authorized, subrequests, intent, *entered, answered)
        await self.audit.write(self.audit.event_of(passage, entered.outcome))
        return _give(answered, entered)

    async def _enter_or_answer(
        self, authorized: AuthorizedRequest, subrequests: Subrequests, intent: Intent, answered: Answered
    ) -> tuple[Operation, Grant | None] | GateResult:
        """The operation to run, or the answer for a write that has come before."""
        authorized.passage.stage = "ledger"
        draft = self.ledger.draft(authorized, intent)
        if intent.method != "DELETE" and not authorized.obstacle:
            try:
                await refuse_blind_overwrite(authorized, subrequests, intent)
            except Abort as abort:
                authorized.obstacle = abort
        for _ in range(_MOST_ENTRIES):
            entry, grant = await self._enter(draft, subrequests, answered)
            if entry.begun:
                return entry.operation, grant
            repeat = await answer_repeat(draft, entry.operation, self.operations, subrequests)
            if isinstance(repeat, GateResult):
                return repeat
            draft = repeat
        raise Refusal("idempotency_conflict", "This call did not run. Call again with a fresh idempotency_key.", 409)

    async def _enter(self, draft: Draft, subrequests: Subrequests, answered: Answered) -> tuple[Entry, Grant | None]:
        authorized, grant = draft.authorized, None
        if authorized.obstacle:
            earlier = await self.ledger.look_up(draft)
            if earlier and (draft.has_key or earlier.state in ("intended", "unknown")):
                return Entry(earlier, begun=False), None
            authorized.passage.stage = "bind"
            raise authorized.obstacle
        if spec := authorized.rule.spec.approval:
            earlier = await self.ledger.look_up(draft)
            if earlier is None:
                offered = authorized.passage.approval_id if authorized.passage.parent else draft.approval_id
                fingerprint = draft.operation.fingerprint
                grant = await self.approvals.require(authorized, spec, subrequests, draft.intent, fingerprint, offered)
            elif earlier.state != "paused" or not draft.is_same_request(earlier):
                return Entry(earlier, begun=False), None
            else:
                await self.approvals.still_holds(authorized, spec, subrequests, draft.intent, earlier)
        authorized.passage.stage = "ledger"
        return await self.ledger.begin(draft, grant, answered.cancelled), grant

    async def _perform(
        self,
        authorized: AuthorizedRequest,
        subrequests: Subrequests,
        intent: Intent,
        operation: Operation,
        grant: Grant | None,
        answered: Answered,
    ) -> None:
        limits = self.settings.limits
        authorized.passage.stage = "handler"
        if operation.state == "paused":
            authorized.effects = operation.effects
        context = self.handlers.context(authorized)
        context.grant, context.operation_id, context.run_key = grant, operation.id, operation.run_key
        exchange = self.handlers.start(authorized, context)
        await exchange.settle(limits.deadline)
        if exchange.spilled:
            # Its client is reading it, and is not waiting for a deadline.
            await _finish(exchange, limits.write_timeout)
        exchange.detach()
        may_commit = (
            exchange.complete and not exchange.ended and not only_background_work_remains(exchange.task, context.task)
        )
        if may_commit:
            # The answer is not true until the transaction has ended, so that is waited for, but without a slot.
            authorized.release_slots()
            await asyncio.wait([exchange.task], timeout=limits.deadline / 2)
        ended, complete, first = (
            exchange.ended,
            exchange.complete,
            self._answer(authorized, exchange, context, operation),
        )
        if may_commit and not ended and first.outcome.status == "accepted" and not context.verdict:
            first = GateResult(replace(first.outcome, effects="unknown", detail=_NOT_YET_COMMITTED), first.reply)
        given = await _verified(authorized, subrequests, intent, operation, first, ended=ended)
        kept = authorized.redactor.for_model(given)
        await self.ledger.record(authorized, operation, kept, ended=ended, forget=context.has_sensitive_step)
        shown = authorized.redactor.for_rest(given) if authorized.passage.client else kept
        _give(answered, GateResult(with_next_step(shown.outcome, operation, ended=ended), shown.reply))
        if ended:
            return
        if complete:
            # What still runs is background work, for which nobody is waiting.
            authorized.release_slots()
        await _finish(exchange, limits.write_timeout)
        if complete and exchange.error is None and context.error is None and first.outcome.effects == "completed":
            return
        last = self._answer(authorized, exchange, context, operation)
        # A cancelled handler may have left a thread behind, so its attempt has not surely ended.
        ended = exchange.ended and not isinstance(exchange.error, asyncio.CancelledError)
        authorized.passage.stage = "late"
        kept = authorized.redactor.for_model(last)
        await self.ledger.record(authorized, operation, kept, ended=ended, forget=context.has_sensitive_step)

    def _answer(
        self, authorized: AuthorizedRequest, exchange: Exchange, context: HandlerContext, operation: Operation
    ) -> GateResult:
        given = answer_of(exchange, context, authorized, self.settings.login_url)
        approval_id = given.outcome.approval_id or operation.approval_id
        return GateResult(given.outcome.of_operation(operation.id, approval_id), given.reply)


def _give(answered: Answered, answer: GateResult) -> None:
    if not answered.done():
        answered.set_result(answer)


async def _finish(exchange: Exchange, patience: float) -> None:
    if not exchange.task.done() and not (await asyncio.wait([exchange.task], timeout=patience))[0]:
        exchange.task.cancel()
        await asyncio.wait([exchange.task], timeout=1)


async def _verified(
    authorized: AuthorizedRequest,
    subrequests: Subrequests,
    intent: Intent,
    operation: Operation,
    given: GateResult,
    *,
    ended: bool,
) -> GateResult:
    spec, reply = authorized.rule.spec.verify, given.reply
    if spec is None or not is_provable(given.outcome):
        return given
    # An error page is no description of what was made.
    describes_it = reply is not None and given.outcome.code != "route_failed"
    response = reply.body if reply and describes_it else None
    present = await read_back(spec, subrequests, intent, operation.run_key, authorized.passage.body, response)
    outcome = proved(given.outcome, present, ended=ended)
    if outcome is given.outcome:
        return given
    authorized.passage.stage = "verify"
    if reply and describes_it and outcome.ok:
        return GateResult(outcome, replace(reply, status=outcome.http_status))
    return GateResult(outcome)
