"""SQLite, with one writer that commits whatever has queued up as one group.

Statements take microseconds, less than handing them to a thread would, so they run on the loop. Only the commit, which
waits for the disk, runs in a thread, and so does a group with bulky work in it.
"""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from sqlalchemy.dialects import sqlite

from broker.store.sql import Tx

T = TypeVar("T")
Work = Callable[[Tx], Any]

_DIALECT = sqlite.dialect(paramstyle="qmark")
# Fewer checkpoints copy the pages that every commit touches fewer times.
_WRITER = """
PRAGMA synchronous = FULL; PRAGMA busy_timeout = 0; PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 4000
"""
_GROUP = 128
_TURNS, _QUIET_TURNS = 24, 6
_PATIENCE = 5


class Sqlite:
    fault = sqlite3.Error

    def __init__(self, file: Path) -> None:
        self._file = file
        self._reader, self._writer = self._connect(), self._connect()
        self._writer.executescript(_WRITER)
        self._scanners: list[sqlite3.Connection] = []
        self._queued: list[tuple[Work, bool, asyncio.Future[Any]]] = []
        self._flushing: asyncio.Task[None] | None = None
        self._slow: SimpleQueue[tuple[Callable[[], object], asyncio.Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._wait_for_disk, name="broker-commit", daemon=True)
        self._thread.start()

    @staticmethod
    def rejects(error: Exception) -> bool:
        """Whether the fault lies in the data."""
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.InterfaceError):
            return "binding parameter" in str(error)
        return isinstance(error, sqlite3.DataError | sqlite3.IntegrityError)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._file, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)

    async def lookup(self, work: Callable[[Tx], T]) -> T:
        # With a write-ahead log, a reader never waits for a writer.
        return work(Tx(self._reader.cursor(), _DIALECT))

    async def read(self, work: Callable[[Tx], T]) -> T:
        def scan() -> T:
            # Connections are kept, since a new one reads the whole schema first.
            try:
                connection = self._scanners.pop()
            except IndexError:
                connection = self._connect()
            try:
                return work(Tx(connection.cursor(), _DIALECT))
            finally:
                self._scanners.append(connection)

        return await asyncio.to_thread(scan)

    async def write(self, work: Callable[[Tx], T], bulky: bool = False) -> T:
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queued.append((work, bulky, done))
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush())
        return await done

    async def close(self) -> None:
        if self._flushing and not self._flushing.done():
            await self._flushing
        self._slow.put(None)
        await asyncio.to_thread(self._thread.join)
        idle, self._scanners = self._scanners, []
        for connection in (*idle, self._reader, self._writer):
            connection.close()

    async def _flush(self) -> None:
        while self._queued:
            await self._gather()
            group, self._queued = self._queued[:_GROUP], self._queued[_GROUP:]
            works, bulky, waiting = zip(*group, strict=True)
            for done, result in zip(waiting, await self._commit(works, any(bulky)), strict=True):
                _deliver(done, result)

    async def _gather(self) -> None:
        """Let requests that are ready to run join the group. An idle loop takes microseconds over this."""
        quiet = 0
        for _ in range(_TURNS):
            size = len(self._queued)
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._queued) == size else 0
            if quiet == _QUIET_TURNS:
                return

    async def _commit(self, works: Sequence[Work], bulky: bool) -> list[Any]:
        """A result or an exception for each."""
        try:
            await self._begin()
        except sqlite3.Error as error:
            return [error] * len(works)
        try:
            tx = Tx(self._writer.cursor(), _DIALECT)
            running = (work(tx) for work in works)
            results: list[Any] = await self._in_thread(lambda: list(running)) if bulky else list(running)
            await self._in_thread(self._writer.commit)
        except Exception as error:
            with suppress(sqlite3.Error):
                self._writer.rollback()
            # Rare enough that each can afford a transaction of its own, and fail alone.
            return [error] if len(works) == 1 else [(await self._commit([work], bulky))[0] for work in works]
        return results

    async def _begin(self) -> None:
        for _ in range(_PATIENCE * 500):
            try:
                self._writer.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
            await asyncio.sleep(0.002)
        raise sqlite3.OperationalError("another process keeps the database locked")

    def _in_thread(self, call: Callable[[], object]) -> asyncio.Future[Any]:
        done = asyncio.get_running_loop().create_future()
        self._slow.put((call, done))
        return done

    def _wait_for_disk(self) -> None:
        while job := self._slow.get():
            call, done = job
            try:
                result = call()
            except Exception as error:
                result = error
            # Its loop may have closed since.
            with suppress(RuntimeError):
                done.get_loop().call_soon_threadsafe(_deliver, done, result)


def _deliver(done: asyncio.Future[Any], result: object) -> None:
    if done.cancelled():
        return
    if isinstance(result, Exception):
        done.set_exception(result)
    else:
        done.set_result(result)
