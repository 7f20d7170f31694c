"""The product's middleware changes neither what the ledger knows nor what it can show."""

from contextlib import suppress

from starlette.middleware.gzip import GZipMiddleware

from tests.notes import ROUTES, TOOLS, fail
from tests.support import bearer


class Swallow:
    def __init__(self, app, tries=1):
        self.app, self.tries = app, tries

    async def __call__(self, scope, receive, send):
        for _ in range(self.tries):
            with suppress(RuntimeError):
                await self.app(scope, receive, send)
                break


async def test_a_late_exception_that_middleware_swallows_still_makes_a_write_unknown(mount, notes):
    notes.app.add_middleware(Swallow)
    notes.later = fail()
    wire = await mount(notes.app, ROUTES, TOOLS)
    assert (await wire.call("add_note", {"text": "x"})).verdict == ("unknown", "unknown", "route_raised")


async def test_a_write_that_middleware_tries_again_is_judged_by_its_last_try(mount, notes):
    notes.app.add_middleware(Swallow, tries=2)
    tries = iter([fail(), list])
    notes.app.post("/v1/flaky")(lambda: next(tries)())
    wire = await mount(notes.app, "POST /v1/flaky: {}")
    assert (await wire.api("POST", "/flaky")).verdict == ("accepted", "completed", "ok")


async def test_an_answer_that_would_be_compressed_can_be_read_from_the_ledger(mount, notes):
    notes.app.add_middleware(GZipMiddleware, minimum_size=1)
    wire = await mount(notes.app, ROUTES, TOOLS)
    headers = bearer("alice") | {"idempotency-key": "k", "accept-encoding": "gzip"}
    first = await wire.http.post("/v1/notes", json={"text": "x"}, headers=headers)
    assert (await wire.call("add_note", {"text": "x", "idempotency_key": "k"})).json() == first.json()
