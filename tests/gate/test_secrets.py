"""Secrets reach neither a model nor the store, and a model cannot wipe what it was not shown."""

import gzip
import json
import sqlite3
from contextlib import closing
from urllib.parse import quote, unquote

import pytest
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field, SecretStr
from starlette.middleware.gzip import GZipMiddleware

from tests.support import bearer
from tests.ways import approve, every_way, rest, send, shown, stored, tool_ways, tools_for

TOKEN = "a-long-token/of+the=caller"
ROUTES = """
GET /v1/answer: {}
POST /v1/answer: {}
GET /v1/vaults/{id}: {}
POST /v1/vaults: {}
GET /v1/hooks: {}
GET /v1/hooks/{id}: {}
PUT /v1/hooks/{id}: {}
PATCH /v1/hooks/{id}: {}
POST /v1/hooks/{id}: {}
PUT /v1/hooks/bulk: {}
POST /v1/hooks/bulk/update: {}
GET /v1/file: {}
PUT /v1/file: {}
"""


class Lock(BaseModel):
    code: str = Field(json_schema_extra={"format": "password"})


class Vault(BaseModel):
    code: str
    locks: list[Lock]


class NewVault(BaseModel):
    name: str
    pin: SecretStr = Field(min_length=8)


class Hook(BaseModel):
    url: str
    secret: str | None = None
    config: dict = {}
    extra: str = ""


@pytest.fixture
def app():
    app = FastAPI()
    app.state.answer = {}
    app.state.hook = {"id": 1, "url": "a", "secret": "whsec", "password_hash": "h", "config": {}, "extra": ""}

    @app.get("/v1/answer")
    @app.post("/v1/answer")
    def answer():
        return app.state.answer

    @app.get("/v1/vaults/{id}")
    def vault(id: int) -> Vault:
        return Vault(code="public", locks=[Lock(code="open-sesame")])

    @app.post("/v1/vaults")
    def add(new: NewVault):
        return {"name": new.name, "pin": new.pin.get_secret_value()}

    @app.get("/v1/hooks")
    def hooks():
        return {"items": [app.state.hook]}

    @app.get("/v1/hooks/{id}")
    def hook(id: int):
        return app.state.hook

    @app.put("/v1/hooks/bulk")
    @app.post("/v1/hooks/bulk/update")
    def replace_many(hooks: list[Hook]):
        app.state.hook |= hooks[0].model_dump()

    @app.api_route("/v1/file", methods=["GET", "PUT"], include_in_schema=False)
    async def file(request: Request):
        app.state.file = await request.body() or app.state.file
        return Response(app.state.file, media_type="text/plain")

    @app.post("/v1/hooks/{id}")
    @app.put("/v1/hooks/{id}")
    def replace(id: int, hook: Hook):
        app.state.hook |= hook.model_dump()

    @app.patch("/v1/hooks/{id}")
    async def change(id: int, request: Request):
        app.state.hook |= await request.json()

    return app


@pytest.fixture
def start(mount, app, callers):
    callers[TOKEN] = callers["alice"]

    def started(rule="", routes=ROUTES, **options):
        routes = routes.replace("/v1/answer: {}", f"/v1/answer: {{{rule}}}")
        return mount(app, routes, tools_for(routes), **options)

    return started


@tool_ways
@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_the_callers_credential_and_common_secrets_are_left_out(start, app, tmp_path, way, method):
    app.state.answer = {
        "user": {"name": "Al", "passwordHash": "$argon2", "note": f"my key is {TOKEN}", "password": None},
        "cards": [{"card_number": 4242424242424242, "last4": "0000"}],
        "extra": json.dumps({"API-KEY": "sk-third-party", "region": "eu"}),
        "next_page_token": "page2",
    }
    told = await send(await start(), way, method, "/v1/answer", token=TOKEN)
    assert told.json() == {
        "user": {"name": "Al", "note": "my key is [secret]", "password": None},
        "cards": [{"last4": "0000"}],
        "extra": '{"region":"eu"}',
        "next_page_token": "page2",
    }
    assert told.outcome["withheld"] == ["passwordHash", "card_number", "API-KEY"] and "card_number" in told.detail
    for secret in (TOKEN, "$argon2", "4242424242424242", "sk-third-party"):
        assert secret not in told.text and secret.encode() not in stored(tmp_path)


