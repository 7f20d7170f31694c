"""Runs work on PostgreSQL from a pool of threads.

Each write is its own transaction, and the server groups the commits. No lock or setting outlasts a transaction, so a
pooler such as PgBouncer may give each transaction to a different session.
"""

import os
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import URL, Engine, create_engine, event

from broker.config.extras import MissingExtra
from broker.store.shares import SHARE, Share, ShareFull, SharingTx
from broker.store.sql import Target, Tx
from broker.store.threads import ThreadCall, Threads

T = TypeVar("T")
# The pool has one connection more than a locked table can tie up.
_POOL = 3 * SHARE + 1
# These SQLSTATEs mean a bad value, a broken constraint, a wrong type, a value too large to index, and a trigger's
# refusal.
_REJECTIONS = ("22", "23", "42804", "54", "P0001")
_DISK_FAULTS = ("53100", "58030")
# With these timeouts, a server that has vanished causes an error within seconds instead of a hang.
_TIMEOUTS = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5", "keepalives_interval": "2"}
_CANCEL_SECONDS = 2
# The level is named, because the locks rely on each statement seeing what was committed before it. The timeouts free
# those locks even if this process freezes.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED;"
    "SET LOCAL statement_timeout = {milliseconds}; SET LOCAL idle_in_transaction_session_timeout = {milliseconds}"
)
_MOST_MILLISECONDS = 2**31 - 1


def postgres_engine(url: URL, **options: Any) -> Engine:
    try:
        engine = create_engine(url.update_query_dict({**_TIMEOUTS, **url.query}), **options)
    except ImportError:
        raise MissingExtra("a PostgreSQL database", "postgres") from None
    event.listen(engine, "connect", _prepare_only_if_direct, insert=True)
    return engine


def _prepare_only_if_direct(connection: Any, _record: object) -> None:
    """Turns prepared statements off behind a pooler, because each belongs to one session.

    A pooler has no single server process to name, so it reports a made-up process id. That is how it is detected.
    """
    process = connection.execute("SELECT pg_backend_pid()").fetchone()[0]
    connection.rollback()
    if process != connection.info.backend_pid:
        connection.prepare_threshold = None


class Postgres:
    def __init__(self, url: URL) -> None:
        self._engine = postgres_engine(
            url, paramstyle="format", pool_size=_POOL, pool_use_lifo=True, isolation_level="AUTOCOMMIT"
        )
        self._threads = Threads(_POOL)
        self._shares: dict[Target, Share] = {}
        self.fault: type[Exception] = self._engine.dialect.loaded_dbapi.Error

    def rejects(self, error: Exception) -> bool:
        """Whether the fault lies in the data."""
        state: str | None = getattr(error, "sqlstate", None)
        if state:
            return state.startswith(_REJECTIONS)
        # With no state, the driver refused a value before it sent anything.
        driver = self._engine.dialect.loaded_dbapi
        return isinstance(error, driver.DataError | driver.ProgrammingError)

    @staticmethod
    def is_disk_fault(error: Exception) -> bool:
        return getattr(error, "sqlstate", None) in _DISK_FAULTS

    async def read(self, work: Callable[[Tx], T], patience: float) -> T:
        return await self._queue(partial(self._run, work, write=False), patience)

    lookup = read

    async def write(self, work: Callable[[Tx], T], patience: float, bulky: bool) -> T:
        return await self._queue(partial(self._run, work, write=True), patience)

    async def close(self) -> None:
        await self._threads.close()
        self._engine.dispose()

    async def _queue(self, run: Callable[[ThreadCall], T], patience: float) -> T:
        until = time.monotonic() + patience
        while True:
            try:
                return await self._threads.run(run, until)
            except ShareFull as full:
                await full.share.wait(until)

    def _run(self, work: Callable[[Tx], T], call: ThreadCall, *, write: bool, retry: bool = True) -> T:
        committing = False
        with closing(self._engine.raw_connection()) as pooled:
            connection: Any = pooled.driver_connection
            try:
                with call.interruptible(partial(self._interrupt, connection, call)):
                    call.check()
                    begin = _begin(call) if write else None
                    result = work(SharingTx(connection.cursor(), self._engine.dialect, self._shares, begin))
                    if not write:
                        return result
                    call.check()
                    committing = True
                    connection.commit()
                    return result
            except self.fault:
                if not connection.broken or call.interrupted or committing or not retry:
                    raise
            finally:
                # A request to cancel may still be on its way, and must not hit the next caller's statement.
                if connection.broken or call.interrupted:
                    pooled.invalidate()
        # The server restarted while the pool was idle, so the pool's other connections are broken too.
        self._engine.dispose()
        return self._run(work, call, write=write, retry=False)

    def _interrupt(self, connection: Any, call: ThreadCall) -> None:
        with suppress(self.fault):
            connection.cancel_safe(timeout=_CANCEL_SECONDS)
        if time.monotonic() > call.until + _CANCEL_SECONDS:
            # The server does not even answer the request to cancel, so only closing the socket will free the thread.
            with suppress(self.fault, OSError), socket.socket(fileno=os.dup(connection.fileno())) as sock:
                sock.shutdown(socket.SHUT_RDWR)


def _begin(call: ThreadCall) -> str:
    # The server times out a second later than the caller, because the caller's timeout gives the clearer error.
    milliseconds = int((max(call.until - time.monotonic(), 0) + 1) * 1000)
    return _BEGIN.format(milliseconds=min(milliseconds, _MOST_MILLISECONDS))
