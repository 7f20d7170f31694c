"""Throwaway databases, which the matrix creates, reads in full, and restores before each cell."""

import secrets
import sqlite3
import uuid
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    NullPool,
    Table,
    Text,
    bindparam,
    create_engine,
    func,
    make_url,
    select,
    sql,
)

from broker.matrix.names import is_uuid
from broker.store import approvals, operations
from broker.store.sql import Query, Tx

Tables = dict[str, list[dict[str, Any]]]

_OPERATIONS = Query(select(func.count()).select_from(operations.table))
_EXPIRE = Query(approvals.table.update().where(approvals.table.c.id == bindparam("which")).values(expires_at=0))


def count_operations(tx: Tx) -> int:
    return int(tx.rows(_OPERATIONS)[0][0])


def expire_approval(tx: Tx, id: str) -> None:
    tx.run(_EXPIRE, which=id)


class ScratchSqlite:
    """Works through a connection of its own, so that it sees only what others have committed."""

    def __init__(self, file: Path) -> None:
        self.url = f"sqlite:///{file}"
        self._file = file
        self._clean = sqlite3.connect(":memory:")
        self._read: tuple[int, Tables] | None = None
        self._clean_tables: Tables = {}
        # For each table, what was last fetched from it, and the rows that were made of that.
        self._last: dict[str, tuple[object, list[dict[str, Any]]]] = {}

    def save(self) -> None:
        # The connection is opened only now, since the app may have replaced the file while it started.
        if not hasattr(self, "_live"):
            self._live = sqlite3.connect(self._file, timeout=30, isolation_level=None)
            self._live.execute("PRAGMA synchronous = OFF")
        self._live.backup(self._clean)
        self._clean_version = self._version()
        self._clean_tables = self.read()

    def read(self) -> Tables:
        if self._read is None or self._read[0] != self._version():
            self._read = self._version(), {name: self._rows(name) for name in self._names()}
        return self._read[1]

    def restore(self) -> None:
        if self._clean_version != self._version():
            self._clean.backup(self._live, progress=self._stop_if_locked)
            self._clean_version = self._version()
            self._read = self._clean_version, self._clean_tables

    def columns(self) -> dict[str, list[str]]:
        described = {name: self._live.execute(f"SELECT * FROM {_quoted(name)} LIMIT 0") for name in self._names()}
        return {name: [column[0] for column in cursor.description] for name, cursor in described.items()}

    def empty_one_table(self) -> None:
        """Empties one table, as a tool that bypassed the product might."""
        with closing(sqlite3.connect(self._file, timeout=30, isolation_level=None)) as other:
            other.execute(f"DELETE FROM {_quoted(_last_table_with_rows(self.read()))}")

    def close(self) -> None:
        self._clean.close()
        if hasattr(self, "_live"):
            self._live.close()

    def _stop_if_locked(self, status: int, _left: int, _pages: int) -> None:
        """Stops a backup that is still locked after the connection's timeout. SQLite would retry it for ever."""
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError(f"{self._file.name} cannot be put back: the app keeps a transaction open")

    def _version(self) -> int:
        """Changes whenever another connection commits."""
        return int(self._live.execute("PRAGMA data_version").fetchone()[0])

    def _names(self) -> list[str]:
        found = self._live.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        return [name for (name,) in found if not name.startswith("sqlite_")]

    def _rows(self, table: str) -> list[dict[str, Any]]:
        cursor = self._live.execute(f"SELECT * FROM {_quoted(table)}")
        fetched = cursor.description, cursor.fetchall()
        # A request changes few of an app's tables, and fetching one costs less than making its rows.
        if table not in self._last or self._last[table][0] != fetched:
            columns = [column[0] for column in cursor.description]
            self._last[table] = fetched, [dict(zip(columns, map(_readable, row), strict=True)) for row in fetched[1]]
        return self._last[table][1]


