"""Lists the checks in one function: its refusals, filters and calls, each with the conditions that lead to it."""

import ast
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from broker.matrix.diff import idioms
from broker.matrix.diff.handlers import FunctionNode, SourceReader
from broker.matrix.diff.references import Functions, Namespace
from broker.matrix.diff.terms import Comprehension, Term, TermReader, term


@dataclass(frozen=True)
class FoundCheck:
    term: Term
    source: ast.AST | str
    callee: Functions = ()
    """If it is a call of these, it is a check only if they have one."""


@dataclass(frozen=True)
class _Condition:
    """It holds if any of its alternatives does."""

    alternatives: tuple[tuple[Term, ast.AST | None], ...]

    @classmethod
    def of(cls, label: str, *parts: Term) -> "_Condition":
        return cls(((term(label, parts), None),))

    @property
    def term(self) -> Term:
        return term("any", [each for each, _ in self.alternatives])


@dataclass(frozen=True)
class _Exit:
    """A `return`, `break` or `continue`, which lets a request past the checks that follow."""

    when: Term
    gives_data: bool = False
    ends_with_the_loop: bool = False


class CheckReader:
    """Reads the statements in order, so that each variable stands for what it was last given."""

    def __init__(self, function: FunctionNode, names: Namespace, sources: SourceReader) -> None:
        self.checks: list[FoundCheck] = []
        self.results: list[Term] = []
        """What the function returns or yields, each with its conditions."""
        self._names = names
        self._sources = sources
        self._terms = TermReader(names)
        self._conditions: list[_Condition] = []
        self._exits: list[_Exit] = []
        self._set_under: dict[str, list[_Condition]] = {}
        self._errors: set[str] = set()
        """The variables that may hold an error response."""
        self._refusing: set[str] = set()
        """The functions that are defined in this one, and have a check."""
        self._function(function)

    def _function(self, node: FunctionNode) -> None:
        self._terms.add_parameters(node.args)
        self._block(node.body if isinstance(node.body, list) else [ast.Return(node.body)])

    def _block(self, statements: Sequence[ast.stmt], *conditions: _Condition) -> None:
        with self._under(*conditions):
            for statement in statements:
                if not idioms.is_logging(statement):
                    self._statement(statement)

    @contextmanager
    def _under(self, *conditions: _Condition) -> Iterator[None]:
        outer = self._conditions
        self._conditions = [*outer, *conditions]
        yield
        self._conditions = outer

    def _statement(self, node: ast.stmt) -> None:
        if self._refuses(node):
            # A bare `raise` passes on what something else has refused.
            if not (isinstance(node, ast.Raise) and node.exc is None):
                self._add_refusal(node)
            return
        match node:
            case ast.If():
                self._if(node)
            case ast.Assert():
                self._test(node.test)
                with self._under(self._condition(node.test, holds=False)):
                    self._add_refusal(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Match():
                self._match(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._inner_function(node)
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                self._assignment(node)
            case ast.Return():
                self._return(node)
            case ast.Break() | ast.Continue():
                self._exits.append(_Exit(self._here("leaves"), ends_with_the_loop=True))
            case ast.Expr() if not self._has_no_effect(node.value):
                self._expression(node.value)

    def _refuses(self, node: ast.stmt) -> bool:
        match node:
            case ast.Return(value=ast.Name(id=name)) if name in self._errors:
                return bool(self._conditions)
            case ast.Return(value=ast.Call() as call) | ast.Expr(value=ast.Call() as call):
                called = self._nodes(call)
                is_dropped = isinstance(node, ast.Expr) and any(map(idioms.may_return_an_error, called))
                if called and not is_dropped and all(map(idioms.always_refuses, called)):
                    return True
        return idioms.is_a_refusal(node)

    def _nodes(self, call: ast.Call) -> list[FunctionNode]:
        return [node for each in self._names.functions(call.func) for node in self._sources.nodes(each.__code__)]

    def _has_no_effect(self, node: ast.expr) -> bool:
        """A filter whose query is thrown away does nothing, and nor does a coroutine that is not awaited."""
        if not isinstance(node, ast.Call):
            return False
        functions = self._names.functions(node.func)
        if functions:
            return all(map(inspect.iscoroutinefunction, functions))
        return idioms.query_before(node) is not None or idioms.is_an_error_response(node)

    def _if(self, node: ast.If) -> None:
        self._test(node.test)
        holds, fails = self._condition(node.test), self._condition(node.test, holds=False)
        self._block(node.body, holds)
        # What follows a refusal is reached in the same way with an `else` as without one.
        self._block(node.orelse, *([] if self._refuses(node.body[-1]) else [fails]))

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        if isinstance(node, ast.While):
            self._test(node.test)
            condition = self._condition(node.test)
        else:
            self._expression(node.iter)
            condition = _Condition.of("for", self._terms.enter(node.target, node.iter))
        for position, statement in enumerate(node.body):
            self._block([statement], condition)
            if isinstance(statement, ast.If) and _chooses_items(statement, is_last=position == len(node.body) - 1):
                skips = isinstance(statement.body[-1], ast.Continue)
                for each, source in self._condition(statement.test, holds=skips).alternatives:
                    self._add_filter(each, source or statement.test)
        self._exits = [each for each in self._exits if not each.ends_with_the_loop]
        self._block(node.orelse, _Condition.of("after", condition.term))

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        caught = {each: self._terms.read(each.type or ast.Name("BaseException")) for each in node.handlers}
        swallowed = [kind for each, kind in caught.items() if not self._refuses(each.body[-1])]
        self._block(node.body, *([_Condition.of("unless caught", *swallowed)] if swallowed else []))
        # One statement that is tried alone is the condition, as with the decoding of a token. More are the work itself.
        tried = getattr(node.body[0], "value", None) if len(node.body) == 1 else None
        attempt = [self._terms.read(tried)] if tried else []
        for handler, kind in caught.items():
            if handler.name:
                self._terms.variables[handler.name] = kind
            self._block(handler.body, _Condition.of("except", kind, *attempt))
        self._block([*node.orelse, *node.finalbody])

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        conditions = []
        for item in node.items:
            self._expression(item.context_expr)
            value = self._terms.read(item.context_expr)
            if item.optional_vars:
                self._assign(item.optional_vars, value)
            if isinstance(item.context_expr, ast.Call) and idioms.called_name(item.context_expr) == "suppress":
                conditions.append(_Condition.of("unless caught", value))
        self._block(node.body, *conditions)

    def _match(self, node: ast.Match) -> None:
        self._expression(node.subject)
        passed = [self._terms.read(node.subject)]
        for case in node.cases:
            parts = [self._terms.read(each) for each in (case.pattern, case.guard) if each]
            self._block(case.body, _Condition.of("case", *passed, *parts))
            if not self._refuses(case.body[-1]):
                passed += parts

    def _inner_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        variables, exits, results, count = dict(self._terms.variables), self._exits, self.results, len(self.checks)
        self._exits, self.results = list(exits), []
        self._function(node)
        self._terms.variables = variables | {node.name: term("function", self.results)}
        self._exits, self.results = exits, results
        if any(not each.callee for each in self.checks[count:]):
            self._refusing.add(node.name)

    def _assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        if node.value is None:
            return
        self._expression(node.value)
        value = self._terms.read(node.value)
        if isinstance(node, ast.AugAssign):
            value = term(type(node.op).__name__, [self._terms.read(node.target), value])
        call = node.value.value if isinstance(node.value, ast.Await) else node.value
        may_be_an_error = isinstance(call, ast.Call) and any(map(idioms.may_return_an_error, self._nodes(call)))
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self._assign(target, value)
            if isinstance(target, ast.Name) and (may_be_an_error or idioms.is_an_error_response(call)):
                self._errors.add(target.id)
            if getattr(target, "attr", "") == "status_code" and idioms.is_an_error_status(node.value):
                self._add_refusal(node)

    def _assign(self, target: ast.expr, value: Term) -> None:
        for name, new in self._terms.bindings(target, value).items():
            old = self._terms.variables.get(name)
            # After an assignment in a branch, the variable may hold either value.
            if old and old != new and self._conditions and self._set_under.get(name) != self._conditions:
                new = term("either", [old, new, *(each.term for each in self._conditions)])
            self._terms.variables[name] = new
            self._set_under[name] = self._conditions

    def _return(self, node: ast.Return) -> None:
        value = node.value or ast.Constant(None)
        self._expression(value)
        self._add_result(value)
        gives_data = any(isinstance(each, ast.Name) for each in ast.walk(value))
        self._exits.append(_Exit(self._here("leaves"), gives_data))

    def _test(self, node: ast.expr) -> None:
        """The order of a test's parts does not count, so that one more may be put before the others."""
        for part in node.values if isinstance(node, ast.BoolOp) else [node]:
            self._expression(part)

    def _expression(self, node: ast.AST) -> None:
        match node:
            case ast.IfExp():
                self._test(node.test)
                for branch, holds in ((node.body, True), (node.orelse, False)):
                    with self._under(self._condition(node.test, holds=holds)):
                        if idioms.is_an_error_response(branch):
                            self._add_refusal(node)
                        else:
                            self._expression(branch)
                return
            case ast.BoolOp(values=[first, *others]):
                self._expression(first)
                with self._under(self._condition(first, holds=isinstance(node.op, ast.And))):
                    self._expression(ast.BoolOp(node.op, others) if len(others) > 1 else others[0])
                return
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                self._comprehension(node)
                return
            case ast.Constant(value=str()) | ast.JoinedStr():
                self._sql(node)
            case ast.Name() if self._is_a_query_constant(node):
                self._add_filter(self._terms.read(node), node)
            case ast.Call():
                self._call(node)
            case ast.Yield(value=ast.expr() as value) | ast.YieldFrom(value=value):
                self._add_result(value)
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.JoinedStr) and isinstance(child, ast.Constant)):
                self._expression(child)

    def _comprehension(self, node: Comprehension) -> None:
        outer = dict(self._terms.variables)
        for loop in node.generators:
            self._expression(loop.iter)
            self._terms.enter(loop.target, loop.iter)
            for test in loop.ifs:
                self._test(test)
                for each, source in self._condition(test, holds=False).alternatives:
                    self._add_filter(each, source or test)
        for result in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            self._expression(result)
        self._terms.variables = outer

    def _sql(self, node: ast.Constant | ast.JoinedStr) -> None:
        pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
        text = "".join(str(each.value) if isinstance(each, ast.Constant) else "{}" for each in pieces)
        for condition in idioms.sql_conditions(text):
            self._add_filter(term(condition), condition)

    def _is_a_query_constant(self, node: ast.Name) -> bool:
        value = self._names.value(node)
        return type(value) is str and bool(idioms.sql_conditions(value))

    def _call(self, node: ast.Call) -> None:
        if idioms.is_an_abort(node) or idioms.is_an_error_response(node):
            self._add_refusal(node)
            return
        for each in idioms.filters_in(node):
            self._add_filter(self._terms.read(each), each)
        callee = self._names.functions(node.func)
        if callee:
            self._add_call(self._terms.call(node, "checks"), node, callee)
        elif idioms.is_named_like_a_check(node) or idioms.called_name(node) in self._refusing:
            self._add_call(self._terms.call(node, "checks"), node, ())
        elif node.args and isinstance(node.args[0], ast.Name | ast.Attribute):
            # A library may be asked to call one of the app's functions, as `run_in_threadpool` is.
            handed = self._names.functions(node.args[0], is_called=False)
            if handed and inspect.isfunction(self._names.value(node.args[0])):
                self._add_call(
                    self._terms.call(ast.Call(node.args[0], node.args[1:], node.keywords), "checks"), node, handed
                )

    def _condition(self, test: ast.expr, *, holds: bool = True) -> _Condition:
        match test:
            case ast.UnaryOp(op=ast.Not()):
                inner = self._condition(test.operand, holds=not holds).alternatives
                return _Condition(inner if len(inner) > 1 else ((inner[0][0], test),))
            case ast.BoolOp() if isinstance(test.op, ast.Or) == holds:
                parts = [self._condition(each, holds=holds) for each in test.values]
                return _Condition(tuple(each for part in parts for each in part.alternatives))
        return _Condition(((term(str(holds), [self._terms.read(test)]), test),))

    def _here(self, label: str, *parts: Term) -> Term:
        return term(label, [*parts, *(each.term for each in self._conditions)])

    def _add_refusal(self, node: ast.AST) -> None:
        """`if a or b: raise` is two checks, so that a third alternative changes neither."""
        *outer, last = self._conditions or [_Condition.of("always")]
        around = [*(each.term for each in outer), *(each.when for each in self._exits)]
        for each, source in last.alternatives:
            self.checks.append(FoundCheck(term("refusal", [each, *around]), source or node))

    def _add_filter(self, condition: Term, source: ast.AST | str) -> None:
        # An earlier return of a literal, such as an empty list, gives nothing that the filter would have held back.
        exits = [each.when for each in self._exits if each.gives_data]
        self.checks.append(FoundCheck(self._here("filter", condition, *exits), source))

    def _add_call(self, call: Term, node: ast.Call, callee: Functions) -> None:
        self.checks.append(FoundCheck(self._here("call", call, *(each.when for each in self._exits)), node, callee))

    def _add_result(self, value: ast.expr) -> None:
        self.results.append(self._here("result", self._terms.read(value)))


def _chooses_items(node: ast.If, *, is_last: bool) -> bool:
    """Whether an `if` in a loop skips some items, or keeps only some."""
    if isinstance(node.body[-1], ast.Continue):
        return True
    inside = [each for statement in node.body for each in ast.walk(statement)]
    keeps = any(isinstance(each, ast.Yield) or getattr(each, "attr", "") in ("append", "add") for each in inside)
    return keeps and is_last and not node.orelse
