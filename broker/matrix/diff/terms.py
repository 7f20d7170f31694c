"""Reduces an expression to a digest of what it computes, whatever its variables and the app's functions are called."""

import ast
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

from broker.matrix.diff import idioms
from broker.matrix.diff.constants import Constant
from broker.matrix.diff.references import Functions, Namespace
from broker.matrix.names import looks_generated

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp

Aspect = Literal["checks", "result", "logic"]
"""What counts in a function: only its checks, those and what it returns, or all that it does."""
Use = tuple[Aspect, Functions] | Constant

_IGNORED_FIELDS = ("ctx", "kind", "type_comment")


@dataclass(frozen=True)
class Term:
    """A parameter may be renamed, or another may be put before it, so there is a digest that holds for each case."""

    by_name: str
    by_position: str
    uses: tuple[Use, ...] = ()
    """The app's functions and constants in it. The digests have only their places, and each is compared by itself."""


def term(label: str, parts: Iterable[Term] = (), uses: Iterable[Use] = ()) -> Term:
    parts = list(parts)
    places = {use: place for place, use in enumerate(dict.fromkeys(uses))}
    shape = [label, len(places), [[places.setdefault(use, len(places)) for use in part.uses] for part in parts]]
    by_name = _hash([shape, [part.by_name for part in parts]])
    by_position = _hash([shape, [part.by_position for part in parts]])
    return Term(by_name, by_position, tuple(places))


def _hash(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=10).hexdigest()


class TermReader:
    """`variables` holds what each variable stands for at the statement that is being read."""

    def __init__(self, names: Namespace) -> None:
        self._names = names
        self.variables: dict[str, Term] = {}

    def add_parameters(self, arguments: ast.arguments) -> None:
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
        defaults |= {
            each: value for each, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if value
        }
        every = filter(None, (*positional, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg))
        for position, each in enumerate(every):
            parts = [Term(each.arg, str(position))]
            # A default that is a call, such as `Depends(user)`, is compared as a guard or as an input.
            if each in defaults and not isinstance(defaults[each], ast.Call):
                parts.append(self.read(defaults[each]))
            self.variables[each.arg] = term("parameter", parts)

    def bindings(self, target: ast.expr, value: Term) -> dict[str, Term]:
        if isinstance(target, ast.Name):
            return {target.id: value}
        found: dict[str, Term] = {}
        for position, part in enumerate(target.elts if isinstance(target, ast.Tuple | ast.List) else ()):
            found |= self.bindings(part, term(f"part {position}", [value]))
        return found

    def read(self, node: ast.AST) -> Term:
        match node:
            case ast.Await(value=value):
                return self.read(value)
            case ast.NamedExpr(target=target, value=value):
                self.variables[target.id] = self.read(value)
                return self.variables[target.id]
            case ast.Constant(value=str(text)):
                return term(repr(idioms.sql_outline(text)))
            case ast.Name() | ast.Attribute():
                return self._reference(node, None)
            case ast.Call():
                return self.call(node, "result")
            case ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                outer = dict(self.variables)
                inner = self._with_own_variables(node)
                self.variables = outer
                return inner
        return self._by_its_fields(node)

    def call(self, node: ast.Call, aspect: Aspect) -> Term:
        """Filters are left out, because each is a check of its own. One more must not change the query's term."""
        query = idioms.query_before(node)
        if query and not self._names.functions(node.func):
            return self.read(query)
        made = self._names.value(node.func)
        if issubclass(type(made), type) and any(hasattr(made, name) for name in ("__table__", "_meta")):
            return term(f"a new row of {made.__name__}")
        is_named = isinstance(node.func, ast.Name | ast.Attribute)
        callee = self._reference(node.func, aspect) if is_named else self.read(node.func)
        filters = idioms.filters_in(node)
        keywords = sorted((each for each in node.keywords if each not in filters), key=lambda each: each.arg or "")
        return term("call", [callee, *map(self.read, (*node.args, *keywords))])

    def _reference(self, node: ast.expr, called_for: Aspect | None) -> Term:
        functions = self._names.functions(node, is_called=called_for is not None)
        constant = self._names.constant(node)
        uses: list[Use] = [(called_for or "result", functions)] if functions else []
        uses += [constant] if constant else []
        if isinstance(node, ast.Attribute):
            is_of_a_module = type(self._names.value(node.value)) is type(ast)
            if not (uses and is_of_a_module):
                return term(f".{node.attr}", [self.read(node.value)], uses)
        elif isinstance(node, ast.Name):
            if node.id in self.variables:
                return term("called", [self.variables[node.id]], uses) if uses else self.variables[node.id]
            if not uses:
                closure = self._names.closure
                return term(settled(closure[node.id]) if node.id in closure else node.id)
        return term("the app's", uses=uses)

    def _with_own_variables(self, node: ast.Lambda | Comprehension) -> Term:
        if isinstance(node, ast.Lambda):
            for position, each in enumerate(node.args.args):
                self.variables[each.arg] = term(f"argument {position}")
            return term("lambda", [self.read(node.body)])
        parts = []
        for loop in node.generators:
            parts.append(self.enter(loop.target, loop.iter))
            parts += map(self.read, loop.ifs)
        results = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
        return term("each", [*parts, *map(self.read, results)])

    def enter(self, target: ast.expr, items: ast.expr) -> Term:
        """Gives a loop's variables their meaning, and returns the term of one item."""
        item = term("item", [self.read(items)])
        self.variables |= self.bindings(target, item)
        return item

    def _by_its_fields(self, node: ast.AST) -> Term:
        words = [type(node).__name__]
        parts = []
        for name, value in ast.iter_fields(node):
            for each in () if name in _IGNORED_FIELDS else value if isinstance(value, list) else [value]:
                if isinstance(each, ast.AST):
                    words.append(name)
                    parts.append(self.read(each))
                else:
                    words.append(repr(each))
        return term(" ".join(words), parts)


def settled(value: Any) -> str:
    """Describes a value that a function closes over, such as a role, as far as it is the same in every process."""
    kind = type(value)
    if issubclass(kind, Enum):
        return str(value.name)
    if kind in (tuple, frozenset, set, list):
        return repr(sorted({settled(each) for each in value if type(each) not in (list, tuple)}))
    if kind in (str, int, bool) and not looks_generated(value) and "/" not in str(value):
        return repr(value)
    return value.__name__ if issubclass(kind, type) else kind.__name__
