"""Times the broker beside its last release, its peers and direct REST, in interleaved rounds: `make bench`."""

import argparse
import asyncio
import itertools
import json
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from benchmarks.load import HANDSHAKE, MODERN, SETTLE, Sample, Server, http, keep_bytecode, mcp, median_of, started
from benchmarks.product import ISSUE, LISTING, USERS

PYTHONS = {
    "broker": sys.executable,
    "released": ".cache/released/bin/python",
    "rest": sys.executable,
    "fastmcp": ".cache/fastmcp/bin/python",
    "fastapi_mcp": ".cache/fastapi-mcp/bin/python",
}
COLUMNS = {
    "rest": "Direct REST",
    "broker": "Tool Broker",
    "released": "Release 0.1.0",
    "fastmcp": "FastMCP",
    "fastapi_mcp": "fastapi-mcp",
}
RATIOS = {
    "FastMCP ÷ ours": ("fastmcp", "broker"),
    "FastMCP ÷ release": ("fastmcp", "released"),
    "fastapi-mcp ÷ ours": ("fastapi_mcp", "broker"),
}
WARM_UP_ROUNDS = 2
ROUND_SECONDS = 0.6
_serial = itertools.count(1)


@dataclass(frozen=True)
class Work:
    """`right` says whether a value is the answer that the product gives. `product` is a function of `servers`."""

    name: str
    routes: int
    tool: str | None
    right: Callable[[Any], bool]
    tokens: tuple[str, ...] = tuple(USERS)
    product: str = "plain"

    def request(self, kind: str, era: str, session: dict[str, str]) -> bytes:
        n = next(_serial)
        headers = {"authorization": self.tokens[n % len(self.tokens)], **session}
        given: dict[str, Any] = {"number": 1} if self.tool == "get_issue" else {}
        if self.tool == "create_issue":
            given = {"title": f"Issue {n}", "body": ISSUE["body"]}
        if kind == "rest":
            path = "/v1/orgs/acme/issues" + ("/1" if "number" in given else "")
            return http("POST", path, headers, given) if "title" in given else http("GET", path, headers)
        if self.tool is None:
            return mcp(era, "tools/list", {}, headers, n)
        return mcp(era, "tools/call", {"name": self.tool, "arguments": {"org": "acme", **given}}, headers, n)

    def check(self, kind: str, status: int, body: bytes) -> bool:
        value = orjson.loads(body)
        if kind != "rest":
            result = value["result"]
            value = orjson.loads(result["content"][0]["text"]) if self.tool else result["tools"]
        return status < 300 and self.right(value)


_listing = orjson.loads(LISTING)
WORK = [
    Work("small read", 20, "get_issue", lambda value: value == ISSUE),
    Work("small write", 20, "create_issue", lambda value: value["title"].startswith("Issue ")),
    Work("200 KB result", 20, "list_issues", lambda value: value in (_listing, {"result": _listing})),
    Work("list of 20 tools", 20, None, lambda tools: len(tools) >= 20),
    Work("read from a database", 20, "get_issue", lambda value: value == ISSUE, product="stored"),
    Work("read with `whoami`", 20, "get_issue", lambda value: value == ISSUE, product="whoami"),
    Work("list of 1,000 tools", 1000, None, lambda tools: len(tools) >= 1000),
    Work("read among 1,000 routes", 1000, "get_issue", lambda value: value == ISSUE),
]


async def open_session(server: Server) -> dict[str, str]:
    """fastapi-mcp serves nothing outside a session."""
    hello = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    head = (await server.connections[0].send(mcp(HANDSHAKE, "initialize", hello, {})))[2]
    session = {"mcp-session-id": head.partition("mcp-session-id: ")[2].split()[0]}
    await server.connections[0].send(mcp(HANDSHAKE, "notifications/initialized", {}, session, None))
    return session


async def time_work(work: Work, servers: dict[str, Server], rounds: int) -> dict[str, Sample]:
    runs = [(kind, HANDSHAKE) for kind in servers if work.tool or kind != "rest"]
    runs += [(kind, MODERN) for kind in servers if kind in ("broker", "released", "fastmcp")]
    return await interleaved(work, servers, runs, rounds)


async def interleaved(
    work: Work, servers: dict[str, Server], runs: list[tuple[str, str]], rounds: int
) -> dict[str, Sample]:
    """Times each of `runs`, which is a kind of server and an era, once in each round, and gives their medians."""
    session = await open_session(servers["fastapi_mcp"]) if "fastapi_mcp" in servers else {}
    counts = dict.fromkeys(runs, 16)
    samples: dict[tuple[str, str], list[Sample]] = {run: [] for run in runs}
    # The first rounds warm up, and size the rest.
    for n in range(WARM_UP_ROUNDS + rounds):
        for kind, era in runs:
            requests = [
                work.request(kind, era, session if kind == "fastapi_mcp" else {}) for _ in range(counts[kind, era])
            ]
            # Only a broker puts work off. What the last warm-up leaves must not be counted in the first round.
            puts_off = kind.startswith(("broker", "released")) and n >= WARM_UP_ROUNDS - 1
            sample = await servers[kind].measure(requests, partial(work.check, kind), SETTLE if puts_off else 0)
            samples[kind, era].append(sample)
            counts[kind, era] = max(16, int(ROUND_SECONDS * 1e6 / sample.cpu))
    return {f"{kind} {era}": median_of(taken[WARM_UP_ROUNDS:]) for (kind, era), taken in samples.items()}


def rows(name: str, samples: dict[str, Sample]) -> str:
    lines = []
    for era in (HANDSHAKE, MODERN):
        found = {kind: samples.get(f"{kind} {era}") for kind in COLUMNS} | {"rest": samples.get(f"rest {HANDSHAKE}")}
        cells = [str(sample or "") for sample in found.values()]
        for slower, quicker in RATIOS.values():
            cells.append(ratio(found[slower], found[quicker]))
        lines.append(f"| {name} | {era} | {' | '.join(cells)} |")
    return "\n".join(lines)


def ratio(slower: Sample | None, quicker: Sample | None) -> str:
    if slower is None or quicker is None:
        return ""
    return f"{slower.cpu / quicker.cpu:.1f}x"


async def main(options: argparse.Namespace) -> None:
    print("Each cell: server CPU for each call (µs) / median latency (ms) / peak memory (MB)\n")
    headings = ["Work", "Era", *COLUMNS.values(), *RATIOS]
    print(f"| {' | '.join(headings)} |")
    print("|---" * len(headings) + "|")
    results = {}
    chosen = [work for work in WORK if options.only in work.name]
    for (routes, product), works in itertools.groupby(chosen, lambda work: (work.routes, work.product)):
        async with AsyncExitStack() as stack:
            servers = {}
            for kind in options.servers.split(","):
                server = started(PYTHONS[kind], kind, routes, options.database, "benchmarks.servers", product)
                servers[kind] = await stack.enter_async_context(server)
            for work in works:
                samples = await time_work(work, servers, options.rounds)
                results[work.name] = {key: asdict(sample) for key, sample in samples.items()}
                print(rows(work.name, samples), flush=True)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="part of the name of the work to time")
    parser.add_argument("--servers", default=",".join(PYTHONS))
    parser.add_argument("--database", default="", help="a PostgreSQL URL for the broker, in place of SQLite")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    keep_bytecode()
    asyncio.run(main(parser.parse_args()))
