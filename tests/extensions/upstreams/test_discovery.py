import asyncio
import subprocess
import sys
import threading

import pytest

from broker.extensions.upstreams.definition import Definition
from tests.extensions.upstreams.conftest import RULES
from tests.extensions.upstreams.servers import Upstream, tool
from tests.support import eventually, listening

pytestmark = pytest.mark.slow

BOTH = ["up__look", "up__post"]
OTHER = "POST /v1/broker/tools/other/*: {subjects: all}\n"
HELLO = {"text": "hello"}


async def test_a_list_is_fetched_lazily_once_for_many_callers_and_again_after_its_ttl(federate, kind, up, names, clock):
    wire = await federate(kind)
    await wire.tools()
    assert up.fetches == 0
    assert await asyncio.gather(*(names(wire) for _ in range(30))) == [BOTH] * 30
    up.tools = [up.tools[0], tool("new")]
    clock.now += 25
    assert (await wire.call("up__look", HELLO)).outcome["status"] == "accepted"
    assert (await names(wire), up.fetches) == (BOTH, 1)
    clock.now += 10
    assert (await names(wire), up.fetches) == (["up__look", "up__new"], 2)


async def test_pages_are_followed(federate, kind, up, names):
    up.tools, up.page_size = [tool(f"t{n}") for n in range(7)], 2
    assert await names(await federate(kind)) == [f"up__t{n}" for n in range(7)]


async def test_a_caller_who_leaves_does_not_end_the_fetch_for_the_others(federate, up, names):
    wire, go = await federate(), asyncio.Event()
    up.listing = go.wait
    first, second = asyncio.create_task(names(wire)), asyncio.create_task(names(wire))
    await eventually(lambda: up.fetches)
    first.cancel()
    go.set()
    assert (await second, up.fetches) == (BOTH, 1)


@pytest.mark.parametrize(("elapsed", "effects"), [(0, "none"), (31, "not_started")])
async def test_a_tool_that_has_gone_is_refused(federate, kind, up, names, clock, elapsed, effects):
    wire = await federate(kind)
    await names(wire)
    del up.tools[1]
    clock.now += elapsed
    assert (await wire.call("up__post", HELLO)).verdict == ("refused", effects, "unknown_tool")
    assert (up.calls, await names(wire)) == ([], ["up__look"])


@pytest.mark.parametrize("trouble", ["dead", "dead-mcp", "no-program", "slow", "many", "large", "endless", "not-a-hub"])
async def test_a_source_in_trouble_costs_only_its_own_tools(federate, serve, names, trouble):
    other = Upstream()
    spec = await serve(other)
    if trouble.startswith("dead"):
        sock, url = listening()
        sock.close()
        spec = {"hub" if trouble == "dead" else "url": url}
    elif trouble == "no-program":
        spec = {"command": ["no-such-program"]}
    elif trouble == "slow":
        other.listing, spec = asyncio.Event().wait, spec | {"wait": "50ms", "timeout": "300ms"}
    elif trouble == "many":
        spec |= {"max_tools": 1}
    elif trouble == "large":
        other.tools, other.page_size = [tool(f"t{n}", "x" * 9000) for n in range(20)], 1
    elif trouble == "endless":
        other.page_size = 0
    else:
        spec = await serve(other, "modern")
        spec = {"hub": spec["url"]}
    wire = await federate(rules=RULES + OTHER, others={"other": spec}, limits={"response_bytes": 100_000})
    assert await names(wire, sources=["up", "other"]) == BOTH
    assert (await wire.call("other__post", HELLO)).verdict == ("unavailable", "not_started", "upstream_unavailable")
    assert (await wire.call("up__post", HELLO)).verdict == ("accepted", "completed", "ok")
    assert other.calls == []


async def test_a_source_that_failed_is_left_alone_briefly_and_then_comes_back(federate, up, names, clock):
    async def fail():
        raise RuntimeError

    wire, up.listing = await federate(), fail
    assert [await names(wire) for _ in range(3)] == [[], [], []]
    assert up.fetches == 1
    up.listing = None
    clock.now += 3
    assert await names(wire) == BOTH


def nested(levels):
    return {"type": "object", "properties": {"a": nested(levels - 1)}} if levels else {}


