"""Runs SQLAlchemy Core statements on the driver's own cursor, compiled once.

SQLAlchemy's execution layer costs several times what a keyed query does. Columns here hold only text, numbers and
bytes, which drivers take as they are, so nothing of that layer is missed.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from types import NoneType
from typing import Any, get_args, get_type_hints

from sqlalchemy import (
    BigInteger,
    Boolean,
    ClauseElement,
    Column,
    ColumnElement,
    Dialect,
    Double,
    Insert,
    LargeBinary,
    MetaData,
    Table,
    Text,
    Update,
    bindparam,
    false,
    func,
    or_,
    select,
)
from sqlalchemy.schema import SchemaItem
from sqlalchemy.sql import TableClause, visitors

from broker.core.text import storable

Binder = Callable[[Mapping[str, object]], Sequence[object]]
# A table, and whether it is written.
Target = tuple[str, bool]
_ADVISORY_LOCKS: Target = ("", False)

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "ix": "%(table_name)s_%(column_0_N_name)s",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
    }
)

# These columns describe a record, often in an outsider's words, and one bad character must not cost the record.
# In any other column such text is rejected, since a changed id could name another row.
_DESCRIPTIONS = ("client", "tool", "route", "code", "detail")


class Query:
    """A statement. One that is kept at module level is compiled once for each dialect."""

    def __init__(self, statement: ClauseElement, suffix: str = "") -> None:
        self._statement, self._suffix = statement, suffix
        self._compiled: dict[str, tuple[str, Binder]] = {}
        self._descriptions: list[int] = []

    @cached_property
    def targets(self) -> list[Target]:
        """What the statement could have to wait for."""
        tables = {part.name for part in visitors.iterate(self._statement) if isinstance(part, TableClause)}
        return [(name, self._statement.is_dml) for name in sorted(tables)] or [_ADVISORY_LOCKS]

    def compile(self, dialect: Dialect) -> tuple[str, Binder]:
        """The SQL, and a function from named values to its positional parameters, constants among them."""
        if dialect.name not in self._compiled:
            compiled: Any = self._statement.compile(dialect=dialect)
            constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
            names = compiled.positiontup
            pick = itemgetter(*names) if len(names) > 1 else lambda values: [values[name] for name in names]
            bind = (lambda values: pick({**constants, **values})) if constants else pick
            if isinstance(self._statement, Insert | Update):
                self._descriptions = [n for n, name in enumerate(names) if name.removeprefix("new_") in _DESCRIPTIONS]
            self._compiled[dialect.name] = str(compiled) + self._suffix, bind
        return self._compiled[dialect.name]

    def mend(self, parameters: Sequence[object]) -> Sequence[object]:
        """The parameters of the compiled statement, with its descriptions made storable."""
        for position in self._descriptions:
            text = parameters[position]
            if isinstance(text, str) and not text.isprintable():
                parameters = [*parameters[:position], storable(text), *parameters[position + 1 :]]
        return parameters


def inserting(table: Table, columns: Iterable[str], *, once: bool = False, raising: str | None = None) -> Query:
    """With `once`, a row that is there already is left as it is. With `raising`, that column can only go up."""
    statement = table.insert().inline().values({name: bindparam(name) for name in columns})
    if raising:
        new, old = f"excluded.{raising}", f"{table.name}.{raising}"
        return Query(statement, f" ON CONFLICT (id) DO UPDATE SET {raising} = {new} WHERE {new} > {old}")
    return Query(statement, " ON CONFLICT DO NOTHING" if once else "")


def pruning(table: Table, age: ColumnElement[Any], *where: ColumnElement[bool]) -> Query:
    """Deletes the oldest few rows that match, since on SQLite the loop waits for it. `age` needs an index."""
    # Without the order, PostgreSQL may plan to find them by reading the whole table.
    oldest = select(table.c.id).where(*where).order_by(age).limit(200)
    return Query(table.delete().where(table.c.id.in_(oldest)))


def one_of(column: ColumnElement[Any], values: Iterable[object]) -> ColumnElement[bool]:
    """In place of `in_`, whose list is expanded only by SQLAlchemy's own execution."""
    return or_(false(), *(column == value for value in values))


def owned(table: Table) -> ColumnElement[bool]:
    """Rows of the actor given as `owner_tenant` and `owner_subject`; see `owner`."""
    return (table.c.tenant == bindparam("owner_tenant")) & (table.c.subject == bindparam("owner_subject"))


def owner(key: tuple[str, str]) -> dict[str, str]:
    return {"owner_tenant": key[0], "owner_subject": key[1]}


_LOCK = Query(select(func.pg_advisory_xact_lock(bindparam("key"))))


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)


class Tx:
    """A transaction, or a connection that only reads."""

    def __init__(self, cursor: Any, dialect: Dialect) -> None:
        self._cursor, self._dialect = cursor, dialect

    def run(self, query: Query, /, **values: object) -> int:
        """Returns how many rows changed."""
        sql, bind = query.compile(self._dialect)
        self._send(query, self._cursor.execute, sql, query.mend(bind(values)))
        return int(self._cursor.rowcount)

    def run_many(self, query: Query, rows: Iterable[Mapping[str, object]]) -> None:
        sql, bind = query.compile(self._dialect)
        self._send(query, self._cursor.executemany, sql, [query.mend(bind(row)) for row in rows])

    def insert(self, query: Query, *records: tuple[Any, ...]) -> None:
        """For a query from `inserting` with all the fields of the records, whose order is the table's."""
        sql, _ = query.compile(self._dialect)
        self._send(query, self._cursor.executemany, sql, list(map(query.mend, records)))

    def rows(self, query: Query, /, **values: object) -> list[tuple[Any, ...]]:
        self.run(query, **values)
        rows: list[tuple[Any, ...]] = self._cursor.fetchall()
        return rows

    def row(self, query: Query, /, **values: object) -> tuple[Any, ...] | None:
        rows = self.rows(query, **values)
        return rows[0] if rows else None

    def lock(self, name: str) -> None:
        """Hold `name` until the transaction ends. SQLite has one writer at a time, and needs no more."""
        if self._dialect.name == "postgresql":
            self.run(_LOCK, key=lock_key(name))

    def _send(self, query: Query, execute: Any, sql: str, parameters: object) -> None:
        execute(sql, parameters)


_TYPES: dict[type, Any] = {str: Text, int: BigInteger, float: Double, bool: Boolean, bytes: LargeBinary}


def table_of(record: type, name: str, *items: SchemaItem) -> Table:
    """Times are seconds since the epoch, and JSON is text. A field that may be None is a column that may be null."""
    columns = []
    for field, hint in get_type_hints(record).items():
        kinds = get_args(hint) or (hint,)
        columns.append(Column(field, _TYPES[kinds[0]], nullable=NoneType in kinds, autoincrement=False))
    return Table(name, metadata, *columns, *items)
