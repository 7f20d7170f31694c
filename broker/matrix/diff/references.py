"""Finds which of the app's own functions and constants a name in its code stands for. None of that code is run."""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib.util import resolve_name
from types import FunctionType, MethodType, ModuleType
from typing import Annotated, Any, get_origin

from broker.matrix.diff.constants import Constant, ConstantFinder
from broker.matrix.diff.handlers import FunctionNode, app_modules, is_library

Functions = tuple[FunctionType, ...]
"""What one call may run: a function with its decorators, or the methods that share a name."""

_UNKNOWN: Any = object()
_MOST_NAMESAKES = 5
_MOST_WRAPPERS = 10
# Containers, sessions and clients have these too, so the name alone does not show that the app's method is meant.
_COMMON_NAMES = frozenset(
    (*dir(dict), *dir(list), *dir(set), *dir(str), "all", "close", "commit", "create", "delete", "execute", "filter")
) | {"first", "json", "list", "one", "patch", "post", "put", "query", "read", "run", "save", "send", "write"}


class AppIndex:
    """What is looked up once for the whole app."""

    def __init__(self) -> None:
        self.constants = ConstantFinder()

    @cached_property
    def members(self) -> dict[str, list[Any]]:
        """The methods and properties of the app's classes, by name."""
        found: dict[str, list[Any]] = defaultdict(list)
        for module_name, module in sorted(app_modules().items()):
            for value in list(vars(module).values()):
                if issubclass(type(value), type) and value.__module__ == module_name:
                    for name, member in vars(value).items():
                        if name not in _COMMON_NAMES and _is_a_member(member) and member not in found[name]:
                            found[name].append(member)
        return {name: members for name, members in found.items() if len(members) <= _MOST_NAMESAKES}


class Namespace:
    """The names that one function can use, or with no function, those of a module."""

    def __init__(self, index: AppIndex, module: dict[str, Any]) -> None:
        self._index = index
        self._module = module
        self._locals: dict[str, Any] = {}
        self._imported: dict[str, tuple[str, str]] = {}
        self.closure: dict[str, Any] = {}

    @classmethod
    def of(cls, index: AppIndex, function: FunctionType, node: FunctionNode) -> "Namespace":
        names = cls(index, function.__globals__)
        code = function.__code__
        names._locals = dict.fromkeys((*code.co_varnames, *code.co_cellvars, *code.co_freevars), _UNKNOWN)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            # A cell is empty if its variable was never given a value.
            with suppress(ValueError):
                names.closure[name] = cell.cell_contents
        # What a decorator wraps is compared in its own right, and is no part of the decorator.
        wrapped = _layers(function)[1:]
        for name, value in names.closure.items():
            if not any(layer is each for layer in _layers(value) for each in wrapped):
                names._locals[name] = value
        names._note_parameters(node, code.co_qualname)
        for each in ast.walk(node):
            names._note(each)
        return names

    def functions(self, node: ast.expr, *, is_called: bool = True) -> Functions:
        """Returns the app's functions that run if the expression is called, or else if it is only read."""
        value = self.value(node)
        candidates = [value]
        if value is _UNKNOWN and isinstance(node, ast.Attribute):
            candidates = self._index.members.get(node.attr, [])
            if not is_called:
                candidates = list(filter(_is_a_property, candidates))
        elif not is_called and not (_is_a_property(value) or type(value) in (FunctionType, partial)):
            return ()
        layers = [layer for each in candidates for layer in _layers(each)]
        return tuple(each for each in layers if type(each) is FunctionType and _is_the_apps(each))

    def constant(self, node: ast.expr) -> Constant | None:
        finder = self._index.constants
        value = self.value(node)
        if value is _UNKNOWN:
            return None
        if isinstance(node, ast.Attribute):
            return finder.of_attribute(self.value(node.value), node.attr, value)
        if isinstance(node, ast.Name) and node.id in self._imported:
            return finder.of_module(*self._imported[node.id], value)
        if isinstance(node, ast.Name) and node.id not in self._locals:
            return finder.of_module(self._module.get("__name__", ""), node.id, value)
        return None

    def value(self, node: ast.expr) -> Any:
        """A class stands for its objects too."""
        if isinstance(node, ast.Name):
            return self._locals.get(node.id, self._module.get(node.id, _UNKNOWN))
        if isinstance(node, ast.Attribute):
            owner = self.value(node.value)
            return _UNKNOWN if owner is _UNKNOWN else inspect.getattr_static(owner, node.attr, _UNKNOWN)
        if isinstance(node, ast.Call):
            made = self.value(node.func)
            return made if issubclass(type(made), type) and made is not super else _UNKNOWN
        return _UNKNOWN

    def _note_parameters(self, node: FunctionNode, qualified_name: str) -> None:
        for each in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs):
            kind = _UNKNOWN
            if each.arg in ("self", "cls"):
                kind = self._module.get(qualified_name.rpartition(".")[0], _UNKNOWN)
            elif isinstance(each.annotation, ast.Name | ast.Attribute):
                kind = self.value(each.annotation)
                if kind is not _UNKNOWN and get_origin(kind) is Annotated:
                    kind = kind.__origin__
            if issubclass(type(kind), type):
                self._locals[each.arg] = kind

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                # The variables of a comprehension or of an inner function hide the module's names too.
                self._locals.setdefault(name, _UNKNOWN)
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call) if name in self._locals:
                self._locals[name] = self.value(call)
            case ast.Import():
                for alias in node.names:
                    package = alias.name.partition(".")[0]
                    loaded = sys.modules.get(alias.name if alias.asname else package, _UNKNOWN)
                    self._locals[alias.asname or package] = loaded
            case ast.ImportFrom():
                with suppress(ImportError):
                    source = resolve_name("." * node.level + (node.module or ""), self._module.get("__package__"))
                    for alias in node.names:
                        value = inspect.getattr_static(sys.modules.get(source), alias.name, _UNKNOWN)
                        self._locals[alias.asname or alias.name] = value
                        self._imported[alias.asname or alias.name] = source, alias.name


def names_in(node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Yields each name and attribute that is read, and whether it is called."""
    called = {each.func for each in ast.walk(node) if isinstance(each, ast.Call)}
    for each in ast.walk(node):
        if isinstance(each, ast.Name | ast.Attribute) and isinstance(each.ctx, ast.Load):
            yield each, each in called


def _layers(value: Any) -> list[Any]:
    """Lists a value and each thing to which it hands a call."""
    layers: list[Any] = []
    while value is not None and value is not _UNKNOWN and len(layers) < _MOST_WRAPPERS:
        layers.append(value)
        kind = type(value)
        if kind in (MethodType, staticmethod, classmethod):
            value = value.__func__
        elif kind in (partial, cached_property):
            value = value.func
        elif kind is property:
            value = value.fget
        elif issubclass(kind, type):
            value = inspect.getattr_static(value, "__init__", None)
        else:
            wrapped = inspect.getattr_static(value, "__wrapped__", None)
            call = None if kind is ModuleType else inspect.getattr_static(kind, "__call__", None)
            value = call if wrapped is None and type(call) is FunctionType else wrapped
    return layers


def _is_the_apps(function: FunctionType) -> bool:
    # The methods of a dataclass or of a mapped class are generated, and have no file.
    file = function.__code__.co_filename
    return not file.startswith("<") and not is_library(file)


def _is_a_member(value: Any) -> bool:
    return type(value) in (FunctionType, staticmethod, classmethod) or _is_a_property(value)


def _is_a_property(value: Any) -> bool:
    return type(value) in (property, cached_property)
