"""Stores what each person was called at their last visit to the console or new token, since a token has no name."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, select

from broker.core.ids import digest
from broker.store.batches import BatchQuery
from broker.store.sql import Query, Tx, inserting, pruning, table_of


class KnownName(NamedTuple):
    """A row of `broker_people`. `id` is a digest of the tenant and the subject."""

    id: str
    name: str
    seen_at: float


table = table_of(KnownName, "broker_people", PrimaryKeyConstraint("id"), Index(None, "seen_at"))
_c = table.c
_this = _c.id == bindparam("which")
_GET = Query(select(table).where(_this))
_NAMES = BatchQuery(select(_c.id, _c.name), _c.id)
_INSERT = inserting(table, KnownName._fields, once=True)
_UPDATE = Query(table.update().where(_this).values(name=bindparam("new_name"), seen_at=bindparam("now")))
_PRUNE = pruning(table, _c.seen_at, _c.seen_at < bindparam("before"))


def get(tx: Tx, actor: tuple[str, str]) -> KnownName | None:
    row = tx.row(_GET, which=digest(actor))
    return KnownName._make(row) if row else None


def name_of(tx: Tx, actor: tuple[str, str]) -> str | None:
    known = get(tx, actor)
    return known.name if known else None


def names_of(tx: Tx, tenant: str, subjects: Iterable[str]) -> dict[str, str | None]:
    ids = {subject: digest((tenant, subject)) for subject in subjects}
    names = dict(_NAMES.rows(tx, ids.values()))
    return {subject: names.get(id) for subject, id in ids.items()}


def keep(tx: Tx, actor: tuple[str, str], name: str, now: float) -> None:
    tx.insert(_INSERT, KnownName(digest(actor), name, now))
    tx.run(_UPDATE, which=digest(actor), new_name=name, now=now)


def prune(tx: Tx, before: float) -> int:
    """Deletes one batch of names that have not been seen lately, and returns its size."""
    return tx.run(_PRUNE, before=before)
