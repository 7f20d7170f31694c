"""The broker takes no path from the product in silence, and `mcp_path` moves its own."""

from contextlib import asynccontextmanager

import pytest
from fastapi import APIRouter, FastAPI
from starlette.responses import PlainTextResponse

from broker.config.files import PolicyError
from tests.extensions.oauth.flow import ON, Flow, challenge_of, error_of, query_of
from tests.notes import ROUTES

RESOURCE = "/.well-known/oauth-protected-resource"
MOVE_MCP = "`mcp_path: /v1/assistants/mcp`"
MOVE_ROOT = "set `api_root`"


def add(app, kind, path):
    if kind == "mount":
        app.mount(path, PlainTextResponse("the product's"))
    elif kind == "sub-app":
        inner = FastAPI(openapi_url=None)
        inner.post("/")(lambda: "the product's")
        app.mount(path, inner)
    elif kind == "websocket":
        router = APIRouter()
        router.websocket(path.removeprefix("/v1"))(lambda: None)
        app.include_router(router, prefix="/v1")
    else:
        app.add_api_route(path, lambda: "the product's", methods=[kind])


@pytest.mark.parametrize("at_start_up", [False, True])
@pytest.mark.parametrize(
    ("kind", "path", "fix"),
    [
        ("POST", "/v1/mcp", MOVE_MCP),
        ("GET", "/v1/mcp/", MOVE_MCP),
        ("POST", "/v1/mcp/{rest:path}", MOVE_MCP),
        ("POST", "/{version}/mcp", MOVE_MCP),
        ("mount", "/v1/mcp", MOVE_MCP),
        ("sub-app", "/v1/mcp", MOVE_MCP),
        ("GET", "/v1/broker", MOVE_ROOT),
        ("GET", "/v1/broker/{id}/trades", MOVE_ROOT),
        ("mount", "/v1/broker/queues", MOVE_ROOT),
        ("websocket", "/v1/broker/feed", MOVE_ROOT),
        ("GET", "/.well-known/oauth-authorization-server", "`identity"),
        ("mount", RESOURCE, "turn off `oauth`"),
    ],
)
async def test_a_collision_stops_the_start_and_names_the_fix(mount, kind, path, fix, at_start_up):
    @asynccontextmanager
    async def lifespan(app):
        if at_start_up:
            add(app, kind, path)
        yield

    app = FastAPI(lifespan=lifespan)
    if not at_start_up:
        add(app, kind, path)
    with pytest.raises(PolicyError) as raised:
        await mount(app, settings=ON)
    assert path.replace(":path", "") in str(raised.value) and fix in str(raised.value)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("POST", "/{path:path}"),
        ("POST", "/v1/{slug}"),
        ("POST", "/{a}/{b}/{c}"),
        ("mount", "/"),
        ("mount", "/v1"),
        ("mount", "/.well-known"),
        ("GET", "/v1/mcp/servers"),
        ("GET", "/v1/mcp/{id}"),
        ("GET", "/v1/brokers"),
        ("POST", "/mcp"),
        ("websocket", "/v1/mcp"),
    ],
)
async def test_a_catch_all_or_a_neighbour_is_no_collision(mount, notes, kind, path):
    add(notes.app, kind, path)
    wire = await mount(notes.app, ROUTES, settings=ON)
    assert (await wire.api("GET", "/notes")).outcome["http_status"] == 200


@pytest.mark.parametrize("path", ["/v1/broker", "/v1/broker/mcp", RESOURCE, "/v1/../mcp", "/v1/notes"])
async def test_mcp_cannot_be_moved_to_a_path_that_is_taken_or_out_of_reach(mount, notes, path):
    with pytest.raises(PolicyError, match=f"mcp_path: .*{path}"):
        await mount(notes.app, settings=f"mcp_path: {path}")


async def test_a_client_follows_oauth_to_a_moved_mcp_and_the_product_keeps_its_own(mount, notes):
    add(notes.app, "POST", "/v1/mcp")
    flow = await Flow.start(mount, notes, ON + "mcp_path: /assistants/mcp/", tcp=True)
    flow.wire.path = "/assistants/mcp"
    assert (await flow.http.post("/v1/mcp")).json() == "the product's"

    metadata = challenge_of(await flow.http.post("/assistants/mcp"))["resource_metadata"]
    resource = (await flow.http.get(metadata)).json()["resource"]
    assert resource == str(flow.http.base_url.join("/assistants/mcp"))
    assert (await flow.http.get(f"{RESOURCE}/v1/mcp")).status_code == 404

    old = str(flow.http.base_url.join("/v1/mcp"))
    assert query_of(await flow.answer(resource=old))["error"] == "invalid_target"
    assert error_of(await flow.redeem(await flow.code(), resource=old)) == (400, "invalid_target")
    tokens = await flow.connect(resource=resource)
    assert await flow.works(tokens)
    assert (await flow.broker.call("read_api", {"path": "/notes"}, authorization="Bearer alice")).json()
