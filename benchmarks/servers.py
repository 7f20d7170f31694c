"""Serves the benchmark's product one way: `python -m benchmarks.servers KIND ROUTES FOLDER DATABASE [PRODUCT]`.

It prints its port, and then, for each line on standard input, its CPU seconds and peak memory.
"""

import asyncio
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

from benchmarks.product import USERS, WHOAMI, add_whoami, create

CHECKOUT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class TimedProduct:
    """An app, and how a broker learns who is calling it: from `subject_of`, or else from `settings`."""

    app: FastAPI
    subject_of: Callable[[str], Awaitable[str | None]] | None = None
    settings: dict[str, Any] = field(default_factory=dict)


def plain(routes: int, folder: Path) -> TimedProduct:
    async def subject_of(authorization: str) -> str | None:
        return USERS.get(authorization)

    return TimedProduct(create(routes), subject_of)


def stored(routes: int, folder: Path) -> TimedProduct:
    # Imported here, so that SQLite adds nothing to a peer's memory in the other rows.
    from benchmarks import stored_product

    store = stored_product.ProductStore(folder)
    # The driver blocks, so `authenticate` uses a thread, as the handler does.
    return TimedProduct(stored_product.create(routes, store), partial(asyncio.to_thread, store.subject_of))


def whoami(routes: int, folder: Path) -> TimedProduct:
    app = create(routes)
    add_whoami(app)
    return TimedProduct(app, settings={"identity": WHOAMI, "governs": "mcp-only"})


def rest(product: TimedProduct, folder: Path, database: str) -> Any:
    return product.app


def write_policies(app: FastAPI, folder: Path, settings: dict[str, Any]) -> None:
    """Opens every route as a named tool. Only one limit is raised, so that the 200 KB answer comes through whole."""
    paths = app.openapi()["paths"]
    routes = {op["operationId"]: f"{verb.upper()} {path}" for path, ops in paths.items() for verb, op in ops.items()}
    (folder / "tools").mkdir()
    (folder / "broker.yaml").write_text(json.dumps({"api_root": "/v1", "limits": {"result_chars": 400000}} | settings))
    (folder / "routes.yaml").write_text("".join(f"{route}: {{abilities: [issues]}}\n" for route in routes.values()))
    (folder / "tools/all.yaml").write_text("".join(f"{name}:\n  route: {route}\n" for name, route in routes.items()))


def broker(product: TimedProduct, folder: Path, database: str) -> Any:
    from broker import Actor, Broker

    write_policies(product.app, folder, product.settings)
    database = database or f"sqlite:///{folder}/broker.db"
    subject_of = product.subject_of
    if subject_of is None:
        return Broker(product.app, policies=folder, database=database)

    async def authenticate(request: Any) -> Actor | None:
        subject = await subject_of(request.headers.get("authorization", ""))
        return Actor(subject=subject, abilities=["read", "write", "issues"], delegated=True) if subject else None

    return Broker(product.app, policies=folder, authenticate=authenticate, database=database)


def released(product: TimedProduct, folder: Path, database: str) -> Any:
    """The release that is installed in this environment. It always has a SQLite database of its own."""
    # The checkout has a `broker` too, and must not come first.
    sys.path.sort(key=lambda entry: Path(entry).resolve() == CHECKOUT)
    app = broker(product, folder, "")
    assert Path(sys.modules["broker"].__path__[0]).is_relative_to(sys.prefix), "this environment lacks the release"
    return app


def fastmcp(product: TimedProduct, folder: Path, database: str) -> Any:
    """At its fastest settings."""
    os.environ["FASTMCP_TELEMETRY_MODE"] = "off"
    from fastmcp import FastMCP
    from fastmcp.server.dependencies import get_http_headers

    async def forward(request: Any) -> None:
        request.headers["authorization"] = get_http_headers(include={"authorization"})["authorization"]

    hooks = {"event_hooks": {"request": [forward]}}
    server = FastMCP.from_fastapi(product.app, httpx_client_kwargs=hooks, dereference_schemas=False)
    return server.http_app("/v1/mcp", stateless_http=True, json_response=True)


def fastapi_mcp(product: TimedProduct, folder: Path, database: str) -> Any:
    from fastapi_mcp import FastApiMCP

    FastApiMCP(product.app).mount_http(mount_path="/v1/mcp")
    return product.app


def main(kind: str, routes: str, folder: str, database: str, product: str = "plain") -> None:
    made = globals()[product](int(routes), Path(folder))
    serve(globals()[kind](made, Path(folder), database))


def serve(app: Any) -> None:
    sock = socket.create_server(("127.0.0.1", 0))
    options: dict[str, Any] = {"loop": "uvloop", "http": "httptools", "access_log": False, "log_level": "error"}
    server = uvicorn.Server(uvicorn.Config(app, timeout_keep_alive=3600, **options))

    def report() -> None:
        print(sock.getsockname()[1], flush=True)
        for _ in sys.stdin:
            cpu, status = time.process_time(), Path("/proc/self/status").read_text()
            print(cpu, int(status.partition("VmHWM:")[2].split()[0]) / 1024, flush=True)
        server.should_exit = True

    threading.Thread(target=report, daemon=True).start()
    server.run([sock])


if __name__ == "__main__":
    main(*sys.argv[1:])
