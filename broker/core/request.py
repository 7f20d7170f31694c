"""Describes a request as a tool writes it, before it carries anyone's credential."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, unquote_to_bytes

from broker.core.outcome import BadArguments
from broker.core.values import value

PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
# A client or a model sends one of these to a route that takes no body.
EMPTY_BODY = re.compile(rb"\s*+(\{\s*+\}|null)?\s*+")
MAX_PATH_CHARS = 2048  # Routers match by backtracking, which is quadratic for a segment such as {name}.{format}.
_UNSAFE_PATH = re.compile(r"[\x00-\x1f\x7f\\]|/\.\.?(?:/|\Z)")


@value
class ApiRequest:
    """`path` (from the app's root) and `query` are percent-encoded. A `body` of None is absent, not empty."""

    method: str
    path: str
    query: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes | None = None
    content_type: str = "application/json"


def path_fault(path: str, raw_path: bytes) -> str | None:
    """Says why the broker and the product might match this path to different routes, or returns None if they cannot.

    `path` is decoded, and `raw_path` is as it was sent.
    """
    if len(path) > MAX_PATH_CHARS:
        return f"is longer than the limit of {MAX_PATH_CHARS:,} characters"
    if _UNSAFE_PATH.search(path):
        return "has a dot segment, a backslash or a control character"
    if b"%2f" in raw_path.lower():
        return "gains segments once it is decoded"
    return None


def fill_pattern(pattern: str, values: Mapping[str, str], slashes: Collection[str] = ()) -> str:
    """Returns the encoded path that `pattern` gives for `values`.

    Only the parameters in `slashes` may span segments.
    """

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        value = values[name]
        if value.isascii() and value.isalnum():
            return value
        if name not in slashes and (not value or "/" in value):
            raise BadArguments(f"`{name}` must be one path segment: not empty, and without a slash.")
        if _UNSAFE_PATH.search("/" + value):
            raise BadArguments(f"`{name}` cannot hold a dot segment, a backslash or a control character.")
        return quote(value, safe="/:@,;=")

    return PLACEHOLDER.sub(fill, pattern)


def plainly(raw_path: bytes) -> bytes:
    """Returns the same path without the escapes of characters that need none (RFC 3986, 6.2.2.2)."""
    return re.sub(rb"%[0-9A-Fa-f]{2}|%", lambda found: quote(unquote_to_bytes(found[0]), safe="").encode(), raw_path)
