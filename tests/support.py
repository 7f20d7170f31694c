"""Real servers and a bare MCP client, for tests that go through the public interfaces."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
import uvicorn

from broker import Actor

MODERN, HANDSHAKE = "2026-07-28", "2025-11-25"
EVERYTHING = ["read", "write", "notes"]


def listening():
    """A loopback socket on a free port, and its URL."""
    sock = socket.create_server(("127.0.0.1", 0))
    # asyncio leaves Nagle's delay on for such a socket, which costs 40 ms a request.
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock, f"http://127.0.0.1:{sock.getsockname()[1]}"


@asynccontextmanager
async def serving(app, sock=None, **options):
    """Serve `app` with uvicorn on this loop, and give its URL."""
    sock = sock or listening()[0]
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, **options))
    task = asyncio.create_task(server._serve([sock]))
    while not server.started:
        assert not task.done(), "the server did not start"
        await asyncio.sleep(0.005)
    try:
        yield f"http://127.0.0.1:{sock.getsockname()[1]}"
    finally:
        server.should_exit = True
        await task


async def eventually(probe, seconds=30):
    """The first true value of `probe`, which may be async."""
    async with asyncio.timeout(seconds):
        while True:
            value = probe()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.01)


def bearer(token):
    return {"authorization": f"Bearer {token}"} if token else {}


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        self.now += 0.001
        return self.now


@dataclass
class Result:
    """A tool result as it came over the wire."""

    wire: dict

    @property
    def outcome(self):
        return self.wire["_meta"]["broker/outcome"]

    @property
    def verdict(self):
        return self.outcome["status"], self.outcome["effects"], self.outcome["code"]

    @property
    def text(self):
        return self.wire["content"][0]["text"]

    @property
    def told(self):
        """The last block, which repeats the outcome for the model."""
        return json.loads(self.wire["content"][-1]["text"])

    def json(self):
        return json.loads(self.text)


class Wire:
    """Speaks MCP, and plain HTTP as `http`, to one server."""

    def __init__(self, http, path="/v1/mcp", token="alice"):
        self.http, self.path, self.token = http, path, token

    async def post(self, method, params=None, *, token=..., era=MODERN, headers=None, capabilities=None, **options):
        params = dict(params or {})
        sent = {"accept": "application/json, text/event-stream", "mcp-protocol-version": era}
        if era == MODERN:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": era,
                "io.modelcontextprotocol/clientCapabilities": capabilities or {},
            }
            sent |= {"mcp-method": method} | ({"mcp-name": params["name"]} if "name" in params else {})
        sent |= bearer(self.token if token is ... else token) | (headers or {})
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await self.http.post(self.path, json=message, headers=sent, **options)

    async def call(self, name, arguments=None, **options):
        response = await self.post("tools/call", {"name": name, "arguments": arguments or {}}, **options)
        assert response.status_code == 200 and "result" in response.json(), response.text
        return Result(response.json()["result"])

    async def api(self, method, path, *, token=..., **arguments):
        return await self.call("call_api", {"method": method, "path": path, **arguments}, token=token)

    async def tools(self, **options):
        return {tool["name"]: tool for tool in (await self.post("tools/list", **options)).json()["result"]["tools"]}


def in_process(app, url="http://localhost", **options):
    transport = httpx2.ASGITransport(app, raise_app_exceptions=False, client=("203.0.113.7", 4000), **options)
    return httpx2.AsyncClient(transport=transport, base_url=url)


def over_tcp(url):
    return httpx2.AsyncClient(base_url=url, trust_env=False, timeout=60)


class Callers(dict):
    """An `authenticate` over a dictionary of tokens, which a test may change."""

    def __init__(self):
        super().__init__(
            alice=Actor(subject="alice", abilities=EVERYTHING, delegated=True, connection="laptop", client="Laptop"),
            reader=Actor(subject="alice", abilities=["read", "notes"], delegated=True, connection="reader"),
            bob=Actor(subject="bob", abilities=EVERYTHING, delegated=True),
            alice_in_person=Actor(subject="alice", delegated=False),
            bob_in_person=Actor(subject="bob", delegated=False),
            service=Actor(subject="alice", delegated=False, service=True),
        )

    async def __call__(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        return self.get(token or request.cookies.get("session"))
