import asyncio
import sqlite3
from contextlib import closing

import pytest

from broker.core.outcome import Outcome, refused
from broker.store import events
from tests.notes import ROUTES, TOOLS
from tests.store.locks import locked
from tests.support import bearer, eventually


async def trail(wire):
    return await wire.broker.database.read(lambda tx: events.find(tx, limit=999, newest=False))


async def test_each_decision_leaves_one_event_with_no_token_or_payload(mount, notes, database):
    wire = await mount(notes.app, ROUTES, TOOLS, database=database)
    await wire.call("get_note", {"id": 1})
    added = await wire.api("POST", "/notes", body={"text": "payload"})
    await wire.call("get_note", {"payload": 1})
    await wire.post("tools/call", {"name": "payload"})
    await wire.http.delete("/v1/notes?payload", headers=bearer("alice"))
    await wire.http.get("/v1/notes", headers=bearer("alice_in_person"))
    await wire.post("tools/list", token="payload")
    await wire.broker.call("delete_note", {"id": 1}, authorization="Bearer alice")
    await wire.broker.aclose()
    found = await trail(wire)
    assert [(e.way, e.tool, e.route, e.code, e.stage, e.effects) for e in found] == [
        ("tool", "get_note", "GET /v1/notes/{id}", "ok", "handler", "none"),
        ("call_api", "call_api", "POST /v1/notes", "ok", "handler", "completed"),
        ("tool", "get_note", "GET /v1/notes/{id}", "invalid_arguments", "arguments", "not_started"),
        ("tool", None, None, "unknown_tool", "arguments", "not_started"),
        ("rest", None, "DELETE /v1/notes", "non_delegable", "rule", "not_started"),
        ("mcp", None, None, "unauthenticated", "authenticate", "not_started"),
        ("check", "delete_note", "GET /v1/notes/{id}", "ok", "handler", "none"),
        ("python", "delete_note", "DELETE /v1/notes/{id}", "approval_required", "approval", "not_started"),
    ]
    assert (found[1].subject, found[1].connection, found[1].operation_id) == (
        "alice",
        "laptop",
        added.outcome["operation_id"],
    )
    assert found[1].duration_ms > 0 and "payload" not in str(found)


async def test_the_event_of_a_write_is_committed_before_its_answer(wire, tmp_path):
    for count, (tool, arguments) in enumerate([("add_note", {"text": "x"}), ("pay", {"to": "a", "amount": 1})], 1):
        await wire.call(tool, arguments)
        with closing(sqlite3.connect(tmp_path / "broker.db")) as outside:
            assert outside.execute("SELECT count(*) FROM broker_events WHERE way = 'tool'").fetchone() == (count,)


async def test_a_callback_that_fails_changes_no_outcome(mount, notes):
    heard = []

    async def callback(event):
        heard.append(event)
        raise RuntimeError("the collector is down")

    wire = await mount(notes.app, ROUTES, TOOLS, on_audit=callback)
    for text in "ab":
        assert (await wire.call("add_note", {"text": text})).outcome["status"] == "accepted"
    await eventually(lambda: len(heard) == 2)
    assert heard == await trail(wire)


def total(found):
    return sum(event.occurrences for event in found)


async def test_an_event_that_the_store_rejects_holds_up_no_other(mount, notes, database, caplog):
    wire = await mount(notes.app, ROUTES, TOOLS, database=database)
    audit = wire.broker.services.audit
    for number in range(20):
        event = audit.event(None, Outcome("accepted", "none", "ok", 200), way="test", stage="handler")
        audit.enqueue(event._replace(subject=None if number in (3, 11) else "alice"))
    await audit.flush()
    await wire.call("get_note", {"id": 1})
    await wire.broker.aclose()
    assert [event.way for event in await trail(wire)] == ["test"] * 18 + ["tool"]
    assert caplog.text.count("rejects an audit event") == 2


async def test_anonymous_requests_are_counted_in_a_row_for_each_minute(mount, notes, database, clock):
    heard = []
    wire = await mount(notes.app, ROUTES, TOOLS, database=database, on_audit=heard.append)
    for _ in range(2):
        for number in range(150):
            assert (await wire.post("tools/list", token=f"guess {number}")).status_code == 401
            if number % 50 == 0:
                await wire.broker.services.audit.flush()
        clock.now += 61
    await wire.broker.aclose()
    assert [(event.code, event.occurrences) for event in await trail(wire)] == [("unauthenticated", 150)] * 2
    assert total(heard) == 300 and len(heard) < 150


@pytest.mark.parametrize(
    ("settings", "tool", "code", "rows"),
    [("limits: {rate: 1/h}", "get_note", "rate_limited", 1), ("", "no_such_tool", "unknown_tool", 101)],
)
async def test_an_actors_flood_is_counted_under_its_own_name(mount, notes, settings, tool, code, rows):
    wire = await mount(notes.app, ROUTES, TOOLS, settings)
    for token in ("alice", "bob"):
        await wire.call("get_note", {"id": 1}, token=token)
        for _ in range(130):
            await wire.post("tools/call", {"name": tool, "arguments": {"id": 1}}, token=token)
    page = await wire.http.get("/v1/broker/activity", headers=bearer("alice_in_person"))
    assert f"{131 - rows} times" in page.text
    await wire.broker.aclose()
    for subject in ("alice", "bob"):
        found = [event for event in await trail(wire) if (event.subject, event.code) == (subject, code)]
        assert (len(found), total(found)) == (rows, 130)


@pytest.mark.slow
async def test_an_anonymous_flood_in_an_outage_pushes_out_no_real_event(mount, notes, database):
    wire = await mount(notes.app, ROUTES, TOOLS, "limits: {deadline: 4s}", database=database)
    audit, nobody = wire.broker.services.audit, refused("unauthenticated", "", 401)
    # The first use of a credential is a write.
    await wire.tools()
    with locked(database, "broker_events"):
        await wire.call("get_note", {"id": 1})
        for number in range(30_000):
            audit.enqueue(audit.event(None, nobody, way="rest", stage="authenticate", route=f"GET /{number}"))
        await asyncio.wait_for(audit.flush(), 15)
    await wire.broker.aclose()
    real, *flood = await trail(wire)
    assert (real.subject, total(flood), len(flood)) == ("alice", 30_000, 101)
