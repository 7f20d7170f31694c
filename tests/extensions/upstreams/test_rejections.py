"""An outcome says that no tool ran when, and only when, the upstream's answer proves it."""

import time

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from broker.product.exchange import replaying
from tests.extensions.upstreams.servers import tool
from tests.support import serving

pytestmark = pytest.mark.slow

HELLO = {"text": "hello", "idempotency_key": "k"}
ERROR = {"jsonrpc": "2.0", "error": {"code": -32600, "message": "No"}}
REJECTED = "unavailable", "none", "upstream_rejected"
UNSURE = "failed", "unknown", "tool_error"


class Front:
    """Stands before an MCP server. Each of `answers` is given in place of one call; None ends its session first."""

    def __init__(self, app):
        self.app, self.answers = app, []

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        body = await Request(scope, receive).body()
        if b"tools/call" in body and self.answers:
            if answer := self.answers.pop(0):
                return await answer(scope, receive, send)

            async def ignore(message):
                pass

            await self.app({**scope, "method": "DELETE"}, replaying(b"", receive), ignore)
        return await self.app(scope, replaying(body, receive), send)


@pytest.mark.parametrize("modern", [True, False], ids=["modern", "handshake"])
@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (401, {}, ("unavailable", "none", "upstream_unauthorized")),
        (403, {}, ("unavailable", "none", "upstream_forbidden")),
        (429, {}, ("unavailable", "none", "upstream_busy")),
        (413, {}, REJECTED),
        (400, ERROR | {"id": None}, REJECTED),
        (400, ERROR | {"id": 1}, UNSURE),
        (400, {}, UNSURE),
        (503, ERROR | {"id": None}, ("unknown", "unknown", "route_failed")),
    ],
)
async def test_a_call_that_was_turned_away_can_be_sent_again(federate, up, modern, status, body, verdict):
    front = Front(up.mcp(modern=modern))
    front.answers = [JSONResponse(body, status)]
    async with serving(front, timeout_graceful_shutdown=0) as url:
        wire = await federate(None, url=f"{url}/mcp")
        assert ((await wire.call("up__post", HELLO)).verdict, up.calls) == (verdict, [])
        await wire.call("up__post", HELLO)
    assert len(up.calls) == (verdict[1] == "none")


@pytest.mark.parametrize(("expiries", "verdict", "runs"), [(1, ("accepted", "completed", "ok"), 1), (2, REJECTED, 0)])
async def test_an_expired_session_is_renewed_once(federate, up, expiries, verdict, runs):
    front = Front(up.mcp(modern=False))
    front.answers = [None] * expiries
    async with serving(front, timeout_graceful_shutdown=0) as url:
        result = await (await federate(None, url=f"{url}/mcp")).call("up__post", HELLO)
    assert (result.verdict, len(up.calls), front.answers) == (verdict, runs, [])


@pytest.mark.parametrize("length", [22_000, 900_000])
@pytest.mark.parametrize("keyword", ["pattern", "patternProperties"])
async def test_a_costly_pattern_does_not_hold_the_loop(federate, up, keyword, length):
    pattern, text = "(?=.*[xy])a", "a" * length
    inner, value = (pattern, text) if keyword == "pattern" else ({pattern: {}}, {text: 1})
    schema = {"type": "object", "properties": {"a": {keyword: inner, "additionalProperties": False}}}
    up.tools, up.answer = [tool("post", schema=schema, outputSchema=schema)], lambda _: {"a": value}
    wire = await federate()
    started = time.process_time()
    assert (await wire.call("up__post", {"a": value})).verdict == ("refused", "not_started", "invalid_arguments")
    assert (await wire.call("up__post", {})).verdict == ("failed", "completed", "output_invalid")
    assert time.process_time() - started < 5


async def test_a_tool_whose_patterns_multiply_is_left_out(federate, up, names):
    large = [{"pattern": f"{n}.{{9000}}"} for n in range(100)]
    repeated = [{"patternProperties": {"a": {}}}] * 100
    up.tools += [tool(name, schema={"allOf": parts}) for name, parts in (("large", large), ("repeated", repeated))]
    assert await names(await federate()) == ["up__look", "up__post"]
