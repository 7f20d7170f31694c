"""The writes that models have proposed, sealed, so that a request that comes again makes the same call."""

from typing import NamedTuple

from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, select

from broker.store.sql import Query, Tx, inserting, table_of


class Kept(NamedTuple):
    id: str
    sealed: bytes
    expires_at: float


table = table_of(Kept, "broker_proposals", PrimaryKeyConstraint("id"), Index(None, "expires_at"))
_c = table.c
_which, _expired = _c.id == bindparam("which"), _c.expires_at <= bindparam("now")
_INSERT = inserting(table, Kept._fields)
_GET = Query(select(_c.sealed).where(_which, ~_expired))
_DROP = Query(table.delete().where(_which))
_PRUNE = Query(table.delete().where(_expired))


def get(tx: Tx, id: str, now: float) -> bytes | None:
    row = tx.row(_GET, which=id, now=now)
    return row[0] if row else None


def keep(tx: Tx, new: Kept, now: float) -> bytes:
    """What is kept under its id afterwards: an earlier proposal wins."""
    tx.lock(new.id)
    if earlier := get(tx, new.id, now):
        return earlier
    drop(tx, new.id)
    tx.insert(_INSERT, new)
    return new.sealed


def drop(tx: Tx, id: str) -> None:
    tx.run(_DROP, which=id)


def prune(tx: Tx, now: float) -> None:
    tx.run(_PRUNE, now=now)