async def test_a_direct_caller_gets_common_names_but_the_ledger_does_not(start, app, tmp_path):
    app.state.answer, wire = {"api_key": "sk-new", "id": 7}, await start()
    assert (await rest(wire, "POST", "/v1/answer", key="k")).json() == app.state.answer
    again = await rest(wire, "POST", "/v1/answer", key="k")
    assert (again.json(), again.outcome["withheld"]) == ({"id": 7}, ["api_key"]) and b"sk-new" not in stored(tmp_path)


@every_way
async def test_a_field_that_the_schema_marks_is_left_out_where_the_schema_has_it(start, way):
    told = await send(await start(), way, "GET", "/v1/vaults/1")
    assert (told.json(), told.outcome["withheld"]) == ({"code": "public", "locks": [{}]}, ["code"])


@every_way
@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_hide_holds_at_any_depth_and_show_lets_a_secret_through(start, app, way, method):
    app.add_middleware(GZipMiddleware, minimum_size=1)
    app.state.answer = Response('{"a": [{"Salary": {"eur": 1}, "big": 1.10e400}], "token": "upload-42"}')
    told = await send(await start("hide: [salary], show: [token]"), way, method, "/v1/answer")
    assert told.body == '{"a":[{"big":1.10e400}],"token":"upload-42"}' and told.outcome["withheld"] == ["Salary"]


@pytest.mark.parametrize("select", ["salary", "reverse(note)", "to_string(@)", "values(@)"])
async def test_select_sees_only_what_is_left(start, app, select):
    app.state.answer = {"salary": 987654, "note": TOKEN}
    result = await (await start("hide: [salary]")).api("GET", "/answer", select=select, token=TOKEN)
    assert not any(secret in result.text for secret in ("987654", TOKEN, TOKEN[::-1]))


@every_way
@pytest.mark.parametrize(
    ("response", "kept"),
    [
        (Response(gzip.compress(b'{"salary": 987654, "a": 1}'), headers={"content-encoding": "gzip"}), '{"a":1}'),
        (Response('{"salary": 987654}\n{"a": 1}\n', media_type="application/x-ndjson"), '{}\n{"a": 1}\n'),
        (Response(r'{"s\u0061lary": 987654}'), "{}"),
        (Response(b"987654", headers={"content-encoding": "br"}), None),
        (Response("salary\n987654", media_type="text/csv"), None),
        (Response('{"salary": 987654', media_type="application/json"), None),
        (Response("987654", 206, media_type="application/json"), None),
    ],
)
async def test_an_answer_that_cannot_be_parsed_is_withheld(start, app, way, response, kept):
    app.state.answer, wire = response, await start("hide: [salary]")
    read, write = [await send(wire, way, method, "/v1/answer") for method in ("GET", "POST")]
    assert "987654" not in read.text + write.text
    assert write.verdict == ("accepted", "completed", "ok")
    assert read.body == kept if kept else read.outcome["code"] == "answer_withheld"


@every_way
async def test_a_secret_in_a_request_is_bound_but_not_stored(start, tmp_path, way):
    wire = await start(routes=ROUTES.replace("POST /v1/vaults: {}", "POST /v1/vaults: {approval: true}"))
    body = {"name": f"for {TOKEN}", "pin": "first-pin"}
    asked = await send(wire, way, "POST", "/v1/vaults", body, token=TOKEN)
    assert json.loads((await shown(wire, asked))["body"]) == {"name": "for [secret]", "pin": "[secret]"}
    options = {"approval": await approve(wire, asked), "token": TOKEN}
    other = await send(wire, way, "POST", "/v1/vaults", body | {"pin": "other-pin"}, **options)
    assert other.outcome["code"] == "approval_invalid"
    done = await send(wire, way, "POST", "/v1/vaults", body, **options)
    assert (done.outcome["effects"], done.outcome["withheld"]) == ("completed", ["pin"])
    assert b"first-pin" not in stored(tmp_path) and TOKEN.encode() not in stored(tmp_path)


