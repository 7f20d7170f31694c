"""The operator's fault, and the wording of a name that nothing knows."""

from collections.abc import Collection
from difflib import get_close_matches

_LISTED = 30


class Unsupported(ValueError):
    """An operation cannot be offered, or a tool does not fit it."""


def unknown(kind: str, name: object, known: Collection[str]) -> str:
    """Names the stranger, then its likeliest spelling or else the choices."""
    shown = str(name)[:80]
    if close := get_close_matches(shown, known, n=1):
        return f"Unknown {kind} `{shown}`; did you mean `{close[0]}`?"
    if not known:
        return f"Unknown {kind} `{shown}`; none is taken."
    choices = ", ".join(list(known)[:_LISTED]) + (", …" if len(known) > _LISTED else "")
    return f"Unknown {kind} `{shown}`; choose from: {choices}."
