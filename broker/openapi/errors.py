"""The error for an operation that cannot be offered, and the message for an unknown name."""

from collections.abc import Collection
from difflib import get_close_matches

_LISTED = 30


class Unsupported(ValueError):
    """An operation cannot be offered, or a tool does not fit it."""


def unknown(kind: str, name: object, known: Collection[str]) -> str:
    """Returns a sentence that gives the unknown name, and then the nearest known one or else the choices."""
    shown = str(name)[:80]
    close = get_close_matches(shown, known, n=1)
    if close:
        return f"Unknown {kind} `{shown}`; did you mean `{close[0]}`?"
    if not known:
        return f"Unknown {kind} `{shown}`; none is taken."
    choices = ", ".join(list(known)[:_LISTED])
    if len(known) > _LISTED:
        choices += ", …"
    return f"Unknown {kind} `{shown}`; choose from: {choices}."
