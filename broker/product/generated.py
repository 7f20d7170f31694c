"""Finds the OpenAPI documents that the product and its mounted apps generate."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from broker.config.files import PolicyError
from broker.openapi.swagger import from_swagger, is_swagger
from broker.product.routers.detection import read_router
from broker.product.routers.interface import Describe
from broker.product.routes import openapi_method_of

Generate = Callable[[], Mapping[str, Any]]
"""Returns a document whose paths start at the product's root. Raises PolicyError."""


def generators(app: Any) -> Iterator[tuple[str, Generate]]:
    """Yields the prefix of each app that can describe itself, innermost first, with the function that does so."""
    reader = read_router(app)
    if reader:
        for prefix, describe in reader.documents(""):
            yield prefix, partial(_generate, describe, prefix)
        return
    own = openapi_method_of(app)
    if own:
        yield "", partial(_generate, own, "")


def _generate(describe: Describe, prefix: str) -> Mapping[str, Any]:
    try:
        root = describe()
        base = ""
        if is_swagger(root):
            base = (root.get("basePath") or "").rstrip("/")
            root = from_swagger({**root, "basePath": "/"})
        # The router's patterns start at the product's root, and so must the document's.
        paths = {prefix + base + path: item for path, item in root.get("paths", {}).items()}
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300]
        cause = (
            f"generating its OpenAPI raised {type(error).__name__}: {reason}; mend that, or in broker.yaml set "
            "`product.openapi` to a file, or to false to offer routes without their schemas"
        )
        raise PolicyError(f"the app at {prefix or '/'}", cause) from error
    return {**root, "paths": paths}
