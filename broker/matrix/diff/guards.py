"""Identifies what stands between a request and its handler, so that a guard which is removed or replaced shows."""

import ast
import builtins
import inspect
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from broker.core.ids import digest
from broker.matrix.diff.authority import GuardIdentity
from broker.matrix.diff.change import canonical
from broker.matrix.diff.code_graph import CodeGraph
from broker.matrix.diff.frameworks import RouteDeclaration
from broker.matrix.diff.handlers import (
    SourceReader,
    closed_over,
    is_brokers_code,
    is_code,
    is_library,
    parts_of,
)
from broker.matrix.diff.logic import normalized

_DEEPEST_VALUE = 4
# The wrappers of these modules keep nobody out.
_PLUMBING = (
    *("django.views.", "django.db.", "django.utils.decorators", "ninja.operation", "flask.views", "asgiref."),
    *("contextlib", "flask_smorest.", "webargs.", "fastapi.", "starlette.routing"),
)
# Of the methods that a class has from a library, only these decide anything.
_ENTRIES = ("__call__", "has_permission", "has_object_permission", "allow_request", "filter_queryset")
_WORDING = ("scheme_name", "description", "openapi_description", "openapi_security_schema", "model", "message")
# An absolute path or an address differs from one machine to the next.
_LOCATION = re.compile(r"(^|:)/")


class GuardReader:
    """Each guard is read once, however many routes it stands before."""

    def __init__(self, sources: SourceReader, graph: CodeGraph) -> None:
        self._graph = graph
        self._sources = sources
        self._known: dict[int, tuple[Any, GuardIdentity]] = {}

    def guards(self, declared: RouteDeclaration, handlers: Sequence[Any]) -> list[GuardIdentity]:
        found = [*declared.guards, *filter(self._may_decide, declared.dependencies)]
        found += _decorators([*handlers, *declared.methods, *found])
        identities = [self._identity(each) for each in found if not is_brokers_code(each)]
        for name, value in declared.conditions.items():
            identities.append(GuardIdentity(name=name, code=name, arguments=_digest_of(value)))
        return list(dict.fromkeys(identities))

    def _identity(self, guard: Any) -> GuardIdentity:
        if id(guard) not in self._known:
            texts = [self._logic(function) for function in functions_of(guard)]
            if _is_library_class(guard):
                texts.append([_name(guard)])
            identity = GuardIdentity(
                name=_name(guard),
                code=digest(texts or _name(guard))[:32],
                arguments=_digest_of(_arguments(guard, 0)),
                unit=self._graph.add("logic", functions_of(guard)),
            )
            self._known[id(guard)] = guard, identity
        return self._known[id(guard)][1]

    def _logic(self, function: FunctionType) -> list[str]:
        nodes = [] if is_library(function.__code__.co_filename) else self._sources.nodes(function.__code__)
        return [normalized(node, function) for node in nodes] or [_name(function)]

    def _may_decide(self, dependency: Any) -> bool:
        """Returns False for one that only gathers parameters, such as those of paging."""
        for function in functions_of(dependency):
            if function.__code__.co_filename.startswith("<"):
                # A dataclass's methods are generated.
                continue
            nodes = self._sources.nodes(function.__code__)
            if not nodes or is_library(function.__code__.co_filename):
                return True
            for node in nodes:
                body = node.body if isinstance(node.body, list) else [node.body]
                if any(_may_refuse(each) for statement in body for each in ast.walk(statement)):
                    return True
        return False


