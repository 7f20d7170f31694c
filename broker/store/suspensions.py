"""Stores the suspensions that are in force, and a stamp that changes whenever they do."""

import secrets
from typing import NamedTuple

from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, select

from broker.store.sql import Query, Tx, inserting, table_of

KIND = "sus"


class Suspension(NamedTuple):
    """A row of `broker_suspensions`. `kind` is `connection`, `person` or `writes`.

    A `tenant` of None stands for every tenant. `subject` is empty for `writes`, and `connection` for all but
    `connection`. `created_by` is an admin's subject, or None for an operator.
    """

    id: str
    kind: str
    tenant: str | None
    subject: str
    connection: str
    reason: str
    created_at: float
    created_by: str | None
    created_by_name: str

    @property
    def target(self) -> tuple[str, str | None, str, str]:
        return self.kind, self.tenant, self.subject, self.connection

    def covers(self, tenant: str, subject: str, connection: str) -> bool:
        if self.tenant not in (None, tenant):
            return False
        if self.kind == "writes":
            return True
        return self.subject == subject and (self.kind == "person" or self.connection == connection)


class SuspensionStamp(NamedTuple):
    """The stamp's only row. It is random and not a count, so that a restored backup cannot repeat an earlier one."""

    id: int
    stamp: str


table = table_of(Suspension, "broker_suspensions", PrimaryKeyConstraint("id"), Index(None, "subject"))
stamps = table_of(SuspensionStamp, "broker_suspension_stamp", PrimaryKeyConstraint("id"))
_c = table.c
_INSERT = inserting(table, Suspension._fields)
_EVERY = Query(select(table).order_by(_c.id))
MAY_COVER = (_c.subject == bindparam("subject")) | (_c.subject == "")
"""Holds for each suspension that could cover the subject."""
_OF = Query(select(table).where(MAY_COVER))
_DELETE = Query(table.delete().where(_c.id == bindparam("which")))
_STAMP = Query(select(stamps.c.stamp))
_FIRST_STAMP = inserting(stamps, SuspensionStamp._fields, once=True)
_RESTAMP = Query(stamps.update().values(stamp=bindparam("new_stamp")))


def stamp(tx: Tx) -> str:
    row = tx.row(_STAMP)
    return row[0] if row else ""


def every(tx: Tx) -> list[Suspension]:
    return [Suspension._make(row) for row in tx.rows(_EVERY)]


def covering(tx: Tx, tenant: str, subject: str, connection: str) -> list[Suspension]:
    candidates = map(Suspension._make, tx.rows(_OF, subject=subject))
    return [each for each in candidates if each.covers(tenant, subject, connection)]


def add(tx: Tx, new: Suspension) -> Suspension:
    """Returns the suspension of the same target if there is one, or else stores and returns `new`."""
    _restamp(tx)
    for each in map(Suspension._make, tx.rows(_OF, subject=new.subject)):
        if each.target == new.target:
            return each
    tx.insert(_INSERT, new)
    return new


def remove(tx: Tx, id: str) -> bool:
    _restamp(tx)
    return tx.run(_DELETE, which=id) == 1


def _restamp(tx: Tx) -> None:
    """The stamp's row stays locked until the commit, so changes take turns."""
    tx.insert(_FIRST_STAMP, SuspensionStamp(1, ""))
    tx.run(_RESTAMP, new_stamp=secrets.token_hex(16))
