"""Makes the broker's outbound connections.

It resolves a name once, checks every address, connects to one that it checked, and limits the time and size of the
reply.
"""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpcore2
import httpx2

from broker.config.libraries import checking, expect

Resolver = Callable[[str, int], Awaitable[Sequence[str]]]
Connector = Callable[[str, int], Awaitable[httpcore2.AsyncNetworkStream]]

_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
# These blocks hold tunnels, relays, examples and Azure's host agent. `is_global` passes them on some or all Pythons.
_SPECIAL = [
    ip_network(block)
    for block in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")
]
_RESOLVE_SECONDS = 10
_NEXT_ADDRESS_AFTER = 3.0
_SENDING_STARTED = "http11.send_request_headers.started"
_FAULTS = (
    OSError,
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.TimeoutException,
    httpx2.DecodingError,
)


class EgressError(httpx2.TransportError):
    """An outbound request failed.

    The message names a host and a cause, and never a path, a query, a header or anything that the peer wrote.
    """


class NotSentError(EgressError, httpx2.ConnectError):
    """No byte of the request left this process, so it had no effect."""


class AddressDeniedError(NotSentError):
    """The URL, or an address that it resolves to, may not be used. Trying again will not help."""


class ReplyLostError(EgressError):
    """The request may have arrived and had its effect, but no whole reply came back."""


class ReplyTooLargeError(ReplyLostError):
    """The reply was cut off at its size limit."""


async def lookup(host: str, port: int) -> Sequence[str]:
    """Resolves a name through the operating system. This is the default resolver."""
    answers = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(answer[4][0]) for answer in answers]


async def connect(address: str, port: int) -> httpcore2.AsyncNetworkStream:
    """Opens a TCP connection to one IP address. This is the default connector."""
    return await httpcore2.AnyIOBackend().connect_tcp(address, port)


@dataclass(frozen=True, slots=True, kw_only=True)
class Egress:
    """Says how to resolve names and open connections. It holds no connection itself.

    Pass `allow_private` only for an address that an operator wrote, and never for one that came from a caller.
    """

    resolver: Resolver = lookup
    connector: Connector = connect
    ssl_context: ssl.SSLContext | None = None

    async def resolve(self, host: str, port: int, *, allow_private: bool) -> tuple[str, ...]:
        """Returns the host's addresses, all checked and best first. Connect to one of these, and never to the name."""
        try:
            addresses = [ip_address(host)]
        except ValueError:
            try:
                async with asyncio.timeout(_RESOLVE_SECONDS):
                    addresses = [ip_address(answer) for answer in await self.resolver(host, port)]
            except (OSError, ValueError):
                addresses = []
        if not addresses:
            raise NotSentError(f"{host}: the name does not resolve")
        if not allow_private and not all(map(_is_public, addresses)):
            raise AddressDeniedError(f"{host}: not a public address")
        return tuple(dict.fromkeys(map(str, addresses)))

    async def request(
        self,
        method: str,
        url: str | httpx2.URL,
        *,
        allow_private: bool,
        timeout: float = 10,
        max_bytes: int = 2**20,
        headers: Mapping[str, str] | None = None,
        **body: Any,
    ) -> httpx2.Response:
        """Sends one request on a new connection. `body` is httpx2's `content`, `data`, `files` or `json`.

        A reply of any status is returned, redirects included. A failure is NotSentError or ReplyLostError.
        """
        try:
            request = httpx2.Request(method, url, headers={"User-Agent": "tool-broker"}, **body)
            request.headers.update(headers)
        except (httpx2.InvalidURL, ValueError):
            raise NotSentError("the URL, a header or the body is malformed") from None
        async with _Transport(self, allow_private, timeout, max_bytes) as transport:
            response = await transport.handle_async_request(request)
            # `raise_for_status` quotes the URL of the request that it finds here.
            response.request = httpx2.Request(method, _origin(request.url))
            await response.aread()
        return response

    def client(self, *, allow_private: bool, timeout: float = 60, max_bytes: int = 2**24) -> httpx2.AsyncClient:
        """Returns a pooled client for the MCP and model SDKs, which the caller must close.

        The limits hold for each request.
        """
        logging.getLogger("httpx2").addFilter(_hide_queries)
        return httpx2.AsyncClient(
            transport=_Transport(self, allow_private, timeout, max_bytes),
            timeout=timeout,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            # Some SDKs follow redirects whatever `follow_redirects` says, but this limit stops them too.
            max_redirects=0,
            trust_env=False,
        )


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in _NAT64:
        address = IPv4Address(address.packed[-4:])
    if address.version == 6 and address not in _IPV6_UNICAST:
        return False
    if address.is_multicast:
        return False
    return address.is_global and not any(address in block for block in _SPECIAL)


def _origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


