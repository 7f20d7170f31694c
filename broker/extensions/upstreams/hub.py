"""The link to a hub, which lists tools at `GET /tools` and takes a tool's arguments at `POST /tools/{name}`."""

import asyncio
from collections.abc import AsyncGenerator
from urllib.parse import quote

import httpx2
import pydantic_core

from broker.core.reply import UPSTREAM_CONTENT, Reply
from broker.core.secret import Secret
from broker.egress import EgressError
from broker.extensions.upstreams.link import Page, UpstreamCall, UpstreamError, credential
from broker.extensions.upstreams.long_pages import parse_tool, split_page
from broker.extensions.upstreams.pool import Pool, upstream_error_of
from broker.extensions.upstreams.settings import Upstream

# The broker gives these media types a special meaning, so a hub's answer that has one is passed on as plain JSON.
_RESERVED = (UPSTREAM_CONTENT, "application/problem+json")
_KEPT_HEADERS = (b"content-type", b"retry-after")


class Hub:
    def __init__(self, spec: Upstream, pool: Pool) -> None:
        self._spec = spec
        self._pool = pool
        base = httpx2.URL(spec.address)
        self._url = base.copy_with(path=base.path.rstrip("/") + "/tools")

    async def pages(self, secret: Secret | None) -> AsyncGenerator[Page]:
        url = self._url
        while True:
            response = await self._send("GET", url, credential(self._spec, secret))
            if response.status_code in (400, 422) and url.params.get("cursor") == "":
                # The hub does not know the empty cursor that it gave, so it meant that there is no further page.
                return
            if response.status_code != 200:
                raise UpstreamError(f"answered {response.status_code} when asked for its tools")
            try:
                tools, cursor = await asyncio.to_thread(_tools_and_cursor, response.content)
            except ValueError:
                raise UpstreamError("did not answer with a JSON list of tools") from None
            yield map(parse_tool, tools), cursor
            if cursor is None:
                return
            url = self._url.copy_set_param("cursor", cursor)

    async def call(self, call: UpstreamCall) -> Reply:
        headers = {"content-type": "application/json", **credential(self._spec, call.secret)}
        if call.run_key:
            headers["idempotency-key"] = call.run_key
        url = self._url.copy_with(path=f"{quote(self._url.path)}/{quote(call.tool.name, safe='')}")
        call.confirm()
        response = await self._send("POST", url, headers, pydantic_core.to_json(call.arguments))
        kept = {name: value for name, value in response.headers.raw if name.lower() in _KEPT_HEADERS}
        reply = Reply(response.status_code, [(name.lower(), value) for name, value in kept.items()], response.content)
        if reply.media_type in _RESERVED:
            return Reply(reply.status, [(b"content-type", b"application/json"), *reply.headers], reply.body)
        return reply

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def _send(
        self, method: str, url: httpx2.URL, headers: dict[str, str], body: bytes | None = None
    ) -> httpx2.Response:
        try:
            headers = {"user-agent": "tool-broker", "accept": "application/json, */*", **headers}
            return await self._pool.send(httpx2.Request(method, url, headers=headers, content=body))
        except EgressError as error:
            raise upstream_error_of(error) from None


def _tools_and_cursor(content: bytes) -> tuple[list[str], str | None]:
    """Returns each tool's JSON, and the next page's cursor. The page is a list, or has one as `tools`."""
    if content.lstrip().startswith(b"["):
        return split_page(content, "$")[0], None
    tools, rest = split_page(content, "$.tools")
    cursor = pydantic_core.from_json(rest).get("nextCursor")
    return tools, None if cursor is None else str(cursor)
