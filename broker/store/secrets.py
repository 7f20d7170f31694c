"""Stores the vault's secrets as ciphertext."""

from typing import NamedTuple

from sqlalchemy import PrimaryKeyConstraint, bindparam, select

from broker.store.sql import Query, Tx, inserting, table_of


class Sealed(NamedTuple):
    """An encrypted secret. `bound` is JSON with the address of each destination or upstream that it may be sent to."""

    name: str
    kind: str
    bound: str
    key_id: str
    ciphertext: bytes
    updated_at: float


table = table_of(Sealed, "broker_secrets", PrimaryKeyConstraint("name"))
_named = table.c.name == bindparam("which")
_INSERT = inserting(table, Sealed._fields)
_GET = Query(select(table).where(_named))
_ALL = Query(select(table).order_by(table.c.name))
_REMOVE = Query(table.delete().where(_named))


def hold(tx: Tx) -> None:
    """Takes the lock that every change needs, so that resealing cannot write an old value over a new one."""
    tx.lock("secrets")


def put(tx: Tx, secret: Sealed) -> None:
    remove(tx, secret.name)
    tx.insert(_INSERT, secret)


def get(tx: Tx, name: str) -> Sealed | None:
    row = tx.row(_GET, which=name)
    return Sealed._make(row) if row else None


def every(tx: Tx) -> list[Sealed]:
    return [Sealed._make(row) for row in tx.rows(_ALL)]


def remove(tx: Tx, name: str) -> bool:
    hold(tx)
    return tx.run(_REMOVE, which=name) > 0
