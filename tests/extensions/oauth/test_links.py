"""A client holds the broker's token, and the product is called with the credential that a person linked."""

import asyncio
import html
import logging
import re
import sqlite3
import stat
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from starlette.responses import JSONResponse

from broker import Actor, PolicyError, Refusal, current_actor
from broker.core.context import current_context
from broker.core.rules import RuleSpec
from broker.gate.builtin_routes import BuiltInRoute
from broker.store import links
from broker.store.sql import Query
from broker.store.vault import KEY, new_key
from tests.extensions.oauth.flow import ROOT, challenge_of, error_of, query_of
from tests.extensions.oauth.unchanged import CONSOLE, HTML, ROUTES, TOOLS, LinkFlow, Unchanged, settings
from tests.support import bearer, eventually, serving

pytestmark = pytest.mark.slow

DAY = 86400
PLACES = "  credentials: {headers: [X-Key], cookies: [session], query: [key]}\n"


@pytest.fixture
async def product():
    product = Unchanged()
    async with serving(product.app) as product.url:
        yield product


@pytest.fixture
def start(mount, product):
    async def start(text=None, *, sidecar=False, **options):
        text = text or settings(more=PLACES)
        if sidecar:
            text += f"\nproduct: {{url: '{product.url}', proxy: true, openapi: GET /openapi.json}}"
        flow = LinkFlow(
            await mount(None if sidecar else product.app, ROUTES, TOOLS, text, authenticate=None, **options)
        )
        flow.client_id = (await flow.register()).json()["client_id"]
        return flow

    return start


@pytest.fixture
async def flow(start):
    return await start()


@pytest.fixture(params=[False, True], ids=["in process", "sidecar"])
async def either(request, start):
    return await start(sidecar=request.param)


@pytest.fixture
def at_provider(product):
    return settings(f"{{oauth: {{issuer: '{product.url}', client_id: broker}}}}")


async def status_of(flow, token):
    return (await flow.wire.post("tools/call", {"name": "get_note", "arguments": {"id": 1}}, token=token)).status_code


async def test_a_browser_is_led_from_the_clients_request_to_the_form_and_back(flow, product):
    form = (await flow.ask(HTML)).headers["location"]
    assert form.startswith(f"{CONSOLE}/link?next=") and 'type="password"' in (await flow.http.get(form)).text
    back = await flow.http.post(form, data={"token": f" Token {product.issue()}\n"}, headers=HTML)
    assert back.headers["location"].startswith(f"{ROOT}/authorize?")
    assert "<bdi>ada</bdi>" in (await flow.http.get(back.headers["location"], headers=HTML)).text


async def test_every_way_in_reaches_the_product_with_the_linked_credential_alone(either, product):
    @either.broker.tool(subjects="all")
    async def read_twice(api) -> str:
        """Reads in steps."""
        await api.call("get_note", {"id": 1})
        return (await api.call("get_note", {"id": 2})).text

    linked = product.issue()
    token = await either.link(linked)
    ways = {
        "named": lambda: either.wire.call("get_note", {"id": 2}, token=token),
        "call_api": lambda: either.wire.api("GET", "/notes/2", token=token),
        "steps": lambda: either.wire.call("read_twice", token=token),
        "python": lambda: either.broker.call("get_note", {"id": 2}, authorization=f"Bearer {token}"),
        "rest": lambda: either.http.get("/v1/notes/2", headers=bearer(token)),
    }
    for way, call in ways.items():
        product.seen.clear()
        assert "second" in (await call()).text, way
        assert {authorization for _, authorization in product.seen} == {f"Token {linked}"}, way
        # A Python tool has no handler of the product's behind it, so the gate asks again for that.
        assert [path for path, _ in product.seen].count("/v1/me") == 1 + (way == "steps"), way
    assert "tbk_" not in product.everything


async def test_a_handler_sees_the_client_and_can_ask_again(start, product):
    answers = []

    async def watch(request):
        answers.extend([current_actor(request), await current_context(request).reauthenticate()])
        await flow.broker.tokens.revoke(answers[0], answers[0].connection)
        answers.append(await current_context(request).reauthenticate())

    product.before_adding = watch
    flow, linked = await start(), product.issue(roles=["finance"])
    await flow.wire.api("POST", "/notes", token=await flow.link(linked))
    first, again, revoked = answers
    assert (first.subject, first.name, first.roles, first.client) == ("ADA", "ada", {"finance"}, "Editor")
    assert (again, revoked) == (first, None) and linked not in repr(first)


