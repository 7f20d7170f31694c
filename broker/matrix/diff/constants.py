"""Finds the statements that set one of the app's constants.

Those are compared, and not the value, which may come from the environment or be another at each start.
"""

import ast
import re
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from functools import cache, partial
from importlib.util import resolve_name
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType, NoneType
from typing import Any

from broker.matrix.diff.handlers import is_library

_DATA = (str, bytes, Number, NoneType, tuple, list, set, frozenset, dict, Enum, re.Pattern, timedelta)
_MOST_IMPORTS = 10


@dataclass(frozen=True)
class Constant:
    module: str
    name: str
    """That of a class's attribute is `Class.attribute`."""


@dataclass
class _ModuleSource:
    settings: defaultdict[str, list[ast.expr]] = field(default_factory=lambda: defaultdict(list))
    """For each name, the expressions that give it its value or add to it."""
    imports: dict[str, Constant] = field(default_factory=dict)
    star_imports: list[str] = field(default_factory=list)


class ConstantFinder:
    def __init__(self) -> None:
        self._source_of = cache(_read_module)

    def expressions(self, constant: Constant) -> list[ast.expr]:
        return self._source_of(constant.module).settings.get(constant.name, [])

    def of_module(self, module: str, name: str, value: Any) -> Constant | None:
        """Follows imports to the module that sets the name."""
        candidates = [Constant(module, name)] if _is_a_constant(value) else []
        for _ in range(_MOST_IMPORTS):
            if not candidates:
                break
            candidate = candidates.pop()
            if self.expressions(candidate):
                return candidate
            source = self._source_of(candidate.module)
            if candidate.name in source.imports:
                candidates.append(source.imports[candidate.name])
            else:
                candidates += [Constant(each, candidate.name) for each in source.star_imports]
        return None

    def of_attribute(self, owner: Any, name: str, value: Any) -> Constant | None:
        if type(owner) is ModuleType:
            return self.of_module(owner.__name__, name, value)
        for parent in (owner if issubclass(type(owner), type) else type(owner)).__mro__:
            candidate = Constant(parent.__module__, f"{parent.__qualname__}.{name}")
            if _is_a_constant(value) and self.expressions(candidate):
                return candidate
        return None


def _is_a_constant(value: Any) -> bool:
    """An object of a library's, such as an engine or a logger, is not one. Its options decide nothing."""
    return issubclass(type(value), (*_DATA, FunctionType, partial)) or _file_of(type(value).__module__) is not None


def _file_of(module: str) -> str | None:
    """Returns None unless the module is the app's."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return file if isinstance(file, str) and not is_library(file) else None


def _read_module(module: str) -> _ModuleSource:
    source = _ModuleSource()
    file = _file_of(module)
    if file:
        with suppress(OSError, SyntaxError, ValueError):
            _read(ast.parse(Path(file).read_bytes()), "", source, sys.modules[module].__package__)
    return source


def _read(block: ast.AST, prefix: str, source: _ModuleSource, package: str | None) -> None:
    for node in ast.iter_child_nodes(block):
        match node:
            case ast.ClassDef():
                _read(node, f"{prefix}{node.name}.", source, package)
            case ast.If() | ast.Try() | ast.ExceptHandler() | ast.With() | ast.For():
                _read(node, prefix, source, package)
            case ast.Assign():
                for target in node.targets:
                    _note_setting(target, node.value, prefix, source)
            case ast.AnnAssign(value=ast.expr() as value) | ast.AugAssign(value=value):
                _note_setting(node.target, value, prefix, source)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))) as call):
                source.settings[prefix + name].append(call)
            case ast.ImportFrom():
                with suppress(ImportError):
                    origin = resolve_name("." * node.level + (node.module or ""), package)
                    for alias in node.names:
                        if alias.name == "*":
                            source.star_imports.append(origin)
                        source.imports[alias.asname or alias.name] = Constant(origin, alias.name)


def _note_setting(target: ast.expr, value: ast.expr, prefix: str, source: _ModuleSource) -> None:
    match target:
        case ast.Name(id=name):
            source.settings[prefix + name].append(value)
        case ast.Subscript(value=holder, slice=key):
            _note_setting(holder, ast.Tuple([key, value], ast.Load()), prefix, source)
        case ast.Tuple(elts=parts):
            for position, part in enumerate(parts):
                _note_setting(part, ast.Subscript(value, ast.Constant(position), ast.Load()), prefix, source)
