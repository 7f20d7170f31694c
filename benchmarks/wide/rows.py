"""Takes the figures for one group of rows, and checks each reply."""

import asyncio
import re
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.load import Sample, Server, http, median_of

_PATIENCE = 180


async def send(server: Server, requests: Iterable[bytes], wanted: str) -> tuple[Sample, list[str]]:
    """Each reply must have the pattern `wanted`. Also gives what its last group matched, in the requests' order."""
    listed = list(requests)
    found = []

    def check(status: int, body: bytes) -> bool:
        match = re.search(wanted, body.decode(), re.DOTALL)
        if status >= 300 or match is None:
            return False
        found.append(match[match.lastindex or 0])
        return True

    sample = await server.measure(listed, check, settle=0)
    # What the broker has put off, such as its batch of audit events, is a part of the cost.
    put_off = await server.measure([http("GET", "/chores/put-off", {})], lambda status, _: status == 200, settle=0)
    return replace(sample, cpu=sample.cpu + put_off.cpu / len(listed)), found


class Rows:
    """A row is named `group: name`. It is chosen if its name starts with one of `only`."""

    def __init__(self, group: str, only: Sequence[str], rounds: int) -> None:
        self._group = group
        self._only = [_plain(each) for each in only]
        self.rounds = range(rounds)
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        self._cells: dict[str, str] = {}

    @property
    def has_any(self) -> bool:
        prefix = _plain(f"{self._group}:")
        return any(prefix.startswith(each) or each.startswith(prefix) for each in self._only)

    def is_chosen(self, name: str) -> bool:
        return _plain(f"{self._group}: {name}").startswith(tuple(self._only))

    def cells(self) -> dict[str, str]:
        return {f"{self._group}: {name}": cell for name, cell in self._cells.items()}

    async def time(self, name: str, server: Server, requests: Iterable[bytes], wanted: str) -> None:
        if self.is_chosen(name):
            await self.step(name, server, requests, wanted)

    async def step(self, name: str, server: Server, requests: Iterable[bytes], wanted: str) -> list[str]:
        """As `time`, for requests that later rows need. They are sent even if their own row is not chosen."""
        sample, found = await send(server, requests, wanted)
        self._samples[name].append(sample)
        median = median_of(self._samples[name])
        self.keep(name, f"{median.cpu / 1000:,.2f} / {median.latency / 1000:,.1f}")
        return found

    async def once(self, name: str, server: Server, request: bytes, wanted: bytes) -> None:
        """Asks again while the answer lacks `wanted`, since on a busy machine slow work outlasts a call's deadline."""
        ask = server.connections[0].send
        await ask(http("GET", "/watch", {}))
        before, _ = await server.usage()
        began = time.perf_counter()
        _, body, _ = await ask(request)
        while wanted not in body:
            assert time.perf_counter() - began < _PATIENCE, f"a wrong reply: {body[:400]!r}"
            await asyncio.sleep(1)
            _, body, _ = await ask(request)
        after, _ = await server.usage()
        taken = spent(after - before, began)
        _, held, _ = await ask(http("GET", "/held", {}))
        self.keep(name, f"{taken}; holds the loop for {float(held) * 1000:,.0f}")

    async def command(
        self, name: str, line: str, wanted: str, *, given: str = "", folder: Path | None = None, status: int = 0
    ) -> str:
        """Runs `broker LINE` on the input `given`. It must end with `status`, and print the pattern `wanted`.

        Gives what the pattern's last group matched. A command that serves is stopped once it says where.
        """
        before, began = _cpu_of_children(), time.perf_counter()
        pipe = asyncio.subprocess.PIPE
        words = (sys.executable, "-m", "broker", *line.split())
        process = await asyncio.create_subprocess_exec(*words, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder)
        assert process.stdout
        first = b""
        if line.startswith("serve"):
            first = await process.stdout.readline()
            process.kill()
        output, errors = await process.communicate(given.encode())
        self.keep(name, spent(_cpu_of_children() - before, began))
        printed = (first + output + errors).decode()
        match = re.search(wanted, printed, re.DOTALL)
        assert match and (first or process.returncode == status), f"`broker {line}` went wrong: {printed[-2000:]}"
        return match[match.lastindex or 0]

    def keep(self, name: str, cell: str) -> None:
        if self.is_chosen(name):
            self._cells[name] = cell
            print(f"{self._group}: {name}: {cell}", file=sys.stderr)


def spent(cpu: float, began: float) -> str:
    return f"{cpu * 1000:,.0f} / {(time.perf_counter() - began) * 1000:,.0f}"


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _plain(name: str) -> str:
    return name.replace("`", "").casefold()
