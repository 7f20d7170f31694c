"""The link to an MCP server over Streamable HTTP. Each call has its own session, so no state passes between calls."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import chain
from typing import Any

import httpx2
import pydantic_core
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.inbound import find_invalid_x_mcp_header, mcp_param_headers, x_mcp_header_map
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from broker.core.reply import Reply
from broker.core.secret import Secret
from broker.egress import EgressError, NotSentError
from broker.extensions.upstreams.link import NotSent, Page, Rejected, UpstreamCall, UpstreamError, credential
from broker.extensions.upstreams.long_pages import parse_tool, without_tools
from broker.extensions.upstreams.pool import Pool, upstream_error_of
from broker.extensions.upstreams.session import call_once, client_over, pages_of
from broker.extensions.upstreams.settings import Upstream

_CLOSE_TIMEOUT = 1.0
# These statuses mean that the server did not accept the HTTP request. MCP never uses them for a tool's error.
_NOT_ACCEPTED = (405, 406, 407, 411, 413, 414, 415, 421, 431)


class _SessionEnded(Rejected):
    """The server no longer has the session that it gave out."""


class _RecordingTransport(httpx2.AsyncBaseTransport):
    """Sends one session's HTTP requests, and records how the last of them ended, which the SDK does not report."""

    def __init__(self, pool: Pool, *, lists_tools: bool = False) -> None:
        self._pool = pool
        self._lists_tools = lists_tools
        self.error: EgressError | None = None
        self.response: httpx2.Response | None = None
        self.rejection: Rejected | None = None
        self.unparsed_tools: list[str] = []
        """Those of the last page, if it was so long that the SDK was not given them."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            # This asks for the stream of notifications, which the broker does not hold open.
            return httpx2.Response(405)
        if request.method == "DELETE":
            with suppress(TimeoutError, EgressError):
                async with asyncio.timeout(_CLOSE_TIMEOUT):
                    await self._pool.send(request)
            return httpx2.Response(204)
        # Only a JSON-RPC request is recorded. The SDK's notifications and responses say nothing about the call.
        is_rpc_request = request.method == "POST" and request.extensions.get("mcp.message_kind") == "request"
        try:
            response = await self._pool.send(request, stream=True)
            if is_rpc_request and response.status_code in (400, 404):
                response = await _buffered(response)
        except EgressError as error:
            if is_rpc_request:
                self.error = error
                self.response = None
                self.rejection = None
            raise
        if is_rpc_request:
            self.error = None
            self.response = response
            self.rejection = _rejection(request, response)
            self.unparsed_tools = []
        if self._lists_tools and response.status_code == 200:
            return without_tools(response, self.unparsed_tools)
        return httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)

    def fault(self, otherwise: str) -> UpstreamError:
        """Explains a failure by the recorded error or HTTP status, or else by `otherwise`."""
        if self.error:
            return upstream_error_of(self.error)
        if self.response and self.response.status_code >= 300:
            return UpstreamError(f"answered {self.response.status_code}")
        return UpstreamError(otherwise)


class Remote:
    def __init__(self, spec: Upstream, pool: Pool) -> None:
        self._spec = spec
        self._pool = pool
        self._mode = "auto"
        """The era that the last listing found, so that a call need not probe for it."""

    async def pages(self, secret: Secret | None) -> AsyncGenerator[Page]:
        recorder = _RecordingTransport(self._pool, lists_tools=True)
        async with self._session(recorder, "auto", credential(self._spec, secret)) as client:
            version = client.protocol_version
            self._mode = version if version in MODERN_PROTOCOL_VERSIONS else "legacy"
            try:
                async for tools, cursor in pages_of(client):
                    tools = chain(tools, map(parse_tool, recorder.unparsed_tools))
                    if self._mode != "legacy":
                        tools = filter(_has_valid_headers, tools)
                    yield tools, cursor
            except UpstreamError as fault:
                raise recorder.fault(str(fault)) from None

    async def call(self, call: UpstreamCall) -> Reply:
        try:
            return await self._call_in_new_session(call)
        except _SessionEnded:
            # Nothing ran, and the protocol tells a client to start a new session.
            return await self._call_in_new_session(call)

    async def _call_in_new_session(self, call: UpstreamCall) -> Reply:
        recorder = _RecordingTransport(self._pool)
        headers = credential(self._spec, call.secret)
        if self._mode in MODERN_PROTOCOL_VERSIONS:
            headers |= mcp_param_headers(x_mcp_header_map(call.tool.input_schema), call.arguments)
        async with self._session(recorder, self._mode, headers) as client:
            call.confirm()
            try:
                reply = await call_once(client, call)
            except UpstreamError:
                if isinstance(recorder.error, NotSentError):
                    raise upstream_error_of(recorder.error) from None
                raise
        if recorder.rejection:
            raise recorder.rejection
        response = recorder.response
        if response is None or response.status_code in (200, 400, 404):
            return reply
        # The server, or a proxy before it, answered in place of the tool.
        wait = [(b"retry-after", value) for name, value in response.headers.raw if name.lower() == b"retry-after"]
        status = response.status_code if response.status_code >= 400 else 502
        return Reply(status, [*reply.headers, *wait], reply.body)

    async def aclose(self) -> None:
        await self._pool.aclose()

    @asynccontextmanager
    async def _session(
        self, recorder: _RecordingTransport, mode: str, headers: dict[str, str]
    ) -> AsyncIterator[Client]:
        http = httpx2.AsyncClient(transport=recorder, headers=headers, max_redirects=0, trust_env=False)
        transport = streamable_http_client(
            self._spec.address, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )
        failure: BaseException | None = None
        ready = done = False
        try:
            async with asyncio.timeout(self._spec.timeout) as opening, AsyncExitStack() as stack:
                client = await stack.enter_async_context(client_over(transport, mode))
                opening.reschedule(None)
                ready = True
                try:
                    yield client
                except (Exception, GeneratorExit) as error:
                    # This is raised again below, outside the SDK's task groups, which would wrap it. A listing that
                    # its reader leaves early ends with GeneratorExit.
                    failure = error
                done = True
        except Exception:  # The SDK's errors can quote the upstream, so none of them is passed on.
            if not ready:
                raise NotSent(str(recorder.fault("did not open an MCP session"))) from None
            if not done:
                raise recorder.fault("gave no whole answer") from None
        if failure:
            raise failure


async def _buffered(response: httpx2.Response) -> httpx2.Response:
    """Returns a copy of the response whose body has been read, and can be read again."""
    try:
        body = await response.aread()
    finally:
        await response.aclose()
    media = {"content-type": response.headers.get("content-type", "text/plain")}
    return httpx2.Response(response.status_code, headers=media, content=body)


def _rejection(request: httpx2.Request, response: httpx2.Response) -> Rejected | None:
    """Returns a rejection only if the response proves that no tool saw the message.

    A 400 or a 404 alone is no proof, since a tool's own error can have either status.
    """
    status = response.status_code
    if status == 404 and "mcp-session-id" in request.headers:
        return _SessionEnded("ended its session before the call")
    if status in _NOT_ACCEPTED or (status in (400, 404) and _answers_no_request(response.content)):
        return Rejected(f"answered {status}")
    return None


def _answers_no_request(body: bytes) -> bool:
    """JSON-RPC gives a null id to the error for a message that was not read as a request."""
    try:
        message = pydantic_core.from_json(body)
    except ValueError:
        return False
    return isinstance(message, dict) and "error" in message and message.get("id", "") is None


def _has_valid_headers(listed: Any) -> bool:
    """In the stateless era, a client must drop a tool that asks for an argument in a header that cannot be sent."""
    return not (isinstance(listed, dict) and find_invalid_x_mcp_header(listed.get("inputSchema")))
