"""Compiles each SQLAlchemy Core statement once, and runs it on the driver's own cursor.

SQLAlchemy's execution layer costs several times as much as a query by key. The columns here hold only text, numbers and
bytes, which drivers take as they are, so that layer is not needed.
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
# A target is the name of a table, and whether the statement writes to it.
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
    """An SQL statement. A query that is kept at module level is compiled only once for each dialect."""

    def __init__(self, statement: ClauseElement, suffix: str = "") -> None:
        self._statement = statement
        self._suffix = suffix
        self._compiled: dict[str, tuple[str, Binder]] = {}
        self._descriptions: list[int] = []

    @cached_property
    def targets(self) -> list[Target]:
        """The tables whose locks the statement could have to wait for."""
        tables = {part.name for part in visitors.iterate(self._statement) if isinstance(part, TableClause)}
        return [(name, self._statement.is_dml) for name in sorted(tables)] or [_ADVISORY_LOCKS]

    def compile(self, dialect: Dialect) -> tuple[str, Binder]:
        """Returns the SQL, and a function that turns named values into all its positional parameters."""
        if dialect.name not in self._compiled:
            compiled: Any = self._statement.compile(dialect=dialect)
            constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
            names = compiled.positiontup
            bind = _binder(names, constants)
            if isinstance(self._statement, Insert | Update):
                self._descriptions = [n for n, name in enumerate(names) if name.removeprefix("new_") in _DESCRIPTIONS]
            self._compiled[dialect.name] = str(compiled) + self._suffix, bind
        return self._compiled[dialect.name]

    def mend(self, parameters: Sequence[object]) -> Sequence[object]:
        """Returns the parameters, with any character that the database cannot store replaced in the descriptions."""
        for position in self._descriptions:
            text = parameters[position]
            if isinstance(text, str) and not text.isprintable():
                parameters = [*parameters[:position], storable(text), *parameters[position + 1 :]]
        return parameters


def _binder(names: Sequence[str], constants: Mapping[str, object]) -> Binder:
    def pick_each(values: Mapping[str, object]) -> Sequence[object]:
        return [values[name] for name in names]

    # `itemgetter` is faster, but it returns a sequence only when it has two names or more.
    pick: Binder = itemgetter(*names) if len(names) > 1 else pick_each
    if not constants:
        return pick
    return lambda values: pick({**constants, **values})


def inserting(table: Table, columns: Iterable[str], *, once: bool = False, raising: str | None = None) -> Query:
    """Builds an INSERT.

    With `once`, a row that exists already is left as it is. With `raising`, an existing row takes the new value of that
    column if it is higher.
    """
    statement = table.insert().inline().values({name: bindparam(name) for name in columns})
    if raising:
        new, old = f"excluded.{raising}", f"{table.name}.{raising}"
        return Query(statement, f" ON CONFLICT (id) DO UPDATE SET {raising} = {new} WHERE {new} > {old}")
    return Query(statement, " ON CONFLICT DO NOTHING" if once else "")


def pruning(table: Table, age: ColumnElement[Any], *where: ColumnElement[bool]) -> Query:
    """Builds a DELETE of the oldest few rows that match.

    The batch is small because on SQLite the event loop waits for it. The `age` column needs an index.
    """
    # Without the order, PostgreSQL may plan to find them by reading the whole table.
    oldest = select(table.c.id).where(*where).order_by(age).limit(200)
    return Query(table.delete().where(table.c.id.in_(oldest)))


def one_of(column: ColumnElement[Any], values: Iterable[object]) -> ColumnElement[bool]:
    """Does the job of `in_`, which cannot be used here because only SQLAlchemy's execution layer expands its list."""
    return or_(false(), *(column == value for value in values))


def owned(table: Table) -> ColumnElement[bool]:
    """Selects the rows of one actor. `owner` gives the parameters that name the actor."""
    return (table.c.tenant == bindparam("owner_tenant")) & (table.c.subject == bindparam("owner_subject"))


def owner(key: tuple[str, str]) -> dict[str, str]:
    return {"owner_tenant": key[0], "owner_subject": key[1]}


LOCK = Query(select(func.pg_advisory_xact_lock(bindparam("key"))))


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)


class Tx:
    """A transaction, or a connection that only reads."""

    def __init__(self, cursor: Any, dialect: Dialect) -> None:
        self._cursor = cursor
        self._dialect = dialect

    def run(self, query: Query, /, **values: object) -> int:
        """Returns how many rows changed."""
        sql, bind = query.compile(self._dialect)
        self._send(query, self._cursor.execute, sql, query.mend(bind(values)))
        return int(self._cursor.rowcount)

    def run_many(self, query: Query, rows: Iterable[Mapping[str, object]]) -> None:
        sql, bind = query.compile(self._dialect)
        self._send(query, self._cursor.executemany, sql, [query.mend(bind(row)) for row in rows])

    def insert(self, query: Query, *records: tuple[Any, ...]) -> None:
        """Inserts whole records with a query from `inserting`.

        Their fields must be in the order of the table's columns.
        """
        sql, _ = query.compile(self._dialect)
        self._send(query, self._cursor.executemany, sql, list(map(query.mend, records)))

    def rows(self, query: Query, /, **values: object) -> list[tuple[Any, ...]]:
        sql, bind = query.compile(self._dialect)
        self._send(query, self._cursor.execute, sql, query.mend(bind(values)))
        rows: list[tuple[Any, ...]] = self._cursor.fetchall()
        return rows

    def row(self, query: Query, /, **values: object) -> tuple[Any, ...] | None:
        rows = self.rows(query, **values)
        return rows[0] if rows else None

    def lock(self, name: str) -> None:
        """Holds the lock `name` until the transaction ends. SQLite has one writer at a time, so it needs no lock."""
        if self._dialect.name == "postgresql":
            self.run(LOCK, key=lock_key(name))

    def _send(self, query: Query, execute: Any, sql: str, parameters: object) -> None:
        execute(sql, parameters)


_TYPES: dict[type, Any] = {str: Text, int: BigInteger, float: Double, bool: Boolean, bytes: LargeBinary}


def table_of(record: type, name: str, *items: SchemaItem) -> Table:
    """Declares a table with a column for each field of `record`.

    A field that may be None becomes a nullable column. Times are seconds since the epoch, and JSON is text.
    """
    columns = []
    for field, hint in get_type_hints(record).items():
        kinds = get_args(hint) or (hint,)
        columns.append(Column(field, _TYPES[kinds[0]], nullable=NoneType in kinds, autoincrement=False))
    return Table(name, metadata, *columns, *items)
