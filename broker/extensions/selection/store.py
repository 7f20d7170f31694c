"""Stores the writes that models have proposed, encrypted, so that a repeated request makes the same call."""

from typing import NamedTuple

from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, select

from broker.store.sql import Query, Tx, inserting, table_of


class ProposalRow(NamedTuple):
    id: str
    sealed: bytes
    expires_at: float


table = table_of(ProposalRow, "broker_proposals", PrimaryKeyConstraint("id"), Index(None, "expires_at"))
_c = table.c
_which = _c.id == bindparam("which")
_expired = _c.expires_at <= bindparam("now")
_INSERT = inserting(table, ProposalRow._fields)
_GET = Query(select(_c.sealed).where(_which, ~_expired))
_DROP = Query(table.delete().where(_which))
_PRUNE = Query(table.delete().where(_expired))


def get(tx: Tx, id: str, now: float) -> bytes | None:
    row = tx.row(_GET, which=id, now=now)
    return row[0] if row else None


def keep(tx: Tx, new: ProposalRow, now: float) -> bytes:
    """Stores `new` unless an earlier proposal has its id, and returns the one that is stored afterwards."""
    tx.lock(new.id)
    earlier = get(tx, new.id, now)
    if earlier:
        return earlier
    drop(tx, new.id)
    tx.insert(_INSERT, new)
    return new.sealed


def drop(tx: Tx, id: str) -> None:
    tx.run(_DROP, which=id)


def prune(tx: Tx, now: float) -> None:
    tx.run(_PRUNE, now=now)
