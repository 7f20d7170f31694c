"""Stores an audit event for each decision, and gives it to the host's listeners. A flood of refusals is counted."""

import asyncio
import inspect
import json
import logging
import re
from collections import deque
from collections.abc import Callable, Mapping
from functools import lru_cache, partial

from broker.background import Background
from broker.core.actor import Actor
from broker.core.ids import new_id
from broker.core.outcome import Outcome
from broker.core.secret import HIDDEN
from broker.core.secret_names import may_hold_a_secret
from broker.core.text import storable
from broker.gate.counts import Counts, is_countable
from broker.store import events
from broker.store.database import Database, StoreDown, StoreRejected
from broker.store.events import Event
from broker.store.sql import Tx

log = logging.getLogger("broker")
OnAudit = Callable[[Event], object]
_BACKLOG = 20_000
# A batch is small enough to be saved well within the deadline, and not to hold up the loop on SQLite.
_BATCH = 1000
_PARAMETER_CHARACTERS = 200
# The id that `get_operation` is given can end in the key to a task's ciphertext, which the database must never hold.
_TASK_KEY = re.compile(r"((?:op|task)_[0-9a-f]{32})\.[\w-]+")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def audited_params(params: Mapping[str, str], redact: Callable[[str], str]) -> str:
    """A path's parameters as an event keeps them. `redact` takes the caller's credential out of a text."""
    kept = {}
    for name, value in params.items():
        text = HIDDEN if _is_secret_name(name) else redact(_without_task_key(value))
        if len(text) > _PARAMETER_CHARACTERS:
            text = text[: _PARAMETER_CHARACTERS - 1] + "…"
        kept[name] = storable(text)
    return _as_json(kept)


@lru_cache(maxsize=1024)
def _is_secret_name(name: str) -> bool:
    return may_hold_a_secret(f'"{name}"')


def _without_task_key(value: str) -> str:
    return _TASK_KEY.sub(r"\1", value) if "." in value else value


class Audit:
    def __init__(
        self, database: Database, background: Background, clock: Callable[[], float], callback: OnAudit | None
    ) -> None:
        self._database, self._clock = database, clock
        self.listeners: dict[str, OnAudit] = {"host": callback} if callback else {}
        self._unsaved: deque[Event] = deque(maxlen=_BACKLOG)
        self._undelivered: deque[Event] = deque(maxlen=_BACKLOG)
        self._counts = Counts()
        self._saving = asyncio.Lock()
        self._dropped = 0
        background.every(0.25, self.flush)
        background.every(0.25, self.deliver)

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
        params: str | None = None,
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
            duration_ms=round(seconds * 1e6) / 1000,
            operation_id=outcome.operation_id,
            approval_id=outcome.approval_id,
            params=params,
        )

    def enqueue(self, event: Event) -> None:
        """Queues an event for the next batch. In a long outage the oldest are dropped, and the log says how many."""
        if not self._counted(event):
            self._append(event)

    async def write(self, event: Event) -> None:
        """The event is durable when this returns, unless the store is down or the event is one of a flood."""
        if self._counted(event):
            return
        try:
            await self._database.write(partial(events.add, events=[event]))
        except StoreDown:
            self._append(event)
        except asyncio.CancelledError:
            self._append(event)
            raise
        else:
            self.saved(event)

    def saved(self, event: Event) -> None:
        """Tells the listeners of an event that its caller has stored, in a transaction of their own."""
        if self.listeners:
            self._undelivered.append(event)

    async def flush(self) -> None:
        """Saves what has been queued so far, unless the store is down."""
        async with self._saving:
            try:
                await self._save_events()
                await self._save_counts()
            except StoreDown as error:
                log.warning("Audit events are waiting for the store: %s", error)
                return
        if self._dropped:
            log.error("%d audit events were dropped while the store was down", self._dropped)
            self._dropped = 0

    async def deliver(self) -> None:
        """Calls the listeners. It runs beside requests, so that one which is slow or fails changes no outcome."""
        self._undelivered.extend(self._counts.take_undelivered(_BACKLOG - len(self._undelivered)))
        for _ in range(len(self._undelivered)):
            if self._undelivered:
                await self._deliver_one(self._undelivered.popleft())

    def _counted(self, event: Event) -> bool:
        # A flood that tries one object after another is still one flood, so a count names none.
        return is_countable(event) and self._counts.add(event._replace(params=None), has_listeners=bool(self.listeners))

    def _append(self, event: Event) -> None:
        if len(self._unsaved) == _BACKLOG:
            self._dropped += 1
        self._unsaved.append(event)
        self.saved(event)

    async def _save_events(self) -> None:
        for _ in range(0, len(self._unsaved), _BATCH):
            batch = [self._unsaved.popleft() for _ in range(min(_BATCH, len(self._unsaved)))]
            try:
                await self._store(events.add, batch)
            except (StoreDown, asyncio.CancelledError):
                self._dropped += max(0, len(batch) + len(self._unsaved) - _BACKLOG)
                self._unsaved = deque([*batch, *self._unsaved], maxlen=_BACKLOG)
                raise

    async def _save_counts(self) -> None:
        rows = self._counts.unsaved()
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            await self._store(events.count, batch)
            for row in batch:
                self._counts.saved(row)

    async def _store(self, put: Callable[[Tx, list[Event]], None], batch: list[Event]) -> None:
        """A batch that is rejected is halved until the events at fault are alone, and only those are given up."""
        try:
            await self._database.write(lambda tx: put(tx, batch))
        except StoreRejected as error:
            if len(batch) == 1:
                log.error("The store rejects an audit event, which is kept only here: %a (%s)", batch[0], error)
                return
            middle = len(batch) // 2
            await self._store(put, batch[:middle])
            await self._store(put, batch[middle:])

    async def _deliver_one(self, event: Event) -> None:
        for name, listener in list(self.listeners.items()):
            try:
                result = listener(event)
                if inspect.isawaitable(result):
                    await result
            except Exception:
                log.exception("The audit callback (%s) raised", name)
