"""An outcome claims only what is known, whatever the product and its middleware do."""

import asyncio
import sqlite3
from contextlib import suppress

import httpx2
import pytest
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.requests import Request

from broker import Refusal, current_grant
from tests.notes import ROUTES, TOOLS, fail, with_drafts
from tests.support import bearer, eventually
from tests.ways import approve, every_way, rest, send, stored, tool_ways, tools_for

pytestmark = pytest.mark.slow

ACT = ("POST", "/v1/act")
DRAFTS = "GET /v1/notes: {}\nPOST /v1/drafts: {check: GET /v1/notes}"
FOUND = 'verify: {route: GET /v1/acts, shows: "length(read) > `0`", absent: "length(read) == `0`"}'


@pytest.fixture
def start(mount, notes):
    """`notes.answer` gives what POST /v1/act answers, after it has acted unless `notes.acts` is false."""
    notes.acts = True

    @notes.app.post("/v1/act")
    async def act(request: Request):
        if notes.acts:
            notes.writes.append("acted")
        answer = notes.answer(request)
        return await answer if asyncio.iscoroutine(answer) else answer

    notes.app.get("/v1/acts")(lambda: notes.writes)
    notes.app.post("/v1/moved")(lambda: RedirectResponse("/v1/act"))

    def started(rule="", **options):
        routes = f"POST /v1/act: {{{rule}}}\nGET /v1/acts: {{}}\nPOST /v1/moved: {{}}\n"
        return mount(notes.app, routes, tools_for(routes), **options)

    return started


async def report(wire, told):
    return (await wire.call("get_operation", {"operation_id": told.outcome["operation_id"]})).json()


def after_the_handler(then):
    """Middleware that lets a POST to /v1/act run, drops its answer, and calls `then` instead."""

    def wrap(app):
        async def middleware(scope, receive, send):
            if scope.get("path") != "/v1/act":
                return await app(scope, receive, send)
            with suppress(TimeoutError):
                await asyncio.wait_for(app(dict(scope), receive, lambda message: asyncio.sleep(0)), 0.2)
            return await then(app, scope, receive, send)

        return middleware

    return wrap


def follow(app, scope, *rest):
    return app({**scope, "method": "GET", "path": "/v1/acts"}, *rest)


def answer_with(status):
    return lambda app, *request: PlainTextResponse("", status)(*request)


def redeem_then_refuse(request):
    current_grant(request).redeem({})
    raise Refusal("closed", "Not today.", 409)


def redeem_then(status):
    return lambda request: current_grant(request).redeem({}) or PlainTextResponse("", status)


@every_way
@pytest.mark.parametrize(
    ("answer", "then"),
    [
        (lambda request: RedirectResponse("/v1/acts", 303), follow),
        (lambda request: RedirectResponse("/v1/acts", 303), answer_with(401)),
        (lambda request: RedirectResponse("/login", 303), answer_with(200)),
        (lambda request: "paid", lambda app, *request: app(*request)),
        (lambda request: "paid", answer_with(429)),
        (lambda request: asyncio.sleep(9), answer_with(408)),
        (lambda request: PlainTextResponse("", 408), None),
        (redeem_then(429), None),
        (redeem_then_refuse, None),
    ],
)
async def test_once_the_handler_may_have_acted_an_approval_is_spent(start, notes, way, answer, then):
    notes.answer = answer
    if then:
        notes.app.add_middleware(after_the_handler(then))
    wire = await start("approval: true")
    id = await approve(wire, await send(wire, way, *ACT))
    for _ in range(3):
        assert (await send(wire, way, *ACT, approval=id)).verdict[:2] == ("unknown", "unknown")
    assert notes.writes == ["acted"]


async def test_a_refusal_by_the_handler_before_it_acts_leaves_the_key_unspent(start, notes):
    def refuse(request):
        raise Refusal("closed", "Not today.")

    wire, notes.answer, notes.acts = await start(), refuse, False
    assert (await send(wire, "tool", *ACT, key="k")).verdict == ("refused", "not_started", "closed")
    notes.answer, notes.acts = (lambda request: "done"), True
    assert (await send(wire, "tool", *ACT, key="k")).outcome["status"] == "accepted" and notes.writes == ["acted"]


@every_way
@pytest.mark.parametrize(
    ("location", "rule", "acts", "verdict"),
    [
        ("/v1/acts?page=1", "", True, ("accepted", "unknown")),
        ("/settings/sso", "", True, ("accepted", "unknown")),
        ("/accounts/login/?next=/v1/act", "", False, ("refused", "unknown")),
        ("/v1/acts", FOUND, True, ("verified", "completed")),
        ("/v1/acts", FOUND, False, ("failed", "none")),
        ("/login", FOUND, True, ("verified", "completed")),
    ],
)
async def test_a_303_proves_nothing_and_needs_no_ruling(start, notes, way, location, rule, acts, verdict):
    wire, notes.acts, notes.answer = await start(rule), acts, lambda request: RedirectResponse(location, 303)
    told = await send(wire, way, *ACT)
    assert told.verdict[:2] == verdict and (await report(wire, told))["status"] == verdict[0]
    if not rule:
        assert location in told.text
        assert way == "rest" or ("probably refused" in told.detail) == (verdict[0] == "refused")