@pytest.mark.parametrize(("scope", "ticked"), [("read write", []), ("read", ["write"])])
async def test_the_consent_and_the_credential_are_both_ceilings(flow, product, scope, ticked):
    token = await flow.link(product.issue(scope=scope), ticked)
    assert (await flow.wire.api("POST", "/notes", token=token)).outcome["code"] == "missing_ability"
    assert (await flow.http.post("/v1/notes", headers=bearer(token))).status_code == 403
    assert (await status_of(flow, token), len(product.notes)) == (200, 2)


async def test_another_credential_beside_the_brokers_token_is_not_sent(either, product):
    token, bobs = await either.link(product.issue()), product.issue("bob")
    headers = bearer(token) | {"x-key": bobs, "cookie": f"theme=dark; session={bobs}"}
    await either.http.post("/v1/notes", params={"key": bobs}, headers=headers)
    assert product.notes[3] == "by ada" and bobs not in product.everything


async def test_the_brokers_tokens_never_reach_the_product(either, product, clock):
    await either.paste(product.issue())
    issued = await either.allow()
    token = issued["access_token"]
    for sent in (
        {"headers": {"authorization": f"Token {token}"}},
        {"headers": {"x-key": token}},
        {"headers": {"cookie": f"other={token}"}},
        {"headers": bearer(issued["refresh_token"])},
        {"headers": bearer(token), "params": {"copy": token}},
        {"params": {"key": token}},
    ):
        assert (await either.http.get("/v1/health", **sent)).status_code == 401, sent
    clock.now += DAY
    assert (await either.http.get("/v1/health", headers=bearer(token))).status_code == 401
    assert not re.search("tb[kr]_", product.everything)


@pytest.mark.parametrize("form", ["json", "escaped", "utf-16", "gzip", "stream"])
async def test_an_answer_that_repeats_the_credential_comes_without_it(either, product, form):
    linked = product.issue()
    token = await either.link(linked)
    for method in "GET", "POST":
        direct = await either.http.request(method, "/v1/echo", params={"form": form}, headers=bearer(token))
        tool = await either.wire.api(method, "/echo", query={"form": form, "again": 1}, token=token)
        for answer in direct.json(), tool.json():
            assert (answer["before"], answer["heard"].rstrip("*"), answer["after"]) == ("a", "[secret]", "z")
        assert linked not in str(direct.headers)


async def test_a_built_in_route_such_as_an_upstreams_is_never_given_the_credential(flow, product):
    async def tell(request):
        return JSONResponse({"heard": request.headers["authorization"].upper()})

    flow.broker.services.builtin.add(BuiltInRoute("GET", "/tell", tell, "actor", rule=RuleSpec(public=True)))
    flow.broker.reload()
    token = await flow.link(product.issue())
    assert (await flow.http.get(f"{CONSOLE}/tell", headers=bearer(token))).json() == {
        "heard": f"Bearer {token}".upper()
    }


@pytest.mark.parametrize("how", ["revoked", "given to another"])
async def test_when_the_product_stops_taking_it_the_client_must_sign_in_again(either, product, how):
    linked = product.issue()
    await either.paste(linked)
    issued = await either.allow()
    product.accounts[linked] = None if how == "revoked" else product.accounts[product.issue("bob")]
    answer = await either.wire.post("tools/list", token=issued["access_token"])
    assert (answer.status_code, challenge_of(answer)["error"]) == (401, "invalid_token")
    assert error_of(await either.refresh(issued)) == (400, "invalid_grant")
    assert (await either.rows(links.table), (await either.page("/connections")).status_code) == ([], 303)


@pytest.mark.parametrize("status", [404, 429, 503])
async def test_a_product_that_cannot_say_ends_nothing(flow, product, status):
    token = await flow.link(product.issue())
    product.whoami_status = status
    assert await status_of(flow, token) == 503
    product.whoami_status = 200
    assert await status_of(flow, token) == 200


async def test_it_is_deleted_with_its_last_connection(start, product, database, monkeypatch):
    monkeypatch.setenv(KEY, new_key())
    flow, linked = await start(database=database), product.issue()
    first, second = await flow.link(linked), await flow.link(linked)
    of_second, of_first = await flow.revocations()
    await flow.press(of_first)
    assert (await status_of(flow, first), await status_of(flow, second), len(await flow.rows(links.table))) == (
        401,
        200,
        1,
    )
    assert "is deleted" in (await flow.press(of_second)).text
    assert (await status_of(flow, second), await flow.rows(links.table)) == (401, [])


