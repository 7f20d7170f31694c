"""Records the app's functions and constants that its guards and open handlers reach. Each is read once."""

import ast
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from types import FunctionType

from broker.matrix.diff.authority import Check, CheckKind, CodeUnit
from broker.matrix.diff.checks import CheckReader, FoundCheck
from broker.matrix.diff.constants import Constant
from broker.matrix.diff.handlers import SourceReader, is_library
from broker.matrix.diff.logic import deciding_statements, normalized
from broker.matrix.diff.references import AppIndex, Functions, Namespace, names_in
from broker.matrix.diff.terms import Aspect, Term, Use, term

_LONGEST_TEXT = 120


class CodeGraph:
    """Give it each route's functions with `add`, and then ask for `units`."""

    def __init__(self, sources: SourceReader) -> None:
        self._sources = sources
        self._index = AppIndex()
        self._keys: dict[Use, str] = {}
        self._namesakes: Counter[str] = Counter()
        self._waiting: list[Use] = []
        self._readers_of = cache(self._read)
        self._has_checks: dict[FunctionType, bool] = {}

    def add(self, aspect: Aspect, functions: Sequence[FunctionType]) -> str | None:
        """Returns the key of their unit, or None if libraries wrote them all."""
        own = tuple(each for each in functions if not is_library(each.__code__.co_filename))
        return self._key((aspect, own)) if own else None

    def units(self) -> dict[str, CodeUnit]:
        units = {}
        while self._waiting:
            use = self._waiting.pop()
            checks = self._constant(use) if isinstance(use, Constant) else self._functions(*use)
            units[self._keys[use]] = CodeUnit(checks=list(checks))
        return units

    def _key(self, use: Use) -> str:
        if use not in self._keys:
            if isinstance(use, Constant):
                key = f"constant {use.module}.{use.name}"
            else:
                key = f"{use[0]} {', '.join(map(_name, use[1]))}"
            # The functions that one factory makes share a name.
            self._namesakes[key] += 1
            self._keys[use] = key if self._namesakes[key] == 1 else f"{key} {self._namesakes[key]}"
            self._waiting.append(use)
        return self._keys[use]

    def _check(self, kind: CheckKind, place: str, found: Term, text: str = "") -> Check:
        digests = (found.by_name, found.by_position)
        return Check(kind=kind, place=place, text=text, digests=digests, uses=tuple(map(self._key, found.uses)))

    def _constant(self, constant: Constant) -> Iterator[Check]:
        expressions = self._index.constants.expressions(constant)
        names = Namespace(self._index, vars(sys.modules[constant.module]))
        uses = [use for each in expressions for use in _uses(each, names, "result")]
        found = term("\n".join(map(ast.unparse, expressions)), uses=uses)
        yield self._check("constant", f"{constant.module}.{constant.name}", found)

    def _functions(self, aspect: Aspect, functions: Functions) -> Iterator[Check]:
        for function in functions:
            if aspect == "logic":
                yield self._check("logic", _name(function), self._logic(function))
                continue
            if aspect == "result":
                results = [each for reader in self._readers_of(function) for each in reader.results]
                yield self._check("result", _name(function), term("results", results))
            for each in self._found_in(function):
                if not each.callee or any(map(self._checks_anything, each.callee)):
                    yield self._check("check", _name(function), each.term, _text(each.source))

    def _logic(self, function: FunctionType) -> Term:
        texts = []
        uses: list[Use] = []
        for node in self._sources.nodes(function.__code__):
            names = Namespace.of(self._index, function, node)
            # A default that is a call, such as `Depends(user)`, is compared as a guard or as an input.
            given = filter(None, (*node.args.defaults, *node.args.kw_defaults))
            defaults = [each for each in given if not isinstance(each, ast.Call) and ast.unparse(each) != "None"]
            texts += [normalized(node, function), *map(ast.unparse, defaults)]
            for part in (deciding_statements(node), *defaults):
                uses += _uses(part, names, "logic")
        return term("\n".join(texts), uses=uses)

    def _read(self, function: FunctionType) -> list[CheckReader]:
        nodes = self._sources.nodes(function.__code__)
        return [CheckReader(node, Namespace.of(self._index, function, node), self._sources) for node in nodes]

    def _found_in(self, function: FunctionType) -> list[FoundCheck]:
        return [each for reader in self._readers_of(function) for each in reader.checks]

    def _checks_anything(self, start: FunctionType) -> bool:
        """Settles this at once for each function that `start` reaches, since they may call one another in a circle."""
        if start in self._has_checks:
            return self._has_checks[start]
        callers = defaultdict(list)
        checking = []
        reached = [start]
        self._has_checks[start] = False
        for function in reached:
            for each in self._found_in(function):
                if not each.callee or any(self._has_checks.get(callee) for callee in each.callee):
                    checking.append(function)
                for callee in each.callee:
                    callers[callee].append(function)
                    if callee not in self._has_checks:
                        self._has_checks[callee] = False
                        reached.append(callee)
        while checking:
            function = checking.pop()
            self._has_checks[function] = True
            checking += callers.pop(function, ())
        return self._has_checks[start]


def _uses(node: ast.AST, names: Namespace, aspect: Aspect) -> Iterator[Use]:
    for name, is_called in names_in(node):
        functions = names.functions(name, is_called=is_called)
        if functions:
            yield aspect, functions
        constant = names.constant(name)
        if constant:
            yield constant


def _name(function: FunctionType) -> str:
    return f"{function.__globals__.get('__name__')}.{function.__code__.co_qualname.replace('.<locals>', '')}"


def _text(source: ast.AST | str) -> str:
    text = source if isinstance(source, str) else ast.unparse(source)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
