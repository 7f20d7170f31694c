"""Stops a connection, a person's assistants or all writes, from the next call on every replica."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from broker.background import Background
from broker.core.actor import Actor
from broker.core.ids import new_id
from broker.core.outcome import Abort, BadArguments, Outcome, Refusal, completed, refused
from broker.core.text import storable
from broker.gate.approvers import checked_reason
from broker.gate.audit import Audit
from broker.store import events, suspensions
from broker.store.database import Database, StoreDown
from broker.store.events import Event
from broker.store.sql import Tx
from broker.store.suspensions import Suspension

log = logging.getLogger("broker")

_STOPPED = {
    "connection": "This connection is suspended",
    "person": "This person's assistants are suspended",
    "writes": "All changes by assistants are suspended, though reads go on",
}
_ID_BYTES = 1000
_FOLLOW_EVERY = 1
# While the store is known to be down, a read waits only this many seconds to learn that it is back.
_WAIT_IN_AN_OUTAGE = 0.1


def refusal_for(covering: Iterable[Suspension], *, write: bool) -> Outcome | None:
    """The reason is left out, since it is a note for other admins."""
    for each in covering:
        if write or each.kind != "writes":
            who = "an operator" if each.tenant is None else "an admin or an operator"
            detail = f"{_STOPPED[each.kind]}. Nothing was done. Tell the person that only {who} can lift this."
            return refused("suspended", detail)
    return None


def suspensions_of(tx: Tx, actor: Actor) -> list[Suspension]:
    """What people do for themselves is never suspended."""
    if not actor.delegated:
        return []
    return suspensions.covering(tx, actor.tenant, actor.subject, actor.connection)


class Suspensions:
    """A write is checked in the transaction that records its intent, and a read is checked here.

    Each read asks the store for the stamp, and uses this replica's copy of the list only if that is unchanged. While
    the store is down no write starts, and reads go by the last copy.
    """

    def __init__(self, database: Database, audit: Audit, background: Background, clock: Callable[[], float]) -> None:
        self._database, self._audit, self._background, self._clock = database, audit, background, clock
        self._stamp = ""
        self._by_subject: dict[str, list[Suspension]] = {}
        self._is_behind = False
        # Refreshes are numbered as they start.
        self._started = self._last_finished = 0
        self._turn = asyncio.Lock()
        self._next_refresh: asyncio.Task[None] | None = None
        # An idle replica follows too, so that its copy is a recent one if the store goes down.
        background.every(_FOLLOW_EVERY, self._refresh_in_turn)

    async def check_read(self, actor: Actor) -> None:
        """Raises Abort if this caller is suspended."""
        if self._database.file:
            # The calls that arrive in one turn of the loop share a query, which starts after each of them has arrived.
            started_before = self._started
            await asyncio.sleep(0)
            if self._last_finished <= started_before:
                await self._refresh()
        else:
            await self._share_a_refresh()
        theirs = self._by_subject.get(actor.subject)
        if theirs and actor.delegated:
            covering = (each for each in theirs if each.covers(actor.tenant, actor.subject, actor.connection))
            refusal = refusal_for(covering, write=False)
            if refusal:
                raise Abort(refusal)

    async def check_effect(self, actor: Actor) -> None:
        """For a write that has started, just before its effect leaves. Raises Abort."""
        refusal = refusal_for(await self._database.lookup(partial(suspensions_of, actor=actor)), write=True)
        if refusal:
            raise Abort(refusal)

    async def listing(self, admin: Actor | None) -> list[Suspension]:
        """Those that hold in an admin's tenant. With no admin, an operator is asking, who is given all."""
        found = await self._database.read(suspensions.every)
        return [each for each in found if admin is None or each.tenant in (None, admin.tenant)]

    async def suspend(
        self, admin: Actor | None, *, tenant: str | None, subject: str = "", connection: str = "", reason: str = ""
    ) -> Suspension:
        """Suspends a connection, or with none the subject's assistants, or with no subject all writes."""
        for id in (tenant or "", subject, connection):
            if storable(id) != id or len(id.encode()) > _ID_BYTES:
                raise BadArguments(f"An id is text of at most {_ID_BYTES:,} bytes, with no NUL.")
        kind = "person" if subject else "writes"
        if connection:
            if not subject:
                raise BadArguments("Several people's connections can have one id, so give the subject too.")
            kind = "connection"
        now = self._clock()
        new = Suspension(
            id=new_id(suspensions.KIND, now),
            kind=kind,
            tenant=tenant,
            subject=subject,
            connection=connection,
            reason=checked_reason(reason),
            created_at=now,
            created_by=admin.subject if admin else None,
            created_by_name=admin.name if admin else "",
        )
        event = self._event(admin, "suspension_added", new)

        def work(tx: Tx) -> Suspension:
            stored = suspensions.add(tx, new)
            if stored is new:
                events.add(tx, [event])
            return stored

        stored = await self._database.write(work)
        if stored is new:
            self._audit.saved(event)
        return stored

    async def lift(self, id: str, admin: Actor | None) -> Suspension:
        found = next((each for each in await self.listing(admin) if each.id == id), None)
        if found is None:
            raise Refusal("not_found", "There is no such suspension. It may have been lifted already.", 404)
        if admin and found.tenant is None:
            raise Refusal("operator_only", "An operator made this for every tenant, and only an operator can lift it.")
        event = self._event(admin, "suspension_lifted", found)

        def work(tx: Tx) -> bool:
            removed = suspensions.remove(tx, id)
            if removed:
                events.add(tx, [event])
            return removed

        if await self._database.write(work):
            self._audit.saved(event)
        return found

    def _event(self, admin: Actor | None, code: str, suspension: Suspension) -> Event:
        target = f"SUSPENSION {suspension.kind} {suspension.subject} {suspension.connection}".strip()
        outcome, way = completed(code), "admin" if admin else "operator"
        event = self._audit.event(admin, outcome, way=way, stage="suspension", route=target)
        return event._replace(tenant=suspension.tenant or "")

    async def _share_a_refresh(self) -> None:
        """On PostgreSQL, the calls that arrive during one query share the next."""
        if self._next_refresh is None or self._next_refresh.done():
            self._next_refresh = self._background.spawn(self._refresh_in_turn(), fresh=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_IN_AN_OUTAGE if self._is_behind else None):
                await asyncio.shield(self._next_refresh)

    async def _refresh_in_turn(self) -> None:
        async with self._turn:
            self._next_refresh = None
            await self._refresh()

    async def _refresh(self) -> None:
        number = self._started = self._started + 1
        try:
            stamp = await self._database.lookup(suspensions.stamp)
            if stamp != self._stamp:
                # The stamp was read first, so a change in between is read twice and never missed.
                by_subject: dict[str, list[Suspension]] = {}
                for each in await self._database.lookup(suspensions.every):
                    by_subject.setdefault(each.subject, []).append(each)
                self._stamp, self._by_subject = stamp, by_subject
        except StoreDown as error:
            if not self._is_behind:
                log.warning("Until the store is back, reads go by the suspensions that were last seen: %s", error)
            self._is_behind = True
        else:
            self._is_behind, self._last_finished = False, number
