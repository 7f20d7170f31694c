"""A call that waits for an approval is a task, which a poll resumes."""

import asyncio
import json
from dataclasses import replace

import pytest

from broker import Api
from broker.store import approvals, tasks
from broker.store.sql import Query
from tests.support import bearer, eventually
from tests.tasks import OPENS_PAGES, SLOW_ROUTES, TAKES_TASKS, TaskClient

PAYMENT = {"to": "a-private-payee", "amount": 10**20}


async def latest_approval(wire):
    [approval] = await wire.broker.database.read(lambda tx: approvals.find(tx, limit=1))
    return approval


async def decide(wire, decision="approved"):
    await wire.broker.services.approvals.decide((await latest_approval(wire)).id, decision, None)


async def rows(wire):
    found = await wire.broker.database.read(lambda tx: tx.rows(Query(tasks.table.select())))
    return [tasks.Task._make(row) for row in found]


async def test_it_runs_once_however_many_polls_race(start, database, notes):
    events = []
    wires = [await start("", database=database, on_audit=events.append) for _ in range(2)]
    client = TaskClient(*wires)
    id = await client.start("pay", PAYMENT)
    assert (await client.get(id))["status"] == "working"
    await decide(wires[0])
    assert notes.writes == [], "nothing runs without a poll's credential"
    results = await asyncio.gather(*(client.ended(id) for _ in range(8)))
    assert [result.json() for result in results] == [PAYMENT] * 8
    assert notes.writes == [PAYMENT]
    for wire in wires:
        await wire.broker.aclose()
    through_the_gate = [event.status for event in events if event.way == "tool"]
    assert sorted(through_the_gate) == ["accepted", "approval_required"]


async def test_its_call_is_sealed_without_its_token_and_erased_when_it_has_run(start, callers):
    callers["the-first-token"] = callers["alice"]
    wire = await start("")
    client = TaskClient(wire, token="the-first-token")
    id = await client.start("pay", PAYMENT)
    [row] = await rows(wire)
    assert PAYMENT["to"] not in repr(row) and "the-first-token" not in repr(row)
    assert json.loads(wire.broker.vault.open_task(row, "call")) == ["pay", PAYMENT]
    await decide(wire)
    await client.ended(id)
    assert [row.call for row in await rows(wire)] == [None]


async def test_it_runs_with_the_credential_of_the_poll_after_a_restart(start, database, notes, callers):
    first = await start("", database=database)
    id = await TaskClient(first).start("pay", PAYMENT)
    await first.broker.aclose()
    callers["refreshed"] = callers.pop("alice")
    second = await start("", database=database)
    await decide(second)
    await TaskClient(second, token="refreshed").ended(id)
    assert [headers["authorization"] for headers in notes.headers] == ["Bearer refreshed"]


@pytest.mark.parametrize(
    ("change", "code"),
    [("ability", "missing_ability"), ("membership", "route_refused"), ("terms", "approval_invalid")],
)
async def test_it_meets_the_whole_gate_as_that_is_when_it_resumes(start, notes, callers, change, code):
    wire = await start("")
    client = TaskClient(wire)
    id = await client.start("pay", PAYMENT)
    await decide(wire)
    if change == "ability":
        callers["alice"] = replace(callers["alice"], abilities=["read"])
    elif change == "membership":
        notes.members.remove("alice")
    else:
        notes.fee = 99
    assert (await client.ended(id)).outcome["code"] == code and notes.writes == []


@pytest.mark.parametrize(("ending", "words"), [("denied", "denied this"), ("expired", "has expired")])
async def test_it_ends_with_its_approval(start, notes, clock, ending, words):
    wire = await start("")
    client = TaskClient(wire)
    id = await client.start("pay", PAYMENT)
    if ending == "denied":
        await decide(wire, "denied")
    else:
        clock.now += 601
        await wire.broker.services.tasks.records.erase_expired()
        assert [row.call for row in await rows(wire)] == [None]
    result = await client.ended(id)
    assert result.verdict == ("refused", "not_started", "approval_invalid") and words in result.told["detail"]
    assert notes.writes == []


@pytest.mark.parametrize("is_approved", [False, True])
async def test_cancelling_withdraws_the_approval(start, notes, is_approved):
    wire = await start("")
    client = TaskClient(wire)
    id = await client.start("pay", PAYMENT)
    if is_approved:
        await decide(wire)
    await client.cancel(id)
    assert (await latest_approval(wire)).state == "withdrawn"
    assert (await client.get(id))["status"] == "cancelled" and notes.writes == []


