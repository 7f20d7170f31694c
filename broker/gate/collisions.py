"""Finds the product's routes that lie where the broker serves, and so would never be reached.

A route collides when it spells out the last segment of the broker's path. A catch-all such as `/{slug}`, or an app
that is mounted further up, only matches that path among all others, and loses nothing that it was written for.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from broker.config.files import PolicyError
from broker.gate.builtin_routes import BuiltInRoutes
from broker.product.patterns import Pattern
from broker.product.product import Product
from broker.product.routes import RouteInfo, list_router, router_of


def check_collisions(product: Product, builtin: BuiltInRoutes) -> None:
    """Raises PolicyError if the broker would take a path from the product, or MCP one from the broker."""
    if builtin.serves(builtin.mcp_path) or builtin.mcp_path.startswith("/.well-known/"):
        cause = f"{builtin.mcp_path} is kept for the broker's other routes"
        raise PolicyError("mcp_path", f"{cause}; choose a path outside {builtin.prefix} and /.well-known")
    if {".", ".."} & set(builtin.mcp_path.split("/")):
        raise PolicyError(
            "mcp_path", f"clients would resolve the dots in {builtin.mcp_path}; write the path without them"
        )
    routes = product.table.routes().values()
    taken = route_at(builtin.mcp_path, routes)
    if taken:
        fix = f"move the broker's by adding `mcp_path: {free_mcp_path(builtin.api_root, routes)}` to broker.yaml"
        raise PolicyError(
            "mcp_path", f"the app has {_in_words(taken)}, and MCP at {builtin.mcp_path} would hide it; {fix}"
        )
    taken = route_under(builtin.prefix, [*routes, *_websockets(product.app, "")])
    if taken:
        cause = f"the app has {_in_words(taken)}, and the broker's own routes under {builtin.prefix} would hide it"
        fix = "in broker.yaml, set `api_root` to another prefix of the API's routes, or else move the app's route"
        raise PolicyError("api_root", f"{cause}; {fix}")
    for route in routes:
        if _without_mount(route) in builtin.outside:
            cause = f"the app has {_in_words(route)}, and the broker's OAuth metadata would hide it"
            fix = "remove that route, or turn off `oauth` and accept the app's own tokens with `identity.whoami`"
            raise PolicyError("oauth", f"{cause}; {fix}")


def route_at(path: str, routes: Iterable[RouteInfo]) -> RouteInfo | None:
    """A route that answers at `path`, with or without a last slash."""
    for route in routes:
        empty_rests = ["", "/", *(f"/{{{name}}}" for name in route.slashes)]
        if _rest_below(path, route.pattern) in empty_rests:
            return route
    return None


def route_under(prefix: str, routes: Iterable[RouteInfo]) -> RouteInfo | None:
    """A route that answers at `prefix` or below it."""
    return next((route for route in routes if _rest_below(prefix, route.pattern) is not None), None)


def free_mcp_path(api_root: str, routes: Collection[RouteInfo]) -> str:
    """A place for MCP that no route of the product has."""
    path, attempt = f"{api_root}/assistants/mcp", 0
    while route_at(path, routes):
        attempt += 1
        path = f"{api_root}/mcp-{attempt}"
    return path


def _rest_below(path: str, pattern: str) -> str | None:
    """What follows `path` in the pattern. None unless the pattern starts with it and spells out its last segment."""
    wanted = path.split("/")
    start = pattern.split("/")[: len(wanted)]
    if len(start) < len(wanted) or start[-1] != wanted[-1]:
        return None
    head = "/".join(start)
    try:
        matches = Pattern.outline(head).match(path) is not None
    except ValueError:
        # A stray brace is literal text, and none of the broker's paths has one.
        return None
    return pattern.removeprefix(head) if matches else None


def _websockets(app: Any, prefix: str) -> Iterator[RouteInfo]:
    """No rule can name these, so the route table leaves them out. The broker's prefix hides them all the same."""
    router = router_of(app)
    if router is None:
        return
    listing = list_router(router)
    for pattern in listing.websocket_patterns:
        yield RouteInfo("websocket", prefix + pattern)
    for entry in listing.entries:
        if entry.inner is not None:
            yield from _websockets(entry.inner, prefix + entry.pattern.removesuffix("/{path}"))


def _without_mount(route: RouteInfo) -> str:
    return route.pattern.removesuffix("/{path}") if route.opaque else route.pattern


def _in_words(route: RouteInfo) -> str:
    return f"an app mounted at {_without_mount(route)}" if route.opaque else f"the route {route.name}"
