"""Holds all that the broker assumes about the private parts of Starlette and FastAPI.

Their public interfaces cannot hold a router to one route, list FastAPI's included routers, or tell where a request is
once it has answered. No other module may rely on such internals. `check_routers`, at the end of this file, tries each
assumption on small routers of its own, and stops the start if one fails.

FastAPI is optional. It is looked up in `sys.modules`, where it is whenever the product uses it.
"""

import asyncio
import sys
import traceback
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass
from inspect import isroutine
from types import FrameType
from typing import Any

from starlette.background import BackgroundTask, BackgroundTasks
from starlette.convertors import Convertor
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from broker.config.files import PolicyError
from broker.config.libraries import checking, expect

_ROUTING_MODULES = (Router.__module__, "fastapi.routing")
_BACKGROUND_MODULES = (BackgroundTask.__module__, "fastapi.background")
_EXCEPTION_HANDLER_MODULE = "starlette._exception_handler"

StackEntry = tuple[FrameType, int]
"""A frame, and the line that it had reached."""


# Getting inside a router. Its dispatcher is the `app` method, which chooses a route and runs it.


def wrap_dispatcher(router: Router, wrapper: type[Any]) -> None:
    """Puts `wrapper(dispatcher, router)` between the router's middleware and its dispatcher, unless it is there."""
    holder: Any = router
    attribute = "middleware_stack"
    inner = holder.middleware_stack
    while inner != router.app:
        if isinstance(inner, wrapper):
            return
        if isroutine(inner) or not hasattr(inner, "app"):
            cause = "the broker cannot check requests inside this router middleware; make it a class that keeps `app`"
            raise PolicyError(repr(inner), cause)
        holder = inner
        attribute = "app"
        inner = holder.app
    setattr(holder, attribute, wrapper(inner, router))


def is_stock_dispatcher(dispatcher: ASGIApp) -> bool:
    """Whether the framework wrote this dispatcher, and not a subclass in the product."""
    return getattr(dispatcher, "__module__", None) in _ROUTING_MODULES


def dispatcher_for(router: Router, route: BaseRoute, scope: Scope) -> ASGIApp:
    """Returns the dispatcher of a copy of the router that has only this route, so that no other route can run."""
    # `url_for` looks routes up in this router, so it must be the whole one.
    scope.setdefault("router", router)
    narrowed = object.__new__(type(router))
    narrowed.__dict__ = {**router.__dict__, "routes": [route]}
    return narrowed.app


# Reading a router's routes


@dataclass(frozen=True, slots=True)
class ComposedRoute:
    """A route with the prefixes of the routers that include it."""

    original: BaseRoute
    matcher: Any
    """Has `matches(scope)`, `methods` and `app`, as a route does."""

    @property
    def path_format(self) -> str | None:
        """The whole pattern, with no converters in its placeholders."""
        return getattr(self.matcher, "path_format", None)

    @property
    def converters(self) -> dict[str, Convertor[Any]]:
        return getattr(self.matcher, "param_convertors", {})

    @property
    def has_stock_matching(self) -> bool:
        return type(self.original).matches.__module__ in _ROUTING_MODULES


def included_routers(route: BaseRoute) -> list[Router]:
    """Lists the routers that one item of a route list stands for, at any depth.

    Newer releases of FastAPI keep an included router whole, as one item. Older ones copy its routes into the list.
    """
    router = getattr(route, "original_router", None)
    if router is None:
        return []
    routers = [router]
    for inner in router.routes:
        routers += included_routers(inner)
    return routers


def composed_routes(route: BaseRoute) -> list[ComposedRoute]:
    """Lists the routes that one item of a route list stands for, in the order that they are tried."""
    if not included_routers(route):
        return [ComposedRoute(original=route, matcher=route)]
    contexts = sys.modules["fastapi.routing"].iter_route_contexts([route])
    return [ComposedRoute(original=context.original_route, matcher=context) for context in contexts]


def overrides_matching(included: Router) -> bool:
    """Whether an included router is of a subclass that chooses or runs its routes in its own way."""
    stock = sys.modules["fastapi"].APIRouter
    return any(getattr(type(included), method) is not getattr(stock, method) for method in ("matches", "handle"))


# Reading where a request is once it has answered


@dataclass(frozen=True, slots=True)
class BackgroundRun:
    """A request that has sent its response, and has gone on to that response's background tasks."""

    callers: list[StackEntry]
    """The frames that lead to the tasks, outermost first."""
    unfinished_tasks: list[BackgroundTask]
    """The task that is running or has failed, and those after it."""
    open_dependencies: list[Any]
    """The route's dependencies that FastAPI finishes only after the tasks."""


