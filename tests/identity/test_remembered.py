"""A credential that MCP has accepted is an assistant's wherever it travels."""

import asyncio
import base64
import json
import re
import sqlite3
import sys
from contextlib import closing
from urllib.parse import quote

import pytest
from fastapi import FastAPI, Request, WebSocket
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from broker import Actor
from broker.identity.presented import basic_pair
from tests.identity.test_jwt import CLAIMS, sign
from tests.support import bearer, eventually

ROUTES = """
GET /v1/health: {public: true}
GET /v1/titles: {}
DELETE /v1/docs: {approval: true}
"""
PLACES = "credentials: {headers: [X-Key], cookies: [session], query: [key]}"
ALL, MCP_ONLY = f"identity: {{{PLACES}}}", f"governs: mcp-only\nidentity: {{{PLACES}}}"
TOKEN, SCRIPT, BOBS = "pat_7Hq+Lx/2mVd9-Rk4Tz0a==", "pat_c81Nw5Ye3Gu6Ps0JfB2i", "pat_Zo4Km8Xb1Dt7Vr5Ec9Ah"
SIGN_IN = "sid_5fWq0Lj3Un8Ya6Ci2Mx"
DAY = 86400


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def assistant(subject="ada", **more):
    return Actor(subject=subject, abilities=["*"], delegated=True, **more)


class Product:
    """Its handlers run for anyone, so only the broker stops a request. `authenticate` reads the first credential."""

    def __init__(self):
        self.app, self.ran, self.asked, self.guest = FastAPI(), [], 0, None
        self.accounts = {TOKEN: assistant(), SCRIPT: assistant(), BOBS: assistant("bob")}
        self.accounts[SIGN_IN] = Actor(subject="ada", delegated=False)

        async def act(request: Request):
            self.ran.append(request.method)

        for route in (
            "GET /v1/health",
            "GET /v1/titles",
            "DELETE /v1/docs",
            "POST /v1/tokens",
            "POST /v1/hook/{key:path}",
        ):
            self.app.add_api_route(route.split()[1], act, methods=route.split()[:1])

        @self.app.websocket("/v1/live")
        async def live(socket: WebSocket):
            self.ran.append("websocket")
            await socket.accept()
            await socket.close()

    async def authenticate(self, request):
        self.asked += 1
        headers = request.headers
        sent = [headers.get("x-unlisted"), headers.get("authorization"), headers.get("x-key")]
        value = next(filter(None, [*sent, request.query_params.get("key"), request.cookies.get("session")]), "")
        if pair := basic_pair(value):
            return self.accounts.get(":".join(pair)) or self.accounts.get(pair[1] or pair[0])
        return self.accounts.get("".join(value.removeprefix("Bearer ").split()[:1]), self.guest)


@pytest.fixture
def product():
    return Product()


@pytest.fixture
def start(mount, product):
    async def start(settings=MCP_ONLY, **options):
        return await mount(product.app, ROUTES, "", settings, authenticate=product.authenticate, **options)

    return start


@pytest.fixture(params=[ALL, MCP_ONLY], ids=["all", "mcp-only"])
def settings(request):
    return request.param


async def use(wire, token=TOKEN, **options):
    response = await wire.post("tools/list", token=token, **options)
    assert response.status_code == 200, response.text


async def is_stopped(wire, token):
    """In a place that `authenticate` does not read, so that only the digest can stop it."""
    return (await wire.http.post("/v1/tokens", params={"token": token})).status_code == 401