@pytest.mark.parametrize(
    "sent",
    [
        {"url": "/v1/vaults", "json": {"name": "a", "pin": "hunter2"}},
        {"url": "/v1/answer", "data": {"user[password]": "hunter2"}},
        {"url": "/v1/answer", "data": {"password": "hunter2"}, "files": {"file": b"x"}},
        {"url": "/v1/answer", "params": {"api_key": "hunter2"}},
    ],
)
async def test_a_secret_in_a_form_a_query_or_a_refusal_is_not_stored(start, tmp_path, sent):
    response = await (await start()).http.post(**sent, headers=bearer("alice"))
    assert "broker-operation" in response.headers and b"hunter2" not in stored(tmp_path)


@every_way
@pytest.mark.parametrize("routes", [ROUTES, ROUTES.replace("GET /v1/hooks/{id}: {}\n", "")], ids=["read", "listed"])
async def test_a_put_cannot_wipe_a_secret_that_was_left_out(start, app, way, routes):
    wire = await start(routes=routes)
    for body in ({"url": "b"}, {"url": "b", "secret": None}, {"url": "b", "secret": "[secret]"}):
        refused = await send(wire, way, "PUT", "/v1/hooks/1", body)
        assert refused.verdict == ("refused", "not_started", "hidden_field_overwritten")
        assert "`secret`, which" in refused.detail and app.state.hook["secret"] == "whsec"
    await send(wire, way, "PUT", "/v1/hooks/1", {"url": "b", "secret": "new"})
    assert (app.state.hook["url"], app.state.hook["secret"]) == ("b", "new")


@pytest.mark.parametrize(
    ("had", "patch", "refused"),
    [
        ({}, {"url": "b"}, False),
        ({"config": {"host": "a"}}, {"config": {"host": "b"}}, False),
        ({"config": {"host": "a", "password": "p"}}, {"config": {"host": "b"}}, True),
        ({"config": {"to": [{"id": 1, "token": "long-token"}]}}, {"config": {"to": [{"id": 2}, {"id": 1}]}}, True),
        ({"config": {"password": "p"}}, {"config": None}, True),
        ({"config": {"to": [{"api_key": "k"}]}}, {"config": {"to": []}}, True),
        ({"url": "postgres://app:hunter2@db/x"}, {"url": "postgres://app:[secret]@other/x"}, True),
        ({"extra": '{"host": "a", "api_key": "k"}'}, {"extra": '{"host": "b"}'}, True),
        ({"url": f"https://a/?t={TOKEN}"}, {"url": "https://b/?t=[secret]"}, True),
    ],
)
async def test_a_patch_cannot_wipe_a_secret_inside_what_it_replaces(start, app, had, patch, refused):
    app.state.hook |= had
    await send(await start(), "call_api", "PATCH", "/v1/hooks/1", patch, token=TOKEN)
    assert (had if refused else patch).items() <= app.state.hook.items()