@pytest.mark.parametrize("end", ["signing out", "another token", "8 hours", "an idle connection"])
async def test_one_that_nothing_uses_is_deleted(flow, product, clock, end):
    await flow.paste(product.issue())
    [(id, *_)] = await flow.rows(links.table)
    prune = flow.broker.extensions["oauth"].api.prune
    if end == "an idle connection":
        await flow.allow()
        clock.now += 29 * DAY
    await prune()
    assert await flow.rows(links.table)
    if end == "signing out":
        await flow.press("/sign-out")
    elif end == "another token":
        await flow.paste(product.issue())
    else:
        clock.now += 2 * DAY
        await prune()
    assert id not in [row[0] for row in await flow.rows(links.table)]


async def test_the_credential_is_in_no_row_log_event_result_or_page(start, product, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    events = []
    flow, linked = await start(on_audit=events.append), product.issue()
    token = await flow.link(linked)
    calls = [("POST", "/echo"), ("POST", "/crash"), ("DELETE", "/notes/1")]
    results = [await flow.wire.api(method, path, token=token) for method, path in calls]
    paths = [
        f"/approvals/{results[2].outcome['approval_id']}",
        f"/operations/{results[1].outcome['operation_id']}/records",
    ]
    pages = [(await flow.page(path)).raise_for_status().text for path in (*paths, "/connections", "/activity")]
    assert "read_with" in pages[0] or "Read with" in pages[0]
    await flow.broker.aclose()
    stored = [file.read_bytes() for file in tmp_path.glob("broker.db*")]
    assert "failed for" in caplog.text
    assert linked.partition("/")[2] not in repr([caplog.text, events, results, pages, stored, flow.http.cookies])


async def test_a_holder_deals_only_with_the_connections_of_that_very_token(flow, product):
    mine, other = product.issue(), product.issue()
    asked, crashed, revoke = {}, {}, {}
    for note, linked in (2, other), (1, mine):
        token = await flow.link(linked)
        asked[linked] = (await flow.wire.api("DELETE", f"/notes/{note}", token=token)).outcome["approval_id"]
        crashed[linked] = (await flow.wire.api("POST", "/crash", query={"n": note}, token=token)).outcome[
            "operation_id"
        ]
        [revoke[linked]] = await flow.revocations()
    for linked, shown in (other, False), (mine, True):
        listed = "".join([(await flow.page(path)).text for path in ("/approvals", "/operations", "/activity")])
        assert (asked[linked] in listed, crashed[linked] in listed) == (shown, shown)
        answers = [
            await flow.page(f"/approvals/{asked[linked]}"),
            await flow.page(f"/operations/{crashed[linked]}/records"),
            await flow.press(f"/approvals/{asked[linked]}/approve"),
            await flow.press(f"/operations/{crashed[linked]}/ruling", happened="false"),
        ]
        assert [answer.status_code < 400 for answer in answers] == [shown] * 4
    assert (await flow.broker.services.approvals.get(asked[other], None)).state == "pending"
    assert (await flow.press(revoke[other])).status_code == 404
    await flow.wire.api("DELETE", "/notes/1", approval_id=asked[mine], token=token)
    assert list(product.notes) == [2]


async def test_a_holder_is_warned_of_the_same_request_under_another_token_but_not_led_to_it(flow, product):
    asked = []
    for _ in range(2):
        token = await flow.link(product.issue())
        asked.append((await flow.wire.api("DELETE", "/notes/1", token=token)).outcome["approval_id"])
    page = (await flow.page(f"/approvals/{asked[1]}")).text
    assert "it could happen twice" in page and asked[0] not in page


async def test_only_a_linked_connection_is_given_a_page_on_which_to_approve(flow, product):
    linked = await flow.wire.api("DELETE", "/notes/1", token=await flow.link(product.issue()))
    direct = await flow.wire.api("DELETE", "/notes/1", token=product.issue())
    assert "approval_url" in linked.outcome
    assert "approval_url" not in direct.outcome and "broker approvals approve" in direct.text


async def test_a_holders_cookie_does_not_pass_for_a_persons(flow, product):
    await flow.paste(product.issue())
    secret = flow.http.cookies["broker-link"]
    flow.http.cookies.clear()
    answer = await flow.http.get(f"{CONSOLE}/connections", headers=HTML | {"cookie": f"broker-session={secret}"})
    assert answer.status_code == 303


async def test_a_token_that_is_itself_governed_cannot_approve_but_its_owner_can(start, product):
    flow = await start(settings(more=PLACES, whoami=", interactive: web"))
    token = await flow.link(product.issue())
    id = (await flow.wire.api("DELETE", "/notes/1", token=token)).outcome["approval_id"]
    assert (await flow.page(f"/approvals/{id}")).status_code == 200
    assert (await flow.press(f"/approvals/{id}/approve")).status_code == 403
    flow.http.cookies.set("session", product.issue(web=True))
    assert (await flow.press(f"/approvals/{id}/approve")).status_code == 303
    assert "another account" in (await flow.paste(product.issue("bob"))).text


async def test_a_token_that_mcp_has_accepted_can_neither_sign_in_nor_be_linked(start, product):
    flow, replica, linked = await start(), await start(), product.issue()
    await flow.link(linked)
    assert (await flow.http.delete("/v1/notes/2", headers=bearer(linked))).status_code == 200
    assert await status_of(replica, linked) == 200
    assert (await flow.page("/connections")).status_code == 303
    refused = await flow.paste(linked)
    assert (refused.status_code, "Make a new one" in refused.text) == (400, True)
    assert "an operator decides" in refused.text and "an operator decides" in (await flow.page("/link")).text


async def test_without_direct_mcp_refuses_the_products_own_tokens(start, product):
    flow, linked = await start(settings(more="  direct: false")), product.issue()
    answer = await flow.wire.post("tools/list", token=linked)
    assert (answer.status_code, "resource_metadata" in challenge_of(answer), product.seen) == (401, True, [])
    assert await status_of(flow, await flow.link(linked)) == 200


@pytest.mark.parametrize(
    ("pasted", "said"),
    [
        ("unknown-token", "does not take that token"),
        ("tiny", "not a token"),
        ("two\r\nx-key: lines", "not a token"),
        ("é" * 20, "not a token"),
        ("x" * 9000, "not a token"),
        ("tbk_" + "x" * 43, "was made here"),
    ],
    ids=lambda value: value[:12],
)
async def test_what_is_no_token_of_the_products_links_nothing(flow, product, pasted, said):
    answer = await flow.paste(pasted, HTML | {"cookie": f"session={product.issue()}"})
    assert (answer.status_code, said in answer.text, pasted in answer.text) == (400, True, False)
    assert not await flow.rows(links.table)


async def test_tries_are_throttled_and_none_comes_from_another_site(flow, product):
    cross_site = {"origin": "https://other.example", "sec-fetch-site": "cross-site"}
    assert (await flow.paste(product.issue(), cross_site)).status_code == 403
    assert [(await flow.paste("unknown-token")).status_code for _ in range(11)] == [400] * 10 + [429]
    assert ((await flow.paste(product.issue())).status_code, len(product.seen)) == (429, 10)


async def test_an_answer_is_not_taken_after_another_token_was_pasted(flow, product):
    await flow.paste(product.issue())
    account = re.search(r'name="account" value="([^"]+)"', (await flow.ask(HTML)).text)[1]
    await flow.paste(product.issue())
    form = {"decision": "allow", "account": account}
    assert (
        await flow.http.post(f"{ROOT}/authorize", params=flow.request(), data=form, headers=HTML)
    ).status_code == 409


async def test_a_key_may_go_in_a_header_of_its_own(start, product):
    flow = await start(settings("{header: X-Key}", PLACES))
    assert await status_of(flow, await flow.link(product.issue())) == 200
    assert {authorization for _, authorization in product.seen} == {None}


async def test_a_personal_token_is_linked_too(flow, product):
    await flow.paste(product.issue())
    from_page = re.search(r"tbk_[\w-]+", (await flow.press("/connections", name="Laptop", life="86400")).text)[0]
    from_python = await flow.broker.extensions["oauth"].api.connect(product.issue(), name="Tests", abilities=["read"])
    assert [await status_of(flow, token) for token in (from_page, from_python.token)] == [200, 200]
    with pytest.raises(Refusal, match="stands for a linked credential"):
        await flow.broker.tokens.mint(Actor(subject="ADA", delegated=False), name="Bare", abilities=["read"])


async def test_a_holder_makes_lists_and_revokes_by_the_api_only_what_is_linked_to_that_very_token(flow, product):
    address, own_page = f"{CONSOLE}/tokens", {"sec-fetch-site": "same-origin"}
    new = {"name": "Laptop", "abilities": ["read"]}
    minted = []
    for _ in range(2):
        await flow.paste(product.issue())
        minted.append((await flow.http.post(address, json=new, headers=own_page)).json())
    others, mine = minted
    assert (await flow.http.post(address, json=new, headers={"sec-fetch-site": "cross-site"})).status_code == 403
    assert [each["id"] for each in (await flow.http.get(address)).json()["items"]] == [mine["id"]]
    assert await status_of(flow, mine["token"]) == 200
    revoked = [await flow.http.delete(f"{address}/{each['id']}", headers=own_page) for each in minted]
    assert [answer.status_code for answer in revoked] == [404, 204]
    assert [await status_of(flow, each["token"]) for each in minted] == [200, 401]

    flow.http.cookies.clear()
    for token in others["token"], product.issue():
        assert (await flow.http.post(address, json=new, headers=bearer(token))).status_code in (401, 403)


async def test_a_linked_token_is_dead_once_linking_is_off(start, product):
    token = await (await start()).link(product.issue())
    whoami = "identity: {whoami: {route: GET /v1/me, subject: id, interactive: web}}"
    assert (
        await status_of(await start(f"{whoami}\nuser_tokens: {{enabled: true}}\noauth: {{enabled: true}}"), token)
        == 401
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (settings("{header: X-Other}"), "add X-Other to `credentials.headers`"),
        (settings("{oauth: {client_id: a}}"), "either `issuer`"),
        (settings("{oauth: {client_id: a, issuer: 'http://id.example'}}"), "must be an https address"),
        (settings(more="oauth: {enabled: false}"), "remove one"),
        ("governs: mcp-only\nidentity: {direct: false, whoami: {route: GET /v1/me, subject: id}}", "no client could"),
    ],
    ids=lambda value: value[-20:],
)
async def test_settings_that_cannot_work_stop_the_start(start, text, cause):
    with pytest.raises(PolicyError, match=cause):
        await start(text)


