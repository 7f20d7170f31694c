"""What a dispatched request carries, and how its answer comes back."""

import asyncio
import contextvars
import itertools
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from broker import current_actor, is_dispatch
from tests.support import bearer

METHODS = ["GET", "POST", "PATCH", "PUT", "DELETE"]
ROUTES = "".join(f"{method} /v1/echo: {{repeatable: {method != 'GET'}}}\n" for method in METHODS)
ROUTES += "GET /v1/answer: {}\nPOST /v1/answer: {}\nDELETE /v1/closed: {non_delegable: true}"
SETTINGS = """
headers: {request: {org: X-Org-Id}, response: [ETag]}
identity: {credentials: {headers: [X-Api-Key], cookies: [session], query: [api_key]}}
limits: {deadline: 2s, response_bytes: 50000}
"""
leftover = contextvars.ContextVar("leftover", default=None)


class Echo:
    def __init__(self):
        self.seen, self.answer = [], None

        async def echo(request):
            self.seen.append(request)
            request.state.body, request.state.leftover = await request.body(), leftover.get()
            request.state.earlier = getattr(request.state, "touched", False)
            request.state.touched = True
            leftover.set("from an earlier call")
            response = JSONResponse({})
            response.set_cookie("session", "set-by-the-route")
            return response

        async def answer(request):
            return self.answer()

        @asynccontextmanager
        async def lifespan(app):
            self.starts = getattr(self, "starts", 0) + 1
            yield {"pool": "from the lifespan"}

        routes = [Route("/v1/echo", echo, methods=METHODS), Route("/v1/closed", echo, methods=["DELETE"])]
        self.app = Starlette(
            routes=[*routes, Route("/v1/answer", answer, methods=METHODS)], lifespan=lifespan, debug=True
        )


@pytest.fixture
def echo():
    return Echo()


@pytest.fixture
async def wire(mount, echo):
    def prepare(broker):
        @broker.tool(base="write", repeatable=True)
        async def send_headers(api, headers: dict[str, str]):
            await api.request("POST", "/echo", headers=headers)

    return await mount(echo.app, ROUTES, "", SETTINGS, prepare=prepare)


@pytest.mark.parametrize("spell", [str.lower, str.upper, str.title])
async def test_the_callers_credential_the_run_key_and_the_marker_beat_a_tools_headers(wire, echo, spell):
    forged = ["authorization", "idempotency-key", "broker-dispatch", "x-api-key", "content-type", "host", "x-other"]
    await wire.call("send_headers", {"headers": {spell(name): "bob" for name in forged}})
    [request] = echo.seen
    assert request.headers.getlist("authorization") == ["Bearer alice"]
    assert [name for name, value in request.headers.items() if value == "bob"] == ["x-other"]
    assert len(request.headers.getlist("idempotency-key")) == 1
    assert is_dispatch(request)


async def test_a_request_keeps_the_callers_address_host_and_lifespan_state(mount, echo):
    wire = await mount(echo.app, ROUTES, tcp=True)
    await wire.api("GET", "/echo")
    [request] = echo.seen
    assert (request.client.host, str(request.base_url)) == ("127.0.0.1", f"{wire.http.base_url}/")
    assert (request.state.pool, echo.starts) == ("from the lifespan", 1)


async def test_only_credentials_trace_context_and_declared_headers_are_passed_on(wire, echo):
    sent = {"x-internal-user": "root", "x-forwarded-for": "10.0.0.1", "x-org-id": "sneaked", "x-api-key": "key"}
    sent |= {"traceparent": "00-1-2-01", "cookie": "theme=dark; session=mine"}
    await wire.call("call_api", {"method": "GET", "path": "/echo", "org": "acme"}, headers=sent)
    headers = dict(echo.seen[0].headers)
    del headers["broker-dispatch"]
    expected = {"x-org-id": "acme", "x-api-key": "key", "traceparent": "00-1-2-01", "cookie": "session=mine"}
    assert headers == {**expected, "host": "localhost", "authorization": "Bearer alice"}
    assert echo.seen[0].client.host == "203.0.113.7"


async def test_nothing_is_left_from_one_call_for_the_next(wire, echo):
    leftover.set("from the Python caller")
    await wire.api("GET", "/echo")
    await wire.api("GET", "/echo", token="bob")
    await wire.broker.call("call_api", {"method": "POST", "path": "/echo"}, authorization="Bearer bob")
    assert [(r.cookies, r.state.leftover, r.state.earlier) for r in echo.seen] == [({}, None, False)] * 3
    assert [current_actor(request).subject for request in echo.seen] == ["alice", "bob", "bob"]


async def test_a_query_arrives_as_it_was_given(wire, echo):
    await wire.api("GET", "/echo", query={"q": "a&b=c d+é#?%41", "tag": ["x", "y,z"], "on": False, "n": 0, "e": ""})
    pairs = parse_qsl(echo.seen[0].url.query, keep_blank_values=True)
    assert pairs == [("q", "a&b=c d+é#?%41"), ("tag", "x"), ("tag", "y,z"), ("on", "false"), ("n", "0"), ("e", "")]


@pytest.mark.parametrize("arguments", [{"query": {"api_key": "bob"}}, {"org": "a\r\nAuthorization: Bearer bob"}])
async def test_an_argument_cannot_bring_another_credential(wire, echo, arguments):
    assert (await wire.api("GET", "/echo", **arguments)).verdict == ("refused", "not_started", "invalid_arguments")
    assert echo.seen == []