class ScratchPostgres:
    """A new database on `server`, which is dropped at the end."""

    def __init__(self, server: str) -> None:
        self.name = f"matrix_{secrets.token_hex(6)}"
        given = make_url(server)
        url = given.set(drivername="postgresql+psycopg")
        self.url = given.set(database=self.name).render_as_string(hide_password=False)
        self._server = create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool).connect()
        self._server.exec_driver_sql(f"CREATE DATABASE {self.name}")
        self._engine = create_engine(url.set(database=self.name))
        self._schema = MetaData()

    def save(self) -> None:
        self._schema.reflect(self._engine)
        self._tables = self._schema.sorted_tables
        self._clean = self.read()

    def read(self) -> Tables:
        with self._engine.connect() as db:
            return {table.name: [dict(row) for row in db.execute(table.select()).mappings()] for table in self._tables}

    def restore(self) -> None:
        if self.read() == self._clean:
            return
        with self._engine.begin() as db:
            for table in reversed(self._tables):
                db.execute(table.delete())
            for table in self._tables:
                stored = [column.name for column in table.columns if column.computed is None]
                rows = [{name: row[name] for name in stored} for row in self._clean[table.name]]
                if rows:
                    db.execute(table.insert(), rows)

    def columns(self) -> dict[str, list[str]]:
        return {table.name: [column.name for column in table.columns] for table in self._tables}

    def empty_one_table(self) -> None:
        with self._engine.begin() as db:
            db.execute(self._schema.tables[_last_table_with_rows(self.read())].delete())

    def close(self) -> None:
        self._engine.dispose()
        with self._server:
            self._server.exec_driver_sql(f"DROP DATABASE {self.name} WITH (FORCE)")


def described_table(database: ScratchSqlite | ScratchPostgres, name: str) -> Table:
    with _connection(database) as db:
        # SQLite lets a foreign key name a table that is gone.
        return Table(name, MetaData(), autoload_with=db, resolve_fks=False)


def targets_of(column: Column[Any]) -> list[tuple[str, str]]:
    """Returns the table and the column that each of its foreign keys names."""
    parts = [key.target_fullname.split(".") for key in column.foreign_keys]
    return sorted((each[-2], each[-1]) for each in parts if len(each) > 1)


def type_of(column: Column[Any]) -> type:
    try:
        return column.type.python_type
    except NotImplementedError:
        # SQLite lets a column have no type.
        return str


def insert_row(database: ScratchSqlite | ScratchPostgres, name: str, row: dict[str, Any]) -> None:
    """The columns are given no types, so that the database reads a date or JSON from its text."""
    with _connection(database) as db:
        db.execute(sql.table(name, *map(sql.column, row)).insert(), row)


def update_rows(
    database: ScratchSqlite | ScratchPostgres, name: str, where: dict[str, Any], values: dict[str, Any]
) -> None:
    """The values in `where` are compared as text, since a database may keep a UUID in several ways."""
    table = sql.table(name, *map(sql.column, where | values))
    update = table.update()
    for column, value in where.items():
        stored = sql.func.replace(sql.cast(table.c[column], Text), "-", "")
        is_it = stored == str(value).replace("-", "")
        if isinstance(database, ScratchSqlite) and is_uuid(value):
            is_it |= table.c[column] == uuid.UUID(value).bytes
        update = update.where(is_it)
    with _connection(database) as db:
        db.execute(update, values)


def _connection(database: ScratchSqlite | ScratchPostgres) -> AbstractContextManager[Connection]:
    url = make_url(database.url)
    if isinstance(database, ScratchPostgres):
        url = url.set(drivername="postgresql+psycopg")
    return create_engine(url, poolclass=NullPool).begin()


def _readable(value: Any) -> Any:
    """SQLite has no type for a UUID, so some apps store its sixteen bytes."""
    if isinstance(value, bytes) and len(value) == 16:
        return str(uuid.UUID(bytes=value))
    return value


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _last_table_with_rows(tables: Tables) -> str:
    return [name for name, rows in tables.items() if rows][-1]