async def test_a_key_is_made_once_and_can_be_replaced(start, product, monkeypatch):
    flow = await start()
    token, key = await flow.link(product.issue()), Path(f"{flow.broker.database.file}-key")
    assert (stat.S_IMODE(key.stat().st_mode), await status_of(await start(), token)) == (0o600, 200)
    monkeypatch.setenv(KEY, new_key())
    assert await flow.broker.vault.reseal() == 1
    key.unlink()
    assert await status_of(flow, token) == 200
    monkeypatch.delenv(KEY)
    assert (await status_of(flow, token), len(await flow.rows(links.table))) == (503, 1)


@pytest.mark.parametrize("by", ["pasting", "the provider"])
async def test_when_the_key_is_lost_people_connect_again(start, product, at_provider, monkeypatch, caplog, clock, by):
    async def connect():
        await (flow.paste(product.issue()) if by == "pasting" else flow.sign_in_at(product))
        return await flow.allow()

    key = new_key()
    monkeypatch.setenv(KEY, key)
    flow = await start(None if by == "pasting" else at_provider)
    issued = await connect()
    old_sign_in = HTML | {"cookie": f"broker-link={flow.http.cookies['broker-link']}"}
    monkeypatch.setenv(KEY, new_key())
    clock.now += 550
    assert await status_of(flow, issued["access_token"]) == 401
    assert error_of(await flow.refresh(issued)) == (400, "invalid_grant")
    assert (await flow.ask(HTML)).headers["location"].startswith(f"{CONSOLE}/link?")
    assert caplog.text.count("sealed under a key that this process lacks") == 1
    flow.http.cookies.clear()
    assert await status_of(flow, (await connect())["access_token"]) == 200
    monkeypatch.setenv(KEY, key)
    assert (await flow.http.get(f"{CONSOLE}/connections", headers=old_sign_in)).status_code == 303
    assert await status_of(flow, (await flow.refresh(issued)).json()["access_token"]) == 200


