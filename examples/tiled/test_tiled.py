import json
import secrets

import pytest

PASSWORD = secrets.token_hex(16)


@pytest.fixture(scope="module")
def site(example):
    example.environment |= {"ALICE_PASSWORD": PASSWORD, "BOB_PASSWORD": PASSWORD}
    example.serve("tiled.server.app:app")
    return example


def api_key(site, name, scopes=("inherit",)):
    login = site.http.post("/api/v1/auth/provider/local/token", data={"username": name, "password": PASSWORD})
    person = {"authorization": f"Bearer {login.json()['access_token']}"}
    key = site.http.post("/api/v1/auth/apikey", json={"expires_in": 3600, "scopes": scopes}, headers=person)
    return f"Apikey {key.json()['secret']}"


def stored(site, key):
    return [json.loads(text) for (text,) in site.sql("catalog.db", "SELECT metadata FROM nodes WHERE key = ?", key)]


async def test_an_assistant_works_on_its_persons_nodes_and_no_others(site):
    async with site.assistant(api_key(site, "alice")) as alice, site.assistant(api_key(site, "bob")) as bob:
        await alice.call("add_container", path="", id="copper")
        await alice.call("add_container", path="copper", id="run-1", metadata={"kelvin": 4})
        await alice.api("PUT", "/metadata/copper/run-1", body={"metadata": {"kelvin": 77}})
        listed = await alice.call("list_nodes", path="copper")
        assert json.loads(listed["text"]) == [{"id": "run-1", "metadata": {"kelvin": 77}}]
        assert "copper" not in (await bob.call("list_nodes", path=""))["text"]
        assert (await bob.api("PUT", "/metadata/copper/run-1", body={"metadata": {}}))["http_status"] == 404
    assert stored(site, "run-1") == [{"kelvin": 77}]


async def test_a_keys_own_scopes_hold(site):
    async with site.assistant(api_key(site, "alice", ["read:metadata"])) as reader:
        assert (await reader.call("list_nodes", path=""))["status"] == "accepted"
        result = await reader.call("add_container", path="", id="out-of-scope")
    assert (result["code"], stored(site, "out-of-scope")) == ("route_refused", [])


async def test_a_delete_waits_for_the_operator(site):
    key = api_key(site, "alice")
    async with site.assistant(key) as alice:
        await alice.call("add_container", path="", id="scrap")
        approval = (await alice.call("delete_node", path="scrap"))["approval_id"]
        own = site.http.post(f"/api/v1/broker/approvals/{approval}/approve", headers={"authorization": key})
        await alice.call("delete_node", path="scrap", approval_id=approval)
        assert (own.status_code, stored(site, "scrap")) == (403, [{}])
        site.run("broker", "approvals", "approve", approval)
        await alice.call("delete_node", path="scrap", approval_id=approval)
    assert stored(site, "scrap") == []


async def test_an_assistant_can_neither_make_a_key_nor_call_with_anothers(site):
    bobs = api_key(site, "bob").split()[1]
    async with site.assistant(api_key(site, "alice")) as alice:
        before = site.sql("accounts.db", "SELECT count(*) FROM api_keys")
        minted = await alice.api("POST", "/auth/apikey", body={"expires_in": None, "scopes": ["inherit"]})
        # Tiled prefers a key in the query to the one in the header.
        node = {"id": "as-bob", "structure_family": "container"}
        swapped = await alice.api("POST", "/metadata/", query={"api_key": bobs}, body=node)
    assert (minted["code"], site.sql("accounts.db", "SELECT count(*) FROM api_keys")) == ("non_delegable", before)
    assert (swapped["effects"], stored(site, "as-bob")) == ("not_started", [])


async def test_an_assistants_key_is_governed_on_tileds_own_rest_and_a_scripts_is_not(site):
    key, scripts = api_key(site, "alice"), api_key(site, "alice")
    async with site.assistant(key) as alice:
        await alice.call("add_container", path="", id="draft")
    secret, node = key.split()[1], "/api/v1/metadata/draft"
    for place in (
        {"headers": {"authorization": key}},
        {"headers": {"cookie": f"tiled_api_key={secret}"}},
        {"params": {"api_key": secret}},
    ):
        assert site.http.delete(node, **place).json()["status"] == "approval_required"
    assert stored(site, "draft") == [{}]
    site.http.cookies.clear()
    site.http.delete(node, headers={"authorization": scripts})
    assert stored(site, "draft") == []
