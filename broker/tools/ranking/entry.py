"""What a ranker knows of one tool."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

# Schemas can be huge or cyclic, and their outermost fields say the most.
_MAX_SCHEMAS = 64


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    description: str = ""
    parameters: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # of enums
    notes: tuple[str, ...] = ()  # the parameters' descriptions
    tags: tuple[str, ...] = ()  # any other label, such as a method, a path or a source

    @classmethod
    def of(cls, name: str, description: str | None, schema: Mapping[str, Any], *, tags: Iterable[str] = ()) -> Self:
        """From a tool's input schema. What is malformed in it is passed over, and no reference is followed."""
        parameters: list[str] = []
        values: list[Any] = []
        queue: list[Any] = [schema]
        notes = []
        for node in queue:
            if not isinstance(node, Mapping):
                continue
            properties = _part(node, "properties", dict)
            parameters += map(str, properties)
            values += [*_part(node, "enum", list), node.get("const")]
            notes.append(_part(node, "description", str))
            inner = [*properties.values(), *_part(node, "$defs", dict).values(), node.get("items")]
            inner += [branch for keyword in ("anyOf", "oneOf", "allOf") for branch in _part(node, keyword, list)]
            queue += [each for each in inner if each][: _MAX_SCHEMAS - len(queue)]
        return cls(name, description or "", _distinct(parameters), _distinct(values), _distinct(notes), tuple(tags))


def _part(schema: Mapping[str, Any], keyword: str, kind: type) -> Any:
    return value if isinstance(value := schema.get(keyword), kind) else kind()


def _distinct(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for value in values if value and isinstance(value, str)))
