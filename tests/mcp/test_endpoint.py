"""The endpoint speaks both eras with no session, and admits only delegated callers from allowed places."""

import json
from contextlib import AsyncExitStack
from importlib.metadata import version

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolResult, ListToolsResult
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS

from broker.mcp.handshake import INSTRUCTIONS
from tests.notes import ROUTES, TOOLS
from tests.support import HANDSHAKE, MODERN, bearer, in_process

CALL = {"name": "get_note", "arguments": {"id": 1}}


@pytest.mark.parametrize("mode", ["legacy", MODERN, "auto"])
async def test_the_sdks_client_lists_reads_and_writes(mount, notes, mode):
    wire = await mount(notes.app, ROUTES, TOOLS, tcp=True)
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=bearer("alice"), trust_env=False))
        transport = streamable_http_client(f"{wire.http.base_url}/v1/mcp", http_client=http)
        client = await stack.enter_async_context(Client(transport, mode=mode))
        assert "add_note" in [tool.name for tool in (await client.list_tools()).tools]
        added = await client.call_tool("add_note", {"text": "from the SDK"})
        assert (added.is_error, added.meta["broker/outcome"]["effects"]) == (False, "completed")
        assert [json.loads(added.content[0].text)] == notes.writes


@pytest.mark.parametrize("era", KNOWN_PROTOCOL_VERSIONS)
@pytest.mark.parametrize("path", ["/v1/mcp", "/v1/mcp/"])
async def test_a_call_needs_no_initialize_and_is_answered_as_json(wire, era, path):
    wire.path = path
    response = await wire.post("tools/call", CALL, era=era)
    assert (response.status_code, response.headers["content-type"]) == (200, "application/json; charset=utf-8")
    assert "first" in response.text and "mcp-session-id" not in response.headers


@pytest.mark.parametrize("token", [None, "invented", "alice_in_person", "service"])
@pytest.mark.parametrize("method", ["tools/call", "initialize"])
async def test_anything_but_a_delegated_credential_is_401_with_a_challenge(wire, notes, token, method):
    response = await wire.post(method, {"name": "add_note", "arguments": {"text": "x"}}, token=token, era=HANDSHAKE)
    assert (response.status_code, notes.writes) == (401, [])
    assert response.headers["www-authenticate"].startswith("Bearer")


@pytest.mark.parametrize(
    ("settings", "headers", "status"),
    [
        ("", {"host": "127.0.0.1:9", "origin": "http://localhost:6274"}, 200),
        ("", {"host": "rebound.example"}, 421),
        ("", {"host": "localhost.example"}, 421),
        ("", {"origin": "https://other.example"}, 403),
        ("", {"origin": "null"}, 403),
        ("url: https://app.example", {"host": "app.example", "origin": "https://app.example"}, 200),
        ("url: https://app.example", {"host": "app.example", "origin": "http://localhost:6274"}, 403),
        ("cors_origins: [https://ide.example]", {"origin": "https://ide.example"}, 200),
    ],
)
async def test_host_and_origin_are_checked(mount, notes, settings, headers, status):
    wire = await mount(notes.app, ROUTES, TOOLS, settings)
    response = await wire.post("tools/call", {"name": "add_note", "arguments": {"text": "x"}}, headers=headers)
    assert (response.status_code, len(notes.writes)) == (status, status == 200)


async def test_a_refused_host_is_logged_under_the_name_that_the_sdk_gives(wire, caplog):
    await wire.post("tools/list", headers={"host": "rebound.example"})
    assert [each.name for each in caplog.records if "Invalid Host" in each.message] == ["mcp.server.transport_security"]


async def test_the_list_shows_what_the_abilities_reach_with_true_hints(wire):
    tools = await wire.tools()
    assert list(tools) == sorted(tools) and all(tool["title"] and tool["description"] for tool in tools.values())
    hints = {name: (t["annotations"]["readOnlyHint"], t["annotations"]["destructiveHint"]) for name, t in tools.items()}
    expected = {"get_note": (True, False), "read_api": (True, False), "add_note": (False, False)}
    assert (expected | dict.fromkeys(["delete_note", "pay", "call_api"], (False, True))).items() <= hints.items()
    assert tools.keys() - await wire.tools(token="reader") == {"add_note", "delete_note", "pay"}
    assert (await wire.post("tools/list")).json()["result"]["cacheScope"] == "private"


async def test_a_hidden_tool_is_refused_by_the_gate(wire, notes):
    result = await wire.call("add_note", {"text": "x"}, token="reader")
    assert (result.outcome["code"], notes.writes) == ("missing_ability", [])


async def test_the_endpoint_cannot_be_reached_by_a_tool(mount):
    ran = []

    async def anything(scope, receive, send):
        ran.append(scope.get("path"))

    wire = await mount(anything, "POST /{path}: {}")
    assert (await wire.api("POST", "/mcp", body={})).outcome["code"] == "unlisted_route"
    assert "/v1/mcp" not in ran