def sql(tmp_path, statement):
    with closing(sqlite3.connect(tmp_path / "broker.db", isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def digests(tmp_path):
    return sql(tmp_path, "SELECT id FROM broker_credentials")


async def command(tmp_path, database, *words):
    options = ("--policies", tmp_path / "policies", "--database", database)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "broker", "credentials", *words, *options, stdout=-1, stderr=-2
    )
    return re.sub(r"^Database: .*\n", "", (await process.communicate())[0].decode())


async def test_under_mcp_only_a_clients_token_is_governed_on_rest_and_a_scripts_is_not(start, product):
    events = []
    wire = await start(on_audit=events.append)
    await use(wire)

    asked = await wire.http.delete("/v1/docs", headers=bearer(TOKEN))
    minted = await wire.http.post("/v1/tokens", headers=bearer(TOKEN))
    assert (asked.json()["status"], minted.json()["code"], product.ran) == ("approval_required", "unlisted_route", [])
    assert all("use another token" in each.json()["detail"] for each in (asked, minted))
    await eventually(lambda: any(event.code == "unlisted_route" and event.way == "rest" for event in events))

    await wire.http.get("/v1/titles", headers=bearer(TOKEN))
    await wire.http.delete("/v1/docs", headers=bearer(SCRIPT))
    assert product.ran == ["GET", "DELETE"]


SPELLINGS = [
    lambda token: {"headers": {"authorization": f"Token {token}"}},
    lambda token: {"headers": {"authorization": f'Token token="{token}", nonce=1'}},
    lambda token: {"headers": {"authorization": f"Basic {encoded(f'ada:{token}')}"}},
    lambda token: {"headers": {"proxy-authorization": f"basic  {encoded(f'{token}:').rstrip('=')}"}},
    lambda token: {"headers": {"x_key": token}},
    lambda token: {"headers": [("x-any", "junk"), ("x-any", f"prefix.{token}")]},
    lambda token: {"headers": {"x-any": token.upper()}},
    lambda token: {"headers": {"cookie": f'theme=dark; other="{token}"'}},
    lambda token: {"headers": {"cookie": f"other=Bearer%20{quote(token, safe='')}"}},
    lambda token: {"headers": {"cookie": 'other="' + "".join(f"\\{ord(each):03o}" for each in token) + '"'}},
    lambda token: {"url": f"/v1/tokens?a=1;token={token}"},
    lambda token: {"url": "/v1/tokens?token=" + "".join(f"%{ord(each):02x}" for each in token)},
    lambda token: {"params": {"next": f"/in?token={quote(token, safe='')}"}},
    lambda token: {"params": {"auth": json.dumps({"token": token}).replace("a", "\\u0061")}},
    lambda token: {"url": f"/v1/hook/{token}/run"},
]


@pytest.mark.parametrize("token", [TOKEN, "tok.ada-r0", sign(claims=CLAIMS)], ids=["long", "short", "jwt"])
async def test_it_is_stopped_in_any_place_and_spelling(start, product, settings, token):
    product.accounts[token] = assistant()
    wire = await start(settings)
    await use(wire, token)
    for number, spell in enumerate(SPELLINGS):
        response = await wire.http.post(**{"url": "/v1/tokens"} | spell(token))
        assert (response.status_code in (401, 403), product.ran) == (True, []), number
    for spell in SPELLINGS:
        assert (await wire.http.post(**{"url": "/v1/tokens"} | spell(TOKEN.replace("7", "8")))).status_code == 200


@pytest.mark.parametrize(
    ("token", "respelt"),
    [
        (sign(claims=CLAIMS), sign(claims=CLAIMS).rpartition(".")[0] + ".another-signature"),
        ("data.Wq0Lj3Un8Ya6Ci2Mx5fKm8Xb1DA", "data.Wq0Lj3Un8Ya6Ci2Mx5fKm8Xb1DC"),
        (SCRIPT, f"bearer_{SCRIPT}"),
        ("0b9e4c1a-77d2-4f3b-9a60-5c8d2e1f7a34", "{0B9E4C1A77D24F3B9A605C8D2E1F7A34}"),
    ],
)
async def test_it_is_stopped_in_a_form_that_the_product_may_take_for_the_same(start, product, token, respelt):
    product.accounts[token] = assistant()
    wire = await start()
    await use(wire, token)
    assert await is_stopped(wire, respelt)


async def test_a_token_that_could_be_a_word_counts_only_as_a_credential(start, product):
    product.accounts["ada"] = assistant()
    wire = await start()
    await use(wire, "ada")
    assert await is_stopped(wire, "ada")
    assert (await wire.http.post("/v1/tokens", headers=bearer("ada"))).status_code == 403
    assert (await wire.http.post("/v1/tokens?user=ada", headers=bearer("ada_2"))).status_code == 200


async def test_it_opens_no_websocket(start, product, settings):
    wire = await start(settings, tcp=True)
    await use(wire, BOBS)
    url = str(wire.http.base_url).replace("http", "ws") + "/v1/live"
    for query, options in (
        (f"?token={BOBS}", {}),
        ("", {"additional_headers": bearer(BOBS)}),
        ("", {"subprotocols": ["chat", f"bearer.{BOBS}"]}),
        ("", {"subprotocols": [f"base64url.bearer.{encoded(BOBS).rstrip('=')}"]}),
    ):
        with pytest.raises(InvalidStatus):
            await connect(url + query, proxy=None, **options)
    assert product.ran == []
    async with connect(f"{url}?token={SCRIPT}", proxy=None):
        assert product.ran == ["websocket"]


@pytest.mark.parametrize(
    "sent",
    [
        {"headers": {"x-key": TOKEN}},
        {"headers": {"cookie": f"session={TOKEN}"}},
        {"query": f"?key={quote(TOKEN)}"},
        {"headers": {"authorization": f"Basic {encoded(f'{TOKEN}:')}"}},
        {"headers": {"authorization": f"Basic {encoded(f'ada:{TOKEN}')}"}},
        {"headers": {"authorization": f"Bearer {TOKEN} junk"}},
        {"headers": bearer(SCRIPT) | {"x-key": TOKEN}},
    ],
)
async def test_it_is_remembered_from_each_place_where_mcp_takes_it(start, sent):
    wire = await start()
    wire.path += sent.get("query", "")
    await use(wire, None, headers=sent.get("headers"))
    assert await is_stopped(wire, TOKEN)


@pytest.mark.parametrize(
    "headers",
    [
        bearer(TOKEN) | {"x-key": "a-common-value-everywhere"},
        bearer(f"{TOKEN} a-common-value-everywhere"),
        bearer("a-common-value-everywhere") | {"x-unlisted": TOKEN},
        {"authorization": f"Basic {encoded(f'a-common-value-everywhere:{TOKEN}')}"},
    ],
)
async def test_a_value_that_does_not_authenticate_alone_cannot_be_planted(start, headers):
    wire = await start()
    await use(wire, None, headers=headers)
    assert not await is_stopped(wire, "a-common-value-everywhere")


async def test_a_value_that_makes_a_guest_of_anyone_cannot_be_planted(start, product):
    product.guest = assistant("guest")
    wire = await start()
    await use(wire, "a-common-value-everywhere")
    await use(wire)
    assert (await wire.http.post("/v1/tokens?q=a-common-value-everywhere")).status_code == 200
    assert (await wire.http.post("/v1/tokens", params={"q": TOKEN})).status_code == 403


async def test_neither_a_password_nor_a_token_is_stored(start, product, tmp_path):
    product.accounts["ada:correct-horse-battery"] = assistant()
    wire = await start()
    await use(wire, None, headers={"authorization": f"Basic {encoded('ada:correct-horse-battery')}"})
    assert digests(tmp_path) == []
    await use(wire, SCRIPT)
    assert SCRIPT[-8:].lower() not in str(sql(tmp_path, "SELECT * FROM broker_credentials")).lower()


async def test_a_persons_own_sign_in_is_not_remembered(start, settings):
    wire, cookie = await start(settings), {"cookie": f"session={SIGN_IN}"}
    await wire.http.get("/v1/mcp", headers=cookie)
    await use(wire, headers=cookie | {"origin": "http://localhost"})
    await wire.broker.call("read_api", {"path": "/titles"}, authorization=f"Bearer {SIGN_IN}")
    assert (await wire.http.post("/v1/tokens", headers=cookie)).status_code == 200


@pytest.mark.parametrize("other", [{"cookie": f"session={SIGN_IN}"}, bearer(BOBS)], ids=["sign-in", "another's"])
async def test_another_credential_beside_it_does_not_speak_for_it(start, product, other):
    wire = await start(ALL)
    id = (await wire.api("DELETE", "/docs", token=TOKEN)).outcome["approval_id"]
    headers = other | {"sec-fetch-site": "same-origin"}
    for method, path in ("GET", "/v1/titles"), ("POST", f"/v1/broker/approvals/{id}/approve"):
        response = await wire.http.request(method, path, params={"token": TOKEN}, headers=headers)
        assert (response.status_code, product.ran) == (403, [])
        assert "beside another credential" in response.json()["detail"]
    assert (await wire.api("DELETE", "/docs", token=TOKEN, approval_id=id)).outcome["status"] == "approval_required"


async def test_its_digest_outlives_it(start, product, settings):
    wire = await start(settings)
    await use(wire)
    del product.accounts[TOKEN]
    for path, place in ("/v1/titles", {"headers": bearer(TOKEN)}), ("/v1/health", {"params": {"token": TOKEN}}):
        assert ((await wire.http.get(path, **place)).status_code, product.ran) == (401, [])
    assert (await wire.http.get("/v1/health", headers=bearer(TOKEN))).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 0.05])
