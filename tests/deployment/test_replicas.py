"""What is done on one replica holds on another. Refreshes are in tests/oauth, and leases in tests/effects."""

import asyncio
import hashlib

import pytest

from broker import Actor
from broker.store.database import StoreDown
from tests.notes import ROUTES, TOOLS
from tests.support import bearer, eventually

pytestmark = pytest.mark.slow

SETTINGS = "user_tokens: {enabled: true}\neffects: {enabled: true}"
PAYMENT = {"to": "shop", "amount": 5}
PERSON = bearer("alice_in_person")


@pytest.fixture
def replica(mount, notes, database):
    return lambda: mount(notes.app, ROUTES, TOOLS, SETTINGS, database=database)


@pytest.fixture
async def pair(replica):
    return await replica(), await replica()


@pytest.mark.parametrize(("decision", "code", "payments"), [("approve", "ok", 1), ("deny", "approval_invalid", 0)])
async def test_a_decision_on_an_approval_and_its_one_use(pair, notes, decision, code, payments):
    one, other = pair
    id = (await one.call("pay", PAYMENT)).outcome["approval_id"]
    assert (await one.call("pay", PAYMENT | {"approval_id": id})).outcome["code"] == "approval_required"
    (await other.http.post(f"/v1/broker/approvals/{id}/{decision}", headers=PERSON)).raise_for_status()
    assert [(await each.call("pay", PAYMENT | {"approval_id": id})).outcome["code"] for each in pair] == [code] * 2
    assert notes.writes == [PAYMENT] * payments


async def test_a_revocation_from_the_very_next_call(pair, notes):
    one, other = pair
    new = {"name": "Laptop", "abilities": ["read", "write", "notes"]}
    minted = (await one.http.post("/v1/broker/tokens", json=new, headers=PERSON)).json()
    await other.call("add_note", {"text": "before"}, token=minted["token"])
    await one.http.delete(f"/v1/broker/tokens/{minted['id']}", headers=PERSON)
    by_tool = await other.post("tools/call", {"name": "add_note", "arguments": {"text": "a"}}, token=minted["token"])
    by_rest = await other.http.post("/v1/notes", json={"text": "b"}, headers=bearer(minted["token"]))
    assert (by_tool.status_code, by_rest.status_code) == (401, 401)
    assert [note["text"] for note in notes.writes] == ["before"]


async def test_an_upload_url_and_its_file(pair):
    one, other = pair
    url, sha256 = (await one.call("create_upload")).json()["url"], hashlib.sha256(b"file").hexdigest()
    assert (await other.http.put(url, content=b"file")).json()["sha256"] == sha256
    assert (await one.http.put(url, content=b"another")).status_code == 404
    assert await one.broker.effects.uploads.content(Actor(subject="alice", delegated=True), sha256) == b"file"


async def test_a_replica_that_starts_leaves_a_running_write_alone_and_waits_for_its_outcome(replica, notes):
    one, note = await replica(), {"text": "slow", "idempotency_key": "k"}
    notes.before = (go := asyncio.Event()).wait
    first = asyncio.create_task(one.call("add_note", note))
    await eventually(lambda: notes.headers)
    other = await replica()
    repeat = asyncio.create_task(other.call("add_note", note))
    done, _ = await asyncio.wait([repeat], timeout=0.2)
    go.set()
    assert (done, (await first).outcome["status"], (await repeat).outcome["status"]) == (set(), "accepted", "accepted")
    assert len(notes.writes) == 1


async def test_an_intent_whose_commit_went_unheard_gives_its_key_and_approval_back(pair, notes, monkeypatch):
    one, other = pair
    id = (await one.call("pay", PAYMENT)).outcome["approval_id"]
    await one.http.post(f"/v1/broker/approvals/{id}/approve", headers=PERSON)
    write, call = one.broker.database.write, PAYMENT | {"approval_id": id, "idempotency_key": "k"}

    async def unheard(work):
        result = await write(work)
        if "Ledger.begin" in repr(work):
            raise StoreDown("the server closed the connection")
        return result

    monkeypatch.setattr(one.broker.database, "write", unheard)
    assert (await one.call("pay", call)).verdict == ("unavailable", "not_started", "store_unavailable")
    while (status := (await other.call("pay", call)).outcome["status"]) == "unavailable":
        assert notes.writes == []
    assert (status, notes.writes) == ("accepted", [PAYMENT])
