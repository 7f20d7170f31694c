"""`notes` for a process of its own. A test steers it, and watches it, by files in the working folder."""

import asyncio
import logging
import os
import time
from pathlib import Path

from broker import Broker
from tests.notes import Notes
from tests.support import Callers, eventually


def together():
    """Returns only once PROCESSES have come this far, so that they reach the database at one time."""
    import alembic.command  # noqa: F401

    import broker.mcp.endpoint  # noqa: F401

    logging.basicConfig(level=logging.INFO)
    app = Broker(Notes().app, authenticate=Callers())
    Path(f"waiting-{os.getpid()}").touch()
    while len(list(Path().glob("waiting-*"))) < int(os.environ["PROCESSES"]):
        time.sleep(0.005)
    return app


def held():
    """A write says that it has `begun`, and goes on for a little after it is told to `go`."""

    async def before():
        Path("begun").touch()
        await eventually(Path("go").exists, 120)
        await asyncio.sleep(0.5)

    notes = Notes()
    notes.before, notes.after = before, Path("written").touch
    return Broker(notes.app, authenticate=Callers())
