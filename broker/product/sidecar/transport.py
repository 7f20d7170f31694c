"""Sends a request to `product.url` over a pooled connection, and says truly whether it was sent."""

import logging
from collections.abc import AsyncIterator
from urllib.parse import quote

import aiohttp
from starlette.types import Message, Receive, Scope, Send
from yarl import URL

from broker.config.settings import Settings
from broker.core.outcome import UNKNOWN_ADVICE, Abort, Outcome, unavailable
from broker.core.reply import header
from broker.product.guard import PINNED_ROUTE, PinnedRoute
from broker.product.sidecar.headers import SidecarHeaders

log = logging.getLogger("broker")
Body = bytes | AsyncIterator[bytes] | None

# A write that meets a connection just as the product closes it is lost, and must not be sent again. So the broker
# gives up an idle connection sooner than common servers do. The quickest of them, gunicorn, waits two seconds.
_IDLE_SECONDS = 1.0
_CONNECT_SECONDS = 5.0
_HEADER_BYTES = 64 * 2**10
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# These schemes sign a connection in, and not a request, so the next caller to use it would be that person.
_SIGNS_CONNECTION_IN = ("ntlm", "negotiate")

_NOT_SENT = unavailable("product_unreachable", "The product could not be reached. Nothing was sent.")
_READ_LOST = Outcome("unavailable", "none", "no_answer", 502, "The product gave no answer. It is safe to try again.")
_WRITE_LOST = Outcome(
    "unknown", "unknown", "no_answer", 502, f"The request was sent, and the product gave no answer. {UNKNOWN_ADVICE}"
)
_UNGOVERNED_LOST = Outcome("unknown", "unknown", "no_answer", 502, "The product gave no answer.")


class _NotSent(Exception):
    """No connection was made, so no byte of the request has left."""


class _AnswerLost(Exception):
    """The request may have reached the product."""


