"""Reads a Starlette or FastAPI router, and the apps that are mounted in it."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from starlette.routing import Match
from starlette.types import Scope

from broker.product.guard import Hop, install_guard, route_path
from broker.product.routers.interface import Describe, ReadRouter, RouteMatch, RouterReader
from broker.product.routes import (
    RouteInfo,
    RouterEntry,
    list_router,
    openapi_method_of,
    root_path_of,
    router_of,
)
from broker.product.segment_tree import SegmentTree


class StarletteReader:
    """The tree only narrows down which routes are asked. Each route's `matches` method decides."""

    def __init__(self, app: Any, read: ReadRouter, root_path: str = "") -> None:
        """`app` is a router, or an app that has one."""
        router = router_of(app)
        assert router is not None
        install_guard(router)
        listing = list_router(router)
        self._app = app
        self._router = router
        self._root_path = root_path or root_path_of(app)
        self._routers = listing.routers
        self._lists = [list(each.routes) for each in listing.routers]
        self._entries = listing.entries
        self._tree = SegmentTree(entry.segments or ["**"] for entry in listing.entries)
        self._inner: dict[int, RouterReader] = {}
        for position, entry in enumerate(listing.entries):
            inner = read(entry.matcher.app) if entry.mount else None
            if inner is not None:
                self._inner[position] = inner

    def has_changed(self) -> bool:
        if [router.routes for router in self._routers] != self._lists:
            return True
        return bool(self._inner) and any(inner.has_changed() for inner in self._inner.values())

    def routes(self, prefix: str) -> Iterator[RouteInfo]:
        for position, entry in enumerate(self._entries):
            converters = dict(entry.converters)
            if position in self._inner:
                converters.pop("path", None)
                for route in self._inner[position].routes(prefix + entry.mount_prefix):
                    yield replace(route, converters={**converters, **route.converters})
            elif entry.pattern:
                handler = entry.matcher.app if entry.mount else getattr(entry.matcher, "endpoint", entry.matcher)
                for method in entry.methods:
                    pattern = prefix + entry.pattern
                    yield RouteInfo(
                        method,
                        pattern,
                        entry.slashes,
                        opaque=entry.mount,
                        incidental=_is_fastapis_documentation(handler),
                        handlers=(handler,),
                        converters=converters,
                        native=entry.matcher,
                    )

    def documents(self, prefix: str) -> Iterator[tuple[str, Describe]]:
        for position, inner in self._inner.items():
            yield from inner.documents(prefix + self._entries[position].mount_prefix)
        describe = openapi_method_of(self._app)
        if describe:
            yield prefix, describe

    def find(self, scope: Scope, prefix: str, hops: dict[int, Hop]) -> RouteMatch | None:
        if self._root_path:
            scope = {**scope, "root_path": self._root_path}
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
        hops[id(self._router)] = path, entry.top
        params: dict[str, Any] = child.get("path_params", {})
        if position in self._inner:
            found = self._inner[position].find({**scope, **child}, prefix + entry.mount_prefix, hops)
            if found and params:
                found.params = _as_texts(params) | found.params
            return found
        if entry.mount:
            params = {**params, "path": route_path({**scope, **child}).removeprefix("/")}
        method = scope["method"]
        if method == "HEAD" and "GET" in entry.methods:
            method = "GET"
        return RouteMatch(f"{method} {prefix}{entry.pattern}", _as_texts(params), hops)

    def _matches(self, scope: Scope, path: str) -> Iterator[tuple[int, RouterEntry, Scope]]:
        for position in self._tree.candidates(path):
            entry = self._entries[position]
            if entry.backtracking and not entry.backtracking.is_quick(path):
                # Skipping this route would hand its path to a later one, so the path gets no route at all.
                raise ValueError("the route would take too long to match this path")
            match, child = entry.matcher.matches(scope)
            if match is Match.FULL and (entry.include is None or entry.include.matches(dict(scope))[0] is Match.FULL):
                yield position, entry, child


def _is_fastapis_documentation(handler: Any) -> bool:
    """FastAPI defines the handlers of /openapi.json, /docs and /redoc itself, wherever the app puts those paths."""
    return getattr(handler, "__module__", None) == "fastapi.applications" and inspect.isfunction(handler)


def _as_texts(params: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in params.items()}
