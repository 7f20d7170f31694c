"""Holds a route's reply, and the result that the gate returns for it."""

from collections.abc import Sequence
from email.message import Message
from functools import lru_cache
from typing import Any

import pydantic_core

from broker.core.outcome import Outcome
from broker.core.values import value

Headers = Sequence[tuple[bytes, bytes]]
UPSTREAM_CONTENT = "application/vnd.tool-broker.content+json"
"""The type of a reply that holds an MCP tool's own result."""


def header(headers: Headers, name: bytes) -> str | None:
    """Returns the first value of a header. `name` must be in lower case."""
    for key, text in headers:
        if key == name:
            return text.decode("latin-1")
    return None


def media_of(content_type: str) -> str:
    """Returns the media type in lower case, without its parameters."""
    return content_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=256)
def parse_content_type(content_type: str) -> tuple[str, str | None]:
    """Returns the media type, and the charset if one is named."""
    parsed = Message()
    parsed["content-type"] = content_type
    return parsed.get_content_type(), parsed.get_content_charset()


@value
class Reply:
    """What a route answered.

    `cut` means that the route had more to send than was read. `withheld` names the fields that were taken out.
    """

    status: int
    headers: Headers
    body: bytes
    cut: bool = False
    withheld: tuple[str, ...] = ()

    @property
    def media_type(self) -> str:
        return media_of(header(self.headers, b"content-type") or "")

    def json(self) -> Any:
        """Raises ValueError if the body is not JSON."""
        return pydantic_core.from_json(self.body, allow_inf_nan=False)


@value
class GateResult:
    """`reply` is None if no route answered, or if its answer may not be shown."""

    outcome: Outcome
    reply: Reply | None = None

    @classmethod
    def of_read(cls, reply: Reply) -> "GateResult":
        """Returns the result of a read that has succeeded."""
        return cls(Outcome("accepted", "none", "ok", reply.status), reply)
