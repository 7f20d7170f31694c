"""Ids that sort by age and cannot be guessed."""

import re
import secrets

_ID = re.compile(r"[a-z]+_[0-9a-f]{32}")


def id_floor(kind: str, at: float) -> str:
    """Sorts before each id made from `at` on, and after each made earlier."""
    return f"{kind}_{max(int(at * 1e6), 0):014x}"


def new_id(kind: str, at: float) -> str:
    return id_floor(kind, at) + secrets.token_hex(9)


def is_id(text: str) -> bool:
    """Whether text from outside is worth a look-up."""
    return _ID.fullmatch(text) is not None