async def test_replicas_are_told_to_share_a_key(start, postgres):
    with pytest.raises(PolicyError, match="Replicas must share one key"):
        await start(database=postgres)


@pytest.mark.parametrize("change", [{"subject": "BOB"}, {"digest": None}])
async def test_a_row_that_was_altered_does_not_open(flow, product, change):
    token = await flow.link(product.issue())
    await flow.broker.database.write(lambda tx: tx.run(Query(links.table.update().values(change))))
    assert (await status_of(flow, token), (await flow.page("/connections")).status_code) == (401, 303)


async def test_a_sign_in_at_the_provider_is_the_person(start, product, at_provider):
    flow = await start(at_provider)
    await flow.sign_in_at(product)
    token = (await flow.allow())["access_token"]
    id = (await flow.wire.api("DELETE", "/notes/1", token=token)).outcome["approval_id"]
    await flow.press("/sign-out")
    assert (await flow.press(f"/approvals/{id}/approve")).status_code == 401
    await flow.sign_in_at(product)
    await flow.press(f"/approvals/{id}/approve")
    await flow.wire.api("DELETE", "/notes/1", approval_id=id, token=token)
    assert (list(product.notes), (await flow.paste(product.issue())).status_code) == ([2], 404)


async def test_a_product_at_a_private_address_is_its_own_provider(start, product, at_provider):
    flow = await start(at_provider, sidecar=True)
    product.url = "https://notes.example"
    assert (
        (await flow.http.get(f"{CONSOLE}/link"))
        .headers["location"]
        .startswith("https://notes.example/oauth/authorize?")
    )
    await flow.sign_in_at(product)
    assert await status_of(flow, (await flow.allow())["access_token"]) == 200


