"""Runs a WSGI app in a pool of threads through a2wsgi, and makes up for what a WSGI server would do."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, cast
from urllib.parse import quote_from_bytes
from wsgiref.types import WSGIApplication

from a2wsgi.wsgi import WSGIResponder
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from broker.core.context import SCOPE_KEY, ScopeHolder
from broker.core.reply import header
from broker.product.exchange import replaying
from broker.product.guard import PINNED_ROUTE, route_path

# Starlette runs as many synchronous handlers at once. A thread is started only when it is needed.
_THREADS = 40
_QUEUED_CHUNKS = 10
_CHUNKS_OF_A_PLAIN_ANSWER = 3
_ASCII = bytes(range(128))


class WsgiAdapter:
    def __init__(self, app: WSGIApplication) -> None:
        self.app = app
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="WSGI")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await WebSocketClose()(scope, receive, send)
        if scope["type"] != "http":
            return None
        # WSGI would read `X_Role` as `X-Role`, past whatever checked that header. gunicorn drops such names too.
        headers = [pair for pair in scope["headers"] if b"_" not in pair[0]]
        if PINNED_ROUTE in scope and header(headers, b"content-length") is None:
            # The gate has read and judged the whole body. Django would take one of unknown length for empty.
            body = (await receive()).get("body", b"")
            receive = replaying(body, receive)
            headers = [pair for pair in headers if pair[0] != b"transfer-encoding"]
            if body:
                headers.append((b"content-length", b"%d" % len(body)))
        root_path = scope.get("root_path", "")
        adapted = {
            "http_version": "1.1",
            **scope,
            "headers": headers,
            # a2wsgi cuts the root off any path that starts with its text, even in the middle of a segment.
            "path": root_path + route_path(scope),
            "query_string": quote_from_bytes(scope["query_string"], safe=_ASCII).encode(),
        }
        return await _WsgiRun(self.app, self._threads, scope, receive, send).run(adapted)


class _WsgiRun(WSGIResponder):
    """One request. a2wsgi leaves the thread waiting for ever if nobody takes its answer, and this frees it."""

    def __init__(
        self, app: WSGIApplication, threads: ThreadPoolExecutor, scope: Scope, receive: Receive, send: Send
    ) -> None:
        super().__init__(cast("Any", app), threads, send_queue_size=0)
        self._room = threading.Semaphore(_QUEUED_CHUNKS)
        self._scope = scope
        self._receive = receive
        self._send = send
        self._chunks = 0
        has_length = header(scope["headers"], b"content-length") not in (None, "0")
        is_chunked = header(scope["headers"], b"transfer-encoding") is not None
        # Over HTTP/2 a body needs neither header.
        self._is_body_read = scope["method"] in ("GET", "HEAD") and not (has_length or is_chunked)
        self._is_abandoned = False
        self._send_error: Exception | None = None
        self._watcher: asyncio.Task[None] | None = None

    async def run(self, scope: Scope) -> None:
        respond = cast("Callable[[Scope, Receive, Send], Awaitable[None]]", self)
        try:
            with suppress(_AnswerAbandoned):
                await respond(scope, self._read, self._forward)
        finally:
            self._is_abandoned = True
            if self._watcher:
                self._watcher.cancel()
            # The thread may be waiting for room in the queue.
            self._room.release()
        if self._send_error:
            raise self._send_error

    async def _read(self) -> Message:
        if self._is_body_read:
            return {"type": "http.request"}
        message = await self._receive()
        self._is_body_read = not message.get("more_body")
        return message

    async def _forward(self, message: Message) -> None:
        self._room.release()
        self._chunks += 1
        # Only a stream is worth watching, and only once that can take no part of the body from the app.
        if self._chunks > _CHUNKS_OF_A_PLAIN_ANSWER and self._is_body_read and self._watcher is None:
            self._watcher = asyncio.create_task(self._watch_for_disconnect())
        if self._is_abandoned:
            return
        try:
            await self._send(message)
        except Exception as error:
            self._send_error = error
            self._is_abandoned = True

    async def _watch_for_disconnect(self) -> None:
        """A server's `send` can go on succeeding after the client has gone."""
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._is_abandoned = True

    def send(self, message: Any) -> None:
        """a2wsgi's own waits for the loop after every message. This waits only if the queue is full."""
        if not self._is_abandoned:
            self._room.acquire()
            self.loop.call_soon_threadsafe(self.send_queue.put_nowait, message)
        elif message["type"] == "http.response.body":
            # An error in `start_response` instead would keep the app from closing its response.
            raise _AnswerAbandoned

    def wsgi(self, environ: Any, start_response: Any) -> None:
        # An error report prints the environ, and would show the credential in a plain scope.
        del environ["asgi.scope"]
        environ[SCOPE_KEY] = ScopeHolder(self._scope)
        environ["wsgi.errors"] = sys.stderr
        if "CONTENT_LENGTH" not in environ:
            environ["wsgi.input_terminated"] = True
        super().wsgi(environ, start_response)


class _AnswerAbandoned(BrokenPipeError):
    """Nobody will read the rest of the answer."""
