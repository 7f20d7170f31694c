"""Runs one request through an ASGI app, and collects the answer."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from broker.background import Background
from broker.core.reply import Headers, Reply, header, media_of
from broker.core.timers import Timer

# A commit can fail after the last byte is sent, so an exchange waits this many seconds for the app to return. It
# waits no longer, because a background task also delays that return.
LINGER = 1.0


def replaying(body: bytes, receive: Receive) -> Receive:
    """Returns a `receive` that gives `body` first, for an app that takes over a request whose body has been read."""
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


class Exchange:
    """One run of an app, in a task that starts at once.

    The app never learns that its client has left. Whoever made the exchange decides whether to cancel `task`.

    At most `limit` bytes of the answer are kept. If `spill` is given, a longer answer or an event stream is sent there
    instead. With `fresh`, the task sees none of its caller's context variables.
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
        """The answer has been sent to `spill`, and is not kept."""
        self._body: bytes | None = body
        self._headers: Headers = ()
        self._chunks: list[bytes] = []
        self._room = limit
        self._write = write
        self._spill = spill
        self._loop = asyncio.get_running_loop()
        self._settled: asyncio.Future[None] = self._loop.create_future()
        self._finished: asyncio.Event | None = None
        self._timer: Timer | None = None
        self.task = background.spawn(self._run(app, scope), fresh=fresh)

    async def settle(self, deadline: float) -> None:
        """Waits until the app has ended or its answer can be used, or for at most `deadline` seconds."""
        self._timer = Timer(deadline, self._wake)
        try:
            await self._settled
        finally:
            self._timer.cancel()

    async def settle_again(self, seconds: float) -> None:
        """As `settle`, for an exchange that `is_open` at its deadline and has been given more time."""
        if self.ended or self._is_usable():
            return
        self._settled = self._loop.create_future()
        await self.settle(LINGER if self.complete else seconds)

    @property
    def is_open(self) -> bool:
        """The app has not finished its answer, and more of that answer is wanted."""
        return not self.ended and not self.complete and not self._is_usable()

    def has_no_known_end(self) -> bool:
        """Whether the answer has begun as a stream, which its client would be expected to read as it comes."""
        if self._is_stream():
            return True
        is_json = media_of(header(self._headers, b"content-type") or "").endswith(("/json", "+json"))
        return any(self._chunks) and not is_json and header(self._headers, b"content-length") is None

    def _is_usable(self) -> bool:
        """A read's answer can be used before its app has returned."""
        if self._write:
            return False
        if self.complete:
            return (self.status or 500) < 500
        return self._room < 0

    def detach(self) -> None:
        """Stops sending to the client, which has had its answer."""
        self._spill = None

    def reply(self) -> Reply | None:
        if self.status is None or self.spilled:
            return None
        is_cut = self._room < 0 or not self.complete
        return Reply(self.status, self._headers, b"".join(self._chunks), cut=is_cut)

    def _wake(self) -> None:
        if not self._settled.done():
            self._settled.set_result(None)

    async def _run(self, app: ASGIApp, scope: Scope) -> None:
        try:
            await app(scope, self._receive, self._send)
        except asyncio.CancelledError:
            # The caught error is dropped, because its traceback would keep the handler's generators open.
            self.error = asyncio.CancelledError()
        except Exception as error:
            self.error = error
        finally:
            self.ended = True
            self._wake()

    async def _receive(self) -> Message:
        if self._body is not None:
            body = self._body
            self._body = None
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
        if self._spill:
            self._chunks.append(chunk)
        elif self._room > 0:
            self._chunks.append(chunk if len(chunk) <= self._room else chunk[: self._room])
        self._room -= len(chunk)

    def _is_stream(self) -> bool:
        return (header(self._headers, b"content-type") or "").startswith("text/event-stream")

    async def _pass_on(self, send: Send, more: bool) -> None:
        body = b"".join(self._chunks)
        self._chunks = []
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
            self._timer = Timer(LINGER, self._wake)
