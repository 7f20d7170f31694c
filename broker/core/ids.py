"""Names for things: digests that agree exactly when their values do, and ids that sort by age."""

import hashlib
import json
import re
import secrets

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*values: object) -> str:
    """SHA-256 of JSON values, whatever the order of their keys."""
    return hashlib.sha256(_canonical(values).encode()).hexdigest()


_ID = re.compile(r"[a-z]+_[0-9a-f]{32}")


def id_floor(kind: str, at: float) -> str:
    """Sorts before each id made from `at` on, and after each made earlier."""
    return f"{kind}_{max(int(at * 1e6), 0):014x}"


def new_id(kind: str, at: float) -> str:
    return id_floor(kind, at) + secrets.token_hex(9)


def is_id(text: str) -> bool:
    """Whether text from outside is worth a look-up."""
    return _ID.fullmatch(text) is not None
