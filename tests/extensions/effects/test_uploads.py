import asyncio
import hashlib
import sqlite3
import threading
from contextlib import closing

import pytest

from broker.extensions.effects.store import uploads

pytestmark = pytest.mark.slow


@pytest.fixture
def settings():
    return "effects: {enabled: true, uploads: {max_bytes: 100, actor_bytes: 150, keep: 1h}}"


@pytest.fixture
def store(database):
    return database


async def url_for(bench, **arguments):
    return (await bench.wire.call("create_upload", arguments)).json()["url"]


async def deploy(bench, sha256, **options):
    return (await bench.run("deploy", {"environment": "staging", "artifact": sha256}, **options)).outcome["code"]


async def test_a_url_takes_one_file_once_and_not_late(bench, clock):
    url, late = await url_for(bench), await url_for(bench)
    answers = await asyncio.gather(*(bench.http.put(url, content=b"file") for _ in range(5)))
    [taken] = [each for each in answers if each.status_code != 404]
    assert taken.json()["sha256"] == hashlib.sha256(b"file").hexdigest()
    clock.now += 601
    assert [(await bench.http.put(each, content=b"x")).status_code for each in (late, url + "x")] == [404, 404]


async def test_a_url_is_neither_stored_nor_given_out_again(bench, tmp_path, caplog):
    token = (await url_for(bench, idempotency_key="k")).rpartition("/")[2]
    again = await bench.wire.call("create_upload", {"idempotency_key": "k"})
    assert again.outcome["replayed"] and token not in str(again.wire) + caplog.text
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.glob("broker.db*"))


async def test_sizes_and_counts_are_bounded(bench, clock):
    async def endless():
        while True:
            yield bytes(60)

    async def put(content):
        return (await bench.http.put(await url_for(bench), content=content)).status_code

    assert [await put(bytes(101)), await put(endless())] == [413, 413]
    assert [await put(bytes(100)), await put(bytes(100)), await put(bytes(51))] == [201, 201, 413]
    clock.now += 3600
    assert await put(bytes(51)) == 201
    codes = [(await bench.wire.call("create_upload")).outcome["code"] for _ in range(21)]
    assert codes == ["ok"] * 20 + ["too_many_uploads"]


async def test_files_that_are_still_arriving_are_bounded_too(bench):
    begun, rest = asyncio.Semaphore(0), asyncio.Event()

    async def slow():
        yield b"a"
        begun.release()
        await rest.wait()

    async def put(content, token="alice"):
        url = (await bench.wire.call("create_upload", token=token)).json()["url"]
        return (await bench.http.put(url, content=content)).status_code

    arriving = [asyncio.create_task(put(slow())) for _ in range(4)]
    for _ in arriving:
        await begun.acquire()
    meanwhile = [await put(b"b"), await put(b"b", "bob")]
    rest.set()
    assert (meanwhile, await asyncio.gather(*arriving), await put(b"b")) == ([429, 201], [201] * 4, 201)


async def test_a_file_is_stored_off_the_event_loop(bench, monkeypatch):
    threads, add = [], uploads.add

    def watched(*arguments, **options):
        threads.append(threading.current_thread())
        return add(*arguments, **options)

    monkeypatch.setattr(uploads, "add", watched)
    await bench.upload(b"file")
    assert threads and threading.current_thread() not in threads


async def test_an_upload_is_its_uploaders_until_it_expires(bench, targets, clock):
    await bench.name("deploy", targets.url)
    theirs, mine = await bench.upload(b"theirs", "bob"), await bench.upload(b"mine")
    assert await deploy(bench, theirs) == "upload_missing"
    clock.now += 3600
    assert (await deploy(bench, mine), targets.front.requests) == ("upload_missing", [])
    assert (await bench.wire.call("create_upload", token="reader")).outcome["code"] == "missing_ability"


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_content_that_no_longer_has_its_digest_is_not_sent(bench, targets, tmp_path):
    await bench.name("deploy", targets.url)
    sha256 = await bench.upload(b"mine")
    with closing(sqlite3.connect(tmp_path / "broker.db")) as db, db:
        db.execute("UPDATE broker_uploads SET content = ?", [b"evil"])
    assert (await deploy(bench, sha256), targets.front.requests) == ("upload_missing", [])
