"""Asks the live router which pattern a request will match."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from starlette.routing import Match, Router
from starlette.types import Scope

from broker.core.request import MAX_PATH_CHARS
from broker.product.guard import Turn, guard, route_path
from broker.product.routes import RouteInfo, RouterEntry, list_router, root_path_of


@dataclass(slots=True)
class RouteMatch:
    """`route` is `METHOD /pattern`. `turns` holds what each router on the way will do, by its id."""

    route: str
    params: dict[str, str]
    turns: dict[int, Turn]

    @property
    def path(self) -> str:
        """From the app's root."""
        return next(iter(self.turns.values()))[0]


@dataclass(slots=True)
class _SegmentNode:
    children: dict[str, "_SegmentNode"] = field(default_factory=dict)
    here: list[int] = field(default_factory=list)
    below: list[int] = field(default_factory=list)


class _RouterIndex:
    """One router's entries. The tree only narrows who is asked; each route's own `matches` decides."""

    def __init__(self, router: Router, routers: list[Router], root_path: str = "") -> None:
        guard(router)
        listing = list_router(router)
        routers += listing.routers
        self.router, self.entries, self.root_path = router, listing.entries, root_path
        self.inner = {
            position: _RouterIndex(entry.inner, routers, root_path_of(entry.matcher.app))
            for position, entry in enumerate(self.entries)
            if entry.inner is not None
        }
        self.tree = _SegmentNode()
        for position, entry in enumerate(self.entries):
            self._add(position, entry.segments or ["**"])

    def _add(self, position: int, segments: list[str]) -> None:
        node = self.tree
        for segment in segments:
            if segment == "**":
                node.below.append(position)
                return
            node = node.children.setdefault(segment, _SegmentNode())
        node.here.append(position)

    def _candidates(self, path: str) -> list[int]:
        positions: list[int] = []
        nodes = [self.tree]
        for segment in path.split("/"):
            deeper = []
            for node in nodes:
                positions += node.below
                if child := node.children.get(segment):
                    deeper.append(child)
                if segment != "*" and (child := node.children.get("*")):
                    deeper.append(child)
            nodes = deeper
        for node in nodes:
            positions += node.here
            positions += node.below
        return sorted(positions)

    def _matches(self, scope: Scope, path: str) -> Iterator[tuple[int, RouterEntry, Scope]]:
        for position in self._candidates(path):
            entry = self.entries[position]
            if entry.backtracking and not entry.backtracking.is_quick(path):
                # To pass over this route would hand its path to a later one, so no route takes it.
                raise ValueError("the route would take too long to match this path")
            match, child = entry.matcher.matches(scope)
            if match is Match.FULL and (entry.include is None or entry.include.matches(dict(scope))[0] is Match.FULL):
                yield position, entry, child

    def find(self, scope: Scope, prefix: str, turns: dict[int, Turn]) -> RouteMatch | None:
        if self.root_path:
            scope = {**scope, "root_path": self.root_path}
        path = route_path(scope)
        matches = self._matches(scope, path)
        position, entry, child = next(matches, (0, None, {}))
        if entry is None:
            # FastAPI gives HEAD to a GET handler when nothing else takes it.
            return self.find({**scope, "method": "GET"}, prefix, turns) if scope["method"] == "HEAD" else None
        # Behind a router that matches in its own way, only a path with one possible route is certain.
        if not entry.pattern or (entry.include is not None and next(matches, None)):
            return None
        turns[id(self.router)] = path, entry.top
        if entry.inner is not None:
            return self.inner[position].find({**scope, **child}, prefix + entry.pattern.removesuffix("/{path}"), turns)
        params: dict[str, Any] = child.get("path_params", {})
        if entry.mount:
            params = {**params, "path": route_path({**scope, **child}).removeprefix("/")}
        method = "GET" if scope["method"] == "HEAD" and "GET" in entry.methods else scope["method"]
        return RouteMatch(
            f"{method} {prefix}{entry.pattern}", {name: str(value) for name, value in params.items()}, turns
        )

    def routes(self, prefix: str) -> Iterator[RouteInfo]:
        for position, entry in enumerate(self.entries):
            if entry.inner is not None:
                yield from self.inner[position].routes(prefix + entry.pattern.removesuffix("/{path}"))
            elif entry.pattern:
                for method in entry.methods:
                    yield RouteInfo(method, prefix + entry.pattern, entry.slashes, opaque=entry.mount)


class RouteTable:
    """Follows the router: a route that is added, removed or moved counts from the next request."""

    def __init__(self, router: Router, root_path: str = "") -> None:
        self._router, self._root_path = router, root_path
        self._routers: list[Router] = [router]
        self._lists: list[list[Any]] = []

    def _refresh(self) -> None:
        if [router.routes for router in self._routers] == self._lists:
            return
        routers: list[Router] = []
        self._index = _RouterIndex(self._router, routers, self._root_path)
        listed = list(self._index.routes(""))
        self._routes = {route.name: route for route in listed}
        self._ambiguous = frozenset(name for name, count in Counter(r.name for r in listed).items() if count > 1)
        self._routers, self._lists = routers, [list(router.routes) for router in routers]

    def routes(self) -> dict[str, RouteInfo]:
        self._refresh()
        return self._routes

    def ambiguous(self) -> frozenset[str]:
        """Names that two routes share, so that a rule could not tell them apart."""
        self._refresh()
        return self._ambiguous

    def find(self, scope: Scope) -> RouteMatch | None:
        if len(scope["path"]) > MAX_PATH_CHARS:
            return None
        self._refresh()
        try:
            found = self._index.find(scope, "", {})
        except ValueError:
            # A converter refused its text, as `int` does past 4,300 digits, or a route was too slow to ask.
            return None
        return None if found is None or found.route in self._ambiguous else found
