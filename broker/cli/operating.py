"""Opens the broker's database for an operator's command, and runs the command's work on it."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError
from starlette.routing import Router

from broker.app import Broker
from broker.cli import Failure
from broker.cli.loading import DEMO_DATA, is_sidecar, load, reference_policies
from broker.config.files import explain
from broker.config.policy import Policy
from broker.extension import Services
from broker.extensions import settings_in
from broker.store.database import Database
from broker.store.vault import KEY_FILE

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

Subject = Annotated[str | None, typer.Option(help="Only this person's.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="At most this many.")]
Tenant = Annotated[str, typer.Option(help="For a product whose actors have tenants.")]
Touches = Annotated[
    list[str], typer.Option(metavar="PATTERN", help="A branch, package or environment; * is a wildcard. Repeatable.")
]
App = Annotated[str | None, typer.Option(metavar="MODULE:APP", help="A Broker that has adapters of its own.")]


def operate(
    work: Callable[[Broker], Awaitable[T]],
    policies: Path | None,
    database: str | None,
    data: Path | None,
    app: str | None = None,
) -> T:
    """Runs `work` on the Broker that `app` names, or else on one that has only the database and the vault."""

    async def run() -> T:
        opened = aclosing(load(app, policies)) if app else operating(policies, database, data)
        async with opened as broker:
            # Another shell may have other variables than the server's. Standard output is left to the result.
            print(f"Database: {name_of(broker.database)}", file=sys.stderr)
            return await work(broker)

    if app and (database or data):
        raise Failure("--app has its own database; leave out --database and --data")
    if data:
        os.environ.setdefault(KEY_FILE, str(data / "vault.key"))
    return asyncio.run(run())


def name_of(database: Database) -> str:
    """Returns the database's file or URL, with no password."""
    if database.file:
        return str(database.file)
    url = database.url
    where = {key: value for key, value in url.query.items() if key in ("host", "port", "dbname", "service")}
    return str(url.set(drivername="postgresql", query=where))


def parsed(model: type[M], **options: Any) -> M:
    """Checks a command's options against a model, and reports the first mistake."""
    try:
        return model.model_validate(options)
    except ValidationError as invalid:
        raise Failure(explain(invalid)[1]) from None


def stored(
    work: Callable[[Services], Awaitable[T]], policies: Path | None, database: str | None, data: Path | None
) -> T:
    """Runs `work` on the services of a broker that has only the database."""
    return operate(lambda broker: work(broker.services), policies, database, data)


class _WithoutRules(Broker):
    """A server keeps its last good rules when an edit has a mistake, and an operator must still be able to stop it."""

    def _first_policy(self, **overrides: str | None) -> Policy:
        return Policy(settings_in(self.policies, **overrides), rules={}, tools={})


def store_only(policies: Path | None, database: str | None, data: Path | None) -> Broker:
    """Returns a broker with no product behind it, which is enough to work on what is stored."""
    if data:
        policies = policies or reference_policies()
        database = database or f"sqlite:///{data / 'broker.db'}"
    elif policies is None and not Path("policies").is_dir() and (database or "BROKER_DATABASE" in os.environ):
        with TemporaryDirectory() as empty:
            return store_only(Path(empty), database, None)
    app = None if is_sidecar(policies) else Router()
    return _WithoutRules(app, policies=policies or "policies", authenticate=lambda _: None, database=database)


@asynccontextmanager
async def operating(policies: Path | None, database: str | None, data: Path | None) -> AsyncIterator[Broker]:
    """Yields a broker from `store_only`, and closes it afterwards. Its database must exist already."""
    broker = store_only(policies, database, data)
    broker.database.serve_operator()
    if broker.database.file and not broker.database.file.exists():
        fix = f"for the demo, add --data {DEMO_DATA}" if DEMO_DATA.is_dir() else "name it with --database"
        raise Failure(f"there is no database at {broker.database.file}; {fix}, or make one with `broker migrate`")
    try:
        yield broker
    finally:
        await broker.aclose()
