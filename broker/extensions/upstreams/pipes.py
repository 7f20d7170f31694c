"""A child process as an MCP transport. The SDK's own adds to the environment, and reads lines of any length."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

_Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]

_GRACE = 1.0


@asynccontextmanager
async def child_transport(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    *,
    limit: int,
    ended: Callable[[], None],
    said: Callable[[str], None],
) -> AsyncIterator[_Streams]:
    """`ended` is called when the child can answer no more. `said` is given each line of its stderr."""
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, cwd=cwd, limit=limit, start_new_session=True
    )
    inbox, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, outbox = anyio.create_memory_object_stream[SessionMessage]()
    work = (_read(process, inbox, ended), _write(process, outbox, ended), _overhear(process, said))
    tasks = [asyncio.create_task(each) for each in work]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        ended()
        with anyio.CancelScope(shield=True):
            await _stop(process)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


async def _read(
    process: Process, inbox: MemoryObjectSendStream[SessionMessage | Exception], ended: Callable[[], None]
) -> None:
    assert process.stdout
    # A line over the limit raises ValueError. Nothing says whose answer it was, so the child is given up.
    with inbox, suppress(ValueError, anyio.BrokenResourceError):
        try:
            while line := await process.stdout.readline():
                # Many servers print a banner or a log line among their messages.
                with suppress(ValueError):
                    await inbox.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))
                await asyncio.sleep(0)
        finally:
            ended()


async def _write(
    process: Process, outbox: MemoryObjectReceiveStream[SessionMessage], ended: Callable[[], None]
) -> None:
    assert process.stdin
    with outbox, suppress(OSError, RuntimeError):
        async for each in outbox:
            process.stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await process.stdin.drain()
    ended()


async def _overhear(process: Process, said: Callable[[str], None]) -> None:
    assert process.stderr
    while not process.stderr.at_eof():
        with suppress(ValueError):
            if line := (await process.stderr.readline()).rstrip():
                said(line.decode(errors="replace"))
        await asyncio.sleep(0)


async def _stop(process: Process) -> None:
    """Close its input, then signal its whole group, so that what it started goes too."""
    assert process.stdin
    process.stdin.close()
    try:
        await _exit_of(process)
        _signal(process, signal.SIGTERM)
        await _exit_of(process)
    finally:
        _signal(process, signal.SIGKILL)
    await _exit_of(process)


async def _exit_of(process: Process) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _GRACE)


def _signal(process: Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