def edits():
    """Changes to a well-formed call: of the message, and of its headers."""
    yield {}, {}
    yield from (({"id": id}, {}) for id in ("text", -1, 10**30, None, 1.5, True, [1]))
    yield from (({"jsonrpc": other}, {}) for other in ("1.0", None))
    yield from (({"params": params}, {}) for params in (None, [], {}, {"name": 1}))
    yield from (({"params+": more}, {}) for more in ({"arguments": []}, {"_meta": 1}, {"_meta": {}}, {"other": 1}))
    yield {"params+": {"name": "no_such_tool"}}, {"mcp-name": "no_such_tool"}
    yield {"method": "tools/list"}, {"mcp-method": "tools/list"}
    yield {"method": "tools/list", "params+": {"cursor": 1}}, {"mcp-method": "tools/list"}
    yield from (({}, {name: "other"}) for name in ("mcp-name", "mcp-method", "mcp-protocol-version"))
    yield from (({}, {"accept": accept}) for accept in ("*/*", "application/json", "text/event-stream"))
    yield {}, {"content-type": "text/plain"}


@pytest.mark.parametrize("era", KNOWN_PROTOCOL_VERSIONS)
async def test_answers_about_tools_are_those_that_the_sdks_own_server_gives(wire, era):
    listed, called = await wire.post("tools/list"), await wire.post("tools/call", CALL, era=HANDSHAKE)
    info = listed.json()["result"]["_meta"]["io.modelcontextprotocol/serverInfo"]

    async def list_tools(context, params):
        return ListToolsResult.model_validate({"tools": listed.json()["result"]["tools"]})

    async def call_tool(context, params):
        if params.name != "get_note":
            raise MCPError(code=-32602, message=f"Unknown tool: {params.name}")
        return CallToolResult.model_validate(called.json()["result"])

    server = Server(info["name"], version=info["version"], on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    well_formed = (await wire.post("tools/call", CALL, era=era)).request
    async with manager.run(), in_process(manager.handle_request) as reference:
        await compare(wire.http, reference, well_formed, edits())


HELLO = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "a client", "version": "1"}}
CONNECTING = [
    *(("initialize", HELLO | {"protocolVersion": asked}) for asked in (*KNOWN_PROTOCOL_VERSIONS, "1999-01-01", 1)),
    ("initialize", HELLO | {"capabilities": {"roots": {"listChanged": "often"}}}),
    ("logging/setLevel", {"level": "info"}),
    ("notifications/cancelled", {"requestId": 7}),
    *((method, {}) for method in ("server/discover", "ping", "notifications/initialized", "notifications/new", "new")),
    *((method, {}) for method in ("prompts/list", "resources/list", "resources/templates/list")),
]


@pytest.mark.parametrize("era", [KNOWN_PROTOCOL_VERSIONS[0], HANDSHAKE, MODERN])
async def test_answers_to_a_client_that_connects_are_those_that_the_sdks_own_server_gives(mount, notes, era):
    wire = await mount(notes.app, ROUTES, TOOLS, "name: Notes\ninstructions: Be brief.\nlimits: {rate: 10000/s}")

    async def list_tools(context, params):
        return ListToolsResult(tools=[])

    instructions = f"{INSTRUCTIONS}\nBe brief."
    server = Server("Notes", version=version("tool-broker"), instructions=instructions, on_list_tools=list_tools)
    server.extensions["io.modelcontextprotocol/tasks"] = {}
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run(), in_process(manager.handle_request) as reference:
        for method, params in CONNECTING:
            well_formed = (await wire.post(method, params, era=era)).request
            same_method = [(edit, headers) for edit, headers in edits() if "method" not in edit]
            await compare(wire.http, reference, well_formed, same_method, has_id="notifications/" not in method)
        for verb in ("GET", "DELETE", "PUT"):
            sent = {"accept": "text/event-stream", "mcp-protocol-version": era, **bearer("alice")}
            ours, theirs = [await http.request(verb, "/v1/mcp", headers=sent) for http in (wire.http, reference)]
            assert (ours.status_code, ours.headers["allow"]) == (theirs.status_code, theirs.headers["allow"])


async def compare(broker, reference, well_formed, changes, has_id=True):
    for edit, headers in changes:
        message = json.loads(well_formed.content)
        message["params"] |= edit.pop("params+", {})
        if not has_id:
            del message["id"]
        sent = {k: v for k, v in well_formed.headers.items() if k != "content-length"} | headers
        ours, theirs = [await http.post("/v1/mcp", json=message | edit, headers=sent) for http in (broker, reference)]
        assert ours.status_code == theirs.status_code, (message, edit, headers)
        if "json" in theirs.headers.get("content-type", "") and theirs.content:
            assert ours.json() == theirs.json(), (message, edit, headers)


@pytest.mark.parametrize(("method", "era"), [("tools/list", MODERN), ("server/discover", MODERN), ("ping", HANDSHAKE)])
async def test_a_request_with_no_accept_is_answered_as_json(wire, method, era):
    request = (await wire.post(method, era=era)).request
    del request.headers["accept"]
    response = await wire.http.send(request)
    assert (response.status_code, response.headers["content-type"]) == (200, "application/json; charset=utf-8")
    assert "result" in response.json()