async def test_a_read_that_is_sent_to_sign_in_is_no_success(mount, notes):
    notes.app.get("/v1/private")(lambda: RedirectResponse("/welcome", 302))
    wire = await mount(notes.app, "GET /v1/private: {}", settings="login_url: /welcome")
    assert (await wire.api("GET", "/private")).verdict == ("refused", "none", "probably_refused")


async def test_a_replayed_303_has_its_location_and_a_keyed_post_can_follow_a_307(start, notes):
    wire, notes.answer = await start(), lambda request: RedirectResponse("/v1/acts", 303)
    headers = bearer("alice") | {"idempotency-key": "k"}
    for _ in range(2):
        response = await wire.http.post("/v1/moved", headers=headers, follow_redirects=True)
        assert [each.status_code for each in response.history] == [307, 303] and response.json() == ["acted"]
    assert (await rest(wire, *ACT, {"a": 1}, key="k")).outcome["code"] == "idempotency_conflict"


@tool_ways
@pytest.mark.parametrize(
    ("response", "line"),
    [
        (
            HTMLResponse("<title>KeyError\n at /act</title>" + "<pre>Traceback SECRET_KEY</pre>" * 3000, 500),
            "KeyError at",
        ),
        (PlainTextResponse('Traceback (most recent call last):\n File "a.py", line 1 SECRET_KEY', 500), "HTTP 500"),
        (JSONResponse({"detail": "It broke", "traceback": ["SECRET_KEY"]}, 502), "HTTP 502: It broke"),
        (HTMLResponse("<title>Page not found</title>" + "<li>SECRET_KEY</li>" * 99, 404), "HTTP 404: Page not found"),
    ],
)
async def test_a_debug_page_becomes_one_line(start, notes, tmp_path, way, response, line):
    notes.answer = lambda request: response
    told = await send(await start(), way, *ACT)
    assert line in told.body and len(told.body) < 60
    assert "SECRET_KEY" not in told.text and b"SECRET_KEY" not in stored(tmp_path)


@every_way
async def test_a_failed_background_task_leaves_the_answer_standing(mount, notes, way):
    wire, notes.later = await mount(notes.app, ROUTES, tools_for(ROUTES)), fail()
    told = await send(wire, way, "POST", "/v1/notes", {"text": "new"})
    assert (told.verdict, told.json()) == (("accepted", "completed", "ok"), notes.writes[0])
    assert (await report(wire, told))["status"] == "accepted"


@every_way
async def test_what_may_be_a_failed_commit_is_unknown_and_keeps_its_body(mount, notes, way):
    with_drafts(notes)
    wire, notes.commit = await mount(notes.app, DRAFTS, tools_for(DRAFTS)), fail()
    told = await send(wire, way, "POST", "/v1/drafts", {"text": "new"})
    assert (told.outcome["status"], told.outcome["http_status"], told.json()["text"]) == ("unknown", 500, "new")
    assert (await report(wire, told))["response"] == told.json()


@pytest.mark.parametrize(("seconds", "verdict"), [(1.5, ("unknown", "unknown")), (60, ("accepted", "unknown"))])
async def test_a_slow_commit_is_no_success_even_through_a_python_tool(mount, notes, seconds, verdict):
    go = asyncio.Event()

    async def commit():
        await asyncio.wait_for(go.wait(), seconds)

    def prepare(broker):
        @broker.tool(base="write")
        async def draft(api):
            await api.request("POST", "/drafts", body={"text": "inner"})

    with_drafts(notes)
    wire, notes.commit = await mount(notes.app, DRAFTS, "", "limits: {deadline: 6s}", prepare=prepare), commit
    told, wrapped = await asyncio.gather(
        send(wire, "call_api", "POST", "/v1/drafts", {"text": "x"}), wire.call("draft")
    )
    assert told.verdict[:2] == wrapped.verdict[:2] == verdict
    go.set()
    await wire.broker.aclose()
    assert (await report(wire, told))["effects"] == ("completed" if verdict[0] == "accepted" else "unknown")


@pytest.mark.parametrize("middleware", [False, True])
async def test_slow_work_that_commits_nothing_is_not_waited_for(mount, notes, middleware):
    if middleware:
        notes.app.middleware("http")(lambda request, call_next: call_next(request))
    wire, notes.later = await mount(notes.app, ROUTES, TOOLS), (go := asyncio.Event()).wait
    async with asyncio.timeout(8):
        assert (await wire.call("add_note", {"text": "x"})).verdict == ("accepted", "completed", "ok")
    go.set()


