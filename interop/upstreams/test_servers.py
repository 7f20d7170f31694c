"""The official npm servers, a FastMCP server and a hub, through the broker, by the SDK's client."""

import base64
import json
import os
from contextlib import AsyncExitStack
from functools import partial

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from broker.store import events
from interop.node import installed
from interop.upstreams.standing import HERE, contents, running, standing
from product_api import accounts
from product_api.app import create_app
from product_api.database import open_session
from product_api.seed import seed
from tests.support import bearer, eventually, listening, over_tcp, serving


@pytest.fixture
async def world(tmp_path):
    async with AsyncExitStack() as stack:
        world = await stack.enter_async_context(standing(tmp_path))
        broker = create_app(tmp_path, policies=HERE / "policies")
        world.url = await stack.enter_async_context(serving(broker))
        await world.give_secrets(broker)
        engine = broker.product.state.engine
        member = seed(engine)["member"]
        with open_session(engine) as db, db.begin():
            session = accounts.start_session(db, member)
        world.person = await stack.enter_async_context(over_tcp(world.url))
        world.person.headers.update(bearer(session))
        abilities = ["read", "write", "files", "wiki", "chat"]
        minted = await world.person.post("/v1/broker/tokens", json={"name": "interop", "abilities": abilities})
        world.token, world.broker = minted.json()["token"], broker
        yield world


def connect(url, token, mode):
    http = httpx2.AsyncClient(headers=bearer(token), trust_env=False, timeout=120)
    return Client(streamable_http_client(f"{url}/v1/mcp", http_client=http), mode=mode)


def outcome(result):
    return result.meta["broker/outcome"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_each_source_works_with_approvals_the_ledger_and_audit(world, mode):
    async def approved(name, arguments):
        asked = outcome(await client.call_tool(name, arguments))
        assert asked["status"] == "approval_required"
        assert "new.txt" not in contents(world.files) and not world.hub.calls
        (await world.person.post(f"/v1/broker/approvals/{asked['approval_id']}/approve")).raise_for_status()
        return {**arguments, "approval_id": asked["approval_id"]}

    async with connect(world.url, world.token, mode) as client:
        listed = {tool.name for tool in (await client.list_tools()).tools}
        assert {"files__write_file", "everything__echo"} <= listed and "wiki__read_page" not in listed
        found = await client.call_tool("search_api", {"query": "add text to a wiki page"})
        assert json.loads(found.content[0].text)["results"][0]["name"] == "wiki__append_to_page"

        writes = {
            "files__write_file": await approved("files__write_file", {"path": "new.txt", "content": "New"}),
            "hub__post": await approved("hub__post", {"text": "Hello"}),
            "wiki__append_to_page": {"org": "acme", "title": "plan", "text": " Soon.", "idempotency_key": "once"},
        }
        for name, arguments in writes.items():
            first, again = [outcome(await client.call_tool(name, arguments)) for _ in range(2)]
            assert (first["status"], again["replayed"], again["operation_id"]) == (
                "accepted",
                True,
                first["operation_id"],
            )
            operation = await client.call_tool("get_operation", {"operation_id": first["operation_id"]})
            assert json.loads(operation.content[0].text)["effects"] == "completed"
        assert contents(world.files)["new.txt"] == "New"
        assert contents(world.pages)["acme-plan"] == "Ship the exporter. Soon."
        assert world.hub.calls == [("post", {"text": "Hello"})]

        missing = await client.call_tool("wiki__read_page", {"org": "acme", "title": "none"})
        assert (outcome(missing)["status"], missing.content[0].text) == ("failed", "There is no page none.")
        outside = await client.call_tool("files__read_text_file", {"path": "../pages/globex-plan"})
        assert outside.is_error and "Access denied" in outside.content[0].text
        await check_everything(client, "everything")
        env = json.loads((await client.call_tool("everything__get-env", {})).content[0].text)
        assert env.keys() == {"PATH", "GREETING"}

    recorded = {(event.tool, event.route, event.status) for event in await audit_of(world.broker)}
    for name in writes:
        assert (name, f"POST /v1/broker/tools/{name.replace('__', '/')}", "accepted") in recorded


async def audit_of(broker):
    await broker.services.audit.flush()
    return await broker.database.read(partial(events.find, limit=1000))


async def check_everything(client, source):
    image = await client.call_tool(f"{source}__get-tiny-image", {})
    assert [block.type for block in image.content] == ["text", "image", "text"]
    assert base64.b64decode(image.content[1].data).startswith(b"\x89PNG")
    links = await client.call_tool(f"{source}__get-resource-links", {"count": 2})
    assert [block.type for block in links.content].count("resource_link") == 2
    embedded = await client.call_tool(f"{source}__get-resource-reference", {"resourceType": "Blob"})
    assert any(block.type == "resource" and block.resource.blob for block in embedded.content)
    weather = await client.call_tool(f"{source}__get-structured-content", {"location": "Chicago"})
    assert "temperature" in weather.structured_content


async def test_the_everything_server_works_over_http_too(mount, notes, clock, callers):
    sock, url = listening()
    sock.close()
    env = {"PATH": os.environ["PATH"], "PORT": url.rpartition(":")[2]}
    with running([installed(HERE) / "mcp-server-everything", "streamableHttp"], env=env):
        settings = f"upstreams: {{web: {{url: '{url}/mcp', expose: all}}}}"
        wire = await mount(
            notes.app, "POST /v1/broker/tools/web/*: {subjects: all, base: read}", "", settings, tcp=True
        )

        async def listed():
            clock.now += 3
            return "web__echo" in await wire.tools()

        await eventually(listed, 120)
        async with connect(str(wire.http.base_url), "alice", "auto") as client:
            await check_everything(client, "web")
