"""Offers a broker's tools to the host's pydantic-ai agent. It needs the `pydantic-ai` extra."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from broker.app import Broker
from broker.config.extras import MissingExtra
from broker.extensions.selection.match import Execution, Match, Proposal
from broker.tools.tool import CONTROLS

try:
    from pydantic_ai import RunContext, ToolDefinition, ToolReturn
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
except ModuleNotFoundError as error:
    raise MissingExtra(__name__, "pydantic-ai") from error

# Any object passes here, since the broker checks the arguments against the tool's schema.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


def status_only(execution: Execution) -> dict[str, Any]:
    assert execution.proposal
    return {"status": execution.outcome.status, "code": execution.outcome.code, "tool": execution.proposal.tool}


@dataclass
class BrokerToolset(AbstractToolset[Any]):
    """Offers the tools that `authorization` may call, or the best for `query`, as they are at each step of a run.

    Both may be functions of the run's context. `disclose`, which may be async, gets each whole result, and the model
    sees what it returns. The whole result is also the `metadata` of the tool's return, which no model is sent.
    """

    broker: Broker
    authorization: str | Callable[[RunContext[Any]], str] = field(kw_only=True, repr=False)
    query: str | Callable[[RunContext[Any]], str] | None = field(default=None, kw_only=True)
    sources: Collection[str] | None = field(default=None, kw_only=True)
    tools: Collection[str] | None = field(default=None, kw_only=True)
    limit: int | None = field(default=None, kw_only=True)
    disclose: Callable[[Execution], Any] = field(default=status_only, kw_only=True)

    @property
    def id(self) -> str | None:
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        query = self.query(ctx) if callable(self.query) else self.query
        found = await self.broker.filter_tools(
            query, authorization=self._authorization(ctx), sources=self.sources, tools=self.tools, limit=self.limit
        )
        return {match.name: self._tool(match) for match in found}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> ToolReturn:
        offered = tool.tool_def.metadata or {}
        # The model may not give the controls. Only the host resumes an approved call, and a fresh idempotency key
        # would turn off the ledger's check for duplicates.
        declared = tool.tool_def.parameters_json_schema.get("properties", {})
        arguments = {key: value for key, value in tool_args.items() if key in declared or key not in CONTROLS}
        proposal = Proposal(tool=name, arguments=arguments, snapshot=offered["snapshot"])
        result = await self.broker.call(
            name, arguments, authorization=self._authorization(ctx), expected_snapshot=proposal.snapshot
        )
        execution = Execution.of(result, proposal)
        shown = self.disclose(execution)
        if inspect.isawaitable(shown):
            shown = await shown
        return ToolReturn(shown, metadata=execution)

    def _authorization(self, ctx: RunContext[Any]) -> str:
        return self.authorization(ctx) if callable(self.authorization) else self.authorization

    def _tool(self, match: Match) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=match.name,
            description=match.description,
            parameters_json_schema=match.input_schema,
            metadata={"snapshot": match.snapshot},
        )
        return ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=_ANY_OBJECT)
