"""Keeps the statements that wait on one locked table from taking every connection."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Dialect

from broker.store.errors import too_slow
from broker.store.sql import LOCK, Query, Target, Tx, lock_key

# At most this many connections may run a statement on one target. A locked table can tie up three such shares: one for
# its reads, one for its writes, and one for the advisory locks that wait behind those writes.
SHARE = 3
_SLOT_WAIT_SECONDS = 0.05
_LONGEST_PAUSE = 0.25


class Share:
    """Counts the connections that are running a statement on one target, such as the writes to one table."""

    def __init__(self) -> None:
        self._slots = threading.Semaphore(SHARE)
        self._stuck = False

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Holds a slot, or raises ShareFull.

        A thread waits briefly for a slot, and does not wait at all once the statements ahead of it are known to be
        stuck.
        """
        if not self._slots.acquire(timeout=0 if self._stuck else _SLOT_WAIT_SECONDS):
            self._stuck = True
            raise ShareFull(self)
        try:
            yield
            self._stuck = False
        finally:
            self._slots.release()

    async def wait(self, until: float) -> None:
        """Waits until a slot is free, without holding a thread or a connection."""
        pause = 0.005
        while self._stuck and not self._has_room():
            left = until - time.monotonic()
            if left <= 0:
                raise too_slow()
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _has_room(self) -> bool:
        free = self._slots.acquire(blocking=False)
        if free:
            self._slots.release()
        return free


class ShareFull(Exception):
    """The share has no free slot. The caller rolls the work back, and runs it again when `share` has room."""

    def __init__(self, share: Share) -> None:
        self.share = share


class SharingTx(Tx):
    """A transaction that takes a slot in each target's share before it runs a statement.

    `begin` is the SQL that opens the transaction, which is sent just before its first statement. A read has none.
    """

    def __init__(self, cursor: Any, dialect: Dialect, shares: dict[Target, Share], begin: str | None) -> None:
        super().__init__(cursor, dialect)
        self._shares = shares
        self._passed: set[Target] = set()
        self._begin = begin

    def lock(self, name: str) -> None:
        if self._begin is None:
            return super().lock(name)
        # Every intent starts with a lock, which can share its round trip since it needs no parameter.
        sql, self._begin = f"{self._begin}; SELECT pg_advisory_xact_lock({lock_key(name)})", None
        return self._send(LOCK, partial(self._cursor.execute, prepare=False), sql, None)

    def _send(self, query: Query, execute: Any, sql: str, parameters: object) -> None:
        if self._begin:
            begin, self._begin = self._begin, None
            self._cursor.execute(begin, prepare=False)
        with ExitStack() as taken:
            for target in query.targets:
                # A share may be full of statements that wait for this transaction, so it does not queue behind them.
                if target not in self._passed:
                    share = self._shares.get(target) or self._shares.setdefault(target, Share())
                    taken.enter_context(share.taken())
            execute(sql, parameters)
        self._passed.update(query.targets)