async def test_no_replica_lets_it_through_once_mcp_has_answered(start, database, product, delay, no_wait_for_replicas):
    no_wait_for_replicas.undo()
    first, second = await start(database=database), await start(database=database)
    earlier = asyncio.create_task(use(first))
    await asyncio.sleep(delay)
    await use(first)
    assert await is_stopped(second, TOKEN)
    assert product.ran == []
    await earlier


@pytest.mark.slow
async def test_every_replica_learns_of_it_and_forgets_it_and_a_restart_keeps_it(start, database, tmp_path):
    first, second = await start(database=database), await start(database=database)
    await asyncio.gather(use(first), use(first, BOBS), use(second, BOBS))
    assert await is_stopped(first, TOKEN)
    await eventually(lambda: is_stopped(second, TOKEN), seconds=5)
    await first.broker.aclose()
    restarted = await start(database=database)
    assert await is_stopped(restarted, TOKEN)

    [_, row] = (await command(tmp_path, database, "list", "--subject", "ada")).splitlines()
    assert await command(tmp_path, database, "forget", row.split()[0]) == "forgotten: 1\n"

    async def is_forgotten():
        return not await is_stopped(second, TOKEN) and not await is_stopped(restarted, TOKEN)

    await eventually(is_forgotten, seconds=5)
    assert await is_stopped(second, BOBS)
    assert await command(tmp_path, database, "forget", "--subject", "bob") == "forgotten: 1\n"
    assert "no such credential" in await command(tmp_path, database, "forget", row.split()[0])
    await use(second)
    await eventually(lambda: is_stopped(restarted, TOKEN), seconds=5)