@pytest.mark.parametrize("method", METHODS)
async def test_an_absent_body_differs_from_each_empty_value(wire, echo, method):
    await wire.api(method, "/echo")
    for body in (None, False, 0, "", 10**30):
        await wire.api(method, "/echo", body=body)
    # Before a PUT, the gate reads the object to learn whether a hidden field would be wiped.
    seen = [request for request in echo.seen if request.method == method]
    assert [request.state.body for request in seen] == [b"", b"null", b"false", b"0", b'""', b"1" + b"0" * 30]
    assert [request.headers.get("content-type") for request in seen] == [None] + ["application/json"] * 5


async def test_a_valid_marker_authorizes_nothing(wire, echo):
    await wire.api("GET", "/echo")
    marker = {"broker-dispatch": echo.seen.pop().headers["broker-dispatch"]}
    attempts = [("DELETE", "/v1/closed", "alice"), ("POST", "/v1/echo", "reader"), ("GET", "/v1/echo", "invented")]
    answers = [
        await wire.http.request(method, path, headers=marker | bearer(token)) for method, path, token in attempts
    ]
    assert [answer.json()["code"] for answer in answers] == ["non_delegable", "missing_ability", "unauthenticated"]
    assert echo.seen == []


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (Response(b'{ "a" : 1.10 }', media_type="application/json"), '{ "a" : 1.10 }'),
        (PlainTextResponse("plain é"), "plain é"),
        (Response("é".encode("latin-1"), media_type="text/csv; charset=iso-8859-1"), "é"),
        (Response(status_code=204), "HTTP 204 No Content, with no body."),
    ],
)
async def test_the_first_block_is_the_routes_body_unchanged(wire, echo, response, text):
    echo.answer = lambda: response
    assert (await wire.api("GET", "/answer")).wire["content"] == [{"type": "text", "text": text}]


@pytest.mark.parametrize(
    ("status", "read", "write"),
    [
        (200, ("accepted", "none"), ("accepted", "completed")),
        (202, ("accepted", "none"), ("accepted", "unknown")),
        (204, ("accepted", "none"), ("accepted", "completed")),
        (303, ("accepted", "none"), ("accepted", "unknown")),
        (307, ("accepted", "none"), ("unknown", "unknown")),
        (399, ("accepted", "none"), ("unknown", "unknown")),
        *[(status, ("refused", "none"), ("refused", "none")) for status in (400, 401, 403, 409)],
        *[(status, ("unavailable", "none"), ("unknown", "unknown")) for status in (500, 502)],
    ],
)
async def test_a_status_gives_its_outcome_and_keeps_the_routes_body(wire, echo, status, read, write):
    body = "" if status == 204 else "the route's words"
    echo.answer = lambda: PlainTextResponse(body, status, {"location": "/v1/echo"})
    for method, expected in (("GET", read), ("POST", write)):
        result = await wire.api(method, "/answer")
        assert (*result.verdict[:2], result.outcome["http_status"]) == (*expected, status)
        assert result.wire["isError"] is (expected[0] != "accepted")
        assert body in result.text
    assert echo.seen == [], "a redirect was followed"


async def test_retry_after_and_declared_headers_reach_the_model(wire, echo):
    echo.answer = lambda: Response(status_code=429, headers={"retry-after": "7", "etag": '"v1"', "x-secret": "s"})
    result = await wire.api("GET", "/answer")
    assert (result.outcome["retry_after"], result.told["retry_after"]) == (7, 7)
    assert result.told["headers"] == {"ETag": '"v1"'}


def raises():
    raise RuntimeError("secret internals")


def breaks_midway():
    async def chunks():
        yield b"the first half"
        raises()

    return StreamingResponse(chunks(), media_type="text/plain")


def says_nothing():
    async def app(scope, receive, send):
        pass

    return app


@pytest.mark.parametrize("answer", [raises, breaks_midway, says_nothing])
@pytest.mark.parametrize(("method", "status"), [("GET", "unavailable"), ("POST", "unknown")])
async def test_a_broken_run_is_never_a_success_and_shows_no_internals(wire, echo, answer, method, status):
    echo.answer = answer
    result = await wire.api(method, "/answer")
    assert (result.outcome["status"], result.wire["isError"]) == (status, True)
    assert "secret" not in str(result.wire) and "first half" not in str(result.wire)


@pytest.mark.parametrize("pause", [None, 0.05])
@pytest.mark.slow
async def test_an_endless_stream_is_cut_and_stopped(wire, echo, pause):
    stopped = asyncio.Event()

    async def chunks():
        try:
            for count in itertools.count():
                yield f"line {count}\n".encode() * 10
                if pause:
                    await asyncio.sleep(pause)
        finally:
            stopped.set()

    echo.answer = lambda: StreamingResponse(chunks(), media_type="text/plain")
    result = await wire.api("GET", "/answer")
    assert result.text.startswith("line 0\n") and len(result.text) <= 50_000
    assert "did not end" in result.told["detail"]
    await asyncio.wait_for(stopped.wait(), 30)


async def test_a_direct_write_whose_answer_is_long_is_delivered_whole(wire, echo):
    echo.answer = lambda: StreamingResponse(iter([b"x" * 40_000] * 3))
    assert len((await wire.http.post("/v1/answer", headers=bearer("alice"))).content) == 120_000
