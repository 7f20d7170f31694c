"""Splits a page of tools into the JSON of each, so that they can be parsed in turns.

Python's parsers, and the SDK's, hold the global lock until they are done, which is a third of a second for 10,000
tools. SQLite does the splitting without it.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any

import httpx2
import pydantic_core

from broker.core.reply import media_of

TOOLS_TAKEN_OUT = "tool-broker/tools-taken-out"
"""The key under which a transport may put them back in the parsed result."""
_LONG_BYTES = 100_000
_DATA = b"data:"
_TYPE = "SELECT json_type(:page, :path)"
# Minified JSON holds no line break, so the tools can come back as the lines of one value.
_TOOLS = "SELECT group_concat(iif(type = 'object', value, '{}'), char(10)) FROM json_each(:page, :path)"
_REST = "SELECT json_set(:page, :path, json('[]'))"


def split_page(content: bytes, path: str) -> tuple[list[str], bytes]:
    """Returns the JSON of each tool in the list at `path`, and the page with that list emptied. Raises ValueError."""
    values = {"page": content.decode(), "path": path}
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            if connection.execute(_TYPE, values).fetchone() != ("array",):
                raise ValueError("the page holds no list")
            [(lines,)] = connection.execute(_TOOLS, values)
            [(rest,)] = connection.execute(_REST, values)
    except sqlite3.Error as error:
        raise ValueError("the page is not JSON") from error
    tools = lines.split("\n") if lines else []
    return tools, rest.encode()


def parse_tool(text: str) -> Any:
    """A tool that cannot be parsed, such as one that is nested too deeply, costs the upstream no other tool."""
    try:
        return pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError:
        return None


async def take_tools_out(message: bytes) -> tuple[list[str], bytes]:
    """As `split_page`, for an MCP message. Any but a long page of tools is returned as it is, with no tools."""
    if len(message) < _LONG_BYTES or b'"tools"' not in message:
        return [], message
    try:
        return await asyncio.to_thread(split_page, message, "$.result.tools")
    except ValueError:
        return [], message


def without_tools(response: httpx2.Response, taken: list[str]) -> httpx2.Response:
    """Returns the answer to `tools/list`, as JSON or a stream of events. Reading it moves a long page to `taken`."""
    headers = response.headers.copy()
    headers.pop("content-length", None)
    return httpx2.Response(response.status_code, headers=headers, stream=_StreamWithoutTools(response, taken))


class _StreamWithoutTools(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, taken: list[str]) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream = response.stream
        self._taken = taken
        self._has_events = media_of(response.headers.get("content-type", "")) == "text/event-stream"

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not self._has_events:
            yield await self._message(b"".join([chunk async for chunk in self._stream]))
            return
        pieces = []
        async for chunk in self._stream:
            for piece in chunk.splitlines(keepends=True):
                pieces.append(piece)
                if piece.endswith((b"\r", b"\n")):
                    yield await self._line(b"".join(pieces))
                    pieces.clear()
        yield b"".join(pieces)

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def _line(self, line: bytes) -> bytes:
        if not line.startswith(_DATA):
            return line
        text = line.rstrip(b"\r\n")
        return _DATA + await self._message(text.removeprefix(_DATA)) + line[len(text) :]

    async def _message(self, message: bytes) -> bytes:
        tools, rest = await take_tools_out(message)
        self._taken += tools
        return rest
