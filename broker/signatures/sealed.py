"""Rewrites a schema so that its faults can be sought one level of the value at a time.

The library explains every alternative at every level, which a recursive union makes exponential. Under `not` it only
tests, so a part of the value that leads to another definition is put under two, and explained when it is asked about.
"""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from broker.signatures.shapes import Schema

WHOLE = "whole"
_MARK = "x-sealed"


def sealed(schema: Schema) -> Schema | None:
    """A schema for `{WHOLE: value}` and for `{key_of(seal): part}`. None if its references are of another kind."""
    text = to_json(schema)
    if not 0 < text.count(b'"$ref":"') == text.count(b'"$ref":"#/$defs/') or b'"$id"' in text:
        return None
    whole = dict(schema)
    top: Schema = {key: whole.pop(key) for key in ("$defs", "$schema") if key in whole}
    parts = {WHOLE: whole}

    def seal(part: Any) -> Any:
        if b'"$ref":"' not in to_json(part):
            return part
        parts[key := str(len(parts))] = part
        return {"not": {"not": part, _MARK: key}}

    def walk(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        changed = {key: _each(walk, node[key]) for key in ("allOf", "anyOf", "oneOf") if key in node}
        changed |= {
            key: _each(seal, node[key]) for key in ("properties", "patternProperties", "prefixItems") if key in node
        }
        return (
            node
            | changed
            | {key: seal(node[key]) for key in ("items", "additionalProperties") if isinstance(node.get(key), dict)}
        )

    return {**top, "$defs": _each(walk, top["$defs"]), "properties": parts}


def key_of(negated: Any) -> str | None:
    """The key of the part that a failed `not` stands for, if it is a seal."""
    return negated.get(_MARK) if isinstance(negated, dict) else None


def _each(change: Callable[[Any], Any], schemas: Any) -> Any:
    if isinstance(schemas, dict):
        return {name: change(each) for name, each in schemas.items()}
    return list(map(change, schemas)) if isinstance(schemas, list) else schemas
