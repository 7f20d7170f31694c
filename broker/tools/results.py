"""Turns the gate's answer into a tool's result, within the limits of what a model is shown."""

import base64
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from http import HTTPStatus
from typing import Any

import orjson
import pydantic_core

from broker.config.settings import Settings
from broker.core.accept import is_json
from broker.core.outcome import BadArguments, Outcome
from broker.core.reply import UPSTREAM_CONTENT, GateResult, Reply, header, parse_content_type
from broker.core.states import TRY_AGAIN_STATUSES
from broker.gate.outcomes import StillRunning
from broker.gate.request import AuthorizedRequest
from broker.tools.blocks import blocks_of
from broker.tools.tool import Plan
from broker.tools.truncation import cut

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXTUAL = ("json", "xml", "yaml", "javascript", "x-www-form-urlencoded", "toml", "sql", "jsonl")
_NO_OUTPUT = "The call did not fail. It is marked as an error only because the answer that it declares is not at hand."
_NARROW = "Narrow it with the route's filters or paging, or with `select` on read_api."


@dataclass(frozen=True)
class Continuation:
    """The rest of a call that is still running at its deadline."""

    running: StillRunning
    plan: Plan
    settings: Settings

    @property
    def request(self) -> AuthorizedRequest:
        return self.running.request

    def stop(self) -> None:
        self.running.stop()

    async def result(self) -> "ToolResult":
        return result_of(await self.running.last_result(), self.plan, self.settings)


@dataclass(slots=True)
class ToolResult:
    """The result of a tool call.

    `content` is what a model sees. `body` is the route's answer after any `select`, never cut to fit.
    """

    outcome: Outcome
    content: list[dict[str, Any]] = field(default_factory=list)
    body: bytes | None = None
    structured: dict[str, Any] | None = None
    rest: Continuation | None = field(default=None, kw_only=True, repr=False, compare=False)

    @property
    def is_error(self) -> bool:
        return not self.outcome.ok

    @property
    def text(self) -> str:
        """The text of the first block, or an empty string if that block is not text."""
        text: str = self.content[0].get("text", "")
        return text

    def json(self) -> Any:
        """Parses the body. Raises ValueError if there is no body, or it is not JSON."""
        if self.body is None:
            raise ValueError(f"The call has no body: {self.outcome.detail or self.outcome.code}")
        return pydantic_core.from_json(self.body)

    def wire(self, *, declares_output: bool = False) -> dict[str, Any]:
        """The result in the form that MCP gives to the answer of `tools/call`."""
        wire = {"content": self.content, "isError": self.is_error, "_meta": {"broker/outcome": self.outcome.fields()}}
        if declares_output and self.structured is None and not self.is_error:
            # MCP lets a result go without its declared output only if it is marked as an error.
            wire |= {"isError": True, "content": [_text(_NO_OUTPUT), *self.content]}
        if self.structured is not None:
            # It is encoded here, since it may hold numbers that orjson would refuse.
            wire["structuredContent"] = orjson.Fragment(pydantic_core.to_json(self.structured))
        return wire


def result_of(answer: GateResult, plan: Plan | None, settings: Settings) -> ToolResult:
    result = ToolResult(answer.outcome)
    reply = answer.reply
    notes: list[str] = []
    shown: dict[str, str] = {}
    if reply is not None:
        if plan and result.outcome.ok and reply.status < 300 and (plan.select or plan.output):
            reply = _shape(result, reply, plan, notes)
        result.body = reply.body
        if header(reply.headers, b"content-type") == UPSTREAM_CONTENT:
            with suppress(ValueError):
                result.content, result.structured = blocks_of(reply, settings.limits, notes)
                result.content = result.content or [_text("The tool gave no content.")]
        result.content = result.content or [_block(reply, settings, notes)]
        for name in settings.headers.response:
            value = header(reply.headers, name.lower().encode())
            if value is not None:
                shown[name] = value
    if plan:
        _add_remarks(result, plan, reply, notes)
    outcome = result.outcome
    if outcome.location:
        shown["Location"] = outcome.location
    if outcome.withheld:
        notes.append(f"Left out as secret or hidden: {', '.join(outcome.withheld)}.")
    # Models do not see `_meta`, so anything beyond plain success is said again in a last block.
    if reply is None or notes or shown or outcome.detail or outcome.status != "accepted":
        detail = " ".join(filter(None, (outcome.detail or _advice(outcome), *notes)))
        summary = dict(outcome.fields())
        if detail:
            summary["detail"] = detail
        if shown:
            summary["headers"] = shown
        result.content.append(_text(pydantic_core.to_json(summary).decode()))
    return result