def _may_refuse(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return not hasattr(builtins, ast.unparse(node.func))
    return isinstance(node, ast.Raise | ast.Assert | ast.Compare)


def functions_of(guard: Any) -> list[FunctionType]:
    """Lists the code that a guard is made of. For a class or an object, that is each method that the app wrote."""
    if isinstance(guard, partial):
        return functions_of(guard.func)
    if isinstance(guard, MethodType):
        return functions_of(guard.__func__)
    if isinstance(guard, FunctionType):
        return [guard]
    # DRF joins permissions with `&`, `|` and `~` into an object that holds their classes.
    operands = [getattr(guard, name) for name in ("op1_class", "op2_class") if hasattr(guard, name)]
    functions = [function for operand in operands for function in functions_of(operand)]
    for parent in (guard if inspect.isclass(guard) else type(guard)).__mro__:
        methods = [getattr(each, "__func__", each) for _, each in sorted(vars(parent).items())]
        for method in methods:
            if type(method) is FunctionType and (
                method.__name__ in _ENTRIES or not is_library(method.__code__.co_filename)
            ):
                functions.append(method)
    return functions


def _decorators(handlers: Sequence[Any]) -> Iterator[Any]:
    """Yields each function that wraps another, and the decorators that Django applies to a method as it is called."""
    for part in filter(inspect.isfunction, parts_of(handlers)):
        cells = dict(zip(part.__code__.co_freevars, closed_over(part), strict=False))
        if _name(part).startswith("django.utils.decorators") and "decorators" in cells:
            yield from cells["decorators"]
        elif hasattr(part, "__wrapped__") and not _name(part).startswith(_PLUMBING):
            yield part


def _is_library_class(guard: Any) -> bool:
    """Whether it is such a class or an object of one. Two of those may differ in nothing but their names."""
    file = getattr(sys.modules.get(getattr(guard, "__module__", "")), "__file__", None)
    return not isinstance(guard, FunctionType | MethodType | partial) and file is not None and is_library(file)


def _name(guard: Any) -> str:
    if isinstance(guard, partial):
        return _name(guard.func)
    if isinstance(guard, MethodType):
        return _name(guard.__func__)
    if isinstance(guard, FunctionType):
        # `functools.wraps` gives a wrapper the name of what it wraps. Its code keeps its own.
        return f"{guard.__globals__.get('__name__')}.{guard.__code__.co_qualname.partition('.<locals>')[0]}"
    kind = guard if inspect.isclass(guard) else type(guard)
    return f"{kind.__module__}.{kind.__qualname__}"


def _arguments(guard: Any, depth: int) -> Any:
    """Returns what a guard was made with, such as the role in `requires("admin")`."""
    if isinstance(guard, partial):
        return [_plain(guard.args, depth), _plain(guard.keywords, depth), _arguments(guard.func, depth)]
    if isinstance(guard, MethodType):
        return _arguments(guard.__self__, depth)
    if isinstance(guard, FunctionType):
        wrapped = getattr(guard, "__wrapped__", None)
        values = [each for each in closed_over(guard) if each is not wrapped]
        if "__class__" in guard.__code__.co_freevars:
            # A method that calls `super()` closes over its own class.
            values = [each for each in values if not inspect.isclass(each)]
        defaults = [*(guard.__defaults__ or ()), *(guard.__kwdefaults__ or {}).values()]
        simple = [each for each in defaults if isinstance(each, str | int | Enum | tuple | list | set)]
        return [_plain(values, depth), _plain(simple, depth)]
    kind = guard if inspect.isclass(guard) else type(guard)
    held: dict[str, Any] = {}
    for holder in (*reversed(kind.__mro__), guard):
        held |= getattr(holder, "__dict__", {})
    values_held = {name: each for name, each in held.items() if not name.startswith("__") and name not in _WORDING}
    return _plain({name: each for name, each in values_held.items() if not _is_method(name, each, guard)}, depth)


def _is_method(name: str, value: Any, guard: Any) -> bool:
    is_the_objects_own = not inspect.isclass(guard) and name in getattr(guard, "__dict__", {})
    return not is_the_objects_own and hasattr(type(value), "__get__")


def _plain(value: Any, depth: int) -> Any:
    """Returns a JSON value that is the same in every process. An object that has none is given by its class."""
    kind = type(value)
    if issubclass(kind, Enum):
        return _plain(value.value, depth)
    if kind is str:
        return "" if _LOCATION.search(value) else value
    if value is None or kind in (bool, int, float):
        return repr(value)
    if depth < _DEEPEST_VALUE:
        if kind in (list, tuple):
            return [_plain(each, depth + 1) for each in value]
        if kind in (set, frozenset):
            return sorted((_plain(each, depth + 1) for each in value), key=canonical)
        if issubclass(kind, Mapping):
            return {str(_plain(key, depth)): _plain(each, depth + 1) for key, each in value.items()}
    if kind is FunctionType and value.__name__ == "<lambda>":
        constants = [each for each in value.__code__.co_consts if not inspect.iscode(each)]
        return [value.__code__.co_names, _plain(constants, depth + 1)]
    if not is_code(value):
        is_joined = kind.__module__ == "rest_framework.permissions" and depth < _DEEPEST_VALUE
        return _arguments(value, depth) if is_joined else kind.__name__
    name = _name(value).rpartition(".")[2]
    if inspect.isclass(value) or depth >= _DEEPEST_VALUE:
        return name
    return [name, _arguments(value, depth + 1)]


def _digest_of(value: Any) -> str:
    return digest(_plain(value, -_DEEPEST_VALUE))[:32]
