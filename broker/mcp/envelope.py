"""Recognizes a well-formed request for tools, by the SDK's own rules. Anything else is the SDK's to answer."""

from dataclasses import dataclass
from typing import Any

import pydantic_core
from mcp.shared.inbound import (
    MCP_PROTOCOL_VERSION_HEADER,
    InboundModernRoute,
    classify_inbound_request,
    find_duplicated_routing_header,
)
from mcp_types import DEFAULT_NEGOTIATED_VERSION
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from broker.core.reply import Headers

_READ = frozenset((b"accept", b"content-type", b"mcp-protocol-version", b"mcp-method", b"mcp-name"))


@dataclass(slots=True)
class Envelope:
    """`capabilities` are the client's, which only the stateless era sends with each request."""

    id: int | str
    method: str
    params: dict[str, Any]
    version: str
    modern: bool
    capabilities: dict[str, Any]


def recognize(body: bytes, raw_headers: Headers) -> Envelope | None:
    try:
        message = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError:
        return None
    if not isinstance(message, dict) or message.get("method") not in ("tools/call", "tools/list"):
        return None
    id, method, params = message.get("id"), message["method"], message.get("params")
    if message.get("jsonrpc") != "2.0" or type(id) not in (int, str) or not isinstance(params, dict | None):
        return None
    pairs = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw_headers if name in _READ]
    headers = dict(reversed(pairs))
    if not headers.get("content-type", "").lower().startswith("application/json"):
        return None
    if not any(kind in headers.get("accept", "").lower() for kind in ("application/json", "application/*", "*/*")):
        return None
    version, capabilities = headers.get(MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION), {}
    if modern := version not in HANDSHAKE_PROTOCOL_VERSIONS:
        route = classify_inbound_request(message, headers=headers)
        if not isinstance(route, InboundModernRoute) or (
            len(headers) < len(pairs) and find_duplicated_routing_header(pairs)
        ):
            return None
        capabilities = route.client_capabilities
    try:
        validate_client_request(method, version, params)
    except ValueError:
        return None
    return Envelope(message["id"], method, params or {}, version, modern, capabilities)
