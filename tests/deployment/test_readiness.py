"""`/ready` says whether a write could commit."""

import asyncio
import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import NullPool, create_engine

from broker.store.database import parse_url
from tests.notes import ROUTES, TOOLS
from tests.store.locks import locked
from tests.support import eventually

pytestmark = pytest.mark.slow


async def status(wire):
    return (await wire.http.get("/v1/broker/ready")).status_code


async def is_ready(wire):
    return await status(wire) == 200


@contextmanager
def read_only(database):
    """As after a fail-over to a standby."""
    engine = create_engine(parse_url(database), poolclass=NullPool, isolation_level="AUTOCOMMIT")
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with engine.connect() as connection:

        def set_read_only(value):
            connection.exec_driver_sql(
                f"ALTER DATABASE {engine.url.database} SET default_transaction_read_only={value}"
            )
            connection.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 5000) {others}")

        set_read_only("on")
        yield
        set_read_only("off")


@contextmanager
def no_room(database):
    """This process can write nothing to any file."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("database", "fault"),
    [("sqlite", locked), ("postgres", locked), ("postgres", read_only), ("sqlite", no_room)],
    indirect=["database"],
)
async def test_a_broker_is_not_ready_while_writes_cannot_commit(mount, notes, database, fault):
    wire = await mount(notes.app, ROUTES, TOOLS, "limits: {deadline: 5m}", database=database)
    with fault(database):
        answers = await asyncio.wait_for(asyncio.gather(*(status(wire) for _ in range(20))), 10)
    assert set(answers) == {503}
    await eventually(lambda: is_ready(wire))


async def test_asking_often_costs_few_commits_and_leaves_no_row(wire, tmp_path):
    with closing(sqlite3.connect(tmp_path / "broker.db")) as outside:
        versions = set()
        for _ in range(200):
            assert await is_ready(wire)
            versions.add(outside.execute("PRAGMA data_version").fetchone())
        assert len(versions) < 20
        assert outside.execute("SELECT count(*) FROM broker_events").fetchone() == (0,)
