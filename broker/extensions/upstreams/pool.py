"""One upstream's HTTP connections."""

import httpx2

from broker.config.settings import Limits
from broker.egress import Egress, EgressError, NotSentError
from broker.extensions.upstreams.link import Fault, NotSent
from broker.extensions.upstreams.settings import Upstream


class Pool:
    def __init__(self, spec: Upstream, limits: Limits, egress: Egress) -> None:
        self._limits, self._egress = limits, egress
        self._client: httpx2.AsyncClient | None = None
        self._timeout = httpx2.Timeout(None, connect=spec.timeout, pool=spec.timeout).as_dict()

    async def send(self, request: httpx2.Request, *, stream: bool = False) -> httpx2.Response:
        # An operator wrote the address, so it may be a private one.
        self._client = self._client or self._egress.client(
            allow_private=True, timeout=self._limits.write_timeout, max_bytes=self._limits.response_bytes
        )
        request.extensions["timeout"] = self._timeout
        return await self._client.send(request, stream=stream)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()


def fault_of(error: EgressError) -> Fault:
    """Without the host, which is not the caller's to know."""
    cause = str(error).rpartition(": ")[2]
    if isinstance(error, NotSentError):
        return NotSent(f"cannot be reached: {cause}")
    return Fault(f"gave no whole answer: {cause}")
