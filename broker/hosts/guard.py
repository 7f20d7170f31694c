"""A check just inside each router, that a governed request is still the one that the gate judged."""

from dataclasses import dataclass
from inspect import isroutine
from typing import Any

from starlette.routing import BaseRoute, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from broker.config.files import PolicyError
from broker.core.outcome import Refusal, Stop
from broker.core.reply import header
from broker.core.visit import VISIT
from broker.hosts.problem import Problem

JUDGED = "broker.judged"
Turn = tuple[str, BaseRoute]
"""The path that a router will see, and the route of its list that will take it."""


@dataclass(frozen=True, slots=True)
class Judged:
    """`turns` holds what each router on the way should do, by its id."""

    method: str
    host: str | None
    turns: dict[int, Turn]


def route_path(scope: Scope) -> str:
    """The path below the root path, as a Starlette router takes it."""
    path: str = scope["path"]
    root = scope.get("root_path")
    return path[len(root) :] if root and (path == root or path.startswith(root + "/")) else path


class Guard:
    """Also turns a `Stop` from the handler into its outcome, before the product's error handling sees it."""

    def __init__(self, app: ASGIApp, router: Router) -> None:
        self.app, self._router = app, router
        self._stock = getattr(app, "__module__", None) in ("starlette.routing", "fastapi.routing")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if visit := scope.get(VISIT):
            # Middleware may try a handler again.
            visit.raised = False
        try:
            judged = scope.get(JUDGED)
            await (self._held_to(judged, scope) if judged else self.app)(scope, receive, send)
        except Stop as stop:
            if scope["type"] != "http":
                raise
            if visit:
                visit.verdict = stop.outcome
            await Problem(stop.outcome)(scope, receive, send)
        except Exception:
            if visit:
                visit.raised = True
            raise

    def _held_to(self, judged: Judged, scope: Scope) -> ASGIApp:
        """The router, with only the judged route in its list: no other can run, and a long list is not walked again."""
        turn, host = judged.turns.get(id(self._router)), header(scope["headers"], b"host")
        if turn is None or (scope["method"], route_path(scope), host) != (judged.method, turn[0], judged.host):
            raise Refusal("unlisted_route", "The product's middleware changed this request's method, path or host.")
        if not self._stock:
            # A subclass's own `app` may keep state, which a copy would lose.
            return self.app
        scope.setdefault("router", self._router)
        narrowed = object.__new__(type(self._router))
        narrowed.__dict__ = {**self._router.__dict__, "routes": [turn[1]]}
        return narrowed.app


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
