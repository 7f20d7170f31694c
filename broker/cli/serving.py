"""Serves a broker under uvicorn, and writes its log.

It does not import the broker, which the supervisor of several workers has no use for.
"""

from __future__ import annotations

import asyncio
import gc
import logging
import socket
from collections.abc import Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any

import orjson
import uvicorn
from starlette.types import ASGIApp

from broker.cli import USUAL_COLLECTION, Failure

if TYPE_CHECKING:
    from broker.store.events import Event


def bound(host: str, port: int) -> socket.socket:
    """Returns a socket that holds its port, and refuses connections until the server listens on it."""
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        sock.bind((host, port))
    except (OSError, OverflowError) as error:
        sock.close()
        raise Failure(f"cannot listen on {host}:{port} ({error}); choose another --port") from None
    return sock


def run(work: Coroutine[Any, Any, None]) -> None:
    """Runs `work` on the event loop that uvicorn would choose, which is uvloop if that is installed."""
    log_to_stderr()
    factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with suppress(KeyboardInterrupt), asyncio.Runner(loop_factory=factory) as runner:
        runner.run(work)


async def serve(app: ASGIApp, sock: socket.socket, **options: Any) -> None:
    """Serves with no access log, since a URL can hold a credential and the audit trail says more."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="on", **options))
    # A full garbage collection pauses every request. It is much shorter if it skips the objects that start-up made.
    gc.freeze()
    gc.set_threshold(*USUAL_COLLECTION)
    await server.serve([sock])
    if not server.started:
        raise SystemExit(1)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": at, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line | getattr(record, "fields", {})).decode()


def log_to_stderr(*, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if as_json else logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], force=as_json)
    logging.getLogger("broker").setLevel(logging.INFO)


def log_crash(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Stands in for `sys.excepthook`, whose traceback would not be one line of JSON."""
    log_to_stderr(as_json=True)
    logging.getLogger("broker").critical("The process has crashed.", exc_info=(kind, error, trace))


def log_decision(event: Event) -> None:
    what = event.route or event.tool or event.way
    times = f" ({event.occurrences} times)" if event.occurrences > 1 else ""
    logging.getLogger("broker.decisions").info("%s: %s%s", what, event.code, times, extra={"fields": event._asdict()})
