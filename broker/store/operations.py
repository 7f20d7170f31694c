"""The ledger: what each write intended, what was accepted, and what was proved."""

from typing import Any, NamedTuple

from sqlalchemy import Boolean, Index, PrimaryKeyConstraint, bindparam, select, text

from broker.core.ids import id_floor
from broker.core.outcome import Outcome
from broker.core.states import OPERATION, sources, state_after
from broker.store import approvals
from broker.store.records import table_of
from broker.store.sql import Query, Tx, inserting, one_of, pruning

KIND = "op"


class Operation(NamedTuple):
    """`key` and `fingerprint` are digests that include the actor. `ended` means that the attempt can do no more."""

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
    """The identical operation beside which a fresh key ran this one."""


def _sparse(column: str, *, unique: bool) -> Index:
    where = text(f"{column} IS NOT NULL")
    return Index(None, column, unique=unique, sqlite_where=where, postgresql_where=where)


table = table_of(
    Operation,
    "broker_operations",
    PrimaryKeyConstraint("id"),
    _sparse("key", unique=True),
    _sparse("approval_id", unique=True),
    _sparse("awaits", unique=False),
    Index(None, "fingerprint", "state", "updated_at"),
    Index(None, "state", "id"),
    Index(None, "subject", "id"),
)
_c = table.c
_this = _c.id == bindparam("which")
_INSERT = inserting(table, Operation._fields)
_BY = {name: Query(select(table).where(_c[name] == bindparam("value"))) for name in ("id", "key", "approval_id")}
_PAUSED_ON = Query(select(table).where(_c.awaits == bindparam("value"), _c.fingerprint == bindparam("fingerprint")))
_OPEN, _DONE = ("intended", "unknown", "paused"), ("accepted", "verified", "failed", "refused")
_HAD_EFFECT = {"failed": [_c.effects == "completed"], "refused": [_c.effects == "unknown"]}
_ANY_TWIN = Query(select(_c.state).where(_c.fingerprint == bindparam("fingerprint")).limit(1))
# One index probe for each state, so that the cost does not grow with the number of identical writes.
_TWINS = Query(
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
_AFTER = Query(
    select(_c.request, _c.body)
    .where(_c.subject == bindparam("subject"), _c.tenant == bindparam("tenant"), _c.id > bindparam("after"))
    .where(one_of(_c.effects, ("completed", "unknown")))
    .order_by(_c.id.desc())
    .limit(200)
)
_SETTLED = ("effects", "code", "http_status", "detail", "ended", "updated_at")
_ANSWER = (*_SETTLED, "awaits", "response_headers", "response_body", "proved_at", "proved_by")
# A record that was held up must not overwrite a later one: an attempt is known by its deadline, and ends only once.
_this_attempt = _this & (_c.deadline_at == bindparam("attempt")) & ~_c.ended
# Nor may it undo what a person or a read-back has found since, unless it knows that the write took effect.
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


def twin(tx: Tx, fingerprint: str, *, open_since: float, done_since: float) -> Operation | None:
    """An identical operation that is still open, else the newest that may have had its effect."""
    # Most writes are like no other, and one probe says so.
    if not tx.rows(_ANY_TWIN, fingerprint=fingerprint):
        return None
    ids = tx.rows(_TWINS, fingerprint=fingerprint, open_since=open_since, done_since=done_since)[0]
    still_open, done = list(filter(None, ids[: len(_OPEN)])), list(filter(None, ids[len(_OPEN) :]))
    chosen = still_open[0] if still_open else max(done, default=None)
    return get(tx, chosen) if chosen else None


def requests_after(tx: Tx, earlier: Operation) -> list[tuple[Any, ...]]:
    """The request and body of the same person's latest writes since `earlier`, if they may have had an effect."""
    return tx.rows(_AFTER, subject=earlier.subject, tenant=earlier.tenant, after=earlier.id)


def resume(tx: Tx, id: str, worker: str, now: float, deadline_at: float) -> bool:
    return tx.run(_RESUME, which=id, new_worker=worker, new_updated_at=now, new_deadline_at=deadline_at) == 1


def _settled(outcome: Outcome, ended: bool, now: float) -> dict[str, object]:
    values = (outcome.effects, outcome.code, outcome.http_status, outcome.detail, ended, now)
    return {f"new_{name}": value for name, value in zip(_SETTLED, values, strict=True)}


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
    """What the handler's own process saw, at `seen_at`. False if the operation has moved beyond that."""
    state = state_after(outcome)
    headers, body = response or (None, None)
    moved = tx.run(
        _RECORD[state],
        which=operation.id,
        attempt=operation.deadline_at,
        seen_at=now if seen_at is None or outcome.effects == "completed" else seen_at,
        **_settled(outcome, ended, now),
        new_awaits=outcome.approval_id if state == "paused" else operation.awaits,
        new_response_headers=headers,
        new_response_body=body,
        new_proved_at=now if state == "verified" else None,
        new_proved_by="read-back" if state == "verified" else None,
    )
    if moved and state == "released" and operation.approval_id:
        approvals.restore(tx, operation.approval_id)
    return moved == 1


def forget_body(tx: Tx, id: str) -> None:
    tx.run(_FORGET, which=id)


def conclude(tx: Tx, seen: Operation, outcome: Outcome, *, by: str | None, now: float) -> bool:
    """What a read-back, a person or recovery found. False if the operation is no longer as it was `seen`."""
    if outcome.status not in OPERATION[seen.state]:
        return False
    proof = {"new_proved_at": now if by else None, "new_proved_by": by}
    values = _settled(outcome, bool(seen.ended), now)
    return tx.run(_CONCLUDE, which=seen.id, seen=seen.state, new_state=outcome.status, **values, **proof) == 1


def unended(tx: Tx) -> list[Operation]:
    return [Operation._make(row) for row in tx.rows(_UNENDED)]


def find(tx: Tx, *, limit: int, before: str | None = None, **equal: str) -> list[Operation]:
    """Newest first."""
    query = select(table).filter_by(**equal).order_by(_c.id.desc()).limit(limit)
    return [Operation._make(row) for row in tx.rows(Query(query.where(_c.id < before) if before else query))]


def prune(tx: Tx, before: float) -> int:
    """One batch of settled operations; returns its size."""
    return tx.run(_PRUNE, floor=id_floor(KIND, before), before=before)
