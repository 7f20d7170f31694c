"""Stores uploaded content, and the one-use tickets that allow an upload. A ticket is stored only as its hash."""

from typing import NamedTuple

from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, func, select

from broker.store.sql import Query, Tx, inserting, owned, owner, table_of


class Ticket(NamedTuple):
    hash: str
    tenant: str
    subject: str
    expires_at: float


class StoredUpload(NamedTuple):
    tenant: str
    subject: str
    sha256: str
    size: int
    expires_at: float
    content: bytes


tickets = table_of(Ticket, "broker_upload_tickets", PrimaryKeyConstraint("hash"), Index(None, "tenant", "subject"))
table = table_of(StoredUpload, "broker_uploads", PrimaryKeyConstraint("tenant", "subject", "sha256"))
_c = table.c
_live = owned(table) & (_c.expires_at > bindparam("now"))
_named = _c.sha256 == bindparam("sha256")
_ISSUE = inserting(tickets, Ticket._fields)
_OPEN = Query(select(func.count()).where(owned(tickets), tickets.c.expires_at > bindparam("now")))
_TICKET = Query(select(tickets).where(tickets.c.hash == bindparam("hash")))
_SPEND = Query(tickets.delete().where(tickets.c.hash == bindparam("hash")))
_INSERT = inserting(table, StoredUpload._fields)
_OTHERS = Query(select(func.count(), func.sum(_c.size)).where(_live, ~_named))
_SIZE = Query(select(_c.size).where(_live, _named))
_CONTENT = Query(select(_c.content).where(_live, _named))
_REMOVE = Query(table.delete().where(owned(table), _named))
_PRUNE = [Query(each.delete().where(each.c.expires_at <= bindparam("now"))) for each in (tickets, table)]


def issue(tx: Tx, ticket: Ticket, now: float, cap: int) -> bool:
    """Stores the ticket, or returns False if its actor already has `cap` unused ones."""
    tx.lock(f"uploads {ticket.subject} {ticket.tenant}")
    if tx.rows(_OPEN, **owner((ticket.tenant, ticket.subject)), now=now)[0][0] >= cap:
        return False
    return tx.run(_ISSUE, **ticket._asdict()) == 1


def ticket(tx: Tx, hash: str) -> Ticket | None:
    row = tx.row(_TICKET, hash=hash)
    return Ticket._make(row) if row else None


def spend(tx: Tx, hash: str) -> bool:
    return tx.run(_SPEND, hash=hash) == 1


def add(tx: Tx, upload: StoredUpload, now: float, *, max_files: int, max_bytes: int) -> bool:
    """Stores the upload, or returns False if its actor has no room for it."""
    tx.lock(f"uploads {upload.subject} {upload.tenant}")
    this = {**owner((upload.tenant, upload.subject)), "sha256": upload.sha256}
    ((files, size),) = tx.rows(_OTHERS, **this, now=now)
    if files >= max_files or (size or 0) + upload.size > max_bytes:
        return False
    tx.run(_REMOVE, **this)
    return tx.run(_INSERT, **upload._asdict()) == 1


def size(tx: Tx, actor: tuple[str, str], sha256: str, now: float) -> int | None:
    row = tx.row(_SIZE, **owner(actor), sha256=sha256, now=now)
    return row[0] if row else None


def content(tx: Tx, actor: tuple[str, str], sha256: str, now: float) -> bytes | None:
    row = tx.row(_CONTENT, **owner(actor), sha256=sha256, now=now)
    return row[0] if row else None


def prune(tx: Tx, now: float) -> None:
    for query in _PRUNE:
        tx.run(query, now=now)
