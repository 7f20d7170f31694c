"""Hands an admitted request to its handler."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.types import Message, Scope, Send

from broker.background import Background
from broker.config.settings import Settings
from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.reply import GateResult, header
from broker.gate.authentication import Authentication
from broker.gate.departure import Departure
from broker.gate.outcomes import answer_of, no_answer, outcome_of
from broker.gate.request import AUTHORIZED, AuthorizedRequest
from broker.product.exchange import Exchange, replaying
from broker.product.guard import PINNED_ROUTE, PinnedRoute

_NO_ANSWER = no_answer(write=False)


class Handlers:
    """`ask_again` raises Abort if the product would now refuse a request's caller."""

    def __init__(
        self,
        settings: Settings,
        authentication: Authentication,
        background: Background,
        ask_again: Callable[[AuthorizedRequest], Awaitable[None]],
    ) -> None:
        self._limits, self._login_url = settings.limits, settings.login_url
        self._authentication, self._background, self._ask_again = authentication, background, ask_again

    def context(self, authorized: AuthorizedRequest) -> HandlerContext:
        reauthenticate = partial(self._authentication.identify, authorized.passage.scope)
        return HandlerContext(authorized.actor, reauthenticate, partial(self._ask_again, authorized), governed=True)

    def start(self, authorized: AuthorizedRequest, context: HandlerContext) -> Exchange:
        passage, scope = authorized.passage, _marked(authorized, context)
        # Without the server's extensions, which would let the answer go round the exchange.
        scope["extensions"] = {}
        if passage.client or context.run_key:
            # The answer is searched for secrets, stored and replayed to other clients, so it must not be compressed.
            replaced = (b"accept-encoding", b"idempotency-key")
            scope["headers"] = [pair for pair in scope["headers"] if pair[0] not in replaced]
        if context.run_key:
            scope["headers"].append((b"idempotency-key", context.run_key.encode()))
        # An answer that may hold a hidden field cannot go to its client before it has been read.
        streams = passage.client and not authorized.redactor.secrets.in_answer
        return Exchange(
            authorized.app,
            scope,
            passage.body,
            self._background,
            limit=self._limits.response_bytes,
            fresh=passage.client is None,
            write=authorized.rule.write,
            spill=passage.client[1] if passage.client and streams and authorized.rule.write else None,
        )

    async def read(self, authorized: AuthorizedRequest, departure: Departure | None) -> GateResult:
        """`departure` is that of a direct request's client."""
        passage, context, secrets = authorized.passage, self.context(authorized), authorized.redactor.secrets
        if passage.client and departure and not secrets.in_answer and not (passage.body and secrets.in_request):
            return await self._relay(authorized, context, departure, passage.client[1])
        exchange = self.start(authorized, context)
        try:
            await exchange.settle(self._limits.deadline)
            answer = answer_of(exchange, context, authorized, self._login_url)
        finally:
            if not exchange.complete:
                exchange.task.cancel()
        if passage.client:
            return authorized.redactor.for_rest(answer)
        # The gate takes digests of what it reads for itself, and redacts whatever it goes on to show or store.
        if passage.is_the_gates_own and answer.outcome.ok:
            return answer
        return authorized.redactor.for_model(answer)

    async def _relay(
        self, authorized: AuthorizedRequest, context: HandlerContext, departure: Departure, send: Send
    ) -> GateResult:
        """A direct read streams to its client, as it would with no broker, for as long as that client stays."""
        outcome = _NO_ANSWER

        async def watch(message: Message) -> None:
            nonlocal outcome
            if message["type"] == "http.response.start":
                outcome = outcome_of(message["status"], (), write=False)
            elif not message.get("more_body"):
                departure.stop_watching()
                authorized.release_slots()
            await send(message)

        # A long poll or a stream may outlast the deadline, but it then stops counting against its caller.
        timer = asyncio.get_running_loop().call_later(self._limits.deadline, authorized.release_slots)
        try:
            await authorized.app(
                _marked(authorized, context), replaying(authorized.passage.body, departure.receive), watch
            )
        finally:
            timer.cancel()
        return GateResult(context.verdict or outcome)


def _marked(authorized: AuthorizedRequest, context: HandlerContext) -> Scope:
    """The handler's scope, with what it and the guard inside each router need. The passage's own stays as judged."""
    scope = authorized.passage.scope
    pinned = PinnedRoute(
        scope["method"], header(scope["headers"], b"host"), authorized.found.turns, authorized.rule.write
    )
    shown = authorized if authorized.has_steps or authorized.bound else None
    return {**scope, HANDLER_CONTEXT: context, PINNED_ROUTE: pinned, AUTHORIZED: shown}
