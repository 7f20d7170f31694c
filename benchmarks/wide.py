"""Times each kind of work on the reference product, at two sizes: `python -m benchmarks.wide`."""

import argparse
import asyncio
import itertools
import os
import re
import resource
import secrets
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import NullPool, create_engine, text

from benchmarks.hub import hub
from benchmarks.load import MODERN, Sample, Server, http, mcp, started
from benchmarks.tracker import CLIENT, VERIFIER, Person, install
from broker.store.database import parse_url

# Enough callers that the load stays inside the default limits for each.
PEOPLE = 128
SIZES = {"usual": (100_000, 1000), "large": (1_000_000, 10_000)}
ISSUES, APP = "/v1/orgs/acme/issues", "product_api.main:app"
PAGES = ("approvals", "operations", "activity", "connections", "destinations")
CHORES = {15: "recovery and read-back", 600: "pruning the ledger and audit", 3600: "pruning tokens and consents"}
Rows = AsyncIterator[tuple[str, str]]
_serial = itertools.count()


def bearer(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"}


def tool(person: Person, name: str, /, **arguments: Any) -> bytes:
    return mcp(MODERN, "tools/call", {"name": name, "arguments": arguments}, bearer(person.token))


def grant(**fields: str) -> bytes:
    body = urlencode({"client_id": CLIENT, **fields})
    head = f"host: 127.0.0.1\r\ncontent-type: application/x-www-form-urlencoded\r\ncontent-length: {len(body)}"
    return f"POST /v1/broker/oauth/token HTTP/1.1\r\n{head}\r\n\r\n{body}".encode()


class Run:
    """Sends one request for each person, and keeps the sample under the name of the work."""

    def __init__(self, server: Server, people: list[Person]) -> None:
        self.server, self.people = server, people
        self.samples: dict[str, list[Sample]] = defaultdict(list)

    async def send(self, name: str, requests: Iterable[bytes], wanted: str) -> list[str]:
        """Each reply must have `wanted`, a pattern. Gives what that matched, in the order of the requests."""
        found = []

        def check(status: int, body: bytes) -> bool:
            found.append(match := re.search(wanted, body.decode(), re.DOTALL))
            return status < 300 and match is not None

        self.samples[name].append(await self.server.measure(list(requests), check))
        return [match[match.lastindex or 0] for match in found if match]

    async def once(self, request: bytes, wanted: bytes) -> str:
        """Asks again while the answer lacks `wanted`, since on a busy machine slow work outlasts a call's deadline."""
        send = self.server.connections[0].send
        await send(http("GET", "/watch", {}))
        (before, _), began = await self.server.usage(), time.perf_counter()
        while wanted not in (body := (await send(request))[1]):
            assert time.perf_counter() - began < 180, f"a wrong reply: {body[:400]!r}"
            await asyncio.sleep(1)
        taken = spent((await self.server.usage())[0] - before, began)
        return f"{taken}; holds the loop for {float((await send(http('GET', '/held', {})))[1]) * 1000:,.0f}"


def spent(cpu: float, began: float) -> str:
    return f"{cpu * 1000:,.0f} / {(time.perf_counter() - began) * 1000:,.0f}"


def cell(samples: list[Sample]) -> str:
    cpu, latency = (statistics.median(getattr(each, name) for each in samples) / 1000 for name in ("cpu", "latency"))
    return f"{cpu:,.2f} / {latency:,.1f}"


async def calls(run: Run) -> None:
    people, read, accepted = run.people, "Export drops the last row", '"status":"accepted"'
    one = f"{ISSUES}/1"
    await run.send("REST read, ungoverned", (http("GET", one, bearer(p.session)) for p in people), read)
    await run.send("REST read, governed", (http("GET", one, bearer(p.token)) for p in people), read)
    await run.send("named tool, read", (tool(p, "get_issue", org="acme", number=1) for p in people), read)
    await run.send("`call_api`, read", (tool(p, "call_api", method="GET", path=one) for p in people), read)
    for name, field in (("REST write, ungoverned", "session"), ("REST write, governed", "token")):
        writes = (http("POST", ISSUES, bearer(getattr(p, field)), {"title": f"New {next(_serial)}"}) for p in people)
        await run.send(name, writes, "New ")
    writes = (tool(p, "call_api", method="POST", path=ISSUES, body={"title": f"New {next(_serial)}"}) for p in people)
    await approvals(run, await run.send("`call_api`, write", writes, r'number\\":(\d+).*"status":"verified"'))
    await run.send("`search_api`", (tool(p, "search_api", query="weather issue") for p in people), "inputSchema")
    await run.send("upstream call", (tool(p, "hub__tool_7", id=f"n{next(_serial)}") for p in people), accepted)
    for page in PAGES:
        visits = (http("GET", f"/v1/broker/{page}", {**bearer(p.session), "accept": "text/html"}) for p in people)
        await run.send(f"console: {page}", visits, "</html>")


async def approvals(run: Run, numbers: list[str]) -> None:
    def deletions(extras: Iterable[dict[str, str]]) -> Iterator[bytes]:
        for person, number, extra in zip(run.people, numbers, extras, strict=False):
            yield tool(person, "call_api", method="DELETE", path=f"{ISSUES}/{number}", **extra)

    ids = await run.send("approval: ask", deletions(itertools.repeat({})), r"apr_\w{32}")
    theirs = [(f"/v1/broker/approvals/{id}", bearer(p.session)) for id, p in zip(ids, run.people, strict=True)]
    visits = (http("GET", path, {**headers, "accept": "text/html"}) for path, headers in theirs)
    await run.send("approval: its page", visits, "</html>")
    await run.send("approval: approve", (http("POST", f"{path}/approve", each) for path, each in theirs), "approved")
    await run.send("approval: use", deletions({"approval_id": id} for id in ids), '"status":"accepted"')


async def serving(run: Run, rounds: int) -> Rows:
    person, refresh = run.people[0], r'"refresh_token":"([^"]+)'
    codes = (grant(grant_type="authorization_code", code=p.code, code_verifier=VERIFIER) for p in run.people)
    tokens = await run.send("OAuth code", codes, refresh)
    yield "first search of the hub", await run.once(tool(person, "search_api", query="weather"), b"hub__tool_")
    run.samples.clear()
    for _ in range(rounds):
        await calls(run)
        requests = (grant(grant_type="refresh_token", refresh_token=token) for token in tokens)
        tokens = await run.send("OAuth refresh", requests, refresh)
    for name, samples in list(run.samples.items()):
        yield name, cell(samples)
    for period, name in CHORES.items():
        yield f"{name}, every {period:,} s", await run.once(http("GET", f"/chores/{period}", {}), b"done")


async def commands(run: Run, folder: Path) -> Rows:
    port = run.server.connections[0].writer.get_extra_info("peername")[1]
    remote = f"--url http://127.0.0.1:{port}/v1/mcp --token {run.people[0].token}"
    store = f"--policies {folder}/policies"
    lines = {
        "--help": "",
        "call": f'get_issue {{"org":"acme","number":1}} {remote}',
        "filter-tools": f"weather {remote}",
        "audit": f"--newest --limit 100 {store}",
        "audit --subject": f"9 --limit 100 {store}",
        "audit --operation": f"op_none {store}",
        **dict.fromkeys(("approvals list", "operations list", "operations reconcile", "migrate", "upstreams"), store),
        **dict.fromkeys(("secrets list", "destinations list", "permits list"), store),
        **dict.fromkeys(("check", "tools"), APP),
        "explain": f"GET {ISSUES} {APP} --abilities read,issues",
        "init": f"{APP} --policies {folder}/drafted",
        "schemas": f"{folder}/schemas",
        "serve": f"{APP} --port 0",
    }
    for name, rest in lines.items():
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        words = ("-m", "broker", *name.split(), *rest.split())
        process = await asyncio.create_subprocess_exec(sys.executable, *words, stdout=asyncio.subprocess.PIPE)
        assert process.stdout
        if ready := name == "serve" and b"MCP is at" in await process.stdout.readline():
            process.kill()
        await process.communicate()
        assert ready or process.returncode == 0, f"broker {name} failed"
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        yield f"`broker {name}`", spent(cpu, began)


async def start_up(stack: AsyncExitStack, *what: Any) -> tuple[Server, str]:
    """Up to the first answer, from the start of the process."""
    began = time.perf_counter()
    server = await stack.enter_async_context(started(sys.executable, *what))
    await server.connections[0].send(http("GET", "/v1/health", {}))
    return server, spent((await server.usage())[0], began)


@contextmanager
def own_schema(database: str) -> Iterator[str]:
    """So that nothing in the database is touched, and nothing is left in it."""
    url, name = parse_url(database), f"wide_{secrets.token_hex(4)}"
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.execute(text(f"CREATE SCHEMA {name}"))
        try:
            yield url.update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(hide_password=False)
        finally:
            connection.execute(text(f"DROP SCHEMA {name} CASCADE"))


async def measure(rows: int, tools: int, options: argparse.Namespace) -> Rows:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=".cache"))).resolve()
        database = options.database and stack.enter_context(own_schema(options.database))
        people = await install(folder, database, await stack.enter_async_context(hub(tools)), rows, PEOPLE)
        server, taken = await start_up(stack, "tracker", 0, "", "benchmarks.tracker")
        yield "start-up", taken
        async for row in serving(run := Run(server, people), options.rounds):
            yield row
        if options.commands:
            _, taken = await start_up(stack, "broker", tools // 10, database)
            yield "start-up, with a tenth as many named tools", taken
            async for row in commands(run, folder):
                yield row


async def main(options: argparse.Namespace) -> None:
    sizes, table = [SIZES[name] for name in options.size or SIZES], defaultdict(list)
    for size in sizes:
        async for name, figures in measure(*size, options):
            table[name].append(figures)
            print(name, figures, file=sys.stderr)
    print("Each cell, in ms: CPU of the server or the command, not PostgreSQL's / median latency, with eight at once\n")
    print("| Work |", *(f"{rows:,} operations and events, {tools:,} hub tools |" for rows, tools in sizes))
    print("|---" * (len(sizes) + 1) + "|")
    for name, cells in table.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", default="", help="a PostgreSQL URL, in place of SQLite")
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--commands", action=argparse.BooleanOptionalAction, default=True, help="time the CLI too")
    # Without bytecode, each process would compile its libraries again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    Path(".cache").mkdir(exist_ok=True)
    asyncio.run(main(parser.parse_args()))
