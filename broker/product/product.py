"""Joins the product's app, its routes and its OpenAPI documents behind one object."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Scope

from broker.config.kept import kept
from broker.config.policy import setting_fault
from broker.config.product import ProductSettings
from broker.core.rules import Rule
from broker.openapi import Signature, Summary, Unsupported, declared
from broker.openapi.declarations import UNDECLARED, Declarations
from broker.product.declared import Declared, DeclaredTable, read_patterns
from broker.product.documents import Documents
from broker.product.router_internals import check_routers
from broker.product.routes import root_path_of, router_of
from broker.product.table import RouteTable
from broker.product.wsgi import as_asgi


class Product:
    """The broker hands requests to `app`, and asks `table` which route each of them will reach."""

    def __init__(
        self, app: ASGIApp, settings: ProductSettings | None = None, folder: Path = Path(), url: str | None = None
    ) -> None:
        # This comes first, because a library that has changed could make any reading of its routers fail obscurely.
        check_routers()
        settings = settings or ProductSettings()
        router = router_of(app)
        # An app of another framework is a mount, which is opaque unless the table can read that framework's router.
        self.app: ASGIApp = app if router else Router([Mount("/", as_asgi(app))])
        self.root_path = root_path_of(app)
        patterns = read_patterns(settings, folder)
        self.table = DeclaredTable(
            router or router_of(self.app) or Router(), self.root_path, patterns, is_remote=bool(settings.url)
        )
        # A document's paths start with the prefix under which the product is reached, which its routes do not have.
        if settings.url and urlsplit(settings.url).path:
            url = settings.url
        self.documents = Documents(app, folder, url, discover=settings.openapi is not False)
        self.openapi_routes = settings.openapi_routes
        self._folder = folder
        self._declared = {each.name: each for each in patterns if each.method}
        self._signatures = {
            name: self._signature(each) for name, each in self._declared.items() if each.spec.arguments is not None
        }
        self._operations: dict[str, list[Declared]] = {}
        for name in settings.openapi_files:
            try:
                self.describe(kept(f"document {folder / name}", (folder / name).read_bytes), name)
            except OSError as error:
                raise self.documents.fault(f"cannot read {folder / name}: {error.strerror}") from None

    def describe(self, openapi: bytes, source: str = "") -> None:
        """Takes the document that an entry of `product.openapi` gave, in place of any that it gave before."""
        self._operations[source] = self.documents.configure(openapi, source)
        self.table.document(each for operations in self._operations.values() for each in operations)

    def check(self, rules: Iterable[Rule]) -> None:
        """Raises PolicyError for a pattern that no request could reach, or if a listed route's OpenAPI fails."""
        self.table.check(self._folder)
        for rule in rules:
            if not rule.spec.non_delegable:
                # Looking a route up makes its app generate the document.
                list(self.documents.about(rule.pattern))

    def advice(self, pattern: str) -> str:
        """Returns a clause to add to the error that no route has this pattern."""
        if self.table.hides(pattern):
            return " (the broker cannot see this app's routes: declare it in `product.patterns`)"
        return ""

    def serves(self, scope: Scope) -> bool:
        """Whether the router has a route or a mount for a request, even if a shadow covers it."""
        return RouteTable.find(self.table, scope) is not None

    def signature(self, route: str) -> Signature | None:
        """Returns None if nothing describes the route. Raises Unsupported."""
        if route in self._signatures:
            return self._signatures[route]
        found = self.table.routes()[route]
        for document in self.documents.about(found.pattern):
            signature = document.signature(found.method, found.pattern, found.slashes)
            if signature:
                return signature
        return None

    def usable_signature(self, route: str) -> Signature | None:
        """As `signature`, but also None if the route's description cannot be used."""
        try:
            return self.signature(route)
        except Unsupported:
            return None

    def summary(self, route: str) -> Summary | None:
        """Returns the words that describe a route. A description in `product.patterns` replaces the document's."""
        summary = self._documented_summary(route)
        written = self._declared.get(route)
        if written is None:
            return summary
        if summary is None:
            summary = Summary(parameter_names=tuple(written.spec.arguments or ()))
        return replace(summary, description=written.spec.description or summary.description)

    def declarations(self, route: str) -> Declarations:
        method, _, pattern = route.partition(" ")
        for document in self.documents.about(pattern):
            declarations = document.declarations(method, pattern)
            if declarations:
                return declarations
        return UNDECLARED

    def _documented_summary(self, route: str) -> Summary | None:
        method, _, pattern = route.partition(" ")
        for document in self.documents.about(pattern):
            summary = document.summary(method, pattern)
            if summary:
                return summary
        return None

    def _signature(self, each: Declared) -> Signature:
        live = self.table.routes().get(each.name)
        slashes = live.slashes if live else each.pattern.slashes
        try:
            return declared(each.method or "", each.pattern.name, each.spec.arguments or {}, slashes)
        except Unsupported as reason:
            raise setting_fault(self._folder, f"`{each.key}`: {reason}", "product", "patterns", each.key) from None
