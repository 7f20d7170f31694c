"""A broker at its defaults loads no large library that it does not use."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# The MCP SDK imports cryptography, httpx2 and OpenTelemetry's API itself, so the broker cannot do without them.
UNUSED = {"alembic", "mako", "jinja2", "jose", "numpy", "onnxruntime", "psycopg", "pygments", "rich", "typer"}

# It runs in a process of its own, since other tests have imported everything.
HOST = """
import asyncio, sys, uuid
import httpx2
from starlette.responses import JSONResponse
from starlette.routing import Route, Router
from broker import Actor, Broker

async def notes(request):
    return JSONResponse({"text": "a note"})

async def main():
    product = Router([Route("/v1/notes", notes, methods=["GET", "POST"])])
    actor = Actor(subject="ann", abilities=["read", "write"], delegated=True)
    async with Broker(product, authenticate=lambda request: actor) as app:
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers={"authorization": "Bearer ann"})
        write = {"idempotency_key": str(uuid.uuid4())}
        for name, arguments in ("read_notes", {}), ("add_note", write), ("search_api", {"query": "notes"}):
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
            reply = await client.post("http://localhost/v1/mcp", json=call)
            assert not reply.json()["result"].get("isError") and "note" in reply.text, reply.text
        print(*sys.modules)

asyncio.run(main())
"""
ROUTES = "GET /v1/notes: {subjects: all}\nPOST /v1/notes: {subjects: all}"
TOOLS = "read_notes: {route: GET /v1/notes}\nadd_note: {route: POST /v1/notes}"


def packages_loaded_by(code, folder):
    ran = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return {module.partition(".")[0] for module in ran.stdout.split()}


def test_serving_reads_writes_and_searches_loads_no_unused_library(policies, tmp_path):
    policies(ROUTES, TOOLS)
    assert packages_loaded_by(HOST, tmp_path) & UNUSED == set()


def test_importing_actor_loads_neither_the_server_nor_the_store(tmp_path):
    loaded = packages_loaded_by("import sys; from broker import Actor; print(*sys.modules)", tmp_path)
    assert loaded & {"mcp", "sqlalchemy", "starlette", "httpx2", *UNUSED} == set()