def _add_remarks(result: ToolResult, plan: Plan, reply: Reply | None, notes: list[str]) -> None:
    """Adds what only the tool knows of its arguments, since the gate sees nothing but the request."""
    if reply is None and result.outcome.code == "invalid_arguments" and plan.path_fault:
        result.outcome = replace(result.outcome, detail=plan.path_fault() or result.outcome.detail)
    if plan.remarks is None:
        return
    if plan.remarks.doubts and reply is not None and reply.status >= 400:
        notes.append(f"The route's schema may say why: {' '.join(dict.fromkeys(plan.remarks.doubts))}")
    if plan.remarks.left_out:
        notes.append(f"Not sent, because this route cannot change them: {', '.join(plan.remarks.left_out)}.")


def _advice(outcome: Outcome) -> str:
    if outcome.status == "verified":
        return "Reading back confirmed that it took effect."
    if outcome.status == "refused" and outcome.retry_after is not None:
        advice = f"The product refused for now. Wait {outcome.retry_after} s before trying again."
        if outcome.operation_id and outcome.http_status not in TRY_AGAIN_STATUSES:
            advice += " Then send it without approval_id, and with a fresh idempotency_key or none."
        return advice
    if outcome.status == "refused":
        return "The product refused, and changed nothing."
    return ""


def _shape(result: ToolResult, reply: Reply, plan: Plan, notes: list[str]) -> Reply:
    """Applies `select`, and then checks the answer against the tool's `output` schema."""
    try:
        value = reply.json()
        if plan.select:
            value = plan.select.search(value)
            headers = [(b"content-type", b"application/json"), *reply.headers]
            reply = Reply(reply.status, headers, pydantic_core.to_json(value, inf_nan_mode="null"))
        if plan.output:
            plan.output.check(value)
            result.structured = value if isinstance(value, dict) else None
    except (ValueError, BadArguments) as error:
        if plan.output:
            detail = f"The route ran, but its answer is not what the tool declares: {error}"
            result.outcome = replace(result.outcome, status="failed", code="output_invalid", detail=detail)
        elif reply.body:
            notes.append(f"`select` was not applied: {error}.")
    return reply


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _block(reply: Reply, settings: Settings, notes: list[str]) -> dict[str, Any]:
    """Makes one content block of the body: text, an image or an embedded resource."""
    limits = settings.limits
    size = len(reply.body)
    if not size:
        with suppress(ValueError):
            return _text(f"HTTP {reply.status} {HTTPStatus(reply.status).phrase}, with no body.")
        return _text(f"HTTP {reply.status}, with no body.")
    media, charset = _media(header(reply.headers, b"content-type") or "")
    if reply.cut:
        notes.append(f"The answer did not end, and only its first {size:,} bytes were read.")
    if charset:
        with suppress(UnicodeError, LookupError):
            text = reply.body.decode(charset, "ignore" if reply.cut else "strict")
            if len(text) > limits.result_chars:
                text, lost = cut(text, limits.result_chars)
                notes.append(f"The answer is over the limit of {limits.result_chars:,} characters: {lost}. {_NARROW}")
            return _text(text)
    if size > limits.binary_bytes or reply.cut:
        return _text(f"{size:,} bytes of {media}, which is not shown: the limit is {limits.binary_bytes:,} bytes.")
    data = base64.b64encode(reply.body).decode()
    if media in _IMAGES:
        return {"type": "image", "data": data, "mimeType": media}
    return {"type": "resource", "resource": {"uri": "broker://answer", "mimeType": media, "blob": data}}


@lru_cache(maxsize=256)
def _media(content_type: str) -> tuple[str, str | None]:
    """The media type, and the charset if it is text."""
    media, charset = parse_content_type(content_type)
    if media.startswith("text/") or is_json(media) or media.endswith(_TEXTUAL):
        return media, charset or "utf-8"
    return media, None
