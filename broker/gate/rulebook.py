"""The rules, checked against the live routes."""

from collections.abc import Collection, Mapping

from starlette.types import Scope

from broker.config.files import PolicyError
from broker.core.model import did_you_mean
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule
from broker.gate.own import OwnRoutes
from broker.hosts.guard import route_path
from broker.hosts.host import Host
from broker.hosts.routes import HostRoute
from broker.hosts.table import Found


class Rulebook:
    """Raises PolicyError for a rule that could not be enforced as it is written."""

    def __init__(self, written: Mapping[str, Rule], host: Host, own: OwnRoutes) -> None:
        self._host, self._own = host, own
        built_in = {name: Rule(name, route.rule, "built in") for name, route in own.routes.items() if route.rule}
        self.rules = built_in | dict(written)
        self.routes: dict[str, HostRoute] = host.table.routes() | own.table.routes()
        for rule in written.values():
            self._check_route(rule)
        for rule in self.rules.values():
            self._check_keys(rule)

    def find(self, scope: Scope) -> tuple[Found | None, bool]:
        """The route that a request will match, and whether it is the broker's own."""
        path = self.path_of(scope)
        if self._own.serves(path):
            return self._own.table.find(scope), True
        return None if self._own.is_mcp(path) else self._host.table.find(scope), False

    def path_of(self, scope: Scope) -> str:
        return route_path({**scope, "root_path": self._host.root_path} if self._host.root_path else scope)

    def check_of(self, rule: Rule) -> str | None:
        """The read that gives the product's word on the rule's object."""
        same = self.rules.get(f"GET {rule.pattern}")
        return rule.spec.check or (same.route if same and not same.write and not same.spec.non_delegable else None)

    def abilities(self) -> frozenset[str]:
        return frozenset(("read", "write")).union(*(rule.needs for rule in self.rules.values()))

    def _check_route(self, rule: Rule) -> None:
        if rule.route not in self.routes:
            fix = did_you_mean(rule.route, self.routes) + self._host.advice(rule.pattern)
            raise PolicyError(rule.origin, f"no route {rule.route}{fix}")
        if rule.route in self._host.table.ambiguous():
            raise PolicyError(rule.origin, f"two routes are {rule.route}; give their parameters different names")
        own = self._own.routes.get(rule.route)
        if own.access != "actor" if own else (self._own.serves(rule.pattern) or self._own.is_mcp(rule.pattern)):
            raise PolicyError(rule.origin, f"the broker serves {rule.pattern} under its own rule; remove this one")

    def _check_keys(self, rule: Rule) -> None:
        spec, params = rule.spec, PLACEHOLDER.findall(rule.pattern)
        for_writes = {
            "verify": spec.verify,
            "repeatable": spec.repeatable,
            "check": spec.check and rule.route not in self._own.routes,
        }
        for key, value in for_writes.items():
            if value and not rule.write:
                raise PolicyError(rule.origin, f"`{key}` has no effect on a read; remove it, or set `base: write`")
        for name in (spec.accept and spec.accept.path) or ():
            if name not in params:
                raise PolicyError(rule.origin, f"`accept`: the path has no {{{name}}}{did_you_mean(name, params)}")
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