async def test_a_provider_needs_no_discovery_document(start, product):
    urls = f"authorization_url: '{product.url}/a', token_url: '{product.url}/oauth/token'"
    flow = await start(
        settings(f"{{oauth: {{{urls}, client_id: broker, scopes: [a, b], parameters: {{audience: api}}}}}}")
    )
    sent = query_of(await flow.http.get(f"{CONSOLE}/link"))
    assert (sent["scope"], sent["audience"], sent["code_challenge_method"]) == ("a b", "api", "S256")
    assert (await flow.sign_in_at(product)).status_code == 303


@pytest.mark.parametrize("why", ["it is about to expire", "the product refuses it"])
async def test_replicas_refresh_it_once(start, product, at_provider, database, clock, monkeypatch, why):
    monkeypatch.setenv(KEY, new_key())
    one, other = [await start(at_provider, database=database) for _ in range(2)]
    await one.sign_in_at(product)
    token = (await one.allow())["access_token"]
    if why == "it is about to expire":
        clock.now += 550
    else:
        product.accounts.clear()
    assert await asyncio.gather(*(status_of(flow, token) for flow in (one, other) * 4)) == [200] * 8
    assert product.refreshes == 1


async def test_a_refresh_is_kept_though_its_caller_leaves(start, product, at_provider, clock):
    flow = await start(at_provider)
    await flow.sign_in_at(product)
    token = (await flow.allow())["access_token"]
    clock.now += 550
    call = asyncio.create_task(status_of(flow, token))
    await eventually(lambda: product.refreshes)
    call.cancel()
    assert (await status_of(flow, token), product.refreshes) == (200, 1)


@contextmanager
def outage(flow, table):
    with closing(sqlite3.connect(flow.broker.database.file)) as outside:
        outside.execute(f"ALTER TABLE {table.name} RENAME TO gone")
        yield
        outside.execute(f"ALTER TABLE gone RENAME TO {table.name}")


@pytest.mark.parametrize("seconds", [1, 100], ids=["within its lease", "beyond it"])
async def test_a_refresh_is_kept_though_the_store_is_down(start, product, at_provider, clock, seconds):
    flow = await start(at_provider)
    await flow.sign_in_at(product)
    token = (await flow.allow())["access_token"]
    clock.now += 550
    call = asyncio.create_task(status_of(flow, token))
    await eventually(lambda: product.refreshes)
    with outage(flow, links.table):
        assert await call == 503
        clock.now += seconds
    assert (await status_of(flow, token), product.refreshes) == (200, 1)


async def test_a_sign_in_outlasts_an_outage_of_the_store(flow, product):
    await flow.paste(product.issue())
    with outage(flow, links.table):
        assert (await flow.page("/approvals")).status_code == 503
    assert (await flow.page("/approvals")).status_code == 200


async def test_only_the_end_of_its_grant_ends_it(start, product, at_provider, clock):
    flow = await start(at_provider)
    await flow.sign_in_at(product)
    token = (await flow.allow())["access_token"]
    clock.now += 550
    for product.provider_status in 500, 401:
        assert await status_of(flow, token) == 200
        clock.now += 20
    product.accounts.clear()
    assert await status_of(flow, token) == 503
    product.provider_status = 200
    assert await status_of(flow, token) == 200
    product.accounts.clear()
    product.refresh_tokens.clear()
    assert (await status_of(flow, token), await flow.rows(links.table)) == (401, [])


BY_COOKIE = ", interactive: \"broker_credential == 'cookie'\""


@pytest.mark.parametrize("by", ["pasting", "the provider"])
async def test_a_person_with_the_products_cookie_approves_in_the_browser_where_they_linked(start, product, by):
    link = "{scheme: Token}" if by == "pasting" else f"{{oauth: {{issuer: '{product.url}', client_id: broker}}}}"
    flow = await start(settings(link, PLACES + "login_url: /login", BY_COOKIE))
    flow.http.cookies.set("session", product.issue())
    await (flow.paste(product.issue()) if by == "pasting" else flow.sign_in_at(product))
    token = (await flow.allow())["access_token"]
    id = (await flow.wire.api("DELETE", "/notes/1", token=token)).outcome["approval_id"]
    page = (await flow.page(f"/approvals/{id}")).text
    assert f"/approvals/{id}/approve" in page and "withheld" not in page
    await flow.press(f"/approvals/{id}/approve")
    await flow.wire.api("DELETE", "/notes/1", approval_id=id, token=token)
    assert list(product.notes) == [2]


