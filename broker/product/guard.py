"""A check just inside each router, that a governed request is still the one that the gate judged."""

import asyncio
from dataclasses import dataclass
from inspect import isroutine
from typing import Any

from starlette.routing import BaseRoute, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from broker.config.files import PolicyError
from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.outcome import Abort, Refusal
from broker.core.problem import Problem
from broker.core.reply import header

PINNED_ROUTE = "broker.judged"
Turn = tuple[str, BaseRoute]
"""The path that a router will see, and the route of its list that will take it."""


@dataclass(frozen=True, slots=True)
class PinnedRoute:
    """`turns` holds what each router on the way should do, by its id."""

    method: str
    host: str | None
    turns: dict[int, Turn]
    write: bool = False


def route_path(scope: Scope) -> str:
    """The path below the root path, as a Starlette router takes it."""
    path: str = scope["path"]
    root = scope.get("root_path")
    return path[len(root) :] if root and (path == root or path.startswith(root + "/")) else path


class Guard:
    """Also turns an `Abort` from the handler into its outcome, before the product's error handling sees it."""

    def __init__(self, app: ASGIApp, router: Router) -> None:
        self.app, self._router = app, router
        self._stock = getattr(app, "__module__", None) in ("starlette.routing", "fastapi.routing")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        context: HandlerContext | None = scope.get(HANDLER_CONTEXT)
        pinned: PinnedRoute | None = scope.get(PINNED_ROUTE)
        try:
            app = self._held_to(pinned, scope, context) if pinned else self.app
            if context and pinned and pinned.write and next(reversed(pinned.turns)) == id(self._router):
                await app(scope, receive, _begin_attempt(context, send))
            else:
                await app(scope, receive, send)
        except Abort as abort:
            if scope["type"] != "http":
                raise
            # A refusal cannot take back an effect that the handler has had already.
            if context and not (context.verdict and context.verdict.effects in ("completed", "unknown")):
                context.verdict = abort.outcome
            await Problem(abort.outcome)(scope, receive, send)
        except Exception as error:
            if context:
                context.error = error
            raise

    def _held_to(self, pinned: PinnedRoute, scope: Scope, context: HandlerContext | None) -> ASGIApp:
        """The router, with only the judged route in its list: no other can run, and a long list is not walked again."""
        turn, host = pinned.turns.get(id(self._router)), header(scope["headers"], b"host")
        if turn is None or (scope["method"], route_path(scope), host) != (pinned.method, turn[0], pinned.host):
            if context and context.attempts:
                context.attempts += 1
            raise Refusal("unlisted_route", "The product's middleware changed this request's method, path or host.")
        if not self._stock:
            # A subclass's own `app` may keep state, which a copy would lose.
            return self.app
        scope.setdefault("router", self._router)
        narrowed = object.__new__(type(self._router))
        narrowed.__dict__ = {**self._router.__dict__, "routes": [turn[1]]}
        return narrowed.app


def _begin_attempt(context: HandlerContext, send: Send) -> Send:
    """Counts a run of a write's handler, and gives a `send` that notes what the handler itself answers."""
    context.attempts += 1
    if context.grant and context.attempts > 1:
        raise Refusal("approval_invalid", "An approval pays for one run, and the product's middleware began another.")
    context.error = context.handler_status = None
    context.task = asyncio.current_task()

    async def watch(message: Message) -> None:
        if message["type"] == "http.response.start":
            context.handler_status = message["status"]
        await send(message)

    return watch


def guard(router: Router) -> None:
    """Put a Guard inside the router's own middleware, once."""
    holder: Any = router
    name = "middleware_stack"
    while (inner := getattr(holder, name)) != router.app:
        if isinstance(inner, Guard):
            return
        if isroutine(inner) or not hasattr(inner, "app"):
            cause = "the broker cannot check requests inside this router middleware; make it a class that keeps `app`"
            raise PolicyError(repr(inner), cause)
        holder, name = inner, "app"
    setattr(holder, name, Guard(inner, router))