def module_of(frame: FrameType) -> str:
    name: str = frame.f_globals.get("__name__", "")
    return name


def stack_of_error(error: BaseException) -> list[StackEntry]:
    """Lists each frame that the error passed through, outermost first."""
    stack = list(traceback.walk_tb(error.__traceback__))
    # Starlette wraps an error that has a handler, such as an HTTPException, once it is too late to answer with it.
    if stack and module_of(stack[-1][0]) == _EXCEPTION_HANDLER_MODULE and error.__cause__:
        stack += stack_of_error(error.__cause__)
    return stack


def stack_of_task(task: asyncio.Task[Any]) -> Iterator[StackEntry]:
    """Yields each frame that the task is waiting in, outermost first."""
    coroutine: Any = task.get_coro()
    while getattr(coroutine, "cr_frame", None):
        yield coroutine.cr_frame, coroutine.cr_frame.f_lineno
        coroutine = coroutine.cr_await


def background_run_in(stack: list[StackEntry]) -> BackgroundRun | None:
    """Returns None unless the stack leads from a route, through its response, into that response's tasks."""
    modules = [module_of(frame) for frame, _ in stack]
    start = next((index for index, module in enumerate(modules) if module in _BACKGROUND_MODULES), 0)
    if start == 0 or modules[start - 1] != Response.__module__:
        return None
    route_frame = None
    for frame, _ in stack[:start]:
        if module_of(frame) in _ROUTING_MODULES:
            route_frame = frame
        elif module_of(frame) == BaseHTTPMiddleware.__module__:
            # When a task that this middleware added fails, the route is cancelled, and the traceback omits it.
            route_frame = None
    if route_frame is None:
        return None
    return BackgroundRun(
        callers=stack[:start],
        unfinished_tasks=_unfinished_tasks(stack[start][0]),
        open_dependencies=_open_dependencies(route_frame.f_locals["scope"]),
    )


def _unfinished_tasks(runner: FrameType) -> list[BackgroundTask]:
    background = runner.f_locals["self"]
    if not hasattr(background, "tasks"):
        return [background]
    tasks: list[BackgroundTask] = background.tasks
    return tasks[tasks.index(runner.f_locals["task"]) :]


def _open_dependencies(scope: Mapping[str, Any]) -> list[Any]:
    route: Any = scope.get("route")
    if not hasattr(route, "dependant"):
        return []
    release = tuple(int(part) for part in sys.modules["fastapi"].__version__.split(".")[:2])
    if release < (0, 118):
        # These releases finish every dependency before they send the answer.
        return []
    # FastAPI keeps the dependencies that `include_router` adds beside the route, and not in it.
    included = scope.get("fastapi", {}).get("effective_route_context")
    if included is not None and included.original_route is route:
        route = included
    overrides = getattr(route.dependency_overrides_provider, "dependency_overrides", {})
    return list(_dependencies_below(route.dependant, overrides))


def _dependencies_below(dependant: Any, overrides: Mapping[Any, Any]) -> Iterator[Any]:
    for declared in dependant.dependencies:
        used = declared
        if overrides and declared.call in overrides:
            get_dependant = sys.modules["fastapi.dependencies.utils"].get_dependant
            used = get_dependant(path=declared.path, call=overrides[declared.call])
        if getattr(declared, "scope", None) not in ("function", "lifespan"):
            yield used.call
        yield from _dependencies_below(used, overrides)


# Checking all of the above at start. The checks use bare routers and no whole app, because monitoring tools patch the
# app classes, and would report these requests and their errors as the product's.


def check_routers() -> None:
    """Raises PolicyError if Starlette, or FastAPI where it is in use, does not behave as this module assumes."""
    # The checks get an event loop in another thread, because the caller's thread may be running one already.
    with ThreadPoolExecutor(max_workers=1) as thread:
        thread.submit(asyncio.run, _check_all()).result()


async def _check_all() -> None:
    with checking("starlette", "hold a request to the route that it was authorized for"):
        await _check_dispatch(Router(middleware=[Middleware(ExceptionMiddleware)]))
    with checking("starlette", "list a router's routes"):
        _check_composed(Route("/items/{id:int}", _answering(200)))
    with checking("starlette", "tell a failed background task from a failed commit"):
        await _check_background_tasks()
    fastapi = sys.modules.get("fastapi")
    if fastapi is None:
        return
    with checking("fastapi", "hold a request to the route that it was authorized for"):
        await _check_dispatch(fastapi.APIRouter())
    with checking("fastapi", "list the routes of included routers"):
        await _check_included_routers(fastapi)
    with checking("fastapi", "tell which dependencies may still commit after an answer"):
        await _check_dependencies(fastapi)


