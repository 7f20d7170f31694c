"""Stores the ledger, which records what each write intended, what was accepted and what was proved."""

from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Boolean, ColumnElement, Index, PrimaryKeyConstraint, bindparam, exists, select, text

from broker.core.ids import id_floor
from broker.core.outcome import Outcome
from broker.core.states import OPERATION, sources, state_after
from broker.store import approvals, free_runs, suspensions
from broker.store.sql import Query, Tx, inserting, one_of, pruning, table_of

KIND = "op"


class Operation(NamedTuple):
    """A row of `broker_operations`.

    `key` and `fingerprint` are digests that include the actor. `ended` means that the attempt can have no further
    effect.
    """

    id: str
    tenant: str
    subject: str
    connection: str
    client: str
    way: str
    tool: str | None
    route: str
    request: str
    body: bytes | None
    fingerprint: str
    key: str | None
    approval_id: str | None
    run_key: str
    worker: str
    created_at: float
    updated_at: float
    deadline_at: float
    state: str = "intended"
    ended: bool = False
    effects: str = "unknown"
    code: str = "in_flight"
    http_status: int = 504
    detail: str = ""
    awaits: str | None = None
    """The approval that a paused operation waits for."""
    response_headers: str | None = None
    response_body: bytes | None = None
    proved_at: float | None = None
    proved_by: str | None = None
    rerun_of: str | None = None
    """The earlier, identical operation that this one repeats on purpose, under a fresh key."""


def _index_without_nulls(column: str, *, unique: bool) -> Index:
    where = text(f"{column} IS NOT NULL")
    return Index(None, column, unique=unique, sqlite_where=where, postgresql_where=where)


table = table_of(
    Operation,
    "broker_operations",
    PrimaryKeyConstraint("id"),
    _index_without_nulls("key", unique=True),
    _index_without_nulls("approval_id", unique=True),
    _index_without_nulls("awaits", unique=False),
    Index(None, "fingerprint", "state", "updated_at"),
    Index(None, "state", "id"),
    Index(None, "subject", "id"),
)
_c = table.c
_this = _c.id == bindparam("which")
_INSERT = inserting(table, Operation._fields)
_BY = {name: Query(select(table).where(_c[name] == bindparam("value"))) for name in ("id", "key", "approval_id")}
_PAUSED_ON = Query(select(table).where(_c.awaits == bindparam("value"), _c.fingerprint == bindparam("fingerprint")))
_OPEN = ("intended", "unknown", "paused")
_DONE = ("accepted", "verified", "failed", "refused")
_HAD_EFFECT = {"failed": [_c.effects == "completed"], "refused": [_c.effects == "unknown"]}
_ANY_DUPLICATE = Query(select(_c.state).where(_c.fingerprint == bindparam("fingerprint")).limit(1))
_ANY_OBSTACLE = Query(
    select(exists().where(_c.fingerprint == bindparam("fingerprint")) | exists().where(suspensions.MAY_COVER))
)
# The query probes the index once for each state, so its cost does not grow with the number of identical writes.
_DUPLICATES = Query(
    select(
        *(
            select(_c.id)
            .where(_c.fingerprint == bindparam("fingerprint"), _c.state == state)
            .where(_c.updated_at > bindparam("open_since" if state in _OPEN else "done_since"))
            .where(*_HAD_EFFECT.get(state, ()))
            .order_by(_c.updated_at.desc())
            .limit(1)
            .scalar_subquery()
            for state in (*_OPEN, *_DONE)
        )
    )
)
_RELEASED = Query(
    select(table)
    .where(_c.fingerprint == bindparam("fingerprint"), _c.state == "released", _c.updated_at > bindparam("since"))
    .order_by(_c.updated_at.desc())
    .limit(1)
)
_AFTER = Query(
    select(_c.request, _c.body)
    .where(_c.subject == bindparam("subject"), _c.tenant == bindparam("tenant"), _c.id > bindparam("after"))
    .where(one_of(_c.effects, ("completed", "unknown")))
    .order_by(_c.id.desc())
    .limit(200)
)
_SETTLED = ("effects", "code", "http_status", "detail", "ended", "updated_at")
_NEW_SETTLED = tuple(f"new_{name}" for name in _SETTLED)
_ANSWER = (*_SETTLED, "awaits", "response_headers", "response_body", "proved_at", "proved_by")
# A delayed record must not overwrite a later one. Its deadline identifies an attempt, and an attempt ends only once.
_this_attempt = _this & (_c.deadline_at == bindparam("attempt")) & ~_c.ended
# A delayed record must not undo what a person or a read-back has found since, unless it knows that the write took
# effect.
_not_overtaken = (_c.state != "failed") | _c.proved_at.is_(None) | (_c.proved_at < bindparam("seen_at"))
_RECORD = {
    state: Query(
        table.update()
        .where(_this_attempt, _not_overtaken, one_of(_c.state, sources(OPERATION, state)))
        .values({"state": state} | {name: bindparam(f"new_{name}") for name in _ANSWER})
        .values({"key": None, "approval_id": None} if state == "released" else {})
    )
    for state in OPERATION["intended"]
}
_CONCLUDE = Query(
    table.update()
    .where(_this, _c.state == bindparam("seen"))
    .values({name: bindparam(f"new_{name}") for name in ("state", *_SETTLED, "proved_at", "proved_by")})
    .values(ended=_c.ended | bindparam("new_ended", type_=Boolean))
)
_RESUME = Query(
    table.update()
    .where(_this, one_of(_c.state, sources(OPERATION, "intended")))
    .values(state="intended", ended=False, effects="unknown", code="in_flight", http_status=504, detail="")
    .values({name: bindparam(f"new_{name}") for name in ("worker", "updated_at", "deadline_at")})
)
_RESUME_AWAITING = Query(
    table.update()
    .where(_this, _c.state == "paused", _c.awaits == bindparam("awaited"))
    .values(state="intended", ended=False, deadline_at=bindparam("new_deadline_at"))
)
_BEAT = Query(table.update().where(_this_attempt, _c.state == "intended").values(updated_at=bindparam("now")))
_FORGET = Query(table.update().where(_this).values(body=None))
_UNENDED = Query(select(table).where(one_of(_c.state, ("intended", "unknown")), _c.ended == False))  # noqa: E712
_PRUNE = pruning(
    table,
    _c.id,
    _c.id < bindparam("floor"),
    _c.updated_at < bindparam("before"),
    ~one_of(_c.state, ("intended", "unknown")),
)


