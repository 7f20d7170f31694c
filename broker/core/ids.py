"""Makes digests of JSON values, and ids that sort by age."""

import hashlib
import json
import os
import re

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*values: object) -> str:
    """Returns the SHA-256 of JSON values. The order of their keys makes no difference."""
    return hashlib.sha256(_canonical(values).encode()).hexdigest()


_ID = re.compile(r"[a-z]+_[0-9a-f]{32}")


def id_floor(kind: str, at: float) -> str:
    """Returns a text that sorts after every id made before the time `at`, and before every other id."""
    return f"{kind}_{max(int(at * 1e6), 0):014x}"


def new_id(kind: str, at: float) -> str:
    return id_floor(kind, at) + os.urandom(9).hex()


def is_id(text: str) -> bool:
    """Whether text from outside has the form of an id, and so is worth looking up."""
    return _ID.fullmatch(text) is not None
