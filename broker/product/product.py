"""The product as the broker sees it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Scope

from broker.config.policy import setting_fault
from broker.config.product import ProductSettings
from broker.core.rules import Rule
from broker.openapi import OpenApiDocument, Signature, Summary, Unsupported, declared
from broker.openapi.declarations import UNDECLARED, Declarations
from broker.product.declared import Declared, DeclaredTable, read_patterns
from broker.product.documents import Documents
from broker.product.routes import root_path_of, router_of
from broker.product.table import RouteTable


class Product:
    """`app` is what requests are handed to; `table` says which of its patterns each will match."""

    def __init__(
        self, app: ASGIApp, settings: ProductSettings | None = None, folder: Path = Path(), url: str | None = None
    ) -> None:
        settings, router = settings or ProductSettings(), router_of(app)
        # An app with another kind of router is one opaque mount.
        self.app: ASGIApp = app if router else Router([Mount("/", app)])
        self.root_path = root_path_of(app)
        patterns = read_patterns(settings, folder)
        self.table = DeclaredTable(router or router_of(self.app) or Router(), self.root_path, patterns)
        self.documents = Documents(app, folder, url, discover=settings.openapi is not False)
        self.openapi_route, self._folder = settings.openapi_route, folder
        self._declared = {each.name: each for each in patterns if each.method}
        self._signatures = {
            name: self._signature(each) for name, each in self._declared.items() if each.spec.arguments is not None
        }
        if file := settings.openapi_file(folder):
            try:
                self.describe(file.read_bytes())
            except OSError as error:
                raise self.documents.fault(f"cannot read {file}: {error.strerror}") from None

    def describe(self, openapi: bytes) -> None:
        self.table.document(self.documents.configure(openapi))

    def check(self, rules: Iterable[Rule]) -> None:
        """Raises PolicyError for a pattern that no request could reach, or a listed route's OpenAPI that fails."""
        self.table.check(self._folder)
        for rule in rules:
            if not rule.spec.non_delegable:
                list(self.documents.about(rule.pattern))

    def advice(self, pattern: str) -> str:
        """A clause for the error that no route has this pattern."""
        hidden = self.table.hides(pattern)
        return " (the broker cannot see this app's routes: declare it in `product.patterns`)" if hidden else ""

    def serves(self, scope: Scope) -> bool:
        """Whether the router hands a request to anything, be that shadowed or not."""
        return RouteTable.find(self.table, scope) is not None

    def signature(self, route: str) -> Signature | None:
        """None if nothing describes the route. Raises Unsupported."""
        if route in self._signatures:
            return self._signatures[route]
        found = self.table.routes()[route]
        signatures = (each.signature(found.method, found.pattern, found.slashes) for each in self._about(route))
        return next(filter(None, signatures), None)

    def summary(self, route: str) -> Summary | None:
        summary = next(filter(None, (each.summary(*route.split(" ", 1)) for each in self._about(route))), None)
        if (written := self._declared.get(route)) is None:
            return summary
        summary = summary or Summary("", "", "", (), False, tuple(written.spec.arguments or ()), ())
        return replace(summary, description=written.spec.description or summary.description)

    def declarations(self, route: str) -> Declarations:
        found = (each.declarations(*route.split(" ", 1)) for each in self._about(route))
        return next(filter(None, found), UNDECLARED)

    def _about(self, route: str) -> Iterable[OpenApiDocument]:
        return self.documents.about(route.partition(" ")[2])

    def _signature(self, each: Declared) -> Signature:
        live = self.table.routes().get(each.name)
        slashes = live.slashes if live else each.pattern.slashes
        try:
            return declared(each.method or "", each.pattern.name, each.spec.arguments or {}, slashes)
        except Unsupported as reason:
            raise setting_fault(self._folder, f"`{each.key}`: {reason}", "product", "patterns", each.key) from None
