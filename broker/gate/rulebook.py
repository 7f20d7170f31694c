"""The rules, checked against the live routes."""

import re
from collections.abc import Collection, Mapping

from starlette.types import Scope

from broker.config.files import PolicyError
from broker.core.model import did_you_mean
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule
from broker.gate.builtin_routes import BuiltInRoutes
from broker.gate.collisions import check_collisions
from broker.product.guard import route_path
from broker.product.product import Product
from broker.product.routes import RouteInfo
from broker.product.table import RouteMatch


class Rulebook:
    """Raises PolicyError for a rule that could not be enforced as it is written, or a route that we would hide."""

    def __init__(self, written: Mapping[str, Rule], product: Product, own: BuiltInRoutes) -> None:
        check_collisions(product, own)
        self._product, self._own = product, own
        built_in = {name: Rule(name, route.rule, "built in") for name, route in own.routes.items() if route.rule}
        self.upstream: dict[str, dict[str, Rule]] = {
            name.removeprefix("POST ").removesuffix("/{name}"): {} for name, route in own.routes.items() if route.bind
        }
        """By each source's path, the rules for its tools by name. They are not among `rules`, and may lie dormant."""
        written = {route: rule for route, rule in written.items() if not self._take_upstream(rule)}
        self.rules = built_in | written
        self.routes: dict[str, RouteInfo] = product.table.routes() | own.table.routes()
        for rule in written.values():
            self._check_route(rule)
        for rule in self.every():
            self._check_keys(rule)

    def rule_for(self, found: RouteMatch) -> Rule | None:
        own = self._own.routes.get(found.route)
        if own and own.bind:
            return self.rule_of(found.route.removesuffix("{name}") + found.params["name"])
        return self.rules.get(found.route)

    def rule_of(self, route: str) -> Rule | None:
        """For an upstream tool, its own rule, or else that of its whole source."""
        rules, name = self._source_of(route)
        return self.rules.get(route) if rules is None else rules.get(name) or rules.get("*")

    def find(self, scope: Scope) -> tuple[RouteMatch | None, bool]:
        """The route that a request will match, and whether it is the broker's own."""
        path = self.path_of(scope)
        if self._own.serves(path):
            return self._own.table.find(scope), True
        return None if self._own.is_mcp(path) else self._product.table.find(scope), False

    def path_of(self, scope: Scope) -> str:
        return route_path({**scope, "root_path": self._product.root_path} if self._product.root_path else scope)

    def check_of(self, rule: Rule) -> str | None:
        """The read that gives the product's word on the rule's object."""
        same = self.rules.get(f"GET {rule.pattern}")
        return rule.spec.check or (same.route if same and not same.write and not same.spec.non_delegable else None)

    def abilities(self) -> frozenset[str]:
        return frozenset(("read", "write")).union(*(rule.needs for rule in self.every()))

    def every(self) -> list[Rule]:
        """Those for upstream tools too."""
        return [*self.rules.values(), *(rule for rules in self.upstream.values() for rule in rules.values())]

    def _source_of(self, route: str) -> tuple[dict[str, Rule] | None, str]:
        tools = f"{self._own.prefix}/tools/"
        source, _, name = route.removeprefix(f"POST {tools}").partition("/")
        return self.upstream.get(tools + source), name

    def _take_upstream(self, rule: Rule) -> bool:
        (rules, name), spec = self._source_of(rule.route), rule.spec
        if spec.pin and (rules is None or name == "*"):
            raise PolicyError(rule.origin, "`pin` is for a rule that names one upstream tool")
        if rules is None:
            return False
        if not re.fullmatch(r"\*|[^{}*]+", name):
            raise PolicyError(rule.origin, "end the route with a tool's name, or with * alone for the whole source")
        if not (spec.check or spec.subjects is not None or spec.non_delegable):
            raise PolicyError(rule.origin, "no handler decides who may call an upstream; add a `check` or `subjects`")
        rules[name] = rule
        return True

    def _check_route(self, rule: Rule) -> None:
        if rule.route not in self.routes:
            fix = did_you_mean(rule.route, self.routes) + self._product.advice(rule.pattern)
            raise PolicyError(rule.origin, f"no route {rule.route}{fix}")
        if rule.route in self._product.table.ambiguous():
            raise PolicyError(rule.origin, f"two routes are {rule.route}; give their parameters different names")
        own = self._own.routes.get(rule.route)
        if own.access != "actor" if own else (self._own.serves(rule.pattern) or self._own.is_mcp(rule.pattern)):
            raise PolicyError(rule.origin, f"the broker serves {rule.pattern} under its own rule; remove this one")

    def _check_keys(self, rule: Rule) -> None:
        spec, params = rule.spec, PLACEHOLDER.findall(rule.pattern)
        upstream = self._source_of(rule.route)[0] is not None
        for_writes = {
            "verify": spec.verify,
            "repeatable": spec.repeatable,
            "check": spec.check and rule.route not in self._own.routes and not upstream,
        }
        for key, value in for_writes.items():
            if value and not rule.write:
                raise PolicyError(rule.origin, f"`{key}` has no effect on a read; remove it, or set `base: write`")
        for name in (spec.accept and spec.accept.path) or ():
            if name not in params:
                raise PolicyError(rule.origin, f"`accept`: the path has no {{{name}}}{did_you_mean(name, params)}")
        if upstream:
            # These come from the tool's arguments, which are not known before it is discovered.
            params = PLACEHOLDER.findall(" ".join(spec.reads))
        if spec.check:
            self._check_read(rule, "check", spec.check, params)
        if spec.approval and spec.approval.terms:
            self._check_read(rule, "terms", spec.approval.terms, params)
        if spec.verify:
            self._check_read(rule, "verify", spec.verify.route, [*params, *spec.verify.params])

    def _check_read(self, rule: Rule, key: str, route: str, known: Collection[str]) -> None:
        read = self.rules.get(route)
        if read is None:
            fix = "; give it a rule" if route in self.routes else did_you_mean(route, self.rules)
            raise PolicyError(rule.origin, f"`{key}` names {route}, which is not listed{fix}")
        if read.write or read.spec.non_delegable:
            raise PolicyError(rule.origin, f"`{key}` must be a delegable read; if {route} is one, set `base: read`")
        for name in PLACEHOLDER.findall(read.pattern):
            if name not in known:
                raise PolicyError(rule.origin, f"`{key}` needs {{{name}}}, which {rule.route} does not have")
