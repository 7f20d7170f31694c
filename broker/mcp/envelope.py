"""Recognizes a well-formed message by the SDK's rules. The SDK's server answers any other."""

from dataclasses import dataclass
from functools import lru_cache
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


@dataclass(frozen=True)
class _Protocol:
    """What a request's headers say about the protocol."""

    headers: dict[str, str]
    version: str
    is_modern: bool
    speaks_json: bool
    repeats_a_header: bool
    repeats_a_routing_header: bool


def recognize(body: bytes, raw_headers: Headers, wanted: tuple[str, ...] = _TOOL_METHODS) -> Envelope | None:
    """Returns the envelope of a well-formed request for one of the `wanted` methods."""
    message = _parse(body)
    if message is None or message.get("method") not in wanted or type(message.get("id")) not in (int, str):
        return None
    method, params = message["method"], message.get("params")
    protocol = _protocol_of(raw_headers)
    is_for_a_task = method in TASK_METHODS
    if not protocol.speaks_json or (is_for_a_task and not protocol.is_modern):
        return None
    capabilities = {}
    if protocol.is_modern:
        route = inbound.classify_inbound_request(message, headers=protocol.headers)
        if not isinstance(route, inbound.InboundModernRoute) or protocol.repeats_a_routing_header:
            return None
        if isinstance(route.client_capabilities, dict):
            capabilities = route.client_capabilities
    envelope = Envelope(message["id"], method, params or {}, protocol.version, protocol.is_modern, capabilities)
    if is_for_a_task:
        # The SDK has no types for an extension's methods, so they are checked where they are served.
        envelope.name_header = inbound.decode_header_value(protocol.headers.get("mcp-name"))
        return envelope
    try:
        methods.validate_client_request(method, protocol.version, params)
    except (KeyError, ValueError):  # A KeyError means that this version of the protocol has no such method.
        return None
    return envelope


def is_notification(body: bytes, raw_headers: Headers) -> bool:
    """Whether the message is a well-formed notification, in a version of the protocol that the SDK knows."""
    message = _parse(body)
    if message is None or "id" in message or not isinstance(message.get("method"), str):
        return False
    protocol = _protocol_of(raw_headers)
    return protocol.speaks_json and not protocol.repeats_a_header and protocol.version in KNOWN_PROTOCOL_VERSIONS


def _parse(body: bytes) -> dict[str, Any] | None:
    try:
        message = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError:
        return None
    if isinstance(message, dict) and message.get("jsonrpc") == "2.0" and isinstance(message.get("params"), dict | None):
        return message
    return None


def _protocol_of(raw_headers: Headers) -> _Protocol:
    return _read_protocol(*[(name, text) for name, text in raw_headers if name in _PROTOCOL_HEADERS])


# A client sends the same few lines with every call of a tool.
@lru_cache(maxsize=128)
def _read_protocol(*lines: tuple[bytes, bytes]) -> _Protocol:
    pairs = [(name.decode("latin-1"), text.decode("latin-1")) for name, text in lines]
    # The first of two headers with one name wins, as it does in the SDK.
    headers = dict(reversed(pairs))
    version = headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION)
    return _Protocol(
        headers=headers,
        version=version,
        is_modern=version not in HANDSHAKE_PROTOCOL_VERSIONS,
        speaks_json=_speaks_json(headers),
        repeats_a_header=len(headers) < len(pairs),
        repeats_a_routing_header=bool(inbound.find_duplicated_routing_header(pairs)),
    )


def _speaks_json(headers: dict[str, str]) -> bool:
    if not headers.get("content-type", "").lower().startswith("application/json"):
        return False
    # A request with no Accept takes any answer.
    accept = headers.get("accept", "*/*").lower()
    return "application/json" in accept or "application/*" in accept or "*/*" in accept
