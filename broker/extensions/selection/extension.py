"""Adds selection to a broker, and writes its two operations as tools."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from broker.config.files import PolicyError
from broker.core.actor import Actor
from broker.core.model import did_you_mean
from broker.core.outcome import Refusal
from broker.extension import Extension, Services
from broker.extensions.selection.errors import SelectionError
from broker.extensions.selection.execution import Executor
from broker.extensions.selection.finder import Finder, ranker_of
from broker.extensions.selection.match import DEFINITIONS, Execution, Match
from broker.extensions.selection.memory import prune
from broker.extensions.selection.models import Models
from broker.extensions.selection.routes import FILTER, PROPOSE, Routes
from broker.extensions.selection.settings import SelectionSettings
from broker.openapi import Checker, undocumented
from broker.product.forwarded import ForwardedContext
from broker.tools.results import ToolResult
from broker.tools.tool import CONTROLS, Plan, Tool, with_controls

_FILTER = "Rank the tools that you may call by how well they fit a query. It calls none; call one by its `name`."
_EXECUTE = (
    "Say in words what you want done. A routing model picks one tool that you may call, and it is called with your "
    "authority. The last block says which. On needs_input nothing was done: send the request again with what it lacks."
)


def install(services: Services) -> Extension:
    selection = Selection(services)
    exposed = services.settings.section("selection", SelectionSettings).expose
    return Extension(
        routes=[selection.routes.filter, selection.routes.propose],
        tools=[tool for tool in (selection.filter_tools, selection.execute) if tool.name in exposed],
        periodic=[(600, partial(prune, services))],
        prepare=selection.prepare,
        close=selection.models.aclose,
        api=selection,
    )


class Selection:
    def __init__(self, services: Services) -> None:
        self._services, self._settings = services, services.settings.section("selection", SelectionSettings)
        self._prepared = False
        self.models = Models(self._settings, services.models, services.vault, services.settings.limits.deadline)
        self.routes = Routes(services, Finder(services.search, self.models, self._settings.ranking_model), self.models)
        name_of = services.builtin.name_of
        self.filter_tools = _reading("filter_tools", "Find tools", _FILTER, name_of(self.routes.filter), FILTER)
        proposer = _reading("execute", "Carry out a request", _EXECUTE, name_of(self.routes.propose), PROPOSE)
        self.execute = replace(
            proposer,
            read_only=False,
            destructive=True,
            schema=lambda: with_controls(PROPOSE, tuple(CONTROLS)),
            plan=_never_a_step,
            run=Executor(services, proposer).run,
        )

    def prepare(self) -> None:
        """Raises PolicyError for a model or a source that does not exist, and sets the ranker."""
        if self._prepared:
            return
        self.models.check()
        known = {*self._services.tools.source_names(), DEFINITIONS}
        for name in sorted(self._settings.named_sources() - known):
            raise PolicyError("selection", f"there is no source `{name}`{did_you_mean(name, known)}")
        self._services.search.ranker, self._prepared = ranker_of(self._settings), True

    def matches(self, result: ToolResult) -> list[Match]:
        """What `filter_tools` found, for Python code. Raises SelectionError."""
        if result.is_error:
            raise SelectionError(result.outcome)
        return [Match.from_wire(each) for each in result.json()["results"]]

    def execution(self, result: ToolResult) -> Execution:
        """A call that was turned away before `execute` ran has a plain result."""
        return result if isinstance(result, Execution) else Execution.of(result, None)


def _reading(name: str, title: str, description: str, route: str, schema: dict[str, Any]) -> Tool:
    """Its route checks the arguments. It has no rule of its own, so that no model is ever offered it."""
    checker = Checker(schema)

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = checker.normalized({key: value for key, value in arguments.items() if value is not None})
        return Plan(undocumented("POST", route.partition(" ")[2], {}, given, {}), "tool", route, reads_only=True)

    return Tool(name, title, description, None, True, False, lambda: schema, plan)


def _never_a_step(*_: object) -> NoReturn:
    raise Refusal("too_deep", "`execute` cannot be a step of another tool, which a model might have chosen.", 400)
