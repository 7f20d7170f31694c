import pytest
from fastapi import FastAPI, HTTPException, Request

from broker import current_actor
from broker.oauth.acceptance import tokens_refused
from tests.oauth.flow import ON

ROUTES = """
GET /v1/open: {}
GET /v1/things/{id}: {}
POST /v1/things: {}
"""


@pytest.mark.parametrize(("asks", "settings", "found"), [(False, ON, True), (True, ON, False), (False, "", False)])
async def test_a_product_that_would_refuse_the_brokers_tokens_is_found_out(mount, asks, settings, found):
    app, writes = FastAPI(), []
    app.get("/v1/open")(lambda: "for anyone")
    app.post("/v1/things")(lambda: writes.append(1))

    @app.get("/v1/things/{id}")
    def thing(id: int, request: Request):
        if not (asks and current_actor(request).subject == "alice"):
            raise HTTPException(401)

    finding = await tokens_refused((await mount(app, ROUTES, settings=settings)).broker.gate, {})
    assert (finding or "").startswith("GET /v1/things/{id} refused") == found and not writes
