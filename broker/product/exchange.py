"""Runs one request through an ASGI app, and collects the answer."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from broker.background import Background
from broker.core.reply import Headers, Reply, header

# A commit can fail after the last byte, so the app's return is awaited; a background task is not.
LINGER = 1.0


def replaying(body: bytes, receive: Receive) -> Receive:
    """For an app that takes over a connection whose body has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


class Exchange:
    """The app never learns that its client has left: whoever made the exchange decides whether to cancel `task`.

    At most `limit` bytes are kept. With `spill`, an answer that is longer, or is an event stream, goes there instead.
    """

    def __init__(
        self,
        app: ASGIApp,
        scope: Scope,
        body: bytes,
        background: Background,
        *,
        limit: int,
        fresh: bool,
        write: bool,
        spill: Send | None = None,
    ) -> None:
        self.status: int | None = None
        self.complete = False
        """The last byte has been sent."""
        self.ended = False
        """The app has returned or raised."""
        self.error: BaseException | None = None
        self.spilled = False
        self._body: bytes | None = body
        self._headers: Headers = ()
        self._chunks: list[bytes] = []
        self._room, self._write, self._spill = limit, write, spill
        self._loop = asyncio.get_running_loop()
        self._settled: asyncio.Future[None] = self._loop.create_future()
        self._finished: asyncio.Event | None = None
        self._timer: asyncio.TimerHandle | None = None
        self.task = background.spawn(self._run(app, scope), fresh=fresh)

    async def settle(self, deadline: float) -> None:
        """Wait until there is no more to learn for now, or for `deadline` seconds."""
        self._timer = self._loop.call_later(deadline, self._wake)
        try:
            await self._settled
        finally:
            self._timer.cancel()

    def detach(self) -> None:
        """The client has had its answer, so nothing more may be sent to it."""
        self._spill = None

    def reply(self) -> Reply | None:
        if self.status is None or self.spilled:
            return None
        return Reply(self.status, self._headers, b"".join(self._chunks), cut=self._room < 0 or not self.complete)

    def _wake(self) -> None:
        if not self._settled.done():
            self._settled.set_result(None)

    async def _run(self, app: ASGIApp, scope: Scope) -> None:
        try:
            await app(scope, self._receive, self._send)
        except asyncio.CancelledError:
            # A new one, since the traceback would keep the handler's generators, and what they hold, open.
            self.error = asyncio.CancelledError()
        except Exception as error:
            self.error = error
        finally:
            self.ended = True
            self._wake()

    async def _receive(self) -> Message:
        if self._body is not None:
            body, self._body = self._body, None
            return {"type": "http.request", "body": body, "more_body": False}
        if not self.complete:
            self._finished = self._finished or asyncio.Event()
            await self._finished.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            if self.status is not None:
                raise RuntimeError("The route began a second response.")
            self.status = message["status"]
            self._headers = [(name.lower(), value) for name, value in message.get("headers", ())]
        elif message["type"] == "http.response.body" and not self.complete:
            more = message.get("more_body", False)
            self._keep(message.get("body", b""))
            if self._spill and (self.spilled or self._room < 0 or (more and self._is_stream())):
                await self._pass_on(self._spill, more)
            if not more:
                self._complete()
            elif self._room < 0 and not self._write:
                self._wake()
            if more:
                # A stream that never waits would otherwise keep the loop, and with it the deadline, from running.
                await asyncio.sleep(0)

    def _keep(self, chunk: bytes) -> None:
        if self._spill or self._room > 0:
            self._chunks.append(chunk if self._spill or len(chunk) <= self._room else chunk[: self._room])
        self._room -= len(chunk)

    def _is_stream(self) -> bool:
        return (header(self._headers, b"content-type") or "").startswith("text/event-stream")

    async def _pass_on(self, send: Send, more: bool) -> None:
        body, self._chunks = b"".join(self._chunks), []
        # The write goes on if its client has gone.
        with suppress(OSError):
            if not self.spilled:
                self.spilled = True
                await send({"type": "http.response.start", "status": self.status, "headers": self._headers})
            await send({"type": "http.response.body", "body": body, "more_body": more})

    def _complete(self) -> None:
        self.complete = True
        if self._finished:
            self._finished.set()
        if not self._write and (self.status or 500) < 500:
            self._wake()
        elif self._timer:
            self._timer.cancel()
            self._timer = self._loop.call_later(LINGER, self._wake)
