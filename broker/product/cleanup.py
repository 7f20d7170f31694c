"""Reads a dependency's or a middleware's source, to see whether an error in it can skip or undo a commit.

Only the forms listed here are known to be harmless. Any other code, or code without source, is assumed to commit.
"""

import ast
import inspect
import linecache
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from types import CodeType, FrameType
from typing import Any

_Function = ast.FunctionDef | ast.AsyncFunctionDef

# Each of these returns an object whose `with` block and `close()` commit nothing. `sqlite3.connect` is not listed,
# because its `with` block does commit.
_ONLY_CLOSE = {
    "aiosqlite.core.connect",
    "contextlib.aclosing",
    "contextlib.closing",
    "httpx.AsyncClient",
    "httpx.Client",
    "httpx2.AsyncClient",
    "httpx2.Client",
    "sqlalchemy.engine.base.Engine.connect",
    "sqlalchemy.ext.asyncio.engine.AsyncEngine.connect",
    "sqlalchemy.ext.asyncio.session.AsyncSession",
    "sqlalchemy.orm.session.Session",
}
_SESSION_MAKERS = {"sqlalchemy.orm.session.sessionmaker", "sqlalchemy.ext.asyncio.session.async_sessionmaker"}
_EXITS = {"__exit__", "__aexit__", "close", "aclose"}
_RELEASES = {"close", "aclose", "dispose", "putconn", "release", "remove", "reset", "rollback"}


def frame_only_cleans_up(frame: FrameType, line: int) -> bool:
    """Whether an error that passed through this line left nothing undone but cleaning up."""
    function = _source_of(frame.f_code)
    if function is None:
        return False
    reader = _CleanupReader(function, {**frame.f_builtins, **frame.f_globals, **frame.f_locals})
    return reader.is_harmless_at(function.body, line)


def dependency_only_cleans_up(call: Any) -> bool:
    """Whether an error that is thrown in at its `yield`, if it has one, leaves nothing undone but cleaning up."""
    while isinstance(call, partial):
        call = call.func
    if inspect.isclass(call):
        return True
    if not inspect.isroutine(call):
        if _is_generator(inspect.unwrap(call)):
            return False
        call = call.__call__
    inner = inspect.unwrap(call)
    if not _is_generator(call) and not _is_generator(inner):
        return True
    # A decorator may commit around the generator that it wraps. Those of contextlib do not.
    if inner is not call and not (_is_context_manager(call) and call.__wrapped__ is inner):
        return False
    function = _source_of(inner.__code__)
    if function is None or any(isinstance(node, ast.YieldFrom) for node in ast.walk(function)):
        return False
    reader = _CleanupReader(function, _names_of(inner, getattr(call, "__self__", None)))
    lines = [node.lineno for node in ast.walk(function) if isinstance(node, ast.Yield)]
    return bool(lines) and all(reader.is_harmless_at(function.body, line) for line in lines)


