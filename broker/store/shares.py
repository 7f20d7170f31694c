"""Keeps the statements that wait on one locked table from taking every connection."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlalchemy import Dialect

from broker.store.errors import too_slow
from broker.store.sql import Query, Target, Tx

# A locked table can hold three shares: its reads, its writes, and the advisory locks that wait behind those writes.
SHARE = 3
_TURN = 0.05
_LONGEST_PAUSE = 0.25


class Share:
    """The connections that may be running a statement on one target."""

    def __init__(self) -> None:
        self._slots = threading.Semaphore(SHARE)
        self._stuck = False

    @contextmanager
    def taken(self) -> Iterator[None]:
        """A thread waits briefly for its turn, and not at all once the statements ahead of it are seen to be stuck."""
        if not self._slots.acquire(timeout=0 if self._stuck else _TURN):
            self._stuck = True
            raise Crowded(self)
        try:
            yield
            self._stuck = False
        finally:
            self._slots.release()

    async def wait(self, until: float) -> None:
        """Until a slot is free, holding no thread and no connection."""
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


class Crowded(Exception):
    """The work is to be rolled back, and run again when `share` has room."""

    def __init__(self, share: Share) -> None:
        self.share = share


class SharingTx(Tx):
    def __init__(self, cursor: Any, dialect: Dialect, shares: dict[Target, Share]) -> None:
        super().__init__(cursor, dialect)
        self._shares = shares
        self._passed: set[Target] = set()

    def _send(self, query: Query, execute: Any, sql: str, parameters: object) -> None:
        with ExitStack() as taken:
            for target in query.targets:
                # A share may be full of statements that wait for this transaction, so it does not queue behind them.
                if target not in self._passed:
                    share = self._shares.get(target) or self._shares.setdefault(target, Share())
                    taken.enter_context(share.taken())
            execute(sql, parameters)
        self._passed.update(query.targets)