async def test_a_tool_that_resumes_is_given_what_its_finished_writes_answered(mount, notes):
    def prepare(broker):
        @broker.tool(base="write")
        async def churn(api):
            note = (await api.request("POST", "/notes", body={"text": "x"})).json()
            await api.request("DELETE", f"/notes/{note['id']}")

    wire = await mount(notes.app, "POST /v1/notes: {}\nDELETE /v1/notes/{id}: {approval: true}", prepare=prepare)
    id = await approve(wire, await wire.call("churn"))
    assert (await wire.call("churn", {"approval_id": id})).outcome["status"] == "accepted"
    assert (len(notes.writes), list(notes.notes)) == (2, [1, 2])


async def test_a_read_back_keeps_the_notice_of_the_earlier_operation(start, notes):
    wire, notes.answer = await start(FOUND), lambda request: "done"
    first, second = await send(wire, "tool", *ACT), await send(wire, "tool", *ACT, key="fresh")
    assert second.outcome["status"] == "verified" and first.outcome["operation_id"] in second.detail
    assert first.outcome["operation_id"] in (await report(wire, second))["detail"]


async def test_get_operation_gives_the_outcome_while_the_product_is_slow(mount, notes):
    slow = False

    @notes.app.middleware("http")
    async def stall(request, call_next):
        await asyncio.sleep(60 * slow)
        return await call_next(request)

    routes = ROUTES.replace("POST /v1/notes: {", "POST /v1/notes: {verify: {route: GET /v1/notes, shows: nothing}, ")
    wire = await mount(notes.app, routes, TOOLS, "limits: {deadline: 1500ms}")
    written, slow = await wire.call("add_note", {"text": "x"}), True
    told = await report(wire, written)
    assert (told["status"], told["effects"], "response" in told) == ("accepted", "completed", False)


async def test_a_replay_with_no_body_is_a_result_that_the_sdk_takes(mount, notes):
    tools = "add: {route: POST /v1/notes, output: {type: object, required: [id]}}"
    wire = await mount(notes.app, "POST /v1/notes: {}", tools, tcp=True)
    async with (
        httpx2.AsyncClient(headers=bearer("alice"), trust_env=False) as http,
        Client(streamable_http_client(f"{wire.http.base_url}/v1/mcp", http_client=http)) as client,
    ):
        first, again = [await client.call_tool("add", {"text": "x", "idempotency_key": "k"}) for _ in range(2)]
    assert first.structured_content == notes.writes[0] and len(notes.writes) == 1
    assert again.meta["broker/outcome"]["effects"] == "completed" and "did not fail" in again.content[0].text


def outage(folder, *, begins):
    names = ("broker_operations", "gone") if begins else ("gone", "broker_operations")
    with sqlite3.connect(folder / "broker.db") as outside:
        outside.execute("ALTER TABLE {} RENAME TO {}".format(*names))


async def test_a_record_that_was_held_up_does_not_overwrite_the_final_one(mount, notes, tmp_path):
    with_drafts(notes)
    wire, go = await mount(notes.app, DRAFTS), asyncio.Event()

    async def commit():
        outage(tmp_path, begins=True)
        await go.wait()
        fail()()

    notes.commit = commit
    told = await send(wire, "call_api", "POST", "/v1/drafts", {"text": "x"}, key="k")
    assert told.outcome["status"] == "accepted"
    await asyncio.sleep(0.4)
    outage(tmp_path, begins=False)
    go.set()
    await wire.broker.aclose()
    assert (await send(wire, "call_api", "POST", "/v1/drafts", {"text": "x"}, key="k")).outcome["status"] == "unknown"


async def test_a_record_is_kept_for_as_long_as_the_store_is_down(mount, notes, tmp_path, monkeypatch, caplog):
    wire, sleep, pauses = await mount(notes.app, ROUTES, TOOLS), asyncio.sleep, []

    def hurried(seconds):
        pauses.append(seconds)
        return sleep(0)

    notes.after = lambda: outage(tmp_path, begins=True)
    told = await send(wire, "call_api", "POST", "/v1/notes", {"text": "x"})
    with monkeypatch.context() as patch:
        patch.setattr(asyncio, "sleep", hurried)
        await eventually(lambda: pauses.count(2) > 1000)
    outage(tmp_path, begins=False)

    async def is_stored():
        return (await report(wire, told))["status"] == "accepted"

    await eventually(is_stored)
    assert f"{told.outcome['operation_id']} is waiting for the store" in caplog.text


async def test_a_name_that_is_not_unicode_is_refused_like_any_other(mount, notes):
    wire = await mount(notes.app, "POST /v1/notes: {accept: {body: [text]}}")
    headers = bearer("alice") | {"content-type": "application/json"}
    refused = await wire.http.post("/v1/notes", content=rb'{"\ud800": 1}', headers=headers)
    assert (refused.status_code, refused.json()["code"]) == (403, "argument_denied")
