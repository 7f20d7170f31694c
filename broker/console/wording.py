"""What a route does, in a person's words."""

from dataclasses import dataclass
from typing import NamedTuple

from broker.gate.builtin_routes import BuiltInRoutes
from broker.product.product import Product


class Action(NamedTuple):
    title: str
    about: str = ""


@dataclass(frozen=True)
class Wording:
    product: Product
    builtin: BuiltInRoutes

    def action(self, route: str | None, tool: str | None) -> Action:
        """In the product's words. A tool's title could say less than its route, and a model's words never count."""
        is_builtin = route in self.builtin.routes
        if is_builtin and tool and tool not in ("call_api", "read_api"):
            return Action(tool.replace("_", " ").capitalize())
        summary = self.product.summary(route) if route and not is_builtin else None
        if summary is None:
            return Action(route or tool or "A request")
        return Action(summary.title or route or "", summary.description.partition("\n\n")[0])
