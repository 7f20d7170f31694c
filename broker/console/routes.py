"""Puts the console on the broker's own routes."""

from broker.console.approvals import serve_approvals
from broker.console.operations import serve_operations
from broker.console.pages import Pages
from broker.console.tokens import serve_tokens
from broker.gate.checkpoint import Gate
from broker.identity.tokens import UserTokens


def serve_console(gate: Gate, tokens: UserTokens) -> Pages:
    pages = Pages(gate)
    serve_approvals(gate)
    serve_operations(gate)
    if gate.settings.user_tokens.enabled:
        serve_tokens(gate.own, tokens)
    return pages
