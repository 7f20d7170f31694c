"""Lists and calls tools through the MCP SDK's client, over either transport."""

import base64
from collections.abc import AsyncGenerator
from contextlib import suppress
from importlib.metadata import version
from itertools import chain
from typing import Any

import pydantic_core
from mcp import Client
from mcp.client import MCPMessage, SendNext, Transport
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    CallToolResult,
    Implementation,
    PaginatedRequestParams,
)
from pydantic import ValidationError

from broker.core.reply import UPSTREAM_CONTENT, Reply
from broker.core.secret import Secret
from broker.extensions.upstreams.link import Page, UpstreamCall, UpstreamError
from broker.extensions.upstreams.long_pages import TOOLS_TAKEN_OUT, parse_tool

_CLIENT_INFO = Implementation(name="tool-broker", version=version("tool-broker"))
_NEEDS_INPUT = "The tool asked for more input, which the broker does not pass on."


def client_over(transport: Transport, mode: str) -> Client:
    """Makes a client that offers the upstream no sampling, elicitation or roots."""
    return Client(
        transport,
        mode=mode,
        client_info=_CLIENT_INFO,
        cache=None,
        # The broker checks results itself, since the SDK's check could fetch a schema's references.
        validate_tool_results=False,
        middleware=[_bypass_tool_validation],
    )


async def _bypass_tool_validation(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Moves a page's tools into `_meta`, since the SDK would refuse the whole page for one malformed tool."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        meta = {"tools": result["tools"], "unparsed": result.get(TOOLS_TAKEN_OUT, [])}
        return {**result, "tools": [], "_meta": meta}
    return result


async def pages_of(client: Client) -> AsyncGenerator[Page]:
    params: PaginatedRequestParams | None = None
    while True:
        try:
            page = await client.session.list_tools(params=params)
        except (MCPError, ValidationError) as error:
            if params and params.cursor == "" and isinstance(error, MCPError) and error.code == INVALID_PARAMS:
                # The server does not know the empty cursor that it gave, so it meant that there is no further page.
                return
            code = f" (error {error.code})" if isinstance(error, MCPError) else ""
            raise UpstreamError(f"gave no valid list of tools{code}") from None
        meta = page.meta or {}
        yield chain(meta["tools"], map(parse_tool, meta["unparsed"])), page.next_cursor
        if page.next_cursor is None:
            return
        params = PaginatedRequestParams(cursor=page.next_cursor)


async def call_once(client: Client, call: UpstreamCall) -> Reply:
    """Calls the tool on the session itself, since `Client.call_tool` sends a call again when the server asks it to."""
    try:
        result = await client.session.call_tool(call.tool.name, call.arguments, allow_input_required=True)
    except ConnectionClosedError:
        raise UpstreamError("gave no whole answer: the connection ended, or the answer was too large") from None
    except ValidationError:
        raise UpstreamError("gave an answer that is not a tool's result") from None
    except MCPError as error:
        text = error.error.model_dump_json(exclude_none=True)
        return _error(404 if error.code in (INVALID_PARAMS, METHOD_NOT_FOUND) else 400, text)
    if not isinstance(result, CallToolResult):
        return _error(400, _NEEDS_INPUT)
    # The upstream's `_meta` is dropped, since that is where the broker gives the outcome.
    kept = {"content", "structured_content", "is_error"}
    whole = result.model_dump(mode="json", by_alias=True, exclude_none=True, include=kept)
    if call.secret:
        _scrub_binary(whole["content"], call.secret)
    return _reply(400 if result.is_error else 200, whole)


def _error(status: int, text: str) -> Reply:
    return _reply(status, {"content": [{"type": "text", "text": text}], "isError": True})


def _reply(status: int, result: dict[str, Any]) -> Reply:
    return Reply(status, [(b"content-type", UPSTREAM_CONTENT.encode())], pydantic_core.to_json(result))


def _scrub_binary(blocks: list[dict[str, Any]], secret: Secret) -> None:
    """Removes the secret from the decoded bytes of each binary block. Scrubbing the base64 text would corrupt it."""
    for block in blocks:
        holder = block.get("resource", block)
        key = "blob" if "resource" in block else "data"
        with suppress(KeyError, ValueError):
            holder[key] = base64.b64encode(secret.scrub_bytes(base64.b64decode(holder[key]))).decode()