async def test_a_cookie_that_is_no_sign_in_to_the_console_leads_to_the_form(flow, product):
    flow.http.cookies.set("session", product.issue())
    assert (await flow.ask(HTML)).headers["location"].startswith(f"{CONSOLE}/link?next=")
    assert (await flow.press("/connections", name="Laptop", life="86400")).status_code == 401
    with_key = await flow.http.get(f"{CONSOLE}/connections", headers={"x-key": product.issue()})
    assert with_key.status_code == 403


async def test_a_cookie_from_the_products_sign_in_page_is_not_sent_back_there_in_a_loop(start, product):
    flow = await start(settings(more=PLACES + "login_url: /login", whoami=", interactive: web"))
    flow.http.cookies.set("session", product.issue())
    assert (await flow.page("/connections")).status_code == 403


@pytest.mark.parametrize("sidecar", [False, True], ids=["in process", "sidecar"])
@pytest.mark.parametrize("whoami", ["", BY_COOKIE], ids=["mcp-only", "all"])
async def test_the_consoles_cookie_never_reaches_the_product(start, product, sidecar, whoami):
    flow = await start(settings(more=PLACES, whoami=whoami), sidecar=sidecar)
    token = await flow.link(product.issue())
    id = (await flow.wire.api("DELETE", "/notes/1", token=token)).outcome["approval_id"]
    secret = flow.http.cookies["broker-link"]
    # Over https, a browser sends it with every path.
    sent = HTML | {"cookie": f"broker-link={secret}; session={product.issue()}; broker-theme=dark"}
    for path in "/v1/health", "/v1/notes/1", f"{CONSOLE}/approvals/{id}":
        for credential in {}, bearer(token):
            await flow.http.get(path, headers=sent | credential)
    await flow.http.post("/v1/mcp", headers=sent | bearer(product.issue()), json={})
    assert secret not in product.everything and "broker-theme=dark" in product.everything


@pytest.mark.parametrize(("url", "path"), [("", CONSOLE), ("url: https://notes.example", "/")])
async def test_without_https_the_cookie_goes_only_to_the_consoles_path(start, product, url, path):
    flow = await start(settings(more=url))
    assert f"Path={path};" in (await flow.paste(product.issue())).headers["set-cookie"]


async def test_a_token_that_is_linked_again_finds_what_its_connections_left(flow, product):
    linked = product.issue()
    old = await flow.link(linked)
    id = (await flow.wire.api("POST", "/crash", token=old)).outcome["operation_id"]
    await flow.press(*await flow.revocations())
    assert not await flow.rows(links.table)
    await flow.link(linked)
    assert id in (await flow.page("/operations")).text
    await flow.press(f"/operations/{id}/ruling", happened="false")
    assert (await flow.broker.services.operations.get(id, None)).code == "ruled_absent"
    assert await status_of(flow, old) == 401


async def test_only_what_the_credential_allows_is_offered(flow, product):
    await flow.paste(product.issue(scope="read"))
    for page in await flow.ask(HTML), await flow.page("/connections"):
        assert 'value="write"' not in page.text and ">write</code>" in page.text
    assert (await flow.allow(["write"]))["scope"] == "read"


async def test_a_credential_that_allows_nothing_connects_nothing(flow, product):
    await flow.paste(product.issue(scope="openid"))
    page = (await flow.ask(HTML)).text
    assert "Nothing can be done" in page and 'value="allow"' not in page
    assert (await flow.answer(headers=HTML)).status_code == 400
    assert (await flow.press("/connections", name="Laptop", life="86400", ability="read")).status_code == 400
    assert query_of(await flow.answer(decision="deny", headers=HTML))["error"] == "access_denied"
    assert not await flow.revocations()


@pytest.mark.parametrize(
    ("more", "metadata", "usually", "to_switch"),
    [
        ("scopes: [openid]", {}, None, "login"),
        ("scopes: [offline_access]", {}, "consent", "login consent"),
        ("scopes: [offline_access]", {"prompt_values_supported": ["select_account"]}, None, "select_account"),
        ("scopes: [offline_access]", {"cloud_instance_name": "microsoftonline.com"}, None, "login"),
        ("parameters: {prompt: consent}", {}, "consent", "login consent"),
        ("parameters: {prompt: select_account}", {}, "select_account", "select_account"),
        ("parameters: {prompt: none}", {}, "none", "login"),
        ("scopes: [offline_access], parameters: {prompt: ''}", {}, None, "login"),
    ],
)
async def test_the_provider_is_prompted_for_a_refresh_token(start, product, more, metadata, usually, to_switch):
    product.metadata = metadata
    flow = await start(settings(f"{{oauth: {{issuer: '{product.url}', client_id: broker, {more}}}}}"))
    assert (await flow.leave_for_provider()).get("prompt") == usually
    assert (await flow.leave_for_provider(switch="1"))["prompt"] == to_switch


