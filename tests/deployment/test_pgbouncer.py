"""The broker and the reference product behind a real PgBouncer, in transaction mode and with no setting."""

import asyncio
import os
import shutil
from functools import partial

import pytest
from sqlalchemy import make_url

from benchmarks.soak.cluster import Service, free_ports
from broker.store import tokens
from broker.store.database import Database, StoreDown
from product_api.demo import demo
from tests.notes import ROUTES, TOOLS
from tests.store.locks import locked
from tests.store.test_database import token
from tests.support import Wire, bearer, in_process

pytestmark = pytest.mark.slow

# Few sessions, taken in turn, so that a client seldom gets the same one twice.
CONFIGURATION = """
[databases]
* = host={url.host} port={url.port} user={url.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
"""


@pytest.fixture
async def pooled(postgres, tmp_path):
    """The URL of an empty database, through the pooler."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer") or pytest.skip("needs pgbouncer")
    url, [port] = make_url(postgres), free_ports(1)
    file = tmp_path / "pgbouncer.ini"
    file.write_text(CONFIGURATION.format(url=url, port=port))
    # It refuses to run as root.
    user = ["--user", "nobody"] if os.getuid() == 0 else []
    pooler = Service([program, *user, file], port, tmp_path / "pgbouncer.log")
    await pooler.start()
    yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
    await pooler.stop()


async def test_processes_that_start_together_migrate_once(pooled):
    stores = [Database(pooled) for _ in range(4)]
    await asyncio.gather(*(each.write(partial(tokens.add, token=token(str(n)))) for n, each in enumerate(stores)))
    assert len(await stores[0].read(partial(tokens.of, actor=("", "alice")))) == 4
    await asyncio.gather(*(each.close() for each in stores))


async def test_each_write_runs_once_across_two_replicas(mount, notes, pooled):
    pair = [await mount(notes.app, ROUTES, TOOLS, database=pooled) for _ in range(2)]
    calls = [{"text": str(n), "idempotency_key": f"key {n}"} for n in range(50)]
    results = await asyncio.gather(*(wire.call("add_note", call) for call in calls for wire in pair))
    assert {each.outcome["status"] for each in results} == {"accepted"}
    assert sorted(int(note["text"]) for note in notes.writes) == list(range(50))
    assert (await pair[0].http.get("/v1/broker/ready")).status_code == 200


async def test_a_write_that_timed_out_frees_its_session_and_never_runs(pooled, postgres):
    store, mine = Database(pooled, deadline=4), partial(tokens.of, actor=("", "alice"))
    await store.open()
    with locked(postgres, "broker_tokens"):
        writes = (store.write(partial(tokens.add, token=token(str(n)))) for n in range(20))
        results = await asyncio.gather(*writes, *(store.read(mine) for _ in range(20)), return_exceptions=True)
        assert {type(result) for result in results} == {StoreDown}
        await asyncio.wait_for(store.close(), 20)
        await asyncio.wait_for(store.open(), 20)
    assert await store.read(mine) == []
    await store.close()


async def test_the_reference_product_shares_the_pooler(pooled, tmp_path):
    url = "http://127.0.0.1:8000"
    async with demo(tmp_path, url, database=pooled) as started, started.app, in_process(started.app, url) as http:
        owner = started.info["tokens"]["owner"]
        wire = Wire(http, token=owner)
        writes = (wire.api("POST", "/orgs/acme/issues", body={"title": f"Issue {n}"}) for n in range(30))
        assert {each.outcome["effects"] for each in await asyncio.gather(*writes)} == {"completed"}
        reads = (http.get("/v1/orgs/acme/issues/1", headers=bearer(owner)) for _ in range(30))
        assert {each.status_code for each in await asyncio.gather(*reads)} == {200}