async def test_it_is_not_called_cancelled_if_its_caller_has_spent_the_approval(start, notes):
    wire = await start("")
    client = TaskClient(wire)
    id = await client.start("pay", PAYMENT)
    await decide(wire)
    await wire.call("pay", PAYMENT | {"approval_id": (await latest_approval(wire)).id})
    await client.cancel(id)
    assert (await client.ended(id)).verdict == ("accepted", "completed", "ok") and notes.writes == [PAYMENT]


async def test_a_client_is_asked_once_to_open_the_page_and_its_accept_approves_nothing(start, notes):
    wire = await start("login_url: /login")
    client = TaskClient(wire, capabilities=OPENS_PAGES)
    id = await client.start("pay", PAYMENT)
    task = await client.get(id)
    [(key, request)] = task["inputRequests"].items()
    assert task["status"] == "input_required" and request["params"]["url"].endswith(f"/approvals/{key}")
    await client.answer(id, "another key", "decline")
    assert (await client.get(id))["status"] == "input_required"
    await client.answer(id, key, "accept")
    await client.answer(id, key, "decline")
    assert (await client.get(id))["status"] == "working" and notes.writes == []
    await decide(wire)
    assert (await client.ended(id)).json() == PAYMENT


async def test_where_there_is_no_page_a_form_says_who_must_approve(start):
    client = TaskClient(await start(""), capabilities=TAKES_TASKS | {"elicitation": {"form": {}, "url": {}}})
    [(key, request)] = (await client.get(await client.start("pay", PAYMENT)))["inputRequests"].items()
    assert request["params"]["mode"] == "form" and f"broker approvals approve {key}" in request["params"]["message"]


@pytest.mark.parametrize(
    ("action", "code", "state"),
    [("decline", "approval_invalid", "withdrawn"), ("cancel", "approval_required", "approved")],
)
async def test_it_does_not_run_once_the_person_has_declined_or_closed_the_prompt(start, notes, action, code, state):
    wire = await start("login_url: /login")
    client = TaskClient(wire, capabilities=OPENS_PAGES)
    id = await client.start("pay", PAYMENT)
    await decide(wire)
    await client.answer(id, (await latest_approval(wire)).id, action)
    assert (await client.ended(id)).outcome["code"] == code and notes.writes == []
    assert (await latest_approval(wire)).state == state


async def test_a_poll_that_meets_a_limit_leaves_it_for_the_next(start, notes):
    wire = await start("limits: {concurrency: 1}")
    client = TaskClient(wire)
    id = await client.start("pay", PAYMENT)
    await decide(wire)
    with wire.broker.services.limiters.hold({("", "alice"): 1}):
        assert (await client.get(id))["status"] == "working" and notes.writes == []
    assert (await client.ended(id)).json() == PAYMENT


async def test_only_so_many_calls_wait_as_tasks(start):
    wire = await start("limits: {pending_approvals: 1}")
    for _ in range(2):
        await TaskClient(wire).start("pay", PAYMENT)
    assert (await wire.call("pay", PAYMENT, capabilities=TAKES_TASKS)).outcome["status"] == "approval_required"
    await TaskClient(wire, token="bob").start("pay", PAYMENT)


@pytest.mark.slow
async def test_an_approved_call_may_be_slow_too(replicas, slow):
    client = TaskClient(*replicas)
    id = await client.start("pay", PAYMENT)
    slow.hold_writes()
    await decide(replicas[0])
    assert [(await client.get(id))["status"] for _ in range(3)] == ["working"] * 3
    await asyncio.sleep(0.5)
    assert (await replicas[0].call("get_operation", {"operation_id": id})).json()["status"] == "running"
    slow.finish()
    assert (await client.ended(id)).json() == PAYMENT and slow.notes.writes == [PAYMENT]


@pytest.mark.slow
async def test_a_resumed_call_whose_process_is_silent_is_not_resumed_again(start, slow, clock):
    stalled, other = await start(), await start(clock=lambda: clock() + 60)
    id = await TaskClient(stalled).start("pay", PAYMENT)
    slow.hold_writes()
    await decide(stalled)
    await TaskClient(stalled).get(id)
    await eventually(lambda: slow.notes.headers)
    assert (await TaskClient(other).ended(id)).outcome["status"] == "unknown"
    assert len(slow.notes.headers) == 1


@pytest.mark.slow
async def test_a_poll_whose_client_leaves_does_not_cancel_the_write(start, slow):
    wire = await start("", tcp=True)
    client = TaskClient(wire)
    id = await client.start("pay", PAYMENT)
    slow.hold_writes()
    await decide(wire)
    poll = asyncio.create_task(client.get(id))
    await eventually(lambda: slow.notes.headers)
    poll.cancel()
    slow.finish()
    assert (await client.ended(id)).json() == PAYMENT and slow.notes.writes == [PAYMENT]