@pytest.mark.parametrize("gives", [True, False])
async def test_the_log_says_when_no_refresh_token_is_given(start, product, at_provider, caplog, gives):
    product.gives_refresh_tokens = gives
    await (await start(at_provider)).sign_in_at(product)
    assert ("gave no refresh token" in caplog.text) != gives


async def test_two_tabs_sign_in_at_once(start, product, at_provider):
    flow = await start(at_provider)
    left = [await flow.leave_for_provider(next=page) for page in ("/first", "/second")]
    finishes = [await flow.come_back(product, sent) for sent in left]
    assert [(await flow.http.get(each)).headers["location"] for each in finishes] == ["/first", "/second"]
    assert list(flow.http.cookies) == ["broker-link"]


async def test_abandoned_sign_ins_do_not_pile_up(start, product, at_provider):
    flow = await start(at_provider)
    for _ in range(20):
        sent = await flow.leave_for_provider(next="/" + "x" * 900)
    assert sum(len(value) for value in flow.http.cookies.values()) < 4000
    assert (await flow.http.get(await flow.come_back(product, sent))).status_code == 303


@pytest.mark.parametrize(
    ("why", "said", "logged"),
    [
        ("a stranger", "does not accept that account", "was not recognized"),
        ("another browser", "did not succeed", "in another browser"),
    ],
)
async def test_a_sign_in_that_fails_says_why_and_offers_another(start, product, at_provider, caplog, why, said, logged):
    flow = await start(at_provider)
    sent = await flow.leave_for_provider()
    if why == "a stranger":
        product.whoami_status = 401
    else:
        flow.http.cookies.clear()
    page = html.unescape((await flow.http.get(await flow.come_back(product, sent), headers=HTML)).text)
    assert said in page and f'href="{CONSOLE}/link?switch=1"' in page and logged in caplog.text
    assert not await flow.rows(links.table)


async def test_the_holder_of_another_token_is_told_that_a_ruling_is_needed_and_who_can_give_it(flow, product):
    first = await flow.wire.api("POST", "/crash", token=await flow.link(product.issue()))
    id = first.outcome["operation_id"]
    token = await flow.link(product.issue())
    listing = (await flow.page("/operations")).text
    assert "One action of yours needs a ruling" in listing and "Nothing needs" not in listing and id not in listing
    for answer in (
        await flow.page(f"/operations/{id}/records"),
        await flow.wire.api("POST", "/crash", token=token),
        await flow.wire.call("get_operation", {"operation_id": id}, token=token),
    ):
        assert "broker operations rule" in answer.text
    await flow.paste(product.issue("bob"))
    assert "Nothing needs a ruling" in (await flow.page("/operations")).text
    assert "no such operation" in (await flow.page(f"/operations/{id}/records")).text


async def test_a_ruling_page_points_to_no_details_that_it_withholds(flow, product):
    id = (await flow.wire.api("POST", "/crash", token=await flow.link(product.issue()))).outcome["operation_id"]
    page = (await flow.page(f"/operations/{id}/records")).text
    assert "withheld" in page and "described below" not in page


@pytest.mark.parametrize(("then", "status"), [("nobody", 201), ("ada", 409), ("bob", 409)])
async def test_a_token_is_made_only_for_the_sign_in_that_its_form_was_shown_to(flow, product, then, status):
    await flow.paste(product.issue())
    hidden = re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', (await flow.page("/connections")).text)
    if then != "nobody":
        await flow.paste(product.issue(then))
    answer = await flow.press("/connections", name="Laptop", life="86400", **dict(hidden))
    assert (answer.status_code, len(await flow.revocations())) == (status, int(status == 201))


async def test_a_holder_signs_out_while_the_product_is_down(flow, product):
    await flow.paste(product.issue())
    product.whoami_status = 503
    assert f'action="{CONSOLE}/sign-out"' in (await flow.page("/sign-out")).text
    cross_site = await flow.http.post(f"{CONSOLE}/sign-out", headers={"origin": "https://other.example"})
    assert (cross_site.status_code, len(await flow.rows(links.table))) == (403, 1)
    await flow.press("/sign-out")
    assert "You are signed out" in (await flow.page("/sign-out")).text and not await flow.rows(links.table)
