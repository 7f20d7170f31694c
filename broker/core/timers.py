"""Timers for the waits of a request, which nearly always end long before their time is up.

Setting and cancelling the event loop's own timers took a tenth of a small call. So a Timer gets one of those only if it
is still wanted a moment after it was made.
"""

import asyncio
from collections.abc import Callable
from contextvars import Context, copy_context
from types import TracebackType

_MOMENT = 0.01


def _nothing() -> None:
    pass


class Timer:
    """As `loop.call_later`, except that a delay of less than a moment can last for that moment."""

    __slots__ = ("_callback", "_context", "_handle", "_unset", "_when")

    def __init__(self, seconds: float, callback: Callable[[], object]) -> None:
        loop = asyncio.get_running_loop()
        self._when, self._callback, self._context = loop.time() + seconds, callback, copy_context()
        self._handle: asyncio.TimerHandle | None = None
        batch = _TimerBatch.latest
        if batch is None or batch.loop is not loop:
            batch = _TimerBatch.latest = _TimerBatch(loop)
        self._unset = batch.unset
        self._unset.add(self)

    def cancel(self) -> None:
        self._unset.discard(self)
        # The callback's owner usually holds this timer, and a cycle would keep both until the next collection.
        self._callback = _nothing
        if self._handle:
            self._handle.cancel()

    def set_on(self, loop: asyncio.AbstractEventLoop) -> None:
        self._handle = loop.call_at(self._when, self._callback, context=self._context)


class _TimerBatch:
    """The timers that one loop has made within a moment. It takes no more once `loop` is None."""

    latest: "_TimerBatch | None" = None

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop: asyncio.AbstractEventLoop | None = loop
        self.unset: set[Timer] = set()
        loop.call_later(_MOMENT, self._set_timers, loop, context=Context())

    def _set_timers(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = None
        while self.unset:
            self.unset.pop().set_on(loop)


class TimeLimit:
    """As `asyncio.timeout`, on a Timer: a block that is cancelled after `seconds`, and then raises TimeoutError."""

    __slots__ = ("_has_expired", "_seconds", "_task", "_timer")

    def __init__(self, seconds: float) -> None:
        self._seconds, self._has_expired = seconds, False

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task, "a request is served in a task"
        self._task, self._timer = task, Timer(self._seconds, self._expire)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._timer.cancel()
        # If something else has cancelled the task as well, that cancellation goes on its way.
        if self._has_expired and self._task.uncancel() == 0 and kind is asyncio.CancelledError:
            raise TimeoutError from None

    def _expire(self) -> None:
        self._has_expired = True
        self._task.cancel()
