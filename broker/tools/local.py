"""The way in for Python code in this process."""

from collections.abc import Mapping
from typing import Any

from broker.core.outcome import Stop
from broker.core.request import ApiRequest
from broker.core.sizes import check_nesting
from broker.dispatch.caller import Caller
from broker.gate.checkpoint import Gate
from broker.gate.passage import STALE
from broker.tools.results import ToolResult
from broker.tools.tool import Tool
from broker.tools.toolbox import Toolbox, UnknownTool


async def call_locally(
    gate: Gate,
    toolbox: Toolbox,
    state: dict[str, Any],
    tool: str | Tool,
    arguments: Mapping[str, Any],
    authorization: str | None,
    expected: str | None,
) -> ToolResult:
    """Does what the MCP endpoint does for a client: finds the caller and the tool. `expected` is a snapshot."""
    settings, actor, name = gate.settings, None, tool if isinstance(tool, str) else tool.name
    try:
        caller = Caller.local(authorization, settings.url or "http://localhost", state, settings.identity.credentials)
        actor = await gate.authentication.confirm(caller.scope(ApiRequest("POST", gate.own.mcp_path)), None)
        check_nesting(arguments, settings.limits.nesting + 1)
    except Stop as stop:
        return toolbox.turn_away(stop, name, actor, way="python")
    try:
        tool = await toolbox.find(tool, actor) if isinstance(tool, str) else tool
    except UnknownTool:
        if expected is None:
            raise
        return toolbox.turn_away(Stop(STALE), name, actor, way="python")
    return await toolbox.call(tool, arguments, caller, actor, way="python", expected_snapshot=expected)