async def test_while_the_store_is_down_no_new_credential_is_accepted_and_the_rest_goes_on(start, product, tmp_path):
    wire = await start()
    await use(wire)
    for name in "broker_credentials", "broker_credential_counter":
        sql(tmp_path, f"ALTER TABLE {name} RENAME TO away_{name}")
    product.asked = 0
    assert (await wire.http.post("/v1/tokens", headers=bearer(SCRIPT))).status_code == 200
    assert product.asked == 0
    assert (await wire.post("tools/list", token=BOBS)).status_code == 503
    await use(wire)
    assert await is_stopped(wire, TOKEN)

    for name in "broker_credentials", "broker_credential_counter":
        sql(tmp_path, f"ALTER TABLE away_{name} RENAME TO {name}")
    await use(wire, BOBS)
    assert await is_stopped(wire, BOBS)


async def test_filling_the_bound_flushes_nothing_in_use_and_shuts_out_nobody_else(start, product, clock, database):
    bounded = "governs: mcp-only\nidentity: {remembered_per_subject: 2}"
    wire = await start(bounded, database=database)
    third = "pat_third_0Lj3Un8Ya6Ci"
    product.accounts[third] = assistant()
    await use(wire, TOKEN)
    await use(wire, SCRIPT)
    refusal = await wire.post("tools/list", token=third)
    assert (refusal.status_code, refusal.json()["code"]) == (429, "too_many_credentials")
    await use(wire, BOBS)

    clock.now += 2 * DAY
    await use(wire, TOKEN)
    await use(wire, third)
    restarted = await start(bounded, database=database)
    assert [await is_stopped(restarted, each) for each in (TOKEN, SCRIPT, third, BOBS)] == [True, False, True, True]


