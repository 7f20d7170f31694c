"""A check just inside each router, that a governed request is still the one that the gate judged."""

from dataclasses import dataclass
from inspect import isroutine
from typing import Any

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from broker.config.files import PolicyError
from broker.core.outcome import Refusal, Stop
from broker.core.reply import header
from broker.core.visit import VISIT
from broker.hosts.problem import Problem

JUDGED = "broker.judged"


@dataclass(frozen=True, slots=True)
class Judged:
    """`paths` holds the path that each router on the way should see, by its id."""

    method: str
    host: str | None
    paths: dict[int, str]


def route_path(scope: Scope) -> str:
    """The path below the root path, as a Starlette router takes it."""
    path: str = scope["path"]
    root = scope.get("root_path")
    return path[len(root) :] if root and (path == root or path.startswith(root + "/")) else path


class Guard:
    """Also turns a `Stop` from the handler into its outcome, before the product's error handling sees it."""

    def __init__(self, app: ASGIApp, router: Router) -> None:
        self.app, self._router = app, id(router)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if visit := scope.get(VISIT):
            # Middleware may try a handler again.
            visit.raised = False
        try:
            if (judged := scope.get(JUDGED)) is not None and not self._unchanged(judged, scope):
                raise Refusal("unlisted_route", "The product's middleware changed this request's method, path or host.")
            await self.app(scope, receive, send)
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

    def _unchanged(self, judged: Judged, scope: Scope) -> bool:
        return (
            scope["method"] == judged.method
            and route_path(scope) == judged.paths.get(self._router)
            and header(scope["headers"], b"host") == judged.host
        )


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
