"""The named and generic tools of one policy, checked against its rules and the routes."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from broker.config.files import PolicyError
from broker.config.settings import Settings
from broker.config.tools import CuratedTool
from broker.core.model import did_you_mean
from broker.core.outcome import BadArguments
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule
from broker.gate.builtin_routes import BuiltInRoutes
from broker.gate.rulebook import Rulebook
from broker.openapi import Signature, Unsupported, declared
from broker.product.product import Product
from broker.tools.curated import curated_tool
from broker.tools.generic import GenericTools
from broker.tools.tool import Tool


class Catalogue:
    """`builtin_signatures` are those of the broker's own routes. Raises PolicyError for a tool that could not work."""

    def __init__(
        self,
        curated: Iterable[CuratedTool],
        settings: Settings,
        rulebook: Rulebook,
        product: Product,
        builtin: BuiltInRoutes,
        builtin_signatures: Mapping[str, Signature],
        ready: Iterable[Tool],
        source_names: Collection[str],
    ) -> None:
        self._settings, self._product, self._builtin, self._builtin_signatures = (
            settings,
            product,
            builtin,
            builtin_signatures,
        )
        self.rulebook, self.api_root, self.builtin_prefix = rulebook, settings.api_root, builtin.prefix
        self.summary = product.summary
        self.signature = cache(self._signature)
        self.generic = GenericTools(settings, rulebook, self._callable_signature)
        tools = {tool.name: tool for tool in (*self.generic.tools(), *ready)}
        for each in curated:
            if each.name in tools:
                raise PolicyError(each.origin, f"there is a tool named `{each.name}` already; rename this one")
            source, separator, _ = each.name.partition("__")
            if separator and source in source_names:
                raise PolicyError(
                    each.origin, f"names that start with `{source}__` are that upstream's; rename this one"
                )
            tools[each.name] = self._tool(each)
        self.tools = dict(sorted(tools.items()))

    def _signature(self, route: str) -> Signature | None:
        """None if nothing describes the route. Raises Unsupported."""
        signature = (
            self._builtin_signatures.get(route) if route in self._builtin.routes else self._product.signature(route)
        )
        return signature and self._fitted(signature, route)

    def _callable_signature(self, route: str) -> Signature | None:
        try:
            return self.signature(route)
        except Unsupported as reason:
            raise BadArguments(f"{route} cannot be called by a tool: {reason}") from None

    def _fitted(self, signature: Signature, route: str) -> Signature:
        if route in self._builtin.routes and not self._builtin.routes[route].has_steps:
            return signature
        places = self._settings.identity.credentials
        signature = signature.without(places.headers, places.cookies, places.query)
        return signature.with_headers(self._settings.headers.request)

    def _tool(self, curated: CuratedTool) -> Tool:
        rule, arguments = self._rule(curated), curated.spec.arguments
        route, builtin = self.rulebook.routes[rule.route], self._builtin.routes.get(rule.route)
        try:
            signature = None if isinstance(arguments, dict) else self.signature(rule.route)
            if signature is None:
                if not isinstance(arguments, dict) and (arguments or curated.spec.fixed.keys() - _params(rule)):
                    raise Unsupported("the app's OpenAPI lacks this route; declare `arguments` as a mapping of schemas")
                written = arguments if isinstance(arguments, dict) else {}
                signature = self._fitted(declared(route.method, route.pattern, written, route.slashes), rule.route)
            summary = None if builtin else self._product.summary(rule.route)
            return curated_tool(curated, rule, signature, summary, has_steps=bool(builtin and builtin.has_steps))
        except Unsupported as reason:
            raise PolicyError(curated.origin, f"`{curated.name}`: {reason}") from None

    def _rule(self, curated: CuratedTool) -> Rule:
        route, routes = curated.spec.route, self.rulebook.routes
        if route not in routes:
            raise PolicyError(curated.origin, f"no route {route}{did_you_mean(route, routes)}")
        rule = self.rulebook.rules.get(route)
        if rule is None:
            raise PolicyError(curated.origin, f"`{curated.name}` could never run; give {route} a rule in routes.yaml")
        return rule


def _params(rule: Rule) -> list[str]:
    return PLACEHOLDER.findall(rule.pattern)
