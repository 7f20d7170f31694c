"""Checks, just inside each router, that a governed request is still the one that the gate authorized."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from starlette.routing import BaseRoute, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.outcome import Abort, Refusal
from broker.core.problem import Problem
from broker.core.reply import header
from broker.core.values import value
from broker.product.router_internals import dispatcher_for, is_stock_dispatcher, wrap_dispatcher

T = TypeVar("T")

PINNED_ROUTE = "broker.pinned_route"
"""The key under which the gate puts a `PinnedRoute` in the ASGI scope."""
HANDED_ON: ContextVar[Scope | None] = ContextVar("broker.handed_on", default=None)
"""The scope of a request on its way to another framework's guard. Most WSGI adapters do not pass a scope on."""
Hop = tuple[str, Any]
"""One router on a request's way: the path that it will see, and the route of its own that will take that path."""


@value
class PinnedRoute:
    """The way that an authorized request must take. `hops` is keyed by each router's `id()`, outermost first."""

    method: str
    host: str | None
    hops: dict[int, Hop]
    write: bool = False


def route_path(scope: Scope) -> str:
    """Returns the path below the root path, which is what a Starlette router matches."""
    path: str = scope["path"]
    root = scope.get("root_path")
    if root and (path == root or path.startswith(root + "/")):
        return path[len(root) :]
    return path


class Guard:
    """Runs after all middleware, and lets a request reach only the route that it is pinned to.

    It also turns an `Abort` from the handler into its outcome, before the product's error handling can see it.
    """

    def __init__(self, app: ASGIApp, router: Router) -> None:
        self.app = app
        self._router = router
        self._router_id = id(router)
        self._is_stock = is_stock_dispatcher(app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        context: HandlerContext | None = scope.get(HANDLER_CONTEXT)
        pinned: PinnedRoute | None = scope.get(PINNED_ROUTE)
        try:
            app = self._pinned_dispatcher(pinned, scope, context) if pinned else self.app
            # Only the innermost router runs the handler, so only its guard counts the attempt.
            if context and pinned and next(reversed(pinned.hops)) == self._router_id:
                await app(scope, receive, begin_attempt(context, send) if pinned.write else send)
            elif context and not (pinned and _ends_in_starlette(pinned)):
                await _hand_on(app, scope, receive, send)
            else:
                await app(scope, receive, send)
        except Abort as abort:
            if scope["type"] != "http":
                raise
            await problem_of(abort, context)(scope, receive, send)
        except Exception as error:
            if context:
                context.error = error
            raise

    def _pinned_dispatcher(self, pinned: PinnedRoute, scope: Scope, context: HandlerContext | None) -> ASGIApp:
        """Refuses a request that has changed. Otherwise returns what runs the pinned route, and tries no other."""
        hop = pinned.hops.get(self._router_id)
        if (
            hop is None
            or scope["method"] != pinned.method
            or route_path(scope) != hop[0]
            or header(scope["headers"], b"host") != pinned.host
        ):
            raise refusal_of_change(context)
        if not self._is_stock:
            # A subclass's `app` method may keep state on the router, which a copy would lose.
            return self.app
        return dispatcher_for(self._router, hop[1], scope)


def _ends_in_starlette(pinned: PinnedRoute) -> bool:
    return isinstance(next(reversed(pinned.hops.values()))[1], BaseRoute)


async def _hand_on(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    # Within `receive` or `send`, a server may copy the context for the connection's next request, which can be
    # anyone's. So the server is never called while the variable holds this request.
    receive, send = partial(_with_handed_on, None, receive), partial(_with_handed_on, None, send)
    await _with_handed_on(scope, app, scope, receive, send)


async def _with_handed_on(scope: Scope | None, call: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    token = HANDED_ON.set(scope)
    try:
        return await call(*arguments)
    finally:
        HANDED_ON.reset(token)


def refusal_of_change(context: HandlerContext | None) -> Refusal:
    """Returns the refusal of a request that is no longer the one that was judged, and notes if that one has run."""
    if context and context.attempts:
        context.attempts += 1
    return Refusal("unlisted_route", "The product's middleware changed this request's method, path or host.")


def problem_of(abort: Abort, context: HandlerContext | None) -> Problem:
    """Makes an Abort the request's outcome, and returns the response that says so."""
    # A refusal cannot take back an effect that the handler has had already.
    if context and not (context.verdict and context.verdict.effects in ("completed", "unknown")):
        context.verdict = abort.outcome
    return Problem(abort.outcome)


def count_attempt(context: HandlerContext) -> None:
    """Counts a run of a write's handler. Raises Refusal if an approval has paid for an earlier one."""
    context.attempts += 1
    if context.grant and context.attempts > 1:
        raise Refusal("approval_invalid", "An approval pays for one run, and the product's middleware began another.")
    context.error = None
    context.handler_status = None


def begin_attempt(context: HandlerContext, send: Send) -> Send:
    """Counts a run of a write's ASGI handler, and returns a `send` that records the status that it answers."""
    count_attempt(context)
    context.task = asyncio.current_task()

    async def watch(message: Message) -> None:
        if message["type"] == "http.response.start":
            context.handler_status = message["status"]
        await send(message)

    return watch


def install_guard(router: Router) -> None:
    """Puts a Guard inside the router's middleware, unless it has one already."""
    wrap_dispatcher(router, Guard)
