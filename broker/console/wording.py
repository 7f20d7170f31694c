"""What a route does, in a person's words."""

from typing import NamedTuple

from broker.gate.pipeline import Gate


class Action(NamedTuple):
    title: str
    about: str = ""


def action_of(gate: Gate, route: str | None, tool: str | None) -> Action:
    """In the product's words. A tool's title could say less than its route does, and a model's words never count."""
    if route in gate.builtin.routes and tool and tool not in ("call_api", "read_api"):
        return Action(tool.replace("_", " ").capitalize())
    summary = gate.product.summary(route) if route and route not in gate.builtin.routes else None
    if summary is None:
        return Action(route or tool or "A request")
    return Action(summary.title or route or "", summary.description.partition("\n\n")[0])
