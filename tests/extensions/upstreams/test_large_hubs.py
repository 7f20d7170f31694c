"""A search reads only what it needs of a hub's tools, and reads it once."""

import pytest

from broker.extensions.upstreams import definition
from broker.tools.ranking import lexical
from tests.extensions.upstreams.servers import tool

pytestmark = pytest.mark.slow


def record_calls(monkeypatch, owner, name):
    calls = []
    original = getattr(owner, name)

    def recorded(*arguments, **options):
        calls.append(arguments)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, recorded)
    return calls


async def search(wire, query):
    return [hit["name"] for hit in (await wire.call("search_api", {"query": query})).json()["results"]]


async def test_a_search_compiles_only_its_hits_and_one_changed_tool_is_read_alone(federate, up, clock, monkeypatch):
    up.tools = [tool(f"t{n}", "Feed the lions.") for n in range(300)]
    compiled = record_calls(monkeypatch, definition, "from_schema")
    wire = await federate()
    assert len(await search(wire, "lions")) == len(compiled) == 5

    indexed = record_calls(monkeypatch, lexical._ColumnWriter, "of")
    read = record_calls(monkeypatch, lexical.Entry, "of")
    up.tools[150] = tool("t150", "Groom the zebras.")
    clock.now += 31
    assert await search(wire, "zebras") == ["up__t150"]
    assert [entry.description for _, entry in indexed] == ["Feed the lions.", "Groom the zebras."]
    assert (len(compiled), len(read)) == (6, 1)


@pytest.mark.parametrize("expose", [[], "all"])
async def test_a_tool_with_an_unusable_schema_is_never_offered_or_called(federate, up, caplog, expose):
    up.tools = [tool(f"bad{n}", "Zebras, zebras.", schema={"$ref": "#"}) for n in range(8)]
    up.tools.append(tool("good", "Groom the zebras, and feed the lions."))
    wire = await federate(expose=expose)
    refused = ("refused", "not_started", "unknown_tool")
    assert (await wire.call("up__bad0", {})).verdict == refused
    assert (await wire.api("POST", "/v1/broker/tools/up/bad1", body={})).verdict == refused
    assert "up__bad2" not in await search(wire, "up__bad2")
    assert await search(wire, "zebras") == ["up__good"]
    for query in "zebras", None:
        matches = await wire.broker.filter_tools(query, authorization="Bearer alice", sources=["up"], limit=1)
        assert [each.name for each in matches] == ["up__good"]
    assert not [name for name in await wire.tools() if "bad" in name]
    assert (up.calls, caplog.text.count("The tool 'bad7'")) == ([], 1)


async def test_a_long_page_is_read_whole_and_with_every_digit(federate, up, kind):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 2**70 + 1}}}
    up.tools = [tool(f"t{n}", "Feed the lions. " * 20) for n in range(500)]
    up.tools.append(tool("last", 'Groom the "zebras",\nZoë.', schema=schema))
    wire = await federate(kind)
    [found] = (await wire.call("search_api", {"query": "zebras"})).json()["results"]
    assert found["description"].startswith('Groom the "zebras",')
    assert found["inputSchema"]["properties"]["n"]["maximum"] == 2**70 + 1


async def test_long_and_short_pages_each_count_once(federate, up, kind):
    up.tools = [tool(f"t{n}", "Feed the lions. " * 20) for n in range(801)]
    up.page_size = 400
    wire = await federate(kind, max_tools=801)
    for name in ("up__t0", "up__t400", "up__t800"):
        assert await search(wire, name) == [name]
