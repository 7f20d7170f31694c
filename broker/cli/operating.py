"""Runs an operator's command on the vault, the destinations or the permits."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from broker.app import Broker
from broker.cli import Failure
from broker.cli.loading import load, operating
from broker.config.files import explain
from broker.store.vault import KEY_FILE

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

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
    async def run() -> T:
        async with aclosing(load(app, policies)) if app else operating(policies, database, data) as broker:
            return await work(broker)

    if app and (database or data):
        raise Failure("--app has its own database; leave out --database and --data")
    if data:
        os.environ.setdefault(KEY_FILE, str(data / "vault.key"))
    return asyncio.run(run())


def parsed(model: type[M], **options: Any) -> M:
    try:
        return model.model_validate(options)
    except ValidationError as invalid:
        raise Failure(explain(invalid.errors()[0])[1]) from None