def doubling(steps, wrap=dict):
    chain = {str(n): wrap({"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2}) for n in range(steps)}
    return {"type": "object", "properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": chain | {str(steps): {}}}


async def test_a_tool_that_cannot_be_used_safely_is_left_out_alone(federate, serve, up, names):
    host = Upstream()
    remote = {"type": "object", "properties": {"a": {"$ref": (await serve(host))["hub"] + "/tools"}}}
    tree = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}
    up.tools += [
        tool("remote", schema=remote),
        tool("remote_output", outputSchema=remote),
        tool("loop", schema={"$ref": "#"}),
        tool("doubling", schema=doubling(60)),
        tool("doubling_below", outputSchema=doubling(60, lambda twice: {"properties": {"a": twice}})),
        tool("deep", schema=nested(30)),
        tool("huge", schema={"type": "object", "description": "x" * 300_000}),
        tool("array", schema={"type": "array"}),
        tool("broken", schema={"type": "object", "required": ["a"], "allOf": 3}),
        tool("twice"),
        tool("twice", "Another."),
        tool("../escape"),
        tool("*"),
        {"name": 3},
        "text",
        tool("tree", schema=tree),
    ]
    wire = await federate()
    assert await names(wire) == [*BOTH, "up__tree"]
    assert (await wire.call("up__remote", {"a": 1})).verdict == ("refused", "not_started", "unknown_tool")
    assert (host.fetches, up.calls) == (0, [])


async def test_names_are_legal_and_distinct_and_no_other_tool_changes_them(federate, serve, up, names, clock):
    odd = ["a.b", "a/b", "a b", "größe", "100%", "x" * 100, "x" * 101]
    up.tools = [tool(name) for name in odd]
    other = Upstream()
    wire = await federate(rules=RULES + OTHER, others={"other": await serve(other)})
    before = await names(wire)
    for name in before:
        assert len(name) <= 64 and name.isascii() and name.replace("-", "_").isidentifier()
        await wire.call(name, HELLO)
    assert sorted(name for name, _ in up.calls) == sorted(odd)
    up.tools = other.tools = [*up.tools, tool("a_b")]
    clock.now += 31
    after = await names(wire, sources=["up", "other"])
    assert set(before) < set(after) and len(set(after)) == 16


async def test_descriptors_cover_every_source_and_only_what_the_actor_may_call(federate, up, callers, names):
    async def count(api, words: str):
        """Count words."""

    up.tools[0]["outputSchema"] = {"type": "object"}
    rules = RULES.replace("*: {subjects: all}", "*: {subjects: [alice]}")
    wire = await federate(rules=rules, prepare=lambda broker: broker.tool(count, base="read"))
    found = {each.name: each for each in await wire.broker.descriptors(callers["alice"])}
    sources = {"add_note": "product", "count": "python", "get_operation": "broker", "up__post": "up"}
    assert {name: found[name].source for name in sources} == sources
    assert list(found["up__post"].input_schema["properties"]) == ["text"]
    assert (found["up__look"].description, found["up__look"].output_schema) == (
        "Look up a wiki page.",
        {"type": "object"},
    )
    assert await names(wire, "reader") == await names(wire, "bob") == ["up__look"]
    assert await names(wire, "reader", ["product"]) == ["get_note", "list_notes"]
    with pytest.raises(ValueError, match="did you mean up"):
        await names(wire, sources=["upp"])


async def test_replicas_agree_on_the_version_which_changes_only_with_the_tools(federate, serve, up, callers, clock):
    spec = await serve(up)
    one, two = await federate(None, **spec), await federate(None, **spec)

    async def version(wire, token="alice"):
        clock.now += 31
        return (await wire.broker.descriptors(callers[token])).version

    first = await version(one)
    up.tools.reverse()
    assert (
        first == await version(one) == await version(two) == await version(one, "bob") != await version(one, "reader")
    )
    up.tools[0] = tool("post", "Post it, changed.")
    assert first != await version(one)


async def test_only_exposed_tools_are_listed_and_search_finds_the_rest(federate, up, clock):
    async def search(query, **options):
        return (await wire.call("search_api", {"query": query}, **options)).json()["results"]

    wire = await federate(expose=["look", "later"])
    assert [name for name in await wire.tools() if name.startswith("up__")] == ["up__look"]
    hit = (await search("post a message to the channel"))[0]
    assert (hit["name"], hit["path"]) == ("up__post", "/v1/broker/tools/up/post")
    assert "up__post" not in [hit["name"] for hit in await search("post a message to the channel", token="reader")]
    up.tools = [tool("later", "Forecast the weather.")]
    clock.now += 31
    assert [hit["name"] for hit in await search("weather channel")] == ["up__later"]
    assert [name for name in await wire.tools() if name.startswith("up__")] == ["up__later"]
    assert not [name for name in await wire.tools(token="reader") if name.startswith("up__")]


def test_the_mcp_client_is_not_imported_without_an_mcp_upstream():
    probe = "import sys, broker.extensions.upstreams.extension; sys.exit('mcp.client' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


@pytest.mark.parametrize("era", ["modern", "handshake"])
async def test_a_malformed_entry_costs_an_mcp_server_no_other_tool(federate, up, names, era):
    async def spoil(context, call_next):
        result = await call_next(context)
        if context.method == "tools/list":
            unsendable = {"type": "object", "properties": {"a": {"type": "string", "x-mcp-header": "a b"}}}
            result["tools"] += ["text", {"name": 3}, tool("array", schema={"type": "array"})]
            result["tools"] += [tool("header", schema=unsendable)] if era == "modern" else []
        return result

    server = up.server()
    server.middleware.append(spoil)
    up.server = lambda: server
    assert await names(await federate(era)) == BOTH


async def test_a_list_that_is_slow_to_read_holds_up_no_search(federate, up, names, monkeypatch):
    read, reading, go = Definition.of, threading.Event(), threading.Event()
    monkeypatch.setattr(Definition, "of", lambda *given: reading.set() or (go.wait(30) and read(*given)))
    wire = await federate(wait="1s")
    assert await names(wire) == []
    await eventually(reading.is_set)
    assert await names(wire) == [] and not wire.broker.extensions["upstreams"].api["up"].discovery.in_date()
    go.set()
    assert await eventually(lambda: names(wire)) == BOTH
