import asyncio
import json

import pytest

from tests.cli.running import broker
from tests.extensions.selection.support import FakeOpenAI, choose, definition, fill
from tests.support import serving

pytestmark = pytest.mark.slow


async def run(*arguments, **options):
    return await asyncio.to_thread(broker, *arguments, **options)


async def test_the_commands_reach_a_running_broker(routed, model, notes):
    wire = await routed(tcp=True)
    to = ("--url", str(wire.http.base_url.join("/v1/mcp")), "--token", "alice")
    listed = await run("filter-tools", "add a note", "--limit", 1, *to)
    assert [line.split()[1] for line in listed.stdout.splitlines()] == ["tool", "add_note"]
    model.script = [choose("add_note"), fill(text="milk"), choose("add_note", "no_match")]
    done, unmatched = [await run("execute", request, *to) for request in ("note down milk", "sing")]
    assert (done.returncode, unmatched.returncode) == (0, 1) and "no_match" in unmatched.stdout
    assert [each["text"] for each in notes.writes] == ["milk"]


async def test_a_file_of_definitions_is_ranked_with_no_broker(tmp_path):
    tools = [definition("weather", "Give the forecast."), definition("mail", "Send an email.")]
    (tmp_path / "tools.json").write_text(json.dumps({"tools": tools}))
    done = await run("filter-tools", "send it", "--definitions", "tools.json", "--json", cwd=tmp_path)
    assert [each["name"] for each in json.loads(done.stdout)] == ["mail"]


async def test_the_demo_routes_by_rank_and_says_so():
    said = (await run("demo-router")).stdout
    assert said.count("routes by rank") == said.count("Routed to hub__get_weather") == 2
    assert "- hub__send_email" in said and "+ hub__lookup_order" in said
    assert "Caught UnknownToolSelectedError: hub__send_email" in said and "called for: nothing" in said


async def test_the_demo_rebuilds_a_models_enum():
    api = FakeOpenAI()
    api.script, api.refusal = [choose("hub__get_weather"), fill(city="Lisbon")] * 2, lambda *_: None
    async with serving(api.app) as url:
        said = (await run("demo-router", "--provider", "openai", "--model", "small", "--url", f"{url}/v1")).stdout
    enums = [api.schema(body)["properties"]["tool"]["enum"] for _, body in api.requests[::2]]
    assert ["hub__send_email" in enum for enum in enums] == [True, False]
    assert "called for: get_weather, get_weather." in said
