"""Starts RDMO for the mutants' own requests."""

from contextlib import AsyncExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

import django.core.asgi
import django.db.models  # noqa: F401

import broker.app  # noqa: F401
from benchmarks.mutation.confirm import Started


async def start(data: Path, stack: AsyncExitStack) -> Started:
    # Django must be set up before its models are imported.
    product = import_module("product")
    credentials = import_module("people").add_people()
    started = Started(product.rdmo, {name: {"authorization": each["person"]} for name, each in credentials.items()})
    started.bodies["file"] = partial(dict, files={"file": ("notes.txt", b"Ice cores")})
    return started
