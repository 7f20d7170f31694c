"""What a ranker is given and what it returns. A host may supply a ranker of its own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

MAX_QUERY_LENGTH = 8192

# A schema can be huge or cyclic, so only this many of its subschemas are read, starting with the outermost.
_MAX_SCHEMAS = 64
_BRANCHING = frozenset({"properties", "enum", "$defs", "items", "anyOf", "oneOf", "allOf"})


@dataclass(frozen=True, slots=True)
class Entry:
    """What a ranker knows about one tool."""

    name: str
    description: str = ""
    parameters: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # The values of the parameters' enums.
    notes: tuple[str, ...] = ()  # The parameters' descriptions.
    tags: tuple[str, ...] = ()  # Any other label, such as a method, a path or a source.
    # Only a route of the product, or a named tool for one, has these three. The title is the operation's summary.
    method: str = ""
    path: str = ""
    title: str = ""

    @classmethod
    def of(cls, name: str, description: str | None, schema: Mapping[str, Any], *, tags: Iterable[str] = ()) -> Self:
        """Reads an entry from a tool's input schema. It skips what is malformed, and follows no reference."""
        parameters: list[str] = []
        values: list[Any] = []
        notes: list[Any] = []
        queue: list[Any] = [dict(schema)]
        for node in queue:
            if not isinstance(node, dict):
                continue
            values.append(node.get("const"))
            notes.append(node.get("description"))
            # Most schemas are of one plain value, and have nothing more to read.
            if not _BRANCHING.isdisjoint(node):
                parameters += map(str, _keyword(node, "properties", dict))
                values += _keyword(node, "enum", list)
                queue += _subschemas(node)[: _MAX_SCHEMAS - len(queue)]
        return cls(
            name=name,
            description=description or "",
            parameters=_distinct_strings(parameters),
            values=_distinct_strings(values),
            notes=_distinct_strings(notes),
            tags=tuple(tags),
        )


@dataclass(frozen=True, slots=True)
class Hit:
    """One result of a ranker's search."""

    position: int  # The entry's position among those that were indexed.
    score: float  # From 0 to 1. Each ranker has its own scale.


class Index(Protocol):
    async def search(
        self, query: str, *, eligible: Collection[int] | None, limit: int = 10, threshold: float = 0.0
    ) -> list[Hit]:
        """Returns the best of the entries at the `eligible` positions (None for all), with ties in catalogue order.

        Entries that score 0, or below `threshold`, are left out. Raises ValueError for an argument out of range.
        """


class Ranker(Protocol):
    """Puts tools in order of how well they fit a query."""

    async def index(self, entries: Sequence[Entry]) -> Index:
        """Builds the index of a catalogue. The broker does this once, and all callers share the index."""


def _subschemas(schema: Mapping[str, Any]) -> list[Any]:
    found = list(_keyword(schema, "properties", dict).values())
    found += _keyword(schema, "$defs", dict).values()
    found.append(schema.get("items"))
    for keyword in ("anyOf", "oneOf", "allOf"):
        if keyword in schema:
            found += _keyword(schema, keyword, list)
    return [subschema for subschema in found if subschema]


def _keyword(schema: Mapping[str, Any], keyword: str, kind: type) -> Any:
    """Returns the keyword's value, or an empty value if it is missing or of the wrong type."""
    value = schema.get(keyword)
    if isinstance(value, kind):
        return value
    return kind()


def _distinct_strings(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([value for value in values if value and isinstance(value, str)]))
