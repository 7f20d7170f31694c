"""A new SQLite database is made from a script, which must agree with the migrations."""

import sqlite3
from contextlib import closing

from alembic import command
from alembic.config import Config
from sqlalchemy import NullPool, create_engine

from broker.store.migrate import HISTORY


def contents(file):
    """Ignores spacing and the order of a statement's lines, since Alembic writes constraints in any order."""
    with closing(sqlite3.connect(file)) as connection:
        return [sorted(line.strip(" \t,") for line in statement.splitlines()) for statement in connection.iterdump()]


def test_the_script_makes_what_the_migrations_make(tmp_path):
    with create_engine(f"sqlite:///{tmp_path}/migrated.db", poolclass=NullPool).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(HISTORY))
        command.upgrade(config, "head")
    with closing(sqlite3.connect(tmp_path / "scripted.db")) as connection:
        connection.executescript((HISTORY / "sqlite.sql").read_text())
    assert contents(tmp_path / "scripted.db") == contents(tmp_path / "migrated.db")
