"""Runs work on SQLite. Look-ups run on the event loop, scans run on threads, and writes go through one writer."""

import sqlite3
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from broker.store.sql import Tx
from broker.store.sqlite_writer import DIALECT, POLL, SqliteWriter, is_busy
from broker.store.threads import ThreadCall, Threads

T = TypeVar("T")
_SCANNERS = 8


class Sqlite:
    fault = sqlite3.Error

    def __init__(self, file: Path) -> None:
        self._file = file
        self._reader = self._connect()
        self._writer = SqliteWriter(self._connect())
        self._scanners: list[sqlite3.Connection] = []
        self._threads = Threads(_SCANNERS)

    @staticmethod
    def rejects(error: Exception) -> bool:
        """Whether the fault lies in the data."""
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.InterfaceError):
            return "binding parameter" in str(error)
        return isinstance(error, sqlite3.DataError | sqlite3.IntegrityError)

    @staticmethod
    def is_disk_fault(error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))

    async def lookup(self, work: Callable[[Tx], T], patience: float) -> T:
        # With a write-ahead log, a reader never waits for a writer. The database is busy only while another process
        # recovers that log, and then a thread does the waiting.
        try:
            return work(Tx(self._reader.cursor(), DIALECT))
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
        return await self.read(work, patience)

    async def read(self, work: Callable[[Tx], T], patience: float) -> T:
        return await self._threads.run(partial(self._scan, work), time.monotonic() + patience)

    async def write(self, work: Callable[[Tx], T], patience: float, bulky: bool) -> T:
        result: T = await self._writer.queue(work, patience, bulky)
        return result

    async def close(self) -> None:
        await self._writer.close()
        await self._threads.close()
        for connection in (*self._scanners, self._reader):
            connection.close()

    def _connect(self) -> sqlite3.Connection:
        # SQLite's own wait for a lock would block the loop, and knows no deadline.
        return sqlite3.connect(self._file, timeout=0, isolation_level=None, check_same_thread=False)

    def _scan(self, work: Callable[[Tx], T], call: ThreadCall) -> T:
        # Connections are kept, since a new one reads the whole schema first.
        try:
            connection = self._scanners.pop()
        except IndexError:
            connection = self._connect()
        try:
            while True:
                try:
                    with call.interruptible(connection.interrupt):
                        return work(Tx(connection.cursor(), DIALECT))
                except sqlite3.OperationalError as error:
                    if not is_busy(error):
                        raise
                time.sleep(POLL)
                call.check()
        finally:
            self._scanners.append(connection)
