"""Runs reads and writes on the broker's database, which is SQLite for one machine or PostgreSQL for several."""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, column, make_url, select, table
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from broker.config.files import PolicyError
from broker.store.errors import StoreDown, StoreRejected
from broker.store.migrate import VERSION_TABLE, migrate
from broker.store.postgres import Postgres
from broker.store.sql import Query, Tx
from broker.store.sqlite import Sqlite

__all__ = ["Database", "StoreDown", "StoreRejected", "parse_url"]

T = TypeVar("T")
# A driver raises these for a value that it cannot even send.
_UNBINDABLE = (UnicodeEncodeError, OverflowError)
# A request makes two or three calls to the database, and its handler needs time too.
_CALLS_IN_A_DEADLINE = 4
_LEAST_PATIENCE = 1
_BULKY_PATIENCE = 60
_OPERATOR_PATIENCE = 600
_VERSION = Query(select(column("version_num")).select_from(table(VERSION_TABLE)))


def parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise PolicyError(
            "database", "this is not a URL; write sqlite:///broker.db or postgresql://user@host/name"
        ) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise PolicyError("database", f"it must be SQLite or PostgreSQL, not {url.get_backend_name()}")
    if url.database in (None, "", ":memory:"):
        raise PolicyError("database", "it must name a file, since the ledger has to outlive the process")
    return url.set(drivername="sqlite", database=str(Path(url.database or "").absolute()))


class Database:
    """The broker's database, which is opened and migrated when it is first used.

    Each call takes `work`, a function that runs queries on a `Tx` and does nothing else. The call has `patience`
    seconds for the queue, the locks and its statements together, and then raises StoreDown. Work that has not begun to
    commit by then, or by the time its caller is cancelled, is never committed.
    """

    def __init__(self, url: str, *, deadline: float = 20) -> None:
        self.patience = max(deadline / _CALLS_IN_A_DEADLINE, _LEAST_PATIENCE)
        self.url = parse_url(url)
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        self.disk_failed_at = -math.inf
        """When the disk was last found full or faulty, by `time.monotonic`."""
        self._driver: Sqlite | Postgres | None = None
        self._faults: tuple[type[Exception], ...] = (SQLAlchemyError, OSError, *_UNBINDABLE)

    async def lookup(self, work: Callable[[Tx], T]) -> T:
        """Reads a few rows by an index. On SQLite it runs on the event loop, which is quicker than using a thread."""
        try:
            return await (self._driver or await self._open()).lookup(work, self.patience)
        except self._faults as error:
            raise self._failure(error) from error

    async def read(self, work: Callable[[Tx], T]) -> T:
        try:
            return await (self._driver or await self._open()).read(work, self.patience)
        except self._faults as error:
            raise self._failure(error) from error

    async def write(self, work: Callable[[Tx], T], *, bulky: bool = False, patience: float | None = None) -> T:
        """Runs `work` in a transaction, which is durable when this returns.

        If `work` raises, none of it is kept. It may be run more than once. Pass `bulky` for work that stores or deletes
        megabytes, so that it stays off the event loop and has more time.
        """
        if patience is None:
            patience = max(self.patience, _BULKY_PATIENCE) if bulky else self.patience
        try:
            return await (self._driver or await self._open()).write(work, patience, bulky)
        except self._faults as error:
            raise self._failure(error) from error

    async def prune(self, delete_some: Callable[..., object], *, before: float) -> None:
        """Runs `delete_some(tx, before=…)` until it deletes nothing, so that no transaction is long."""
        while await self.write(partial(delete_some, before=before)):
            pass

    async def open(self) -> None:
        """Raises StoreDown unless the database answers."""
        await self.lookup(lambda tx: tx.row(_VERSION))

    def serve_operator(self) -> None:
        """Lets each call take minutes. An operator's command may scan a whole table, and no request waits for it."""
        self.patience = max(self.patience, _OPERATOR_PATIENCE)

    async def close(self) -> None:
        driver = self._driver
        self._driver = None
        if driver:
            await driver.close()

    async def _open(self) -> Sqlite | Postgres:
        await asyncio.to_thread(migrate, self.url)
        if self._driver is None:
            self._driver = Sqlite(self.file) if self.file else Postgres(self.url)
            self._faults = (SQLAlchemyError, OSError, *_UNBINDABLE, self._driver.fault)
        return self._driver

    def _failure(self, error: Exception) -> StoreDown:
        # Only the first line is kept, because the rest of the message can quote a row.
        first_line = str(error).partition("\n")[0]
        cause = f"{type(error).__name__}: {first_line}"
        if isinstance(error, _UNBINDABLE) or (self._driver and self._driver.rejects(error)):
            return StoreRejected(cause)
        if self._driver and self._driver.is_disk_fault(error):
            self.disk_failed_at = time.monotonic()
        return StoreDown(cause)
