"""Finds where the app's own code reads a request for itself, past what any schema says."""

import ast
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from types import FunctionType
from typing import Any

from broker.matrix.diff.handlers import FunctionNode, SourceReader, is_library

_PLACES = {
    **dict.fromkeys(("query_params", "args", "GET"), "query"),
    **dict.fromkeys(("cookies", "COOKIES"), "cookie"),
    "headers": "header",
}
_BODY = frozenset(("json", "get_json", "get_data", "body", "form", "stream", "files", "FILES", "values", "POST"))
_WHOLE_QUERY = ("query_string", "url.query")
# These say who is calling and how, and choose nothing.
_USUAL_HEADERS = ("authorization", "user-agent", "accept", "accept-language", "content-type", "host", "x-request-id")


@dataclass
class RawReads:
    keys: set[tuple[str, str]] = field(default_factory=set)
    """The place and the name of each parameter that is read by a name written in the code."""
    is_open_ended: bool = False
    """Whether the body is read, or the query in any other way."""
    helpers: list[FunctionType] = field(default_factory=list)
    """The functions that may be handed the request."""


class RawReadFinder:
    def __init__(self, sources: SourceReader) -> None:
        self._sources = sources
        self._reads_of = cache(self._read)

    def reads(self, functions: Iterable[FunctionType]) -> RawReads:
        """A library's functions are left out, because they read the request in order to hold it to its schema."""
        found = RawReads()
        waiting = list(functions)
        seen = set()
        while waiting:
            function = waiting.pop()
            if function not in seen and not is_library(function.__code__.co_filename):
                seen.add(function)
                own = self._reads_of(function)
                found.keys |= own.keys
                found.is_open_ended |= own.is_open_ended
                waiting += own.helpers
        return found

    def _read(self, function: FunctionType) -> RawReads:
        found = RawReads()
        for node in self._sources.nodes(function.__code__):
            requests = requests_in(node)
            keys = dict(filter(None, map(key_read_by, ast.walk(node))))
            for each in ast.walk(node):
                if isinstance(each, ast.Call):
                    helper = _look_up(each.func, function.__globals__)
                    if type(helper) is FunctionType:
                        found.helpers.append(inspect.unwrap(helper))
                if not isinstance(each, ast.Attribute | ast.Subscript):
                    continue
                holder = ast.unparse(each.value)
                attribute = getattr(each, "attr", "")
                if holder in requests and attribute in _PLACES and each in keys:
                    found.keys.add((_PLACES[attribute], keys[each]))
                    continue
                is_raw = holder in requests and (attribute in _BODY or _PLACES.get(attribute) == "query")
                if is_raw or any(_is_read_past_its_schema(each, request) for request in requests):
                    found.is_open_ended = True
        found.keys = {
            (place, key) for place, key in found.keys if place != "header" or key.lower() not in _USUAL_HEADERS
        }
        return found


def _is_read_past_its_schema(node: ast.Attribute | ast.Subscript, request: str) -> bool:
    # DRF's `request.data` is described if it is handed to a serializer whole, and not if fields are picked from it.
    return ast.unparse(node.value) == f"{request}.data" or ast.unparse(node) in (
        f"{request}.{way}" for way in _WHOLE_QUERY
    )


def requests_in(function: FunctionNode) -> set[str]:
    requests = {"request", "self.request", "flask.request"}
    for each in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs):
        kind = ast.unparse(each.annotation).strip("'").partition("[")[0] if each.annotation else ""
        if kind.endswith(("Request", "HTTPConnection", "ASGIConnection")):
            requests.add(each.arg)
    return requests


def key_read_by(node: ast.AST) -> tuple[ast.AST, str] | None:
    """For `mapping["key"]`, `mapping.get("key")` and `"key" in mapping`, returns the mapping and the key."""
    match node:
        case (
            ast.Subscript(value=mapping, slice=ast.Constant(value=str(key)))
            | ast.Call(
                func=ast.Attribute(value=mapping, attr="get" | "getlist"), args=[ast.Constant(value=str(key)), *_]
            )
            | ast.Compare(left=ast.Constant(value=str(key)), ops=[ast.In() | ast.NotIn()], comparators=[mapping])
        ):
            return mapping, key
    return None


def _look_up(name: ast.expr, namespace: dict[str, Any]) -> Any:
    if isinstance(name, ast.Name):
        return namespace.get(name.id)
    if isinstance(name, ast.Attribute):
        module = _look_up(name.value, namespace)
        if type(module) is type(inspect):
            return vars(module).get(name.attr)
    return None
