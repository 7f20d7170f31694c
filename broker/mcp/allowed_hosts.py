"""Checks the Host and Origin headers of MCP requests, as a defence against DNS rebinding."""

from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from broker.config.settings import Settings
from broker.gate.origins import origin_of

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


class AllowedHosts:
    def __init__(self, settings: Settings) -> None:
        hosts = [*_LOOPBACK, *(f"{host}:*" for host in _LOOPBACK)]
        origins = list(settings.cors_origins)
        if settings.url is None or urlsplit(settings.url).hostname in ("127.0.0.1", "localhost", "::1"):
            origins += [f"http://{host}" for host in hosts]
        if settings.url:
            public_origin = origin_of(settings.url)
            origins.append(public_origin)
            hosts += [urlsplit(settings.url).netloc, urlsplit(public_origin).netloc]
        allowed = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        self._security = TransportSecurityMiddleware(allowed)
        self._last_allowed: list[tuple[bytes, bytes]] | None = None

    async def refusal(self, scope: Scope) -> Response | None:
        """Returns the response that refuses the request, or None if its host and origin are allowed."""
        headers = [pair for pair in scope["headers"] if pair[0] in (b"host", b"origin")]
        # The answer depends only on these headers and the settings, and most requests repeat the previous headers.
        if headers == self._last_allowed:
            return None
        refusal = await self._security.validate_request(Request(scope))
        if refusal is None:
            self._last_allowed = headers
        return refusal
