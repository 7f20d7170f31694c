"""Any WSGI app is served, as one opaque pattern unless its router can be read."""

import asyncio
import itertools
import json
import time

import pytest

from broker.product.wsgi import as_asgi
from tests.support import bearer, eventually

pytest.importorskip("a2wsgi")

ROUTES = "GET /{path}: {}\nPOST /{path}: {}"


def echo(environ, start_response):
    body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    seen = {key: value for key, value in environ.items() if key in ("PATH_INFO", "HTTP_X_ROLE")}
    start_response("200 OK", [("content-type", "application/json")])
    return [json.dumps({**seen, "body": body.decode(), "printed": repr(environ).count("alice")}).encode()]


async def test_the_app_gets_the_path_and_body_that_were_judged(mount):
    async def chunks():
        yield b"one "
        yield b"two"

    wire = await mount(echo, ROUTES)
    seen = (await wire.http.post("/v1/zo%C3%AB%2541", content=chunks(), headers=bearer("alice"))).json()
    assert (seen["PATH_INFO"].encode("latin-1").decode(), seen["body"]) == ("/v1/zoë%41", "one two")
    # An error report hides HTTP_AUTHORIZATION by its name, and would not hide a second copy.
    assert seen["printed"] == 1


@pytest.mark.parametrize("caller", ["alice", "alice_in_person"])
async def test_a_header_with_an_underscore_cannot_pose_as_another(mount, caller):
    wire = await mount(echo, ROUTES)
    seen = (await wire.http.get("/v1/a", headers={**bearer(caller), "x-role": "user", "x_role": "admin"})).json()
    assert seen["HTTP_X_ROLE"] == "user"


def endless(closed, chunk, pause):
    def app(environ, start_response):
        start_response("200 OK", [("content-type", "text/plain")])
        try:
            for _ in itertools.count():
                yield chunk
                time.sleep(pause)
        finally:
            closed.append(True)

    return app


async def test_an_answer_that_the_gate_cuts_short_frees_its_thread(mount):
    closed = []
    wire = await mount(endless(closed, b"x" * 100_000, 0), ROUTES)
    await wire.api("GET", "/v1/stream")
    await eventually(lambda: closed)


@pytest.mark.slow
@pytest.mark.parametrize("caller", ["alice", "alice_in_person"])
async def test_a_stream_whose_client_has_left_frees_its_thread(mount, caller):
    closed = []
    wire = await mount(endless(closed, b"x", 0.01), ROUTES, tcp=True)
    async with wire.http.stream("GET", "/v1/stream", headers=bearer(caller)) as response:
        await anext(response.aiter_bytes())
    await eventually(lambda: closed)


@pytest.mark.parametrize("is_read", [True, False])
async def test_an_app_waits_for_a_slow_reader_until_it_reads_or_is_given_up(is_read):
    made, closed, sent, reading = [], [], [], asyncio.Event()

    def counting(environ, start_response):
        start_response("200 OK", [])
        try:
            for n in range(100):
                made.append(n)
                yield b"%d" % n
        finally:
            closed.append(True)

    async def send(message):
        await reading.wait()
        sent.append(message.get("body", b""))

    scope = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "headers": []}
    answering = asyncio.create_task(as_asgi(counting)(scope, asyncio.Event().wait, send))
    await eventually(lambda: len(made) >= 10)
    await asyncio.sleep(0.05)
    assert len(made) < 20
    if is_read:
        reading.set()
        await answering
        assert b"".join(sent) == b"".join(b"%d" % n for n in range(100))
    else:
        answering.cancel()
    await eventually(lambda: closed)
