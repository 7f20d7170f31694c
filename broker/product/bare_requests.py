"""Makes the two reads that go straight to the product, without the gate: who is calling, and its OpenAPI."""

from functools import partial
from typing import Any

from starlette.types import ASGIApp, Scope

from broker.background import Background
from broker.config.files import PolicyError
from broker.config.kept import kept_answer
from broker.config.settings import Settings
from broker.core.reply import Reply, header
from broker.core.request import ApiRequest
from broker.product.exchange import Exchange
from broker.product.forwarded import ForwardedContext
from broker.product.product import Product

_DOCUMENT_BYTES = 64 * 2**20
_DOCUMENT_SECONDS = 60


class NoAnswer(Exception):
    """The product raised, ran out of time, or sent too long an answer."""


class Unreachable(PolicyError):
    """Nothing answers at `product.url`."""


def request_for(route: str) -> ApiRequest:
    path, _, query = route.removeprefix("GET ").partition("?")
    return ApiRequest("GET", path, query)


async def ask(app: ASGIApp, scope: Scope, background: Background, *, limit: int, deadline: float) -> Reply:
    exchange = Exchange(app, scope, b"", background, limit=limit, fresh=True, write=False)
    try:
        await exchange.settle(deadline)
    finally:
        if not exchange.complete:
            exchange.task.cancel()
    reply = exchange.reply()
    if exchange.error and (reply is None or reply.cut or reply.status >= 500):
        raise NoAnswer(f"raised {exchange.error!r}") from exchange.error
    if reply is None or reply.cut:
        raise NoAnswer(f"gave no whole answer within {deadline:g} s and {limit:,} bytes")
    return reply


async def fetch_openapi(product: Product, settings: Settings, state: dict[str, Any], background: Background) -> None:
    """Fetches each document that `product.openapi` names by a route, with no credential, and gives it to `product`."""
    for route in product.openapi_routes:
        fetch = partial(fetch_document, product, route, settings, state, background)
        if settings.product.url:
            # A sidecar's product may be down, or be another release, by the time a worker is replaced.
            document = await kept_answer(f"document {settings.product.url} {route}", fetch)
        else:
            document = await fetch()
        product.describe(document, route)


async def fetch_document(
    product: Product, route: str, settings: Settings, state: dict[str, Any], background: Background
) -> bytes:
    """Raises PolicyError unless the route answers 200."""
    forwarded = ForwardedContext.local(
        authorization=None,
        url=settings.url or "http://localhost",
        state=state,
        credentials=settings.identity.credentials,
    )
    scope = forwarded.scope(request_for(route))
    try:
        reply = await ask(product.app, scope, background, limit=_DOCUMENT_BYTES, deadline=_DOCUMENT_SECONDS)
    except NoAnswer as error:
        raise product.documents.fault(f"{route} {error}") from error
    if header(reply.headers, b"broker-effects") == "not_started":
        raise Unreachable("product.url", f"nothing answers at {settings.product.url}; start the product first")
    if reply.status != 200:
        advice = "if it needs a credential, save it as a file"
        raise product.documents.fault(f"{route} answered {reply.status}; {advice}")
    return reply.body
