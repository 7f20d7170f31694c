"""SQLite, with one writer that commits whatever has queued up as one group."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from sqlalchemy.dialects import sqlite

from broker.store.sql import Tx

T = TypeVar("T")
Job = tuple[Callable[[Tx], Any], asyncio.Future[Any]]

_DIALECT = sqlite.dialect(paramstyle="named")
_GROUP = 256


class Sqlite:
    fault = sqlite3.Error

    def __init__(self, file: Path) -> None:
        self._file = file
        self._reader, self._writer = self._connect(), self._connect()
        self._writer.execute("PRAGMA synchronous = FULL")
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="broker-writer", daemon=True)
        self._thread.start()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._file, timeout=5, isolation_level=None, check_same_thread=False)

    async def lookup(self, work: Callable[[Tx], T]) -> T:
        # With a write-ahead log, a reader never waits for a writer.
        return work(Tx(self._reader.cursor(), _DIALECT))

    async def read(self, work: Callable[[Tx], T]) -> T:
        def scan() -> T:
            with closing(self._connect()) as connection:
                return work(Tx(connection.cursor(), _DIALECT))

        return await asyncio.to_thread(scan)

    async def write(self, work: Callable[[Tx], T]) -> T:
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put((work, done))
        return await done

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()
        self._reader.close()
        self._writer.close()

    def _serve(self) -> None:
        while True:
            taken = [self._jobs.get()]
            while len(taken) < _GROUP and not self._jobs.empty():
                taken.append(self._jobs.get())
            by_loop: dict[asyncio.AbstractEventLoop, list[tuple[asyncio.Future[Any], Any]]] = {}
            jobs = [job for job in taken if job]
            for (_, done), result in zip(jobs, self._commit(jobs), strict=True):
                by_loop.setdefault(done.get_loop(), []).append((done, result))
            for loop, results in by_loop.items():
                # Its loop may have closed since.
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(_deliver, results)
            if None in taken:
                return

    def _commit(self, jobs: list[Job]) -> list[Any]:
        """A result or an exception for each job."""
        if not jobs:
            return []
        cursor = self._writer.cursor()
        try:
            cursor.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            return [error] * len(jobs)
        try:
            tx = Tx(cursor, _DIALECT)
            results = [work(tx) for work, _ in jobs]
            cursor.execute("COMMIT")
        except Exception as error:
            with suppress(sqlite3.Error):
                self._writer.rollback()
            # Rare enough that each job can afford a transaction of its own, and fail alone.
            return [error] if len(jobs) == 1 else [self._commit([job])[0] for job in jobs]
        return results


def _deliver(results: list[tuple[asyncio.Future[Any], Any]]) -> None:
    for done, result in results:
        if not done.cancelled():
            (done.set_exception if isinstance(result, Exception) else done.set_result)(result)
