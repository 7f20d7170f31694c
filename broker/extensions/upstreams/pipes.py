"""Runs a child process as an MCP transport.

The SDK's stdio transport is not used, since it adds to the child's environment and reads lines of any length.
"""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCResponse, jsonrpc_message_adapter

from broker.extensions.upstreams.long_pages import TOOLS_TAKEN_OUT, take_tools_out

_Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]

_EXIT_TIMEOUT = 1.0


@asynccontextmanager
async def child_transport(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    *,
    limit: int,
    on_end: Callable[[], None],
    on_stderr: Callable[[str], None],
) -> AsyncIterator[_Streams]:
    """`on_end` is called when the child can answer no more. `on_stderr` is given each line of its stderr."""
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, cwd=cwd, limit=limit, start_new_session=True
    )
    inbox, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, outbox = anyio.create_memory_object_stream[SessionMessage]()
    work = (_read(process, inbox, on_end), _write(process, outbox, on_end), _read_stderr(process, on_stderr))
    tasks = [asyncio.create_task(each) for each in work]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        on_end()
        with anyio.CancelScope(shield=True):
            await _stop(process)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


async def _read(
    process: Process, inbox: MemoryObjectSendStream[SessionMessage | Exception], on_end: Callable[[], None]
) -> None:
    assert process.stdout
    # A line over the limit raises ValueError. There is no telling which call it answered, so the child is ended.
    with inbox, suppress(ValueError, anyio.BrokenResourceError):
        try:
            async for line in process.stdout:
                # Many servers print a banner or a log line among their messages.
                with suppress(ValueError):
                    tools, rest = await take_tools_out(line)
                    message = jsonrpc_message_adapter.validate_json(rest, by_name=False)
                    if tools and isinstance(message, JSONRPCResponse):
                        message.result[TOOLS_TAKEN_OUT] = tools
                    await inbox.send(SessionMessage(message))
                await asyncio.sleep(0)
        finally:
            on_end()


async def _write(
    process: Process, outbox: MemoryObjectReceiveStream[SessionMessage], on_end: Callable[[], None]
) -> None:
    assert process.stdin
    with outbox, suppress(OSError, RuntimeError):
        async for each in outbox:
            process.stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await process.stdin.drain()
    on_end()


async def _read_stderr(process: Process, on_stderr: Callable[[str], None]) -> None:
    assert process.stderr
    while not process.stderr.at_eof():
        with suppress(ValueError):
            line = (await process.stderr.readline()).rstrip()
            if line:
                on_stderr(line.decode(errors="replace"))
        await asyncio.sleep(0)


async def _stop(process: Process) -> None:
    """Closes the child's input, and then signals its process group, so that the processes it started end too."""
    assert process.stdin
    process.stdin.close()
    try:
        await _wait_for_exit(process)
        _signal(process, signal.SIGTERM)
        await _wait_for_exit(process)
    finally:
        _signal(process, signal.SIGKILL)
    await _wait_for_exit(process)


async def _wait_for_exit(process: Process) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _EXIT_TIMEOUT)


def _signal(process: Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
