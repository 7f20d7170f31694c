"""Finds out whether a write could commit now."""

import asyncio
import logging
import time

from sqlalchemy import bindparam

from broker.core.ids import new_id
from broker.store import approvals, events, operations
from broker.store.database import Database, StoreDown
from broker.store.sql import Query, Tx

log = logging.getLogger("broker")

_FRESH_SECONDS = 1
_PATIENCE = 2
# A disk that had no room for a real write may still have room for the probe.
_AFTER_DISK_FAULT = 5
_DELETES = [
    Query(table.delete().where(table.c.id == bindparam("id")))
    for table in (operations.table, approvals.table, events.table)
]


def _probe(tx: Tx) -> None:
    """Takes the locks that a real write needs, and gives the commit something to flush. It leaves no row behind."""
    now = time.time()
    id = new_id(events.KIND, now)
    event = events.Event(
        id=id,
        at=now,
        tenant="",
        subject="",
        connection="",
        client="",
        way="probe",
        tool=None,
        route=None,
        status="",
        code="",
        http_status=None,
        stage="",
        effects="",
        duration_ms=0,
        operation_id=None,
        approval_id=None,
    )
    events.add(tx, [event])
    for delete in _DELETES:
        tx.run(delete, id=id)


class Readiness:
    """Answers the readiness probe. It needs no credential, so callers share each result for a second."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._probing: asyncio.Task[bool] | None = None
        self._fresh_until = 0.0

    async def is_ready(self) -> bool:
        if time.monotonic() < self._database.disk_failed_at + _AFTER_DISK_FAULT:
            return False
        if self._probing is None or (self._probing.done() and time.monotonic() >= self._fresh_until):
            self._probing = asyncio.create_task(self._can_commit())
        return await asyncio.shield(self._probing)

    async def _can_commit(self) -> bool:
        try:
            await self._database.write(_probe, patience=min(_PATIENCE, self._database.patience))
        except StoreDown as error:
            log.warning("Not ready, since a write cannot commit: %s", error)
            return False
        finally:
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
        return True
