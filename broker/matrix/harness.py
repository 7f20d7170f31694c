"""Starts the app on the fixture's state, and restores that state before each cell."""

import asyncio
import inspect
import runpy
import socket
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import uvicorn

from broker.app import Broker
from broker.config.files import PolicyError
from broker.core.model import did_you_mean
from broker.core.request import PLACEHOLDER
from broker.extensions import policy_in
from broker.matrix import builtin
from broker.matrix.actors import CALLER, OUTSIDER, Actors
from broker.matrix.expectations import Case, Expectations, read_expectations
from broker.matrix.isolation import DatabaseGuard, brokers_using
from broker.matrix.names import is_secret_name, looks_generated, noun_of, snake
from broker.matrix.objects import Furnisher
from broker.matrix.observers import (
    FunctionObserver,
    ObservedChange,
    Reading,
    TableObserver,
    blocking_allowed,
    call_hook,
    changes,
)
from broker.matrix.permits import add_permit_values, permits_route
from broker.matrix.rows import rows_of
from broker.matrix.scratch import ScratchPostgres, ScratchSqlite
from broker.matrix.sender import Sender, Setting
from broker.matrix.stage import MatrixError, Stage
from broker.matrix.values import Filler, Holdings
from broker.matrix.waivers import Waivers
from broker.matrix.ways import MatrixCall, Ways, blocking_client, client
from broker.openapi import ABSENT

Load = Callable[[], Broker]
_BOOKKEEPING = (
    "broker_events",
    "broker_operations",
    "broker_credentials",
    "broker_credential_counter",
    "broker_tokens.used_at",
    "broker_tokens.used_from",
    "broker_tokens.used_by",
)
_MOST_STORED_VALUES = 6
_KEPT_FOR_THE_PRODUCT = {"broker_destinations": ("name", "spec"), "broker_secrets": ("name", "kind")}


