"""What lies beside the gate's main path is held to the same abilities, limits and secrecy."""

import asyncio

from broker.mcp import elicitation
from tests.notes import ROUTES, TOOLS
from tests.support import bearer


async def test_a_credential_that_could_not_make_a_write_is_not_shown_its_stored_answer(wire):
    asked = {"operation_id": (await wire.call("add_note", {"text": "x"})).outcome["operation_id"]}
    assert "response" in (await wire.call("get_operation", asked)).json()
    told = (await wire.call("get_operation", asked, token="reader")).json()
    assert (told["status"], "response" in told) == ("accepted", False)


async def test_only_so_many_calls_wait_for_a_persons_decision(mount, notes, monkeypatch):
    monkeypatch.setattr(elicitation, "_WAIT_SECONDS", 600)
    wire = await mount(notes.app, ROUTES, TOOLS, "limits: {concurrency: 1}")
    id = (await wire.call("delete_note", {"id": 1})).outcome["approval_id"]
    resumed = {"name": "delete_note", "arguments": {"id": 1}, "requestState": f"{id}:1"}
    calls = [asyncio.create_task(wire.post("tools/call", resumed)) for _ in range(2)]
    answered, _ = await asyncio.wait(calls, timeout=30, return_when=asyncio.FIRST_COMPLETED)
    await wire.http.post(f"/v1/broker/approvals/{id}/approve", headers=bearer("alice_in_person"))
    await asyncio.gather(*calls)
    assert (len(answered), len(notes.writes)) == (1, 1)


async def test_a_sensitive_body_is_not_logged_when_its_terms_route_raises(mount, notes, caplog):
    @notes.app.post("/v1/quote")
    async def quote(body: dict):
        raise ValueError(body)

    routes = "POST /v1/quote: {base: read}\nPOST /v1/notes: {sensitive: true, approval: {terms: POST /v1/quote}}"
    wire = await mount(notes.app, routes)
    await wire.api("POST", "/notes", body={"text": "hunter2"})
    assert "POST /v1/quote raised ValueError" in caplog.text and "hunter2" not in caplog.text