class RemoteApp:
    """An ASGI app that stands for the product at `product.url`. Its lifespan holds the pool of connections."""

    def __init__(self, settings: Settings) -> None:
        assert settings.product.url, "only a sidecar has a product to reach"
        self.url = URL(settings.product.url)
        self.sidecar_headers = SidecarHeaders(settings)
        self._prefix = self.url.raw_path.rstrip("/")
        # A caller is told that nothing was sent before their deadline could make that unknown.
        self._connect_seconds = min(_CONNECT_SECONDS, settings.limits.deadline / 2)
        self._session: aiohttp.ClientSession | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        first = await receive()
        if first["type"] != "http.request":
            return None
        body: Body = _rest_of(first, receive) if first.get("more_body") else first.get("body") or None
        # A command that only inspects the product does not start it, and so has no pool.
        if self._session and not _spoils_connection(scope, has_body=body is not None):
            return await self._forward(self._session, scope, body, send)
        async with self._new_session(aiohttp.TCPConnector(force_close=True)) as session:
            return await self._forward(session, scope, body, send)

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        # The gate limits how many requests run at once. One that waited here for a connection might never be sent.
        pool = aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS)
        try:
            async with self._new_session(pool) as self._session:
                await send({"type": "lifespan.startup.complete"})
                await receive()
        finally:
            self._session = None
        await send({"type": "lifespan.shutdown.complete"})

    def _new_session(self, connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
        """The session keeps no cookie, adds no header, obeys no proxy variable and leaves bodies as they are."""
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
            auto_decompress=False,
            trust_env=False,
            timeout=aiohttp.ClientTimeout(total=None, connect=self._connect_seconds),
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
            middlewares=(_send_once,),
        )

    async def _forward(self, session: aiohttp.ClientSession, scope: Scope, body: Body, send: Send) -> None:
        pinned: PinnedRoute | None = scope.get(PINNED_ROUTE)
        headers = self.sidecar_headers.to_product(scope)
        if pinned and header(scope["headers"], b"accept-encoding") is None:
            # The answer is searched for secrets. With no such header, a server is free to compress it.
            headers.append(("accept-encoding", "identity"))
        is_streamed = body is not None and not isinstance(body, bytes)
        length = header(scope["headers"], b"content-length") if is_streamed else None
        if length:
            headers.append(("content-length", length))

        is_write = pinned.write if pinned else scope["method"] not in _SAFE_METHODS
        try:
            response = await self._request(session, scope, headers, body, may_repeat=not (is_write or is_streamed))
        except _NotSent as error:
            log.warning("The product at %s could not be reached: %s", self.url, _cause(error))
            raise Abort(_NOT_SENT) from None
        except _AnswerLost as error:
            log.warning("The product at %s gave no answer: %s", self.url, _cause(error))
            if not is_write:
                raise Abort(_READ_LOST) from None
            raise Abort(_WRITE_LOST if pinned else _UNGOVERNED_LOST) from None
        try:
            await self._relay(response, scope, send)
        finally:
            # This does nothing to a connection that has gone back to the pool with its answer read to the end.
            response.close()

    async def _request(
        self,
        session: aiohttp.ClientSession,
        scope: Scope,
        headers: list[tuple[str, str]],
        body: Body,
        *,
        may_repeat: bool,
    ) -> aiohttp.ClientResponse:
        url = self._url_of(scope)
        try:
            return await session.request(scope["method"], url, headers=headers, data=body, allow_redirects=False)
        except _AnswerLost:
            if not may_repeat:
                raise
        # The product may have closed the connection just as it was taken from the pool.
        return await session.request(scope["method"], url, headers=headers, data=body, allow_redirects=False)

    def _url_of(self, scope: Scope) -> URL:
        """The origin is put together from its parts, so that nothing in a path can name another."""
        path = scope["raw_path"].decode("latin-1") if scope.get("raw_path") else quote(scope["path"])
        root = quote(scope.get("root_path", ""))
        if root and (path == root or path.startswith(root + "/")):
            path = path.removeprefix(root)
        return URL.build(
            scheme=self.url.scheme,
            authority=self.url.raw_authority,
            path=self._prefix + path or "/",
            query_string=scope["query_string"].decode("latin-1"),
            encoded=True,
        )

    async def _relay(self, response: aiohttp.ClientResponse, scope: Scope, send: Send) -> None:
        """Passes the answer on as it comes. One that breaks off is left unfinished, so nobody takes it as whole."""
        headers = self.sidecar_headers.from_product(response.raw_headers, scope)
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        more = True
        while more:
            try:
                chunk = await response.content.readany()
            except aiohttp.ClientError as error:
                log.warning("The answer of the product at %s broke off: %s", self.url, type(error).__name__)
                return
            more = not response.content.at_eof()
            await send({"type": "http.response.body", "body": chunk, "more_body": more})


async def _send_once(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Hides aiohttp's errors from aiohttp, which would answer a lost connection by sending a PUT or DELETE again."""
    try:
        return await handler(request)
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise _NotSent from error
    except (aiohttp.ClientError, OSError) as error:
        raise _AnswerLost from error


async def _rest_of(first: Message, receive: Receive) -> AsyncIterator[bytes]:
    message = first
    while True:
        if message["type"] != "http.request":
            # To end in the usual way would hand the product half of a body as if it were all.
            raise ConnectionResetError("The client left before it had sent its whole body.")
        yield message.get("body", b"")
        if not message.get("more_body"):
            return
        message = await receive()


def _spoils_connection(scope: Scope, *, has_body: bool) -> bool:
    """Whether no other caller's request may follow this one on its connection."""
    if has_body and scope["method"] in _SAFE_METHODS:
        # A server that expects no body here would read it as the start of the next request.
        return True
    authorization = header(scope["headers"], b"authorization") or ""
    return authorization[:9].lower().startswith(_SIGNS_CONNECTION_IN)


def _cause(error: Exception) -> str:
    """Some of aiohttp's errors quote the URL, whose query may hold a credential."""
    cause = error.__cause__
    if isinstance(cause, aiohttp.ClientConnectorError):
        return str(cause)
    return type(cause).__name__
