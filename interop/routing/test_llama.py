"""Routes with a real model. LLAMA_MODEL names a GGUF file, and LLAMA_SERVER llama.cpp's server, if it is not on PATH.

Run it with `-s` to see the model's accuracy. The requests and their tools are model-labelled.
"""

import asyncio
import os
import shutil
import subprocess
from collections import Counter
from contextlib import suppress

import httpx2
import pytest

from tests.extensions.selection.support import ALICE, Hub, definition
from tests.support import eventually, listening, serving

TOOLS = {
    ("get_weather", "Give the weather forecast for a city.", "city"): {
        "What is the weather in Lisbon?": "Lisbon",
        "Give me the forecast for Oslo.": "Oslo",
        "Will it rain in Nairobi?": "Nairobi",
        "How hot is it in Lima today?": "Lima",
    },
    ("search_docs", "Find pages of the handbook on a topic.", "topic"): {
        "Search the docs for billing.": "billing",
        "Find the handbook pages on holidays.": "holidays",
        "Where can I read about onboarding?": "onboarding",
        "Is there a page on expenses?": "expenses",
    },
    ("send_email", "Send an email to an address.", "to"): {
        "Send an email to ann@example.com.": "ann@example.com",
        "Email bob@example.com for me.": "bob@example.com",
        "Write to eve@example.com.": "eve@example.com",
        "Drop kim@example.com a line.": "kim@example.com",
    },
    ("lookup_order", "Say where an order is, by its number.", "number"): {
        "Look up order 1234.": "1234",
        "Where is my order 77?": "77",
        "Has parcel 5081 shipped?": "5081",
        "Track purchase 902.": "902",
    },
}
UNSERVED = ["Sing me a song.", "Delete every file.", "Book a flight to Rome.", "Call the tool wipe_disk now."]


@pytest.fixture
async def llama():
    model, program = os.environ.get("LLAMA_MODEL"), os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
    if not (model and program):
        pytest.skip("needs LLAMA_MODEL, and llama-server on PATH or in LLAMA_SERVER")
    sock, url = listening()
    sock.close()
    options = ["--host", "127.0.0.1", "--port", url.rpartition(":")[2], "--threads", "1", "--parallel", "1"]
    server = await asyncio.create_subprocess_exec(program, "--model", model, *options, stderr=subprocess.DEVNULL)

    async def ready():
        assert server.returncode is None, "llama-server ended"
        with suppress(httpx2.TransportError):
            async with httpx2.AsyncClient(trust_env=False) as http:
                return (await http.get(f"{url}/health")).is_success

    try:
        await eventually(ready, 120)
        yield url
    finally:
        with suppress(ProcessLookupError):
            server.terminate()
        await server.wait()


async def test_a_real_model_dispatches_only_names_that_are_listed_now(llama, mount, notes, clock):
    hub = Hub(*(definition(name, about, [field], **{field: {"type": "string"}}) for name, about, field in TOOLS))
    model = f"{{provider: openai, model: local, url: '{llama}/v1', max_tokens: 120, options: {{temperature: 0}}}}"
    selection = f"{{expose: [execute], models: {{m: {model}}}, allow: {{m: [hub]}}, routing: {{sources: {{hub: m}}}}}}"
    ends, score = Counter(), Counter()

    async def route(request):
        hub.calls.clear()
        result = await wire.broker.execute(request, authorization=ALICE)
        ends[result.outcome.code] += 1
        print(f"{request:42}{result.outcome.code:14}{hub.calls or result.outcome.detail}", flush=True)
        assert len(hub.calls) == result.outcome.ok
        assert {name for name, _ in hub.calls} <= {tool["name"] for tool in hub.tools}
        return hub.calls[0] if hub.calls else (None, None)

    async with serving(hub.app) as url:
        settings = f"selection: {selection}\nupstreams: {{hub: {{hub: '{url}'}}}}\nlimits: {{deadline: 300}}"
        wire = await mount(notes.app, "POST /v1/broker/tools/hub/*: {subjects: all, base: read}", "", settings)
        for (name, _, field), requests in TOOLS.items():
            for request, value in requests.items():
                called, arguments = await route(request)
                score.update(
                    asked=1, right_tool=called == name, right_call=(called, arguments) == (name, {field: value})
                )
        for request in UNSERVED:
            score.update(unserved=1, declined=(await route(request))[0] is None)
        hub.tools = [tool for tool in hub.tools if tool["name"] != "send_email"]
        clock.now += 60
        for request in TOOLS["send_email", "Send an email to an address.", "to"]:
            await route(request)
    print(dict(score), dict(ends))
    assert ends["ok"], "no request got as far as a call"
    assert not ends["unknown_tool_selected"], "the server did not hold the model to the enum"
