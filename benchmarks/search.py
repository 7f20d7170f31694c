"""Times a search of 10,000 tools over MCP, in the broker and in FastMCP, each at its defaults.

The tools and queries are those of DIR, laid out as for `benchmarks.retrieval`, and the tools are repeated under new
names. The broker finds them on a hub. It needs `make .cache/fastmcp`.
"""

import argparse
import asyncio
import statistics
import time
from contextlib import AsyncExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from pathlib import Path
from threading import Thread
from typing import Any

import orjson

from benchmarks.load import MODERN, Server, mcp, started
from benchmarks.peers import PYTHONS
from benchmarks.retrieval import LARGE, lines

SEARCHES = [("broker", "filter_tools"), ("broker", "search_api"), ("fastmcp", "search_tools")]
HITS = 5


def hub_of(tools: list[Any]) -> str:
    listing = orjson.dumps(tools)

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.send_header("content-length", str(len(listing)))
            self.end_headers()
            self.wfile.write(listing)

    hub = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    Thread(target=hub.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{hub.server_port}"


async def search(server: Server, tool: str, query: str) -> tuple[float, int]:
    """The milliseconds that it took, and how many tools it found."""
    arguments = {"query": query} | ({"limit": HITS} if tool == "filter_tools" else {})
    request = mcp(MODERN, "tools/call", {"name": tool, "arguments": arguments}, {"authorization": "Bearer bench"})
    began = time.perf_counter()
    _, body, _ = await server.connections[0].send(request)
    took, result = time.perf_counter() - began, orjson.loads(body)["result"]
    assert not result.get("isError"), f"a wrong reply: {body[:400]!r}"
    found = orjson.loads(result["content"][0]["text"]) if result["content"] else []
    return took * 1000, len(found["results"] if isinstance(found, dict) else found)


async def main(folder: Path, count: int, queries: int) -> None:
    tools = [tool for path in sorted(folder.glob("*/tools.jsonl")) for tool in lines(path)]
    asked = [case["query"][:1000] for path in sorted(folder.glob("*/dev.jsonl")) for case in lines(path)]
    hub = hub_of([{**tool, "name": f"{tool['name']}_{n}"} for n, tool in enumerate(islice(cycle(tools), count))])
    async with AsyncExitStack() as stack:
        servers = {
            kind: await stack.enter_async_context(started(PYTHONS[kind], kind, count, hub, "benchmarks.searchers"))
            for kind in ("broker", "fastmcp")
        }
        print("| Search | First (ms) | Median (ms) | Server CPU for each (ms) | Tools found |\n" + "|---" * 5 + "|")
        for kind, tool in SEARCHES:
            server, began = servers[kind], time.perf_counter()
            # A source that is still being read is left out of a search.
            while not (await search(server, tool, tools[0]["description"][:200]))[1]:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            first, (before, _) = (time.perf_counter() - began) * 1000, await server.usage()
            taken = [await search(server, tool, query) for query in asked[:: max(len(asked) // queries, 1)][:queries]]
            cpu = ((await server.usage())[0] - before) * 1000 / len(taken)
            median, found = statistics.median(ms for ms, _ in taken), statistics.mean(hits for _, hits in taken)
            print(f"| {kind} {tool} | {first:,.0f} | {median:,.2f} | {cpu:,.2f} | {found:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--tools", type=int, default=LARGE)
    parser.add_argument("--queries", type=int, default=50)
    options = parser.parse_args()
    if not any(options.folder.glob("*/tools.jsonl")):
        parser.error(f"no folder in {options.folder} holds a tools.jsonl")
    asyncio.run(main(options.folder, options.tools, options.queries))
