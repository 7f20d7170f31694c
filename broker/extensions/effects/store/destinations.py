"""Stores the destinations to which effects may go, each as JSON."""

from typing import NamedTuple

from sqlalchemy import PrimaryKeyConstraint, bindparam, func, select

from broker.store.sql import Query, Tx, inserting, table_of


class DestinationRow(NamedTuple):
    tenant: str
    name: str
    spec: str


table = table_of(DestinationRow, "broker_destinations", PrimaryKeyConstraint("tenant", "name"))
_c = table.c
_ours = _c.tenant == bindparam("tenant")
_this = _ours & (_c.name == bindparam("name"))
_INSERT = inserting(table, DestinationRow._fields)
_GET = Query(select(_c.spec).where(_this))
_UNDER = Query(
    select(_c.spec).where(_ours, func.substr(_c.name, 1, bindparam("size")) == bindparam("prefix")).order_by(_c.name)
)
_REMOVE = Query(table.delete().where(_this))


def hold(tx: Tx, tenant: str, name: str) -> None:
    """Locks a destination until the transaction ends, so that changes to it, its permits and its leases take turns."""
    tx.lock(f"destination {name} {tenant}")


def put(tx: Tx, row: DestinationRow) -> None:
    remove(tx, row.tenant, row.name)
    tx.insert(_INSERT, row)


def get(tx: Tx, tenant: str, name: str) -> str | None:
    row = tx.row(_GET, tenant=tenant, name=name)
    return row[0] if row else None


def under(tx: Tx, tenant: str, prefix: str) -> list[str]:
    return [spec for (spec,) in tx.rows(_UNDER, tenant=tenant, prefix=prefix, size=len(prefix))]


def remove(tx: Tx, tenant: str, name: str) -> bool:
    hold(tx, tenant, name)
    return tx.run(_REMOVE, tenant=tenant, name=name) > 0
