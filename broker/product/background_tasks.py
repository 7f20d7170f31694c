"""Tells a failed background task from a failed commit, when a write goes on or raises after it has answered."""

import asyncio
import inspect
from functools import partial
from typing import Any

from starlette.background import BackgroundTask

from broker.product.cleanup import dependency_only_cleans_up, frame_only_cleans_up
from broker.product.router_internals import StackEntry, background_run_in, module_of, stack_of_error, stack_of_task

# No code in these packages commits the product's data.
_FRAMEWORK_PACKAGES = ("starlette", "fastapi", "anyio", "asyncio", "contextlib", "broker")


def leaves_answer_standing(error: BaseException) -> bool:
    """Whether `error` came from work that follows the answer, and cannot have undone what the handler did.

    A task's error passes through every middleware, and is thrown into every `yield` dependency that is still open.
    Any of them may have been waiting to commit.
    """
    try:
        return isinstance(error, Exception) and _has_nothing_to_commit(stack_of_error(error))
    except Exception:  # The product's objects can fail in any way when they are read, and then nothing is proved.
        return False


def only_background_work_remains(*tasks: asyncio.Task[Any] | None) -> bool:
    """Whether a request that has been answered, and is still running in these tasks, has nothing left to commit.

    The tasks are given outermost first. There can be several, because middleware may run the route in a new task.
    """
    stack: list[StackEntry] = []
    for task in dict.fromkeys(tasks):
        if task:
            stack += stack_of_task(task)
    try:
        return _has_nothing_to_commit(stack)
    except Exception:  # The product's objects can fail in any way when they are read, and then nothing is proved.
        return False


def _has_nothing_to_commit(stack: list[StackEntry]) -> bool:
    run = background_run_in(stack)
    if run is None:
        return False
    for frame, line in run.callers:
        package = module_of(frame).partition(".")[0]
        if package not in _FRAMEWORK_PACKAGES and not frame_only_cleans_up(frame, line):
            return False
    if any(map(_holds_transaction, run.unfinished_tasks)):
        return False
    return all(map(dependency_only_cleans_up, run.open_dependencies))


def _holds_transaction(task: BackgroundTask) -> bool:
    """A task that was handed the handler's session or connection may be the one that commits it."""
    function: Any = task.func
    held: list[Any] = [*task.args, *task.kwargs.values()]
    while isinstance(function, partial):
        held += [*function.args, *function.keywords.values()]
        function = function.func
    held += [function, getattr(function, "__self__", None)]
    held += [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    # A service or a repository keeps its session as an attribute.
    held += [value for each in held for value in getattr(each, "__dict__", {}).values()]
    return any(inspect.getattr_static(type(each), "commit", None) is not None for each in held)
