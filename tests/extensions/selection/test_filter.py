import pytest

from broker import Hit, PolicyError, SelectionError, UnknownTool
from tests.extensions.selection.support import ALICE, READER, definition

BY_MODEL = "selection: {ranker: model, ranking_model: m, allow: {m: [product]}}"


class Backwards:
    """A host's ranker, and a careless one: it ignores what is eligible."""

    async def index(self, entries):
        self.size = len(entries)
        return self

    async def search(self, query, *, eligible, limit, threshold):
        return [Hit(position, 1.0) for position in reversed(range(self.size))]


def names(found):
    return [each.name for each in found]


async def refusal(work):
    with pytest.raises(SelectionError) as caught:
        await work
    return caught.value.outcome


async def test_it_ranks_across_sources_and_calls_nothing(routed, hub, notes):
    wire = await routed(hub=hub)
    best = (await wire.broker.filter_tools("forecast for a city", authorization=ALICE))[0]
    assert (best.name, best.source, best.input_schema["required"]) == ("hub__weather", "hub", ["city"])
    assert (await wire.call("filter_tools", {"query": "forecast for a city"})).json()["results"][0] == best.wire()
    assert hub.calls == notes.writes == []
    called = await wire.broker.call(best.name, {"city": "Oslo"}, authorization=ALICE, expected_snapshot=best.snapshot)
    assert called.outcome.ok


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"limit": 1}, ["delete_note"]),
        ({"limit": 1, "authorization": READER}, ["get_note"]),
        ({"tools": ["add_note", "call_api", "gone"]}, ["add_note"]),
        ({"sources": ["python"]}, []),
        ({"sources": []}, []),
        ({"threshold": 0.999}, []),
    ],
)
async def test_the_scope_is_narrowed_before_the_limit(routed, options, expected):
    broker = (await routed()).broker
    assert names(await broker.filter_tools("delete a note by id", **{"authorization": ALICE} | options)) == expected


async def test_a_tool_with_no_rule_is_not_eligible(routed, hub):
    assert await (await routed(hub=hub, rule=None)).broker.filter_tools("forecast", authorization=ALICE) == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"query": ""}, "`query`"),
        ({"query": "x" * 9000}, "`query`"),
        ({"limit": 0}, "`limit`"),
        ({"threshold": 2}, "`threshold`"),
        ({"sources": ["prodcut"]}, "did you mean product"),
        ({"definitions": [{"description": "nameless"}]}, "`definitions[0].name` is required"),
        ({"definitions": [{"name": "a"}, {"name": "a"}]}, "one name"),
        ({"authorization": "Bearer nobody"}, "credential"),
    ],
)
async def test_bad_input_names_its_cause(routed, options, said):
    broker = (await routed()).broker
    assert said in (await refusal(broker.filter_tools(**{"query": "note", "authorization": ALICE} | options))).detail


async def test_raw_definitions_are_ranked_and_stay_uncallable(routed):
    wire = await routed()
    raw = [
        definition("shred", "Shred a note.") | {"snapshot": "forged", "source": "product"},
        definition("b", "Other."),
    ]
    [found] = await wire.broker.filter_tools("shred a note", authorization=ALICE, definitions=raw)
    assert (found.name, found.source, found.snapshot) == ("shred", "definitions", None)
    mixed = await wire.broker.filter_tools("shred a note", authorization=READER, definitions=raw, sources=["product"])
    assert names(mixed)[0] == "shred" and set(names(mixed)[1:]) == {"get_note", "list_notes"}
    with pytest.raises(UnknownTool):
        await wire.broker.call("shred", authorization=ALICE)
    assert (await wire.call("filter_tools", {"query": "a", "definitions": raw})).verdict[2] == "invalid_arguments"


async def test_a_hosts_ranker_orders_but_cannot_widen(routed):
    broker = (await routed(f"selection: {{ranker: '{__name__}:Backwards'}}")).broker
    assert names(await broker.filter_tools("x", authorization=READER, limit=2)) == ["list_notes", "get_operation"]


async def test_a_model_ranks_only_what_the_caller_and_it_may_see(routed, model, hub):
    wire = await routed(BY_MODEL, hub=hub)
    assert (await refusal(wire.broker.filter_tools("x", authorization=ALICE))).code == "model_denied"
    raw = [definition("a", "A.")]
    assert (await refusal(wire.broker.filter_tools("x", authorization=ALICE, definitions=raw))).code == "model_denied"
    assert (await wire.call("search_api", {"query": "note"})).json()["results"] and model.questions == []
    model.script = [{"tools": ["list_notes", "list_notes", "get_note"]}, {"tools": ["pay"]}, lambda: 1 / 0]

    def ask():
        return wire.broker.filter_tools("note", authorization=READER, sources=["product"])

    assert [(each.name, each.score) for each in await ask()] == [("list_notes", 1), ("get_note", 0.5)]
    assert "add_note" not in model.questions[0].data
    assert [(await refusal(ask())).code for _ in range(2)] == ["unknown_tool_selected", "model_failed"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("{ranker: bm26}", "must be one of"),
        ("{ranker: 'no.such:thing'}", "cannot be imported"),
        ("{ranker: 'json:loads'}", "is no ranker"),
        ("{ranker: model}", "go together"),
        ("{routing: {default: mm}}", "did you mean m"),
        ("{routing: {sources: {prodcut: m}}}", "did you mean product"),
        ("{models: {a: {provider: openai, model: x, api_key: sk}}}", "unknown key `api_key`"),
    ],
)
async def test_a_wrong_setting_stops_start_up(routed, settings, said):
    with pytest.raises(PolicyError, match=said):
        await routed(f"selection: {settings}")


async def test_a_hosts_ranker_cannot_widen_search_api(routed):
    wire = await routed(f"selection: {{ranker: '{__name__}:Backwards'}}")
    found = (await wire.call("search_api", {"query": "x", "limit": 20}, token="reader")).json()["results"]
    assert "list_notes" in (shown := {each["name"] for each in found}) and not shown & {"add_note", "call_api"}
