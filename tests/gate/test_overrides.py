"""A governed request cannot have the product take it for another method or URL."""

import gzip

import pytest
from fastapi import FastAPI, Request

from tests.support import bearer
from tests.ways import rest

FORM = {"content-type": "application/x-www-form-urlencoded"}


@pytest.fixture
async def wire(mount):
    app = FastAPI()

    @app.post("/v1/things/1")
    async def edit(request: Request):
        wire.reached.append(await request.body())

    wire = await mount(app, "POST /v1/things/1: {repeatable: true}")
    wire.reached = []
    return wire


@pytest.mark.parametrize(
    "sent",
    [
        {"params": {"_method": "DELETE"}},
        {"params": "a=1&%5F%6Dethod=delete"},
        {"params": {".method": "DELETE"}},
        {"params": {"_METHOD[]": "DELETE"}},
        {"params": {"__METHOD_OVERRIDE__": "DELETE"}},
        {"params": {"_HttpMethod": "DELETE"}},
        {"params": [("_method", "POST"), ("_method", "DELETE")]},
        {"data": {"a": "1", "_method": "DELETE"}},
        {"content": b"a=1;_method=DELETE", "headers": FORM},
        {"content": b"_method=DELETE"},
        {"content": gzip.compress(b"_method=DELETE"), "headers": FORM | {"content-encoding": "gzip"}},
        {"data": {"_method": "DELETE"}, "files": {"file": b"x"}},
        {"json": {"_method": "DELETE"}},
        {"content": rb'{"_m\u0065thod": "DELETE"}', "headers": {"content-type": "application/json"}},
        {"headers": {"X-HTTP-Method-Override": "DELETE"}},
        {"headers": {"X_HTTP_Method": "DELETE"}},
        {"headers": {"X-Original-URL": "/v1/admin"}},
        {"headers": {"X-Rewrite-URL": "/v1/things/1?purge=1"}},
    ],
)
async def test_an_override_never_reaches_the_product(wire, sent):
    headers = bearer("alice") | sent.get("headers", {})
    refused = await wire.http.post("/v1/things/1", **sent | {"headers": headers})
    assert (refused.status_code, refused.json()["code"], wire.reached) == (400, "request_override", [])


@pytest.mark.parametrize("part", ["query", "body"])
async def test_a_tool_cannot_override_either(mount, part):
    reached = []

    async def opaque(scope, receive, send):
        reached.append(scope["type"])

    wire = await mount(opaque, "POST /{path}: {}")
    arguments = {"method": "POST", "path": "/things/1", part: {"_method": "DELETE"}}
    assert (await wire.call("call_api", arguments)).outcome["code"] == "request_override"
    assert (
        await wire.broker.call("call_api", arguments, authorization="Bearer alice")
    ).outcome.code == "request_override"
    assert "http" not in reached


@pytest.mark.parametrize(
    "sent",
    [
        {"params": {"method": "DELETE", "payment_method": "card"}},
        {"json": {"http_method": "DELETE", "inner": {"_method": "DELETE"}}},
        {"data": {"_method": "post"}},
        {"data": {"_method": "POST"}, "files": {"file": b'<input name="_method" value="DELETE">' * 9}},
        {"headers": {"X-Original-URL": "/v1/things/1", "X-HTTP-Method-Override": "POST"}},
    ],
)
async def test_what_only_looks_like_an_override_goes_through(wire, sent):
    await wire.http.post("/v1/things/1", **sent | {"headers": bearer("alice") | sent.get("headers", {})})
    assert len(wire.reached) == 1


async def test_a_persons_own_form_is_left_alone(wire):
    await rest(wire, "POST", "/v1/things/1?_method=DELETE", token="alice_in_person")
    assert len(wire.reached) == 1
