"""Carries messages between the supervisor and one worker, over a socket pair that no other process has."""

import asyncio
import pickle
import socket
from typing import Any, Literal, NamedTuple

_LENGTH_BYTES = 8


class Message(NamedTuple):
    """The supervisor sends `start` first, and `serve` when a worker that has `started` may take connections.

    A worker gives one `answer` to each `read`, `check` and `apply`, in their order. It may ask for a `reload`.
    """

    kind: Literal["start", "started", "serve", "read", "check", "apply", "answer", "reload"]
    content: Any = None


def framed(message: Message) -> bytes:
    body = pickle.dumps(tuple(message))
    return len(body).to_bytes(_LENGTH_BYTES) + body


async def receive(reader: asyncio.StreamReader) -> Message | None:
    """Returns None once the other end has closed."""
    try:
        length = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
        return _parsed(await reader.readexactly(length))
    except (asyncio.IncompleteReadError, OSError):
        return None


def receive_first(channel: socket.socket) -> Message | None:
    """As `receive`, for a worker that has no event loop yet. Nothing more is sent until that worker has started."""
    with channel.makefile("rb") as stream:
        length = int.from_bytes(stream.read(_LENGTH_BYTES))
        body = stream.read(length)
    if not body or len(body) < length:
        return None
    return _parsed(body)


def _parsed(body: bytes) -> Message:
    return Message(*pickle.loads(body))
