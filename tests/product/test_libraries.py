"""The broker refuses to start on a library whose private parts no longer behave as it assumes."""

import inspect
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import fastapi
import httpcore2
import pytest
from jmespath.visitor import TreeInterpreter, Visitor
from ruamel.yaml import YAML
from starlette.background import BackgroundTask, BackgroundTasks
from starlette.routing import Router

from broker import Broker, PolicyError
from broker.config.libraries import TESTED_VERSIONS

KEEPS_INCLUDES_WHOLE = hasattr(fastapi.routing, "iter_route_contexts")
newer_fastapi = pytest.mark.skipif(not KEEPS_INCLUDES_WHOLE, reason="This FastAPI flattens included routers.")


def skips_the_middleware_stack(patch, router=Router):
    patch.setattr(router, "__call__", lambda self, *call: self.app(*call))


def fastapi_skips_the_middleware_stack(patch):
    skips_the_middleware_stack(patch, fastapi.APIRouter)


def dispatches_from_another_list(patch):
    add_route, dispatch = Router.add_route, Router.app

    def add_and_remember(self, *arguments):
        add_route(self, *arguments)
        self.compiled = list(self.routes)

    async def app(self, scope, receive, send):
        self.routes = getattr(self, "compiled", self.routes)
        await dispatch(self, scope, receive, send)

    patch.setattr(Router, "add_route", add_and_remember)
    patch.setattr(Router, "app", app)


def runs_tasks_from_elsewhere(patch):
    async def run(self):
        for each in self.tasks:
            await each()

    patch.setattr(BackgroundTasks, "__call__", run)


def no_longer_composes_routes(patch):
    patch.delattr(fastapi.routing, "iter_route_contexts")


def moves_the_included_dependencies(patch):
    patch.setattr(fastapi.routing, "_FASTAPI_EFFECTIVE_ROUTE_CONTEXT_KEY", "moved")


def visits_inner_nodes_directly(patch):
    def visit(self, node, value):
        plain = TreeInterpreter()
        return getattr(plain, f"visit_{node['type']}")(node, value)

    patch.setattr(Visitor, "visit", visit)


def ignores_the_constructor(patch):
    patch.setattr(YAML, "constructor", YAML(typ="safe", pure=True).constructor)


def renames_the_trace_events(patch):
    patch.setattr(inspect.getmodule(httpcore2.AsyncHTTP11Connection.aclose).logger, "name", "httpcore2.h1")


@pytest.mark.parametrize(
    ("change", "library", "ability"),
    [
        (skips_the_middleware_stack, "starlette", "hold a request to the route"),
        (dispatches_from_another_list, "starlette", "hold a request to the route"),
        (runs_tasks_from_elsewhere, "starlette", "tell a failed background task"),
        (fastapi_skips_the_middleware_stack, "fastapi", "hold a request to the route"),
        pytest.param(no_longer_composes_routes, "fastapi", "list the routes of included", marks=newer_fastapi),
        pytest.param(moves_the_included_dependencies, "fastapi", "tell which dependencies", marks=newer_fastapi),
        (visits_inner_nodes_directly, "jmespath", "limit the work"),
        (ignores_the_constructor, "ruamel-yaml", "read YAML"),
        (renames_the_trace_events, "httpcore2", "tell whether a request"),
    ],
)
async def test_a_library_that_has_changed_stops_the_start(mount, monkeypatch, change, library, ability):
    with pytest.raises(PolicyError) as refusal:
        await mount(Router(), prepare=lambda broker: change(monkeypatch))
    message = str(refusal.value)
    assert message.startswith(f"{library} {version(library)}: with this release the broker cannot {ability}")
    assert message.endswith(f"pip install {library}=={TESTED_VERSIONS[library]}")


@newer_fastapi
def test_the_refusal_comes_before_the_products_routes_are_read(policies, monkeypatch):
    notes = fastapi.APIRouter()
    notes.add_api_route("/notes", list)
    product = fastapi.FastAPI()
    product.include_router(notes)
    no_longer_composes_routes(monkeypatch)
    with pytest.raises(PolicyError, match="cannot list the routes of included routers"):
        Broker(product, policies=policies("GET /notes: {}"))


async def test_a_monitoring_tool_that_wraps_each_background_task_does_not_stop_the_start(mount, monkeypatch):
    run = BackgroundTask.__call__

    async def traced(self):
        await run(self)

    monkeypatch.setattr(BackgroundTask, "__call__", traced)
    wire = await mount(Router())
    assert (await wire.http.post("/v1/mcp")).status_code == 401


def test_the_advised_releases_are_those_that_the_tests_run_on():
    constraints = (Path(__file__).parents[2] / "constraints.txt").read_text()
    assert TESTED_VERSIONS.items() <= set(re.findall(r"(?m)^([\w-]+)==([\w.]+)", constraints))


WITHOUT_FASTAPI = """
import asyncio, sys
sys.modules["fastapi"] = None  # Any import of it now fails.

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from broker import Actor, Broker

async def authenticate(request):
    return Actor(subject="alice", abilities=["read"], delegated=True)

async def main():
    product = Starlette(routes=[Route("/v1/hello", lambda request: PlainTextResponse("hello"))])
    async with Broker(product, policies=sys.argv[1], database=sys.argv[2], authenticate=authenticate) as broker:
        result = await broker.call("call_api", {"method": "GET", "path": "/v1/hello"}, authorization="Bearer alice")
        print(result.content[0]["text"])

asyncio.run(main())
"""


@pytest.mark.slow
def test_a_starlette_app_is_served_without_fastapi(policies, tmp_path):
    arguments = [policies("GET /v1/hello: {}"), f"sqlite:///{tmp_path}/broker.db"]
    done = subprocess.run([sys.executable, "-c", WITHOUT_FASTAPI, *arguments], capture_output=True, text=True)
    assert done.stdout == "hello\n", done.stderr
