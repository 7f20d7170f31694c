"""Fills the broker's tables as a month of use would leave them, with ten minutes' worth due to be pruned."""

import time
from typing import Any

from sqlalchemy import BigInteger, Engine, Table, Text, case, cast, func, literal, select, text

from broker.extensions.effects.store import leases
from broker.extensions.oauth import store as oauth
from broker.gate.ledger.intent import Intent
from broker.store import approvals, events, links, operations, tasks, tokens

PEOPLE = 1000
ROUTE = "POST /v1/orgs/{org}/issues"
_UNKNOWN_AT = 7
SUBJECT_WITH_UNKNOWN = str(_UNKNOWN_AT + 1)
"""One operation in 10,000 is unknown, and all those are this person's."""
_DAY = 86400


def fill(engine: Engine, rows: int, request: Intent) -> None:
    """Adds `rows` operations and events.

    It adds a tenth as many approvals, effects, tasks and ended tokens, and a hundredth as many live connections, each
    with a link and a sign-in.
    """
    now, stored = time.time(), {"request": request.dump(), "route": ROUTE, "body": b'{"title": "An issue"}'}
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.execute(text("PRAGMA cache_size = -500000"))

        def add(table: Table, series: _Series, **values: Any) -> None:
            values = {"tenant": "", "subject": cast(series.n % PEOPLE + 1, Text), **values}
            columns = [each for each in table.c if each.name in values or not each.nullable]
            given = (values.get(each.name, each.type.python_type()) for each in columns)
            cells = (each if hasattr(each, "label") else literal(each) for each in given)
            connection.execute(table.insert().from_select(columns, select(*(each.label(None) for each in cells))))

        s = _Series(engine, rows, now, 30)
        state = case((s.n % 10_000 == _UNKNOWN_AT, "unknown"), else_="accepted")
        settled = {"state": state, "ended": True, "effects": "completed", "code": "ok", "http_status": 201}
        times = {"created_at": s.at, "updated_at": s.at}
        add(operations.table, s, id=s.id("op"), fingerprint=s.digest, **stored, **settled, **times)
        s = _Series(engine, rows, now, 90)
        add(events.table, s, id=s.id("ev"), at=s.at, way="tool", route=ROUTE, status="accepted", code="ok")
        s = _Series(engine, rows // 10, now, 30)
        times = {"created_at": s.at, "expires_at": s.at}
        add(approvals.table, s, id=s.id("apr"), state="consumed", **stored, **times)
        add(leases.table, s, id=s.id("effect"), operation_id=s.id("op"), state="verified", check_at=s.at, **times)
        add(tasks.table, s, id=s.id("task"), operation_id=s.id("op"), state="ended", created_at=s.at, updated_at=s.at)
        s = _Series(engine, rows // 10, now, 90)
        times = {"created_at": s.at, "expires_at": s.at}
        add(tokens.table, s, id=s.id("old"), connection=s.id("old"), hash=s.digest, name="Ended", **times)
        s = _Series(engine, rows // 100, now, 29)
        id, times = s.id("tok"), {"created_at": s.at, "expires_at": s.at + 30 * _DAY}
        add(tokens.table, s, id=id, connection=id, hash=id, name="Live", link=s.id("lnk"), **times)
        add(links.table, s, id=s.id("lnk"), digest=s.digest, created_at=s.at)
        add(oauth.sign_ins, s, hash=s.digest, link=s.id("lnk"), expires_at=now + _DAY)
        add(oauth.consents, s, code_hash=s.digest, connection=id, family_hash=id, client_id=id, created_at=s.at)
        add(oauth.refreshes, s, hash=s.digest, connection=id)
        add(oauth.clients, s, id=id, created_at=s.at, used_at=s.at)
        if engine.dialect.name == "postgresql":
            # As autovacuum would have. Nothing does so on SQLite.
            connection.execute(text("ANALYZE"))


class _Series:
    """SQL for the nth of `count` moments, spread over the last `days` and ten minutes."""

    def __init__(self, engine: Engine, count: int, now: float, days: int) -> None:
        self._sqlite, span = engine.dialect.name == "sqlite", days * _DAY + 600
        numbers = select(cast(literal(0), BigInteger).label("n")).cte(recursive=True, nesting=True)
        numbers = numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n + 1 < count))
        self.n = select(numbers).subquery().c.n
        self._microseconds = self.n * (span * 10**6 // count) + int(now - span) * 10**6
        self.at = self._microseconds / 1e6
        self.digest = self._hex(self.n * 2654435761 % 2**32, 8) + "0" * 56

    def id(self, kind: str) -> Any:
        return f"{kind}_" + self._hex(self._microseconds, 14) + "0" * 18

    def _hex(self, number: Any, digits: int) -> Any:
        if self._sqlite:
            return func.printf(f"%0{digits}x", number, type_=Text)
        return func.lpad(func.to_hex(number), digits, "0", type_=Text)
