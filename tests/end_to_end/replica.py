"""The reference product in a process of its own, which can be made to die at a boundary of a write."""

import asyncio
import multiprocessing
import os
import signal
from contextlib import asynccontextmanager

import uvicorn

import broker.mcp.endpoint  # noqa: F401  (so that the fork server has loaded it)
from broker import Mailer
from broker.gate.ledger.ledger import Ledger
from product_api.app import create_app

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_after(owner, name):
    original = getattr(owner, name)

    async def fatal(*arguments):
        await original(*arguments)
        die()

    setattr(owner, name, fatal)


def die_on_answering(product):
    """Once the handler has committed, and before the gate has heard of it."""

    async def app(scope, receive, send):
        async def fatal(message):
            die() if message.get("status") == 201 else await send(message)

        await product(scope, receive, fatal)

    return app


BOUNDARIES = {
    "before the intent": lambda app: setattr(Ledger, "begin", lambda *_: die()),
    "after the intent": lambda app: die_after(Ledger, "begin"),
    "after the effect": lambda app: (die_after(Mailer, "execute"), app.product.add_middleware(die_on_answering)),
    "before the record": lambda app: setattr(Ledger, "record", lambda *_, **__: die()),
}


def serve(sock, data, options, boundary):
    app = create_app(data, **options)
    if boundary:
        BOUNDARIES[boundary](app)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([sock])


@asynccontextmanager
async def replica(sock, data, options, dies=None):
    """Serves on `sock`, where requests wait until it has started. `options` are those of `create_app`."""
    process = _processes.Process(target=serve, args=(sock, data, options, dies), daemon=True)
    await asyncio.to_thread(process.start)
    try:
        yield process
    finally:
        process.terminate()
        await asyncio.to_thread(process.join)
