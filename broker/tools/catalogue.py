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
from broker.gate.impersonation import is_withheld, why_withheld
from broker.gate.rulebook import Rulebook
from broker.openapi import Signature, Unsupported, declared
from broker.openapi.styles import Parameter
from broker.product.product import Product
from broker.tools.curated import curated_tool
from broker.tools.generic import GenericTools
from broker.tools.rule_reads import leniency_under
from broker.tools.tool import Tool


class Catalogue:
    """Builds each tool once, and raises PolicyError for a tool that could not work.

    `builtin_signatures` describe the built-in routes. `ready` holds the tools that an extension has built itself.
    """

    def __init__(
        self,
        *,
        curated: Iterable[CuratedTool],
        settings: Settings,
        rulebook: Rulebook,
        product: Product,
        builtin: BuiltInRoutes,
        builtin_signatures: Mapping[str, Signature],
        ready: Iterable[Tool],
        source_names: Collection[str],
    ) -> None:
        self._settings = settings
        self._product = product
        self._builtin = builtin
        self._builtin_signatures = builtin_signatures
        self.rulebook = rulebook
        self.api_root = settings.api_root
        self.builtin_prefix = builtin.prefix
        self.summary = cache(product.summary)
        self.signature = cache(self._signature)
        self.generic = GenericTools(settings, rulebook, self._callable_signature)
        curated = list(curated)
        open_world = any(each.spec.open_world for each in curated) or any(map(self._leaves_product, rulebook.every()))
        generic = self.generic.tools(open_world=open_world)
        tools = {tool.name: tool for tool in (*generic, *ready)}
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
        """Returns None if nothing describes the route. Raises Unsupported if a tool could not call it."""
        if route in self._builtin.routes:
            signature = self._builtin_signatures.get(route)
        else:
            signature = self._product.signature(route)
        if signature is None:
            return None
        rule = self.rulebook.rules.get(route)
        if rule:
            signature = signature.accepting(rule.spec.accept)
        leniency = leniency_under(rule) if rule else None
        # Nothing but its schema need check the arguments of a built-in route.
        if leniency and route not in self._builtin.routes:
            signature = signature.lenient(leniency)
        return self._apply_header_settings(signature, route)

    def _callable_signature(self, route: str) -> Signature | None:
        try:
            return self.signature(route)
        except Unsupported as reason:
            raise BadArguments(f"{route} cannot be called by a tool: {reason}") from None

    def _apply_header_settings(self, signature: Signature, route: str) -> Signature:
        """Removes the arguments that would carry a credential, and adds those of `headers.request`."""
        if route in self._builtin.routes and not self._builtin.routes[route].has_steps:
            return signature
        credentials = self._settings.identity.credentials
        signature = signature.without(credentials.headers, credentials.cookies, credentials.query)
        withheld = self._withheld(signature, route).values()
        if withheld:
            places = ("header", "cookie", "query")
            names = ([each.name for each in withheld if each.location == place] for place in places)
            signature = signature.without(*names)
        return signature.with_headers(self._settings.headers.request)

    def _withheld(self, signature: Signature, route: str) -> dict[str, Parameter]:
        """Returns the arguments that would have the product act as someone else, which the gate refuses."""
        if route in self._builtin.routes:
            return {}
        declarations = self._product.declarations(route)
        rule = self.rulebook.rules.get(route)
        return {
            name: each.target
            for name, each in signature.arguments.items()
            if each.target.location in ("header", "cookie", "query")
            and is_withheld(each.target.location, each.target.name, declarations, rule, self._settings)
        }

    def _check_not_withheld(self, curated: CuratedTool, signature: Signature | None, route: str) -> None:
        named = (*(curated.spec.arguments or ()), *curated.spec.fixed)
        if not named or signature is None:
            return
        withheld = self._withheld(signature, route)
        for name in named:
            if name in withheld:
                raise Unsupported(why_withheld(withheld[name].location, withheld[name].name))

    def _tool(self, curated: CuratedTool) -> Tool:
        rule = self._rule(curated)
        builtin = self._builtin.routes.get(rule.route)
        try:
            signature = self._signature_of_tool(curated, rule)
            return curated_tool(
                curated,
                rule,
                self.rulebook,
                signature,
                summary=None if builtin else self.summary(rule.route),
                has_steps=builtin is not None and builtin.has_steps,
                open_world=self._leaves_product(rule),
            )
        except Unsupported as reason:
            raise PolicyError(curated.origin, f"`{curated.name}`: {reason}") from None

    def _leaves_product(self, rule: Rule) -> bool:
        """Whether the route runs a Python tool or an upstream's, either of which may reach anything."""
        return rule.pattern.startswith(f"{self.builtin_prefix}/tools/")

    def _signature_of_tool(self, curated: CuratedTool, rule: Rule) -> Signature:
        """Uses the schemas that the tool declares, or else the route's OpenAPI, or else the path's parameters alone."""
        arguments = curated.spec.arguments
        if not isinstance(arguments, dict):
            signature = self.signature(rule.route)
            if signature is not None:
                if rule.route not in self._builtin.routes:
                    self._check_not_withheld(curated, self._product.signature(rule.route), rule.route)
                return signature
            fixed_outside_path = curated.spec.fixed.keys() - PLACEHOLDER.findall(rule.pattern)
            if arguments or fixed_outside_path:
                raise Unsupported("the app's OpenAPI lacks this route; declare `arguments` as a mapping of schemas")
            arguments = {}
        route = self.rulebook.routes[rule.route]
        signature = declared(route.method, route.pattern, arguments, route.slashes).accepting(rule.spec.accept)
        self._check_not_withheld(curated, signature, rule.route)
        return self._apply_header_settings(signature, rule.route)

    def _rule(self, curated: CuratedTool) -> Rule:
        route = curated.spec.route
        routes = self.rulebook.routes
        if route not in routes:
            raise PolicyError(curated.origin, f"no route {route}{did_you_mean(route, routes)}")
        rule = self.rulebook.rules.get(route)
        if rule is None:
            raise PolicyError(curated.origin, f"`{curated.name}` could never run; give {route} a rule in routes.yaml")
        return rule
