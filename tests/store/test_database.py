import asyncio
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, text

from broker import PolicyError
from broker.core.outcome import Outcome
from broker.store import events, operations, tokens
from broker.store.database import Database, StoreRejected
from broker.store.migrate import VERSION_TABLE, import_every_table
from broker.store.sql import metadata
from tests.notes import ROUTES, TOOLS


def token(id):
    return tokens.Token(id, f"hash of {id}", "", "alice", id, "name", "read", None, 1.5, 2.5)


@pytest.fixture
async def store(database):
    store = Database(database)
    await store.open()
    yield store
    await store.close()


def outside(store):
    return create_engine(store.url, poolclass=NullPool).begin()


async def test_the_migrations_make_the_tables_that_the_code_declares(store):
    import_every_table()
    with outside(store) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
    assert all(name.startswith("broker_") for name in metadata.tables)


async def test_processes_that_start_together_migrate_once(database):
    stores = [Database(database) for _ in range(4)]
    await asyncio.gather(*(each.write(partial(tokens.add, token=token(str(n)))) for n, each in enumerate(stores)))
    assert len(await stores[0].read(partial(tokens.of, actor=("", "alice")))) == 4
    await asyncio.gather(*(each.close() for each in stores))


async def test_a_write_that_fails_keeps_nothing_and_harms_no_other(store):
    def half(tx):
        tokens.add(tx, token("half"))
        tokens.add(tx, token("half"))

    works = [partial(tokens.add, token=token("a")), half, partial(tokens.add, token=token("b"))]
    results = await asyncio.gather(*map(store.write, works), return_exceptions=True)
    assert [type(result) for result in results] == [type(None), StoreRejected, type(None)]
    assert await store.read(partial(tokens.of, actor=("", "alice"))) == [token("b"), token("a")]


@pytest.mark.parametrize("change", [{"subject": "\ud800"}, {"subject": None}, {"subject": object()}])
async def test_data_that_can_never_be_stored_is_told_from_an_outage(store, change):
    with pytest.raises(StoreRejected):
        await store.write(partial(tokens.add, token=token("bad")._replace(**change)))


@pytest.mark.parametrize("text", ["a\0b", "a\ud800b"])
async def test_a_bad_character_in_an_outcome_does_not_cost_a_write_its_record(mount, notes, database, text):
    wire = await mount(notes.app, ROUTES, TOOLS, database=database)
    id = (await wire.call("add_note", {"text": "x"})).outcome["operation_id"]
    store, outcome = wire.broker.database, Outcome("failed", "unknown", text, 502, text)
    first = await store.lookup(partial(operations.get, value=id))
    running = first._replace(id="op_2", state="intended", ended=False, tool=text)

    def record(tx):
        operations.add(tx, running)
        operations.record(tx, running, outcome, None, ended=True, now=1)
        events.add(tx, [wire.broker.services.audit.event(None, outcome, way="test", stage="handler", tool=text)])
        return operations.get(tx, "op_2"), *events.find(tx, limit=1, way="test")

    operation, event = await store.write(record)
    assert (operation.state, operation.detail[::2], event.tool[::2]) == ("failed", "ab", "ab")


async def test_a_database_from_a_later_release_is_left_alone(store, database):
    with outside(store) as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(PolicyError, match="from a later release"):
        await Database(database).open()


async def test_connections_that_postgresql_dropped_are_replaced(postgres):
    store = Database(postgres)
    await asyncio.gather(*(store.write(partial(tokens.add, token=token(str(n)))) for n in range(9)))
    with outside(store) as connection:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        connection.execute(text(f"SELECT pg_terminate_backend(pid, 5000) {others}"))
    await store.write(partial(tokens.add, token=token("after")))
    assert len(await store.read(partial(tokens.of, actor=("", "alice")))) == 10
    await store.close()


@pytest.mark.parametrize("url", ["broker.db", "sqlite://", "mysql://user:secret@host/db"])
def test_a_url_that_cannot_work_is_refused_without_being_quoted(url):
    with pytest.raises(PolicyError, match=r"^database: ") as raised:
        Database(url)
    assert "secret" not in str(raised.value)
