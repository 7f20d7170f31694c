"""Checks the Host and Origin headers of MCP requests, as a defence against DNS rebinding."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from broker.config.address import LOOPBACK
from broker.config.settings import Settings
from broker.core.reply import header
from broker.gate.origins import origin_of
from broker.mcp.sdk_parts import transport_security

_LOOPBACK_IN_HEADERS = ("127.0.0.1", "localhost", "[::1]")


class AllowedHosts:
    def __init__(self, settings: Settings) -> None:
        hosts = [*_LOOPBACK_IN_HEADERS, *(f"{host}:*" for host in _LOOPBACK_IN_HEADERS)]
        origins = list(settings.cors_origins)
        if settings.url is None or urlsplit(settings.url).hostname in LOOPBACK:
            origins += [f"http://{host}" for host in hosts]
        self._public_hosts: list[str] = []
        self._trusted_proxies = settings.trusted_proxies
        if settings.url:
            public_origin = origin_of(settings.url)
            origins.append(public_origin)
            self._public_hosts = [urlsplit(settings.url).netloc, urlsplit(public_origin).netloc]
            hosts += self._public_hosts
        allowed = transport_security.TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        self._security = transport_security.TransportSecurityMiddleware(allowed)
        self._last_allowed: list[tuple[bytes, bytes]] | None = None

    async def refusal(self, scope: Scope) -> Response | None:
        """Returns the response that refuses the request, or None if its host and origin are allowed.

        If a trusted proxy forwards the public host, that becomes the request's Host, and so the host of its tool calls.
        """
        headers = [pair for pair in scope["headers"] if pair[0] in (b"host", b"origin", b"x-forwarded-host")]
        # The answer depends only on these headers and the settings, and most requests repeat the previous headers.
        if headers == self._last_allowed:
            return None
        # Each proxy adds to the list, so the first host is the one that the client asked for.
        forwarded = (header(headers, b"x-forwarded-host") or "").partition(",")[0].strip().lower()
        is_forwarded = forwarded in self._public_hosts and forwarded != header(headers, b"host")
        if is_forwarded and self._is_from_trusted_proxy(scope):
            others = [pair for pair in scope["headers"] if pair[0] != b"host"]
            scope["headers"] = [(b"host", forwarded.encode()), *others]
        refusal = await self._security.validate_request(Request(scope))
        if refusal is None and not is_forwarded:
            self._last_allowed = headers
        elif refusal and refusal.status_code == 421 and is_forwarded:
            advice = "The proxy that sent X-Forwarded-Host is not trusted; add its address to `trusted_proxies`."
            return Response(advice, 421)
        return refusal

    def _is_from_trusted_proxy(self, scope: Scope) -> bool:
        address, port = scope.get("client") or ("", None)
        # A server that trusts the proxy has put the address from X-Forwarded-For here, with a port that no peer has.
        if port == 0 and header(scope["headers"], b"x-forwarded-for"):
            return True
        try:
            peer = ip_address(address)
        except ValueError:
            return False
        peer = getattr(peer, "ipv4_mapped", None) or peer
        return any(peer in network for network in self._trusted_proxies)
