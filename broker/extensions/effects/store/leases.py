"""Stores one row for each attempt at an effect: its lease, its fence, and what became of it."""

from typing import NamedTuple

from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, false, func, select, true

from broker.core.ids import id_floor
from broker.store import operations
from broker.store.sql import Query, Tx, inserting, one_of, owned, owner, pruning, table_of

KIND = "effect"
OPEN = ("running", "unknown")


class Lease(NamedTuple):
    """`spec` is the destination as it was, and `sought` is JSON: what a read-back looks for."""

    id: str
    tenant: str
    subject: str
    operation_id: str | None
    permit_id: str | None
    destination: str
    spec: str
    resource: str
    sought: str
    created_at: float
    expires_at: float
    check_at: float
    fence: int = 0
    held: bool = True
    state: str = "running"


table = table_of(
    Lease,
    "broker_leases",
    PrimaryKeyConstraint("id"),
    Index(None, "tenant", "destination", "resource", "held"),
    Index(None, "tenant", "destination", "fence"),
    Index(None, "tenant", "subject", "id"),
    Index(None, "operation_id"),
    Index(None, "state", "check_at"),
)
_c = table.c
_this = _c.id == bindparam("which")
_there = (_c.tenant == bindparam("of_tenant")) & (_c.destination == bindparam("of_destination"))
_mine = _this & (_c.held == true()) & (_c.expires_at > bindparam("now"))
_INSERT = inserting(table, Lease._fields)
_HOLDER = Query(select(table).where(_there, _c.resource == bindparam("resource"), _c.held == true()))
_FENCE = Query(select(func.max(_c.fence)).where(_there))
_RELEASE = Query(table.update().where(_this).values(held=false()))
_SET_SOUGHT = Query(table.update().where(_mine).values(sought=bindparam("new_sought")))
_FINISH = Query(table.update().where(_mine).values(state=bindparam("new_state"), held=bindparam("keep")))
_SETTLE = Query(
    table.update()
    .where(_this, _c.state == bindparam("seen"))
    .values(state=bindparam("new_state"), check_at=bindparam("new_check_at"))
)
_REFUSE = Query(table.update().where(_this).values(state="refused", held=false()))
_FOR = Query(select(table).where(_c.operation_id == bindparam("value"), _c.state != "refused"))
_DUE = Query(select(table).where(one_of(_c.state, OPEN), _c.check_at <= bindparam("now")).order_by(_c.check_at))
# A process can die after it has recorded the effect, and before the gate has recorded the operation.
_UNREPORTED = Query(
    select(table)
    .join(operations.table, operations.table.c.id == _c.operation_id)
    .where(operations.table.c.state == "unknown", _c.check_at <= bindparam("now"))
    .where(~one_of(_c.state, (*OPEN, "refused")))
)
_OF = Query(select(table).where(owned(table)).order_by(_c.id.desc()).limit(20))
_PRUNE = pruning(table, _c.id, _c.id < bindparam("floor"), _c.expires_at < bindparam("before"), ~one_of(_c.state, OPEN))


def holder(tx: Tx, tenant: str, destination: str, resource: str) -> Lease | None:
    row = tx.row(_HOLDER, of_tenant=tenant, of_destination=destination, resource=resource)
    return Lease._make(row) if row else None


def take(tx: Tx, new: Lease) -> Lease:
    """Stores `new` and returns it with its fence, or returns the lease that is in its way.

    The caller must have locked the destination.
    """
    old = holder(tx, new.tenant, new.destination, new.resource)
    if old:
        if old.expires_at > new.created_at:
            return old
        # The release is stored, so that the old holder is shut out whatever its own clock says.
        release(tx, old.id)
    ((last,),) = tx.rows(_FENCE, of_tenant=new.tenant, of_destination=new.destination)
    # A fence is never below the time, so that fences still rise after rows are pruned or a backup is restored.
    new = new._replace(fence=max((last or 0) + 1, int(new.created_at * 1000)))
    tx.insert(_INSERT, new)
    return new


def release(tx: Tx, id: str) -> None:
    tx.run(_RELEASE, which=id)


def set_sought(tx: Tx, id: str, sought: str, now: float) -> bool:
    """Stores what a read-back should look for. Returns False if the lease is lost."""
    return tx.run(_SET_SOUGHT, which=id, new_sought=sought, now=now) == 1


def finish(tx: Tx, id: str, state: str, now: float) -> bool:
    """Records the effect's state, and returns False if the lease is lost.

    An unknown effect may still be under way, so it keeps its lease until that expires.
    """
    return tx.run(_FINISH, which=id, new_state=state, keep=state == "unknown", now=now) == 1


def refuse(tx: Tx, id: str) -> None:
    tx.run(_REFUSE, which=id)


def settle(tx: Tx, seen: Lease, state: str, check_at: float) -> None:
    """Records what a read-back found. A worker that is still running keeps its lease."""
    moved = tx.run(_SETTLE, which=seen.id, seen=seen.state, new_state=state, new_check_at=check_at)
    if moved and seen.state == "unknown" and state != "unknown":
        release(tx, seen.id)


def for_operation(tx: Tx, operation_id: str) -> list[Lease]:
    return [Lease._make(row) for row in tx.rows(_FOR, value=operation_id)]


def due(tx: Tx, now: float) -> list[Lease]:
    return [Lease._make(row) for query in (_DUE, _UNREPORTED) for row in tx.rows(query, now=now)]


def latest(tx: Tx, actor: tuple[str, str]) -> list[Lease]:
    return [Lease._make(row) for row in tx.rows(_OF, **owner(actor))]


def prune(tx: Tx, before: float) -> int:
    """Deletes one batch of old leases, and returns how many it deleted."""
    return tx.run(_PRUNE, floor=id_floor(KIND, before), before=before)
