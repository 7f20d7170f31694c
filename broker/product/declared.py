"""Divides an app whose routes the broker cannot read, whole or mounted, into routes by written patterns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from starlette.routing import Router
from starlette.types import Scope

from broker.config.policy import setting_fault
from broker.config.product import PatternSpec, ProductSettings
from broker.core.model import did_you_mean
from broker.product.guard import Hop
from broker.product.path_types import PathType
from broker.product.patterns import Pattern, without_case
from broker.product.routers.interface import METHODS_BUT_HEAD
from broker.product.routes import RouteInfo
from broker.product.segment_tree import SegmentTree
from broker.product.table import RouteMatch, RouteTable


@dataclass(frozen=True)
class Declared:
    """A pattern from `product.patterns` or from an OpenAPI document.

    One with no `method` is a shadow: it takes every method, and no rule can name it.
    """

    method: str | None
    pattern: Pattern
    spec: PatternSpec
    key: str = ""
    types: Mapping[str, Callable[[str], bool]] = field(default_factory=dict)
    """For each placeholder that has a type, a function that says whether a text is of that type."""

    @cached_property
    def name(self) -> str:
        return f"{self.method} {self.pattern.name}"

    @property
    def is_written(self) -> bool:
        """Whether it is from `product.patterns`."""
        return bool(self.key)

    def take(self, path: str, hops: dict[int, Hop]) -> RouteMatch | None:
        """Returns None for a value of the wrong type.

        No wider pattern is tried then, because the product may still give the request to this route's handler.
        """
        params = self.pattern.match_typed(path, self.types)
        if params is None or self.method is None:
            return None
        return RouteMatch(self.name, params, hops)


def read_patterns(product: ProductSettings, folder: Path) -> list[Declared]:
    """Raises PolicyError for a malformed pattern, or if it is not certain which of two patterns takes a path."""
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
    if method.upper() not in METHODS_BUT_HEAD:
        raise ValueError(f"start with one of {', '.join(METHODS_BUT_HEAD)}, or write `shadow: true`")
    parsed = Pattern(pattern.strip())
    types = {}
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
    """A route table that divides its opaque mounts.

    It tries the declared patterns first, and then those of the OpenAPI document. The mount's pattern takes the rest,
    unless the product `is_remote`: there, a path that no pattern takes has no route.
    """

    def __init__(self, router: Router, root_path: str, declared: list[Declared], *, is_remote: bool = False) -> None:
        super().__init__(router, root_path)
        self._is_remote = is_remote
        self._declared = declared
        self._documented: list[Declared] = []
        self._indexed_for: dict[str, RouteInfo] | None = None
        if is_remote:
            # Reading the router installs its guard, which answers for a product that cannot be reached.
            self.routes()

    def document(self, operations: Iterable[Declared]) -> None:
        self._documented = list(operations)
        self._indexed_for = None

    def routes(self) -> dict[str, RouteInfo]:
        live = super().routes()
        if live is not self._indexed_for:
            self._index_patterns(live)
            self._indexed_for = live
        return self._all

    def _index_patterns(self, live: dict[str, RouteInfo]) -> None:
        """Works out which patterns apply, given the routes that the router has now."""
        self._live = {name for name, route in live.items() if not route.opaque}
        self._mounts = tuple({route.pattern.removesuffix("{path}") for route in live.values() if route.opaque})

        documented_by_path = {(each.method, each.pattern.unnamed): each for each in self._documented}
        written: list[Declared] = []
        for each in self._declared:
            if each.method is None or self._divides(each):
                documented = documented_by_path.get((each.method, each.pattern.unnamed))
                written.append(_with_types_of(documented, each))

        declared_names = {each.name for each in written}
        added = [each for each in self._documented if self._divides(each) and each.name not in declared_names]
        self._in_use = written + added
        self._tree = SegmentTree(each.pattern.caseless.segments for each in self._in_use)
        self._by_name = {each.name: each for each in self._in_use}
        self._beneath = {each.name: list(_beneath(each, added)) for each in written if each.pattern.slashes}

        routes = {} if self._is_remote else dict(live)
        for each in self._in_use:
            if each.method:
                routes[each.name] = RouteInfo(each.method, each.pattern.name, each.pattern.slashes)
        self._all = routes

    def _divides(self, each: Declared) -> bool:
        return each.name not in self._live and each.pattern.name.startswith(self._mounts)

    def hides(self, pattern: str) -> bool:
        """Whether the pattern lies in an opaque mount."""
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
        if found is None or not (self._declared or self._documented or self._is_remote):
            return found
        routes = self.routes()
        if found.route in self._live:
            return found
        path = found.path
        method = found.route.partition(" ")[0]
        matches = [each for each in self._candidates(method, path) if each.pattern.match(path) is not None]
        if not matches:
            # A declared `/{path}` has the same name as the mount and replaces it, so nothing is left to take the rest.
            mount = routes.get(found.route)
            return found if mount and mount.opaque else None
        first = matches[0]
        if not first.is_written:
            return _narrowest(matches, path, found.hops)
        if first.method is None:
            return None
        # Declaring /users/{id} must not hand it the document's /users/me.
        narrower = [each for each in matches if not each.is_written and _within(each.pattern, first.pattern)]
        if narrower:
            return _narrowest(narrower, path, found.hops)
        if any(pattern.match(path) is not None for pattern in self._beneath.get(first.name, ())):
            return None
        return first.take(path, found.hops)

    def rival_of(self, route: str, path: str) -> str | None:
        """Returns another route that a router which ignores case might choose for `path`, in place of `route`."""
        chosen = self._by_name[route]
        caseless = without_case(path)
        for each in self._candidates(chosen.method, path):
            if each is chosen or each.pattern.caseless.match(caseless) is None:
                continue
            if not self._comes_before(chosen, each):
                return each.name if each.method else each.pattern.name
        for pattern in self._beneath.get(route, ()):
            if pattern.caseless.match(caseless) is not None:
                return f"{chosen.method} {pattern.name}"
        return None

    def _comes_before(self, chosen: Declared, other: Declared) -> bool:
        """Written patterns are in the product's own order. Of any others, the narrower is taken to be first."""
        if chosen.is_written and other.is_written and chosen.pattern.overlaps(other.pattern):
            return self._in_use.index(chosen) < self._in_use.index(other)
        return _within(chosen.pattern.caseless, other.pattern.caseless)

    def _candidates(self, method: str | None, path: str) -> list[Declared]:
        """Returns the patterns that might take a request in any case, with the written ones first and in order."""
        nearby = (self._in_use[position] for position in self._tree.candidates(without_case(path)))
        return [each for each in nearby if each.method in (None, method)]


