"""Lists the routes of a live Starlette or FastAPI router, in the order that it tries them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from starlette.convertors import Convertor
from starlette.routing import BaseRoute, Host, Mount, Route, Router, WebSocketRoute

from broker.core.model import METHODS, route_name
from broker.core.request import PLACEHOLDER
from broker.product.backtracking import Backtracking
from broker.product.router_internals import ComposedRoute, composed_routes, included_routers, overrides_matching

MOST_LAYERS = 100


@dataclass(frozen=True, slots=True)
class RouteInfo:
    """One method of one pattern. `slashes` are the parameters that may span segments."""

    method: str
    pattern: str
    slashes: frozenset[str] = frozenset()
    opaque: bool = False
    """The pattern is that of a mounted app whose routes the broker cannot read."""
    incidental: bool = False
    """It seems to be no part of the API, as with a page, an admin site or static files. Only `init` heeds this."""
    handlers: tuple[Any, ...] = field(default=(), compare=False)
    """The functions, classes or app that serve it, as far as its router says. `broker diff` compares them."""
    converters: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What the router holds each placeholder to, in the router's own terms, such as a regular expression."""
    native: Any = field(default=None, compare=False, repr=False)
    """The framework's own object for it, from which `broker diff` reads its guards. For Flask, the app and the rule."""

    @property
    def name(self) -> str:
        return f"{self.method} {self.pattern}"

    def under(self, prefix: str) -> "RouteInfo":
        return replace(self, pattern=prefix + self.pattern)


@dataclass(frozen=True, slots=True)
class RouterEntry:
    """One route or mount, as its router sees it."""

    matcher: Any
    """Answers `matches(scope)`, as a route does."""
    top: BaseRoute
    """The item that stands for this route in the router's list. For an included route, that is the include."""
    pattern: str
    slashes: frozenset[str]
    converters: Mapping[str, str]
    """The regular expression that each placeholder is held to."""
    methods: tuple[str, ...]
    mount: bool
    inner: Router | None
    """The router of a mounted app, if that is Starlette's too."""
    segments: list[str] | None
    """The pattern's segments, or None if the route can match paths that do not look like them."""
    include: BaseRoute | None = None
    """The item to ask as well, if the route was included through a router that matches in its own way."""
    backtracking: Backtracking | None = None

    @property
    def mount_prefix(self) -> str:
        return self.pattern.removesuffix("/{path}")


@dataclass(slots=True)
class RouterListing:
    """The routes of one router. `routers` holds that router and each that it includes."""

    entries: list[RouterEntry] = field(default_factory=list)
    routers: list[Router] = field(default_factory=list)
    websocket_patterns: list[str] = field(default_factory=list)


def layers(app: Any) -> Iterator[Any]:
    """Yields `app`, and then each app that it wraps in the way that middleware does."""
    for _ in range(MOST_LAYERS):
        yield app
        if isinstance(app, Router):
            return
        app = getattr(app, "app", None)
        if app is None:
            return


def router_of(app: Any) -> Router | None:
    for layer in layers(app):
        router = layer if isinstance(layer, Router) else getattr(layer, "router", None)
        if isinstance(router, Router):
            return router
    return None


def openapi_method_of(app: Any) -> Callable[[], Mapping[str, Any]] | None:
    """Returns the method by which an app describes itself, as FastAPI's do, through any middleware around it."""
    for layer in layers(app):
        method: Callable[[], Mapping[str, Any]] | None = getattr(layer, "openapi", None)
        if callable(method):
            return method
    return None


def root_path_of(app: Any) -> str:
    """Returns the `root_path` that a FastAPI app was given, which replaces the server's."""
    for layer in layers(app):
        root_path = getattr(layer, "root_path", "")
        # A Flask app keeps its folder under the same name.
        if isinstance(root_path, str) and root_path and isinstance(getattr(layer, "router", None), Router):
            return root_path
    return ""


def list_router(router: Router) -> RouterListing:
    listing = RouterListing(routers=[router])
    for item in router.routes:
        included = included_routers(item)
        listing.routers += included
        include = item if any(map(overrides_matching, included)) else None
        for route in composed_routes(item):
            if isinstance(route.original, WebSocketRoute):
                listing.websocket_patterns.append(route.path_format or "")
            else:
                listing.entries.append(_entry(route, top=item, include=include))
    return listing


def _entry(route: ComposedRoute, *, top: BaseRoute, include: BaseRoute | None) -> RouterEntry:
    is_host = isinstance(route.original, Host)
    is_mount = is_host or isinstance(route.original, Mount)
    path_format = "/{path}" if is_host else route.path_format
    converters = route.converters
    slashes = {name for name, converter in converters.items() if converter.regex == ".*"}
    if is_mount:
        slashes.add("path")
    # A route that has no pattern is still tried in its place, but no rule can name it.
    pattern = ""
    if path_format and path_format.startswith("/"):
        pattern = route_name(f"GET {path_format}").removeprefix("GET ")
    segments = None
    if path_format and route.has_stock_matching and not is_host:
        segments = _segments(path_format, converters)
    return RouterEntry(
        matcher=route.matcher,
        top=top,
        pattern=pattern,
        slashes=frozenset(slashes),
        converters={name: converter.regex for name, converter in converters.items()},
        methods=_methods(route.original, route.matcher),
        mount=is_mount,
        inner=router_of(route.matcher.app) if is_mount else None,
        segments=segments,
        include=include,
        backtracking=_backtracking(path_format or "", converters),
    )


def _backtracking(pattern: str, converters: dict[str, Any]) -> Backtracking | None:
    pieces = PLACEHOLDER.split(pattern)
    spans = [_may_span(converters.get(name)) for name in pieces[1::2]]
    return Backtracking.of(literals=pieces[::2], spans=spans)


def _may_span(converter: Any) -> bool:
    """Whether a converter can take a slash. One that the product wrote is assumed to."""
    return type(converter).__module__ != Convertor.__module__ or converter.regex == ".*"


def _methods(route: BaseRoute, matcher: Any) -> tuple[str, ...]:
    methods = getattr(matcher, "methods", None)
    if not methods and isinstance(route, Route) and isinstance(route.endpoint, type):
        methods = {method for method in METHODS if hasattr(route.endpoint, method.lower())}
    methods = methods or METHODS
    # HEAD runs the GET handler, and comes under its rule.
    return tuple(method for method in METHODS if method in methods and not (method == "HEAD" and "GET" in methods))


def _segments(pattern: str, converters: dict[str, Any]) -> list[str]:
    """Splits a pattern. `*` stands for any one segment, and a last `**` for the rest of the path."""
    segments: list[str] = []
    for segment in pattern.split("/"):
        used = [converter for name, converter in converters.items() if f"{{{name}}}" in segment]
        if any(map(_may_span, used)):
            return [*segments, "**"]
        segments.append("*" if used else segment)
    return segments
