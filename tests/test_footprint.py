"""A broker at its defaults loads no large library that it does not use."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

UNUSED = {
    "alembic",
    "cryptography",
    "jinja2",
    "jose",
    "mako",
    "mcp",
    "numpy",
    "onnxruntime",
    "psycopg",
    "pygments",
    "rich",
    "typer",
}

# It runs in a process of its own, since other tests have imported everything.
HOST = """
import asyncio, sys, uuid
import httpx2
from starlette.responses import JSONResponse
from starlette.routing import Route, Router
from broker import Actor, Broker

async def notes(request):
    return JSONResponse({"text": "a note"})

async def use_as_clients_do(client):
    async def send(method, params, status=200, headers=None):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            message["id"] = 1
        reply = await client.post("http://localhost/v1/mcp", json=message, headers=headers)
        assert reply.status_code == status, reply.text
        return reply

    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a client", "version": "1"}}
    assert "serverInfo" in (await send("initialize", hello)).text
    await send("notifications/initialized", {}, 202)
    assert (await client.get("http://localhost/v1/mcp", headers={"accept": "text/event-stream"})).status_code == 405
    for method in "ping", "tools/list", "prompts/list", "resources/list", "resources/templates/list":
        await send(method, {})
    await send("notifications/cancelled", {"requestId": 1}, 202)

    prefix = "io.modelcontextprotocol"
    meta = {f"{prefix}/protocolVersion": "2026-07-28", f"{prefix}/clientCapabilities": {}}
    for method in "server/discover", "tools/list":
        headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": method}
        assert "result" in (await send(method, {"_meta": meta}, headers=headers)).json()

    write = {"idempotency_key": str(uuid.uuid4())}
    for name, arguments in ("read_notes", {}), ("add_note", write), ("search_api", {"query": "notes"}):
        reply = await send("tools/call", {"name": name, "arguments": arguments})
        assert not reply.json()["result"].get("isError") and "note" in reply.text, reply.text

async def main():
    product = Router([Route("/v1/notes", notes, methods=["GET", "POST"])])
    actor = Actor(subject="ann", abilities=["read", "write"], delegated=True)
    async with Broker(product, authenticate=lambda request: actor) as app:
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers={"authorization": "Bearer ann"})
        await use_as_clients_do(client)
        print(*sys.modules)

        # The SDK's server is still there for a malformed message.
        reply = await client.post("http://localhost/v1/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "initialize"})
        assert reply.json()["error"]["code"] == -32602, reply.text

asyncio.run(main())
"""
ROUTES = "GET /v1/notes: {subjects: all}\nPOST /v1/notes: {subjects: all}"
TOOLS = "read_notes: {route: GET /v1/notes}\nadd_note: {route: POST /v1/notes}"


def packages_loaded_by(code, folder):
    ran = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return {module.partition(".")[0] for module in ran.stdout.split()}


def test_a_first_start_a_handshake_and_calls_load_no_unused_library(policies, tmp_path):
    policies(ROUTES, TOOLS)
    assert packages_loaded_by(HOST, tmp_path) & UNUSED == set()


def test_importing_actor_loads_neither_the_server_nor_the_store(tmp_path):
    loaded = packages_loaded_by("import sys; from broker import Actor; print(*sys.modules)", tmp_path)
    assert loaded & {"mcp_types", "sqlalchemy", "starlette", "httpx2", *UNUSED} == set()


def test_the_sdks_validators_are_built_only_when_they_are_used(tmp_path):
    code = """
from broker.mcp.sdk_parts import methods
assert not any(model.__pydantic_complete__ for model in methods.CLIENT_REQUESTS.values())
"""
    packages_loaded_by(code, tmp_path)
