"""Serves one process of the sidecar benchmark: `python -m benchmarks.sidecar_servers KIND ROUTES FOLDER SETUP`.

SETUP is a JSON file with the callers' `tokens`, the issuer's `public_key` and the product's `url`.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks.product import USERS, WHOAMI, add_whoami, create
from benchmarks.servers import serve, write_policies

ISSUER, AUDIENCE = "https://id.example.com", "https://app.example.com"


def product(routes: int, folder: Path, setup: dict[str, Any]) -> Any:
    """The same app as in the other benchmark, which now knows these tokens and has a who-am-I route."""
    USERS.update(setup["tokens"])
    app = create(routes)
    add_whoami(app)
    return app


def broker_jwt(routes: int, folder: Path, setup: dict[str, Any]) -> Any:
    jwt = {"issuer": ISSUER, "audience": AUDIENCE, "public_key": setup["public_key"], "abilities": "scope"}
    return _broker(routes, folder, setup, {"jwt": jwt})


def broker_whoami(routes: int, folder: Path, setup: dict[str, Any]) -> Any:
    return _broker(routes, folder, setup, WHOAMI)


def _broker(routes: int, folder: Path, setup: dict[str, Any], identity: dict[str, Any]) -> Any:
    from broker import Broker

    product = {"url": setup["url"], "openapi": "GET /openapi.json"}
    write_policies(create(routes), folder, {"product": product, "identity": identity, "governs": "mcp-only"})
    return Broker(policies=folder, database=f"sqlite:///{folder}/broker.db")


def fastmcp_jwt(routes: int, folder: Path, setup: dict[str, Any]) -> Any:
    from fastmcp.server.auth.providers.jwt import JWTVerifier

    return _fastmcp(routes, setup, JWTVerifier(public_key=setup["public_key"], issuer=ISSUER, audience=AUDIENCE))


def fastmcp_unchecked(routes: int, folder: Path, setup: dict[str, Any]) -> Any:
    """It passes the token on without looking at it."""
    return _fastmcp(routes, setup, None)


def _fastmcp(routes: int, setup: dict[str, Any], auth: Any) -> Any:
    """At its fastest settings."""
    import httpx2
    from fastmcp import FastMCP
    from fastmcp.server.dependencies import get_http_headers

    async def forward(request: Any) -> None:
        request.headers["authorization"] = get_http_headers(include={"authorization"})["authorization"]

    client = httpx2.AsyncClient(base_url=setup["url"], trust_env=False, event_hooks={"request": [forward]})
    quick = {"validate_output": False, "forward_client_headers": False, "dereference_schemas": False}
    server = FastMCP.from_openapi(create(routes).openapi(), client, auth=auth, **quick)
    return server.http_app("/v1/mcp", stateless_http=True, json_response=True)


if __name__ == "__main__":
    os.environ["FASTMCP_TELEMETRY_MODE"] = "off"
    kind, routes, folder, setup = sys.argv[1:]
    serve(globals()[kind](int(routes), Path(folder), json.loads(Path(setup).read_text())))