@pytest.mark.parametrize("kind", ["jwt", "opaque"])
async def test_tokens_that_are_refreshed_do_not_pile_up_or_push_out_another(start, product, clock, tmp_path, kind):
    wire = await start()
    await use(wire)
    for number in range(50):
        clock.now += 2 * DAY
        if kind == "jwt":
            token, actor = sign(claims=CLAIMS | {"exp": clock.now + 60}), assistant()
        else:
            token, actor = f"{SCRIPT}{number}", assistant(connection="laptop")
        product.accounts[token] = actor
        await use(wire, token)
    assert len(digests(tmp_path)) == 34
    assert await is_stopped(await start(), TOKEN)


async def test_padding_does_not_hide_it(start, product):
    wire = await start()
    await use(wire)
    for padding, status in ("a." * 30_000, 401), ("a." * 200_000, 431), ("%252541." + "a." * 50_000, 431):
        response = await wire.http.post("/v1/tokens", headers={"x-any": padding + TOKEN})
        assert (response.status_code, product.ran) == (status, [])


async def test_an_approval_is_for_the_token_that_asked_though_authenticate_names_no_connection(start, product):
    wire = await start(ALL)
    id = (await wire.api("DELETE", "/docs", token=TOKEN)).outcome["approval_id"]
    await wire.http.post(f"/v1/broker/approvals/{id}/approve", headers=bearer(SIGN_IN))
    by_mcp = await wire.api("DELETE", "/docs", token=SCRIPT, approval_id=id)
    by_rest = await wire.http.delete("/v1/docs", headers=bearer(SCRIPT) | {"broker-approval": id})
    arguments = {"method": "DELETE", "path": "/docs", "approval_id": id}
    by_python = await wire.broker.call("call_api", arguments, authorization=f"Bearer {SCRIPT}")
    assert {by_mcp.outcome["code"], by_rest.json()["code"], by_python.outcome.code} == {"approval_invalid"}
    assert product.ran == []
    assert (await wire.http.delete("/v1/docs", headers={"x-key": TOKEN, "broker-approval": id})).status_code == 200
    assert product.ran == ["DELETE"]


async def test_a_key_that_was_stored_with_no_connection_still_replays(start, product, tmp_path):
    wire = await start(ALL)
    id = (await wire.api("DELETE", "/docs", token=TOKEN)).outcome["approval_id"]
    await wire.http.post(f"/v1/broker/approvals/{id}/approve", headers=bearer(SIGN_IN))
    await wire.api("DELETE", "/docs", token=TOKEN, approval_id=id, idempotency_key="once")
    for name in "broker_operations", "broker_approvals":
        sql(tmp_path, f"UPDATE {name} SET connection = ''")
    for controls in {"idempotency_key": "once"}, {"idempotency_key": "once", "approval_id": id}, {"approval_id": id}:
        assert (await wire.api("DELETE", "/docs", token=TOKEN, **controls)).outcome["replayed"]
    assert product.ran == ["DELETE"]


async def test_a_connection_is_no_digest_of_a_password(start, product, tmp_path):
    product.accounts |= {"ada:one": assistant(), "ada:two": assistant()}
    wire = await start(ALL)
    for pair in "ada:one", "ada:two", f"{TOKEN}:", f"{SCRIPT}:":
        await wire.http.delete("/v1/docs", headers={"authorization": f"Basic {encoded(pair)}"})
    assert len(sql(tmp_path, "SELECT DISTINCT connection FROM broker_approvals")) == 3
