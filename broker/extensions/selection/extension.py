"""Adds selection to a broker, and defines `filter_tools` and `execute` as tools."""

from collections.abc import Mapping
from dataclasses import replace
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
from broker.extensions.selection.memory import ProposalMemory
from broker.extensions.selection.models import Models
from broker.extensions.selection.routes import FILTER, PROPOSE, SelectionRoutes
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
        periodic=[(600, selection.memory.prune)],
        prepare=selection.prepare,
        close=selection.models.aclose,
        api=selection,
    )


class Selection:
    """The parts of selection for one broker. `Broker.filter_tools` and `Broker.execute` work through it."""

    def __init__(self, services: Services) -> None:
        settings = services.settings
        self._settings = settings.section("selection", SelectionSettings)
        self._tools = services.tools
        self._search = services.search
        self._prepared = False
        self.models = Models(
            self._settings, host_models=services.models, vault=services.vault, deadline=settings.limits.deadline
        )
        self.memory = ProposalMemory(services.database, services.clock, retention=settings.retention.operations)
        finder = Finder(services.search, self.models, self._settings.ranking_model)
        self.routes = SelectionRoutes(settings, services.tools, finder, self.models)
        self.filter_tools = _read_only_tool(
            "filter_tools",
            title="Find tools",
            description=_FILTER,
            route=services.builtin.name_of(self.routes.filter),
            schema=FILTER,
        )
        proposer = _read_only_tool(
            "execute",
            title="Carry out a request",
            description=_EXECUTE,
            route=services.builtin.name_of(self.routes.propose),
            schema=PROPOSE,
        )
        executor = Executor(runner=services.runner, tools=services.tools, memory=self.memory, proposer=proposer)
        self.execute = replace(
            proposer,
            read_only=False,
            destructive=True,
            schema=lambda: with_controls(PROPOSE, tuple(CONTROLS)),
            plan=_refuse_as_step,
            run=executor.run,
        )

    def prepare(self) -> None:
        """Raises PolicyError for a model or a source that does not exist, and sets the ranker."""
        if self._prepared:
            return
        self.models.check()
        known = {*self._tools.source_names(), DEFINITIONS}
        unknown = self._settings.named_sources() - known
        if unknown:
            name = min(unknown)
            raise PolicyError("selection", f"there is no source `{name}`{did_you_mean(name, known)}")
        self._search.ranker = ranker_of(self._settings)
        self._prepared = True

    def matches(self, result: ToolResult) -> list[Match]:
        """Reads the result of `filter_tools` for Python code. Raises SelectionError if the call failed."""
        if result.is_error:
            raise SelectionError(result.outcome)
        return [Match.from_wire(each) for each in result.json()["results"]]

    def execution(self, result: ToolResult) -> Execution:
        """Wraps the plain result that a call has if it was refused before `execute` ran."""
        if isinstance(result, Execution):
            return result
        return Execution.of(result, None)


def _read_only_tool(name: str, *, title: str, description: str, route: str, schema: dict[str, Any]) -> Tool:
    """Builds a tool whose route checks the arguments. The tool has no rule, so no routing model is ever offered it."""
    checker = Checker(schema)

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = checker.normalized({key: value for key, value in arguments.items() if value is not None})
        path = route.partition(" ")[2]
        request = undocumented("POST", path, {}, given, {})
        return Plan(request=request, way="tool", expected_route=route, reads_only=True)

    return Tool(
        name=name,
        title=title,
        description=description,
        rule=None,
        read_only=True,
        destructive=False,
        schema=lambda: schema,
        plan=plan,
    )


def _refuse_as_step(*_: object) -> NoReturn:
    raise Refusal("too_deep", "`execute` cannot be a step of another tool, which a model might have chosen.", 400)
