import json
from urllib.parse import quote

import pytest

from broker.store.vault import new_key
from tests.extensions.selection.support import ALICE, KEY, FakeAnthropic, FakeOpenAI, choose, fill, verdict
from tests.support import serving

pytestmark = pytest.mark.slow

FAILED = "unavailable", "not_started", "model_failed"


@pytest.fixture(params=["anthropic", "openai"])
async def api(request, routed, monkeypatch):
    """A fake provider. `start` gives a broker whose model it is."""
    api = FakeAnthropic() if request.param == "anthropic" else FakeOpenAI()
    monkeypatch.setenv("ROUTER_KEY", KEY)

    async def start(key="key_env: ROUTER_KEY", more=""):
        spec = f"{{provider: {request.param}, model: small, url: '{api.url}', {key}}}"
        settings = f"selection: {{models: {{m: {spec}}}, allow: {{m: all}}, routing: {{default: m}}, {more}}}"
        return (await routed(settings + "\nlimits: {deadline: 120}", models={})).broker

    async with serving(api.app) as url:
        api.url, api.start = url + api.base, start
        yield api


async def test_a_request_is_routed_by_an_enum_that_the_provider_enforces(api, notes):
    api.script = [choose("pay"), fill(to="bob", amount="5 euros"), fill(amount=5), choose("add_note"), fill(text="x")]
    broker = await api.start()
    assert (await broker.execute("pay bob 5", authorization=ALICE)).proposal.arguments == {"to": "bob", "amount": 5}
    assert (await broker.execute("add x", authorization=ALICE, tools=["add_note", "get_note"])).outcome.ok
    assert api.schema(api.requests[3][1])["properties"]["tool"]["enum"] == ["add_note", "get_note"]
    assert [each["text"] for each in notes.writes] == ["x"]
    assert not any("alice" in f"{headers} {body}" for headers, body in api.requests)


async def test_it_can_rank(api):
    api.script = [{"tools": ["pay", "add_note"]}]
    broker = await api.start(more="ranker: model, ranking_model: m")
    assert [each.name for each in await broker.filter_tools("settle up", authorization=ALICE)] == ["pay", "add_note"]


async def test_a_failure_is_not_retried_or_quoted(api, notes, caplog):
    broker, call = await api.start(), json.dumps(choose("add_note"))
    for count, step in enumerate([429, 500, 529, (call, api.cut), (call, api.declined), ("", api.finished)], 1):
        api.script = [step, fill(text="x")]
        result = await broker.execute("add x", authorization=ALICE)
        assert (verdict(result), len(api.requests), len(api.script)) == (FAILED, count, 1)
        assert KEY not in json.dumps(result.content) + caplog.text
    assert notes.writes == []


async def test_a_name_outside_the_enum_is_caught_anyway(api, notes):
    api.script = [(json.dumps(choose("add_note")), api.finished), fill(text="x")]
    result = await (await api.start()).execute("add x", authorization=ALICE, tools=["get_note"])
    assert verdict(result)[2] == "unknown_tool_selected" and notes.writes == []


async def test_the_providers_own_key_goes_to_no_other_address(api, monkeypatch):
    for variable in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, KEY)
    assert verdict(await (await api.start(key="max_tokens: 9")).execute("add x", authorization=ALICE)) == FAILED
    assert KEY not in str(api.requests[0])


async def test_a_missing_key_is_named(api):
    result = await (await api.start(key="key_env: NO_SUCH_KEY")).execute("add x", authorization=ALICE)
    assert "NO_SUCH_KEY" in result.outcome.detail and api.requests == []


async def test_a_key_in_the_vault_goes_only_where_it_is_bound(api, monkeypatch):
    monkeypatch.setenv("BROKER_VAULT_KEY", new_key())
    broker, api.script = await api.start(key="secret: router"), [choose("list_notes"), fill()]
    await broker.vault.set("router", KEY, bound={"model:m": api.url + "/elsewhere"})
    assert verdict(await broker.execute("list", authorization=ALICE))[2] == "destination_denied" and api.requests == []
    await broker.vault.set("router", KEY, bound={"model:m": api.url})
    assert (await broker.execute("list", authorization=ALICE)).json()[0]["text"] == "first"


@pytest.mark.parametrize("key", ["key_env: ROUTER_KEY", "max_tokens: 9"])
async def test_another_address_gets_nothing_from_the_environment(api, monkeypatch, key):
    names = "Authorization", "X-Api-Key", "X-Gateway", "User-Agent", "Cookie", "Anthropic-Version"
    for provider in "ANTHROPIC", "OPENAI":
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "\n".join(f"{name}: private" for name in names))
        for variable in "API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WORKSPACE_ID":
            monkeypatch.setenv(f"{provider}_{variable}", "private")
    api.script = [choose("list_notes"), fill()]
    result = await (await api.start(key=key)).execute("list", authorization=ALICE)
    assert api.requests and "private" not in str(api.requests)
    assert result.outcome.ok == ("ROUTER_KEY" in key)


async def test_no_model_is_sent_the_callers_credential(api, callers, notes):
    token = "a/long+token-of-alices"
    callers[token], api.script = callers["alice"], [{"tools": ["pay"]}]
    broker = await api.start(more="ranker: model, ranking_model: m")
    for spelling in token, quote(token, safe=""):
        result = await broker.execute(f"add a note that says {spelling}", authorization=f"Bearer {token}")
        assert verdict(result) == ("refused", "not_started", "invalid_arguments")
    assert [each.name for each in await broker.filter_tools(f"pay {token}", authorization=f"Bearer {token}")] == ["pay"]
    assert "token-of" not in str(api.requests) and notes.writes == []
