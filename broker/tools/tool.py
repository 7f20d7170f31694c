"""A tool: how it is shown to a model, and how its arguments become a request."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from broker.config.tools import ToolSpec
from broker.core.actor import Actor
from broker.core.expression import Expression
from broker.core.ids import digest
from broker.core.outcome import BadArguments
from broker.core.request import ApiRequest
from broker.core.rules import Rule
from broker.openapi import Checker
from broker.product.forwarded import ForwardedContext

if TYPE_CHECKING:
    from broker.tools.results import ToolResult

CONTROLS = {
    "approval_id": {
        "type": "string",
        "description": "Only the id from this call's own approval_required result, once the person has approved it.",
    },
    "idempotency_key": {
        "type": "string",
        "description": "Any unique text. A repeat with the same key gives the first outcome and writes nothing.",
    },
}


@dataclass(slots=True)
class Plan:
    """A request, and what to do with its answer."""

    request: ApiRequest
    way: str
    expected: str | None = None
    reads_only: bool = False
    select: Expression | None = None
    output: Checker | None = None
    approval_id: str | None = None
    idempotency_key: str | None = None
    expected_snapshot: str | None = None
    snapshot: str | None = None


class Discovered(NamedTuple):
    """What a source says of one of its tools. Its route holds the tool to both, and clients are shown neither."""

    snapshot: str
    output: dict[str, Any] | None = None


@dataclass(frozen=True)
class Tool:
    """A caller is shown the tool if its abilities reach `rule`. One with no rule reaches many routes."""

    name: str
    title: str
    description: str
    rule: Rule | None
    read_only: bool
    destructive: bool
    schema: Callable[[], dict[str, Any]]
    plan: Callable[[Mapping[str, Any], ForwardedContext, Actor], Plan]
    output: dict[str, Any] | None = None
    whole: bool = False
    """It offers all that its route takes, and gives all of the answer."""
    controls: tuple[str, ...] = ()
    """Those of its arguments that are the broker's own."""
    spec: ToolSpec | None = None
    discovered: Discovered | None = None
    run: Callable[[Mapping[str, Any], ForwardedContext, Actor, str | None], Awaitable["ToolResult"]] | None = None
    """In place of `plan`, for a tool that is several requests. It sends each through the gate."""

    @cached_property
    def snapshot(self) -> str:
        """The hash of what a model is shown, and of what that is bound to."""
        if self.discovered:
            return self.discovered.snapshot
        bound = self.spec and self.spec.model_dump(mode="json", exclude_defaults=True)
        return f"{digest(self.definition)[:32]}.{digest(bound)[:12]}"

    @cached_property
    def definition(self) -> dict[str, Any]:
        """As `tools/list` gives it."""
        hints = {"title": self.title, "readOnlyHint": self.read_only, "destructiveHint": self.destructive}
        definition = {"name": self.name, "title": self.title, "description": self.description}
        output = {"outputSchema": self.output} if is_declarable(self.output) else {}
        return {**definition, "inputSchema": self.schema(), **output, "annotations": hints}


def is_declarable(output: dict[str, Any] | None) -> bool:
    """Clients drop every tool of a server that has one output schema of another type."""
    return output is not None and output.get("type") == "object"


def with_controls(schema: dict[str, Any], controls: tuple[str, ...]) -> dict[str, Any]:
    return {**schema, "properties": {**schema.get("properties", {}), **{name: CONTROLS[name] for name in controls}}}


def take_control(arguments: dict[str, Any], name: str) -> str | None:
    """Remove one of the broker's own arguments. An empty placeholder means absent."""
    value = arguments.pop(name, None)
    if not isinstance(value, str | None):
        raise BadArguments(f"`{name}` must be a string.")
    return value or None
