"""Notices that a client has given up on its request, and stops the work that is waiting on its behalf."""

import asyncio
from types import TracebackType
from typing import Self

from starlette.types import Message, Receive

from broker.core.outcome import refused
from broker.core.timers import Timer

# Listening costs a task, and most requests have ended by now.
_LISTEN_AFTER = 0.02
CANCELLED = refused("cancelled", "The client cancelled this call.", 499)


class ClientLeft(Exception):
    """The client closed its connection, or cancelled its call."""


class Departure:
    """A block that is cancelled, and then raises ClientLeft, once the client has left.

    A connection has only one reader. So unless `body_is_read`, the body must be read through `receive`.
    """

    def __init__(self, receive: Receive, *, body_is_read: bool) -> None:
        self._receive, self._body_is_read = receive, body_is_read
        self._timer: Timer | None = None
        self._listener: asyncio.Future[Message] | None = None
        self._watching = True
        self._left = False

    def __enter__(self) -> Self:
        task = asyncio.current_task()
        assert task, "a request is served in a task"
        self._task = task
        if self._body_is_read:
            self._listen_soon()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.stop_watching()
        if self._listener:
            self._listener.cancel()
        # If the server has cancelled the task as well, that cancellation goes on its way.
        if self._left and self._task.uncancel() == 0 and kind is asyncio.CancelledError:
            raise ClientLeft from None

    def leave(self) -> None:
        """The client has said that it no longer wants an answer."""
        if self._watching and not self._left:
            self._left = True
            self._task.cancel()

    def stop_watching(self) -> None:
        """The client has had its whole answer. A server reports that as a disconnect too."""
        self._watching = False
        if self._timer:
            self._timer.cancel()

    async def receive(self) -> Message:
        """Gives the body, and after that waits for the disconnect."""
        if self._body_is_read:
            return await asyncio.shield(self._listen())
        message = await self._receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            self._body_is_read = True
            self._listen_soon()
        return message

    def _listen_soon(self) -> None:
        self._timer = Timer(_LISTEN_AFTER, self._listen)

    def _listen(self) -> asyncio.Future[Message]:
        if self._listener is None:
            self._listener = asyncio.ensure_future(self._receive())
            self._listener.add_done_callback(self._heard)
        return self._listener

    def _heard(self, listener: asyncio.Future[Message]) -> None:
        if not listener.cancelled() and not listener.exception() and listener.result()["type"] == "http.disconnect":
            self.leave()
