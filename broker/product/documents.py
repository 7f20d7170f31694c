"""The product's OpenAPI documents: the one that is configured, FastAPI's own, and those of the apps mounted in it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson
from ruamel.yaml.error import YAMLError
from starlette.types import ASGIApp

from broker.config.files import PolicyError, load_yaml
from broker.config.policy import setting_fault
from broker.config.product import PatternSpec
from broker.core.model import METHODS
from broker.openapi import OpenApiDocument
from broker.openapi.dialect import follow
from broker.product.declared import Declared
from broker.product.path_types import PathType
from broker.product.patterns import Pattern
from broker.product.routes import layers, list_router, router_of


class Documents:
    """Each app is asked for its document when a route below it is first looked up."""

    def __init__(self, product: ASGIApp, folder: Path, url: str | None, *, discover: bool) -> None:
        self._product, self._folder, self._discover = product, folder, discover
        self._public_path = urlsplit(url or "").path
        self._configured: OpenApiDocument | None = None
        self._roots: dict[str, Mapping[str, Any]] = {}
        self._apps: list[tuple[str, Callable[[], OpenApiDocument]]] | None = None

    def fault(self, cause: str) -> PolicyError:
        return setting_fault(self._folder, f"`product.openapi`: {cause}", "product", "openapi")

    def configure(self, content: bytes) -> list[Declared]:
        """Take a document, as JSON or YAML, in place of the product's own. Returns its operations."""
        try:
            if content.lstrip()[:1] != b"{":
                # By way of JSON, so that status codes are text.
                content = orjson.dumps(load_yaml(content)[0], option=orjson.OPT_NON_STR_KEYS)
            root = orjson.loads(content)
        except (ValueError, TypeError, YAMLError) as error:
            raise self.fault(f"not JSON or YAML: {' '.join(str(error).split())[:200]}") from None
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith("3."):
            raise self.fault("not an OpenAPI 3 document; convert it if it is Swagger 2")
        try:
            prefix = _prefix(root, self._public_path)
            self._configured, self._roots[""] = OpenApiDocument({**root, "servers": [{"url": prefix}]}), root
            return list(_operations(root, prefix, self._public_path))
        except (AttributeError, TypeError, KeyError, ValueError):
            raise self.fault("its `paths` or `servers` are malformed; run it through a validator") from None

    def about(self, pattern: str) -> Iterator[OpenApiDocument]:
        """Each document that may describe a route, innermost first."""
        if self._configured:
            yield self._configured
        if self._apps is None:
            self._apps = list(self._found(self._product, "")) if self._discover else []
        for prefix, document in self._apps:
            if pattern.startswith(prefix + "/") and (prefix or not self._configured):
                yield document()

    def root(self) -> Mapping[str, Any]:
        """The outermost app's document, once a route has been looked up in it."""
        return self._roots.get("", {})

    def _found(self, app: Any, prefix: str) -> Iterator[tuple[str, Callable[[], OpenApiDocument]]]:
        router = router_of(app)
        for entry in list_router(router).entries if router else ():
            if entry.inner is not None:
                yield from self._found(entry.matcher.app, prefix + entry.pattern.removesuffix("/{path}"))
        if describe := next((each.openapi for each in layers(app) if callable(getattr(each, "openapi", None))), None):
            yield prefix, cache(partial(self._document, describe, prefix))

    def _document(self, describe: Callable[[], Mapping[str, Any]], prefix: str) -> OpenApiDocument:
        self._roots[prefix] = _generate(describe, prefix)
        return OpenApiDocument(self._roots[prefix])


def _generate(describe: Callable[[], Mapping[str, Any]], prefix: str) -> Mapping[str, Any]:
    try:
        root = describe()
        # The router's patterns start at the product's root, and so must the document's.
        paths = {prefix + path: item for path, item in root.get("paths", {}).items()}
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300]
        cause = (
            f"its openapi() raised {type(error).__name__}: {reason}; mend that, or in broker.yaml set "
            "`product.openapi` to a file, or to false to offer routes without their schemas"
        )
        raise PolicyError(f"the app at {prefix or '/'}", cause) from error
    return {**root, "paths": paths}


def _prefix(root: Mapping[str, Any], public_path: str) -> str:
    """The path of the first server, less the part of it that a proxy strips."""
    server = (root.get("servers") or [{}])[0]
    defaults = {name: variable["default"] for name, variable in (server.get("variables") or {}).items()}
    path = f"/{urlsplit(server.get('url', '').format_map(defaults)).path.strip('/')}/"
    return (path.removeprefix(public_path) if path.startswith(public_path + "/") else path).rstrip("/")


def _operations(root: Mapping[str, Any], prefix: str, public_path: str) -> Iterator[Declared]:
    """A path that cannot be read has no method. It is still a route, and must not pass for a wider one."""
    for path, source in (root.get("paths") or {}).items():
        if not path.startswith("/"):
            continue
        try:
            item, pattern = follow(root, source), Pattern(prefix + path)
        except ValueError:
            with suppress(ValueError):
                yield Declared(None, Pattern.outline(prefix + path), PatternSpec())
            continue
        for method in METHODS:
            if method != "HEAD" and (operation := item.get(method.lower())) is not None:
                own = next((each for each in (operation, item) if each.get("servers")), None)
                parameters = [*(item.get("parameters") or ()), *(operation.get("parameters") or ())]
                types = {name: PathType(name, parameters, root).admits for name in pattern.kinds}
                served = Pattern(_prefix(own, public_path) + path) if own else pattern
                yield Declared(method, served, PatternSpec(), types=types)
