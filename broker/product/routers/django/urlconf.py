"""Flattens a URLconf into its routes, in the order that Django tries them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from django.conf import settings
from django.urls import LocalePrefixPattern, URLPattern, URLResolver
from django.utils import translation
from django.utils.functional import Promise

from broker.core.request import PLACEHOLDER
from broker.product.backtracking import Backtracking
from broker.product.routers.django import views
from broker.product.routers.django.regexes import Piece, outline_of
from broker.product.routers.interface import METHODS_BUT_HEAD
from broker.product.routes import RouteInfo

LANGUAGE = "language"
"""The placeholder for the prefix that `i18n_patterns` adds."""


@dataclass(frozen=True, slots=True)
class UrlconfStep:
    """One item of a URLconf on the way to a view: an include, or at the end the view's own pattern."""

    item: Any
    pieces: list[Piece]
    is_open_ended: bool

    @property
    def is_language(self) -> bool:
        return isinstance(self.item.pattern, LocalePrefixPattern)

    @property
    def is_translated(self) -> bool:
        return any(isinstance(value, Promise) for value in vars(self.item.pattern).values())

    @property
    def resolves_itself(self) -> bool:
        """Whether the item is of a class that chooses its view in its own way."""
        return type(self.item).resolve not in (URLPattern.resolve, URLResolver.resolve)


class DjangoRoute:
    """`pattern` is empty if no rule can name the route. It is still tried in its place."""

    def __init__(self, steps: list[UrlconfStep]) -> None:
        self.is_opaque = steps[-1].resolves_itself
        self.view = steps[-1].item.callback
        self.steps = _with_final_names(steps, self.view)
        self.items = [step.item for step in steps]
        self.methods = METHODS_BUT_HEAD if self.is_opaque else views.methods_of(self.view)
        self.is_open_ended = steps[-1].is_open_ended or self.is_opaque
        """The route also takes paths that go on after its pattern."""
        pieces = [piece for step in self.steps for piece in step.pieces]
        placeholders = [piece for piece in pieces if piece.name is not None]
        self.slashes = frozenset(str(piece.name) for piece in placeholders if piece.may_span)
        self.segments = _segments(pieces, self.is_open_ended)
        self.pattern = pattern_of(self.steps)
        self.rest_name = _free_name("path", {piece.name for piece in placeholders})
        self.backtracking = None
        if any(piece.text in ("{", "}") for piece in pieces):
            self.pattern = ""
        else:
            literals = PLACEHOLDER.split(self.pattern)[::2]
            self.backtracking = Backtracking.of(literals, [piece.may_span for piece in placeholders])

    @property
    def extra_arguments(self) -> Iterator[Any]:
        """Yields the names and values that the URLconf itself passes to the view."""
        for item in self.items:
            given = getattr(item, "default_args", None) or getattr(item, "default_kwargs", {})
            for name, value in given.items():
                yield from (name, value)

    @property
    def pattern_with_rest(self) -> str:
        """A view may read the rest of the path for itself, so a rule for its plain pattern does not cover any."""
        return f"{self.pattern}{{{self.rest_name}}}"

    def listed(self) -> Iterator[RouteInfo]:
        if not self.pattern:
            return
        with_rest = self.slashes | {self.rest_name}
        if self.is_opaque:
            for method in self.methods:
                yield RouteInfo(method, self.pattern_with_rest, with_rest, opaque=True)
            return
        is_admin = any(getattr(item, "app_name", None) in ("admin", "djdt") for item in self.items)
        is_suffixed = views.is_drf(self.view) and self.pattern.endswith(".{format}")
        is_incidental = (
            is_admin or is_suffixed or _is_asset(self.pattern) or views.is_incidental(self.view, self.pattern)
        )
        usual = views.usual_methods(self.view)
        for method in self.methods:
            yield RouteInfo(method, self.pattern, self.slashes, incidental=is_incidental or method not in usual)
            if self.is_open_ended:
                yield RouteInfo(method, self.pattern_with_rest, with_rest, incidental=True)


