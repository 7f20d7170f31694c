"""One call, by any way in, on a connection that can be dropped. It is far cheaper than a full HTTP client."""

import asyncio
import random
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httptools
import orjson
from mcp_types import INVALID_PARAMS

from benchmarks.load import HANDSHAKE, MODERN, http, mcp
from benchmarks.soak.checker import TASK_LOST, Told

PLAIN_WAYS = ("tool", "call_api", "rest")
WAYS = (*PLAIN_WAYS, "task")
"""A `task` is a named tool, called by a client that takes tasks."""
_ROUTES = {
    "get_account": ("GET", "/v1/account"),
    "get_report": ("GET", "/v1/report"),
    "add_note": ("POST", "/v1/notes"),
    "export": ("POST", "/v1/exports"),
    "pay": ("POST", "/v1/payments"),
    "transfer": ("POST", "/v1/transfers"),
}
_TAKES_TASKS = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
}
_APPROVAL_ID = re.compile(r"apr_\w+")
_HEADERS = {"idempotency_key": "idempotency-key", "approval_id": "broker-approval"}
_PATIENCE = 60


@dataclass
class Reply:
    """`status` is 0 if none came."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[str] = field(default_factory=list)
    body: bytes = b""
    complete: bool = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode().lower()] = value.decode()
        if name.lower() == b"set-cookie":
            self.cookies.append(value.decode().partition(";")[0])

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.complete = True


class Line:
    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, request: bytes, patience: float = _PATIENCE) -> Reply:
        """Hangs up once `patience` seconds have passed."""
        parser = httptools.HttpResponseParser(reply := Reply())
        if self._streams and self._streams[0].at_eof():
            # nginx closes a connection that has been idle for long.
            self.close()
        with suppress(OSError):
            reader, writer = self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
            writer.write(request)
            async with asyncio.timeout(patience):
                while not reply.complete and (data := await reader.read(2**16)):
                    parser.feed_data(data)
        if not reply.complete or reply.headers.get("connection") == "close":
            self.close()
        reply.status = parser.get_status_code()
        return reply if reply.complete else Reply()

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None


def request_for(way: str, tool: str, body: dict[str, str], controls: dict[str, str], token: str) -> bytes:
    (method, path), headers = _ROUTES[tool], {"authorization": f"Bearer {token}"}
    if way == "rest":
        return http(method, path, headers | {_HEADERS[name]: value for name, value in controls.items()}, body or None)
    arguments: dict[str, Any] = body
    if way == "call_api":
        tool, arguments = way, {"method": method, "path": path} | ({"body": body} if body else {})
    params = {"name": tool, "arguments": arguments | controls}
    if way == "task":
        return task_request("tools/call", params, token)
    return mcp(random.choice((MODERN, HANDSHAKE)), "tools/call", params, headers)


def task_request(method: str, params: dict[str, Any], token: str) -> bytes:
    headers = {
        "authorization": f"Bearer {token}",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": MODERN,
        "mcp-method": method,
        "mcp-name": params.get("name") or params["taskId"],
    }
    message = {"jsonrpc": "2.0", "id": 0, "method": method, "params": params | {"_meta": _TAKES_TASKS}}
    return http("POST", "/v1/mcp", headers, message)


def told_by(reply: Reply, at: float) -> Told:
    fields: dict[str, Any] = {}
    if "problem+json" in reply.headers.get("content-type", ""):
        fields = orjson.loads(reply.body)
    elif "broker-status" in reply.headers:
        names = {"status": "status", "effects": "effects", "operation_id": "operation"}
        fields = {name: reply.headers.get(f"broker-{header}") for name, header in names.items()}
    elif reply.status == 200 and b'"jsonrpc"' not in reply.body:
        # A read over REST is the product's own response.
        fields = {"status": "accepted"}
    elif b'"jsonrpc"' in reply.body:
        fields = _outcome_in(orjson.loads(reply.body))
    # Silence and nginx's 502 are expected. Any other answer with no outcome is the broker's fault.
    if not fields and reply.status not in (0, 502):
        fields = {"status": "garbled", "code": f"http_{reply.status}"}
    return Told(at, *(fields.get(name) or "" for name in Told._fields[1:]))


def _outcome_in(message: dict[str, Any]) -> dict[str, Any]:
    """Of a tool's result, or of a task as it stands."""
    if message.get("error", {}).get("code") == INVALID_PARAMS:
        return {"status": TASK_LOST}
    result = message.get("result", {})
    if "taskId" not in result:
        return dict(result.get("_meta", {}).get("broker/outcome", {}))
    task = {"task_id": result["taskId"]}
    if result["status"] == "completed":
        return task | _outcome_in(result)
    if result["status"] == "cancelled":
        return task | {"status": "cancelled", "effects": "none"}
    awaited = _APPROVAL_ID.search(result.get("statusMessage", ""))
    if awaited:
        return task | {"status": "approval_required", "effects": "not_started", "approval_id": awaited[0]}
    return task | {"status": "working"}


async def ask(line: Line, request: bytes, patience: float = _PATIENCE) -> tuple[Told, Reply]:
    at = time.time()
    reply = await line.send(request, patience)
    return told_by(reply, at), reply
