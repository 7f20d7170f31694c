"""Reduces a guard, or a function that a guard calls, to the statements that can decide anything."""

import ast
import copy
from types import FunctionType

from broker.matrix.diff.handlers import FunctionNode
from broker.matrix.diff.idioms import is_logging


def deciding_statements(node: FunctionNode) -> ast.Module:
    """Returns a copy of a function's statements, without its logging, its errors' words and its clean-up."""
    body: list[ast.stmt] = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
    statements = ast.Module(_before_the_handler(copy.deepcopy(body)), [])
    _Trimmer().visit(statements)
    return statements


def normalized(node: FunctionNode, function: FunctionType) -> str:
    """Returns the same as text, with numbers for the names of its variables."""
    code = function.__code__
    renamer = _Renamer({*code.co_varnames, *code.co_cellvars, *code.co_freevars})
    return ast.unparse(renamer.visit(deciding_statements(node)))


def _before_the_handler(body: list[ast.stmt]) -> list[ast.stmt]:
    """Leaves out what a dependency does after its last `yield`, such as closing a session."""
    for position, statement in reversed(list(enumerate(body))):
        if not any(isinstance(each, ast.Yield) for each in ast.walk(statement)):
            continue
        if isinstance(statement, ast.Try) and _is_yield(statement.body[0]):
            return [*body[:position], statement.body[0]]
        return body[: position + 1] if _is_yield(statement) else body
    return body


def _is_yield(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Yield)


class _Trimmer(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if is_logging(node) else node

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        return ast.Raise()


class _Renamer(ast.NodeTransformer):
    def __init__(self, variables: set[str]) -> None:
        self._variables = variables
        self._numbers: dict[str, int] = {}

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if node.id in self._variables:
            node.id = f"_{self._numbers.setdefault(node.id, len(self._numbers))}"
        return node