def _is_asset(pattern: str) -> bool:
    static = (settings.STATIC_URL or "").strip("/")
    return bool(static and pattern.startswith(f"/{static}/")) or pattern.endswith((".css", ".js", ".ico"))


def pattern_of(steps: list[UrlconfStep]) -> str:
    texts = ["/"]
    for step in steps:
        for piece in step.pieces:
            texts.append(piece.text if piece.name is None else f"{{{piece.name}}}")
    # DRF lets a slash follow a format suffix, but nobody writes one there.
    pattern = "".join(texts)
    if pattern.endswith(".{format}/"):
        return pattern.removesuffix("/")
    return pattern


def flatten(root: URLResolver) -> tuple[list[DjangoRoute], list[URLResolver]]:
    """Returns the routes, and each resolver whose list was read."""
    resolvers: list[URLResolver] = []
    with translation.override(settings.LANGUAGE_CODE):
        routes = [DjangoRoute(steps) for steps in _ways(root, [], resolvers)]
    return routes, resolvers


def _ways(resolver: URLResolver, above: list[UrlconfStep], resolvers: list[URLResolver]) -> Iterator[list[UrlconfStep]]:
    resolvers.append(resolver)
    for item in resolver.url_patterns:
        for step in _steps_of(item):
            if isinstance(item, URLResolver) and not step.resolves_itself:
                yield from _ways(item, [*above, step], resolvers)
            else:
                yield [*above, step]


def _steps_of(item: Any) -> Iterator[UrlconfStep]:
    pattern = item.pattern
    if isinstance(pattern, LocalePrefixPattern):
        yield UrlconfStep(item, [Piece(name=LANGUAGE), Piece("/")], is_open_ended=True)
        if not pattern.prefix_default_language:
            yield UrlconfStep(item, [], is_open_ended=True)
        return
    outline = outline_of(pattern.regex)
    step = UrlconfStep(item, [], is_open_ended=not outline.is_anchored_at_end)
    if step.is_translated or step.resolves_itself or type(pattern).match.__module__ != URLResolver.__module__:
        step.pieces.append(Piece(exact=False))
    for piece in outline.pieces:
        converter = getattr(pattern, "converters", {}).get(piece.name)
        if type(converter).__module__ == "rest_framework.urlpatterns":
            # This converter takes the dot before a format, and a slash after it.
            step.pieces.extend([Piece(".", exact=False), replace(piece, may_span=False)])
        else:
            step.pieces.append(piece)
    yield step


def _with_final_names(steps: list[UrlconfStep], view: Any) -> list[UrlconfStep]:
    """Gives each placeholder a name that no other has, which is the one in the view's OpenAPI where that is free."""
    written = {piece.name for step in steps for piece in step.pieces}
    taken: set[str | None] = set()
    renamed = []
    for step in steps:
        pieces = []
        for piece in step.pieces:
            if piece.name is not None:
                name = views.documented_name(view, piece.name) or "arg"
                if piece.name and name in written:
                    name = piece.name
                piece = replace(piece, name=_free_name(name, taken))
                taken.add(piece.name)
            pieces.append(piece)
        renamed.append(replace(step, pieces=pieces))
    return renamed


def _free_name(wanted: str, taken: set[str | None]) -> str:
    if wanted not in taken:
        return wanted
    return next(f"{wanted}{number}" for number in count(2) if f"{wanted}{number}" not in taken)


def _segments(pieces: list[Piece], is_open_ended: bool) -> list[str]:
    """Splits a route for a SegmentTree. From the first piece that is not certain, any rest fits."""
    done = [""]
    text = ""
    is_fixed = True
    for piece in pieces:
        if piece.may_span or not piece.exact:
            return [*done, "**"]
        if piece.text == "/":
            done.append(text if is_fixed else "*")
            text = ""
            is_fixed = True
        elif piece.name is None and piece.text != "*":
            text += piece.text
        else:
            is_fixed = False
    if is_open_ended:
        return [*done, "**"]
    return [*done, text if is_fixed else "*"]
