"""Whether a value's faults can be sought quickly. Under a recursive choice, the work doubles with each level."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from broker.openapi.dialect import look_up
from broker.openapi.errors import Unsupported

_MOST_STEPS = 20_000
_BESIDE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def is_explainable(schema: dict[str, Any], value: Any) -> bool:
    """Counts each pair of a subschema and a part of the value, and stops at the limit."""
    pairs = [(schema, value)]
    for node, part in pairs:
        for pair in _next(schema, node, part) if isinstance(node, dict) else ():
            pairs.append(pair)
            if len(pairs) > _MOST_STEPS:
                return False
    return True


def under(node: dict[str, Any], *keys: str) -> list[Any]:
    """The subschemas of keywords that hold one, or a list."""
    values = (node[key] for key in keys if key in node)
    return [each for value in values for each in (value if isinstance(value, list) else [value])]


def named(node: dict[str, Any], key: str) -> list[Any]:
    """The subschemas of a keyword that holds them by name."""
    return list(node[key].values()) if isinstance(node.get(key), dict) else []


def beside(node: dict[str, Any]) -> list[Any]:
    """The subschemas, references aside, that apply to the same value as `node`."""
    return [*under(node, *_BESIDE), *named(node, "dependentSchemas")]


def objects_in(value: Any) -> Iterator[dict[Any, Any]]:
    """Each object in a JSON value, at any depth."""
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            yield part
            waiting += part.values()
        elif isinstance(part, list | tuple):
            waiting += part


def patterns_in(schema: Any) -> tuple[set[str], set[str]]:
    """The regular expressions that a schema has for values, and those that it has for keys."""
    for_values: set[str] = set()
    for_keys: set[str] = set()
    for node in objects_in(schema):
        if isinstance(node.get("pattern"), str):
            for_values.add(node["pattern"])
        if isinstance(node.get("patternProperties"), dict):
            for_keys.update(node["patternProperties"])
    return for_values, for_keys


def _next(root: dict[str, Any], node: dict[str, Any], part: Any) -> Iterator[tuple[Any, Any]]:
    yield from ((each, part) for each in beside(node))
    if isinstance(node.get("$ref"), str):
        with suppress(Unsupported):
            yield look_up(root, node["$ref"]), part
    if isinstance(part, dict):
        properties, others = node.get("properties", {}), under(node, "additionalProperties", "unevaluatedProperties")
        patterned = named(node, "patternProperties")
        for key, inner in part.items():
            # A key that nothing describes is a step too, since it is looked at.
            schemas = [properties[key]] if key in properties else others or [True]
            yield from ((each, inner) for each in (*schemas, *patterned))
    elif isinstance(part, list):
        yield from zip(under(node, "prefixItems"), part, strict=False)
        yield from ((each, inner) for each in under(node, "items", "contains", "unevaluatedItems") for inner in part)
