"""Makes all of a process's writes to SQLite, and commits those that have queued up as one group.

Statements take microseconds, less than handing them to a thread would, so they run on the loop. Only the commit, which
waits for the disk, runs in a thread, and so does bulky work.

A write times out only while the database is what it waits for. If a handler blocks the loop, the write is late but
still made.
"""

import asyncio
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any

from sqlalchemy.dialects import sqlite

from broker.core.timers import Timer
from broker.store.errors import too_slow
from broker.store.sql import Tx

DIALECT = sqlite.dialect(paramstyle="qmark")
POLL = 0.002
# Checkpoints are rarer than by default, so the pages that every commit touches are copied less often.
_SETTINGS = "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 4000"
_GROUP = 128
_GATHER_SECONDS = 0.01
_QUIET_TURNS = 6
_EXPIRE_EVERY = 0.05


def is_busy(error: sqlite3.OperationalError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


@dataclass(slots=True)
class _Write:
    """A queued write. If `done` ends early, by a timeout or a cancellation, the work is not run or committed."""

    work: Callable[[Tx], Any]
    done: asyncio.Future[Any]
    queued_at: float
    patience: float
    bulky: bool
    alone: bool


class SqliteWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._is_set_up = False
        self._queued: deque[_Write] = deque()
        self._group: list[_Write] = []
        self._flushing: asyncio.Task[None] | None = None
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._stalled = False
        self._watch: Timer | None = None
        self._thread = threading.Thread(target=self._wait_for_disk, name="broker-commit", daemon=True)
        self._thread.start()

    def queue(self, work: Callable[[Tx], Any], patience: float, bulky: bool) -> asyncio.Future[Any]:
        done = asyncio.get_running_loop().create_future()
        self._queued.append(_Write(work, done, time.monotonic(), patience, bulky, alone=bulky))
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush())
        return done

    async def close(self) -> None:
        if self._flushing and not self._flushing.done():
            await self._flushing
        self._jobs.put(None)
        await asyncio.to_thread(self._thread.join)
        self._connection.close()

    async def _flush(self) -> None:
        while self._queued:
            await self._gather()
            try:
                await self._begin()
            except sqlite3.Error as error:
                _fail(self._take_group(), error)
                continue
            self._group = self._take_group()
            try:
                await self._commit(self._group)
            except Exception as error:
                self._roll_back(self._group, error)
            self._group = []

    async def _gather(self) -> None:
        """Lets requests that are ready to run join the group. On an idle loop this takes microseconds."""
        until = self._queued[0].queued_at + _GATHER_SECONDS
        quiet_turns = 0
        while quiet_turns < _QUIET_TURNS and len(self._queued) < _GROUP and time.monotonic() < until:
            size = len(self._queued)
            await asyncio.sleep(0)
            if len(self._queued) == size:
                quiet_turns += 1
            else:
                quiet_turns = 0

    async def _begin(self) -> None:
        """Begins a transaction. If another process holds the lock, it tries again for as long as a write is queued."""
        if self._try_begin():
            return
        with self._watching():
            while self._queued and not self._try_begin():
                self._stalled = True
                await asyncio.sleep(POLL)

    def _try_begin(self) -> bool:
        try:
            if not self._is_set_up:
                # The settings read the file, so they too can find it locked.
                self._connection.executescript(_SETTINGS)
                self._is_set_up = True
            self._connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if is_busy(error):
                return False
            raise
        return True

    def _take_group(self) -> list[_Write]:
        group: list[_Write] = []
        while self._queued and len(group) < _GROUP:
            if group and (group[0].alone or self._queued[0].alone):
                break
            write = self._queued.popleft()
            if not write.done.done():
                group.append(write)
        return group

    async def _commit(self, group: Sequence[_Write]) -> None:
        tx = Tx(self._connection.cursor(), DIALECT)
        if group and group[0].bulky:
            results = [await self._in_thread(partial(group[0].work, tx))]
            if group[0].done.done():
                raise too_slow()
        else:
            results = [write.work(tx) for write in group]
        await self._in_thread(self._connection.commit, then=partial(_succeed, group, results))

    def _roll_back(self, group: Sequence[_Write], error: Exception) -> None:
        with suppress(sqlite3.Error):
            self._connection.rollback()
        if len(group) == 1:
            _fail(group, error)
            return
        # A group seldom fails, so each of its writes is run again in its own transaction, where it can fail alone.
        for write in reversed(group):
            write.alone = True
            self._queued.appendleft(write)

    async def _in_thread(self, call: Callable[[], object], then: Callable[[], None] | None = None) -> object:
        """Runs `call` on the commit thread. If it succeeds, `then` runs on the loop one turn before this returns."""
        loop = asyncio.get_running_loop()
        ended: asyncio.Future[object] = loop.create_future()

        def report(result: object) -> None:
            if then and not isinstance(result, Exception):
                then()
            if not ended.done():
                ended.set_result(result)

        def job() -> None:
            try:
                result = call()
            except Exception as error:
                result = error
            self._stalled = False
            # The loop may have closed since.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(report, result)

        with self._watching():
            self._stalled = True
            self._jobs.put(job)
            result = await ended
        if isinstance(result, Exception):
            raise result
        return result

    def _wait_for_disk(self) -> None:
        while True:
            job = self._jobs.get()
            if job is None:
                return
            job()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        self._watch = Timer(_EXPIRE_EVERY, self._fail_overdue)
        try:
            yield
        finally:
            self._watch.cancel()
            self._stalled = False

    def _fail_overdue(self) -> None:
        self._watch = Timer(_EXPIRE_EVERY, self._fail_overdue)
        if not self._stalled:
            return
        now = time.monotonic()
        overdue = [write for write in (*self._group, *self._queued) if now >= write.queued_at + write.patience]
        _fail(overdue, too_slow())
        self._queued = deque(write for write in self._queued if not write.done.done())


def _succeed(group: Sequence[_Write], results: Sequence[object]) -> None:
    for write, result in zip(group, results, strict=True):
        if not write.done.done():
            write.done.set_result(result)


def _fail(writes: Sequence[_Write], error: Exception) -> None:
    for write in writes:
        if not write.done.done():
            write.done.set_exception(error)
