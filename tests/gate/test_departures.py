"""A cancelled call starts no write and stops a read, and nothing keeps a slot for ever."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from fastapi.responses import StreamingResponse

from tests.notes import ROUTES, TOOLS
from tests.support import HANDSHAKE, bearer, eventually
from tests.ways import approve, rest, send

pytestmark = pytest.mark.slow

PAYMENT = {"to": "shop", "amount": 5}
CAN_OPEN_PAGES = {"elicitation": {"url": {}}}


@pytest.fixture
def start(mount, notes):
    notes.reads = []

    @notes.app.get("/v1/hang")
    async def hang():
        notes.reads.append("started")
        try:
            await asyncio.sleep(60)
        finally:
            notes.reads.append("stopped")

    async def drip():
        while True:
            yield b"data: 1\n\n"
            await asyncio.sleep(0.05)

    notes.app.get("/v1/stream")(lambda: StreamingResponse(drip(), media_type="text/event-stream"))
    routes = ROUTES + "GET /v1/hang: {}\nGET /v1/stream: {}"
    return lambda limits="": mount(notes.app, routes, TOOLS, f"login_url: /in\nlimits: {{{limits}}}", tcp=True)


async def leave(call, once):
    task = asyncio.create_task(call)
    await eventually(once)
    task.cancel()
    await asyncio.wait([task])


async def can_read(wire):
    return (await rest(wire, "GET", "/v1/notes")).outcome["status"] == "accepted"


@pytest.mark.parametrize("way", ["call_api", "python", "rest"])
async def test_a_read_stops_when_its_client_leaves_and_gives_back_its_slot(start, notes, way):
    wire = await start("concurrency: 1")
    await leave(send(wire, way, "GET", "/v1/hang"), lambda: notes.reads)
    await eventually(lambda: "stopped" in notes.reads, seconds=10)
    assert await can_read(wire)


async def test_a_cancellation_notice_stops_its_own_callers_read_alone(start, notes):
    wire = await start()
    params = {"name": "read_api", "arguments": {"path": "/hang"}}
    call = asyncio.create_task(wire.post("tools/call", params, era=HANDSHAKE))
    await eventually(lambda: notes.reads)
    notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    for token, reads in (("bob", ["started"]), ("alice", ["started", "stopped"])):
        headers = bearer(token) | {"accept": "application/json, text/event-stream"}
        assert (await wire.http.post("/v1/mcp", json=notice, headers=headers)).status_code == 202
        await asyncio.wait([call], timeout=0.3 if token == "bob" else 10)
        await eventually(lambda reads=reads: notes.reads == reads)
    assert (await call).json()["error"]["code"] == -32800


@pytest.mark.parametrize("how", ["leaves", "closes the prompt"])
async def test_a_call_that_is_cancelled_while_it_waits_does_not_run_once_approved(start, notes, how):
    wire = await start()
    asked = await send(wire, "call_api", "POST", "/v1/payments", PAYMENT)
    params = {"name": "pay", "arguments": PAYMENT, "requestState": f"{asked.outcome['approval_id']}:1"}
    if how == "leaves":
        waiting = asyncio.create_task(wire.post("tools/call", params, capabilities=CAN_OPEN_PAGES))
        await asyncio.sleep(0.5)
        waiting.cancel()
        await asyncio.sleep(0.5)
        id = await approve(wire, asked)
        await asyncio.sleep(0.6)
    else:
        id = await approve(wire, asked)
        params["inputResponses"] = {"approval": {"action": "cancel"}}
        await wire.post("tools/call", params, capabilities=CAN_OPEN_PAGES)
    assert notes.writes == []
    assert (await wire.call("pay", PAYMENT | {"approval_id": id})).outcome["effects"] == "completed"


@pytest.mark.parametrize("way", ["call_api", "python", "rest"])
async def test_a_write_whose_client_leaves_while_the_store_is_locked_never_starts(start, notes, tmp_path, way):
    wire = await start()
    assert (await wire.call("list_notes")).outcome["status"] == "accepted"
    with closing(sqlite3.connect(tmp_path / "broker.db")) as outside:
        await asyncio.sleep(0.3)
        outside.execute("BEGIN IMMEDIATE")
        call = asyncio.create_task(send(wire, way, "POST", "/v1/notes", {"text": "x"}, key="k"))
        await asyncio.sleep(0.5)
        call.cancel()
        await asyncio.sleep(0.5)
    await asyncio.sleep(0.3)
    assert notes.writes == []
    assert not (await send(wire, way, "POST", "/v1/notes", {"text": "x"}, key="k")).outcome.get("replayed")


@pytest.mark.parametrize("path", ["/v1/mcp", "/v1/notes"])
async def test_a_half_sent_body_is_refused_at_the_deadline(start, path):
    wire = await start("concurrency: 1, deadline: 500ms")
    reader, writer = await asyncio.open_connection("127.0.0.1", wire.http.base_url.port)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer alice\r\nContent-Length: 99\r\n\r\n{{"
    writer.write(head.encode())
    assert b" 408 " in await asyncio.wait_for(reader.readline(), 10)
    assert await can_read(wire) and (await wire.call("list_notes")).outcome["status"] == "accepted"
    writer.close()


async def test_background_work_holds_no_slot(start, notes):
    wire = await start("concurrency: 1")
    notes.later = (go := asyncio.Event()).wait
    assert (await wire.call("add_note", {"text": "x"})).outcome["status"] == "accepted"
    assert await can_read(wire)
    go.set()


async def test_a_direct_stream_outlasts_the_deadline_without_its_slot(start):
    wire = await start("concurrency: 1, deadline: 500ms")
    async with wire.http.stream("GET", "/v1/stream", headers=bearer("alice")) as stream:
        chunks = stream.aiter_raw()
        for _ in range(15):
            await anext(chunks)
        await eventually(lambda: can_read(wire), seconds=10)
        assert await anext(chunks)
