"""Holds what the groups of one size share: a database with a history, and the reference product on it."""

import os
import secrets
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy import NullPool, create_engine, text

from benchmarks.hub import hub
from benchmarks.load import Server, http, started
from benchmarks.wide import tracker
from benchmarks.wide.rows import spent
from broker.store.database import parse_url
from broker.store.vault import KEY, new_key

# There are enough callers that the load stays inside the default limits for each.
PEOPLE = 64


class Size(NamedTuple):
    operations: int
    hub_tools: int
    routes: int


SIZES = {"usual": Size(100_000, 1000, 100), "large": Size(1_000_000, 10_000, 1000)}


class Site:
    """Each part is made when a group first asks for it, so that a run of a few rows is short."""

    def __init__(self, size: Size, database: str, folder: Path, stack: AsyncExitStack) -> None:
        self.size = size
        self.folder = folder
        self._database = database
        self._stack = stack
        self._people: list[tracker.Person] = []
        self._tracker: Server | None = None
        self.start_up = ""
        """What the reference product took, from the start of its process to its first answer."""

    async def people(self) -> list[tracker.Person]:
        if not self._people:
            address = await self._stack.enter_async_context(hub(self.size.hub_tools))
            self._people = await tracker.install(self.folder, self._database, address, self.size.operations, PEOPLE)
        return self._people

    async def database(self) -> str:
        """The URL of the broker's database, with its history."""
        await self.people()
        return os.environ["BROKER_DATABASE"]

    async def tracker(self) -> Server:
        if self._tracker is None:
            await self.people()
            began = time.perf_counter()
            self._tracker = await self._stack.enter_async_context(started(sys.executable, "", 0, "", tracker.__name__))
            await self._tracker.connections[0].send(http("GET", "/v1/health", {}))
            cpu, _ = await self._tracker.usage()
            self.start_up = spent(cpu, began)
        return self._tracker


@asynccontextmanager
async def site_of(size: Size, database: str) -> AsyncIterator[Site]:
    os.environ[KEY] = new_key()
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=".cache"))).resolve()
        if database:
            database = stack.enter_context(_own_schema(database))
        yield Site(size, database, folder, stack)


@contextmanager
def _own_schema(database: str) -> Iterator[str]:
    """So that nothing in the database is touched, and nothing is left in it."""
    url, name = parse_url(database), f"wide_{secrets.token_hex(4)}"
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.execute(text(f"CREATE SCHEMA {name}"))
        try:
            yield url.update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(hide_password=False)
        finally:
            connection.execute(text(f"DROP SCHEMA {name} CASCADE"))
