"""What selection gives back: tools that were found, and a call that was made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from broker.tools.descriptors import Descriptor
from broker.tools.ranking import Entry
from broker.tools.results import ToolResult

DEFINITIONS = "definitions"


@dataclass(frozen=True, slots=True)
class Match:
    """A tool as it was when it was found. It grants nothing. One with no `snapshot` is a raw definition."""

    name: str
    source: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    snapshot: str | None = None
    score: float = 0.0

    @classmethod
    def of(cls, tool: Descriptor, score: float = 0.0) -> Self:
        return cls(
            tool.name, tool.source, tool.description, tool.input_schema, tool.output_schema, tool.snapshot, score
        )

    @classmethod
    def raw(cls, definition: Mapping[str, Any]) -> Self:
        """From an entry of `tools/list`. Whatever it says of a source or a snapshot is not believed."""
        schemas = definition.get("inputSchema") or {}, definition.get("outputSchema")
        return cls(definition["name"], DEFINITIONS, definition.get("description") or "", *schemas)

    def entry(self) -> Entry:
        return Entry.of(self.name, self.description, self.input_schema)

    def wire(self) -> dict[str, Any]:
        optional = {"outputSchema": self.output_schema, "snapshot": self.snapshot}
        known = {"name": self.name, "source": self.source, "description": self.description, "score": self.score}
        return {**known, "inputSchema": self.input_schema, **{key: each for key, each in optional.items() if each}}

    @classmethod
    def from_wire(cls, wire: Mapping[str, Any]) -> Self:
        schemas = wire["inputSchema"], wire.get("outputSchema")
        return cls(wire["name"], wire["source"], wire["description"], *schemas, wire.get("snapshot"), wire["score"])


@dataclass(frozen=True, slots=True)
class Proposal:
    tool: str
    arguments: dict[str, Any]
    snapshot: str | None
    model: str | None = None


@dataclass(slots=True)
class Execution(ToolResult):
    """The result of the call that was proposed. With no `proposal`, nothing was called and the outcome says why."""

    proposal: Proposal | None = None

    @classmethod
    def of(cls, result: ToolResult, proposal: Proposal | None) -> Self:
        return cls(result.outcome, result.content, result.body, result.structured, proposal)
