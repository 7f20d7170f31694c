"""One event for each decision."""

import asyncio
import inspect
import logging
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from broker.background import Background
from broker.core.actor import Actor
from broker.core.ids import new_id
from broker.core.outcome import Outcome
from broker.gate.passage import Passage
from broker.store import events
from broker.store.database import Database, StoreDown
from broker.store.events import Event

log = logging.getLogger("broker")
OnAudit = Callable[[Event], object]
_BACKLOG = 20_000


class Audit:
    def __init__(
        self, database: Database, background: Background, clock: Callable[[], float], callback: OnAudit | None
    ) -> None:
        self._database, self._clock = database, clock
        self.listeners: dict[str, OnAudit] = {"host": callback} if callback else {}
        self._unsaved: deque[Event] = deque(maxlen=_BACKLOG)
        self._unheard: deque[Event] = deque(maxlen=_BACKLOG)
        self._dropped = 0
        background.every(0.25, self.save)
        background.every(0.25, self.tell)

    def event(
        self,
        actor: Actor | None,
        outcome: Outcome,
        *,
        way: str,
        stage: str,
        tool: str | None = None,
        route: str | None = None,
        seconds: float = 0,
    ) -> Event:
        now = self._clock()
        return Event(
            id=new_id(events.KIND, now),
            at=now,
            tenant=actor.tenant if actor else "",
            subject=actor.subject if actor else "",
            connection=actor.connection if actor else "",
            client=actor.client if actor else "",
            way=way,
            tool=tool,
            route=route,
            status=outcome.status,
            code=outcome.code,
            http_status=outcome.http_status,
            stage=stage,
            effects=outcome.effects,
            duration_ms=round(seconds * 1000, 3),
            operation_id=outcome.operation_id,
            approval_id=outcome.approval_id,
        )

    def event_of(self, passage: Passage, outcome: Outcome) -> Event:
        seconds = time.perf_counter() - passage.started
        return self.event(
            passage.actor,
            outcome,
            way=passage.way,
            stage=passage.stage,
            tool=passage.tool,
            route=passage.route,
            seconds=seconds,
        )

    def note(self, event: Event) -> None:
        """Saved with the next batch. If the store stays down, the oldest are dropped, and the log says how many."""
        self._dropped += len(self._unsaved) == _BACKLOG
        self._unsaved.append(event)
        self.saved(event)

    async def write(self, event: Event) -> None:
        """Durable when it returns, unless the store is down."""
        try:
            await self._database.write(partial(events.add, events=[event]))
        except StoreDown:
            self.note(event)
        else:
            self.saved(event)

    def saved(self, event: Event) -> None:
        """For an event that went into someone else's transaction."""
        if self.listeners:
            self._unheard.append(event)

    async def save(self) -> None:
        if not self._unsaved:
            return
        batch = list(self._unsaved)
        self._unsaved.clear()
        try:
            await asyncio.shield(self._database.write(partial(events.add, events=batch)))
        except StoreDown as error:
            self._dropped += max(0, len(batch) + len(self._unsaved) - _BACKLOG)
            self._unsaved = deque([*batch, *self._unsaved], maxlen=_BACKLOG)
            log.warning("Audit events are waiting for the store: %s", error)
            return
        if self._dropped:
            log.error("%d audit events were dropped while the store was down", self._dropped)
            self._dropped = 0

    async def tell(self) -> None:
        """Runs beside requests, so that a callback which is slow or fails changes no outcome."""
        while self._unheard:
            event = self._unheard.popleft()
            for name, listener in list(self.listeners.items()):
                try:
                    if inspect.isawaitable(result := listener(event)):
                        await result
                except Exception:
                    log.exception("The audit callback (%s) raised", name)
