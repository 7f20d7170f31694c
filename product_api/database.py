"""Opens the product's database and brings its schema up to date."""

import sqlite3
from contextlib import nullcontext
from pathlib import Path

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import Engine, create_engine, event, func, make_url, select
from sqlalchemy.orm import Session

MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x70726F64


def connect(database: str) -> Engine:
    """`database` is the URL of an SQLite file or a PostgreSQL database."""
    url = make_url(database)
    if url.get_backend_name() != "sqlite":
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        # A prepared statement belongs to one session, and a pooler may give each transaction another.
        unprepared = {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}
        return create_engine(url, pool_size=10, pool_pre_ping=True, hide_parameters=True, connect_args=unprepared)
    if url.database in (None, "", ":memory:"):
        raise ValueError("The product needs an SQLite file, such as sqlite:///product.db.")
    engine = create_engine(url, pool_size=10, connect_args={"timeout": 30}, hide_parameters=True)
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON")


def migrate(engine: Engine) -> None:
    """Brings the schema up to date. Workers that start together take turns, and the later ones find nothing to do."""
    sqlite = engine.dialect.name == "sqlite"
    file_lock = FileLock(f"{engine.url.database}-lock") if sqlite else nullcontext()
    with file_lock, engine.begin() as connection:
        if sqlite:
            # The driver opens no transaction for DDL, and a half-made schema would fail every later start.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        command.upgrade(Config(MIGRATIONS / "alembic.ini", attributes={"connection": connection}), "head")


def open_session(engine: Engine) -> Session:
    return Session(engine, expire_on_commit=False)
