"""Serves a search of a hub's tools one way: `python -m benchmarks.searchers KIND COUNT FOLDER HUB`."""

import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from starlette.routing import Router

from benchmarks.servers import serve


def broker(count: int, folder: Path, hub: str) -> Any:
    from broker import Actor, Broker

    upstreams = {"hub": {"hub": hub, "max_tools": count}}
    settings = {"api_root": "/v1", "upstreams": upstreams, "selection": {"expose": ["filter_tools"]}}
    (folder / "broker.yaml").write_text(json.dumps(settings))
    (folder / "routes.yaml").write_text("POST /v1/broker/tools/hub/*: {subjects: all}")
    actor = Actor(subject="bench", abilities=["read", "write"], delegated=True)
    return Broker(Router(), policies=folder, authenticate=lambda _: actor, database=f"sqlite:///{folder}/broker.db")


def fastmcp(count: int, folder: Path, hub: str) -> Any:
    """With the tools in its own memory, and at its fastest settings."""
    os.environ |= {"FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "ERROR"}
    from fastmcp import FastMCP
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.tools import Tool

    server = FastMCP(dereference_schemas=False, transforms=[BM25SearchTransform()])
    for tool in json.load(build_opener(ProxyHandler({})).open(f"{hub}/tools")):
        server.add_tool(Tool(name=tool["name"], description=tool.get("description"), parameters=tool["inputSchema"]))
    return server.http_app("/v1/mcp", stateless_http=True, json_response=True)


if __name__ == "__main__":
    kind, count, folder, hub = sys.argv[1:]
    serve(globals()[kind](int(count), Path(folder), hub))
