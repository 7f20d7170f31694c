"""Recognizes a well-formed message by the SDK's rules. The SDK's server answers any other."""

from dataclasses import dataclass
from typing import Any

import pydantic_core
from mcp_types import DEFAULT_NEGOTIATED_VERSION
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS

from broker.core.reply import Headers
from broker.mcp.sdk_parts import inbound, methods

TASK_METHODS = ("tasks/get", "tasks/update", "tasks/cancel")
_TOOL_METHODS = ("tools/call", "tools/list", *TASK_METHODS)
_PROTOCOL_HEADERS = frozenset((b"accept", b"content-type", b"mcp-protocol-version", b"mcp-method", b"mcp-name"))


@dataclass(slots=True)
class Envelope:
    """A JSON-RPC request, with what its headers say about the protocol."""

    id: int | str
    method: str
    params: dict[str, Any]
    version: str
    modern: bool
    """Whether the client speaks the stateless protocol era, which has no handshake."""
    capabilities: dict[str, Any]
    """The client's capabilities. Only the stateless era sends them with each request."""
    name_header: str | None = None
    """The `Mcp-Name` of a request about a task, which the SDK does not check."""


def recognize(body: bytes, raw_headers: Headers, wanted: tuple[str, ...] = _TOOL_METHODS) -> Envelope | None:
    """Returns the envelope of a well-formed request for one of the `wanted` methods."""
    message = _parse(body)
    if message is None or message.get("method") not in wanted or type(message.get("id")) not in (int, str):
        return None
    method, params = message["method"], message.get("params")
    pairs = _protocol_headers(raw_headers)
    # The first of two headers with one name wins, as it does in the SDK.
    headers = dict(reversed(pairs))
    if not _speaks_json(headers):
        return None
    version = headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION)
    modern = version not in HANDSHAKE_PROTOCOL_VERSIONS
    is_for_a_task = method in TASK_METHODS
    if is_for_a_task and not modern:
        return None
    capabilities = {}
    if modern:
        route = inbound.classify_inbound_request(message, headers=headers)
        if not isinstance(route, inbound.InboundModernRoute):
            return None
        has_repeated_header = len(headers) < len(pairs)
        if has_repeated_header and inbound.find_duplicated_routing_header(pairs):
            return None
        if isinstance(route.client_capabilities, dict):
            capabilities = route.client_capabilities
    envelope = Envelope(
        id=message["id"], method=method, params=params or {}, version=version, modern=modern, capabilities=capabilities
    )
    if is_for_a_task:
        # The SDK has no types for an extension's methods, so they are checked where they are served.
        envelope.name_header = inbound.decode_header_value(headers.get("mcp-name"))
        return envelope
    try:
        methods.validate_client_request(method, version, params)
    except (KeyError, ValueError):  # A KeyError means that this version of the protocol has no such method.
        return None
    return envelope


def is_notification(body: bytes, raw_headers: Headers) -> bool:
    """Whether the message is a well-formed notification, in a version of the protocol that the SDK knows."""
    message = _parse(body)
    if message is None or "id" in message or not isinstance(message.get("method"), str):
        return False
    pairs = _protocol_headers(raw_headers)
    headers = dict(pairs)
    version = headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION)
    return len(headers) == len(pairs) and _speaks_json(headers) and version in KNOWN_PROTOCOL_VERSIONS


def _parse(body: bytes) -> dict[str, Any] | None:
    try:
        message = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError:
        return None
    if isinstance(message, dict) and message.get("jsonrpc") == "2.0" and isinstance(message.get("params"), dict | None):
        return message
    return None


def _protocol_headers(raw_headers: Headers) -> list[tuple[str, str]]:
    return [
        (name.decode("latin-1"), value.decode("latin-1")) for name, value in raw_headers if name in _PROTOCOL_HEADERS
    ]


def _speaks_json(headers: dict[str, str]) -> bool:
    if not headers.get("content-type", "").lower().startswith("application/json"):
        return False
    # A request with no Accept takes any answer.
    accept = headers.get("accept", "*/*").lower()
    return "application/json" in accept or "application/*" in accept or "*/*" in accept
