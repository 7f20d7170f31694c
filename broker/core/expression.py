"""Evaluates JMESPath expressions, and limits the work of those that a caller writes."""

from dataclasses import dataclass, field
from typing import Any

import jmespath
import pydantic_core
from jmespath import Options, functions
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult
from jmespath.visitor import TreeInterpreter


class _BudgetSpent(Exception):
    """An expression has used up its budget of work."""


@dataclass(frozen=True, slots=True)
class Expression:
    """A JMESPath expression.

    It raises ValueError if its text is malformed, or if it meets a value of the wrong type.
    """

    text: str
    _parsed: ParsedResult = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "_parsed", jmespath.compile(self.text))
        except (JMESPathError, RecursionError) as error:
            raise ValueError(f"not a JMESPath expression: {str(error).splitlines()[0].rstrip(':')}") from None
        if "&" in self.text and _has_stray_reference(self.tree):
            raise ValueError(f"not a JMESPath expression: `&` belongs in an argument of {', '.join(_TAKE_REFERENCES)}")

    @property
    def tree(self) -> Any:
        return self._parsed.parsed

    @property
    def roots(self) -> set[str]:
        """The names that it reads at the top level of its value, such as `body` for `body.amount`."""
        return _roots(self.tree)

    def search(self, value: Any) -> Any:
        try:
            return self._evaluate(value)
        except _BudgetSpent:
            raise ValueError("it takes too much work for an answer of this size") from None
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            # The library's message quotes the value, which may be private.
            raise ValueError(f"`{self.text}` does not fit the answer ({type(error).__name__})") from None

    def _evaluate(self, value: Any) -> Any:
        return self._parsed.search(value)


_TAKE_REFERENCES = ("map", "max_by", "min_by", "sort_by")


def _has_stray_reference(tree: Any) -> bool:
    """Anywhere else, the library would give a reference such as `&name` as a result, which has no JSON form."""
    waiting = [(tree, False)]
    while waiting:
        node, may_be_one = waiting.pop()
        if node["type"] == "expref" and not may_be_one:
            return True
        takes_one = node["type"] == "function_expression" and node["value"] in _TAKE_REFERENCES
        if node["type"] != "slice":
            waiting += [(child, takes_one) for child in node["children"]]
    return False


# In each of these, only the first child is given the value that the node is given.
_CHAINS = ("subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection")


def _roots(node: Any) -> set[str]:
    if node["type"] == "field":
        return {node["value"]}
    if node["type"] in ("expref", "slice"):
        return set()
    children = node["children"][:1] if node["type"] in _CHAINS else node["children"]
    return {root for child in children for root in _roots(child)}


MAX_LENGTH = 2000
# Work is counted in bytes of JSON. Each step costs `_STEP_COST` plus the size of its result.
_STEP_COST = 16
_BASE_BUDGET = 4 * 2**20
_BUDGET_PER_BYTE = 16


class MeteredExpression(Expression):
    """An expression whose work is limited to a fixed multiple of the size of the value that it is given."""

    def __post_init__(self) -> None:
        if len(self.text) > MAX_LENGTH:
            raise ValueError(f"longer than the limit of {MAX_LENGTH:,} characters")
        super().__post_init__()

    def _evaluate(self, value: Any) -> Any:
        meter = _Meter(budget=_BASE_BUDGET + _BUDGET_PER_BYTE * _size(value))
        return _Interpreter(meter).visit(self.tree, value)


class _Meter(functions.Functions):
    def __init__(self, budget: int) -> None:
        self._left = budget

    def charge(self, cost: int) -> None:
        self._left -= cost
        if self._left < 0:
            raise _BudgetSpent

    @functions.signature({"types": ["string"]}, {"types": ["array-string"]})
    def _func_join(self, separator: str, array: list[str]) -> str:
        """Charges first, because this is the one function whose result can be far larger than its arguments."""
        self.charge(len(separator) * len(array))
        return separator.join(array)


class _Interpreter(TreeInterpreter):
    def __init__(self, meter: _Meter) -> None:
        super().__init__(Options(custom_functions=meter))
        self._meter = meter

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        result = super().visit(node, *args, **kwargs)
        self._meter.charge(_STEP_COST + _size(result))
        return result


def is_metered() -> bool:
    """Whether jmespath, whose interpreter is not public, still lets the meter count inner steps and `join`."""
    value = {"a": [{"b": "c"}] * 10}

    def evaluate(text: str, budget: int) -> Any:
        try:
            return _Interpreter(_Meter(budget)).visit(jmespath.compile(text).parsed, value)
        except _BudgetSpent:
            return None

    # Each small budget would be enough if only the last result, or only the arguments of `join`, were counted.
    return (
        evaluate("a[*].b", budget=10_000) == ["c"] * 10
        and evaluate("a[*].b", budget=100) is None
        and evaluate(f"join('{'-' * 1000}', ['c'])", budget=1500) is None
    )


def _size(value: Any) -> int:
    # A reference such as `&name` has no JSON form, so it is counted as null.
    return len(pydantic_core.to_json(value, fallback=lambda _: None))
