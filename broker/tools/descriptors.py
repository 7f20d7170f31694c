"""What can be searched for: each named tool, and each listed route that the generic tools reach."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pydantic_core

from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule
from broker.openapi import Summary
from broker.tools.catalogue import Catalogue
from broker.tools.ranking import Entry
from broker.tools.tool import Tool
from broker.tools.truncation import cut

LOCAL_SOURCES = ("product", "python", "broker")
DESCRIPTION_CHARS = 500
SCHEMA_BYTES = 6000
_LISTED = 20
_NO_SUMMARY = Summary("", "", "", (), False, (), ())


@dataclass(frozen=True)
class Descriptor:
    """`name` is what it is ranked under, and `tool` is the tool to call. `schema` may raise Unsupported.

    Only those whom `rule` admits ever see it. Without a `summary`, the words to rank come from the schema.
    """

    name: str
    method: str
    path: str
    description: str
    source: str
    schema: Callable[[], dict[str, Any]]
    rule: Rule
    tool: str
    summary: Summary | None = None
    offered: Tool | None = None
    """The named tool that this describes. A bare route has none, and so no snapshot."""
    is_listed: bool = False
    """For a discovered tool, whether `tools/list` shows it."""

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        """The tool's own arguments, without `approval_id` and `idempotency_key`, which `schema` has."""
        schema, controls = self.schema(), self.offered.controls if self.offered else ()
        own = {name: each for name, each in schema.get("properties", {}).items() if name not in controls}
        return {**schema, "properties": own}

    @property
    def output_schema(self) -> dict[str, Any] | None:
        if self.offered is None:
            return None
        return self.offered.discovered.output if self.offered.discovered else self.offered.output

    @property
    def snapshot(self) -> str | None:
        return self.offered.snapshot if self.offered else None

    def entry(self) -> Entry:
        words, tags = self.summary, (self.method, PLACEHOLDER.sub("", self.path), self.source)
        if words is None:
            return Entry.of(self.name, self.description, self.input_schema, tags=tags)
        name, description = self.name, self.description
        if self.name != self.tool:
            # In a document the title says most, and what follows the first paragraph is mostly the same everywhere.
            name, description = words.title or self.name, words.description.partition("\n\n")[0][:300]
        listed = (words.parameter_names[:_LISTED], words.enum_values[:_LISTED])
        return Entry(name, description, *listed, tags=(*tags, words.operation_id, *words.tags))

    @cached_property
    def hit(self) -> dict[str, Any]:
        """As `search_api` gives it."""
        description = self.description
        if len(description) > DESCRIPTION_CHARS:
            description = cut(description, DESCRIPTION_CHARS - 1)[0].rstrip() + "…"
        shown = {"name": self.tool, "method": self.method, "path": self.path, "description": description}
        return {**shown, "inputSchema": _bounded(self.schema())}


def describe_named(catalogue: Catalogue) -> Iterator[Descriptor]:
    for tool in catalogue.tools.values():
        rule = tool.rule
        if rule is None or rule.spec.non_delegable or tool.name == "search_api":
            continue
        source = _source_of(rule, catalogue.builtin_prefix)
        summary = catalogue.summary(rule.route) if source == "product" else None
        yield Descriptor(
            tool.name, rule.method, rule.pattern, tool.description, source, tool.schema, rule, tool.name, summary, tool
        )


def describe_routes(catalogue: Catalogue) -> Iterator[Descriptor]:
    """The routes that no named tool offers whole. It reads no schema, so that a thousand are described quickly."""
    covered = {tool.rule.route for tool in catalogue.tools.values() if tool.rule and tool.whole}
    for rule in catalogue.rulebook.rules.values():
        if rule.route in covered or not is_generic(rule, catalogue):
            continue
        summary = catalogue.summary(rule.route) or _NO_SUMMARY
        approval = "A person must approve each call." if rule.spec.approval else ""
        title = summary.title and summary.title.rstrip(".") + "."
        yield Descriptor(
            name=summary.operation_id or summary.title or rule.route,
            method=rule.method,
            path=rule.pattern,
            description=" ".join(filter(None, (title, approval, summary.description))) or rule.route,
            source="product",
            schema=partial(_schema, catalogue, rule),
            rule=rule,
            tool="call_api" if rule.write or rule.method not in ("GET", "POST") else "read_api",
            summary=summary,
        )


def is_generic(rule: Rule, catalogue: Catalogue) -> bool:
    """Whether it opens a route of the product's that `call_api` can name."""
    path = rule.pattern + "/"
    within = path.startswith(catalogue.api_root + "/") and not path.startswith(catalogue.builtin_prefix + "/")
    return within and rule.method not in ("HEAD", "OPTIONS") and not rule.spec.non_delegable


def _source_of(rule: Rule, builtin_prefix: str) -> str:
    if rule.pattern.startswith(builtin_prefix + "/tools/python/"):
        return "python"
    return "broker" if rule.pattern.startswith(builtin_prefix + "/") else "product"


def _schema(catalogue: Catalogue, rule: Rule) -> dict[str, Any]:
    if signature := catalogue.signature(rule.route):
        schema = signature.generic_schema
    else:
        free: dict[str, Any] = {"query": {"type": "object"}} | ({} if rule.method == "GET" else {"body": {}})
        schema = {"properties": {"path": {"type": "string", "description": rule.pattern}, **free}, "required": ["path"]}
    properties = {"method": {"type": "string", "enum": [rule.method]}, **schema["properties"]}
    return {"type": "object", "properties": properties, "required": ["method", *schema["required"]]}


def _bounded(schema: dict[str, Any]) -> dict[str, Any]:
    """One that is too large keeps its arguments' names, the required first, and as much about each as fits."""
    if _size(schema) <= SCHEMA_BYTES:
        return schema
    required, full = schema.get("required", []), schema.get("properties", {})
    kept: dict[str, Any] = {}
    room = SCHEMA_BYTES - 200
    for name in sorted(full, key=lambda name: name not in required):
        outline = {"type": full[name]["type"]} if isinstance(full[name], dict) and "type" in full[name] else {}
        if (size := _size({name: outline}) + (name in required) * (_size(name) + 1)) <= room:
            kept[name], room = outline, room - size
    for name in kept:
        if (size := _size(full[name]) - _size(kept[name])) <= room:
            kept[name], room = full[name], room - size
    outlined = {"properties": kept, "required": [name for name in kept if name in required]}
    return {"type": "object", "description": "Shortened: some arguments or their details are left out.", **outlined}


def _size(value: Any) -> int:
    return len(pydantic_core.to_json(value))
