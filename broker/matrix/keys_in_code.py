"""Finds the query keys and the fields of a body that a route's code reads by name, whatever its schema says."""

import ast
import inspect
from functools import cache
from types import CodeType

from broker.matrix.diff.frameworks import declaration_of
from broker.matrix.diff.handlers import FunctionNode, SourceReader, parts_of
from broker.matrix.diff.raw_reads import key_read_by, requests_in
from broker.product.routes import RouteInfo

_LOCATIONS = {
    **dict.fromkeys(("query_params", "args", "GET"), "query"),
    **dict.fromkeys(("data", "json", "get_json"), "body"),
}
_SOURCES = SourceReader()


def keys_read_by(route: RouteInfo) -> list[tuple[str, str]]:
    """Returns the location and the name of each. Only the handler and its view's own methods are read."""
    declared = declaration_of(route)
    functions = filter(inspect.isfunction, [*parts_of(route.handlers), *declared.methods, *declared.guards])
    found = {key for function in functions for key in _keys_in(inspect.unwrap(function).__code__)}
    return sorted(key for key in found if key[0] == "query" or route.method not in ("GET", "HEAD"))


@cache
def _keys_in(code: CodeType) -> list[tuple[str, str]]:
    found = []
    for function in _SOURCES.nodes(code):
        variables = {
            ast.unparse(node.targets[0]): _location_of(node.value, function)
            for node in ast.walk(function)
            if isinstance(node, ast.Assign)
        }
        for mapping, key in filter(None, map(key_read_by, ast.walk(function))):
            location = _location_of(mapping, function) or variables.get(ast.unparse(mapping))
            if location:
                found.append((location, key))
    return found


def _location_of(node: ast.AST, function: FunctionNode) -> str | None:
    """Returns `body` for such as `request.data` and `await request.json()`, and `query` for `request.args`."""
    match node:
        case ast.Await(value=inner) | ast.Call(func=inner) | ast.BoolOp(values=[inner, *_]):
            return _location_of(inner, function)
        case ast.Attribute(value=holder, attr=name) if name in _LOCATIONS:
            return _LOCATIONS[name] if ast.unparse(holder) in requests_in(function) else None
    return None
