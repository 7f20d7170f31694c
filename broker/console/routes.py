"""Puts the console on the broker's own routes."""

from starlette.requests import Request
from starlette.responses import Response

from broker.console.activity import serve_activity
from broker.console.approvals import serve_approvals
from broker.console.operations import serve_operations
from broker.console.pages import Pages
from broker.console.tokens import serve_tokens
from broker.gate.checkpoint import Gate
from broker.identity.tokens import UserTokens


def serve_console(gate: Gate, tokens: UserTokens) -> Pages:
    pages = Pages(gate)

    async def home(request: Request) -> Response:
        return pages.redirect(request, "/")

    gate.own.add("GET", "", home, "anyone")
    serve_approvals(gate, pages)
    serve_operations(gate, pages)
    serve_activity(gate, pages)
    if gate.settings.user_tokens.enabled:
        serve_tokens(gate.own, tokens)
    return pages
