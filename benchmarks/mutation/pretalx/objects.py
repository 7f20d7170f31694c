"""Starts pretalx for the mutants' own requests."""

import asyncio
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path

import django.db.models  # noqa: F401
from a2wsgi import WSGIMiddleware
from django.core.management import call_command

import broker.app  # noqa: F401
from benchmarks.mutation.confirm import Started


def _add_tables_and_people() -> dict[str, dict[str, str]]:
    call_command("migrate", run_syncdb=True, verbosity=0)
    return import_module("people").add_people()


async def start(data: Path, stack: AsyncExitStack) -> Started:
    # Django must be set up before its models are imported, and it refuses queries on an event loop.
    product = import_module("product")
    credentials = await asyncio.to_thread(_add_tables_and_people)
    actors = {name: {"authorization": each["person"]} for name, each in credentials.items()}
    old_version = {"pretalx-version": "LEGACY"}
    actors |= {"nobody": {}, "legacy-reviewer": actors["reviewer"] | old_version}
    return Started(WSGIMiddleware(product.site), actors)
