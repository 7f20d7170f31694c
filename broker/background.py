"""Runs the work that goes on beside requests."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

log = logging.getLogger("broker")
T = TypeVar("T")


class Background:
    """Holds the tasks that must run to their end, and the jobs that repeat while the broker is up."""

    def __init__(self) -> None:
        # The context is copied before any request, so that a variable which one request sets cannot reach a later one.
        self._context = contextvars.copy_context()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._periodic_jobs: list[tuple[float, Callable[[], Awaitable[object]]]] = []
        self._repeating: list[asyncio.Task[None]] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    def spawn(self, work: Coroutine[Any, Any, T], *, fresh: bool = False) -> asyncio.Task[T]:
        """Starts a task that `drain` will wait for. With `fresh`, it sees none of its caller's context variables."""
        task = asyncio.get_running_loop().create_task(work, context=self._context.copy() if fresh else None)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def every(self, seconds: float, job: Callable[[], Awaitable[object]]) -> None:
        """Repeats `job` with a pause of `seconds` before each run.

        It may be called after `start`, and from any thread.
        """
        self._periodic_jobs.append((seconds, job))
        if self._loop:
            self._loop.call_soon_threadsafe(self._start_repeating, seconds, job)

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        for seconds, job in self._periodic_jobs:
            self._start_repeating(seconds, job)

    def _start_repeating(self, seconds: float, job: Callable[[], Awaitable[object]]) -> None:
        if self._loop:
            self._repeating.append(self._loop.create_task(_repeat(seconds, job), context=self._context.copy()))

    async def drain(self, patience: float) -> bool:
        """Stops the periodic jobs, waits for the tasks, and cancels those that outlast `patience` seconds.

        Returns True if there were any.
        """
        repeating = self._repeating
        self._repeating = []
        self._loop = None
        for task in repeating:
            task.cancel()
        await asyncio.gather(*repeating, return_exceptions=True)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + patience
        while self._tasks and loop.time() < deadline:
            await asyncio.wait(self._tasks, timeout=deadline - loop.time())
        unfinished = set(self._tasks)
        for task in unfinished:
            task.cancel()
        if unfinished:
            await asyncio.wait(unfinished, timeout=1)
        return bool(unfinished)


async def _repeat(seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await job()
        except Exception:
            log.exception("%s failed, and runs again in %g s", _name_of(job), seconds)


def _name_of(job: Callable[..., object]) -> str:
    """Never its `repr`. That of a partial has its arguments, such as settings with the database's password."""
    if isinstance(job, partial):
        return _name_of(job.func)
    return str(getattr(job, "__qualname__", type(job).__name__))
