"""No call to the store waits without end, and none that was given up on runs later."""

import asyncio
import time
from functools import partial

import pytest
from sqlalchemy import text

from broker.store import operations, tokens
from broker.store.database import Database, StoreDown
from broker.store.sql import Query
from tests.notes import ROUTES, TOOLS
from tests.store.locks import locked
from tests.store.test_database import token
from tests.support import bearer

pytestmark = pytest.mark.slow

ENDLESS = Query(text("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"))


@pytest.fixture
async def store(database):
    store = Database(database, deadline=4)
    await store.open()
    yield store
    await store.close()


def add(store, id, **options):
    return asyncio.ensure_future(store.write(partial(tokens.add, token=token(str(id))), **options))


async def stored(store):
    """Closing waits for all the work that is still going to run."""
    await store.close()
    return [each.id for each in await store.read(partial(tokens.of, actor=("", "alice")))]


async def test_writes_behind_a_lock_give_up_together_and_never_run(store, database):
    with locked(database, "broker_tokens"):
        async with asyncio.timeout(4):
            results = await asyncio.gather(*(add(store, n) for n in range(300)), return_exceptions=True)
    assert {type(result) for result in results} == {StoreDown}
    await add(store, "after")
    assert await stored(store) == ["after"]


async def test_a_cancelled_write_never_runs_and_a_patient_one_does(store, database):
    with locked(database, "broker_tokens"):
        cancelled, bulky = [add(store, n) for n in range(30)], add(store, "bulky", bulky=True)
        await asyncio.sleep(0.2)
        for task in cancelled:
            task.cancel()
        await asyncio.sleep(1.2)
    await bulky
    assert await stored(store) == ["bulky"]


async def test_a_statement_that_takes_too_long_is_stopped(store):
    async with asyncio.timeout(20):
        with pytest.raises(StoreDown, match="in time"):
            await store.read(lambda tx: tx.row(ENDLESS))
        assert await stored(store) == []


async def test_work_that_outlasts_its_time_is_not_committed(store):
    def slow(tx):
        tokens.add(tx, token("slow"))
        time.sleep(1)

    with pytest.raises(StoreDown):
        await store.write(slow, bulky=True, patience=0.2)
    assert await stored(store) == []


async def test_a_write_is_not_refused_because_the_loop_was_blocked(store):
    write = add(store, "late")
    await asyncio.sleep(0)
    time.sleep(1.3)  # noqa: ASYNC251
    await write
    assert await stored(store) == ["late"]


async def test_a_write_beside_a_blocking_handler_waits_for_few_of_its_turns(tmp_path):
    store = Database(f"sqlite:///{tmp_path}/broker.db")
    await store.open()
    writes = [add(store, "first")]
    while not writes[0].done():
        writes.append(add(store, len(writes)))
        time.sleep(0.15)  # noqa: ASYNC251
        await asyncio.sleep(0)
    await asyncio.gather(*writes)
    await store.close()
    assert len(writes) < 10


@pytest.mark.parametrize("mode", ["ACCESS EXCLUSIVE", "EXCLUSIVE"])
async def test_a_locked_ledger_refuses_writes_in_time_and_leaves_reads_alone(mount, notes, database, mode):
    settings = "limits: {deadline: 16s, concurrency: 200}\nuser_tokens: {enabled: true}"
    wire = await mount(notes.app, ROUTES, TOOLS, settings, database=database)
    new = {"name": "Laptop", "abilities": ["read", "notes"]}
    minted = (await wire.http.post("/v1/broker/tokens", json=new, headers=bearer("alice_in_person"))).json()
    # The first use of a credential is a write.
    for credential in ("alice", minted["token"]):
        await wire.tools(token=credential)
    with locked(database, mode=mode):
        calls = (wire.call("add_note", {"text": str(n % 20)}) for n in range(60))
        writes = asyncio.gather(*calls)
        scans = [wire.broker.database.read(operations.unended) for _ in range(20)]
        scanning = asyncio.gather(*scans, return_exceptions=True)
        await asyncio.sleep(0.5)
        async with asyncio.timeout(2.5):
            read = await wire.call("get_note", {"id": 1}, token=minted["token"])
        assert read.outcome["status"] == "accepted"
        async with asyncio.timeout(15):
            assert {each.verdict for each in await writes} == {("unavailable", "not_started", "store_unavailable")}
            await scanning
    assert (await wire.call("add_note", {"text": "0"})).outcome["status"] == "accepted"
    assert [note["text"] for note in notes.writes] == ["0"]
