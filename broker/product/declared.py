"""Divides what the router cannot see into, an opaque mount or a whole app, by patterns that are written down."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from starlette.routing import Router
from starlette.types import Scope

from broker.config.policy import setting_fault
from broker.config.product import PatternSpec, ProductSettings
from broker.core.model import METHODS, did_you_mean
from broker.product.guard import Hop
from broker.product.path_types import PathType
from broker.product.patterns import Pattern
from broker.product.routes import RouteInfo
from broker.product.table import RouteMatch, RouteTable

_METHODS = [method for method in METHODS if method != "HEAD"]


@dataclass(frozen=True)
class Declared:
    """One with no `method` is a shadow: it takes every method, and no rule can name it."""

    method: str | None
    pattern: Pattern
    spec: PatternSpec
    key: str = ""
    types: Mapping[str, Callable[[str], bool]] = field(default_factory=dict)
    """For a placeholder that has a type, whether a text is of it."""

    @cached_property
    def name(self) -> str:
        return f"{self.method} {self.pattern.name}"

    def take(self, path: str, hops: dict[int, Hop]) -> RouteMatch | None:
        """A mistyped value is refused, and no wider pattern is tried: the product may yet give it to this handler."""
        params = self.pattern.match_typed(path, self.types)
        return None if params is None or self.method is None else RouteMatch(self.name, params, hops)


def read_patterns(product: ProductSettings, folder: Path) -> list[Declared]:
    """Raises PolicyError unless every path has one pattern that is sure to take it."""
    declared: list[Declared] = []
    for key, spec in product.patterns.items():
        try:
            each = _declared(key, spec)
            for earlier in declared:
                _check_pair(earlier, each, ordered=product.ordered)
        except ValueError as error:
            raise setting_fault(folder, f"`{key}`: {error}", "product", "patterns", key) from None
        declared.append(each)
    return declared


def _declared(key: str, spec: PatternSpec) -> Declared:
    if spec.shadow:
        if spec.model_fields_set != {"shadow"} or not key.startswith("/"):
            raise ValueError("a shadow is a pattern alone, with no method, description or arguments")
        return Declared(None, Pattern(key), spec, key)
    method, _, pattern = key.partition(" ")
    if method.upper() not in _METHODS:
        raise ValueError(f"start with one of {', '.join(_METHODS)}, or write `shadow: true`")
    parsed, types = Pattern(pattern.strip()), {}
    for name, schema in (spec.arguments or {}).items():
        if name in parsed.kinds and schema.keys() - {"description", "in", "required"}:
            parameter = {"name": name, "in": "path", "style": schema.get("style"), "schema": schema}
            types[name] = PathType(name, [parameter], {}).admits
    return Declared(method.upper(), parsed, spec, key, types)


def _check_pair(earlier: Declared, later: Declared, *, ordered: bool) -> None:
    if earlier.method and later.method and earlier.method != later.method:
        return
    if later.method and earlier.name == later.name:
        raise ValueError(f"a rule could not tell it from `{earlier.key}`; give their placeholders different names")
    if not ordered and earlier.pattern.overlaps(later.pattern):
        fix = "write them in the order that the product tries them, and set `product.ordered: true`"
        raise ValueError(f"it overlaps `{earlier.key}`; {fix}")
    if earlier.pattern.covers(later.pattern):
        raise ValueError(f"`{earlier.key}` comes first and takes all of its paths; move it above that one")


class DeclaredTable(RouteTable):
    """In an opaque mount the declared patterns are tried, then those of the OpenAPI; the mount's own takes the rest."""

    def __init__(self, router: Router, root_path: str, declared: list[Declared]) -> None:
        super().__init__(router, root_path)
        self._declared = declared
        self._documented: list[Declared] = []
        self._seen: dict[str, RouteInfo] | None = None

    def document(self, operations: Iterable[Declared]) -> None:
        self._documented = list(operations)
        self._seen = None

    def routes(self) -> dict[str, RouteInfo]:
        if (live := super().routes()) is not self._seen:
            self._live = {name for name, route in live.items() if not route.opaque}
            self._mounts = tuple({route.pattern.removesuffix("{path}") for route in live.values() if route.opaque})
            twins = {(each.method, each.pattern.unnamed): each for each in self._documented}
            self._first = [
                _with_types_of(twins.get((each.method, each.pattern.unnamed)), each)
                for each in self._declared
                if each.method is None or self._divides(each)
            ]
            named = {each.name for each in self._first}
            self._then: dict[tuple[str | None, int], list[Declared]] = {}
            added = [each for each in self._documented if self._divides(each) and each.name not in named]
            for each in added:
                self._then.setdefault((each.method, each.pattern.text.count("/")), []).append(each)
            self._all = live | {
                each.name: RouteInfo(each.method, each.pattern.name, each.pattern.slashes)
                for each in (*self._first, *added)
                if each.method
            }
            self._seen = live
        return self._all

    def _divides(self, each: Declared) -> bool:
        return each.name not in self._live and each.pattern.name.startswith(self._mounts)

    def hides(self, pattern: str) -> bool:
        """Whether it lies in an opaque mount."""
        self.routes()
        return pattern.startswith(self._mounts)

    def check(self, folder: Path) -> None:
        routes = self.routes()
        for each in self._declared:
            if not self.hides(each.pattern.name) and each.name not in routes:
                cause = f"`{each.key}` is no route, and lies in no opaque mount{did_you_mean(each.name, routes)}"
                raise setting_fault(folder, cause, "product", "patterns", each.key)

    def find(self, scope: Scope) -> RouteMatch | None:
        found = super().find(scope)
        if found is None or not (self._declared or self._documented):
            return found
        self.routes()
        if found.route in self._live:
            return found
        method, path = found.route.partition(" ")[0], found.path
        depth = path.count("/")
        candidates = (*self._then.get((method, depth), ()), *self._then.get((None, depth), ()))
        matches = [each for each in candidates if each.pattern.match(path) is not None]
        for each in self._first:
            if each.method in (None, method) and each.pattern.match(path) is not None:
                if each.method is None:
                    return None
                # Declaring /users/{id} must not hand it the document's /users/me.
                if not (matches := [other for other in matches if _within(other.pattern, each.pattern)]):
                    return each.take(path, found.hops)
                break
        if matches:
            return _narrowest(matches, path, found.hops)
        # A declared `/{path}` takes the mount's name, and leaves it no rest.
        return found if self._all[found.route].opaque else None


def _with_types_of(documented: Declared | None, declared: Declared) -> Declared:
    """Declaring a path that the document has too keeps the document's types, except where `arguments` give others."""
    if documented is None:
        return declared
    names = dict(zip(documented.pattern.kinds, declared.pattern.kinds, strict=True))
    inherited = {names[name]: admits for name, admits in documented.types.items()}
    return replace(declared, types={**inherited, **declared.types})


def _narrowest(matches: list[Declared], path: str, hops: dict[int, Hop]) -> RouteMatch | None:
    """OpenAPI puts /users/me before /users/{id}. It gives no order where neither lies within the other."""
    best = [each for each in matches if all(other.pattern.covers(each.pattern) for other in matches)]
    return best[0].take(path, hops) if len(best) == 1 else None


def _within(inner: Pattern, outer: Pattern) -> bool:
    return outer.covers(inner) and not inner.covers(outer)
