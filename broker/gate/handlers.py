"""Hands an admitted request to its handler."""

from functools import partial

from starlette.types import Message, Receive, Scope, Send

from broker.background import Background
from broker.config.settings import Limits
from broker.core.reply import Answer, header
from broker.core.visit import VISIT, Visit
from broker.dispatch.exchange import Exchange, replaying
from broker.gate.authentication import Authentication
from broker.gate.outcomes import answer_of, no_answer, outcome_of
from broker.gate.passage import ADMITTED, Admitted
from broker.hosts.guard import JUDGED, Judged

_NO_ANSWER = no_answer(write=False)


class Handlers:
    def __init__(self, limits: Limits, authentication: Authentication, background: Background) -> None:
        self._limits, self._authentication, self._background = limits, authentication, background

    def visit(self, admitted: Admitted) -> Visit:
        return Visit(admitted.actor, partial(self._authentication.identify, admitted.passage.scope), governed=True)

    def start(self, admitted: Admitted, visit: Visit) -> Exchange:
        passage, scope = admitted.passage, _marked(admitted, visit)
        # Without the server's extensions, which would let the answer go round the exchange.
        scope["extensions"] = {}
        return Exchange(
            admitted.app,
            scope,
            passage.body,
            self._background,
            limit=self._limits.response_bytes,
            fresh=passage.client is None,
            write=admitted.rule.write,
            spill=passage.client[1] if passage.client else None,
        )

    async def read(self, admitted: Admitted) -> Answer:
        visit = self.visit(admitted)
        if admitted.passage.client:
            return await _relay(admitted, visit, *admitted.passage.client)
        exchange = self.start(admitted, visit)
        try:
            await exchange.settle(self._limits.deadline)
            return answer_of(exchange, visit.verdict, admitted)
        finally:
            if not exchange.complete:
                exchange.task.cancel()


def _marked(admitted: Admitted, visit: Visit) -> Scope:
    """The handler's scope, with what it and the guard inside each router need. The passage's own stays as judged."""
    scope = admitted.passage.scope
    judged = Judged(scope["method"], header(scope["headers"], b"host"), admitted.found.turns)
    shown = admitted if admitted.composite or admitted.bound else None
    return {**scope, VISIT: visit, JUDGED: judged, ADMITTED: shown}


async def _relay(admitted: Admitted, visit: Visit, receive: Receive, send: Send) -> Answer:
    """A direct read streams to its client, as it would with no broker."""
    outcome = _NO_ANSWER

    async def watch(message: Message) -> None:
        nonlocal outcome
        if message["type"] == "http.response.start":
            outcome = outcome_of(message["status"], (), write=False)
        await send(message)

    await admitted.app(_marked(admitted, visit), replaying(admitted.passage.body, receive), watch)
    return Answer(visit.verdict or outcome)
