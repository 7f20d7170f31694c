"""The groups that are timed on a small API, whose own work is so little that the broker's shows."""

import asyncio
import itertools
import re
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from benchmarks.load import Server, http, started
from benchmarks.product import ISSUE
from benchmarks.wide import apps
from benchmarks.wide.requests import ISSUES, TASK_ID, bearer, poll, tool, tool_as_task, visit
from benchmarks.wide.rows import Rows, send
from benchmarks.wide.site import Site

_READ = str(ISSUE["title"])
# These calls are so short that each caller makes several in a round.
_REPEATS = 4
_LONG_READS = 16
_serial = itertools.count()


async def framework(kind: str, site: Site, rows: Rows) -> None:
    async with _server(site, kind, "bare") as bare, _server(site, kind, "mounted") as server:
        for _ in rows.rounds:
            await rows.time("read, with no broker", bare, _reads(_tokens("session")), _READ)
            await rows.time("read, ungoverned", server, _reads(_tokens("session")), _READ)
            await _governed(rows, server, _tokens("token"))


async def sidecar(site: Site, rows: Rows) -> None:
    """It asks who-am-I. The product's process is not counted."""
    async with (
        _server(site, "FastAPI", "bare") as product,
        _server(site, "FastAPI", product.url) as server,
    ):
        await send(server, _tool_reads(_tokens("sidecar")), _READ)
        for _ in rows.rounds:
            await rows.time("read, ungoverned", server, _reads(_tokens("session")), _READ)
            await _governed(rows, server, _tokens("sidecar"))


async def linked(site: Site, rows: Rows) -> None:
    folder = site.folder / "linked"
    folder.mkdir()
    async with apps.build("FastAPI", site.size.routes, folder, await site.database(), "linked") as broker:
        connect = partial(broker.extensions["oauth"].api.connect, name="Bench", abilities=["read", "write"])
        tokens = [(await connect(token)).token for token in _tokens("linked")]
    async with _server(site, "FastAPI", "linked") as server:
        cookies = [await _paste(server, token) for token in _tokens("linked")]
        for _ in rows.rounds:
            await rows.time("read, ungoverned", server, _reads(_tokens("session")), _READ)
            await _governed(rows, server, tokens)
            await rows.time(
                "console, by a pasted token", server, (visit(each, "connections") for each in cookies), "Bench"
            )
        await rows.once("pruning, every 600 s", server, http("GET", "/chores/600", {}), b"done")


async def long_read(site: Site, rows: Rows) -> None:
    tokens = _tokens("token")[:_LONG_READS]
    async with _server(site, "FastAPI", "hurried") as server:
        for _ in rows.rounds:
            calls = (tool_as_task(token, "call_api", method="GET", path="/v1/report") for token in tokens)
            tasks = await rows.step("becomes a task after 250 ms", server, calls, TASK_ID)
            polls = list(map(poll, tokens, tasks))
            await rows.time("poll while it runs", server, polls * _REPEATS, '"status":"working"')
            await send(server, [http("POST", "/v1/release", bearer("session-0"))], "released")
            while "working" in (await send(server, polls, '"status":"(working|completed)"'))[1]:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            await rows.time("poll for its result", server, polls * _REPEATS, _READ)


async def mcp_upstream(site: Site, rows: Rows) -> None:
    async with _server(site, "FastAPI", "federated") as server:
        await rows.once("first search", server, tool("token-0", "search_api", query="weather"), b"hub__tool_")


@asynccontextmanager
async def _server(site: Site, kind: str, way: str) -> AsyncIterator[Server]:
    async with started(sys.executable, kind, site.size.routes, await site.database(), apps.__name__, way) as server:
        # Its start and its first request are no part of a row.
        await send(server, _reads(["session-0"]), _READ)
        yield server


async def _governed(rows: Rows, server: Server, tokens: Sequence[str]) -> None:
    await rows.time("REST read, governed", server, _reads(tokens), _READ)
    await rows.time("`call_api`, read", server, _tool_reads(tokens), _READ)
    writes = (
        tool(token, "call_api", method="POST", path=ISSUES, body={"title": f"New {next(_serial)}"}) for token in tokens
    )
    await rows.time("`call_api`, write", server, writes, r'New \d+.*"status":"accepted"')


async def _paste(server: Server, token: str) -> dict[str, str]:
    """Signs in to the console, and gives the header with its cookie."""
    headers = {"content-type": "application/x-www-form-urlencoded", "origin": "http://127.0.0.1"}
    request = http("POST", "/v1/broker/link", headers, f"token={token}".encode())
    status, body, head = await server.connections[0].send(request)
    assert status == 303, f"a wrong reply: {status} {body[:400]!r}"
    return {"cookie": "; ".join(re.findall(r"set-cookie: ([^;]+)", head))}


def _tokens(use: str) -> list[str]:
    return [f"{use}-{n}" for n in apps.CALLERS]


def _reads(tokens: Sequence[str]) -> list[bytes]:
    return [http("GET", f"{ISSUES}/1", bearer(token)) for token in tokens] * _REPEATS


def _tool_reads(tokens: Sequence[str]) -> list[bytes]:
    return [tool(token, "call_api", method="GET", path=f"{ISSUES}/1") for token in tokens] * _REPEATS


GROUPS = {kind: partial(framework, kind) for kind in apps.FRAMEWORKS}
GROUPS |= {"sidecar": sidecar, "linked": linked, "long read": long_read, "MCP upstream": mcp_upstream}
