"""Writes a schema that every MCP client loads: typed throughout, without references, and of bounded size."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from broker.openapi.shapes import Schema, Shapes, any_of, distinct, named_in, others_of, type_names, types_of

_NUMERIC = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_KEPT = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "array": ("minItems", "maxItems", "uniqueItems"),
}


@dataclass(frozen=True, slots=True)
class _Detail:
    """How many levels are spelt out, how long descriptions run at the top and below it, and the longest enum."""

    depth: int
    description: int
    inner_description: int
    choices: int


_BARE = _Detail(0, 0, 0, 0)
_LADDER = (
    _Detail(7, 1000, 400, 300),
    _Detail(5, 300, 100, 60),
    _Detail(4, 200, 0, 30),
    _Detail(3, 120, 0, 30),
    _Detail(2, 120, 0, 20),
    _Detail(1, 80, 0, 20),
    _Detail(1, 0, 0, 10),
    _Detail(0, 80, 0, 20),
    _Detail(0, 0, 0, 10),
    _BARE,
)


class _TooLarge(Exception):
    pass


def portable(shapes: Shapes, schemas: dict[str, Schema], size: int, *, wrappers: int = 0) -> dict[str, Schema]:
    """Each of `schemas`, in the most detail that fits in `size` bytes of JSON; at the least, its type.

    The first `wrappers` levels only group the arguments, and do not count as depth.
    """
    for detail in _LADDER:
        with suppress(_TooLarge):
            written = _SchemaWriter(shapes, detail, size).each(schemas, -wrappers)
            if len(to_json(written)) <= size:
                return written
    return _SchemaWriter(shapes, _BARE, float("inf")).each(schemas, 0)


class _SchemaWriter:
    def __init__(self, shapes: Shapes, detail: _Detail, room: float) -> None:
        self._shapes = shapes
        self._detail = detail
        self._room = room
        self._open: list[int] = []

    def each(self, schemas: dict[str, Schema], level: int) -> dict[str, Schema]:
        return {name: self._schema(schema, level) for name, schema in schemas.items()}

    def _schema(self, schema: Schema, level: int) -> Schema:
        forms = self._shapes.forms(schema) or [{}]
        branches = distinct(self._typed(form, name, level) for form in forms for name in types_of(form))
        written = _union(branches)
        limit = self._detail.description if level <= 0 else self._detail.inner_description
        if limit and (text := next((form["description"] for form in forms if form.get("description")), None)):
            written["description"] = text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + "…"
        if limit and "default" in forms[0] and len(to_json(forms[0]["default"])) <= limit:
            written["default"] = forms[0]["default"]
        return written

    def _typed(self, form: Schema, name: str, level: int) -> Schema:
        self._room -= 4  # Under any branch's size: this only stops the walk of a vast schema early.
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
        if required := [name for name in form.get("required", ()) if name in writable]:
            written["required"] = required
        if others := others_of(form):
            written["additionalProperties"] = self._schema(others, level + 1)
        self._open.pop()
        return written


def _union(branches: list[Schema]) -> Schema:
    """One schema with a `type`. Keywords bind only their own type, so branches of different types share it."""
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
