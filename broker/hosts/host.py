"""The product as the broker sees it."""

from functools import cached_property

from starlette.routing import Mount, Router
from starlette.types import ASGIApp

from broker.hosts.routes import layers, root_path_of, router_of
from broker.hosts.table import RouteTable
from broker.signatures import Document, Signature, Summary


class Host:
    """`app` is what requests are handed to; `table` says which of its patterns each will match."""

    def __init__(self, product: ASGIApp) -> None:
        router = router_of(product)
        # An app with another kind of router is one opaque mount.
        self.app: ASGIApp = product if router else Router([Mount("/", product)])
        self.root_path = root_path_of(product)
        self.table = RouteTable(router or router_of(self.app) or Router(), self.root_path)
        self._product = product

    @cached_property
    def _document(self) -> Document:
        describe = next((layer.openapi for layer in layers(self._product) if hasattr(layer, "openapi")), None)
        return Document(describe() if callable(describe) else {})

    def signature(self, route: str) -> Signature | None:
        """None if the product's OpenAPI lacks the route."""
        found = self.table.routes()[route]
        return self._document.signature(found.method, found.pattern, found.slashes)

    def summary(self, route: str) -> Summary | None:
        return self._document.summary(*route.split(" ", 1))
