"""Drafts the `product` settings of a sidecar: its address, its documents, and the values that span segments."""

import re
from collections.abc import Callable, Iterator

from broker.cli.engineer.drafts.text import scalar
from broker.config.product import ProductSettings
from broker.openapi.shapes import types_of
from broker.openapi.styles import Parameter
from broker.product.patterns import Pattern
from broker.product.product import Product
from broker.product.routes import RouteInfo
from broker.tools.ranking.words import words_in

_NAMES_A_PATH = re.compile(r".*path")
_DESCRIBES_A_PATH = re.compile(
    r"\bpath (of|to) (the |a )?(file|dir|folder)|\b(file|directory|folder) ?path\b|\b(contain|include) slashes", re.I
)


def product_lines(settings: ProductSettings, product: Product) -> Iterator[str]:
    sources = [scalar(source) for source in settings.openapi or ()]
    yield from ("", "product:", f"  url: {scalar(settings.url or '')}")
    yield f"  openapi: {sources[0]}" if len(sources) == 1 else f"  openapi: [{', '.join(sources)}]"
    yield "  ## With this, the broker also stands in front of the product, and governs its REST API."
    yield "  # proxy: true"
    patterns = _spanning(product, _holds_a_path)
    doubtful = [each for each in _spanning(product, _holds_a_git_name) if each not in patterns]
    if patterns:
        yield "  ## OpenAPI cannot say that a parameter may hold slashes. These look like the paths of files."
        yield "  patterns:"
        yield from (f"    {scalar(pattern)}: {{}}" for pattern in patterns)
    if doubtful:
        yield "  ## A name such as feature/x needs these. Use them if the product's router takes slashes there."
        if not patterns:
            yield "  # patterns:"
        yield from (f"  #   {scalar(pattern)}: {{}}" for pattern in doubtful)


def _spanning(product: Product, holds_slashes: Callable[[Parameter], bool]) -> list[str]:
    """Returns each route that ends in such a parameter, written so that it spans segments. No two of them overlap."""
    found: dict[str, tuple[str, Pattern]] = {}
    for route in product.table.routes().values():
        parameter = _last_parameter(product, route)
        if parameter and holds_slashes(parameter):
            pattern = Pattern(route.pattern.removesuffix("}") + ":path}")
            if not any(method == route.method and pattern.overlaps(other) for method, other in found.values()):
                found[f"{route.method} {pattern.text}"] = route.method, pattern
    return list(found)


def _last_parameter(product: Product, route: RouteInfo) -> Parameter | None:
    """Returns the parameter that is the whole of a route's last segment, if it takes any text."""
    signature = product.usable_signature(route.name)
    for parameter in signature.operation.parameters if signature else ():
        if parameter.location == "path" and route.pattern.endswith(f"/{{{parameter.name}}}"):
            takes_any_text = "string" in types_of(parameter.schema) and "enum" not in parameter.schema
            return parameter if takes_any_text else None
    return None


def _holds_a_path(parameter: Parameter) -> bool:
    is_named_so = _NAMES_A_PATH.fullmatch("".join(words_in(parameter.name)))
    return bool(is_named_so or _DESCRIBES_A_PATH.search(parameter.schema.get("description", "")))


def _holds_a_git_name(parameter: Parameter) -> bool:
    return parameter.name.lower() in ("ref", "branch", "tag")
