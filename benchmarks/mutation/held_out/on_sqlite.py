"""Gives Fractal, which is written for PostgreSQL, an SQLite file that behaves alike for the served routes."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fractal_server.app import models
from fractal_server.app.db import DB
from sqlalchemy import ARRAY, JSON, DateTime, Dialect, Engine, NullPool, TypeDecorator, create_engine, event
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops a time's zone, and Fractal's replies require one."""

    impl = DateTime
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _adapt_tables() -> None:
    for table in models.UserOAuth.metadata.tables.values():
        for column in table.columns:
            if isinstance(column.type, ARRAY | JSON):
                column.type = JSON()
            elif isinstance(column.type, DateTime):
                column.type = UtcTime()
        for index in table.indexes:
            index.dialect_options["sqlite"]["where"] = index.dialect_options["postgresql"]["where"]


def _enforce_foreign_keys(connection: Any, record: object) -> None:
    """Fractal leaves it to the database to delete what a project holds."""
    connection.cursor().execute("PRAGMA foreign_keys = ON")


def open_database(path: Path) -> Engine:
    """Makes the tables, points Fractal's handlers at them, and returns a blocking engine for the fixture."""
    _adapt_tables()
    blocking = create_engine(f"sqlite:///{path}", poolclass=NullPool)
    models.UserOAuth.metadata.create_all(blocking)
    engine = create_async_engine(f"sqlite+aiosqlite:///{path}", poolclass=NullPool)
    event.listen(engine.sync_engine, "connect", _enforce_foreign_keys)
    DB._async_session_maker = async_sessionmaker(engine, expire_on_commit=False)
    return blocking
