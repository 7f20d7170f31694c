"""One upstream's HTTP connections."""

import httpx2

from broker.config.settings import Limits
from broker.egress import Egress, EgressError, NotSentError
from broker.extensions.upstreams.link import NotSent, UpstreamError
from broker.extensions.upstreams.settings import Upstream


class Pool:
    def __init__(self, spec: Upstream, limits: Limits, egress: Egress) -> None:
        self._limits = limits
        self._egress = egress
        self._client: httpx2.AsyncClient | None = None
        self._timeout = httpx2.Timeout(None, connect=spec.timeout, pool=spec.timeout).as_dict()

    async def send(self, request: httpx2.Request, *, stream: bool = False) -> httpx2.Response:
        if self._client is None:
            # An operator wrote the address, so it may be a private one.
            self._client = self._egress.client(
                allow_private=True, timeout=self._limits.write_timeout, max_bytes=self._limits.response_bytes
            )
        request.extensions["timeout"] = self._timeout
        return await self._client.send(request, stream=stream)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()


def upstream_error_of(error: EgressError) -> UpstreamError:
    """Restates a network error without the upstream's host name, which the caller must not learn."""
    cause = str(error).rpartition(": ")[2]
    if isinstance(error, NotSentError):
        return NotSent(f"cannot be reached: {cause}")
    return UpstreamError(f"gave no whole answer: {cause}")
