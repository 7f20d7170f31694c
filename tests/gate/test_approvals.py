"""An effect that needs approval happens once, and only as approved."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from broker.store import approvals
from tests.notes import ROUTES, TOOLS, fail
from tests.support import bearer

PAYMENT = {"to": "shop", "amount": 5}


@pytest.fixture
async def wire(mount, notes, database):
    return await mount(notes.app, ROUTES, TOOLS, "limits: {pending_approvals: 3}\nlogin_url: /login", database=database)


async def ask(wire, payment=PAYMENT, **options):
    result = await wire.call("pay", payment, **options)
    assert result.verdict == ("approval_required", "not_started", "approval_required")
    return result.outcome["approval_id"]


async def decide(wire, id, verb="approve", token="alice_in_person", **headers):
    return await wire.http.post(f"/v1/broker/approvals/{id}/{verb}", headers=bearer(token) | headers)


async def approved(wire):
    id = await ask(wire)
    assert (await decide(wire, id)).json() == {"id": id, "state": "approved"}
    return id


async def test_the_result_gives_the_link_and_the_next_step_and_asking_twice_gives_one_approval(wire, notes):
    result = await wire.call("pay", {**PAYMENT, "approval_id": ""})
    id = result.outcome["approval_id"]
    assert result.outcome["approval_url"] == f"http://localhost/v1/broker/approvals/{id}"
    assert result.outcome["approval_url"] in result.told["detail"] and result.wire["isError"]
    assert id == await ask(wire) == await ask(wire, {**PAYMENT, "approval_id": id})
    stored = await wire.broker.database.read(lambda tx: approvals.get(tx, id))
    assert (stored.terms, notes.writes) == ('{"to":"shop","amount":5,"fee":1}', [])


async def test_fifty_calls_at_once_with_one_approval_have_one_effect(wire, notes):
    id = await approved(wire)
    results = await asyncio.gather(*(wire.call("pay", {**PAYMENT, "approval_id": id}) for _ in range(50)))
    assert notes.writes == [PAYMENT]
    assert {result.verdict for result in results} == {("accepted", "completed", "ok")}
    assert sum(not result.outcome.get("replayed") for result in results) == 1


async def test_an_approval_asked_for_by_a_tool_is_used_over_rest_but_not_with_a_further_header(wire, notes):
    refused = await wire.http.post("/v1/payments", json=PAYMENT, headers=bearer("alice"))
    assert (refused.status_code, refused.headers["broker-approval"]) == (428, await approved(wire))
    headers = {"broker-approval": refused.headers["broker-approval"], **bearer("alice")}
    other = await wire.http.post("/v1/payments", json=PAYMENT, headers=headers | {"x-account": "another"})
    assert (other.json()["code"], notes.writes) == ("approval_invalid", [])
    done = await wire.http.post("/v1/payments", json={"amount": 5, "to": "shop"}, headers=headers)
    assert (done.json(), done.headers["broker-status"], notes.writes) == (PAYMENT, "accepted", [PAYMENT])
    assert "x-account" not in notes.headers[0]


CHANGES = {
    "invented": lambda t: t.arguments.update(approval_id="apr_" + "0" * 32),
    "not an id": lambda t: t.arguments.update(approval_id="true\0"),
    "another person's": lambda t: t.callers.update(alice=t.callers["bob"]),
    "another tenant's": lambda t: t.callers.update(alice=replace(t.callers["alice"], tenant="other")),
    "another connection": lambda t: t.callers.update(alice=replace(t.callers["alice"], connection="phone")),
    "expired": lambda t: setattr(t.clock, "now", t.clock.now + 601),
    "denied after all": lambda t: decide(t.wire, t.id, "deny"),
    "withdrawn": lambda t: decide(t.wire, t.id, "withdraw", "alice"),
    "another payload": lambda t: t.arguments.update(amount=500),
    "changed terms": lambda t: setattr(t.notes, "fee", 2),
    "terms changed after the check": lambda t: setattr(t.notes, "before", lambda: setattr(t.notes, "fee", 2)),
    "changed rule": lambda t: (t.policies(ROUTES.replace("10m", "20m"), TOOLS), t.wire.broker.reload()),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_one_changed_fact_voids_an_approval(wire, notes, callers, clock, policies, change):
    id = await approved(wire)
    arguments = {**PAYMENT, "approval_id": id}
    if asyncio.iscoroutine(done := CHANGES[change](SimpleNamespace(**locals()))):
        assert (await done).status_code == 200
    assert (await wire.call("pay", arguments)).verdict == ("refused", "not_started", "approval_invalid")
    assert notes.writes == []


async def test_a_used_approval_covers_no_other_payload_even_with_a_fresh_key(wire, notes):
    arguments = {**PAYMENT, "approval_id": await approved(wire)}
    await wire.call("pay", arguments)
    assert (await wire.call("pay", {**arguments, "amount": 6})).outcome["code"] == "idempotency_conflict"
    assert (await wire.call("pay", {**arguments, "idempotency_key": "fresh"})).outcome["replayed"]
    assert (await wire.call("pay", arguments, token="bob")).outcome["code"] == "approval_invalid"
    assert (await decide(wire, arguments["approval_id"])).status_code == 409
    assert notes.writes == [PAYMENT]


async def test_claiming_approval_is_an_error(wire, notes):
    for claim in ({"approved": True}, {"approval_id": True}):
        assert (await wire.call("pay", PAYMENT | claim)).outcome["code"] == "invalid_arguments"
    assert notes.writes == []


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        ("alice", {}, 403),
        ("service", {}, 403),
        ("bob_in_person", {}, 404),
        (None, {}, 401),
        (None, {"cookie": "session=alice_in_person"}, 403),
        (None, {"cookie": "session=alice_in_person", "origin": "https://other.example"}, 403),
        (None, {"cookie": "session=alice_in_person", "origin": "null", "sec-fetch-site": "same-site"}, 403),
    ],
)
async def test_only_the_requester_in_person_on_this_site_approves(wire, notes, token, headers, status):
    id = await ask(wire)
    assert (await decide(wire, id, token=token, **headers)).status_code == status
    assert await ask(wire, {**PAYMENT, "approval_id": id}) == id and notes.writes == []


async def test_no_tool_can_approve_even_with_the_persons_own_credential(wire, notes):
    id = await ask(wire)
    arguments = {"method": "POST", "path": f"/broker/approvals/{id}/approve"}
    result = await wire.broker.call("call_api", arguments, authorization="Bearer alice_in_person")
    assert result.outcome.code == (await wire.call("call_api", arguments)).outcome["code"] == "non_delegable"
    assert await ask(wire, {**PAYMENT, "approval_id": id}) == id and notes.writes == []


async def test_anothers_object_raises_no_request(wire):
    result = await wire.call("delete_note", {"id": 2})
    assert (result.outcome["http_status"], result.json()) == (404, {"detail": "no such note"})
    assert await wire.broker.database.read(lambda tx: approvals.find(tx, limit=9)) == []


async def test_pending_approvals_are_capped_for_each_caller(wire):
    ids = [await ask(wire, {"to": "shop", "amount": amount}) for amount in range(3)]
    assert (await wire.call("pay", PAYMENT)).outcome["code"] == "too_many_approvals"
    await ask(wire, token="bob")
    await decide(wire, ids[0], "deny")
    await ask(wire)


@pytest.mark.parametrize(("status", "effects"), [(401, 1), (429, 1), (408, 0), (409, 0), (500, 0)])
async def test_only_an_answer_that_means_try_later_leaves_the_approval_unspent(wire, notes, status, effects):
    arguments = {**PAYMENT, "approval_id": await approved(wire)}
    notes.before = fail(status)
    await wire.call("pay", arguments)
    notes.before = None
    await wire.call("pay", arguments)
    assert len(notes.writes) == effects


async def test_a_write_that_is_unknown_raises_no_new_approval(wire, notes):
    notes.after = fail()
    first = await wire.call("pay", {**PAYMENT, "approval_id": await approved(wire)})
    again = await wire.call("pay", PAYMENT)
    assert (again.outcome["status"], again.outcome["operation_id"]) == ("unknown", first.outcome["operation_id"])
    assert notes.writes == [PAYMENT]


async def test_the_hosts_own_page_can_use_the_cookie_and_a_listed_client_cannot(mount, notes):
    settings = "cors_origins: [https://client.example]\napproval_url: 'https://app.example/approve/{id}'"
    wire = await mount(notes.app, ROUTES, TOOLS, settings)
    id = await ask(wire)
    for origin, status, reads, writes in (("client", 403, None, []), ("app", 200, "true", [PAYMENT])):
        answer = await decide(
            wire, id, token=None, cookie="session=alice_in_person", origin=f"https://{origin}.example"
        )
        await wire.call("pay", {**PAYMENT, "approval_id": id})
        assert (answer.status_code, notes.writes) == (status, writes)
        assert answer.headers.get("access-control-allow-credentials") == reads


async def test_an_assistant_cannot_withdraw_what_another_connection_asked_for(wire, notes):
    id = await approved(wire)
    assert (await decide(wire, id, "withdraw", "reader")).status_code == 404
    await wire.call("pay", {**PAYMENT, "approval_id": id})
    assert notes.writes == [PAYMENT]
