"""Brings the broker's tables up to this release."""

import importlib
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, NullPool, column, create_engine, func, inspect, select, table

from broker.config.files import PolicyError
from broker.store.gitignore import ignore_in_git
from broker.store.postgres import postgres_engine
from broker.store.sql import lock_key

VERSION_TABLE = "broker_version"
HISTORY = Path(__file__).parent / "migrations"
# A migration may take as long as its work does, but it waits only so long for a lock that someone else holds.
_LOCK_SECONDS = 60


def migrate(url: URL) -> None:
    """Applies any missing migrations. Processes that start together take turns, so only the first has work to do."""
    if url.drivername == "sqlite":
        _migrate_sqlite(url)
    else:
        _migrate_postgres(url)


def import_every_table() -> None:
    """Imports every module that declares a table, so that the whole schema can be compared with a database."""
    package = Path(__file__).parent.parent
    for pattern in ("store/*.py", "extensions/*/store.py", "extensions/*/store/*.py"):
        for path in package.glob(pattern):
            if path.stem != "__init__":
                importlib.import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))


def _migrate_sqlite(url: URL) -> None:
    file = Path(url.database or "")
    file.parent.mkdir(parents=True, exist_ok=True)
    if not file.exists():
        ignore_in_git(file)
        file.touch(mode=0o600)
    engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": _LOCK_SECONDS})
    with FileLock(f"{file}-migration"), engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        if not inspect(connection).has_table(VERSION_TABLE):
            # Alembic takes 9 MB for the life of the process, so a new database is made from a script instead.
            driver = connection.connection.driver_connection
            assert driver
            driver.executescript((HISTORY / "sqlite.sql").read_text())
        if _is_behind(connection):
            # The driver begins no transaction for DDL, and half a migration could not be finished.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            _upgrade(connection)


def _migrate_postgres(url: URL) -> None:
    # Each statement must see the migration that another process committed while this one waited for its turn.
    with postgres_engine(url, poolclass=NullPool, isolation_level="READ COMMITTED").begin() as connection:
        connection.exec_driver_sql("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
        connection.execute(select(func.pg_advisory_xact_lock(lock_key(VERSION_TABLE))))
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
        if _is_behind(connection):
            _upgrade(connection)


def _is_behind(connection: Connection) -> bool:
    # Each revision's file starts with its id, so a database that is up to date needs no import of Alembic.
    known = sorted(path.name.partition("_")[0] for path in (HISTORY / "versions").glob("[0-9]*.py"))
    current = None
    if inspect(connection).has_table(VERSION_TABLE):
        current = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if current is not None and current not in known:
        raise PolicyError("database", f"it is at revision {current}, from a later release; upgrade tool-broker")
    return current != known[-1]


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(HISTORY).replace("%", "%%"))
    command.upgrade(config, "head")
