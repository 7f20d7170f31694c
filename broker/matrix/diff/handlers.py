"""Identifies the code that serves each route, so that a route which keeps its name and changes its handler shows."""

import ast
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from broker.core.ids import digest
from broker.matrix.diff.authority import HandlerIdentity
from broker.product.routes import layers

_MOST_PARTS = 100
_BROKER = Path(__file__).resolve().parents[2]
_LIBRARIES = tuple(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib"))
# The methods to which those of DRF's and Django's generic views hand a request.
_GENERIC_ACTIONS = {
    "get": ("list", "retrieve", "get_context_data"),
    "post": ("create", "form_valid"),
    "put": ("update",),
    "patch": ("partial_update", "update"),
    "delete": ("destroy",),
}

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class SourceReader:
    """Reads the source of a route's `handlers`. Each file is parsed once, and each function is read once."""

    def __init__(self) -> None:
        self._functions_in = cache(_functions_by_line)
        self._text_of = cache(self._text)

    def identity(self, handlers: Sequence[Any]) -> HandlerIdentity:
        parts = parts_of(handlers)
        # A decorator takes the name of what it wraps, and is compared as a guard.
        names = dict.fromkeys(f"{part.__module__}.{part.__qualname__}" for part in parts)
        return HandlerIdentity(name=", ".join(names), code=digest(list(map(self._text_of, parts)))[:32])

    def takes_input(self, handlers: Sequence[Any]) -> bool:
        """Returns False only for functions that can be seen to use none of their arguments."""
        parts = parts_of(handlers)
        # FastAPI's own handlers serve its OpenAPI and the pages that show it.
        if parts[0].__module__ == "fastapi.applications" and inspect.isfunction(parts[0]):
            return False
        # Under Flask, any function can read the request without being given it.
        if "flask" in sys.modules or not all(map(inspect.isfunction, parts)):
            return True
        for function in parts:
            nodes = self.nodes(function.__code__)
            if not nodes or any(map(_uses_an_argument, nodes)):
                return True
        return False

    def makes_its_own_response(self, handlers: Sequence[Any]) -> bool:
        """Whether a handler returns a successful JSON response of its own, which no response model filters."""
        for function in filter(inspect.isfunction, parts_of(handlers)):
            for node in self.nodes(function.__code__):
                if any(map(_returns_a_response, ast.walk(node))):
                    return True
        return False

    def nodes(self, code: CodeType) -> list[FunctionNode]:
        return self._functions_in(code.co_filename).get(code.co_firstlineno, [])

    def _text(self, part: Any) -> list[str]:
        if inspect.isclass(part):
            methods = [each for each in vars(part).values() if type(each) is FunctionType]
            return [part.__qualname__, *(text for method in methods for text in self._text_of(method))]
        # The broker's own code changes with its version, which is no change of the app's.
        if Path(part.__code__.co_filename).is_relative_to(_BROKER):
            return [part.__qualname__]
        texts = [_without_name(node) for node in self.nodes(part.__code__)] or [part.__qualname__]
        # A factory's handlers differ only in what they close over. Text with a slash may be a path of this machine.
        return texts + [value for value in closed_over(part) if type(value) is str and "/" not in value]


def _uses_an_argument(function: FunctionNode) -> bool:
    arguments = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    return any(isinstance(each, ast.Name) and each.id in arguments for each in ast.walk(function))


def _returns_a_response(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Return) and isinstance(node.value, ast.Call)):
        return False
    statuses = [ast.unparse(each.value) for each in node.value.keywords if each.arg in ("status", "status_code")]
    is_successful = all(re.search(r"(?<!\d)2\d\d", status) for status in statuses)
    return is_successful and ast.unparse(node.value.func).lower().endswith("jsonresponse")


def parts_of(handlers: Sequence[Any]) -> list[Any]:
    """Lists the functions and classes that handlers are made of: themselves, and what they wrap or close over."""
    parts: list[Any] = []
    waiting = list(handlers)
    for _ in range(_MOST_PARTS):
        if not waiting:
            break
        part = waiting.pop(0)
        if isinstance(part, partial):
            waiting += [part.func, *filter(is_code, (*part.args, *part.keywords.values()))]
        elif inspect.ismethod(part):
            waiting += [part.__func__, type(part.__self__)]
        elif not is_code(part):
            waiting += [layer if is_code(layer) else type(layer) for layer in layers(part)]
        elif part not in parts:
            parts.append(part)
            waiting += filter(is_code, closed_over(part))
    return parts


