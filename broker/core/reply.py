"""What a route answered, and what the gate makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pydantic_core

from broker.core.outcome import Outcome

Headers = Sequence[tuple[bytes, bytes]]


def header(headers: Headers, name: bytes) -> str | None:
    """The first value of the header with this lower-case name."""
    for key, value in headers:
        if key == name:
            return value.decode("latin-1")
    return None


def media_of(content_type: str) -> str:
    """The media type alone, in lower case."""
    return content_type.partition(";")[0].strip().lower()


@dataclass(frozen=True, slots=True)
class Reply:
    """`cut` means that the route had more to send than was read."""

    status: int
    headers: Headers
    body: bytes
    cut: bool = False

    @property
    def media_type(self) -> str:
        return media_of(header(self.headers, b"content-type") or "")

    def json(self) -> Any:
        """Raises ValueError if the body is not JSON."""
        return pydantic_core.from_json(self.body, allow_inf_nan=False)


@dataclass(frozen=True, slots=True)
class Answer:
    """`reply` is None if no route answered, or if its answer may not be shown."""

    outcome: Outcome
    reply: Reply | None = None
