"""Asks a Django app's URLconf which view a request will reach."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.base import BaseHandler
from django.urls import Resolver404, get_resolver
from django.utils import translation
from starlette.types import Scope

from broker.core.request import PLACEHOLDER
from broker.product.guard import Hop, route_path
from broker.product.routers.django.documents import describers
from broker.product.routers.django.guard import install_django_guard
from broker.product.routers.django.threads import off_the_loop
from broker.product.routers.django.urlconf import LANGUAGE, DjangoRoute, UrlconfStep, flatten
from broker.product.routers.django.views import handlers_of
from broker.product.routers.interface import Describe, RouteMatch, ruling_method
from broker.product.routes import RouteInfo
from broker.product.segment_tree import SegmentTree


class DjangoReader:
    """The tree only narrows down which routes are asked. Their own patterns decide, as they do for Django."""

    def __init__(self, handler: BaseHandler) -> None:
        self._handler = handler
        self._root = get_resolver()
        # This imports the URLconf, and many a URLconf queries the database as it is imported.
        self._routes, self._resolvers = off_the_loop(lambda: flatten(self._root))
        # The guard comes second, since only now are DRF and django-ninja sure to have been imported.
        install_django_guard(handler)
        self._lists = [resolver.url_patterns[:] for resolver in self._resolvers]
        self._tree = SegmentTree(route.segments for route in self._routes)
        self._needs_language = any(
            step.is_language or step.is_translated for route in self._routes for step in route.steps
        )

    def has_changed(self) -> bool:
        return get_resolver() is not self._root or [each.url_patterns for each in self._resolvers] != self._lists

    def routes(self, prefix: str) -> Iterator[RouteInfo]:
        written: set[Any] = set()
        handlers: set[Any] = set()
        for route in self._routes:
            # A pattern that only repeats an earlier one is never reached, as when a project overrides an app's view.
            way = _way_to(route)
            if way in written and not route.is_opaque:
                continue
            if not route.is_opaque:
                written.add(way)
            extra_arguments = [id(value) for value in route.extra_arguments]
            # A regular expression cannot be divided among its placeholders, so the whole is given for each.
            regex = "".join(step.item.pattern.regex.pattern for step in route.steps if not step.is_language)
            for each in route.listed():
                # Two spellings of one route, which lead to the same view, can share a rule.
                handler = each.name, id(route.view or route.items[-1]), *extra_arguments
                if handler not in handlers:
                    handlers.add(handler)
                    converters = dict.fromkeys(PLACEHOLDER.findall(each.pattern), regex)
                    yield replace(
                        each.under(prefix), handlers=handlers_of(route.view, each.method), converters=converters
                    )

    def documents(self, prefix: str) -> Iterator[tuple[str, Describe]]:
        for describe in describers(self._routes):
            yield prefix, describe

    def find(self, scope: Scope, prefix: str, hops: dict[int, Hop]) -> RouteMatch | None:
        if isinstance(self._handler, ASGIHandler):
            path = scope["path"].removeprefix(settings.FORCE_SCRIPT_NAME or scope.get("root_path") or "")
        else:
            path = route_path(scope) or "/"
        if not path.startswith("/"):
            return None
        if not self._needs_language:
            return self._find(scope["method"], path, prefix, hops)
        # LocaleMiddleware will activate the language that the path names, and these patterns depend on it.
        with translation.override(translation.get_language_from_path(path) or settings.LANGUAGE_CODE):
            return self._find(scope["method"], path, prefix, hops)

    def _find(self, method: str, path: str, prefix: str, hops: dict[int, Hop]) -> RouteMatch | None:
        for position in self._tree.candidates(path):
            route = self._routes[position]
            if route.backtracking and not route.backtracking.is_quick(path):
                return None
            attempt = _Matching(path)
            if not all(map(attempt.take, route.steps)):
                continue
            # Django gives the request to the first route that takes its path, whatever its method.
            ruling = ruling_method(method, route.methods)
            if ruling is None or not route.pattern or not attempt.is_certain:
                return None
            hops[id(self._handler)] = path, route
            if route.is_opaque or attempt.rest:
                params = {**attempt.params, route.rest_name: attempt.rest}
                return RouteMatch(f"{ruling} {prefix}{route.pattern_with_rest}", params, hops)
            return RouteMatch(f"{ruling} {prefix}{route.pattern}", attempt.params, hops)
        return None


def _way_to(route: DjangoRoute) -> tuple[Any, ...]:
    """Returns a value that is the same for two routes only if they take the same paths."""
    way: list[Any] = [route.pattern]
    for step in route.steps:
        if step.is_language:
            way.append(LANGUAGE)
        else:
            way += [step.item.pattern.regex.pattern, *map(type, getattr(step.item.pattern, "converters", {}).values())]
    return tuple(way)


class _Matching:
    """A path on its way through the steps of one route."""

    def __init__(self, path: str) -> None:
        self.rest = path[1:]
        self.params: dict[str, str] = {}
        self.is_certain = True
        """The route's pattern describes the path."""

    def take(self, step: UrlconfStep) -> bool:
        """Consumes the step's part of the path. Returns False if Django would go on to the next route."""
        pattern = step.item.pattern
        if step.is_language:
            return self._take_language(step)
        if step.resolves_itself and not _resolves(step.item, self.rest):
            return False
        found = pattern.regex.search(self.rest)
        try:
            matched = pattern.match(self.rest)
        except Exception:
            # A converter that needs the database cannot run here. If it refuses the path later, the guard will too.
            matched = found and (self.rest[found.end() :], (), {})
        if not matched:
            self.is_certain = False
            return step.resolves_itself
        if found is None or found.start() > 0:
            self.is_certain = False
        else:
            self._read_params(step, found, converted=matched[2])
        self.rest = matched[0]
        return True

    def _read_params(self, step: UrlconfStep, found: Any, converted: dict[str, Any]) -> None:
        names = {number: name for name, number in found.re.groupindex.items()}
        for piece in step.pieces:
            if piece.name is None:
                continue
            value = converted.get(names.get(piece.group, ""))
            if not isinstance(value, str | int | UUID):
                value = piece.group and found[piece.group]
            self.params[piece.name] = "" if value is None else str(value)

    def _take_language(self, step: UrlconfStep) -> bool:
        language_prefix = step.item.pattern.language_prefix
        if bool(language_prefix) != bool(step.pieces) or not self.rest.startswith(language_prefix):
            return False
        if step.pieces:
            self.params[str(step.pieces[0].name)] = language_prefix.removesuffix("/")
        self.rest = self.rest.removeprefix(language_prefix)
        return True


def _resolves(item: Any, path: str) -> bool:
    try:
        return item.resolve(path) is not None
    except Resolver404:
        return False
    except Exception:
        # It may need the database, which cannot be used here. If it leaves the path to another, the guard refuses.
        return item.pattern.match(path) is not None
