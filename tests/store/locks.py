"""Another program's hold on the broker's database."""

from contextlib import contextmanager

from sqlalchemy import NullPool, create_engine

from broker.store.database import parse_url


@contextmanager
def locked(database, table="broker_operations", mode="ACCESS EXCLUSIVE"):
    """Locks the table on PostgreSQL, and the whole file on SQLite."""
    lock = "BEGIN EXCLUSIVE" if database.startswith("sqlite") else f"LOCK TABLE {table} IN {mode} MODE"
    with create_engine(parse_url(database), poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql(lock)
        yield
