"""Drives one server over keep-alive connections on loopback, and checks every reply."""

import asyncio
import os
import re
import statistics
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import astuple, dataclass
from tempfile import TemporaryDirectory
from typing import Any

import orjson

MODERN, HANDSHAKE = "2026-07-28", "2025-11-25"
CONNECTIONS = 8
# Long enough for work that a server puts off, such as the broker's batch of audit events, to be counted.
SETTLE = 0.3

Check = Callable[[int, bytes], bool]


def http(method: str, path: str, headers: Mapping[str, str], body: Any = None) -> bytes:
    """`body` is sent as JSON, unless it is bytes."""
    content = b"" if body is None else body
    if not isinstance(content, bytes):
        content = orjson.dumps(body)
    fields = {"host": "127.0.0.1", "content-type": "application/json", "content-length": len(content), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + content


def mcp(
    era: str,
    method: str,
    params: dict[str, Any],
    headers: Mapping[str, str],
    id: int | None = 0,
    capabilities: Any = None,
) -> bytes:
    fields = {"accept": "application/json, text/event-stream", "mcp-protocol-version": era, **headers}
    if era == MODERN:
        prefix = "io.modelcontextprotocol/"
        params = {
            **params,
            "_meta": {f"{prefix}protocolVersion": era, f"{prefix}clientCapabilities": capabilities or {}},
        }
        fields |= {"mcp-method": method} | ({"mcp-name": params["name"]} if "name" in params else {})
    message = {"jsonrpc": "2.0", "method": method, "params": params} | ({} if id is None else {"id": id})
    return http("POST", "/v1/mcp", fields, message)


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.writer = reader, writer

    async def send(self, request: bytes) -> tuple[int, bytes, str]:
        """The status, the body and the head."""
        self.writer.write(request)
        head = (await self._reader.readuntil(b"\r\n\r\n")).decode()
        length = re.search(r"content-length: (\d+)", head, re.IGNORECASE)
        return int(head[9:12]), await self._reader.readexactly(int(length[1]) if length else 0), head


@dataclass(frozen=True)
class Sample:
    """Microseconds for each call, and megabytes."""

    cpu: float
    latency: float
    memory: float

    def __str__(self) -> str:
        return f"{self.cpu:,.0f} / {self.latency / 1000:,.1f} / {self.memory:.0f}"


def median_of(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median, zip(*map(astuple, samples), strict=True)))


def keep_bytecode() -> None:
    """Without bytecode, each process that is started would compile its libraries again."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Server:
    def __init__(self, process: asyncio.subprocess.Process, connections: list[Connection]) -> None:
        self._process, self.connections = process, connections

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.connections[0].writer.get_extra_info('peername')[1]}"

    async def usage(self) -> tuple[float, float]:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(b"\n")
        cpu, memory = map(float, (await self._process.stdout.readline()).split())
        return cpu, memory

    async def measure(self, requests: list[bytes], check: Check, settle: float = SETTLE) -> Sample:
        """`check` sees the replies in the order of their requests. CPU is counted until `settle` seconds after them."""
        waiting, latencies, replies = list(enumerate(requests))[::-1], [], {}

        async def work(connection: Connection) -> None:
            while waiting:
                (n, request), started = waiting.pop(), time.perf_counter()
                replies[n] = await connection.send(request)
                latencies.append(time.perf_counter() - started)

        before, _ = await self.usage()
        await asyncio.gather(*map(work, self.connections))
        settled = time.perf_counter() + settle
        for _, (status, body, _) in sorted(replies.items()):
            assert check(status, body), f"a wrong reply: {status} {body[:400]!r}"
        await asyncio.sleep(settled - time.perf_counter())
        after, memory = await self.usage()
        return Sample((after - before) / len(requests) * 1e6, statistics.median(latencies) * 1e6, memory)


@asynccontextmanager
async def started(
    python: str, kind: str, routes: int, database: str = "", module: str = "benchmarks.servers", *more: str
) -> AsyncIterator[Server]:
    # On the project's disk, since a temporary one may be memory, where a commit costs nothing.
    with TemporaryDirectory(dir=".cache") as folder:
        command = (python, "-m", module, kind, str(routes), folder, database, *more)
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
        assert process.stdin and process.stdout
        connections: list[Connection] = []
        try:
            port = int(await process.stdout.readline())
            for _ in range(CONNECTIONS):
                connections.append(Connection(*await asyncio.open_connection("127.0.0.1", port, limit=2**22)))
            yield Server(process, connections)
        finally:
            for connection in connections:
                connection.writer.close()
            process.stdin.close()
            await process.wait()
