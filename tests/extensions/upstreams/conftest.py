import json
from contextlib import AsyncExitStack

import pytest

from broker.store.vault import new_key
from tests.extensions.upstreams.servers import Upstream
from tests.notes import ROUTES, TOOLS
from tests.support import serving

RULES = """
POST /v1/broker/tools/up/look: {subjects: all, base: read}
POST /v1/broker/tools/up/*: {subjects: all}
"""


@pytest.fixture(autouse=True)
def vault_key(own_environment, monkeypatch):
    monkeypatch.setenv("BROKER_VAULT_KEY", new_key())


@pytest.fixture
def up():
    return Upstream()


@pytest.fixture
async def serve():
    """Serves an Upstream as a `hub`, or as a `modern` or `handshake` MCP server, and gives its setting."""
    async with AsyncExitStack() as stack:

        async def start(upstream, kind="hub"):
            app = upstream.hub() if kind == "hub" else upstream.mcp(modern=kind == "modern")
            url = await stack.enter_async_context(serving(app, timeout_graceful_shutdown=0))
            return {"hub": url} if kind == "hub" else {"url": f"{url}/mcp"}

        yield start


@pytest.fixture
def federate(serve, mount, notes, up):
    """A broker on `notes`, with `up` as the source of that name unless `kind` is None."""

    async def start(kind="hub", rules=RULES, *, others=None, limits=None, prepare=None, **keys):
        patient = {"wait": 60, "timeout": 60}
        sources = {"up": {**(await serve(up, kind) if kind else {}), **keys}, **(others or {})}
        written = {"upstreams": {name: patient | each for name, each in sources.items()}, "limits": limits or {}}
        settings = "".join(f"{key}: {json.dumps(value)}\n" for key, value in written.items())
        return await mount(notes.app, ROUTES + rules, TOOLS, settings, prepare=prepare)

    return start


@pytest.fixture(params=["hub", "modern", "handshake"])
def kind(request):
    return request.param


@pytest.fixture
def names(callers):
    async def of(wire, token="alice", sources=("up",)):
        return [each.name for each in await wire.broker.descriptors(callers[token], sources)]

    return of
