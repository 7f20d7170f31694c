"""Every tool that is offered, checked against the rules and the routes."""

from collections.abc import Iterable, Mapping
from functools import cache

from broker.config.files import PolicyError
from broker.config.settings import Settings
from broker.config.tools import CuratedTool
from broker.core.actor import Actor
from broker.core.model import did_you_mean
from broker.core.outcome import BadArguments
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule, decide
from broker.gate.builtin_routes import BuiltInRoutes
from broker.gate.rulebook import Rulebook
from broker.openapi import Signature, Unsupported, declared
from broker.product.product import Product
from broker.tools.curated import curated_tool
from broker.tools.generic import GenericTools
from broker.tools.tool import Tool


class Catalogue:
    """`own_signatures` are those of the broker's own routes. Raises PolicyError for a tool that could not work."""

    def __init__(
        self,
        curated: Iterable[CuratedTool],
        settings: Settings,
        rulebook: Rulebook,
        product: Product,
        own: BuiltInRoutes,
        own_signatures: Mapping[str, Signature],
        ready: Iterable[Tool],
    ) -> None:
        self._settings, self._product, self._own, self._own_signatures = settings, product, own, own_signatures
        self.rulebook = rulebook
        self.signature = cache(self._signature)
        self.generic = GenericTools(settings, rulebook, self._callable_signature)
        tools = {tool.name: tool for tool in (*self.generic.tools(), *ready)}
        for each in curated:
            if each.name in tools:
                raise PolicyError(each.origin, f"there is a tool named `{each.name}` already; rename this one")
            if "__" in each.name and (source := each.name.partition("__")[0]) in settings.upstreams:
                raise PolicyError(
                    each.origin, f"names that start with `{source}__` are that upstream's; rename this one"
                )
            tools[each.name] = self._tool(each)
        self.tools = dict(sorted(tools.items()))
        self._personal = any(tool.rule and tool.rule.subjects is not None for tool in tools.values())

    def view(self, actor: Actor) -> tuple[object, ...]:
        """Two actors with the same view are shown the same tools."""
        return actor.abilities, actor.delegated, self._personal and actor.subject

    def shown_to(self, actor: Actor) -> list[Tool]:
        return [tool for tool in self.tools.values() if not (tool.rule and decide(tool.rule.route, tool.rule, actor))]

    def _signature(self, route: str) -> Signature | None:
        """None if nothing describes the route. Raises Unsupported."""
        signature = self._own_signatures.get(route) if route in self._own.routes else self._product.signature(route)
        return signature and self._fitted(signature, route)

    def _callable_signature(self, route: str) -> Signature | None:
        try:
            return self.signature(route)
        except Unsupported as reason:
            raise BadArguments(f"{route} cannot be called by a tool: {reason}") from None

    def _fitted(self, signature: Signature, route: str) -> Signature:
        if route in self._own.routes and not self._own.routes[route].has_steps:
            return signature
        places = self._settings.identity.credentials
        signature = signature.without(places.headers, places.cookies, places.query)
        return signature.with_headers(self._settings.headers.request)

    def _tool(self, curated: CuratedTool) -> Tool:
        rule, arguments = self._rule(curated), curated.spec.arguments
        route, own = self.rulebook.routes[rule.route], self._own.routes.get(rule.route)
        try:
            signature = None if isinstance(arguments, dict) else self.signature(rule.route)
            if signature is None:
                if not isinstance(arguments, dict) and (arguments or curated.spec.fixed.keys() - _params(rule)):
                    raise Unsupported("the app's OpenAPI lacks this route; declare `arguments` as a mapping of schemas")
                written = arguments if isinstance(arguments, dict) else {}
                signature = self._fitted(declared(route.method, route.pattern, written, route.slashes), rule.route)
            summary = None if own else self._product.summary(rule.route)
            return curated_tool(curated, rule, signature, summary, has_steps=bool(own and own.has_steps))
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
