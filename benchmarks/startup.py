"""Times a start with every route as a named tool, beside the app's own start: `python -m benchmarks.startup`.

Each figure is a new process's CPU time, imports included, until it has answered. The app alone answers one request. The
broker makes a new database, and answers `tools/list` and one call.

An app alone does not run `app.openapi()` until someone asks for the document, but the broker needs it at once. So the
broker's share is given twice: with that time counted as the app's, and with it counted as the broker's.
"""

import argparse
import asyncio
import sys

from benchmarks.load import MODERN, keep_bytecode, started
from benchmarks.peers import Work
from benchmarks.product import ISSUE

KINDS = ("app", "documented", "broker")


async def seconds_to_start(kind: str, routes: int, database: str) -> float:
    works = [Work("first call", routes, "get_issue", lambda value: value == ISSUE)]
    way = "rest"
    if kind == "broker":
        works.insert(0, Work("first list", routes, None, lambda tools: len(tools) >= routes))
        way = "broker"
    async with started(sys.executable, kind, routes, database, "benchmarks.startup_servers") as server:
        replies = [await server.connections[0].send(work.request(way, MODERN, {})) for work in works]
        cpu, _ = await server.usage()
    for work, (status, body, _) in zip(works, replies, strict=True):
        assert work.check(way, status, body), f"a wrong reply: {status} {body[:400]!r}"
    return cpu


async def main(options: argparse.Namespace) -> None:
    keep_bytecode()
    await seconds_to_start("broker", 3, options.database)
    print(f"Seconds of CPU, the least of {options.rounds} rounds\n")
    print("| Tools | App | App and `app.openapi()` | With the broker | Broker's share | With `app.openapi()` as ours |")
    print("|---" * 6 + "|")
    for routes in options.tools:
        times: dict[str, list[float]] = {kind: [] for kind in KINDS}
        for _ in range(options.rounds):
            for kind in KINDS:
                times[kind].append(await seconds_to_start(kind, routes, options.database))
        app, documented, whole = (min(times[kind]) for kind in KINDS)
        cells = [f"{seconds:.2f}" for seconds in (app, documented, whole, whole - documented, whole - app)]
        print(f"| {routes:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=int, nargs="+", default=[100, 1000, 10000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--database", default="", help="a PostgreSQL URL for the broker, in place of SQLite")
    asyncio.run(main(parser.parse_args()))
