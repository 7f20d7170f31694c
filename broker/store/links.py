"""Stores linked credentials as ciphertext."""

from typing import NamedTuple

from sqlalchemy import BindParameter, Index, PrimaryKeyConstraint, bindparam, select

from broker.store import tokens
from broker.store.sql import Query, Tx, inserting, table_of
from broker.store.tokens import Token


class Link(NamedTuple):
    """A person's credential for the product.

    `digest` finds a pasted token again, and is None for a credential from the product's provider. Each refresh raises
    `version`. Until `leased_until`, one replica is refreshing it and the others wait.
    """

    id: str
    tenant: str
    subject: str
    digest: str | None
    key_id: str
    ciphertext: bytes
    created_at: float
    refresh_at: float | None = None
    version: int = 0
    leased_until: float = 0


table = table_of(Link, "broker_links", PrimaryKeyConstraint("id"), Index(None, "digest", unique=True))
_c = table.c
_which = _c.id == bindparam("which")
_unchanged = table.update().where(_which, _c.version == bindparam("seen"))
_sealed: dict[str, BindParameter[object]] = {"key_id": bindparam("key"), "ciphertext": bindparam("sealed")}
_INSERT = inserting(table, Link._fields)
_GET = Query(select(table).where(_which))
_BY_DIGEST = Query(select(table).where(_c.digest == bindparam("which")))
_BEHIND_TOKEN = Query(
    select(tokens.table, table)
    .outerjoin_from(tokens.table, table, _c.id == tokens.table.c.link)
    .where(tokens.table.c.hash == bindparam("which"))
)
_ALL = Query(select(table))
_LEASE = Query(_unchanged.where(_c.leased_until <= bindparam("now")).values(leased_until=bindparam("until")))
_POSTPONE = Query(_unchanged.values(refresh_at=bindparam("due"), leased_until=0))
_RESEAL = Query(_unchanged.values(_sealed))
_RENEW = Query(_unchanged.values(**_sealed, refresh_at=bindparam("due"), version=_c.version + 1, leased_until=0))
_REMOVE = Query(table.delete().where(_which))


def add(tx: Tx, link: Link) -> None:
    tx.insert(_INSERT, link)


def get(tx: Tx, id: str) -> Link | None:
    row = tx.row(_GET, which=id)
    return Link._make(row) if row else None


def behind_token(tx: Tx, hash: str) -> tuple[Token | None, Link | None]:
    """Returns the token that has this hash, and its link. Every linked call needs both, so it is one statement."""
    row = tx.row(_BEHIND_TOKEN, which=hash)
    if row is None:
        return None, None
    width = len(Token._fields)
    token, link = Token._make(row[:width]), Link._make(row[width:])
    # The join gives nulls for a link that is not there.
    if not link.id:
        return token, None
    return token, link


def by_digest(tx: Tx, digest: str) -> Link | None:
    row = tx.row(_BY_DIGEST, which=digest)
    return Link._make(row) if row else None


def every(tx: Tx) -> list[Link]:
    return [Link._make(row) for row in tx.rows(_ALL)]


def lease(tx: Tx, seen: Link, now: float, until: float) -> bool:
    """Of all who have seen this version, only one gets True, and may use its refresh token."""
    return tx.run(_LEASE, which=seen.id, seen=seen.version, now=now, until=until) == 1


def postpone(tx: Tx, seen: Link, due: float) -> None:
    """Gives up the lease after a refresh that failed."""
    tx.run(_POSTPONE, which=seen.id, seen=seen.version, due=due)


def renew(tx: Tx, new: Link) -> None:
    """Stores a refreshed credential as the version after `new.version`, and gives up the lease."""
    tx.run(_RENEW, which=new.id, seen=new.version, key=new.key_id, sealed=new.ciphertext, due=new.refresh_at)


def reseal(tx: Tx, new: Link) -> None:
    """Stores the same credential under another key, unless it has been refreshed meanwhile."""
    tx.run(_RESEAL, which=new.id, seen=new.version, key=new.key_id, sealed=new.ciphertext)


def remove(tx: Tx, id: str) -> None:
    tx.run(_REMOVE, which=id)