def serving_functions(handlers: Sequence[Any], methods: Sequence[Any]) -> list[FunctionType]:
    """Lists the app's own functions among the parts of a handler, without its decorators. The innermost comes first."""
    parts = parts_of([*handlers, *methods])
    for view_class in filter(inspect.isclass, handlers):
        for method in filter(inspect.isfunction, methods):
            if is_library(method.__code__.co_filename):
                actions = [getattr(view_class, name, None) for name in _GENERIC_ACTIONS.get(method.__name__, ())]
                parts += parts_of(list(filter(inspect.isfunction, actions)))
    functions = [each for each in dict.fromkeys(parts) if inspect.isfunction(each) and not hasattr(each, "__wrapped__")]
    own = [each for each in functions if not is_library(each.__code__.co_filename)]
    # A decorator that does not use `functools.wraps` can be told only by its being made inside another function.
    return sorted(own, key=lambda each: "<locals>" in each.__code__.co_qualname)


def is_code(value: Any) -> bool:
    # `isinstance` would make a lazy object, such as Django has many of, load what it stands for.
    return issubclass(type(value), FunctionType | MethodType | partial | type)


def closed_over(part: Any) -> Iterator[Any]:
    if not inspect.isfunction(part):
        return
    for cell in part.__closure__ or ():
        # A cell is empty if its variable was never given a value.
        with suppress(ValueError):
            yield cell.cell_contents


def _functions_by_line(file: str) -> dict[int, list[FunctionNode]]:
    """A function's first line is that of its first decorator. Several lambdas can share one."""
    try:
        tree = ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return {}
    found: dict[int, list[FunctionNode]] = {}
    for node in ast.walk(tree):
        if isinstance(node, FunctionNode):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(first, []).append(node)
    return found


def _without_name(node: FunctionNode) -> str:
    if isinstance(node, ast.Lambda):
        return ast.unparse(node)
    body = node.body[1:] if ast.get_docstring(node) is not None else node.body
    return "\n".join(map(ast.unparse, (node.args, *body)))


def source_digests(modules: Iterable[str]) -> dict[str, str]:
    """Returns a digest of each Python file of the app, by a name that does not depend on where the app lies.

    The app is the packages of `modules`, and each other that is loaded and is not an installed library. Whole packages
    are read, because an app may import a module only when a request needs it.
    """
    packages = {name.partition(".")[0] for name in modules}
    for name, module in list(sys.modules.items()):
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and name != "__main__" and not is_library(file):
            packages.add(name.partition(".")[0])
    digests = {}
    for package in sorted(packages - {"broker"}):
        for name, path in _files_of(package):
            if "tests" not in Path(name).parts and path.is_file():
                # Git may check a file out with either kind of line end.
                digests[name] = hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:32]
    return digests


def defined_names() -> list[str]:
    """Lists the functions and classes at the top of the app's modules, by which one that has moved can be told."""
    names = []
    for module_name, module in app_modules().items():
        for name, value in list(vars(module).items()):
            if is_code(value) and getattr(value, "__module__", None) == module_name:
                names.append(f"{module_name}.{name}")
    return sorted(names)


def app_modules() -> dict[str, ModuleType]:
    found = {}
    for name, module in list(sys.modules.items()):
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and not is_library(file):
            found[name] = module
    return found


def is_brokers_code(value: Any) -> bool:
    module = value.__globals__.get("__name__") if inspect.isfunction(value) else getattr(value, "__module__", None)
    return str(module).partition(".")[0] == "broker"


@cache
def is_library(name: str) -> bool:
    file = Path(name).resolve()
    is_installed = "site-packages" in file.parts or "dist-packages" in file.parts
    return is_installed or any(map(file.is_relative_to, (_BROKER, *_LIBRARIES)))


def _files_of(package: str) -> Iterator[tuple[str, Path]]:
    module = sys.modules.get(package)
    folders = getattr(module, "__path__", None)
    if folders is None:
        file = getattr(module, "__file__", None)
        if file:
            yield Path(file).name, Path(file)
        return
    for folder in map(Path, folders):
        for path in sorted(folder.rglob("*.py")):
            yield f"{package}/{path.relative_to(folder).as_posix()}", path


def modules_of(handlers: Sequence[Any]) -> set[str]:
    return {part.__module__ for part in parts_of(handlers)}
