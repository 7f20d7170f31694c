from contextlib import asynccontextmanager

import pytest
from starlette.applications import Starlette

from broker.product.lifespan import StartupFailed


async def test_a_start_up_that_waits_for_a_tool_fails_rather_than_hangs(mount):
    brokers = []

    @asynccontextmanager
    async def lifespan(app):
        await brokers[0].call("read_api", {"path": "/"}, authorization="Bearer alice")
        yield

    with pytest.raises(StartupFailed, match="cannot wait for the broker"):
        await mount(Starlette(lifespan=lifespan), prepare=brokers.append)
