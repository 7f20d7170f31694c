import sqlite3
from contextlib import closing

from broker.store import events
from tests.notes import ROUTES, TOOLS
from tests.support import bearer, eventually


async def trail(wire):
    return await wire.broker.database.read(lambda tx: events.find(tx, limit=99, newest=False))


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