class _LastRouteOnly:
    """Stands where the guard does, and holds every request to the last route of the router."""

    def __init__(self, app: ASGIApp, router: Router) -> None:
        self.app = app
        self._router = router

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        dispatcher = dispatcher_for(self._router, self._router.routes[-1], scope)
        await dispatcher(scope, receive, send)


async def _check_dispatch(router: Router) -> None:
    router.add_route("/", _answering(201))
    router.add_route("/", _answering(202))
    wrap_dispatcher(router, _LastRouteOnly)
    expect(await _status_of(router, "/") == 202)
    # The real router must be left as it was.
    expect(await _status_of(router.app, "/") == 201)


def _check_composed(item: BaseRoute) -> None:
    """`item` stands for the one route `GET /items/{id:int}`."""
    [route] = composed_routes(item)
    expect(route.path_format == "/items/{id}" and "GET" in route.matcher.methods)
    expect(route.converters.keys() == {"id"})
    match, child_scope = route.matcher.matches(_scope_for("/items/7"))
    expect(match is Match.FULL and child_scope["path_params"] == {"id": 7})


async def _check_included_routers(fastapi: Any) -> None:
    inner = fastapi.APIRouter()
    inner.add_api_route("/{id:int}", _answering(200))
    middle = fastapi.APIRouter()
    middle.include_router(inner)
    outer = fastapi.APIRouter()
    outer.include_router(middle, prefix="/items")
    [item] = outer.routes
    _check_composed(item)
    routers = included_routers(item)
    expect(not any(map(overrides_matching, routers)))
    # If a route that is added later is served, the broker has to know the router that it was added to.
    inner.add_route("/late", _answering(201))
    is_served = await _status_of(outer, "/items/late") == 201
    expect(is_served == any(router is inner for router in routers))


async def _check_background_tasks() -> None:
    async def succeed() -> None:
        pass

    tasks = BackgroundTasks([BackgroundTask(succeed), BackgroundTask(_fail), BackgroundTask(succeed)])
    run = await _failed_run(Router([Route("/", _answering(200, tasks))]))
    expect(run and run.unfinished_tasks == tasks.tasks[1:])


async def _check_dependencies(fastapi: Any) -> None:
    """The dependencies that are reported as open must be those that the task's error was thrown into."""
    interrupted = set()

    def new_dependency() -> Any:
        async def dependency() -> AsyncIterator[None]:
            try:
                yield
            except HTTPException:
                interrupted.add(dependency)
                raise

        return dependency

    overridden = new_dependency()

    class Overrides:
        dependency_overrides = {overridden: new_dependency()}

    inner = fastapi.APIRouter()
    endpoint = _answering(200, BackgroundTasks([BackgroundTask(_fail)]))
    inner.add_api_route("/", endpoint, dependencies=[fastapi.Depends(overridden)])
    outer = fastapi.APIRouter(dependency_overrides_provider=Overrides)
    outer.include_router(inner, dependencies=[fastapi.Depends(new_dependency())])
    run = await _failed_run(outer)
    expect(run and set(run.open_dependencies) == interrupted)


async def _fail() -> None:
    raise HTTPException(500)


async def _failed_run(router: Router) -> BackgroundRun | None:
    try:
        await _status_of(ExceptionMiddleware(router), "/")
    except (RuntimeError, HTTPException) as error:
        return background_run_in(stack_of_error(error))
    return None


def _answering(status: int, background: BackgroundTask | None = None) -> Any:
    async def endpoint(request: Request) -> Response:
        return Response(status_code=status, background=background)

    return endpoint


def _scope_for(path: str) -> Scope:
    return {"type": "http", "method": "GET", "path": path, "root_path": "", "query_string": b"", "headers": []}


async def _status_of(app: ASGIApp, path: str) -> int:
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": b""}

    async def send(message: Message) -> None:
        sent.append(message)

    # A FastAPI route expects the exit stack that its app's middleware would have put in the scope.
    async with AsyncExitStack() as stack:
        await app({**_scope_for(path), "fastapi_middleware_astack": stack}, receive, send)
    status: int = sent[0]["status"]
    return status
