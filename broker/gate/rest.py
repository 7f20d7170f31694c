"""Direct requests: decides which are governed, and gives those the gate's answer over HTTP."""

from dataclasses import dataclass, replace
from functools import partial

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from broker.core.actor import Actor, TokenHolder
from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.outcome import Abort, Outcome, Refusal
from broker.core.problem import Problem, outcome_headers
from broker.core.reply import GateResult, header
from broker.gate.authentication import UNAUTHENTICATED
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.departure import ClientLeft, Departure
from broker.gate.ledger.intent import Intent
from broker.gate.origins import check_same_origin, with_cors
from broker.gate.outcomes import unknown
from broker.gate.pipeline import Gate
from broker.gate.recheck import recheck
from broker.gate.request import DirectClient, GateRequest
from broker.identity.presented import has_bearer
from broker.product.forwarded import ForwardedContext
from broker.store.database import StoreDown

Owners = set[tuple[str, str]]

_USE_ANOTHER = "For a script, use another token, which no assistant is given."
_NOT_RECOGNIZED = (
    "The request carries a credential that has been used with MCP. It has expired or been revoked, or it is in a "
    f"place where the broker does not take one; send it in the Authorization header. {_USE_ANOTHER}"
)
_BESIDE_ANOTHER = (
    "The request carries a credential that has been used with MCP, as a sign-in or beside another credential. "
    f"Send it alone, in the Authorization header. {_USE_ANOTHER}"
)
_GOVERNED = f"This credential has been used with MCP, so an assistant's rules hold wherever it is sent. {_USE_ANOTHER}"
_CLIENT_LEFT = unknown("cancelled", "The client left.", 499)