def with_tidy(broker):
    @broker.tool(base="write")
    async def tidy(api: Api) -> str:
        """Add a note, delete the first, and pay for it."""
        await api.call("add_note", {"text": "tidying"})
        await api.call("delete_note", {"id": 1})
        await api.call("pay", PAYMENT)
        return "tidy"


async def test_a_python_tool_is_one_task_through_all_its_approvals(start, notes):
    wire = await start("login_url: /login", prepare=with_tidy)
    client, keys = TaskClient(wire, capabilities=OPENS_PAGES), set()
    id = await client.start("tidy")

    async def next_prompt():
        return set((await client.get(id)).get("inputRequests", ())) - keys

    for _ in range(2):
        keys |= await eventually(next_prompt)
        await decide(wire)
    assert (await client.ended(id)).text == "tidy" and len(notes.writes) == 3


async def test_cancelling_a_paused_tool_says_that_its_earlier_steps_stand(start, notes):
    wire = await start("", prepare=with_tidy)
    client = TaskClient(wire)
    id = await client.start("tidy")
    await client.cancel(id)
    result = await client.ended(id)
    assert result.verdict == ("failed", "completed", "approval_invalid") and "not undone" in result.told["detail"]
    assert (await latest_approval(wire)).state == "withdrawn" and len(notes.writes) == 1
    assert "call again with a fresh idempotency_key" in result.told["detail"]
    assert (await wire.call("tidy")).outcome["code"] == "possible_duplicate"
    assert (await wire.call("tidy", {"idempotency_key": "fresh"})).outcome["status"] == "approval_required"


async def test_a_paused_tool_that_the_gate_now_refuses_says_so_too(start, database, notes, callers):
    wire = await start("", prepare=with_tidy, database=database)
    client = TaskClient(wire)
    id = await client.start("tidy")
    await decide(wire)
    callers["alice"] = replace(callers["alice"], abilities=["read"])
    for _ in range(2):
        assert (await client.ended(id)).verdict == ("failed", "completed", "missing_ability")
    assert len(notes.writes) == 1
    operation = (await wire.call("get_operation", {"operation_id": id})).json()
    assert (operation["status"], operation["effects"], operation["code"]) == ("failed", "completed", "missing_ability")
    assert (await latest_approval(wire)).state == "withdrawn"


async def test_a_paused_tools_operation_says_how_its_approval_stands(start):
    wire = await start("", prepare=with_tidy)
    client = TaskClient(wire)
    id = await client.start("tidy")
    await decide(wire)
    assert "has been approved" in (await wire.call("get_operation", {"operation_id": id})).text
    await client.cancel(id)
    assert (await wire.call("get_operation", {"operation_id": id})).json()["status"] == "failed"


async def test_with_no_page_the_first_reply_says_how_to_approve(start):
    wire = await start("")
    created = await TaskClient(wire).result("tools/call", name="pay", arguments=PAYMENT)
    assert f"broker approvals approve {(await latest_approval(wire)).id}" in created["statusMessage"]


@pytest.mark.slow
async def test_a_cancelled_tool_that_then_needs_approval_leaves_none_waiting(start, slow):
    wire = await start(prepare=with_tidy)
    client = TaskClient(wire)
    slow.hold_writes()
    id = await client.start("tidy")
    await client.cancel(id)
    slow.finish()

    async def withdrawn():
        return await wire.broker.database.read(lambda tx: approvals.find(tx, limit=1, state="withdrawn"))

    await eventually(withdrawn)
    assert 1 in slow.notes.notes


async def test_a_call_that_someone_else_must_approve_names_them(start, notes):
    routes = SLOW_ROUTES.replace("approval: true", "approval: {by: {subjects: [bob]}}")
    wire = await start("login_url: /login", routes=routes)
    client = TaskClient(wire, capabilities=OPENS_PAGES)
    id = await client.start("delete_note", {"id": 1})
    [(key, request)] = (await client.get(id))["inputRequests"].items()
    assert "bob" in request["params"]["message"]
    own = await wire.http.post(f"/v1/broker/approvals/{key}/approve", json={}, headers=bearer("alice_in_person"))
    assert own.status_code == 403 and (await client.get(id))["status"] == "input_required"
    await decide(wire)
    assert (await client.ended(id)).verdict == ("accepted", "completed", "ok")
