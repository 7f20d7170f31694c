"""Work that goes on beside requests."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

log = logging.getLogger("broker")
T = TypeVar("T")


class Background:
    """Holds tasks that must run to their end, and chores that repeat while the broker is up."""

    def __init__(self) -> None:
        # Taken before any request, so that nothing which a request sets can reach a later one.
        self._context = contextvars.copy_context()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._chores: list[tuple[float, Callable[[], Awaitable[object]]]] = []
        self._repeating: list[asyncio.Task[None]] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    def spawn(self, work: Coroutine[Any, Any, T], *, fresh: bool = False) -> asyncio.Task[T]:
        """With `fresh`, the task sees none of the context variables of its caller."""
        task = asyncio.get_running_loop().create_task(work, context=self._context.copy() if fresh else None)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def every(self, seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
        """It may be called after `start`, and from any thread."""
        self._chores.append((seconds, chore))
        if self._loop:
            self._loop.call_soon_threadsafe(self._start_repeating, seconds, chore)

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        for seconds, chore in self._chores:
            self._start_repeating(seconds, chore)

    def _start_repeating(self, seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
        if self._loop:
            self._repeating.append(self._loop.create_task(_repeat(seconds, chore), context=self._context.copy()))

    async def drain(self, patience: float) -> None:
        """Stop the chores and wait for the tasks; cancel those that outlast `patience` seconds."""
        repeating, self._repeating, self._loop = self._repeating, [], None
        for task in repeating:
            task.cancel()
        await asyncio.gather(*repeating, return_exceptions=True)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + patience
        while self._tasks and loop.time() < deadline:
            await asyncio.wait(self._tasks, timeout=deadline - loop.time())
        for task in (left := set(self._tasks)):
            task.cancel()
        if left:
            await asyncio.wait(left, timeout=1)


async def _repeat(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except Exception:
            log.exception("%s failed, and runs again in %g s", getattr(chore, "__qualname__", chore), seconds)
