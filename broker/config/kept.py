"""Lets every worker of one `broker serve` start from what the first worker read.

A worker may start days after the others, when the files have been edited. So each read that decides how a broker
behaves goes through `kept`. In any other process, and once a worker has started, that simply reads.
"""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")

Readings = dict[str, Any]
"""What was read, by a name for its source."""

_readings: Readings | None = None


def start_keeping(earlier: Readings) -> None:
    global _readings
    _readings = dict(earlier)


def stop_keeping() -> Readings:
    """Returns the earlier readings, with those that this process has added."""
    global _readings
    readings = _readings or {}
    _readings = None
    return readings


def kept(source: str, read: Callable[[], T]) -> T:
    """Returns the earlier reading of a source, and calls `read` only if there is none."""
    if _readings is None:
        return read()
    if source not in _readings:
        _readings[source] = read()
    return cast(T, _readings[source])


async def kept_answer(source: str, ask: Callable[[], Awaitable[T]]) -> T:
    """As `kept`, for what another server says."""
    if _readings is not None and source in _readings:
        return cast(T, _readings[source])
    answer = await ask()
    return kept(source, lambda: answer)
