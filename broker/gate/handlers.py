"""Hands an admitted request to its handler."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.types import Message, Scope, Send

from broker.background import Background
from broker.config.settings import Settings
from broker.core.reply import Answer, header
from broker.core.visit import VISIT, Visit
from broker.dispatch.departure import Departure
from broker.dispatch.exchange import Exchange, replaying
from broker.gate.authentication import Authentication
from broker.gate.outcomes import answer_of, no_answer, outcome_of
from broker.gate.passage import ADMITTED, Admitted
from broker.hosts.guard import JUDGED, Judged

_NO_ANSWER = no_answer(write=False)


class Handlers:
    """`ask_again` raises Stop if the product would now refuse a request's caller."""

    def __init__(
        self,
        settings: Settings,
        authentication: Authentication,
        background: Background,
        ask_again: Callable[[Admitted], Awaitable[None]],
    ) -> None:
        self._limits, self._login_url = settings.limits, settings.login_url
        self._authentication, self._background, self._ask_again = authentication, background, ask_again

    def visit(self, admitted: Admitted) -> Visit:
        reauthenticate = partial(self._authentication.identify, admitted.passage.scope)
        return Visit(admitted.actor, reauthenticate, partial(self._ask_again, admitted), governed=True)

    def start(self, admitted: Admitted, visit: Visit) -> Exchange:
        passage, scope = admitted.passage, _marked(admitted, visit)
        # Without the server's extensions, which would let the answer go round the exchange.
        scope["extensions"] = {}
        if passage.client or visit.run_key:
            # The answer is searched for secrets, stored and replayed to other clients, so it must not be compressed.
            replaced = (b"accept-encoding", b"idempotency-key")
            scope["headers"] = [pair for pair in scope["headers"] if pair[0] not in replaced]
        if visit.run_key:
            scope["headers"].append((b"idempotency-key", visit.run_key.encode()))
        # An answer that may hold a hidden field cannot go to its client before it has been read.
        streams = passage.client and not admitted.redactor.secrets.in_answer
        return Exchange(
            admitted.app,
            scope,
            passage.body,
            self._background,
            limit=self._limits.response_bytes,
            fresh=passage.client is None,
            write=admitted.rule.write,
            spill=passage.client[1] if passage.client and streams and admitted.rule.write else None,
        )

    async def read(self, admitted: Admitted, departure: Departure | None) -> Answer:
        """`departure` is that of a direct request's client."""
        passage, visit, secrets = admitted.passage, self.visit(admitted), admitted.redactor.secrets
        if passage.client and departure and not secrets.in_answer and not (passage.body and secrets.in_request):
            return await self._relay(admitted, visit, departure, passage.client[1])
        exchange = self.start(admitted, visit)
        try:
            await exchange.settle(self._limits.deadline)
            answer = answer_of(exchange, visit, admitted, self._login_url)
        finally:
            if not exchange.complete:
                exchange.task.cancel()
        if passage.client:
            return admitted.redactor.for_rest(answer)
        # The gate takes digests of what it reads for itself, and redacts whatever it goes on to show or store.
        if passage.is_the_gates_own and answer.outcome.ok:
            return answer
        return admitted.redactor.for_model(answer)

    async def _relay(self, admitted: Admitted, visit: Visit, departure: Departure, send: Send) -> Answer:
        """A direct read streams to its client, as it would with no broker, for as long as that client stays."""
        outcome = _NO_ANSWER

        async def watch(message: Message) -> None:
            nonlocal outcome
            if message["type"] == "http.response.start":
                outcome = outcome_of(message["status"], (), write=False)
            elif not message.get("more_body"):
                departure.stop_watching()
                admitted.release_slots()
            await send(message)

        # A long poll or a stream may outlast the deadline, but it then stops counting against its caller.
        timer = asyncio.get_running_loop().call_later(self._limits.deadline, admitted.release_slots)
        try:
            await admitted.app(_marked(admitted, visit), replaying(admitted.passage.body, departure.receive), watch)
        finally:
            timer.cancel()
        return Answer(visit.verdict or outcome)


def _marked(admitted: Admitted, visit: Visit) -> Scope:
    """The handler's scope, with what it and the guard inside each router need. The passage's own stays as judged."""
    scope = admitted.passage.scope
    judged = Judged(scope["method"], header(scope["headers"], b"host"), admitted.found.turns, admitted.rule.write)
    shown = admitted if admitted.composite or admitted.bound else None
    return {**scope, VISIT: visit, JUDGED: judged, ADMITTED: shown}
