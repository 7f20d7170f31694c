"""Writes a schema for a model to read: typed throughout, without references, and of bounded size."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from broker.openapi.shapes import (
    NUMBER_LIMITS,
    Schema,
    Shapes,
    any_of,
    distinct,
    named_in,
    others_of,
    type_names,
    types_of,
)

_KEPT = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": NUMBER_LIMITS,
    "number": NUMBER_LIMITS,
    "array": ("minItems", "maxItems", "uniqueItems"),
}


@dataclass(frozen=True, slots=True)
class _Detail:
    """How much of a schema is written."""

    depth: int
    """The number of levels of objects whose fields are written."""
    description: int
    """The longest description at the top level, in characters."""
    inner_description: int
    """The longest description below the top level."""
    choices: int
    """The longest enum that is written."""


_BARE = _Detail(depth=0, description=0, inner_description=0, choices=0)
# These are tried in order, until the schema is small enough.
_DETAILS = (
    _Detail(depth=7, description=1000, inner_description=400, choices=300),
    _Detail(depth=5, description=300, inner_description=100, choices=60),
    _Detail(depth=4, description=200, inner_description=0, choices=30),
    _Detail(depth=3, description=120, inner_description=0, choices=30),
    _Detail(depth=2, description=120, inner_description=0, choices=20),
    _Detail(depth=1, description=80, inner_description=0, choices=20),
    _Detail(depth=1, description=0, inner_description=0, choices=10),
    _Detail(depth=0, description=80, inner_description=0, choices=20),
    _Detail(depth=0, description=0, inner_description=0, choices=10),
    _BARE,
)


class _TooLarge(Exception):
    pass


def portable(
    shapes: Shapes,
    schemas: dict[str, Schema],
    size: int,
    *,
    wrappers: int = 0,
    rewrite: Callable[[Schema], Schema] = dict,
) -> dict[str, Schema]:
    """Writes `schemas` in the most detail that fits in `size` bytes of JSON. Each keeps at least its type.

    The first `wrappers` levels only group the arguments, and do not count as depth. `rewrite` gives each schema its
    final form, which is the one that is measured.
    """
    for detail in _DETAILS:
        with suppress(_TooLarge):
            written = _SchemaWriter(shapes, detail, size).each(schemas, -wrappers)
            written = {name: rewrite(schema) for name, schema in written.items()}
            if len(to_json(written)) <= size:
                return written
    bare = _SchemaWriter(shapes, _BARE, float("inf")).each(schemas, 0)
    return {name: rewrite(schema) for name, schema in bare.items()}


class _SchemaWriter:
    def __init__(self, shapes: Shapes, detail: _Detail, room: float) -> None:
        self._shapes = shapes
        self._detail = detail
        self._room = room
        # These are the ids of the schemas that are being written, so that a recursive one is written only once.
        self._open: list[int] = []

    def each(self, schemas: dict[str, Schema], level: int) -> dict[str, Schema]:
        return {name: self._schema(schema, level) for name, schema in schemas.items()}

    def _schema(self, schema: Schema, level: int) -> Schema:
        forms = self._shapes.forms(schema) or [{}]
        branches = distinct(self._typed(form, name, level) for form in forms for name in types_of(form))
        written = _union(branches)
        limit = self._detail.description if level <= 0 else self._detail.inner_description
        if not limit:
            return written
        text = next((form["description"] for form in forms if form.get("description")), None)
        if text:
            written["description"] = _shortened(text, limit)
        if "default" in forms[0] and len(to_json(forms[0]["default"])) <= limit:
            written["default"] = forms[0]["default"]
        return written

    def _typed(self, form: Schema, name: str, level: int) -> Schema:
        # Every branch takes more than four bytes. This count serves only to stop early in a vast schema.
        self._room -= 4
        if self._room < 0:
            raise _TooLarge
        written: Schema = {"type": name}
        if self._detail is not _BARE:
            written |= {key: form[key] for key in _KEPT.get(name, ()) if key in form}
        choices = [value for value in form.get("enum", ()) if name in type_names(value)]
        if name != "null" and 0 < len(choices) <= self._detail.choices:
            written["enum"] = choices
        if name == "array":
            written["items"] = self._items(form, level)
        elif name == "object" and level < self._detail.depth:
            written |= self._object(form, level)
        return written

    def _items(self, form: Schema, level: int) -> Schema:
        items = list(form.get("prefixItems", ()))
        if not items or form.get("maxItems") != len(items):
            items.append(form.get("items", {}))
        if items == [{}] or level > self._detail.depth + 1 or id(items[0]) in self._open:
            return {}
        self._open.append(id(items[0]))
        written = self._schema(any_of(items), level + 1)
        self._open.pop()
        return written

    def _object(self, form: Schema, level: int) -> Schema:
        properties: dict[str, Any] = form.get("properties", {})
        if id(properties) in self._open:
            return {}
        self._open.append(id(properties))
        written: Schema = {}
        writable = {name: field for name, field in named_in(form).items() if not self._shapes.note(field, "readOnly")}
        if writable:
            written["properties"] = self.each(writable, level + 1)
        required = [name for name in form.get("required", ()) if name in writable]
        if required:
            written["required"] = required
        others = others_of(form)
        if others:
            written["additionalProperties"] = self._schema(others, level + 1)
        self._open.pop()
        return written


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[:limit].rsplit(" ", 1)[0] + "…"


def _union(branches: list[Schema]) -> Schema:
    """Joins branches into one schema that has a `type`.

    A keyword applies only to values of its type, so branches of different types can usually be merged without `anyOf`.
    """
    types = list(dict.fromkeys(branch["type"] for branch in branches))
    stated = types[0] if len(types) == 1 else types
    if len(branches) == 1:
        return branches[0]
    valued = [branch for branch in branches if branch["type"] != "null"]
    if "array" not in types and all("enum" in branch for branch in valued):
        choices = [value for branch in branches for value in branch.get("enum", [None])]
        return {"type": stated, "enum": choices}
    if len(types) < len(branches) or {"integer", "number"} <= set(types) or any("enum" in each for each in valued):
        return {"type": stated, **_common_items(branches), "anyOf": branches}
    return {key: value for branch in branches for key, value in branch.items()} | {"type": stated}


def _common_items(branches: list[Schema]) -> Schema:
    """Some clients want `items` wherever `type` names an array, though the branches have their own."""
    items = [branch["items"] for branch in branches if "items" in branch]
    if not items:
        return {}
    kind = items[0].get("type", "array")
    alike = "array" not in kind and all(each.get("type") == kind for each in items)
    return {"items": {"type": kind} if alike else {}}
