"""A broker that is not at the root of its address."""

from contextlib import AsyncExitStack

import pytest
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.routing import Mount

from broker import Broker
from tests.cli.recipes import create
from tests.support import Wire, bearer, listening, over_tcp, serving

ROUTES = "GET /v1/recipes: {}\nDELETE /v1/recipes/{id}: {approval: true}"
IDENTITY = "identity: {whoami: {route: GET /v1/me, subject: username, interactive: \"username == 'bob'\"}}\n"


def hidden(app):
    async def foreign(scope, receive, send):
        await app(scope, receive, send)

    return foreign


@pytest.mark.parametrize("foreign", [False, True], ids=["fastapi", "another router"])
@pytest.mark.parametrize(
    ("proxy", "mounted", "app_root"),
    [
        ("/shop", "", ""),
        ("", "/shop", ""),
        ("/eu", "/shop", ""),
        ("/v1", "", ""),
        ("", "/v1", ""),
        ("/shop", "", "/shop"),
    ],
)
async def test_it_works_below_a_prefix(policies, tmp_path, foreign, proxy, mounted, app_root):
    product = create()
    product.root_path = app_root
    settings = IDENTITY + "login_url: /login\n" + ("product: {openapi: GET /openapi.json}" if foreign else "")
    folder = policies(ROUTES, "recipes: {route: GET /v1/recipes}", settings)
    sock, url = listening()
    options = {
        "policies": folder,
        "database": f"sqlite:///{tmp_path}/broker.db",
        "url": url + app_root if app_root else None,
    }
    app = broker = Broker(hidden(product) if foreign else product, **options)
    if mounted:
        app = (FastAPI if foreign else Starlette)(routes=[Mount(mounted, broker)])
    async with AsyncExitStack() as stack:
        stack.push_async_callback(broker.aclose)
        await stack.enter_async_context(serving(app, sock, root_path=proxy))
        wire = Wire(await stack.enter_async_context(over_tcp(url + mounted)))
        assert (await wire.call("recipes")).json() == (await wire.api("GET", "/recipes")).json() == ["Dal"]
        [hit] = (await wire.call("search_api", {"query": "delete"})).json()["results"]
        asked = (await wire.api(hit["method"], hit["path"].format(id=1))).outcome
        assert asked["approval_url"] == f"{url}{proxy}{mounted}/v1/broker/approvals/{asked['approval_id']}"
        for method, path, status in ("DELETE", "/v1/recipes/1", 428), ("POST", "/v1/admin/reset", 403):
            assert (await wire.http.request(method, path, headers=bearer("alice"))).status_code == status
        await broker.services.approvals.decide(asked["approval_id"], "approved", None)
        assert (await wire.api("DELETE", "/recipes/1", approval_id=asked["approval_id"])).outcome["code"] == "ok"
        assert (await wire.http.get("/v1/recipes", headers=bearer("bob"))).json() == []
