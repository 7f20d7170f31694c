"""These refusals come while every running write is still held up, so they cannot have waited in a queue."""

import asyncio

import pytest

from broker import Actor
from broker.store import operations
from tests.notes import ROUTES, TOOLS
from tests.support import EVERYTHING, eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def go(notes):
    event = asyncio.Event()
    notes.before = event.wait
    yield event
    event.set()


def flood(wire, token, numbers):
    return asyncio.gather(*(wire.call("add_note", {"text": f"{token} {n}"}, token=token) for n in numbers))


async def test_a_noisy_caller_is_held_to_its_share_by_default_and_another_is_served(mount, notes, database, go):
    wire = await mount(notes.app, ROUTES, TOOLS, "limits: {deadline: 2m}", database=database)
    held = flood(wire, "alice", range(64))
    await eventually(lambda: len(notes.headers) == 64)
    notes.before = None
    noise, [bobs] = await asyncio.gather(flood(wire, "alice", range(64, 364)), flood(wire, "bob", [0]))
    assert {(each.verdict, each.outcome["retry_after"]) for each in noise} == {
        (("unavailable", "not_started", "too_many_calls"), 1)
    }
    assert (bobs.outcome["status"], [note["text"] for note in notes.writes]) == ("accepted", ["bob 0"])
    go.set()
    assert {each.outcome["status"] for each in await held} == {"accepted"}


async def test_overload_is_shed_without_a_handler_or_a_ledger_row_and_then_passes(mount, notes, callers, database, go):
    wire = await mount(notes.app, ROUTES, TOOLS, "limits: {capacity: 10, deadline: 2m}", database=database)
    crowd = {f"user-{n}": Actor(subject=f"user-{n}", abilities=EVERYTHING, delegated=True) for n in range(20)}
    callers.update(crowd)
    notes.members.update(crowd)
    held = flood(wire, "alice", range(10))
    await eventually(lambda: len(notes.headers) == 10)
    shed = await asyncio.gather(*(flood(wire, token, range(5)) for token in crowd))
    assert {each.verdict for calls in shed for each in calls} == {("unavailable", "not_started", "overloaded")}
    assert len(await wire.broker.database.read(lambda tx: operations.find(tx, limit=200))) == len(notes.headers) == 10
    assert (await wire.http.get("/v1/broker/live")).status_code == 200
    go.set()
    await held
    assert {each.outcome["status"] for each in await flood(wire, "user-0", range(5))} == {"accepted"}