@dataclass(frozen=True)
class Rest:
    gate: Gate
    product_app: ASGIApp

    async def product(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serves a request for a path of the product's."""
        authentication, actor = self.gate.authentication, None
        # The scope is not copied, since the host's outer middleware may read what its router writes there.
        scope["headers"] = authentication.for_product(scope)["headers"]
        try:
            owners = authentication.remembered.owners_in(scope)
            is_examined = bool(owners) or self.gate.settings.governs == "all"
            is_examined = is_examined or authentication.carries_broker_token(scope)
            if is_examined:
                actor = await authentication.identify(scope)
                authentication.refuse_stray_tokens(scope, actor)
                self._check_caller(scope, actor, owners)
        except Abort as abort:
            return await self._turn_away(scope, receive, send, actor, abort.outcome)
        if actor and actor.delegated:
            return await self._govern(scope, receive, send, actor)
        if is_examined:
            scope[HANDLER_CONTEXT] = self._context(dict(scope), actor)
        return await self.product_app(scope, receive, send)

    async def builtin(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serves a request for a path of the broker's own."""
        builtin, authentication = self.gate.builtin, self.gate.authentication
        match = builtin.table.find(scope) if scope["type"] == "http" else None
        route = builtin.routes.get(match.route) if match else None
        if route and route.access == "anyone":
            return await builtin.app(scope, receive, send)
        actor = None
        try:
            if route is None:
                raise Refusal("unlisted_route", "The broker has no route with this method and path.", 404)
            if route.access == "person":
                actor = await self._visitor(scope)
            else:
                actor = await authentication.identify(scope)
            if actor is None:
                raise Abort(UNAUTHENTICATED)
            self._check_remembered(scope, actor, authentication.remembered.owners_in(scope))
            check_same_origin(self.gate.settings, scope)
            is_admitted = actor.in_person or (route.admits_token_holders and isinstance(actor, TokenHolder))
            if route.access == "person" and not is_admitted:
                raise Refusal("non_delegable", "Only the person, signed in, can do this.")
        except Abort as abort:
            self._audit(actor, abort.outcome, match.route if match else None)
            turn_away = route.turn_away if route else builtin.not_found
            if turn_away and scope["type"] == "http":
                return await turn_away(Request(scope), abort.outcome)(scope, receive, send)
            challenge = await authentication.challenge(scope, actor, abort.outcome)
            return await Problem(abort.outcome, challenge)(scope, receive, send)
        if route.access == "actor":
            return await self._govern(authentication.for_product(scope), receive, send, actor)
        scope[HANDLER_CONTEXT] = self._context(dict(scope), actor)
        return await builtin.app(scope, receive, send)

    async def _visitor(self, scope: Scope) -> Actor | None:
        """Who is calling a route that is for a person."""
        authentication = self.gate.authentication
        sign_in = authentication.console_sign_in
        if sign_in is None or has_bearer(scope):
            return await authentication.identify(scope)
        try:
            actor = await sign_in.person(scope)
        except StoreDown:
            raise Abort(STORE_DOWN) from None
        if actor:
            return actor
        actor = await authentication.identify(scope)
        if actor is None or actor.in_person or authentication.must_be_recognized(scope):
            return actor
        # A browser sends the product's cookie unasked. Where that is no person's sign-in, its owner has yet to sign
        # in to the console. But the product's own sign-in page would only send them back with the same cookie.
        if sign_in.path == self.gate.settings.login_url:
            return actor
        return None

    def _context(self, scope: Scope, actor: Actor | None) -> HandlerContext:
        """For a request that is not governed. `scope` is a copy, since routing changes the handler's."""
        recheck = partial(self._recheck, scope, actor) if actor else None
        return HandlerContext(actor, partial(self.gate.authentication.identify, scope), recheck)

    async def _recheck(self, scope: Scope, actor: Actor) -> None:
        """Raises Abort if the product would now refuse a request that is not governed, such as a person's own."""
        rulebook = self.gate.rulebook()
        match = rulebook.find(scope)
        rule = rulebook.rule_for(match) if match else None
        if match and rule:
            bound = self.gate.bound_headers.split(scope, (), ())
            intent = Intent.of(scope, match.path, match.params, bound, has_body=False)
            forwarded = ForwardedContext.of(scope, self.gate.settings.identity.credentials)
            forwarded = replace(forwarded, undeclared=intent.undeclared)
            await recheck(rule, intent, None, self.gate.subrequests.caller(forwarded, actor))

    def _check_caller(self, scope: Scope, actor: Actor | None, owners: Owners) -> None:
        """Refuses a request to the product that can neither be governed nor be let through untouched."""
        if actor is None and self._is_public(scope) and owners == self._owners_in_authorization(scope):
            # The credential is dead, and the route is public. Its holder may be signing in to get a new one.
            return
        self._check_remembered(scope, actor, owners)
        if actor is None and self.gate.authentication.must_be_recognized(scope):
            raise Abort(UNAUTHENTICATED)
        if actor and actor.delegated and scope["type"] == "websocket":
            raise Refusal("non_delegable", "A delegated credential cannot open a websocket.")

    def _check_remembered(self, scope: Scope, actor: Actor | None, owners: Owners) -> None:
        """Refuses a credential that MCP has accepted, unless the request is governed as that of its owner.

        `owners` are the actors of all such credentials in the request, any of which the product might read.
        """
        if not owners:
            return
        if actor is None:
            raise Refusal("unauthenticated", _NOT_RECOGNIZED, 401)
        others = owners - {actor.key}
        if others:
            # One token may serve several tenants, of which the request chooses one.
            others -= {owner for owner in self._owners_in_authorization(scope) if owner[1] == actor.subject}
        if others or not actor.delegated:
            raise Refusal("non_delegable", _BESIDE_ANOTHER)

    def _owners_in_authorization(self, scope: Scope) -> Owners:
        lines = [line for line in scope["headers"] if line[0] == b"authorization"]
        return self.gate.authentication.remembered.owners_in({"headers": lines, "query_string": b""})

    async def _govern(self, scope: Scope, receive: Receive, send: Send, actor: Actor) -> None:
        answered = False

        async def watch(message: Message) -> None:
            nonlocal answered
            answered = True
            await send(message)

        departure = Departure(receive, body_is_read=False)
        request = GateRequest(
            ForwardedContext.of(scope, self.gate.settings.identity.credentials),
            scope,
            "rest",
            client=DirectClient(departure, watch),
            approval_id=header(scope["headers"], b"broker-approval") or None,
            idempotency_key=header(scope["headers"], b"idempotency-key") or None,
            actor=actor,
        )
        try:
            with departure:
                result = await self.gate.run(request)
        except ClientLeft:
            result = GateResult(_CLIENT_LEFT)
        if not answered:
            await self._send(scope, receive, send, actor, result)

    async def _send(self, scope: Scope, receive: Receive, send: Send, actor: Actor | None, answer: GateResult) -> None:
        outcome, reply = answer.outcome, answer.reply
        if reply is None:
            if actor and self._may_surprise(scope, outcome):
                outcome = replace(outcome, detail=f"{outcome.detail} {_GOVERNED}")
            problem = Problem(outcome, await self.gate.authentication.challenge(scope, actor, outcome))
            return await with_cors(problem, self.gate.settings)(scope, receive, send)
        added = [(name.encode(), value.encode()) for name, value in outcome_headers(outcome).items()]
        headers = [*(pair for pair in reply.headers if not pair[0].startswith(b"broker-")), *added]

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply.body})

        # A write that ran has the CORS headers of the product's middleware. Any other answer needs the broker's.
        if outcome.operation_id and not outcome.replayed:
            return await respond(scope, receive, send)
        return await with_cors(respond, self.gate.settings)(scope, receive, send)

    async def _turn_away(self, scope: Scope, receive: Receive, send: Send, actor: Actor | None, why: Outcome) -> None:
        self._audit(actor, why, None)
        if scope["type"] == "websocket":
            return await WebSocketClose(1008, why.code)(scope, receive, send)
        return await self._send(scope, receive, send, actor, GateResult(why))

    def _may_surprise(self, scope: Scope, outcome: Outcome) -> bool:
        """Whether to explain a refusal. Under `mcp-only`, a script is first refused when a client gets its token."""
        if self.gate.settings.governs == "all" or self.gate.builtin.serves(self.gate.rulebook().path_of(scope)):
            return False
        return outcome.status in ("refused", "approval_required") and _USE_ANOTHER not in outcome.detail

    def _audit(self, actor: Actor | None, outcome: Outcome, route: str | None) -> None:
        stage = "rule" if actor else "authenticate"
        self.gate.audit.enqueue(self.gate.audit.event(actor, outcome, way="rest", stage=stage, route=route))

    def _is_public(self, scope: Scope) -> bool:
        rulebook = self.gate.rulebook()
        match = rulebook.find(scope) if scope["type"] == "http" else None
        rule = rulebook.rules.get(match.route) if match else None
        return bool(rule and rule.spec.public)