@dataclass(frozen=True)
class _CleanupReader:
    """Reads the syntax tree of one function. `names` holds the known values of the names that it uses."""

    function: _Function
    names: Mapping[str, Any]

    def is_harmless_at(self, block: list[ast.stmt], line: int) -> bool:
        """Whether `block` leaves the data the same with an error at `line` as without one."""
        for position, statement in enumerate(block):
            if _spans(statement, line):
                if isinstance(statement, ast.Return):
                    return True
                return self._encloses_harmlessly(statement, line) and self._is_optional(block[position + 1 :])
        return False

    def _encloses_harmlessly(self, statement: ast.stmt, line: int) -> bool:
        match statement:
            case ast.Expr() | ast.Raise():
                return True
            case ast.If(body=body, orelse=orelse):
                return self.is_harmless_at(body, line) or self.is_harmless_at(orelse, line)
            case ast.With(items=items, body=body) | ast.AsyncWith(items=items, body=body):
                only_closes = all(self._only_closes(item.context_expr) for item in items)
                # Python names the line of the `with` itself when the error leaves the block.
                return only_closes and (line < body[0].lineno or self.is_harmless_at(body, line))
            case ast.Try(body=body, handlers=handlers, orelse=orelse, finalbody=finalbody):
                in_handler = any(_spans(handler, line) for handler in handlers)
                return (
                    (in_handler or self.is_harmless_at(body, line))
                    and all(self._is_optional(handler.body) for handler in handlers)
                    and self._is_optional(orelse)
                    and all(map(self._releases, finalbody))
                )
        return False

    def _is_optional(self, block: list[ast.stmt]) -> bool:
        """Whether the data is the same whether or not these statements run."""
        for statement in block:
            match _call_in(statement):
                case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="close" | "aclose" | "rollback")):
                    sources = list(self._sources_of(name))
                    if not sources or not all(map(self._only_closes, sources)):
                        return False
                case _ if not self._is_inert(statement):
                    return False
        return True

    def _releases(self, statement: ast.stmt) -> bool:
        """Whether a statement in a `finally` block, which runs with or without an error, only frees a resource."""
        if isinstance(statement, ast.If):
            return all(map(self._releases, [*statement.body, *statement.orelse]))
        match _call_in(statement):
            case ast.Call(func=ast.Attribute(attr=method), keywords=[]) if method in _RELEASES:
                return True
        return self._is_inert(statement)

    def _is_inert(self, statement: ast.stmt) -> bool:
        """Whether a statement does no more than leave the function, print or log."""
        match statement:
            case ast.Pass() | ast.Raise() | ast.Return(value=None):
                return True
        call = _call_in(statement)
        if call is None:
            return False
        callee = self._value_of(call.func)
        return callee is print or getattr(callee, "__module__", None) == logging.__name__

    def _only_closes(self, expression: ast.expr) -> bool:
        """Whether an expression makes an object that commits nothing when it is closed."""
        if not isinstance(expression, ast.Call):
            return False
        callee = self._value_of(expression.func)
        if _is_context_manager(callee):
            return dependency_only_cleans_up(callee)
        if _full_name(type(callee)) in _SESSION_MAKERS:
            callee = callee.class_
        if not inspect.isclass(callee):
            return _full_name(callee) in _ONLY_CLOSE
        # A subclass of a listed class is as harmless, unless it has changed how it closes.
        for cls in callee.__mro__:
            if _full_name(cls) in _ONLY_CLOSE:
                return True
            if _EXITS & vars(cls).keys():
                break
        return False

    def _sources_of(self, name: str) -> Iterator[ast.expr]:
        """Yields the expressions that give a local variable its value."""
        for node in ast.walk(self.function):
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=target)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
                    | ast.withitem(optional_vars=ast.Name(id=target), context_expr=value)
                ) if target == name:
                    yield value

    def _value_of(self, expression: ast.expr) -> Any:
        """Returns what a dotted name stands for, or None if that is not known."""
        match expression:
            case ast.Name(id=name):
                return self.names.get(name)
            case ast.Attribute(value=owner, attr=name):
                return getattr(self._value_of(owner), name, None)
        return None


@lru_cache(maxsize=256)
def _source_of(code: CodeType) -> _Function | None:
    source = "".join(linecache.getlines(code.co_filename))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _Function) and node.name == code.co_name:
            first_line = min(each.lineno for each in (node, *node.decorator_list))
            if first_line == code.co_firstlineno:
                return node
    return None


def _names_of(function: Any, instance: Any) -> dict[str, Any]:
    code = function.__code__
    names = {**function.__builtins__, **function.__globals__, **inspect.getclosurevars(function).nonlocals}
    # A local variable hides a global of its name, and its value is gone by now.
    names |= dict.fromkeys((*code.co_varnames, *code.co_cellvars))
    if instance is not None:
        names[code.co_varnames[0]] = instance
    return names


def _call_in(statement: ast.stmt) -> ast.Call | None:
    match statement:
        case ast.Expr(value=ast.Call() as call) | ast.Expr(value=ast.Await(value=ast.Call() as call)):
            return call
    return None


def _spans(node: ast.stmt | ast.ExceptHandler, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _is_generator(function: Any) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _is_context_manager(function: Any) -> bool:
    """Whether `@contextmanager` or `@asynccontextmanager` made it."""
    made_by_contextlib = getattr(function, "__globals__", {}).get("__name__") == "contextlib"
    return made_by_contextlib and _is_generator(getattr(function, "__wrapped__", None))


def _full_name(value: Any) -> str:
    return f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
