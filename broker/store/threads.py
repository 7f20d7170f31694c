"""Runs queries on threads, and stops those whose caller has given up."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from broker.core.timers import TimeLimit
from broker.store.errors import too_slow

T = TypeVar("T")
_BACKLOG = 4096
_INTERRUPT_EVERY = 0.05


class ThreadCall:
    """Tells a thread whether its caller is still waiting. `until` is the deadline, by `time.monotonic`."""

    def __init__(self, until: float) -> None:
        self.until = until
        self.waiter: asyncio.Future[Any] | None = None
        self.interrupted = False
        self._interrupt: Callable[[], object] | None = None
        self._lock = threading.Lock()

    def check(self) -> None:
        """Raises TimeoutError once the work is no longer wanted."""
        if time.monotonic() >= self.until or (self.waiter and self.waiter.cancelled()):
            raise too_slow()

    @contextmanager
    def interruptible(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Lets `stop` call `interrupt` only during the block, so that it cannot hit the connection's next user."""
        self._interrupt = interrupt
        try:
            yield
        finally:
            with self._lock:
                self._interrupt = None

    def stop(self, running: Future[Any]) -> None:
        # An interrupt that falls between two statements is lost, so it is repeated.
        while not wait([running], _INTERRUPT_EVERY).done:
            with self._lock:
                if self._interrupt:
                    self.interrupted = True
                    self._interrupt()


class Threads:
    def __init__(self, count: int) -> None:
        self._workers = ThreadPoolExecutor(count, "broker-store")
        self._stoppers = ThreadPoolExecutor(count, "broker-store-stop")
        self._waiting = 0

    async def run(self, work: Callable[[ThreadCall], T], until: float) -> T:
        """Runs `work` on a thread.

        Work never starts if its time is up or its caller is cancelled while it is queued.
        """
        if self._waiting >= _BACKLOG:
            raise TimeoutError("too many queries are waiting for a connection")
        call = ThreadCall(until)
        running = self._workers.submit(_start, work, call)
        call.waiter = waiter = asyncio.wrap_future(running)
        self._waiting += 1
        try:
            with TimeLimit(until - time.monotonic()):
                return await waiter
        except TimeoutError:
            # If something blocked the loop, the work may have ended in good time.
            if running.done() and not running.cancelled():
                return running.result()
            raise too_slow() from None
        finally:
            self._waiting -= 1
            if not running.done() and not running.cancel():
                self._stoppers.submit(call.stop, running)

    async def close(self) -> None:
        await asyncio.to_thread(self._workers.shutdown)
        await asyncio.to_thread(self._stoppers.shutdown)


def _start(work: Callable[[ThreadCall], T], call: ThreadCall) -> T:
    call.check()
    return work(call)