class Harness:
    """The running app, with the actors, ways in and observers that the cells use."""

    def __init__(self, stage: Stage, expectations: Expectations, ledger: TableObserver, guard: DatabaseGuard) -> None:
        self.stage = stage
        self.broker = stage.broker
        self.expectations = expectations
        self.actors = Actors(stage)
        self.ways = Ways(stage)
        self._ledger = ledger
        self._guard = guard
        self.built_in = builtin.add_to(expectations, stage, self.actors)
        """The routes whose expectations are built in, and not written by the user."""
        self.waivers = Waivers(expectations.waivers)
        self.sender = Sender(self)
        self.network = guard.network
        self.furnisher = Furnisher(self)
        self.holdings: Holdings = {}
        self._clean_holdings: Holdings = {}
        self.clean_columns: dict[str, list[str]] = {}
        self.stored_values: dict[str, list[str | int]] = {}
        """What the fixture has put in the columns of each name. A schema often leaves out which roles there are."""
        self._keeps_anything = permits_route(self) in stage.broker.services.builtin.routes

    async def save(self) -> None:
        """Makes the actors' tokens and objects, and then saves the clean state."""
        check_names(self.expectations, self.stage)
        entries = self.expectations.routes.values()
        abilities = self.broker.services.rulebook().abilities().union(*(entry.needs or () for entry in entries))
        await self.actors.make_tokens(abilities, {CALLER, *(entry.by for entry in entries if entry.by)})
        await self.actors.register_with_mcp()
        await self.actors.learn_who_they_are()
        # This starts each upstream now. Otherwise its tasks would begin inside a cell, which would wait for them.
        tools = self.broker.services.tools
        await asyncio.gather(*(source.refresh(tools.catalogue.rulebook) for source in tools.sources.values()))
        await self._save_observers()
        if not await self.read():
            fix = "give the app the URL that `stage.database()` returns, or use `stage.watch` or `stage.observe`"
            raise MatrixError(f"the fixture observes nothing, not even one table, so the app's state is its own; {fix}")
        self.clean_columns = await self.columns()
        self._check_given_columns()
        self.stored_values = _stored_values(await self.read())
        self.holdings = _holdings_in_cases(self.expectations)
        for name, kind in self.expectations.objects.items():
            await self.furnisher.furnish(name, kind)
        await self.keep()

    def _check_given_columns(self) -> None:
        known = [f"{table}.{column}" for table, names in self.columns_of_tables().items() for column in names]
        for route, entry in self.expectations.routes.items():
            for name in (f"{each.table}.{each.column}" for each in map(Setting.of, entry.given) if each):
                if name not in known:
                    origin = self.expectations.origins["routes", route]
                    raise PolicyError(origin, f"`given`: no table has the column {name}{did_you_mean(name, known)}")

    async def keep(self) -> None:
        """Makes the objects that have been created a part of the clean state."""
        for observer in self.stage.observers:
            if isinstance(observer, FunctionObserver):
                # The fixture's `restore` knows only the state that `seed` left, such as an empty mailbox.
                await observer.restore()
        await self._save_observers()
        self._clean_holdings = dict(self.holdings)
        self.sender.forget()
        await add_permit_values(self)

    async def _save_observers(self) -> None:
        for observer in (self._ledger, *self.stage.observers):
            await observer.save()

    def restores(self, names: Collection[str]) -> bool:
        """Whether the fixture itself puts back one of these observed things."""
        observers = (each for each in self.stage.observers if isinstance(each, FunctionObserver))
        return any(each.name in names and each.put_back for each in observers)

    def filler(self, owner: str, mark: str, *, clean: bool = False) -> Filler:
        """With `clean`, it names the objects of the clean state, and not one that a cell has since created."""
        holdings = self._clean_holdings if clean else self.holdings
        return Filler(self.expectations.values | self.stage.values, holdings, owner, mark)

    def template(self, route: str) -> MatrixCall:
        """Returns the route's allowed request, with its `$names` still in it."""
        entry = self.expectations.routes[route]
        known = self.expectations.values.keys() | self.stage.values.keys()
        params = {name: f"${name}" if name in known else 1 for name in PLACEHOLDER.findall(route)}
        body = entry.body if entry.has_body else ABSENT
        return MatrixCall(route, params | entry.params, entry.query, entry.headers, body)

    def refill_limits(self) -> None:
        self.broker.services.limiters.reset()

    async def reset(self, *, keeps_ledger: bool = False) -> None:
        self.refill_limits()
        self.holdings = dict(self._clean_holdings)
        self.sender.set_up_for = ()
        if not keeps_ledger:
            await self._ledger.restore()
        for observer in self.stage.observers:
            await observer.restore()
        for reset in self.stage.resets:
            await call_hook(reset)

    async def read(self, *, ledger: bool = False, kept: bool = False) -> Reading:
        """Reads every observer. `ledger` adds the broker's tables, and `kept` those that it keeps for the product."""
        reading = await self._ledger.read() if ledger else {}
        if kept and self._keeps_anything:
            tables = self._ledger.database.read()
            for name, columns in _KEPT_FOR_THE_PRODUCT.items():
                reading[name] = [{column: row[column] for column in columns} for row in tables[name]]
        for observer in self.stage.observers:
            for name, value in (await observer.read()).items():
                # Two databases may have tables of one name.
                reading[name] = [*reading[name], *value] if name in reading else value
        return reading

    async def columns(self) -> dict[str, list[str]]:
        """Returns the names of the columns of all that is observed. An empty table has them too."""
        found = {}
        for name, observed in (await self.read()).items():
            found[name] = list(dict.fromkeys(column for row in rows_of(observed) for column in row))
        return found | self.columns_of_tables()

    def columns_of_tables(self) -> dict[str, list[str]]:
        databases = (each.database for each in self.stage.observers if isinstance(each, TableObserver))
        return {table: columns for database in databases for table, columns in database.columns().items()}

    def database_with(self, table: str) -> ScratchSqlite | ScratchPostgres:
        for observer in self.stage.observers:
            if isinstance(observer, TableObserver) and table in observer.database.columns():
                return observer.database
        raise MatrixError(
            f"no database of the fixture's has a table `{table}`{did_you_mean(table, self.clean_columns)}"
        )

    async def changes_since(
        self, before: Reading, route: str, *, ledger: bool = False, kept: bool = False
    ) -> list[ObservedChange]:
        """Returns what has changed, without the side effects that are waived for this route."""
        return changes(*self.waivers.without_side_effects(route, before, await self.read(ledger=ledger, kept=kept)))

    async def settle(self, earlier: Collection[asyncio.Task[Any]]) -> None:
        """Waits for the tasks that have begun since `earlier`, so that an effect after the answer is seen too."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self.expectations.settle
        while loop.time() < deadline:
            running = asyncio.all_tasks().difference(earlier)
            if not running:
                break
            await asyncio.wait(running, timeout=deadline - loop.time())
        if self._guard.violation:
            raise self._guard.violation


def _stored_values(reading: Reading) -> dict[str, list[str | int]]:
    found: dict[str, dict[str | int, None]] = {}
    for row in (row for observed in reading.values() for row in rows_of(observed)):
        for column, value in row.items():
            is_plain = type(value) in (str, int) and 0 < len(str(value)) < 80 and not str(value).startswith("$")
            if is_plain and not looks_generated(value) and not is_secret_name(column):
                found.setdefault(snake(str(column)), {})[value] = None
    return {name: list(values)[:_MOST_STORED_VALUES] for name, values in found.items()}


def _holdings_in_cases(written: Expectations) -> Holdings:
    """Takes the ids in `values` and `foreign-object` for objects, so that they are tried outside the path too."""
    foreign = written.cases.get("foreign-object") or Case()
    found: Holdings = {}
    for name, value in (foreign.owner | foreign.params).items():
        pair = {CALLER: written.values.get(name), OUTSIDER: value}
        if noun_of(name) and all(type(each) in (str, int) and "$" not in str(each) for each in pair.values()):
            found[noun_of(name)] = {actor: {"id": each} for actor, each in pair.items()}
    return found


def check_names(written: Expectations, stage: Stage) -> None:
    """Raises PolicyError if an entry names an actor, a function or a route that there is not."""
    for route, entry in written.routes.items():
        origin = written.origins.get(("routes", route), "built in")
        if entry.by and entry.by not in stage.actors:
            raise PolicyError(origin, f"the fixture has no actor `{entry.by}`{did_you_mean(entry.by, stage.actors)}")
        for name in entry.given:
            if name not in stage.changes and name not in written.routes and not Setting.of(name):
                others = "no route is so named, and it is not TABLE.COLUMN=VALUE"
                raise PolicyError(origin, f"`given`: the fixture has no stage.case({name!r}), {others}")
            if name in written.routes and written.routes[name].given:
                raise PolicyError(origin, f"`given`: {name} has a `given` of its own; list both here, and none there")
    for name, kind in written.objects.items():
        for route in filter(None, (kind.create, kind.find)):
            if route not in written.routes:
                fix = did_you_mean(route, written.routes) or "; give it one"
                raise PolicyError(written.origins["objects", name], f"{route} has no entry in `routes`{fix}")


@asynccontextmanager
async def open_harness(policies: Path, load: Load | None, *, drafting: bool = False) -> AsyncIterator[Harness]:
    """Starts the app that `load` returns or, without `load`, the one that a fixture's `build` returns."""
    expectations = read_expectations(policies, drafting=drafting)
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="matrix-"))).resolve()
        guard = DatabaseGuard(folder)
        listener = stack.enter_context(_listen())
        stack.enter_context(guard.active())
        stage = Stage(folder, policies, f"http://127.0.0.1:{listener.getsockname()[1]}", stack, guard)
        ledger = ScratchSqlite(folder / "broker.db")
        stack.callback(ledger.close)
        with brokers_using(policies, ledger.url):
            fixtures = _fixtures(policies)
            for fixture in fixtures:
                if "prepare" in fixture:
                    await call_hook(fixture["prepare"], stage)
            stage.broker = await _build(fixtures, stage, load)
        _refuse_a_real_product(stage)
        if stage.broker.database.file != folder / "broker.db":
            raise MatrixError("the Broker was built before the matrix could give it a database; build it in `build`")
        await stack.enter_async_context(_serving(stage.broker, listener))
        stage.http = await stack.enter_async_context(client(stage.url, stage.broker.settings.url))
        for fixture in fixtures:
            if "seed" in fixture:
                await _seed(fixture["seed"], stage)
        _check_the_token_header(stage)
        harness = Harness(stage, expectations, TableObserver(ledger, _BOOKKEEPING), guard)
        await harness.save()
        yield harness


