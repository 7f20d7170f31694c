"""Runs a broker under uvicorn."""

import asyncio
import gc
import socket
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from broker.cli import USUAL_COLLECTION, Failure
from broker.cli.logs import log_to_stderr


def bound(host: str, port: int) -> socket.socket:
    """A socket that has its port, and refuses connections until the server is ready to listen on it."""
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        sock.bind((host, port))
    except (OSError, OverflowError) as error:
        sock.close()
        raise Failure(f"cannot listen on {host}:{port} ({error}); choose another --port") from None
    return sock


def run(work: Coroutine[Any, Any, None]) -> None:
    """On uvicorn's choice of loop, which is uvloop where there is one."""
    log_to_stderr()
    factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with suppress(KeyboardInterrupt), asyncio.Runner(loop_factory=factory) as runner:
        runner.run(work)


async def serve(app: ASGIApp, sock: socket.socket, **options: Any) -> None:
    """With no access log, since an address can hold a credential, and the audit trail says more."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="on", **options))
    # A full collection stops every request, and is much shorter without all that start-up made.
    gc.freeze()
    gc.set_threshold(*USUAL_COLLECTION)
    await server.serve([sock])
    if not server.started:
        raise SystemExit(1)
