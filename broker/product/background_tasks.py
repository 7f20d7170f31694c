"""Tells a failed background task from a failed commit, when a write goes on or raises after it has answered."""

import asyncio
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from functools import partial
from types import FrameType
from typing import Any

from broker.product.cleanup import dependency_only_cleans_up, frame_only_cleans_up

_FRAMEWORK = ("starlette", "fastapi", "anyio", "asyncio", "contextlib", "broker")
_TASK_RUNNERS = ("starlette.background", "fastapi.background")
_ROUTERS = ("starlette.routing", "fastapi.routing")


def leaves_answer_standing(error: BaseException) -> bool:
    """Whether `error` came from work that follows the answer, and can have undone nothing that the handler did.

    A task's error passes through every middleware, and is thrown into every `yield` dependency that is still open.
    Any of them may have been waiting to commit.
    """
    try:
        return isinstance(error, Exception) and _is_harmless(_trail(error))
    except Exception:  # The boundary with the product's objects: what cannot be read proves nothing.
        return False


def only_background_work_remains(*tasks: asyncio.Task[Any] | None) -> bool:
    """Whether a request that has been answered, and is still running in these tasks, has nothing left to commit.

    The tasks are given outermost first. Middleware may run the route in a task of its own.
    """
    trail = [step for task in dict.fromkeys(tasks) if task for step in _waiting_frames(task)]
    try:
        return _is_harmless(trail)
    except Exception:  # The boundary with the product's objects, as above.
        return False


def _waiting_frames(task: asyncio.Task[Any]) -> Iterator[tuple[FrameType, int]]:
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame, frame.f_lineno
        coroutine = coroutine.cr_await


def _is_harmless(trail: list[tuple[FrameType, int]]) -> bool:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in trail]
    start = next((index for index, module in enumerate(modules) if module in _TASK_RUNNERS), 0)
    if not start or modules[start - 1] != "starlette.responses":
        return False
    route_frame = None
    for (frame, line), module in zip(trail[:start], modules, strict=False):
        if module in _ROUTERS:
            route_frame = frame
        elif module == "starlette.middleware.base":
            # When a task that this middleware added fails, the route is cancelled, and the traceback omits it.
            route_frame = None
        elif module.partition(".")[0] not in _FRAMEWORK and not frame_only_cleans_up(frame, line):
            return False
    if route_frame is None or any(map(_holds_transaction, _unfinished_tasks(trail[start][0]))):
        return False
    return all(map(dependency_only_cleans_up, _open_dependencies(route_frame.f_locals["scope"])))


def _trail(error: BaseException) -> list[tuple[FrameType, int]]:
    """Each frame that the error passed through, with its line, outermost first."""
    trail = list(traceback.walk_tb(error.__traceback__))
    # Starlette wraps an error that has a handler, such as an HTTPException, once it is too late to answer with it.
    if trail and trail[-1][0].f_globals.get("__name__") == "starlette._exception_handler" and error.__cause__:
        trail += _trail(error.__cause__)
    return trail


def _unfinished_tasks(runner: FrameType) -> list[Any]:
    """The task that failed, and those after it, which never ran."""
    background = runner.f_locals["self"]
    if not hasattr(background, "tasks"):
        return [background]
    tasks: list[Any] = background.tasks
    return tasks[tasks.index(runner.f_locals["task"]) :]


def _holds_transaction(task: Any) -> bool:
    """A task that was handed the handler's session or connection may be the one that commits it."""
    function, held = task.func, [*task.args, *task.kwargs.values()]
    while isinstance(function, partial):
        held += [*function.args, *function.keywords.values()]
        function = function.func
    held += [function, getattr(function, "__self__", None)]
    held += [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    # A service or a repository keeps its session as an attribute.
    held += [value for each in held for value in getattr(each, "__dict__", {}).values()]
    return any(inspect.getattr_static(type(each), "commit", None) is not None for each in held)


def _open_dependencies(scope: Mapping[str, Any]) -> Iterator[Any]:
    """The route's dependencies that FastAPI had not yet finished when the tasks ran."""
    route: Any = scope.get("route")
    if not hasattr(route, "dependant"):
        return
    release = tuple(int(part) for part in sys.modules["fastapi"].__version__.split(".")[:2])
    if release < (0, 118):
        # These releases finish every dependency before they send the answer.
        return
    # What `include_router` adds is kept beside the route, and not in it.
    included = scope.get("fastapi", {}).get("effective_route_context")
    if included is not None and included.original_route is route:
        route = included
    overrides = getattr(route.dependency_overrides_provider, "dependency_overrides", {})
    yield from _dependencies_below(route.dependant, overrides)


def _dependencies_below(dependant: Any, overrides: Mapping[Any, Any]) -> Iterator[Any]:
    for declared in dependant.dependencies:
        used = declared
        if overrides and declared.call in overrides:
            read = sys.modules["fastapi.dependencies.utils"].get_dependant
            used = read(path=declared.path, call=overrides[declared.call])
        if getattr(declared, "scope", None) not in ("function", "lifespan"):
            yield used.call
        yield from _dependencies_below(used, overrides)