async def check_http_trace() -> None:
    """Raises PolicyError unless httpcore2 still reports when it starts to send. Its trace events are not stable."""
    events = []

    async def trace(event: str, details: Mapping[str, Any]) -> None:
        events.append(event)

    with checking("httpcore2", "tell whether a request that failed was sent"):
        # This backend answers from memory, and opens no socket.
        backend = httpcore2.AsyncMockBackend([b"HTTP/1.1 204 No Content\r\n\r\n"])
        async with httpcore2.AsyncConnectionPool(network_backend=backend) as pool:
            await pool.request("GET", "http://localhost/", extensions={"trace": trace})
        expect(_SENDING_STARTED in events)


def _hide_queries(record: logging.LogRecord) -> bool:
    """Removes the query from each URL that httpx2 logs, because a query may hold a credential."""
    if isinstance(record.args, tuple):
        record.args = tuple(arg.copy_with(query=None) if isinstance(arg, httpx2.URL) else arg for arg in record.args)
    return True


@dataclass
class _Backend(httpcore2.AsyncNetworkBackend):
    """Opens each connection of a pool to a checked address.

    The pool then adds TLS, and verifies it against the name.
    """

    egress: Egress
    allow_private: bool

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore2.AsyncNetworkStream:
        *preferred, last = await self.egress.resolve(host, port, allow_private=self.allow_private)
        for address in preferred:
            with suppress(*_FAULTS):
                async with asyncio.timeout(_NEXT_ADDRESS_AFTER):
                    return await self.egress.connector(address, port)
        return await self.egress.connector(last, port)


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, egress: Egress, allow_private: bool, timeout: float, max_bytes: int) -> None:
        self._timeout = timeout
        self._max_bytes = max_bytes
        self._pool = httpcore2.AsyncConnectionPool(
            ssl_context=egress.ssl_context,
            network_backend=_Backend(egress, allow_private),
            max_connections=100,
            # Common servers close an idle connection after 5 seconds, and a write must not race that close.
            keepalive_expiry=4,
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        if url.scheme not in ("http", "https") or not url.raw_host or not 0 <= (url.port or 0) < 2**16:
            raise AddressDeniedError("a URL needs http:// or https://, a host and a valid port")
        if url.userinfo:
            raise AddressDeniedError(f"{_origin(url)}: a URL may not hold credentials; send them in a header")
        return await _OutboundRequest(request, self._timeout, self._max_bytes).start(self._pool)

    async def aclose(self) -> None:
        await self._pool.aclose()


class _OutboundRequest(httpx2.AsyncByteStream):
    """Sends one request and streams the decoded body of its reply, all under one deadline."""

    def __init__(self, request: httpx2.Request, timeout: float, max_bytes: int) -> None:
        self._request = request
        self._max_bytes = max_bytes
        self._deadline = asyncio.get_running_loop().time() + timeout
        self._sent = False

    async def start(self, pool: httpcore2.AsyncConnectionPool) -> httpx2.Response:
        request = self._request
        url = request.url
        with self._naming_faults():
            async with asyncio.timeout_at(self._deadline):
                self._reply = reply = await pool.handle_async_request(
                    httpcore2.Request(
                        request.method,
                        httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path),
                        headers=request.headers.raw,
                        content=request.stream,
                        extensions={"timeout": request.extensions.get("timeout", {}), "trace": self._trace},
                    )
                )
        headers = httpx2.Headers(reply.headers)
        # The body is decoded here, where it can be counted, so the reader must not decode it again.
        if headers.pop("content-encoding", None):
            headers.pop("content-length", None)
        return httpx2.Response(reply.status, headers=headers, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        encoded = httpx2.Response(self._reply.status, headers=self._reply.headers, content=self._reply.aiter_stream())
        chunks = encoded.aiter_bytes()
        size = 0
        while True:
            with self._naming_faults():
                async with asyncio.timeout_at(self._deadline):
                    chunk = await anext(chunks, None)
            if chunk is None:
                return
            size += len(chunk)
            if size > self._max_bytes:
                raise ReplyTooLargeError(f"{_origin(self._request.url)}: the reply is over {self._max_bytes} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._reply.aclose()

    async def _trace(self, event: str, details: Mapping[str, Any]) -> None:
        if event == _SENDING_STARTED:
            self._sent = True
        elif event == "http11.send_request_headers.failed":
            # An illegal header is found before anything is written.
            self._sent = not isinstance(details["exception"], httpcore2.LocalProtocolError)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as fault:
            problem = f"{_origin(self._request.url)}: {_cause(fault)}"
            if self._sent:
                raise ReplyLostError(f"{problem} after the request was sent") from None
            raise NotSentError(f"{problem} before the request was sent") from None


def _cause(fault: BaseException) -> str:
    """Describes a fault in fixed words, because the libraries' own messages quote headers and replies."""
    wrapped = fault.args[0] if fault.args else None
    if isinstance(wrapped, ssl.SSLCertVerificationError) and hasattr(wrapped, "verify_message"):
        return f"the certificate was refused ({wrapped.verify_message})"
    if isinstance(fault, TimeoutError | httpcore2.TimeoutException):
        return "time ran out"
    if isinstance(fault, httpcore2.LocalProtocolError):
        return "an illegal method or header was found"
    if isinstance(fault, httpx2.DecodingError):
        return "the reply could not be decompressed"
    return "the connection failed"
