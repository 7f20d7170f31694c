"""Makes text fit to store. PostgreSQL refuses a NUL, and UTF-8 has no form for a lone surrogate."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Replaces each character that cannot be stored. Two texts can become the same, so never use this for an id."""
    if text.isprintable():
        return text
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)
