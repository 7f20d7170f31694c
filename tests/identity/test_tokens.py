"""User tokens."""

import pytest

from broker import Refusal
from tests.notes import ROUTES, TOOLS
from tests.support import bearer

PERSON = bearer("alice_in_person")
NEW = {"name": "Editor", "abilities": ["read", "write", "notes"], "expires": "1h"}
ADD = {"name": "add_note", "arguments": {"text": "x"}}


@pytest.fixture
async def wire(mount, notes, database):
    return await mount(notes.app, ROUTES, TOOLS, "user_tokens: {enabled: true}", database=database)


async def mint(wire, **changes):
    return (await wire.http.post("/v1/broker/tokens", json=NEW | changes, headers=PERSON)).json()


async def listed(wire, headers=PERSON):
    return (await wire.http.get("/v1/broker/tokens", headers=headers)).json()["items"]


async def test_they_are_off_unless_turned_on(mount, notes, callers):
    wire = await mount(notes.app, ROUTES)
    assert (await wire.http.post("/v1/broker/tokens", json=NEW, headers=PERSON)).status_code == 404
    with pytest.raises(Refusal, match="User tokens are off"):
        await wire.broker.tokens.mint(callers["alice_in_person"], name="x", abilities=[])


async def test_a_token_has_its_abilities_and_is_stored_as_a_hash(mount, notes, tmp_path):
    wire = await mount(notes.app, ROUTES, TOOLS, "user_tokens: {enabled: true}")
    token = (await mint(wire, abilities=["read", "notes"]))["token"]
    assert (await wire.call("get_note", {"id": 1}, token=token)).json()["owner"] == "alice"
    assert (await wire.call(**ADD, token=token)).outcome["code"] == "missing_ability" and notes.writes == []
    await wire.broker.aclose()
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.glob("broker.db*"))


@pytest.mark.parametrize("end", ["revoked", "expired"])
async def test_the_end_of_a_token_holds_from_the_next_call(wire, notes, clock, end):
    minted = await mint(wire)
    assert (await wire.post("tools/list", token=minted["token"])).status_code == 200
    if end == "revoked":
        address = f"/v1/broker/tokens/{minted['id']}"
        assert (await wire.http.delete(address, headers=bearer("bob_in_person"))).status_code == 404
        assert (await wire.http.delete(address, headers=PERSON)).status_code == 204
    else:
        clock.now += 3601
    assert (await wire.post("tools/call", ADD, token=minted["token"])).status_code == 401
    assert (await wire.http.post("/v1/notes", json={"text": "x"}, headers=bearer(minted["token"]))).status_code == 401
    assert notes.writes == []


async def test_only_a_signed_in_person_mints(wire):
    token = (await mint(wire))["token"]
    for other in (token, "alice", "service"):
        assert (await wire.http.post("/v1/broker/tokens", json=NEW, headers=bearer(other))).status_code == 403
    assert (await wire.api("POST", "/broker/tokens", body=NEW, token=token)).outcome["code"] == "non_delegable"
    assert (len(await listed(wire)), await listed(wire, bearer("bob_in_person"))) == (1, [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"abilities": ["note"]}, "did you mean notes"),
        ({"abilities": ["*"]}, "no ability"),
        ({"expires": "400d"}, "365 days"),
        ({"name": "a\0"}, "one line"),
    ],
)
async def test_a_bad_request_names_its_cause(wire, change, cause):
    assert cause in (await mint(wire, **change))["detail"] and await listed(wire) == []


async def test_the_last_use_is_the_real_clients_and_a_forged_marker_does_not_hide_it(wire):
    token = (await mint(wire))["token"]
    await wire.call("get_note", {"id": 1}, token=token, headers={"user-agent": "Editor/1"})
    [used] = await listed(wire)
    assert (used["last_used_address"], used["last_used_user_agent"]) == ("203.0.113.7", "Editor/1")
    await wire.http.get("/v1/notes", headers={"user-agent": "Thief", "broker-dispatch": "0" * 64, **bearer(token)})
    assert (await listed(wire))[0]["last_used_user_agent"] == "Thief"
