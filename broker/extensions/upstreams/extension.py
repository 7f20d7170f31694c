"""Adds each upstream to a broker, as a family of routes and a source of tools."""

import asyncio

from broker.extension import Extension, Services
from broker.extensions.upstreams.handler import UpstreamHandler
from broker.extensions.upstreams.settings import Upstreams
from broker.extensions.upstreams.tools import UpstreamTools


def install(services: Services) -> Extension:
    upstreams = services.settings.section("upstreams", Upstreams)
    handlers = {name: UpstreamHandler(name, spec, services) for name, spec in upstreams.items()}

    async def close() -> None:
        await asyncio.gather(*(handler.aclose() for handler in handlers.values()))

    return Extension(
        routes=[handler.family for handler in handlers.values()],
        tool_sources=[UpstreamTools(handler) for handler in handlers.values()],
        close=close,
        api=handlers,
    )
