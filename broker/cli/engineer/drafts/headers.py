"""Drafts `headers.request`, so that the generic tools can send the headers that the routes declare."""

from collections.abc import Collection, Iterable, Iterator

from broker.cli.engineer.drafts.routes import RouteDraft
from broker.cli.engineer.drafts.text import scalar
from broker.config.settings import Settings
from broker.gate.ledger.headers import BoundHeaders
from broker.openapi import Unsupported
from broker.openapi.operation import header_key
from broker.openapi.styles import Parameter
from broker.product.product import Product
from broker.tools.headers import can_be_listed, is_brokers, is_credential_like, new_argument


def header_lines(drafts: Iterable[RouteDraft], product: Product, credentials: Collection[str]) -> Iterator[str]:
    """`credentials` names the headers in which the product is known to take a credential. Those are left out."""
    withheld = set(map(header_key, credentials))
    headers: dict[str, str] = {}
    for each in _declared(drafts, product):
        key = header_key(each.name)
        if key in withheld or is_brokers(key) or is_credential_like(each.name) or not can_be_listed(each.name):
            continue
        if each.required or _is_bound(key):
            headers.setdefault(key, each.name)
    if not headers:
        return
    yield from ("", "## The routes declare these headers. Each becomes an argument whose value an assistant chooses,")
    yield from ("## so remove any that the product trusts without checking it.", "headers:", "  request:")
    taken: set[str] = set()
    for _, header in sorted(headers.items()):
        argument = new_argument(header, taken)
        taken.add(argument)
        yield f"    {scalar(argument)}: {scalar(header)}"


def _declared(drafts: Iterable[RouteDraft], product: Product) -> Iterator[Parameter]:
    for draft in drafts:
        if draft.refused:
            continue
        try:
            signature = product.signature(draft.route.name)
        except Unsupported:
            continue
        if signature:
            yield from signature.operation.headers


def _is_bound(name: str) -> bool:
    """Whether an approval binds this header by default.

    Listing a header always binds it, and that is wrong for one such as X-Request-Id, which differs in each request.
    """
    scope = {"headers": [(name.encode(), b"")], "query_string": b""}
    return bool(BoundHeaders(Settings()).split(scope, (), [name]).declared)
