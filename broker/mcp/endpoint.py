"""Serves MCP over Streamable HTTP, without sessions, in both protocol eras.

The endpoint authenticates the caller, but it authorizes nothing: every tool call goes on to the gate.
"""

import logging
from contextlib import nullcontext
from functools import partial
from typing import Any

import orjson
import pydantic_core
from mcp_types import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    SERVER_INFO_META_KEY,
)
from starlette.types import Receive, Scope, Send

from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome, Refusal
from broker.core.problem import Problem
from broker.core.progress import Follower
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
from broker.mcp.envelope import TASK_METHODS, Envelope, recognize
from broker.mcp.handshake import Handshake
from broker.mcp.progress import ProgressStream, asks_for_progress
from broker.mcp.sdk import JSON_IN_UTF8, SdkServer
from broker.mcp.tasks import TaskMethods, created, takes_tasks
from broker.mcp.telemetry import Served, Telemetry, carry_trace
from broker.product.forwarded import ForwardedContext
from broker.store.database import StoreDown
from broker.tools.registry import ToolRegistry, UnknownTool
from broker.tools.results import result_of
from broker.tools.runner import ToolRunner
from broker.tools.tasks.polls import TaskPolls
from broker.tools.tasks.work import ToolCall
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
        tasks: TaskPolls,
    ) -> None:
        self._settings = settings
        self._authentication = authentication
        self._limiters = limiters
        self._audit = audit
        self._tools = tools
        self._runner = runner
        self._work = tasks.work
        self._task_methods = TaskMethods(tasks)
        self._handshake = Handshake(settings)
        self._sdk = SdkServer(settings, self._handshake.server_info)
        self._elicitation = Elicitation(approvals, limiters, settings.limits.concurrency)
        self._running = RunningCalls()
        self._allowed_hosts = AllowedHosts(settings)
        self._telemetry = Telemetry.if_configured(audit)
        self._server_info = {SERVER_INFO_META_KEY: self._handshake.server_info}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await self._allowed_hosts.refusal(scope)
        if refusal:
            return await refusal(scope, receive, send)
        forwarded = ForwardedContext.of(scope, self._settings.identity.credentials)
        actor = None
        try:
            actor = await self._authentication.admit(scope)
            body, envelope = await self._read(scope, receive, actor)
        except Abort as abort:
            stage = "transport" if actor else "authenticate"
            self._audit.enqueue(self._audit.event(actor, abort.outcome, way="mcp", stage=stage))
            challenge = await self._authentication.challenge(scope, actor, abort.outcome)
            return await Problem(abort.outcome, challenge)(scope, receive, send)
        if envelope is None:
            self._running.cancel_if_asked(body, actor)
            response = self._handshake.answer(scope, body)
            if response:
                return await response(scope, receive, send)
            return await self._sdk.answer(scope, body, receive, send)
        carry_trace(envelope, forwarded)
        follower = forwarded.follower = Follower()
        stream = None
        if asks_for_progress(envelope):
            stream = ProgressStream(envelope, scope, send)
            follower.listener = stream.tell
        serve = partial(self._serve, envelope, scope, forwarded, actor)
        # A list or a poll is soon answered, and is not worth watching for a cancellation.
        watch = self._running.watch(envelope.id, actor, receive) if envelope.method == "tools/call" else nullcontext()
        try:
            with watch:
                if self._telemetry:
                    member, value = await self._telemetry.observe(envelope, forwarded, serve)
                else:
                    member, value = await serve()
        except ClientLeft:
            # The error claims nothing about effects, because a write that has started still finishes.
            member, value = "error", {"code": _REQUEST_CANCELLED, "message": "Request cancelled"}
        finally:
            follower.listener = None
        if stream and stream.has_begun:
            if isinstance(value, Problem):
                # It is too late for an HTTP status.
                member, value = "error", {"code": INTERNAL_ERROR, "message": orjson.loads(value.body)["detail"]}
            return await stream.end_with(self._message(envelope, member, value))
        if isinstance(value, Problem):
            return await value(scope, receive, send)
        body = self._message(envelope, member, value)
        status = 200
        if member == "error" and value["code"] in (HEADER_MISMATCH, MISSING_REQUIRED_CLIENT_CAPABILITY):
            status = 400
        headers = [(b"content-type", JSON_IN_UTF8), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    def _message(self, envelope: Envelope, member: str, value: dict[str, Any]) -> bytes:
        if envelope.modern and member == "result":
            value = {"resultType": "complete", **value, "_meta": value.get("_meta", {}) | self._server_info}
        return orjson.dumps({"jsonrpc": "2.0", "id": _as_json(envelope.id), member: value})

    async def _read(self, scope: Scope, receive: Receive, actor: Actor) -> tuple[bytes, Envelope | None]:
        """Reads the body within the limits. Returns it, with its envelope if `recognize` takes it."""
        limits = self._settings.limits
        # This limit keeps one caller from filling memory with bodies that the gate has not counted yet.
        with self._limiters.hold({("reading", actor.key): limits.concurrency}):
            body = await read_body(scope["headers"], receive, limits.request_bytes, limits.deadline)
        self._limiters.spend_on_body(actor, body)
        check_json_nesting(body, limits.nesting + _ENVELOPE_DEPTH)
        envelope = recognize(body, scope["headers"]) if scope["method"] == "POST" else None
        # The gate counts each call against the rate limit, so only the other messages are counted here.
        if envelope is None or envelope.method != "tools/call":
            self._limiters.spend(actor.key)
        return body, envelope

    async def _serve(self, envelope: Envelope, scope: Scope, forwarded: ForwardedContext, actor: Actor) -> Served:
        try:
            if envelope.method == "tools/call":
                return "result", await self._call(envelope, scope, forwarded, actor)
            if envelope.method in TASK_METHODS:
                return await self._task_methods.serve(envelope, forwarded, actor)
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
        if not outcome.ok:
            assert forwarded.follower, "every call over MCP has one"
            problem = await self._challenge(scope, actor, outcome)
            if problem:
                return problem
            call = ToolCall(tool.name, arguments)
            if outcome.status in ("running", "approval_required") and takes_tasks(envelope):
                new = await self._work.as_task(call, result, forwarded.follower, actor)
                if new:
                    return created(new, outcome.approval_url)
                result = self._work.without_task(result)
            elif result.rest:
                result = await self._work.as_running(call, result, forwarded.follower, actor)
        if outcome.status == "approval_required" and outcome.approval_url and can_open_pages(envelope):
            another_round = await self._elicitation.input_required(outcome, tool.title, resumed, actor)
            return another_round or result.wire()
        return result.wire(declares_output=is_declarable(tool.output))

    async def _challenge(self, scope: Scope, actor: Actor, outcome: Outcome) -> Problem | None:
        """Returns an HTTP error if the client should renew its credential or ask for more scope.

        Clients do those things only in answer to an HTTP status, and never for a tool's result.
        """
        if outcome.code not in ("unauthenticated", "missing_ability") or outcome.effects != "not_started":
            return None
        challenge = await self._authentication.challenge(scope, actor, outcome)
        if outcome.http_status == 401 or "insufficient_scope" in challenge:
            return Problem(outcome, challenge)
        return None


def _as_json(value: object) -> orjson.Fragment:
    """Encodes with pydantic, because orjson refuses an integer of more than 64 bits."""
    return orjson.Fragment(pydantic_core.to_json(value))
