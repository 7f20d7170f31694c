"""Stores the audit trail."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Index,
    PrimaryKeyConstraint,
    bindparam,
    exists,
    func,
    literal,
    literal_column,
    select,
    text,
)

from broker.core.ids import id_floor
from broker.store.sql import Query, Tx, inserting, one_of, pruning, table_of

KIND = "ev"
_TURNED_DOWN = ("possible_duplicate", "idempotency_conflict")


class Event(NamedTuple):
    """One decision of the gate. It holds no token, payload or query, and `route` is only the pattern."""

    id: str
    at: float
    tenant: str
    subject: str
    connection: str
    client: str
    way: str
    tool: str | None
    route: str | None
    status: str
    code: str
    http_status: int | None
    stage: str
    effects: str
    duration_ms: float
    operation_id: str | None
    approval_id: str | None
    occurrences: int = 1
    """How many identical decisions the event stands for."""
    params: str | None = None
    """The path's parameters as a JSON object, for a change or a refusal on a listed route that is not sensitive."""

    @property
    def is_replay(self) -> bool:
        """Whether the call was given an earlier operation's outcome, and nothing ran."""
        return self.stage == "ledger" and self.operation_id is not None and self.code not in _TURNED_DOWN


# A product with no tenants pays nothing for the index by tenant.
_HAS_TENANT = text("tenant <> ''")
table = table_of(
    Event,
    "broker_events",
    PrimaryKeyConstraint("id"),
    Index(None, "subject", "tenant", "id"),
    Index(None, "tenant", "id", sqlite_where=_HAS_TENANT, postgresql_where=_HAS_TENANT),
)
_c = table.c
# If the answer to a commit is lost, the same events are added again, so the insert skips those that are there.
_INSERT = inserting(table, Event._fields, once=True)
_COUNT = inserting(table, Event._fields, raising="occurrences")
_PRUNE = pruning(table, _c.id, _c.id < bindparam("floor"))

IS_REPLAY = (_c.stage == "ledger") & _c.operation_id.is_not(None) & ~one_of(_c.code, _TURNED_DOWN)
"""`Event.is_replay`, as a condition."""

_earlier = table.alias("earlier").c
# An id has its time after its kind, so the search starts when the approval was made, and meets its first event at once.
_approval_made = literal(f"{KIND}_") + func.substr(_c.approval_id, len("apr_") + 1, 14)
ASKS_AGAIN = (_c.status == "approval_required") & exists().where(
    _earlier.subject == _c.subject,
    _earlier.tenant == _c.tenant,
    _earlier.id > _approval_made,
    _earlier.id < _c.id,
    _earlier.approval_id == _c.approval_id,
    _earlier.route == _c.route,
    _earlier.status == "approval_required",
)
"""Holds for a call that was told again of an approval which an earlier call had asked for."""


def add(tx: Tx, events: Iterable[Event]) -> None:
    tx.insert(_INSERT, *events)


def count(tx: Tx, events: Iterable[Event]) -> None:
    """Adds each event. If one with its id is stored already, raises that one's `occurrences` instead."""
    tx.insert(_COUNT, *events)


def find(
    tx: Tx, *, limit: int, after: str | None = None, before: str | None = None, newest: bool = True, **equal: str
) -> list[Event]:
    """Returns the events between two ids whose fields have the values in `equal`.

    `id_floor` turns a time into an id.
    """
    query = _events_query(_Range.of(equal, after, before), (), newest)
    return [Event._make(row) for row in tx.rows(query, **equal, after=after, before=before, limit=limit)]


def search(
    tx: Tx,
    equal: Mapping[str, str],
    conditions: Iterable[ColumnElement[bool]],
    *,
    after: str | None,
    before: str | None,
    limit: int,
    among: int,
) -> tuple[list[Event], str | None]:
    """Looks for events that meet `conditions`, among only so many of the newest that `find` would give.

    It also returns the id of the last of those, or None if there were fewer. No index serves the conditions, since each
    would cost every request something. This bounds the work instead.
    """
    values = {**equal, "after": after, "before": before}
    searched = _Range.of(equal, after, before)
    last = tx.row(_nth_id_query(searched), **values, skipped=among - 1)
    oldest = last[0] if last else None
    query = _events_query(searched._replace(has_oldest=oldest is not None), tuple(conditions), True)
    return [Event._make(row) for row in tx.rows(query, **values, oldest=oldest, limit=limit)], oldest


def time_of(id: str) -> float:
    return int(id.removeprefix(f"{KIND}_")[:14], 16) / 1e6


def matching(fields: Collection[str], *, has_tenant: bool) -> list[ColumnElement[bool]]:
    """Compares each field with the parameter of its name. `has_tenant` says that the tenant is not empty."""
    conditions = [_c[name] == bindparam(name) for name in fields]
    if has_tenant and "subject" not in fields:
        # The index serves only a query that repeats its condition as it is written.
        conditions.append(_c.tenant != literal_column("''"))
    return conditions


class _Range(NamedTuple):
    """Says which parameters bound a query. Compiling one costs more than running it, so each form is kept."""

    fields: tuple[str, ...]
    has_tenant: bool
    has_after: bool
    has_before: bool
    has_oldest: bool = False

    @classmethod
    def of(cls, equal: Mapping[str, str], after: str | None, before: str | None) -> "_Range":
        return cls(tuple(equal), bool(equal.get("tenant")), bool(after), bool(before))

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions = matching(self.fields, has_tenant=self.has_tenant)
        if self.has_after:
            conditions.append(_c.id > bindparam("after"))
        if self.has_before:
            conditions.append(_c.id < bindparam("before"))
        if self.has_oldest:
            conditions.append(_c.id >= bindparam("oldest"))
        return conditions


# Conditions are told apart by their identity, so those that are made for one request soon make room for others.
@lru_cache(maxsize=32)
def _events_query(searched: _Range, conditions: tuple[ColumnElement[bool], ...], newest: bool) -> Query:
    order = _c.id.desc() if newest else _c.id
    return Query(select(table).where(*searched.conditions(), *conditions).order_by(order).limit(bindparam("limit")))


@cache
def _nth_id_query(searched: _Range) -> Query:
    ids = select(_c.id).where(*searched.conditions()).order_by(_c.id.desc())
    return Query(ids.offset(bindparam("skipped")).limit(1))


def prune(tx: Tx, before: float) -> int:
    """Deletes one batch of old events, and returns its size."""
    return tx.run(_PRUNE, floor=id_floor(KIND, before))
