"""Stores digests of the credentials that MCP has accepted, and a counter that tells replicas when they change."""

from typing import NamedTuple

from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, select

from broker.store.sql import Query, Tx, inserting, owned, owner, table_of

# A credential that MCP has accepted within this many seconds is in use, and is never dropped to make room.
IN_USE_FOR = 86400
# This many of a person's expired or replaced credentials are kept.
KEPT_AFTER_USE = 32


class Credential(NamedTuple):
    """A row of `broker_credentials`.

    `marks` is JSON. `expires_at` is known only for a JWT. `version` is the counter's version when the row was added.
    """

    id: str
    marks: str
    tenant: str
    subject: str
    connection: str
    client: str
    created_at: float
    seen_at: float
    expires_at: float | None
    version: int = 0


class Counter(NamedTuple):
    """The counter's only row.

    `version` rises with every change, and `forgotten` when an operator removes a credential.
    """

    id: int = 1
    version: int = 0
    forgotten: int = 0


table = table_of(
    Credential,
    "broker_credentials",
    PrimaryKeyConstraint("id"),
    Index(None, "tenant", "subject"),
    Index(None, "version"),
)
counter = table_of(Counter, "broker_credential_counter", PrimaryKeyConstraint("id"))
_c = table.c
_INSERT = inserting(table, Credential._fields)
_SEEN = Query(table.update().where(_c.id == bindparam("which")).values(seen_at=bindparam("now")))
_DELETE = Query(table.delete().where(_c.id == bindparam("which")))
_OF = Query(select(table).where(owned(table)).order_by(_c.seen_at.desc()))
_SINCE = Query(select(_c.id, _c.marks, _c.tenant, _c.subject).where(_c.version > bindparam("after")))
_NEWEST = select(table).order_by(_c.seen_at.desc())
_COUNTER = Query(select(counter))
_START_COUNTER = inserting(counter, Counter._fields, once=True)
_COUNT = Query(
    counter.update().values(version=counter.c.version + 1, forgotten=counter.c.forgotten + bindparam("forgetting"))
)


def read_counter(tx: Tx) -> Counter:
    return Counter._make(tx.row(_COUNTER) or Counter())


def since(tx: Tx, version: int) -> list[tuple[str, str, str, str]]:
    """Returns the id, marks, tenant and subject of each credential that was added after `version`."""
    return tx.rows(_SINCE, after=version)


def newest(tx: Tx, subject: str | None, limit: int) -> list[Credential]:
    statement = _NEWEST if subject is None else _NEWEST.where(_c.subject == subject)
    return [Credential._make(row) for row in tx.rows(Query(statement.limit(limit)))]


def keep(tx: Tx, new: Credential, most: int) -> bool:
    """Adds the credential, or records that it was seen again.

    Returns False if its owner already has `most` credentials and all of them are in use.
    """
    if tx.run(_SEEN, which=new.id, now=new.seen_at):
        return True
    version = _raise_counter(tx, forgetting=False)
    theirs = _of(tx, (new.tenant, new.subject))
    # Another replica may have added it while this one waited for the counter.
    if tx.run(_SEEN, which=new.id, now=new.seen_at):
        return True
    dropped = _to_drop(theirs, new, most)
    if len(theirs) - len(dropped) >= most:
        return False
    tx.run_many(_DELETE, ({"which": each.id} for each in dropped))
    tx.insert(_INSERT, new._replace(version=version))
    return True


def forget(tx: Tx, id: str) -> int:
    _raise_counter(tx, forgetting=True)
    return tx.run(_DELETE, which=id)


def forget_all_of(tx: Tx, actor: tuple[str, str]) -> int:
    _raise_counter(tx, forgetting=True)
    return sum(tx.run(_DELETE, which=each.id) for each in _of(tx, actor))


def _of(tx: Tx, actor: tuple[str, str]) -> list[Credential]:
    return [Credential._make(row) for row in tx.rows(_OF, **owner(actor))]


def _raise_counter(tx: Tx, *, forgetting: bool) -> int:
    """Raises the counter and returns its version.

    The counter's row stays locked until the commit, so versions become visible in order.
    """
    tx.insert(_START_COUNTER, Counter())
    tx.run(_COUNT, forgetting=int(forgetting))
    return read_counter(tx).version


def _to_drop(theirs: list[Credential], new: Credential, most: int) -> list[Credential]:
    """Chooses which credentials to drop to make room for `new`. `theirs` has its owner's credentials, newest first."""
    ended, idle = [], []
    for each in theirs:
        is_idle = each.seen_at < new.seen_at - IN_USE_FOR
        has_expired = each.expires_at is not None and each.expires_at < new.seen_at
        if has_expired or (is_idle and each.connection == new.connection):
            ended.append(each)
        elif is_idle:
            idle.append(each)
    count = max(len(ended) - KEPT_AFTER_USE, len(theirs) + 1 - most, 0)
    return [*reversed(ended), *reversed(idle)][:count]