def _refuse_a_real_product(stage: Stage) -> None:
    url = stage.broker.settings.product.url
    if url and url.rstrip("/") != (stage.throwaway_url or "").rstrip("/"):
        raise MatrixError(
            f"the matrix would write to and delete from the product at {url}, which the fixture did not start; "
            "in `prepare`, call stage.start(COMMAND…), or stage.throwaway(URL) if nobody needs its data"
        )


def _check_the_token_header(stage: Stage) -> None:
    name = stage.token_header
    if name and name.lower().encode() not in stage.broker.settings.identity.credentials.header_names:
        raise MatrixError(f"the broker would not pass {name} on; add it to `identity.credentials.headers`")


def fixture_files(policies: Path) -> list[Path]:
    return sorted((policies / "matrix").glob("[!._]*.py"), key=lambda path: (path.name != "fixture.py", path))


def _fixtures(policies: Path) -> list[dict[str, Any]]:
    paths = fixture_files(policies)
    if not paths:
        raise MatrixError(f"{policies / 'matrix'} holds no fixture; `broker matrix MODULE:APP --init` drafts one")
    return [runpy.run_path(str(path)) for path in paths]


async def _seed(seed: Callable[..., Any], stage: Stage) -> None:
    """A plain `seed(stage, client)` runs in a thread, so that the app can answer while its client waits."""
    required = [each for each in inspect.signature(seed).parameters.values() if each.default is each.empty]
    if len(required) < 2:
        await call_hook(seed, stage)
    elif inspect.iscoroutinefunction(seed):
        raise MatrixError("an async `seed` takes only the stage; use stage.http, or make it a plain function")
    else:
        # A sidecar may answer only its own routes, so the client goes to the product itself.
        product = stage.throwaway_url
        with blocking_client(product or stage.url, None if product else stage.broker.settings.url) as http:
            await asyncio.to_thread(seed, stage, http)


async def _build(fixtures: list[dict[str, Any]], stage: Stage, load: Load | None) -> Broker:
    build = next((fixture["build"] for fixture in fixtures if "build" in fixture), None)
    if build and load:
        raise MatrixError(
            f"the fixture builds the app, so leave out MODULE:APP: broker matrix --policies {stage.policies}"
        )
    if build:
        app = await call_hook(build, stage)
        return app if isinstance(app, Broker) else Broker(app)
    if load is None and policy_in(stage.policies).settings.product.url:
        return Broker(policies=stage.policies)
    if load is None:
        raise MatrixError("the fixture has no `build`, so name the app: broker matrix MODULE:APP")
    with blocking_allowed():
        return load()


def _listen() -> socket.socket:
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    return listener


@asynccontextmanager
async def _serving(broker: Broker, listener: socket.socket) -> AsyncIterator[None]:
    root_path = urlsplit(broker.settings.url or "").path
    config = uvicorn.Config(broker, lifespan="off", log_config=None, root_path=root_path, timeout_keep_alive=3600)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    async with broker:
        await server.startup([listener])
        try:
            yield
        finally:
            await server.shutdown([listener])
