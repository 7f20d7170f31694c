"""The MCP endpoint: Streamable HTTP with no sessions, in both protocol eras. It admits a caller, and grants nothing."""

import logging
from functools import partial
from typing import Any

import orjson
import pydantic_core
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, SERVER_INFO_META_KEY
from starlette.types import Receive, Scope, Send

from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome, Refusal
from broker.core.problem import Problem
from broker.core.reply import GateResult
from broker.core.sizes import check_json_nesting, read_body
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.pipeline import Gate
from broker.gate.rest import Rest
from broker.mcp import elicitation
from broker.mcp.allowed_hosts import AllowedHosts
from broker.mcp.cancellation import RunningCalls
from broker.mcp.envelope import Envelope, recognize
from broker.mcp.sdk import Sdk
from broker.mcp.telemetry import Telemetry, carry_trace
from broker.product.forwarded import ForwardedContext
from broker.store.database import StoreDown
from broker.tools.registry import Catalogue
from broker.tools.results import result_of
from broker.tools.runner import ToolRunner, UnknownTool
from broker.tools.tool import is_declarable

log = logging.getLogger("broker")

# The JSON-RPC envelope puts arguments this much deeper than a REST body.
_ENVELOPE_DEPTH = 3
_REQUEST_CANCELLED = -32800


class Endpoint:
    def __init__(self, gate: Gate, rest: Rest, toolbox: ToolRunner) -> None:
        self._gate, self._rest, self._toolbox, self._settings = gate, rest, toolbox, gate.settings
        self.sdk = Sdk(gate.settings)
        self._running = RunningCalls()
        self._places = AllowedHosts(gate.settings)
        self._telemetry = Telemetry.if_configured(gate.audit)
        self._stamp = {SERVER_INFO_META_KEY: self.sdk.server.server_info_stamp}
        self._listed: tuple[Catalogue, dict[object, orjson.Fragment]] = (toolbox.catalogue, {})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if foreign := await self._places.refusal(scope):
            return await foreign(scope, receive, send)
        forwarded, actor, limits = (
            ForwardedContext.of(scope, self._settings.identity.credentials),
            None,
            self._settings.limits,
        )
        try:
            actor = await self._gate.authentication.admit(scope)
            # So that one caller cannot fill memory with bodies that the gate has yet to count.
            reading = self._gate.limiters.hold({("reading", actor.key): limits.concurrency})
            try:
                body = await read_body(scope["headers"], receive, limits.request_bytes, limits.deadline)
            finally:
                self._gate.limiters.release(reading)
            self._gate.limiters.spend_on_body(actor, body)
            check_json_nesting(body, limits.nesting + _ENVELOPE_DEPTH)
            envelope = recognize(body, scope["headers"]) if scope["method"] == "POST" else None
            if envelope is None or envelope.method != "tools/call":
                # The gate counts a call.
                self._gate.limiters.spend(actor.key)
        except Abort as abort:
            stage = "transport" if actor else "authenticate"
            self._gate.audit.note(self._gate.audit.event(actor, abort.outcome, way="mcp", stage=stage))
            challenge = await self._rest.challenge(scope, actor, abort.outcome)
            return await Problem(abort.outcome, challenge)(scope, receive, send)
        if envelope is None:
            self._running.hear(body, actor)
            return await self.sdk.answer(scope, body, receive, send)
        carry_trace(envelope, forwarded)
        serve = partial(self._serve, envelope, scope, forwarded, actor)
        try:
            with self._running.watch(envelope.id, actor, receive):
                member, value = await (
                    self._telemetry.observe(envelope, forwarded, serve) if self._telemetry else serve()
                )
        except Abort:
            # It says nothing of effects, since a write that had started goes on.
            member, value = "error", {"code": _REQUEST_CANCELLED, "message": "Request cancelled"}
        if isinstance(value, Problem):
            return await value(scope, receive, send)
        if envelope.modern and member == "result":
            value = {"resultType": "complete", **value, "_meta": value.get("_meta", {}) | self._stamp}
        id = orjson.Fragment(pydantic_core.to_json(envelope.id))
        body = orjson.dumps({"jsonrpc": "2.0", "id": id, member: value})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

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
            self._toolbox.turn_away(Refusal("unknown_tool", "", 404), "", actor)
            return "error", {"code": INVALID_PARAMS, "message": str(unknown)}
        except StoreDown:
            return "error", Problem(STORE_DOWN)
        except Exception:
            log.exception("%s failed", envelope.method)
            return "error", {"code": INTERNAL_ERROR, "message": "Internal server error"}

    async def _list(self, actor: Actor) -> orjson.Fragment:
        catalogue = self._toolbox.catalogue
        exposed = await self._toolbox.eligible.exposed(catalogue, actor) if self._settings.upstreams else None
        if self._listed[0] is not catalogue or len(self._listed[1]) > 64:
            self._listed = (catalogue, {})
        lists, view = self._listed[1], (catalogue.view(actor), exposed.version if exposed else None)
        if view not in lists:
            tools = [*catalogue.shown_to(actor), *(each.offered for each in exposed or () if each.offered)]
            lists[view] = orjson.Fragment(pydantic_core.to_json([tool.definition for tool in tools]))
        return lists[view]

    async def _call(
        self, envelope: Envelope, scope: Scope, forwarded: ForwardedContext, actor: Actor
    ) -> dict[str, Any] | Problem:
        tool = await self._toolbox.find(envelope.params["name"], actor)
        arguments = envelope.params.get("arguments") or {}
        resumed = await elicitation.resume(envelope, self._gate, actor)
        if resumed and resumed.cancelled:
            waiting = await elicitation.left_waiting(resumed, self._gate, actor, scope)
            if waiting:
                return result_of(GateResult(waiting), None, self._settings).wire()
        if resumed:
            arguments = {**arguments, "approval_id": resumed.approval_id}
        result = await self._toolbox.call(tool, arguments, forwarded, actor)
        outcome = result.outcome
        if not outcome.ok and (problem := await self._challenge(scope, actor, outcome)):
            return problem
        if outcome.status == "approval_required" and outcome.approval_url and elicitation.can_open_pages(envelope):
            more = await elicitation.input_required(outcome, tool.title, resumed, self._gate.approvals, actor)
            return more or result.wire()
        return result.wire(declares_output=is_declarable(tool.output))

    async def _challenge(self, scope: Scope, actor: Actor, outcome: Outcome) -> Problem | None:
        """Clients renew a credential, or ask for more scope, only on an HTTP status."""
        if outcome.code not in ("unauthenticated", "missing_ability") or outcome.effects != "not_started":
            return None
        challenge = await self._rest.challenge(scope, actor, outcome)
        return Problem(outcome, challenge) if outcome.http_status == 401 or "insufficient_scope" in challenge else None