def add(tx: Tx, operation: Operation) -> None:
    tx.insert(_INSERT, operation)


def get(tx: Tx, value: str, by: str = "id") -> Operation | None:
    row = tx.row(_BY[by], value=value)
    return Operation._make(row) if row else None


def paused_on(tx: Tx, approval_id: str, fingerprint: str) -> Operation | None:
    row = tx.row(_PAUSED_ON, value=approval_id, fingerprint=fingerprint)
    return Operation._make(row) if row else None


def may_be_held_up(tx: Tx, new: Operation) -> bool:
    """Whether an identical operation or a suspension might stand in the way. Most writes need no other question."""
    return bool(tx.rows(_ANY_OBSTACLE, fingerprint=new.fingerprint, subject=new.subject)[0][0])


def duplicate(tx: Tx, fingerprint: str, *, open_since: float, done_since: float) -> Operation | None:
    """Returns an identical operation that is still open, or else the newest one that may have had its effect."""
    # Most writes have no duplicate, and one probe of the index is enough to show that.
    if not tx.rows(_ANY_DUPLICATE, fingerprint=fingerprint):
        return None
    ids = tx.rows(_DUPLICATES, fingerprint=fingerprint, open_since=open_since, done_since=done_since)[0]
    for open_id in ids[: len(_OPEN)]:
        if open_id:
            return get(tx, open_id)
    done_ids = [done_id for done_id in ids[len(_OPEN) :] if done_id]
    if done_ids:
        return get(tx, max(done_ids))
    return None


def last_released(tx: Tx, fingerprint: str, since: float) -> Operation | None:
    """Returns the latest attempt at a request that did nothing, and so gave its approval back."""
    row = tx.row(_RELEASED, fingerprint=fingerprint, since=since)
    return Operation._make(row) if row else None


def requests_after(tx: Tx, earlier: Operation) -> list[tuple[Any, ...]]:
    """Returns the request and body of the same person's latest writes since `earlier` that may have had an effect."""
    return tx.rows(_AFTER, subject=earlier.subject, tenant=earlier.tenant, after=earlier.id)


