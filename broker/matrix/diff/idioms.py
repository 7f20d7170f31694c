"""Recognizes the ways in which code commonly refuses a request, filters a query, or logs."""

import ast
import re
from collections.abc import Iterator

from broker.matrix.diff.handlers import FunctionNode

_LOGGING = re.compile(r"print|(.*\.)?_?log(ger|ging)?\.\w+", re.IGNORECASE)
_ABORTS = ("abort", "permission_denied")
_ERROR_CLASS = re.compile(r"HttpResponse(Forbidden|NotFound|BadRequest|NotAllowed|Gone)")
_RESPONSE = re.compile(r"response|render|error|json", re.IGNORECASE)
_ERROR_STATUS = re.compile(r"HTTP_4\d\d_\w+|UNAUTHORIZED|FORBIDDEN|NOT_FOUND|BAD_REQUEST|CONFLICT|GONE")
_CHECKING = re.compile(
    r"\w+_or_40\d|get_object|check_(object_)?permissions?|(authori[sz]e|require|ensure|enforce|verify)(_\w+)?"
)
_FILTERS = ("filter", "filter_by", "where", "exclude", "having", "find_one")
_LOOK_UPS = ("get", "aget", "get_object_or_404", "aget_object_or_404", "get_list_or_404")
# These change how rows are loaded or what is stored in them, and not which rows are reached.
_SHAPING = ("options", "order_by", "select_related", "prefetch_related", "annotate", "only", "defer", "values")
_WHERE = re.compile(r"(?is:\b(?:select|update|delete)\b.*?\bwhere\b)|^\s*(?:WHERE|AND)\b")
_COLUMNS = re.compile(r"(?<=select)\s+[\w.]+(?:,\s*[\w.]+)+(?=\s+from\b)", re.IGNORECASE)
_AFTER_WHERE = re.compile(r"\b(?:order\s+by|group\s+by|limit|returning)\b[^()]*$", re.IGNORECASE)


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def is_logging(node: ast.AST) -> bool:
    """A docstring counts, since it has as little effect."""
    if not isinstance(node, ast.Expr):
        return False
    if isinstance(node.value, ast.Call):
        return _LOGGING.fullmatch(ast.unparse(node.value.func)) is not None
    return isinstance(node.value, ast.Constant)


def is_an_abort(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and called_name(node) in _ABORTS


def is_an_error_response(node: ast.AST | None) -> bool:
    if isinstance(node, ast.Tuple):
        # Flask takes the status after the body, and django-ninja before it.
        return any(map(is_an_error_status, node.elts[:2]))
    if not isinstance(node, ast.Call):
        return False
    name = called_name(node)
    statuses = [*node.args, *(each.value for each in node.keywords if each.arg in ("status", "status_code"))]
    return bool(_ERROR_CLASS.fullmatch(name) or (_RESPONSE.search(name) and any(map(is_an_error_status, statuses))))


def is_an_error_status(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int) and 400 <= node.value < 500
    return _ERROR_STATUS.fullmatch(getattr(node, "attr", None) or getattr(node, "id", "")) is not None


def is_a_refusal(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return is_an_abort(statement.value) or is_an_error_response(statement.value)
    return isinstance(statement, ast.Raise) or (isinstance(statement, ast.Expr) and is_an_abort(statement.value))


def always_refuses(function: FunctionNode) -> bool:
    # An abstract method says nothing of the one that takes its place.
    if isinstance(function, ast.Lambda) or "NotImplementedError" in ast.unparse(function.body[-1]):
        return False
    returns = [each for each in ast.walk(function) if isinstance(each, ast.Return)]
    return all(map(is_a_refusal, (*returns, function.body[-1])))


def may_return_an_error(function: FunctionNode) -> bool:
    return any(isinstance(each, ast.Return) and is_an_error_response(each.value) for each in ast.walk(function))


def is_named_like_a_check(call: ast.Call) -> bool:
    """A library's code is not read, so only its name can say that it refuses."""
    return _CHECKING.fullmatch(called_name(call)) is not None


def filters_in(call: ast.Call) -> list[ast.expr | ast.keyword]:
    """Returns each condition that the call puts on a query."""
    name = called_name(call)
    if name in _LOOK_UPS:
        is_a_query = name.endswith("404") or re.search(r"objects|queryset|_set\b", ast.unparse(call.func))
        return list(call.keywords) if is_a_query else []
    if name in _FILTERS and isinstance(call.func, ast.Attribute):
        if name == "exclude":
            # A row is left out only if all of the arguments match, so one more of them lets more through.
            return [ast.Call(ast.Name(name, ast.Load()), call.args, call.keywords)]
        return [*(part for each in call.args for part in conjuncts(each)), *call.keywords]
    return []


def query_before(call: ast.Call) -> ast.expr | None:
    """Returns the query to which the call only adds filters or options, if it is such a call."""
    if isinstance(call.func, ast.Attribute) and call.func.attr in (*_FILTERS, *_SHAPING):
        return call.func.value if call.args or call.keywords else None
    return None


def conjuncts(node: ast.expr) -> Iterator[ast.expr]:
    """Yields the parts of a condition that must all hold."""
    match node:
        case ast.BinOp(op=ast.BitAnd(), left=left, right=right):
            parts = [left, right]
        case ast.BoolOp(op=ast.And(), values=values) | ast.Call(func=ast.Name(id="and_"), args=values):
            parts = values
        case _:
            yield node
            return
    for part in parts:
        yield from conjuncts(part)


def sql_conditions(text: str) -> list[str]:
    """Returns the parts of a `WHERE` that must all hold, or nothing if the text is not SQL."""
    start = _WHERE.search(text)
    if start is None:
        return []
    clause = " ".join(_AFTER_WHERE.sub("", text[start.end() :]).split())
    if re.search(r"\bor\b", clause, re.IGNORECASE):
        return [clause]
    return re.split(r" and ", clause, flags=re.IGNORECASE)


def sql_outline(text: str) -> str:
    """Leaves out a statement's conditions and its list of columns. Other text is returned as it is."""
    start = _WHERE.search(text)
    return _COLUMNS.sub("", text[: start.end()]) if start else text
