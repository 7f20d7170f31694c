"""The MCP endpoint: Streamable HTTP with no sessions, in both protocol eras. It admits a caller, and grants nothing."""

import logging
from functools import partial
from typing import Any

import orjson
import pydantic_core
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, SERVER_INFO_META_KEY
from starlette.types import Receive, Scope, Send

from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome, Refusal
from broker.core.problem import Problem
from broker.core.reply import GateResult
from broker.core.sizes import check_json_nesting, read_body
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit
from broker.gate.authentication import Authentication
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.departure import ClientLeft
from broker.gate.limits import Limiters
from broker.mcp.allowed_hosts import AllowedHosts
from broker.mcp.cancellation import RunningCalls
from broker.mcp.elicitation import Elicitation, can_open_pages
from broker.mcp.envelope import Envelope, recognize
from broker.mcp.sdk import Sdk
from broker.mcp.telemetry import Telemetry, carry_trace
from broker.product.forwarded import ForwardedContext
from broker.store.database import StoreDown
from broker.tools.registry import ToolRegistry, UnknownTool
from broker.tools.results import result_of
from broker.tools.runner import ToolRunner
from broker.tools.tool import is_declarable

log = logging.getLogger("broker")

# The JSON-RPC envelope puts arguments this much deeper than a REST body.
_ENVELOPE_DEPTH = 3
_REQUEST_CANCELLED = -32800


class Endpoint:
    def __init__(
        self,
        settings: Settings,
        authentication: Authentication,
        limiters: Limiters,
        audit: Audit,
        approvals: Approvals,
        tools: ToolRegistry,
        runner: ToolRunner,
    ) -> None:
        self._settings, self._authentication, self._limiters, self._audit = settings, authentication, limiters, audit
        self._tools, self._runner = tools, runner
        self.sdk = Sdk(settings)
        self._elicitation = Elicitation(approvals, limiters, settings.limits.concurrency)
        self._running = RunningCalls()
        self._allowed_hosts = AllowedHosts(settings)
        self._telemetry = Telemetry.if_configured(audit)
        self._stamp = {SERVER_INFO_META_KEY: self.sdk.server.server_info_stamp}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await self._allowed_hosts.refusal(scope)
        if refusal:
            return await refusal(scope, receive, send)
        forwarded, actor = ForwardedContext.of(scope, self._settings.identity.credentials), None
        try:
            actor = await self._authentication.admit(scope)
            body, envelope = await self._read(scope, receive, actor)
        except Abort as abort:
            stage = "transport" if actor else "authenticate"
            self._audit.enqueue(self._audit.event(actor, abort.outcome, way="mcp", stage=stage))
            challenge = await self._authentication.challenge(scope, actor, abort.outcome)
            return await Problem(abort.outcome, challenge)(scope, receive, send)
        if envelope is None:
            self._running.hear(body, actor)
            return await self.sdk.answer(scope, body, receive, send)
        carry_trace(envelope, forwarded)
        serve = partial(self._serve, envelope, scope, forwarded, actor)
        try:
            with self._running.watch(envelope.id, actor, receive):
                if self._telemetry:
                    member, value = await self._telemetry.observe(envelope, forwarded, serve)
                else:
                    member, value = await serve()
        except ClientLeft:
            # It says nothing of effects, since a write that had started goes on.
            member, value = "error", {"code": _REQUEST_CANCELLED, "message": "Request cancelled"}
        if isinstance(value, Problem):
            return await value(scope, receive, send)
        if envelope.modern and member == "result":
            value = {"resultType": "complete", **value, "_meta": value.get("_meta", {}) | self._stamp}
        body = orjson.dumps({"jsonrpc": "2.0", "id": _as_json(envelope.id), member: value})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _read(self, scope: Scope, receive: Receive, actor: Actor) -> tuple[bytes, Envelope | None]:
        """The body, within the limits, and its envelope if it is a well-formed request for tools."""
        limits = self._settings.limits
        # So that one caller cannot fill memory with bodies that the gate has yet to count.
        with self._limiters.hold({("reading", actor.key): limits.concurrency}):
            body = await read_body(scope["headers"], receive, limits.request_bytes, limits.deadline)
        self._limiters.spend_on_body(actor, body)
        check_json_nesting(body, limits.nesting + _ENVELOPE_DEPTH)
        envelope = recognize(body, scope["headers"]) if scope["method"] == "POST" else None
        # The gate counts a call, and so only the other messages are counted here.
        if envelope is None or envelope.method != "tools/call":
            self._limiters.spend(actor.key)
        return body, envelope

    async def _serve(
        self, envelope: Envelope, scope: Scope, forwarded: ForwardedContext, actor: Actor
    ) -> tuple[str, Any]:
        try:
            if envelope.method == "tools/call":
                return "result", await self._call(envelope, scope, forwarded, actor)
            if envelope.params.get("cursor"):
                return "error", {"code": INVALID_PARAMS, "message": "Invalid cursor: the list has one page"}
            hints = {"ttlMs": 0, "cacheScope": "private"} if envelope.modern else {}
            return "result", {"tools": await self._list(actor), **hints}
        except UnknownTool as unknown:
            self._runner.turn_away(Refusal("unknown_tool", "", 404), "", actor)
            return "error", {"code": INVALID_PARAMS, "message": str(unknown)}
        except StoreDown:
            return "error", Problem(STORE_DOWN)
        except Exception:
            log.exception("%s failed", envelope.method)
            return "error", {"code": INTERNAL_ERROR, "message": "Internal server error"}

    async def _list(self, actor: Actor) -> orjson.Fragment:
        view = await self._tools.listing_view(actor)
        return view.derive("tools/list", lambda: _as_json([tool.definition for tool in view.listed()]))

    async def _call(
        self, envelope: Envelope, scope: Scope, forwarded: ForwardedContext, actor: Actor
    ) -> dict[str, Any] | Problem:
        tool = await self._tools.find(envelope.params["name"], actor)
        arguments = envelope.params.get("arguments") or {}
        resumed = await self._elicitation.resume(envelope, actor)
        if resumed and resumed.cancelled:
            waiting = await self._elicitation.left_waiting(resumed, actor, scope)
            if waiting:
                return result_of(GateResult(waiting), None, self._settings).wire()
        if resumed:
            arguments = {**arguments, "approval_id": resumed.approval_id}
        result = await self._runner.call(tool, arguments, forwarded, actor)
        outcome = result.outcome
        problem = None if outcome.ok else await self._challenge(scope, actor, outcome)
        if problem:
            return problem
        if outcome.status == "approval_required" and outcome.approval_url and can_open_pages(envelope):
            more = await self._elicitation.input_required(outcome, tool.title, resumed, actor)
            return more or result.wire()
        return result.wire(declares_output=is_declarable(tool.output))

    async def _challenge(self, scope: Scope, actor: Actor, outcome: Outcome) -> Problem | None:
        """Clients renew a credential, or ask for more scope, only on an HTTP status."""
        if outcome.code not in ("unauthenticated", "missing_ability") or outcome.effects != "not_started":
            return None
        challenge = await self._authentication.challenge(scope, actor, outcome)
        return Problem(outcome, challenge) if outcome.http_status == 401 or "insufficient_scope" in challenge else None


def _as_json(value: object) -> orjson.Fragment:
    """orjson alone would refuse an integer of more than 64 bits."""
    return orjson.Fragment(pydantic_core.to_json(value))
