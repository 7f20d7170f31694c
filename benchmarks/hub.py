"""A hub of made-up tools, on loopback."""

import asyncio
import random
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from itertools import product
from typing import Any

import orjson

from benchmarks.load import HANDSHAKE

_WORDS = ["".join(each) for each in product("bdfgklmnprst", "aeiou", "bdfgklmnprst", "aeiou")]


def _tool(n: int) -> dict[str, Any]:
    def words(count: int) -> str:
        return " ".join(chance.choices(_WORDS, k=count))

    chance = random.Random(n)
    properties = {name: {"type": "string", "description": words(8)} for name in ("id", *words(3).split())}
    schema = {"type": "object", "properties": properties, "required": ["id"]}
    return {"name": f"tool_{n}", "description": f"Weather {words(20)}", "inputSchema": schema}


def hub(tools: int) -> AbstractAsyncContextManager[str]:
    return serving_list(orjson.dumps([_tool(n) for n in range(tools)]))


def _mcp_reply(message: dict[str, Any], listing: bytes | bytearray) -> bytes:
    reply: dict[str, Any]
    if "id" not in message:
        return b""
    if message["method"] == "initialize":
        about = {"name": "hub", "version": "1"}
        reply = {"result": {"protocolVersion": HANDSHAKE, "capabilities": {"tools": {}}, "serverInfo": about}}
    elif message["method"] == "tools/list":
        reply = {"result": {"tools": orjson.Fragment(bytes(listing))}}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    return orjson.dumps({"jsonrpc": "2.0", "id": message["id"], **reply})


@asynccontextmanager
async def serving_list(listing: bytes | bytearray) -> AsyncIterator[str]:
    """Gives the address of a hub with this list of tools. Each tool answers with its arguments.

    At `/mcp`, it lists the same tools in one page, as an MCP server.
    """

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                length = re.search(rb"content-length: (\d+)", head)
                body = await reader.readexactly(int(length[1])) if length else listing
                if head.startswith(b"post /mcp "):
                    body = _mcp_reply(orjson.loads(body), listing)
                status = b"200 OK" if body else b"202 Accepted"
                fields = b"content-type: application/json\r\ncontent-length: %d" % len(body)
                writer.write(b"HTTP/1.1 %b\r\n%b\r\n\r\n%b" % (status, fields, body))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
