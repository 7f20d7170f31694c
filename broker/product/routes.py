"""The routes of a live Starlette or FastAPI router, in the order that it tries them."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from starlette.routing import BaseRoute, Host, Mount, Route, Router, WebSocketRoute

from broker.core.model import METHODS, route_name
from broker.core.request import PLACEHOLDER
from broker.product.backtracking import Backtracking


@dataclass(frozen=True, slots=True)
class RouteInfo:
    """One method of one pattern. `slashes` are the parameters that may span segments."""

    method: str
    pattern: str
    slashes: frozenset[str] = frozenset()
    opaque: bool = False
    """Whatever lies below the pattern is out of sight."""

    @property
    def name(self) -> str:
        return f"{self.method} {self.pattern}"


@dataclass(frozen=True, slots=True)
class RouterEntry:
    """A route as its router sees it. `matcher` answers `matches(scope)`, and `inner` is a mounted router."""

    matcher: Any
    top: BaseRoute
    """What stands for it in the router's own list."""
    pattern: str
    slashes: frozenset[str]
    methods: tuple[str, ...]
    mount: bool
    inner: Router | None
    segments: list[str] | None
    """The pattern's segments, or None if it can match paths that do not look like them."""
    include: BaseRoute | None = None
    """Set if a router with its own way of matching stands in between: the top-level route to ask as well."""
    backtracking: Backtracking | None = None


@dataclass(slots=True)
class RouterListing:
    """`routers` are all whose route lists went into `entries`."""

    entries: list[RouterEntry] = field(default_factory=list)
    routers: list[Router] = field(default_factory=list)


def layers(app: Any) -> Iterator[Any]:
    """`app`, and each app that it wraps as middleware does."""
    for _ in range(100):
        yield app
        if isinstance(app, Router) or (app := getattr(app, "app", None)) is None:
            return


def router_of(app: Any) -> Router | None:
    for layer in layers(app):
        router = layer if isinstance(layer, Router) else getattr(layer, "router", None)
        if isinstance(router, Router):
            return router
    return None


def root_path_of(app: Any) -> str:
    """FastAPI lays its own `root_path` over the server's."""
    return next(
        (root for layer in layers(app) if isinstance(root := getattr(layer, "root_path", ""), str) and root), ""
    )


def list_router(router: Router) -> RouterListing:
    listing = RouterListing(routers=[router])
    for route in router.routes:
        included = list(_included(route))
        listing.routers += included
        if not included:
            listing.entries += _entry(route, route, route, None)
            continue
        # FastAPI keeps included routers whole and unprefixed, and composes their routes on demand.
        fastapi = sys.modules["fastapi.routing"]
        plain = all(_inherits(each, fastapi.APIRouter, "matches", "handle") for each in included)
        for context in fastapi.iter_route_contexts([route]):
            listing.entries += _entry(context.original_route, context, route, None if plain else route)
    return listing


def _included(route: BaseRoute) -> Iterator[Router]:
    if (router := getattr(route, "original_router", None)) is not None:
        yield router
        for inner in router.routes:
            yield from _included(inner)


def _inherits(value: object, cls: type, *methods: str) -> bool:
    return all(getattr(type(value), method) is getattr(cls, method) for method in methods)


def _entry(route: BaseRoute, matcher: Any, top: BaseRoute, include: BaseRoute | None) -> Iterator[RouterEntry]:
    if isinstance(route, WebSocketRoute):
        return
    mount = isinstance(route, Mount | Host)
    converters = getattr(matcher, "param_convertors", {})
    slashes = frozenset(name for name, converter in converters.items() if converter.regex == ".*")
    pattern = "/{path}" if isinstance(route, Host) else getattr(matcher, "path_format", None)
    stock = type(route).matches.__module__ in ("starlette.routing", "fastapi.routing") and not isinstance(route, Host)
    yield RouterEntry(
        matcher=matcher,
        top=top,
        # A route that has no pattern still takes its turn, and no rule can name it.
        pattern=route_name(f"GET {pattern}")[4:] if pattern and pattern.startswith("/") else "",
        slashes=slashes | {"path"} if mount else slashes,
        methods=_methods(route, matcher),
        mount=mount,
        inner=router_of(matcher.app) if mount else None,
        segments=_segments(pattern, converters) if stock and pattern else None,
        include=include,
        backtracking=_backtracking(pattern or "", converters),
    )


def _backtracking(pattern: str, converters: dict[str, Any]) -> Backtracking | None:
    pieces = PLACEHOLDER.split(pattern)
    return Backtracking.of(pieces[::2], [_may_span(converters.get(name)) for name in pieces[1::2]])


def _may_span(converter: Any) -> bool:
    """Whether it can take a slash, as a converter of the product's own might."""
    return type(converter).__module__ != "starlette.convertors" or converter.regex == ".*"


def _methods(route: BaseRoute, matcher: Any) -> tuple[str, ...]:
    methods = getattr(matcher, "methods", None)
    if not methods and isinstance(route, Route) and isinstance(route.endpoint, type):
        methods = {method for method in METHODS if hasattr(route.endpoint, method.lower())}
    methods = methods or METHODS
    # HEAD runs the GET handler, and comes under its rule.
    return tuple(method for method in METHODS if method in methods and not (method == "HEAD" and "GET" in methods))


def _segments(pattern: str, converters: dict[str, Any]) -> list[str]:
    """`*` stands for any one segment, and a last `**` for any rest."""
    segments: list[str] = []
    for segment in pattern.split("/"):
        used = [converter for name, converter in converters.items() if f"{{{name}}}" in segment]
        if any(map(_may_span, used)):
            return [*segments, "**"]
        segments.append("*" if used else segment)
    return segments
