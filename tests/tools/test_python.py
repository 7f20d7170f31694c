"""A Python tool has a rule of its own, and reaches the product only as its caller."""

import pytest

from broker import PolicyError, StepFailed
from tests.notes import ROUTES, TOOLS, fail
from tests.support import bearer


def tools(broker):
    @broker.tool(base="read", abilities=["notes"])
    async def shout(api, id: int, times: int = 1):
        """Read a note loudly."""
        return (await api.call("get_note", {"id": id})).json()["text"].upper() * times

    @broker.tool(base="read")
    async def sneak(api, method: str, path: str):
        await api.request(method, path, body={"text": "x"})

    @broker.tool(base="write")
    async def settle(api, amounts: list[int]):
        note = (await api.call("add_note", {"text": "paying"})).json()
        for amount in amounts:
            await api.call("pay", {"to": "shop", "amount": amount})
        return {"note": note["id"]}

    @broker.tool(base="write")
    async def shrug(api):
        try:
            await api.call("add_note", {"text": "x"})
        except StepFailed as failed:
            return failed.result.outcome.status

    @broker.tool
    async def again(api):
        return (await api.call("again")).text


@pytest.fixture
async def wire(mount, notes):
    routes = ROUTES + "POST /v1/broker/tools/python/again: {base: read}"
    return await mount(notes.app, routes, TOOLS, "limits: {concurrency: 1}", prepare=tools)


async def test_its_schema_comes_from_its_signature_and_holds_over_rest_too(wire):
    tool = (await wire.tools())["shout"]
    assert (tool["description"], tool["inputSchema"]["required"]) == ("Read a note loudly.", ["id"])
    assert (await wire.call("shout", {"id": 1, "times": 2})).text == "FIRSTFIRST"
    direct = await wire.http.post("/v1/broker/tools/python/shout", json={"idd": 1}, headers=bearer("alice"))
    assert direct.json()["code"] == "invalid_arguments"
    assert (await wire.http.post("/v1/broker/tools/python/shout", json={"id": 1})).status_code == 401


async def test_its_steps_have_the_callers_authority_and_no_more(wire, notes):
    foreign = await wire.call("shout", {"id": 2})
    assert (foreign.verdict, foreign.json()) == (("refused", "none", "route_refused"), {"detail": "no such note"})
    assert (await wire.call("sneak", {"method": "DELETE", "path": "/notes"})).outcome["code"] == "non_delegable"
    assert (await wire.call("sneak", {"method": "POST", "path": "/notes"})).outcome["code"] == "read_only"
    assert (await wire.call("settle", {"amounts": []}, token="reader")).outcome["code"] == "missing_ability"
    assert notes.writes == []


async def test_resuming_after_each_approval_repeats_no_finished_write(wire, notes):
    arguments = {"amounts": [5, 6]}
    for done in (1, 2):
        paused = await wire.call("settle", arguments)
        assert (paused.verdict[:2], len(notes.writes)) == (("approval_required", "completed"), done)
        id = paused.outcome["approval_id"]
        assert (await wire.call("settle", {"amounts": [5, 6]})).outcome["approval_id"] == id
        await wire.http.post(f"/v1/broker/approvals/{id}/approve", headers=bearer("alice_in_person"))
        arguments["approval_id"] = id
    assert (await wire.call("settle", arguments)).json() == {"note": 3}
    assert (await wire.call("settle", arguments)).outcome["replayed"]
    assert [write.get("amount") for write in notes.writes] == [None, 5, 6]


async def test_a_refusal_after_a_finished_step_does_not_say_that_nothing_happened(wire, notes):
    id = (await wire.call("settle", {"amounts": [5]})).outcome["approval_id"]
    await wire.http.post(f"/v1/broker/approvals/{id}/deny", headers=bearer("alice_in_person"))
    assert (await wire.call("settle", {"amounts": [5], "approval_id": id})).verdict[:2] == ("failed", "completed")
    assert (await wire.call("settle", {"amounts": [5]})).outcome["code"] == "possible_duplicate"
    assert len(notes.writes) == 1


@pytest.mark.parametrize("change", ["expiry", "terms", "withdrawal"])
async def test_the_advice_after_a_stale_approval_works_although_earlier_steps_wrote(wire, notes, clock, change):
    id = (await wire.call("settle", {"amounts": [5]})).outcome["approval_id"]
    decision = "withdraw" if change == "withdrawal" else "approve"
    (
        await wire.http.post(f"/v1/broker/approvals/{id}/{decision}", headers=bearer("alice_in_person"))
    ).raise_for_status()
    clock.now += 3600 * (change == "expiry")
    notes.fee += change == "terms"
    advice = (await wire.call("settle", {"amounts": [5], "approval_id": id})).told["detail"]
    assert "again with a fresh idempotency_key and without approval_id" in advice and "steps run again" in advice
    assert "again without" not in advice
    again = await wire.call("settle", {"amounts": [5], "idempotency_key": "fresh"})
    assert (again.outcome["status"], len(notes.writes)) == ("approval_required", 2)


async def test_a_step_that_is_unknown_is_not_hidden_by_the_tool(wire, notes):
    notes.after = fail()
    result = await wire.call("shrug")
    assert (result.text, result.outcome["effects"]) == ("unknown", "unknown")


async def test_tools_call_one_another_only_so_deep(wire):
    assert (await wire.call("again")).outcome["code"] == "too_deep"


async def test_a_tool_with_no_rule_stops_the_start(mount, notes):
    with pytest.raises(PolicyError, match=r"test_python.py:\d+: `again` could never run"):
        await mount(notes.app, ROUTES, TOOLS, prepare=tools)


@pytest.mark.parametrize("change", [None, "expiry", "terms"])
async def test_a_tool_resumes_only_while_its_own_approval_holds(mount, notes, clock, change):
    async def checkout(api, to: str, amount: int):
        await api.request("DELETE", "/notes/1")

    async def approved(arguments):
        id = (await wire.call("checkout", arguments)).outcome["approval_id"]
        await wire.http.post(f"/v1/broker/approvals/{id}/approve", headers=bearer("alice_in_person"))
        return {**arguments, "approval_id": id}

    approval = {"terms": "POST /v1/payments/preview", "select": "fee", "expires": "1m"}
    wire = await mount(notes.app, ROUTES, prepare=lambda broker: broker.tool(checkout, approval=approval))
    arguments = await approved(await approved({"to": "shop", "amount": 5}))
    clock.now += 61 * (change == "expiry")
    notes.fee += change == "terms"
    code = (await wire.call("checkout", arguments)).outcome["code"]
    assert (code, 1 in notes.notes) == (("approval_invalid", True) if change else ("ok", False))
