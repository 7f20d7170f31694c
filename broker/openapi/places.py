"""Follows a value through its schema, and says which forms may describe each place in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from broker.openapi.shapes import Schema, Shapes, Tag, any_of, named_in, others_of, types_of

_DEEPEST = 100
_PLACES_IN_A_WALK = 2_000
_PLACES_KEPT = 200
# These can give an object fields that its `properties` do not name.
_ADD_FIELDS = frozenset(("then", "else", "dependentSchemas", "unevaluatedProperties"))


@dataclass(slots=True)
class _Room:
    """The places that may still be resolved. Those beyond it have no forms."""

    places: int = _PLACES_IN_A_WALK + _PLACES_KEPT


class SchemaPlace:
    """One place in a value. With no `forms`, nothing is known of it."""

    def __init__(self, shapes: Shapes, forms: list[Schema], room: _Room, depth: int) -> None:
        self.forms = forms
        self._shapes = shapes
        self._room = room
        self._depth = depth
        self._inner: dict[str | int | None, SchemaPlace] = {}
        self._members: dict[tuple[int, ...], SchemaPlace] = {}

    @classmethod
    def of(cls, shapes: Shapes, schema: Schema) -> "SchemaPlace":
        return cls(shapes, shapes.forms(schema), _Room(), depth=0)

    def for_another_value(self) -> "SchemaPlace":
        """Keeps the places that earlier values have reached, unless they leave too little room for the next."""
        if self._room.places >= _PLACES_IN_A_WALK:
            return self
        return SchemaPlace(self._shapes, self.forms, _Room(), self._depth)

    @cached_property
    def forms_by_type(self) -> dict[str, list[Schema]]:
        forms: dict[str, list[Schema]] = {}
        for form in self.forms:
            for name in types_of(form):
                forms.setdefault(name, []).append(form)
        return forms

    @property
    def objects(self) -> list[Schema]:
        return self.forms_by_type.get("object", [])

    @cached_property
    def only_names(self) -> dict[str, Schema]:
        """The fields of an object that takes no others. Any other object has none here."""
        names: dict[str, Schema] = {}
        for form in self.objects:
            if not form.get("properties") or others_of(form) is not None or not _ADD_FIELDS.isdisjoint(form):
                return {}
            names |= named_in(form)
        return names

    @cached_property
    def tag(self) -> Tag | None:
        return self._shapes.tag(self.objects)

    def member(self, value: dict[str, Any]) -> "SchemaPlace":
        """Returns this place with only the forms that the object's tag picks, or with all if it picks none."""
        if self.tag is None or self.tag.field not in value:
            return self
        picked = tuple(index for index, choices in enumerate(self.tag.choices) if value[self.tag.field] in choices)
        if not picked:
            return self
        if picked not in self._members:
            forms = [self.objects[index] for index in picked]
            self._members[picked] = SchemaPlace(self._shapes, forms, self._room, self._depth)
        return self._members[picked]

    def field(self, name: str) -> "SchemaPlace":
        key = name if any(name in form.get("properties", ()) for form in self.objects) else None
        if key not in self._inner:
            schemas = [form.get("properties", {}).get(key, others_of(form)) for form in self.objects]
            self._inner[key] = self._below([schema for schema in schemas if schema is not None])
        return self._inner[key]

    def item(self, index: int) -> "SchemaPlace":
        index = min(index, self._longest_tuple)
        if index not in self._inner:
            schemas = []
            for form in self.forms_by_type.get("array", ()):
                first = form.get("prefixItems", ())
                schemas.append(first[index] if index < len(first) else form.get("items", {}))
            self._inner[index] = self._below(schemas)
        return self._inner[index]

    def _below(self, schemas: list[Schema]) -> "SchemaPlace":
        self._room.places -= 1
        forms = []
        if schemas and self._room.places > 0 and self._depth < _DEEPEST:
            forms = self._shapes.forms(any_of(schemas))
        return SchemaPlace(self._shapes, forms, self._room, self._depth + 1)

    @cached_property
    def _longest_tuple(self) -> int:
        return max((len(form.get("prefixItems", ())) for form in self.forms), default=0)
