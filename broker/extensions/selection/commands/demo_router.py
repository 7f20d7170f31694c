"""The `broker demo-router` command, which shows discovery and routing against a small hub that it starts."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, Literal

import typer
import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route, Router

from broker.app import Broker
from broker.cli import Failure
from broker.cli.serving import bound
from broker.cli.terminal import one_line
from broker.extensions.selection.choosing import select_tool
from broker.extensions.selection.commands.standalone import OPERATOR, standalone_broker
from broker.extensions.selection.errors import UnknownToolSelectedError
from broker.extensions.selection.match import Match
from broker.extensions.selection.question import Question

_TTL = 1
_RULES = "POST /broker/tools/hub/*: {subjects: all, base: read}"
_TOOLS = {
    "get_weather": ("Give the weather forecast for a city.", "city"),
    "search_docs": ("Find pages of the handbook on a topic.", "topic"),
    "send_email": ("Send an email to an address.", "to"),
    "lookup_order": ("Say where an order is, by its number.", "number"),
}


class _DemoHub:
    """Each of its tools answers with what it was called with."""

    def __init__(self) -> None:
        self.offered = ["get_weather", "search_docs", "send_email"]
        self.calls: list[str] = []
        self.app = Router([Route("/tools", self._list), Route("/tools/{name}", self._call, methods=["POST"])])

    async def _list(self, request: Request) -> JSONResponse:
        return JSONResponse([_definition(name, *_TOOLS[name]) for name in self.offered])

    async def _call(self, request: Request) -> JSONResponse:
        name = request.path_params["name"]
        self.calls.append(name)
        return JSONResponse({"ran": name, "with": await request.json()}, 200 if name in self.offered else 404)


class _FaultyModel:
    """A model that always names one tool, as if its provider had stopped enforcing the enum."""

    def __init__(self, name: str) -> None:
        self._name = name

    async def answer(self, question: Question) -> str:
        return json.dumps({"tool": self._name, "decision": "call"})


def command(
    query: Annotated[str, typer.Argument()] = "What is the weather forecast for Lisbon?",
    model: Annotated[str | None, typer.Option(help="The routing model. Without one, it routes by rank.")] = None,
    provider: Annotated[
        Literal["anthropic", "openai"], typer.Option(help="Whose API the model has: anthropic or openai.")
    ] = "anthropic",
    url: Annotated[str | None, typer.Option(help="The API's base address, such as a local server's.")] = None,
) -> None:
    """Route a query over a live hub, change the hub, route again, and show the guard catching a stale name."""
    if url and not model:
        raise Failure("--url is the address of a model; name it with --model")
    model_settings = {"provider": provider, "model": model, "url": url} if model else None
    asyncio.run(_demonstrate(query, model_settings))


async def _demonstrate(query: str, model: dict[str, Any] | None) -> None:
    hub = _DemoHub()
    async with _serving(hub) as url, standalone_broker(_settings(url, model), _RULES) as broker:
        print(f"1. A hub is listening at {url}, and the broker knows it only over HTTP.")
        before = await _discover(broker)
        print("2. Discovered:", *(f"   {tool.name}: {tool.description}" for tool in before.values()), sep="\n")
        print(f"3. Routing: {query}")
        await _route(broker, query, by_model=model is not None)
        hub.offered = ["get_weather", "search_docs", "lookup_order"]
        print(f"4. The hub drops send_email and adds lookup_order. Waiting out the TTL of {_TTL} s.")
        await asyncio.sleep(_TTL + 0.1)
        after = await _discover(broker)
        gone = sorted(before.keys() - after.keys())
        new = sorted(after.keys() - before.keys())
        print("5. Discovered again:", *(f"   - {name}" for name in gone), *(f"   + {name}" for name in new), sep="\n")
        print("6. Routing the same query over the new list.")
        await _route(broker, query, by_model=model is not None)
        print(f"7. Injecting a model that answers {gone[0]}.")
        await _catch(broker, query, before[gone[0]], list(after.values()))
        print(f"The hub was called for: {', '.join(hub.calls) or 'nothing'}.")


async def _discover(broker: Broker) -> dict[str, Match]:
    return {tool.name: tool for tool in await broker.filter_tools(None, authorization=OPERATOR, sources=["hub"])}


async def _route(broker: Broker, query: str, *, by_model: bool) -> None:
    if not by_model:
        best = await broker.filter_tools(query, authorization=OPERATOR, sources=["hub"], limit=1)
        print("   No model is configured (see --model), so this routes by rank, and calls nothing.")
        if best:
            print(f"   Routed to {best[0].name}, with a score of {best[0].score:.2f}.")
        else:
            print("   No tool matches.")
        return
    done = await broker.execute(query, authorization=OPERATOR, sources=["hub"])
    if done.proposal:
        print(f"   Routed to {done.proposal.tool}: {done.outcome.status}, {one_line(done.text)}")
    else:
        print(f"   {done.outcome.code}: {done.outcome.detail}")


async def _catch(broker: Broker, query: str, stale: Match, tools: list[Match]) -> None:
    try:
        await select_tool(_FaultyModel(stale.name), query, tools)
    except UnknownToolSelectedError as error:
        print(f"   Caught UnknownToolSelectedError: {error.name} is not one of {', '.join(error.offered)}.")
    called = await broker.call(
        stale.name, {"to": "a@example.com"}, authorization=OPERATOR, expected_snapshot=stale.snapshot
    )
    print(f"   Calling it all the same, past that guard: {called.outcome.status}, {called.outcome.code}.")


def _definition(name: str, description: str, argument: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"name": name, "description": description, "inputSchema": schema}


@asynccontextmanager
async def _serving(hub: _DemoHub) -> AsyncIterator[str]:
    sock = bound("127.0.0.1", 0)
    # The socket listens at once, so that an early request waits for the server and is not refused.
    sock.listen()
    server = uvicorn.Server(uvicorn.Config(hub.app, log_config=None, access_log=False))
    url = f"http://127.0.0.1:{sock.getsockname()[1]}"
    task = asyncio.create_task(server.serve([sock]))
    try:
        yield url
    finally:
        server.should_exit = True
        await task


def _settings(hub: str, model: dict[str, Any] | None) -> dict[str, Any]:
    routed = {"models": {"demo": model}, "allow": {"demo": ["hub"]}, "routing": {"default": "demo"}}
    return {"upstreams": {"hub": {"hub": hub, "ttl": _TTL}}, "selection": routed if model else {}}
