"""PostgreSQL, from a pool of threads. Each write is its own transaction, and the server groups the commits."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from sqlalchemy import URL, Engine, create_engine

from broker.config.files import PolicyError
from broker.store.sql import Tx

T = TypeVar("T")
_POOL = 10
_BACKLOG = 4096
# The SQLSTATEs of a bad value, a broken constraint, a wrong type, a value too large to index, and a trigger's refusal.
_REJECTIONS = ("22", "23", "42804", "54", "P0001")
# So that a server which has vanished is an error in seconds, not a hang.
_TIMEOUTS = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5", "keepalives_interval": "2"}


def postgres_engine(url: URL, **options: Any) -> Engine:
    try:
        return create_engine(url.update_query_dict({**_TIMEOUTS, **url.query}), **options)
    except ImportError:
        raise PolicyError("database", "PostgreSQL needs its driver: pip install 'tool-broker[postgres]'") from None


class Postgres:
    def __init__(self, url: URL) -> None:
        self._engine = postgres_engine(
            url, paramstyle="format", pool_size=_POOL, pool_use_lifo=True, isolation_level="AUTOCOMMIT"
        )
        self._threads = ThreadPoolExecutor(_POOL, "broker-store")
        self._waiting = 0
        self.fault: type[Exception] = self._engine.dialect.loaded_dbapi.Error

    def rejects(self, error: Exception) -> bool:
        """Whether the fault lies in the data."""
        state: str | None = getattr(error, "sqlstate", None)
        if state:
            return state.startswith(_REJECTIONS)
        # With no state, the driver refused a value before it sent anything.
        driver = self._engine.dialect.loaded_dbapi
        return isinstance(error, driver.DataError | driver.ProgrammingError)

    async def read(self, work: Callable[[Tx], T]) -> T:
        return await self._queue(work, False)

    lookup = read

    async def write(self, work: Callable[[Tx], T], bulky: bool = False) -> T:
        return await self._queue(work, True)

    async def _queue(self, work: Callable[[Tx], T], write: bool) -> T:
        if self._waiting >= _BACKLOG:
            raise TimeoutError("too many queries are waiting for a connection")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, work, write)
        finally:
            self._waiting -= 1

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        self._engine.dispose()

    def _run(self, work: Callable[[Tx], T], write: bool, retry: bool = True) -> T:
        committing = False
        with closing(self._engine.raw_connection()) as pooled:
            connection: Any = pooled.driver_connection
            try:
                tx = Tx(connection.cursor(), self._engine.dialect)
                if not write:
                    return work(tx)
                # Named, because the locks rely on each statement seeing what was committed before it.
                connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
                result = work(tx)
                committing = True
                connection.commit()
                return result
            except self.fault:
                if not connection.broken:
                    raise
                pooled.invalidate()
                if committing or not retry:
                    raise
        # The server restarted while the pool was idle, so every connection in it is as dead as that one.
        self._engine.dispose()
        return self._run(work, write, retry=False)
