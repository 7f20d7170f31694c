"""Starts Fractal for the mutants' own requests."""

from contextlib import AsyncExitStack
from pathlib import Path

import fastapi_users  # noqa: F401 - Imported here, these are loaded once for all the mutants.
import sqlmodel  # noqa: F401

import broker.app  # noqa: F401
from benchmarks.mutation.confirm import Started


async def start(data: Path, stack: AsyncExitStack) -> Started:
    from people import add_people
    from product import fractal

    actors = {name: {"authorization": f"Bearer {each['person']}"} for name, each in add_people().items()}
    return Started(fractal, actors)