def resume(tx: Tx, id: str, worker: str, now: float, deadline_at: float) -> bool:
    return tx.run(_RESUME, which=id, new_worker=worker, new_updated_at=now, new_deadline_at=deadline_at) == 1


def _settled(outcome: Outcome, ended: bool, now: float) -> dict[str, object]:
    values = (outcome.effects, outcome.code, outcome.http_status, outcome.detail, ended, now)
    return dict(zip(_NEW_SETTLED, values, strict=True))


def record(
    tx: Tx,
    operation: Operation,
    outcome: Outcome,
    response: tuple[str, bytes] | None,
    *,
    ended: bool,
    now: float,
    seen_at: float | None = None,
) -> bool:
    """Stores the outcome that the handler's process saw at `seen_at`. Returns False if the operation has moved on."""
    state = state_after(outcome)
    headers, body = response or (None, None)
    if seen_at is None or outcome.effects == "completed":
        seen_at = now
    moved = tx.run(
        _RECORD[state],
        which=operation.id,
        attempt=operation.deadline_at,
        seen_at=seen_at,
        **_settled(outcome, ended, now),
        new_awaits=outcome.approval_id if state == "paused" else operation.awaits,
        new_response_headers=headers,
        new_response_body=body,
        new_proved_at=now if state == "verified" else None,
        new_proved_by="read-back" if state == "verified" else None,
    )
    if moved and state == "released":
        if operation.approval_id:
            approvals.restore(tx, operation.approval_id)
        else:
            free_runs.give_back(tx, operation.id)
    return moved == 1


def end_paused(tx: Tx, paused: Operation, outcome: Outcome, now: float) -> bool:
    """Gives a paused operation its last outcome. Returns False if it no longer waits for the same approval."""
    if tx.run(_RESUME_AWAITING, which=paused.id, awaited=paused.awaits, new_deadline_at=now) != 1:
        return False
    return record(tx, paused._replace(deadline_at=now), outcome, None, ended=True, now=now)


def beat(tx: Tx, operation: Operation, now: float) -> None:
    """Notes that the process which runs this attempt is alive."""
    tx.run(_BEAT, which=operation.id, attempt=operation.deadline_at, now=now)


def forget_body(tx: Tx, id: str) -> None:
    tx.run(_FORGET, which=id)


def conclude(tx: Tx, seen: Operation, outcome: Outcome, *, by: str | None, now: float) -> bool:
    """Stores what a read-back, a person or recovery found. Returns False if the state is no longer that of `seen`."""
    if outcome.status not in OPERATION[seen.state]:
        return False
    proof = {"new_proved_at": now if by else None, "new_proved_by": by}
    values = _settled(outcome, bool(seen.ended), now)
    return tx.run(_CONCLUDE, which=seen.id, seen=seen.state, new_state=outcome.status, **values, **proof) == 1


def unended(tx: Tx) -> list[Operation]:
    return [Operation._make(row) for row in tx.rows(_UNENDED)]


def find(tx: Tx, *, limit: int, before: str | None = None, **equal: str) -> list[Operation]:
    """Returns the operations whose fields have the values in `equal`, newest first."""
    query = _find_query(tuple(equal), bool(before), equal.get("state") == "unknown")
    return [Operation._make(row) for row in tx.rows(query, **equal, before=before, limit=limit)]


@cache
def _find_query(fields: tuple[str, ...], has_before: bool, is_for_unknown: bool) -> Query:
    columns: dict[str, ColumnElement[str]] = {name: _c[name] for name in fields}
    if is_for_unknown and "subject" in fields:
        # Few operations are unknown. This keeps SQLite from reading all of a person's, by the index on the subject.
        columns["subject"] = _c.subject + ""
    query = select(table).where(*(column == bindparam(name) for name, column in columns.items()))
    if has_before:
        query = query.where(_c.id < bindparam("before"))
    return Query(query.order_by(_c.id.desc()).limit(bindparam("limit")))


def prune(tx: Tx, before: float) -> int:
    """Deletes one batch of settled operations, and returns its size."""
    return tx.run(_PRUNE, floor=id_floor(KIND, before), before=before)
