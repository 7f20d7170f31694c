"""The way in for Python code in this process."""

from collections.abc import Mapping
from typing import Any

from broker.core.outcome import Abort
from broker.core.request import ApiRequest
from broker.core.sizes import check_nesting
from broker.gate.pipeline import Gate
from broker.gate.request import STALE
from broker.product.forwarded import ForwardedContext
from broker.tools.results import ToolResult
from broker.tools.runner import ToolRunner, UnknownTool
from broker.tools.tool import Tool


async def call_locally(
    gate: Gate,
    toolbox: ToolRunner,
    state: dict[str, Any],
    tool: str | Tool,
    arguments: Mapping[str, Any],
    authorization: str | None,
    expected: str | None,
) -> ToolResult:
    """Does what the MCP endpoint does for a client: finds the caller and the tool. `expected` is a snapshot."""
    settings, actor, name = gate.settings, None, tool if isinstance(tool, str) else tool.name
    try:
        forwarded = ForwardedContext.local(
            authorization, settings.url or "http://localhost", state, settings.identity.credentials
        )
        actor = await gate.authentication.confirm(forwarded.scope(ApiRequest("POST", gate.builtin.mcp_path)), None)
        check_nesting(arguments, settings.limits.nesting + 1)
    except Abort as abort:
        return toolbox.turn_away(abort, name, actor, way="python")
    try:
        tool = await toolbox.find(tool, actor) if isinstance(tool, str) else tool
    except UnknownTool:
        if expected is None:
            raise
        return toolbox.turn_away(Abort(STALE), name, actor, way="python")
    return await toolbox.call(tool, arguments, forwarded, actor, way="python", expected_snapshot=expected)
