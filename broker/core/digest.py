"""Digests that agree exactly when their values do."""

import hashlib
import json

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*values: object) -> str:
    """SHA-256 of JSON values, whatever the order of their keys."""
    return hashlib.sha256(_canonical(values).encode()).hexdigest()
