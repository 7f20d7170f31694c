"""Runs the SDK's server, which answers each message that is malformed or that the broker has no use for."""

import asyncio
from importlib import import_module
from typing import Any, NoReturn

from mcp_types import INVALID_REQUEST
from starlette.types import Message, Receive, Scope, Send

from broker.config.settings import Settings
from broker.product.exchange import replaying

# JSON is always UTF-8, but some clients read an answer that does not say so as Latin-1.
JSON_IN_UTF8 = b"application/json; charset=utf-8"
_BARE_JSON = (b"content-type", b"application/json")

TASKS_EXTENSION = "io.modelcontextprotocol/tasks"


async def _malformed(*_: Any) -> NoReturn:
    """With this handler, the SDK checks the malformed requests for tools that the endpoint passes on."""
    from mcp.shared.exceptions import MCPError

    raise MCPError(code=INVALID_REQUEST, message="Invalid request")


class SdkServer:
    """Most brokers never get such a message, so the SDK is imported only when the first one comes."""

    def __init__(self, settings: Settings, server_info: dict[str, str]) -> None:
        self._max_bytes = settings.limits.request_bytes
        self._server_info = server_info
        self._is_imported = False

    async def answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        if not self._is_imported:
            # The import takes a few tenths of a second, and other requests must not wait for it. Only the package is
            # named, since two threads that start from different modules in it could each wait for the other.
            await asyncio.to_thread(import_module, "mcp")
            self._is_imported = True
        from mcp.server.lowlevel import Server
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        if all(name != b"accept" for name, _ in scope["headers"]):
            # A request with no Accept takes any answer, but the SDK would refuse it.
            scope = {**scope, "headers": [*scope["headers"], (b"accept", b"*/*")]}

        async def send_with_charset(message: Message) -> None:
            if message["type"] == "http.response.start" and _BARE_JSON in message.get("headers", ()):
                others = [pair for pair in message["headers"] if pair != _BARE_JSON]
                message = {**message, "headers": [(b"content-type", JSON_IN_UTF8), *others]}
            await send(message)

        # The server keeps nothing between requests, so each has its own, and none has to be stopped with the broker.
        server: Server[Any] = Server(
            self._server_info["name"],
            version=self._server_info["version"],
            get_tool_input_schema=lambda name: None,
            on_list_tools=_malformed,
            on_call_tool=_malformed,
        )
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=self._max_bytes
        )
        async with manager.run():
            await manager.handle_request(scope, replaying(body, receive), send_with_charset)