def _with_types_of(documented: Declared | None, declared: Declared) -> Declared:
    """A declared path that is also in the document keeps the document's types, unless its `arguments` give others."""
    if documented is None:
        return declared
    names = dict(zip(documented.pattern.kinds, declared.pattern.kinds, strict=True))
    inherited = {names[name]: admits for name, admits in documented.types.items()}
    return replace(declared, types={**inherited, **declared.types})


def _beneath(spanning: Declared, documented: list[Declared]) -> Iterator[Pattern]:
    """Yields the documented routes that go on after a `{name:path}`, as they are if it spans segments in them too.

    A document cannot say whether it does. So /files/a/b/meta may be a file, or the `meta` of one.
    """
    start, _, last = spanning.pattern.text.rpartition("/")
    if not last.endswith(":path}"):
        return
    depth = start.count("/") + 1
    for each in documented:
        segments = each.pattern.text.split("/")
        is_below = each.pattern.unnamed.startswith(spanning.pattern.unnamed + "/")
        if is_below and each.method in (None, spanning.method):
            segments[depth] = segments[depth].removesuffix("}").partition(":")[0] + ":path}"
            yield Pattern("/".join(segments))


def _narrowest(matches: list[Declared], path: str, hops: dict[int, Hop]) -> RouteMatch | None:
    """OpenAPI puts /users/me before /users/{id}. It gives no order where neither lies within the other."""
    best = matches
    if len(matches) > 1:
        best = [each for each in matches if all(other.pattern.covers(each.pattern) for other in matches)]
    return best[0].take(path, hops) if len(best) == 1 else None


def _within(inner: Pattern, outer: Pattern) -> bool:
    return outer.covers(inner) and not inner.covers(outer)
