"""Brings the broker's tables up to this release."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, NullPool, column, create_engine, func, inspect, select, table

from broker.config.files import PolicyError
from broker.store.postgres import postgres_engine
from broker.store.sql import lock_key

VERSION_TABLE = "broker_version"
HISTORY = Path(__file__).parent / "migrations"


def migrate(url: URL) -> None:
    """Processes that start together take turns, and all but the first find nothing to do."""
    turn: AbstractContextManager[object] = nullcontext()
    if url.drivername == "sqlite":
        file = Path(url.database or "")
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            file.touch(mode=0o600)
        engine, turn = create_engine(url, poolclass=NullPool), FileLock(f"{file}-migration")
    else:
        engine = postgres_engine(url, poolclass=NullPool)
    with turn, engine.begin() as connection:
        if url.drivername == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            # The driver begins no transaction for DDL, and half a migration could not be finished.
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(lock_key(VERSION_TABLE))))
        _upgrade(connection)


def _upgrade(connection: Connection) -> None:
    # Each revision's file starts with its id, so a database that is up to date needs no import of Alembic.
    known = sorted(path.name.partition("_")[0] for path in (HISTORY / "versions").glob("[0-9]*.py"))
    current = None
    if inspect(connection).has_table(VERSION_TABLE):
        current = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise PolicyError("database", f"it is at revision {current}, from a later release; upgrade tool-broker")
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(HISTORY).replace("%", "%%"))
    command.upgrade(config, "head")
