"""Answers what a client sends to set up and keep a connection. A test holds each answer against the SDK's."""

from importlib.metadata import version
from typing import Any

import pydantic_core
from mcp_types import INVALID_REQUEST, METHOD_NOT_FOUND, SERVER_INFO_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS
from starlette.responses import Response
from starlette.types import Scope

from broker.config.settings import Settings
from broker.mcp.envelope import Envelope, is_notification, recognize
from broker.mcp.sdk import JSON_IN_UTF8, TASKS_EXTENSION

INSTRUCTIONS = """\
These tools use the product's API as the person who connected you, and never with more authority than they gave.
Prefer a named tool. For anything else, find the route with search_api, then use read_api or call_api with the \
result's inputSchema. Do not guess paths. Narrow a large answer with `select`.
A result's last block gives its status. On approval_required, give the person the link and repeat the call with \
approval_id once they have approved. On running or unknown, do not repeat the call: ask get_operation."""

_CAPABILITIES = {"tools": {"listChanged": False}, "extensions": {TASKS_EXTENSION: {}}}
# Many clients ask for these as they connect, whatever the capabilities say.
_NOT_OFFERED = ("prompts/list", "resources/list", "resources/templates/list", "logging/setLevel")
_METHODS = ("initialize", "server/discover", "ping", *_NOT_OFFERED)


class Handshake:
    def __init__(self, settings: Settings) -> None:
        self.server_info = {"name": settings.name, "version": version("tool-broker")}
        self._offer = {
            "capabilities": _CAPABILITIES,
            "instructions": f"{INSTRUCTIONS}\n{settings.instructions}".strip(),
        }

    def answer(self, scope: Scope, body: bytes) -> Response | None:
        """Returns None for a message that is malformed or of another kind."""
        if scope["method"] != "POST":
            # With no sessions, there is no stream for a GET to open and nothing for a DELETE to end.
            error = {"code": INVALID_REQUEST, "message": "Method Not Allowed"}
            return _json_rpc({"id": None, "error": error}, 405, {"allow": "POST"})
        if is_notification(body, scope["headers"]):
            return Response(status_code=202, media_type=JSON_IN_UTF8.decode())
        envelope = recognize(body, scope["headers"], _METHODS)
        if envelope is None:
            return None
        if envelope.method in _NOT_OFFERED:
            error = {"code": METHOD_NOT_FOUND, "message": "Method not found", "data": envelope.method}
            return _json_rpc({"id": envelope.id, "error": error}, 404 if envelope.modern else 200)
        return _json_rpc({"id": envelope.id, "result": self._result(envelope)}, 200)

    def _result(self, envelope: Envelope) -> dict[str, Any]:
        if envelope.method == "initialize":
            agreed = envelope.params["protocolVersion"]
            if agreed not in HANDSHAKE_PROTOCOL_VERSIONS:
                agreed = LATEST_HANDSHAKE_VERSION
            return {**self._offer, "protocolVersion": agreed, "serverInfo": self.server_info}
        if envelope.method == "server/discover":
            return {
                **self._offer,
                "supportedVersions": MODERN_PROTOCOL_VERSIONS,
                "resultType": "complete",
                "cacheScope": "private",
                "ttlMs": 0,
                "_meta": {SERVER_INFO_META_KEY: self.server_info},
            }
        return {}


def _json_rpc(members: dict[str, Any], status: int, headers: dict[str, str] | None = None) -> Response:
    return Response(pydantic_core.to_json({"jsonrpc": "2.0", **members}), status, headers, JSON_IN_UTF8.decode())
