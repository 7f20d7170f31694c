"""Finds people's connections. The broker knows one by a token that it issued, or because it has been used."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, FromClause, Subquery, bindparam, exists, func, select, union_all

from broker.store import credentials, events, tokens
from broker.store.sql import Query, Tx, one_of

# A host's own token that only ever calls by REST is known from the audit trail alone.
_RECENT_EVENTS = 2000
MOST = 200
"""How many connections or clients a list shows."""


class KnownConnection(NamedTuple):
    subject: str
    connection: str
    client: str
    used_at: float | None


class _Reach(NamedTuple):
    """What the statements need to know of whose rows are wanted. The names themselves are their parameters."""

    is_one_person: bool
    has_tenant: bool

    @classmethod
    def of(cls, whose: Mapping[str, str]) -> "_Reach":
        return cls("subject" in whose, bool(whose["tenant"]))

    def rows_of(self, table: FromClause) -> ColumnElement[bool]:
        if self.is_one_person:
            return (table.c.tenant == bindparam("tenant")) & (table.c.subject == bindparam("subject"))
        if self.has_tenant:
            return table.c.tenant == bindparam("tenant")
        # In a product with no tenants, the index by tenant leads through every row. SQLite cannot use it for this.
        return table.c.tenant + "" == ""

    def recent_events(self) -> Subquery:
        fields = ["tenant", "subject"] if self.is_one_person else ["tenant"]
        event = events.table.c
        found = select(event.subject, event.connection, event.client, event.at, event.way, event.stage)
        found = found.where(*events.matching(fields, has_tenant=self.has_tenant))
        return found.order_by(event.id.desc()).limit(_RECENT_EVENTS).subquery()


def of_tenant(
    tx: Tx, tenant: str, subject: str | None, now: float, *, with_recent_events: bool = True
) -> list[KnownConnection]:
    """Those that are not known to have ended, with the most lately used first.

    Without a subject, it gives at most one more than MOST.
    """
    whose = {"tenant": tenant} | ({"subject": subject} if subject else {})
    query = _connections_query(_Reach.of(whose), with_recent_events)
    return [KnownConnection._make(row) for row in tx.rows(query, **whose, now=now)]


@cache
def _connections_query(reach: _Reach, with_recent_events: bool) -> Query:
    live, token, credential = tokens.table.alias(), tokens.table.c, credentials.table.c
    live_connections = select(live.c.connection).where(reach.rows_of(live), _is_live(live))
    # A connection's last use may be noted on a token that has expired since.
    issued = select(token.subject, token.connection, token.name.label("client"), token.used_at)
    accepted = select(credential.subject, credential.connection, credential.client, credential.seen_at)
    sources = [
        issued.where(token.connection.in_(live_connections)),
        accepted.where(reach.rows_of(credentials.table), _has_not_ended(credentials.table)),
    ]
    if with_recent_events:
        recent = reach.recent_events()
        by_an_assistant = one_of(recent.c.way, ("tool", "call_api", "read_api", "python", "rest"))
        names = recent.c.subject, recent.c.connection, recent.c.client
        calls = select(*names, func.max(recent.c.at).label("at")).group_by(*names)
        used = calls.where(by_an_assistant, one_of(recent.c.stage, ("handler", "verify"))).subquery()
        sources.append(select(used).where(_has_not_ended(used)))

    seen = union_all(*sources).subquery().c
    rank = func.row_number().over(partition_by=(seen.subject, seen.connection), order_by=_latest_first(seen))
    ranked = select(*seen, rank.label("rank")).subquery().c
    latest = select(ranked.subject, ranked.connection, ranked.client, ranked.used_at).where(ranked.rank == 1)
    latest = latest.order_by(_latest_first(ranked), ranked.connection)
    if not reach.is_one_person:
        latest = latest.limit(MOST + 1)
    return Query(latest)


def _latest_first(columns: Any) -> ColumnElement[Any]:
    return func.coalesce(columns.used_at, 0).desc()


def _is_live(token: FromClause) -> ColumnElement[bool]:
    return token.c.revoked_at.is_(None) & (token.c.expires_at > bindparam("now"))


def _has_not_ended(seen: FromClause) -> ColumnElement[bool]:
    """Of a connection's end, the broker knows only if it issued the tokens."""
    token = tokens.table.alias()
    issued = exists().where(token.c.connection == seen.c.connection, token.c.subject == seen.c.subject)
    return ~issued | issued.where(_is_live(token))


def client_names(tx: Tx, whose: Mapping[str, str], sees: Callable[[str], bool]) -> list[str]:
    """The names by which activity can be filtered, including those of connections that have ended."""
    named = tx.rows(_clients_query(_Reach.of(whose)), **whose)
    names = dict.fromkeys(name for connection, name in named if name and sees(connection))
    return sorted(list(names)[:MOST], key=str.casefold)


@cache
def _clients_query(reach: _Reach) -> Query:
    """Gives names, each with a connection. Only someone's own list is narrowed by those, so others need just one."""
    token, credential = tokens.table.c, credentials.table.c
    issued = select(token.connection, token.name.label("client")).where(reach.rows_of(tokens.table))
    accepted = select(credential.connection, credential.client).where(reach.rows_of(credentials.table))
    sources = [
        reach.recent_events(),
        *(each.distinct().limit(_RECENT_EVENTS).subquery() for each in (issued, accepted)),
    ]
    if reach.is_one_person:
        return Query(union_all(*(select(each.c.connection, each.c.client).distinct() for each in sources)))
    return Query(
        union_all(*(select(func.max(each.c.connection), each.c.client).group_by(each.c.client) for each in sources))
    )