@pytest.mark.parametrize(
    ("had", "call"),
    [
        ({"secret": None, "config": {"api_key": "k"}}, ("PUT", "/v1/hooks/1", {"url": "b"})),
        ({"secret": None, "extra": '{"api_key": "k"}'}, ("PUT", "/v1/hooks/1", {"url": "b"})),
        ({}, ("POST", "/v1/hooks/1", {"url": "b"})),
        ({}, ("PUT", "/v1/hooks/bulk", [{"id": 1, "url": "b"}])),
        ({}, ("POST", "/v1/hooks/bulk/update", [{"id": 1, "url": "b"}])),
        ({}, ("PUT", "/v1/file", {"a": 2})),
        ({}, ("PUT", "/v1/file", '{"a": 2}')),
    ],
)
async def test_no_other_kind_of_update_wipes_one_either(start, app, had, call):
    app.state.hook |= had
    app.state.file = b'{"api_key": "k", "a": 1}'
    assert (await send(await start(), "rest", *call)).outcome["code"] == "hidden_field_overwritten"
    assert app.state.hook["url"] == "a" and b"api_key" in app.state.file


@tool_ways
@pytest.mark.parametrize(
    "answer",
    [
        {"headers": {"X-API-Key": "hunter2"}, "stripe_secret_key": "hunter2", "bot_token": "hunter2", "kept": 1},
        {"env": [{"name": "API_KEY", "value": "hunter2"}, {"name": "REGION", "value": "kept"}]},
        {"dsn": "postgres://kept:hunter2@db/app"},
        {"token": "kept"},
        Response('kept;password_hash\r\n"a;b";hunter2\r\n', media_type="text/csv"),
        Response('event: kept\ndata: {"api_key": "hunter2"}\n\n', media_type="text/event-stream"),
        Response("access_token=hunter2&scope=kept", media_type="application/x-www-form-urlencoded"),
        Response(json.dumps({"kept": TOKEN}).encode("utf-16"), media_type="application/json; charset=utf-16"),
        Response(status_code=303, headers={"location": f"/kept?t={quote(TOKEN)}&access_token=hunter2"}),
    ],
)
async def test_a_secret_is_found_in_each_of_its_usual_forms(start, app, tmp_path, way, answer):
    app.state.answer, wire = answer, await start()
    for method in ("GET", "POST"):
        told = await send(wire, way, method, "/v1/answer", token=TOKEN)
        assert "kept" in told.text and "hunter2" not in told.text and "the=caller" not in unquote(told.text)
    assert b"hunter2" not in stored(tmp_path) and b"a-long-token" not in stored(tmp_path).replace(b"\0", b"")


async def test_a_python_tools_own_schema_and_its_sensitive_steps_count(start, tmp_path):
    def prepare(broker):
        @broker.tool(base="write")
        async def set_pin(api, pin: SecretStr) -> Lock:
            return Lock(code=pin.get_secret_value())

        @broker.tool(base="write")
        async def relay(api, text: str):
            await api.request("POST", "/answer")
            return {"text": text}

    wire = await start("sensitive: true", prepare=prepare)
    assert (await wire.call("set_pin", {"pin": "hunter2"})).json() == {}
    assert b"hunter2" not in stored(tmp_path)
    assert (await wire.call("relay", {"text": "diagnosis"})).json() == {"text": "diagnosis"}
    with closing(sqlite3.connect(tmp_path / "broker.db")) as database:
        assert "diagnosis" not in str(database.execute("SELECT * FROM broker_operations").fetchall())


async def test_a_python_tool_and_a_stored_answer_are_held_to_the_rule_too(start, app):
    app.state.answer = {"a": 1, "salary": 987654}

    def prepare(broker):
        @broker.tool(base="read", subjects="all", hide=["b"])
        async def wrap(api):
            return {"inner": (await api.request("GET", "/answer")).json(), "b": 2, "password": "p"}

    wire = await start(prepare=prepare)
    written = await send(wire, "tool", "POST", "/v1/answer")
    routes = wire.broker.policies / "routes.yaml"
    routes.write_text(routes.read_text().replace("/v1/answer: {}", "/v1/answer: {hide: [salary]}"))
    wire.broker.reload()
    assert (await wire.call("wrap")).json() == {"inner": {"a": 1}}
    report = await wire.call("get_operation", {"operation_id": written.outcome["operation_id"]})
    assert report.json()["response"] == {"a": 1}
