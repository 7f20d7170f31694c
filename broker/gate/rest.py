"""Direct requests: decides which are governed, and gives those the gate's answer over HTTP."""

from collections.abc import Awaitable, Callable
from functools import partial

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from broker.core.actor import Actor
from broker.core.outcome import Outcome, Refusal, Stop
from broker.core.reply import Answer, header
from broker.core.visit import VISIT, Visit
from broker.dispatch.caller import Caller
from broker.gate.authentication import UNAUTHENTICATED
from broker.gate.checkpoint import Gate
from broker.gate.origins import check_same_origin, with_cors, with_own_cors
from broker.gate.passage import Passage
from broker.hosts.problem import Problem, outcome_headers
from broker.identity.presented import has_bearer

Challenge = Callable[[Scope, Actor | None, Outcome], Awaitable[str]]
SignedIn = Callable[[Scope], Awaitable[Actor | None]]


async def plain_challenge(scope: Scope, actor: Actor | None, outcome: Outcome) -> str:
    sent = outcome.http_status == 401 and header(scope["headers"], b"authorization")
    return 'Bearer error="invalid_token"' if sent else "Bearer"


class Rest:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._settings = gate, gate.settings
        self.challenge: Challenge = plain_challenge
        """The WWW-Authenticate value for a refusal. One that says `insufficient_scope` is sent with a 403 too."""
        self.signed_in: SignedIn | None = None
        """The console's own sign-in, which counts only on routes for a person."""
        self.own = with_own_cors(self._own, gate.settings)

    async def product(self, scope: Scope, receive: Receive, send: Send) -> None:
        gate = self._gate
        if self._settings.governs == "mcp-only":
            return await gate.host.app(scope, receive, send)
        actor = None
        try:
            actor = await gate.authentication.identify(scope)
            if actor is None and has_bearer(scope) and not self._is_public(scope):
                raise Stop(UNAUTHENTICATED)
            if actor and actor.delegated and scope["type"] == "websocket":
                raise Refusal("non_delegable", "A delegated credential cannot open a websocket.")
        except Stop as stop:
            return await self._turn_away(scope, receive, send, actor, stop.outcome)
        if actor and actor.delegated:
            return await self._govern(scope, receive, send, actor)
        scope[VISIT] = Visit(actor, partial(gate.authentication.identify, dict(scope)))
        return await gate.host.app(scope, receive, send)

    async def _own(self, scope: Scope, receive: Receive, send: Send) -> None:
        gate = self._gate
        found = gate.own.table.find(scope) if scope["type"] == "http" else None
        route = gate.own.routes.get(found.route) if found else None
        if route and route.access == "anyone":
            return await gate.own.app(scope, receive, send)
        actor = None
        try:
            if route is None:
                raise Refusal("unlisted_route", "The broker has no route with this method and path.", 404)
            if route.access == "person" and self.signed_in and not has_bearer(scope):
                actor = await self.signed_in(scope)
            if (actor := actor or await gate.authentication.identify(scope)) is None:
                raise Stop(UNAUTHENTICATED)
            check_same_origin(self._settings, scope)
            if route.access == "person" and not actor.in_person:
                raise Refusal("non_delegable", "Only the person, signed in, can do this.")
        except Stop as stop:
            self._audit(actor, stop.outcome, found.route if found else None)
            page = route and route.turn_away and route.turn_away(Request(scope), stop.outcome)
            return await (page or Problem(stop.outcome, await self.challenge(scope, actor, stop.outcome)))(
                scope, receive, send
            )
        if route.access == "actor":
            return await self._govern(scope, receive, send, actor)
        scope[VISIT] = Visit(actor, partial(gate.authentication.identify, dict(scope)))
        return await gate.own.app(scope, receive, send)

    async def _govern(self, scope: Scope, receive: Receive, send: Send, actor: Actor) -> None:
        answered = False

        async def watch(message: Message) -> None:
            nonlocal answered
            answered = True
            await send(message)

        passage = Passage(
            Caller.of(scope, self._settings.identity.credentials),
            scope,
            "rest",
            approval_id=header(scope["headers"], b"broker-approval") or None,
            idempotency_key=header(scope["headers"], b"idempotency-key") or None,
            client=(receive, watch),
            actor=actor,
        )
        answer = await self._gate.run(passage)
        if not answered:
            await self._send(scope, receive, send, actor, answer)

    async def _send(self, scope: Scope, receive: Receive, send: Send, actor: Actor | None, answer: Answer) -> None:
        outcome, reply = answer.outcome, answer.reply
        if reply is None:
            problem = Problem(outcome, await self.challenge(scope, actor, outcome))
            return await with_cors(problem, self._settings)(scope, receive, send)
        added = [(name.encode(), value.encode()) for name, value in outcome_headers(outcome).items()]
        headers = [*(pair for pair in reply.headers if not pair[0].startswith(b"broker-")), *added]

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply.body})

        # The product's middleware saw this request unless the gate answered it from the ledger or with a check's reply.
        the_products = outcome.operation_id and not outcome.replayed
        return await (respond if the_products else with_cors(respond, self._settings))(scope, receive, send)

    async def _turn_away(self, scope: Scope, receive: Receive, send: Send, actor: Actor | None, why: Outcome) -> None:
        self._audit(actor, why, None)
        if scope["type"] == "websocket":
            return await WebSocketClose(1008, why.code)(scope, receive, send)
        return await self._send(scope, receive, send, actor, Answer(why))

    def _audit(self, actor: Actor | None, outcome: Outcome, route: str | None) -> None:
        stage = "rule" if actor else "authenticate"
        self._gate.audit.note(self._gate.audit.event(actor, outcome, way="rest", stage=stage, route=route))

    def _is_public(self, scope: Scope) -> bool:
        found = self._gate.rulebook.find(scope)[0] if scope["type"] == "http" else None
        rule = self._gate.rulebook.rules.get(found.route) if found else None
        return bool(rule and rule.spec.public)
