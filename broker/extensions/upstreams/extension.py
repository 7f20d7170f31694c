"""Adds each upstream to a broker, as a family of routes and a source of tools."""

import asyncio

from broker.extension import Extension, Services
from broker.extensions.upstreams.settings import Upstreams
from broker.extensions.upstreams.source import Source
from broker.extensions.upstreams.tools import UpstreamTools


def install(services: Services) -> Extension:
    upstreams = services.settings.section("upstreams", Upstreams)
    sources = {name: Source(name, spec, services) for name, spec in upstreams.items()}

    async def close() -> None:
        await asyncio.gather(*(source.aclose() for source in sources.values()))

    return Extension(
        routes=[source.family for source in sources.values()],
        tool_sources=[UpstreamTools(source) for source in sources.values()],
        close=close,
        api=sources,
    )
