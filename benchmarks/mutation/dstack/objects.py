"""Starts dstack for the mutants' own requests, and looks up the ids that they name."""

import json
from contextlib import AsyncExitStack
from pathlib import Path

import dstack._internal.core.models.runs  # noqa: F401 - Imported here, these are loaded once for all the mutants.
import fastapi  # noqa: F401
import sqlalchemy.orm  # noqa: F401

import broker.app  # noqa: F401
from benchmarks.mutation.confirm import Started


async def start(data: Path, stack: AsyncExitStack) -> Started:
    from people import add_people
    from product import server

    await stack.enter_async_context(server.router.lifespan_context(server))
    credentials = await add_people()
    started = Started(server, {name: {"authorization": f"Bearer {own['person']}"} for name, own in credentials.items()})
    keys = await started.send("caller POST /api/users/public_keys/list")
    run = await started.send('caller POST /api/project/acme/runs/get {"run_name": "train-rocket"}')
    key = next(each for each in json.loads(keys.removeprefix("200 ")) if each["name"] == "caller-laptop")
    started.values = {"key": key["id"], "run": json.loads(run.removeprefix("200 "))["id"]}
    return started
