"""Puts the console, and the probes that a load balancer asks, on the broker's built-in routes."""

from starlette.requests import Request
from starlette.responses import Response

from broker.console.activity import serve_activity
from broker.console.approvals import serve_approvals
from broker.console.operations import serve_operations
from broker.console.pages import Pages
from broker.console.tokens import serve_tokens
from broker.console.wire import json_response
from broker.core.problem import Problem
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.pipeline import Gate
from broker.identity.tokens import UserTokens
from broker.store.readiness import Readiness


def serve_console(gate: Gate, tokens: UserTokens) -> Pages:
    pages = Pages(gate)

    async def home(request: Request) -> Response:
        return pages.redirect(request, "/")

    gate.builtin.add("GET", "", home, "anyone")
    serve_approvals(gate, pages)
    serve_operations(gate, pages)
    serve_activity(gate, pages)
    if gate.settings.user_tokens.enabled:
        serve_tokens(gate.builtin, tokens)
    return pages


def serve_health(gate: Gate) -> None:
    readiness = Readiness(gate.database)

    async def live(request: Request) -> Response:
        return json_response({"live": True})

    async def ready(request: Request) -> Response:
        if not await readiness.is_ready():
            return Problem(STORE_DOWN)
        return json_response({"ready": True})

    gate.builtin.add("GET", "/live", live, "anyone")
    gate.builtin.add("GET", "/ready", ready, "anyone")
