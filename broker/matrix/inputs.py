"""Lists the places in which a route takes a value, and puts a value in one of them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from broker.app import Broker
from broker.core.request import PLACEHOLDER
from broker.matrix.keys_in_code import keys_read_by
from broker.matrix.names import is_id_name, words_of
from broker.matrix.samples import choices_of, sample
from broker.matrix.verbs import vocabulary
from broker.matrix.ways import MatrixCall
from broker.openapi import ABSENT, Signature, Unsupported
from broker.openapi.operation import is_reserved_header
from broker.openapi.shapes import Schema, Shapes, named_in, types_of

ITEM = "[]"
"""In a trail, the step into a list."""

_PARTS = {"path": "params", "query": "query", "header": "headers", "body": "body"}
# A pattern such as ^(owner|member)$ is an enum by another name.
_ALTERNATIVES = re.compile(r"\^?\(?(?:\?:)?([\w-]+(?:\|[\w-]+)+)\)?\$?")
_DEEPEST = 6
_MOST_INPUTS = 400


@dataclass(frozen=True)
class Input:
    """One scalar of a request. `trail` leads to it from its `location`, which is path, query, header or body.

    `parents` has the schema of each object on the way. For a union, that is the branch which has this field.
    """

    location: str
    trail: tuple[str, ...]
    schema: Schema = field(default_factory=dict, compare=False)
    required: bool = field(default=False, compare=False)
    parents: tuple[Schema, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return ".".join((self.location, *self.trail)).replace(f".{ITEM}", ITEM)

    @property
    def names(self) -> list[str]:
        """The names of the fields on the way, from the last to the first."""
        return [step for step in reversed(self.trail) if step != ITEM]

    @property
    def name(self) -> str:
        return next(iter(self.names), "")

    def value_in(self, call: MatrixCall) -> Any:
        """Returns the value, from the first item of any list on the way, or ABSENT."""
        value = getattr(call, _PARTS[self.location])
        for step in self.trail:
            if step == ITEM and isinstance(value, list) and value:
                value = value[0]
            elif isinstance(value, dict) and step in value:
                value = value[step]
            else:
                return ABSENT
        return value


_NUMBERS = vocabulary("offset index position quantity amount price count size")


def undescribed(location: str, name: str) -> Input:
    """Returns an input of which only the name is known."""
    if _NUMBERS.intersection(words_of(name)[-1:]):
        return Input(location, (name,), {"type": ["integer", "string"]}, parents=({},))
    if not is_id_name(name):
        return Input(location, (name,), {"type": ["string", "integer", "boolean"]}, parents=({},))
    if location == "body" and name.lower().endswith("ids"):
        return Input(location, (name, ITEM), parents=({}, {}))
    return Input(location, (name,), parents=({},))


class RouteInputs:
    """What one route takes, as far as its schema says."""

    def __init__(self, broker: Broker, route: str) -> None:
        self.route = route
        self.signature: Signature | None = None
        with suppress(Unsupported):
            if route in broker.services.rulebook().routes:
                self.signature = broker.services.tools.catalogue.signature(route)
        self.shapes = self.signature.operation.shapes if self.signature else Shapes({})
        self.body = self.signature.operation.body if self.signature else None
        self._served = broker.services.product.table.routes().get(route)
        self._header_names = {wire.lower(): name for name, wire in broker.settings.headers.request.items()}

    @cached_property
    def every(self) -> list[Input]:
        found: list[Input] = []
        for each in self.signature.operation.parameters if self.signature else ():
            name = each.name
            if each.location == "header":
                name = self._header_names.get(name.lower(), name)
            if each.location in _PARTS and not (each.location == "header" and is_reserved_header(each.name)):
                found += self._walk(Input(each.location, (name,), each.schema, each.required, ({},)))
        found += [Input("path", (name,), {}, True, ({},)) for name in PLACEHOLDER.findall(self.route)]
        if self.body:
            found += self._walk(Input("body", (), self.body.schema, required=True))
        return list(dict.fromkeys(found))

    @cached_property
    def read_by_name(self) -> list[Input]:
        """The inputs that the route's code reads, and its schema lacks."""
        described = {(each.location, each.trail[0]) for each in self.every}
        keys = keys_read_by(self._served) if self._served else []
        return [undescribed(location, name) for location, name in keys if (location, name) not in described]

    @property
    def has_an_undescribed_body(self) -> bool:
        if any(place.location == "body" for place in self.every) or (self.body and self.body.kind != "json"):
            return False
        return self.route.startswith(("POST ", "PUT ", "PATCH "))

    def with_those_of(self, call: MatrixCall) -> list[Input]:
        """Adds the inputs that this request has and the schema lacks."""
        found = [*self.every, *self.read_by_name]
        for location, part in _PARTS.items():
            found += [Input(location, trail, required=True) for trail in _trails(getattr(call, part), ())]
        return list(dict.fromkeys(found))

    def choices(self, place: Input) -> list[Any]:
        """Returns the values of an enum or a boolean."""
        found = []
        for form in self.shapes.forms(place.schema):
            found += choices_of(form)
            listed = _ALTERNATIVES.fullmatch(form.get("pattern", ""))
            if listed and "enum" not in form:
                found += listed[1].split("|")
            if types_of(form)[:1] == ["boolean"] and "enum" not in form:
                found += [True, False]
        return found

    def takes_a_number(self, place: Input) -> bool:
        return any("integer" in form.get("type", ()) for form in self.shapes.forms(place.schema))

    def branches(self) -> Iterator[tuple[Input, Schema]]:
        """Yields each object that a union in the body offers, with the place of the union."""
        if self.body:
            yield from self._branches(Input("body", (), self.body.schema))

    def put(self, call: MatrixCall, place: Input, value: Any) -> MatrixCall:
        """Returns the call with this value, and with what the objects on the way require. ABSENT takes one out."""
        part = _PARTS[place.location]
        return replace(call, **{part: self._put(getattr(call, part), place.trail, place.parents, value)})

    def _put(self, holder: Any, trail: tuple[str, ...], parents: tuple[Schema, ...], value: Any) -> Any:
        if not trail:
            return value
        step = trail[0]
        if step == ITEM:
            first = holder[0] if isinstance(holder, list) and holder else ABSENT
            item = self._put(first, trail[1:], parents[1:], value)
            return ABSENT if item is ABSENT else [item]
        form = parents[0] if parents else {}
        if not isinstance(holder, dict) or (step not in holder and not self._is_of(holder, form)):
            holder = sample(self.shapes, {**form, "type": ["object"]}) or {}
        changed = {**holder, step: self._put(holder.get(step, ABSENT), trail[1:], parents[1:], value)}
        return {name: each for name, each in changed.items() if each is not ABSENT}

    def _is_of(self, value: dict[str, Any], form: Schema) -> bool:
        """False if a tag says that the value is of another branch of the union."""
        for name, schema in form.get("properties", {}).items():
            tags = [tag for each in self.shapes.forms(schema) for tag in choices_of(each)]
            if tags and value.get(name, tags[0]) not in tags:
                return False
        return True

    def _below(self, place: Input, form: Schema) -> list[Input]:
        """Returns the fields of an object, or the item of a list."""
        parents = (*place.parents, form)
        kinds = types_of(form)
        if len(place.trail) >= _DEEPEST:
            return []
        if "array" in kinds and "string" not in kinds:
            return [Input(place.location, (*place.trail, ITEM), form.get("items") or {}, place.required, parents)]
        required = form.get("required", ()) if place.required else ()
        return [
            Input(place.location, (*place.trail, name), schema, name in required, parents)
            for name, schema in named_in(form).items()
            if not self.shapes.note(schema, "readOnly")
        ]

    def _levels(self, top: Input) -> Iterator[tuple[Input, list[Schema]]]:
        """Goes level by level, so that a schema which refers to itself cannot crowd out the fields at its top."""
        waiting = [top]
        for place in waiting:
            forms = [form for form in self.shapes.forms(place.schema) if types_of(form) != ["null"]]
            yield place, forms
            if len(waiting) < _MOST_INPUTS:
                for form in forms:
                    if not any(form.get("properties") and form == parent for parent in place.parents[:-2]):
                        waiting += self._below(place, form)

    def _walk(self, top: Input) -> Iterator[Input]:
        for place, forms in self._levels(top):
            if any(set(types_of(form)) - {"object", "array", "null"} for form in forms) and place.trail:
                yield place

    def _branches(self, top: Input) -> Iterator[tuple[Input, Schema]]:
        for place, forms in self._levels(top):
            objects = [form for form in forms if "properties" in form]
            if len(objects) > 1:
                yield from ((place, form) for form in objects)


def _trails(value: Any, trail: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _trails(item, (*trail, name))
    elif isinstance(value, list):
        for item in value[:1]:
            yield from _trails(item, (*trail, ITEM))
    elif trail:
        yield trail
