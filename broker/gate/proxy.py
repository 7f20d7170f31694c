"""Stands in front of a product in another process, and takes the direct requests for its paths."""

import re
from contextlib import suppress
from urllib.parse import unquote

from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from broker.core.outcome import Outcome, refused
from broker.core.problem import Problem
from broker.gate.departure import ClientLeft, Departure
from broker.gate.pipeline import Gate
from broker.gate.rest import Rest
from broker.product.sidecar.headers import SidecarHeaders, spelling

_NOT_A_PROXY = refused(
    "unlisted_route", "The broker serves MCP here, and passes no other request on unless `product.proxy` is set.", 404
)
_UPGRADE = refused("not_forwarded", "The broker passes on no upgrade of a connection, such as a websocket.", 400)
_HTTP2 = refused("not_forwarded", "A request with a body cannot offer `Upgrade: h2c`. Set the client to HTTP/1.1.", 400)
_TUNNEL = refused("not_forwarded", "The broker passes on neither CONNECT nor TRACE.", 405)
_FRAMING = refused(
    "not_forwarded", "The body's length is ambiguous. Send one Content-Length, or else Transfer-Encoding: chunked.", 400
)
_PATH = refused("not_forwarded", "The path must start with a slash, and cannot have a dot segment.", 400)
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;]|\Z)")
_PRINTABLE = re.compile(rb"[\x21-\x7e]*")


class Proxy:
    """Cleans a request's headers before the gate sees them, so that the gate judges just what the product is sent."""

    def __init__(self, gate: Gate, product_app: ASGIApp, sidecar_headers: SidecarHeaders) -> None:
        self._is_on = gate.settings.product.proxy
        self._product_app = product_app
        self._sidecar_headers = sidecar_headers
        self._rest = Rest(gate, self._pass_on)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await WebSocketClose(1008, _UPGRADE.code)(scope, receive, send)
        refusal = _refusal_of(scope) if self._is_on else _NOT_A_PROXY
        if refusal:
            problem = Problem(refusal)
            # What follows on this connection may be the rest of a body that was framed in two ways.
            problem.headers["connection"] = "close"
            return await problem(scope, receive, send)
        cleaned = {**scope, "headers": self._sidecar_headers.from_client(scope["headers"])}
        return await self._rest.product(cleaned, receive, send)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Streams a request that is not governed, and hangs up on the product when the client does."""
        with suppress(ClientLeft), Departure(receive, body_is_read=False) as departure:
            await self._product_app(scope, departure.receive, send)


def _refusal_of(scope: Scope) -> Outcome | None:
    if scope["method"] in ("CONNECT", "TRACE"):
        return _TUNNEL
    target = (scope.get("raw_path") or b"") + scope["query_string"]
    if (
        not scope["path"].startswith("/")
        or _DOT_SEGMENT.search(unquote(scope["path"]))
        or not _PRINTABLE.fullmatch(target)
    ):
        return _PATH
    framing, offers_http2 = [], False
    for name, value in scope["headers"]:
        if name == b"upgrade" and value.strip().lower() != b"h2c":
            return _UPGRADE
        offers_http2 = offers_http2 or name == b"upgrade"
        if spelling(name) in (b"content-length", b"transfer-encoding"):
            framing.append((name, value.strip().lower()))
    # An offer of HTTP/2 needs no answer. But uvicorn's usual parser drops the body of a request that makes one.
    if offers_http2 and framing not in ([], [(b"content-length", b"0")]):
        return _HTTP2
    match framing:
        case []:
            return None
        case [(b"content-length", length)] if length.isdigit():
            return None
        case [(b"transfer-encoding", b"chunked")] if scope.get("http_version") == "1.1":
            return None
    return _FRAMING
