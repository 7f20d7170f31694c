"""Which text a database can hold. PostgreSQL refuses a NUL, and UTF-8 has no form for a lone surrogate."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Replaces each such character. Two texts can become one, so this is for descriptions and never for ids."""
    if text.isprintable():
        return text
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)
