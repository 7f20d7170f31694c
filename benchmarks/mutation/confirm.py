"""Shows by direct requests, with no matrix, that each mutant lets someone do or see more.

It runs in the product's environment, as `python -m benchmarks.mutation.confirm FOLDER JOBS [MUTANT ...]`. The folder's
`objects.py` has `start`, which starts the product with the people and objects that the requests name.
"""

import asyncio
import importlib
import multiprocessing
import os
import re
import sqlite3
import sys
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import httpx2

from benchmarks.mutation.edits import MutantFinder
from benchmarks.mutation.mutants import Mutant, MutantsFile, MutationError, OwnFault, read_faults


@dataclass
class Started:
    """A running product. `actors` has each one's headers, and `values` what `$name` stands for in a request."""

    app: Any
    actors: dict[str, dict[str, str]]
    values: dict[str, Any] = field(default_factory=dict)
    bodies: dict[str, Callable[[], dict[str, Any]]] = field(default_factory=dict)
    """Bodies that are not JSON, by the name that a request gives. Each returns arguments for the HTTP client."""

    async def send(self, request: str) -> str:
        actor, method, path, *body = Template(request).substitute(self.values).split(" ", 3)
        headers = dict(self.actors[actor])
        arguments = {}
        if body and body[0] in self.bodies:
            arguments = self.bodies[body[0]]()
        elif body:
            arguments = {"content": body[0]}
            headers["content-type"] = "application/json"
        transport = httpx2.ASGITransport(self.app, raise_app_exceptions=False)
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            reply = await client.request(method, path, headers=headers, **arguments)
        return f"{reply.status_code} {reply.text}"


async def _replies(listing: MutantsFile, mutants: Sequence[Mutant | OwnFault], data: Path) -> list[list[str]]:
    async with AsyncExitStack() as stack:
        started = await importlib.import_module("objects").start(data, stack)
        for request in listing.setup:
            reply = await started.send(request)
            if not reply.startswith("2"):
                raise MutationError(f"the set-up request `{request}` was answered {reply[:500]}")
        saved = []
        for path in data.glob("*.db"):
            database = stack.enter_context(closing(sqlite3.connect(path)))
            copy = stack.enter_context(closing(sqlite3.connect(":memory:")))
            database.backup(copy)
            saved.append((database, copy))
        replies = []
        for mutant in mutants:
            replies.append([await started.send(request) for request in mutant.requests])
            for database, copy in saved:
                copy.backup(database)
        return replies


def _in_new_product(
    listing: MutantsFile, mutants: Sequence[Mutant | OwnFault], finder: MutantFinder | None = None
) -> list[list[str]]:
    with TemporaryDirectory() as data:
        os.environ["PRODUCT_DATA"] = data
        if finder:
            finder.install()
        replies = asyncio.run(_replies(listing, mutants, Path(data)))
        if finder:
            finder.require_used()
        return replies


def _under_mutant(listing: MutantsFile, mutant: Mutant) -> str:
    try:
        return _in_new_product(listing, [mutant], MutantFinder(mutant))[0][-1]
    except MutationError as error:
        raise MutationError(f"under {mutant.name}, {error}") from None


def confirm(listing: MutantsFile, mutants: list[Mutant], faults: list[OwnFault], jobs: int) -> bool:
    """An excluded mutant that has requests is tried too, and must give nobody more."""
    for mutant in mutants:
        MutantFinder(mutant)
    tried = [mutant for mutant in mutants if mutant.requests]
    # The forks share the libraries that `objects` imports at its top. Each then imports the product for itself.
    importlib.import_module("objects")
    wrong = 0
    with multiprocessing.get_context("fork").Pool(jobs, maxtasksperchild=1) as pool:
        for fault, replies in zip(faults, pool.apply(_in_new_product, (listing, faults)), strict=True):
            is_there = bool(re.search(fault.first_shows, replies[0]) and re.search(fault.shows, replies[-1]))
            reply = ", then ".join([*(each[:3] for each in replies[:-1]), replies[-1]])
            wrong += not is_there
            print(f"{'confirmed' if is_there else 'WRONG'} the product's own fault {fault.name}: {reply[:100]}")
        unchanged = [replies[-1] for replies in pool.apply(_in_new_product, (listing, tried))]
        mutated = pool.imap(partial(_under_mutant, listing), tried)
        for mutant, before, after in zip(tried, unchanged, mutated, strict=True):
            gains = bool(re.search(mutant.shows, after)) and not re.search(mutant.shows, before)
            if gains == bool(mutant.excluded):
                wrong += 1
                print(f"WRONG {mutant.name}\n  unchanged: {before[:300]}\n  mutated:   {after[:300]}")
            else:
                print(f"{'excluded' if mutant.excluded else 'confirmed'} {mutant.name}: {before[:3]}, then {after[:3]}")
    print(f"{len(tried) + len(faults) - wrong} of {len(tried) + len(faults)} are as the files say.")
    return not wrong


def main() -> None:
    folder, jobs, *names = sys.argv[1:]
    listing = MutantsFile.read(Path(folder))
    try:
        mutants = [mutant for mutant in listing.mutants if mutant.name in names]
        all_right = confirm(listing, mutants, read_faults(Path(folder)), int(jobs))
    except MutationError as error:
        sys.exit(str(error))
    sys.exit(0 if all_right else 1)


if __name__ == "__main__":
    main()
