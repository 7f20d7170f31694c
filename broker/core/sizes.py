"""Refuses input that is too large or too deep, before anything works on it."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import pydantic_core

from broker.core.outcome import Refusal
from broker.core.reply import Headers, header
from broker.core.timers import TimeLimit

# A body must arrive within the deadline, but it earns one more second each time this many bytes have come. The client
# may never be silent for longer than the deadline.
_SLOWEST_BYTES_A_SECOND = 16 * 2**10


def too_large(limit: int) -> Refusal:
    return Refusal("too_large", f"The request is larger than the limit of {limit:,} bytes.", 413)


async def read_body(
    headers: Headers, receive: Callable[[], Awaitable[Mapping[str, Any]]], limit: int, deadline: float = 20
) -> bytes:
    declared = header(headers, b"content-length") or ""
    if declared.isdecimal() and (len(declared) > 18 or int(declared) > limit):
        raise too_large(limit)
    started = time.monotonic()
    chunks = []
    size = 0
    while True:
        behind = max(time.monotonic() - started - size / _SLOWEST_BYTES_A_SECOND, 0)
        try:
            with TimeLimit(deadline - behind):
                message = await receive()
        except TimeoutError:
            raise Refusal("incomplete_request", "The body of the request took too long to arrive.", 408) from None
        if message["type"] != "http.request":
            raise Refusal("incomplete_request", "The client left before it had sent the whole request.", 400)
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > limit:
            raise too_large(limit)
        if not message.get("more_body"):
            return b"".join(chunks)


def too_deep(limit: int) -> Refusal:
    return Refusal("too_deep", f"The request is nested more than the limit of {limit} levels.", 400)


def check_nesting(value: object, limit: int) -> None:
    level = [value]
    for _ in range(limit + 1):
        # Containers are told apart by id, so that a Python value which holds itself twice cannot double at each level.
        containers = {id(each): each for each in level if isinstance(each, dict | list | tuple)}
        if not containers:
            return
        level = []
        for container in containers.values():
            level.extend(container.values() if isinstance(container, dict) else container)
    raise too_deep(limit)


def check_json_nesting(body: bytes, limit: int) -> None:
    """Text that is not JSON is left for its reader to refuse."""
    if body.count(b"[") + body.count(b"{") <= limit:
        return
    try:
        check_nesting(pydantic_core.from_json(body), limit)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep(limit) from None
