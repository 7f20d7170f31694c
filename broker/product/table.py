"""Asks the live router which pattern a request will match."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from starlette.routing import Match, Router
from starlette.types import Scope

from broker.core.request import MAX_PATH_CHARS
from broker.product.guard import Hop, install_guard, route_path
from broker.product.routes import RouteInfo, RouterEntry, list_router, root_path_of


@dataclass(slots=True)
class RouteMatch:
    """The route that a request will reach, as `METHOD /pattern`. `hops` is keyed by each router's `id()`."""

    route: str
    params: dict[str, str]
    hops: dict[int, Hop]

    @property
    def path(self) -> str:
        """The request's path from the root of the app."""
        return next(iter(self.hops.values()))[0]


@dataclass(slots=True)
class _SegmentNode:
    """`here` lists the entries whose pattern ends at this segment, and `below` those that take any rest."""

    children: dict[str, "_SegmentNode"] = field(default_factory=dict)
    here: list[int] = field(default_factory=list)
    below: list[int] = field(default_factory=list)


class _RouterIndex:
    """One router's entries, in a tree of path segments.

    The tree only narrows down which routes are asked. Each route's `matches` method decides.
    """

    def __init__(self, router: Router, routers: list[Router], root_path: str = "") -> None:
        """Adds each router that it reads to `routers`, so that the table can watch them for changes."""
        install_guard(router)
        listing = list_router(router)
        routers += listing.routers
        self.router = router
        self.entries = listing.entries
        self.root_path = root_path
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
                children = node.children
                if segment in children:
                    deeper.append(children[segment])
                if segment != "*" and "*" in children:
                    deeper.append(children["*"])
            nodes = deeper
        for node in nodes:
            positions += node.here
            positions += node.below
        return sorted(positions)

    def _matches(self, scope: Scope, path: str) -> Iterator[tuple[int, RouterEntry, Scope]]:
        for position in self._candidates(path):
            entry = self.entries[position]
            if entry.backtracking and not entry.backtracking.is_quick(path):
                # Skipping this route would hand its path to a later one, so the path gets no route at all.
                raise ValueError("the route would take too long to match this path")
            match, child = entry.matcher.matches(scope)
            if match is Match.FULL and (entry.include is None or entry.include.matches(dict(scope))[0] is Match.FULL):
                yield position, entry, child

    def find(self, scope: Scope, prefix: str, hops: dict[int, Hop]) -> RouteMatch | None:
        if self.root_path:
            scope = {**scope, "root_path": self.root_path}
        path = route_path(scope)
        matches = self._matches(scope, path)
        position, entry, child = next(matches, (0, None, {}))
        if entry is None:
            # FastAPI gives HEAD to a GET handler when nothing else takes it.
            if scope["method"] == "HEAD":
                return self.find({**scope, "method": "GET"}, prefix, hops)
            return None
        # Behind a router that matches in its own way, only a path with one possible route is certain.
        if not entry.pattern or (entry.include is not None and next(matches, None)):
            return None
        hops[id(self.router)] = path, entry.top
        if entry.inner is not None:
            return self.inner[position].find({**scope, **child}, prefix + entry.mount_prefix, hops)
        params: dict[str, Any] = child.get("path_params", {})
        if entry.mount:
            params = {**params, "path": route_path({**scope, **child}).removeprefix("/")}
        method = scope["method"]
        if method == "HEAD" and "GET" in entry.methods:
            method = "GET"
        texts = {name: str(value) for name, value in params.items()}
        return RouteMatch(f"{method} {prefix}{entry.pattern}", texts, hops)

    def routes(self, prefix: str) -> Iterator[RouteInfo]:
        for position, entry in enumerate(self.entries):
            if entry.inner is not None:
                yield from self.inner[position].routes(prefix + entry.mount_prefix)
            elif entry.pattern:
                for method in entry.methods:
                    yield RouteInfo(method, prefix + entry.pattern, entry.slashes, opaque=entry.mount)


class RouteTable:
    """The routes of a live router. A route that is added, removed or moved counts from the next request."""

    def __init__(self, router: Router, root_path: str = "") -> None:
        self._router = router
        self._root_path = root_path
        self._routers: list[Router] = [router]
        self._lists: list[list[Any]] = []

    def _refresh(self) -> None:
        if [router.routes for router in self._routers] == self._lists:
            return
        routers: list[Router] = []
        self._index = _RouterIndex(self._router, routers, self._root_path)
        listed = list(self._index.routes(""))
        self._routes = {route.name: route for route in listed}
        counts = Counter(route.name for route in listed)
        self._ambiguous = frozenset(name for name, count in counts.items() if count > 1)
        self._routers = routers
        self._lists = [list(router.routes) for router in routers]

    def routes(self) -> dict[str, RouteInfo]:
        self._refresh()
        return self._routes

    def ambiguous(self) -> frozenset[str]:
        """Returns the names that two routes share. A rule could not tell such routes apart."""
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
        if found is None or found.route in self._ambiguous:
            return None
        return found
