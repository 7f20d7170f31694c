"""Wires selection together, and writes its two operations as tools."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from broker.config.files import PolicyError
from broker.core.actor import Actor
from broker.core.model import did_you_mean
from broker.core.outcome import Refusal
from broker.extensions.selection.execution import Executor
from broker.extensions.selection.finder import Finder, ranker_of
from broker.extensions.selection.match import DEFINITIONS
from broker.extensions.selection.memory import prune
from broker.extensions.selection.models import Models
from broker.extensions.selection.question import RoutingModel
from broker.extensions.selection.routes import FILTER, PROPOSE, Routes
from broker.extensions.upstreams.settings import OWN_SOURCES
from broker.gate.pipeline import Gate
from broker.openapi import Checker, undocumented
from broker.product.forwarded import ForwardedContext
from broker.store.vault import Vault
from broker.tools.runner import ToolRunner
from broker.tools.search import Search
from broker.tools.tool import CONTROLS, Plan, Tool, with_controls

_FILTER = "Rank the tools that you may call by how well they fit a query. It calls none; call one by its `name`."
_EXECUTE = (
    "Say in words what you want done. A routing model picks one tool that you may call, and it is called with your "
    "authority. The last block says which. On needs_input nothing was done: send the request again with what it lacks."
)


class Selection:
    def __init__(
        self, gate: Gate, toolbox: ToolRunner, search: Search, vault: Vault, models: Mapping[str, RoutingModel]
    ) -> None:
        self._gate, self._search, self._settings = gate, search, gate.settings.selection
        self._prepared = False
        self.models = Models(self._settings, models, vault, gate.settings.limits.deadline)
        routes = Routes(gate, toolbox, Finder(search, self.models, self._settings.ranking_model), self.models)
        self.filter_tools = _reading("filter_tools", "Find tools", _FILTER, routes.filter, FILTER)
        proposer = _reading("execute", "Carry out a request", _EXECUTE, routes.propose, PROPOSE)
        self.execute = replace(
            proposer,
            read_only=False,
            destructive=True,
            schema=lambda: with_controls(PROPOSE, tuple(CONTROLS)),
            plan=_never_a_step,
            run=Executor(gate, toolbox, proposer).run,
        )
        toolbox.ready += [tool for tool in (self.filter_tools, self.execute) if tool.name in self._settings.expose]
        gate.background.every(600, partial(prune, gate))

    def prepare(self) -> None:
        """Raises PolicyError. Left until routes are bound, since a command that only reads the store lacks the host."""
        if self._prepared:
            return
        self.models.check()
        known = {*OWN_SOURCES, *self._gate.settings.upstreams, DEFINITIONS}
        for name in sorted(self._settings.named_sources() - known):
            raise PolicyError("selection", f"there is no source `{name}`{did_you_mean(name, known)}")
        self._search.ranker, self._prepared = ranker_of(self._settings), True


def _reading(name: str, title: str, description: str, route: str, schema: dict[str, Any]) -> Tool:
    """Its route checks the arguments. It has no rule of its own, so that no model is ever offered it."""
    checker = Checker(schema)

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = checker.normalized({key: value for key, value in arguments.items() if value is not None})
        return Plan(undocumented("POST", route.partition(" ")[2], {}, given, {}), "tool", route, reads_only=True)

    return Tool(name, title, description, None, True, False, lambda: schema, plan)


def _never_a_step(*_: object) -> NoReturn:
    raise Refusal("too_deep", "`execute` cannot be a step of another tool, which a model might have chosen.", 400)
