"""Resolves a schema into its forms: the alternatives that it allows, with no reference or composition at their top."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

Schema = dict[str, Any]

TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
NUMBER_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_TYPE_OF = dict(zip((str, int, float, bool, dict, list, type(None)), TYPES, strict=True))
_IMPLIED = {"properties": "object", "additionalProperties": "object", "items": "array", "prefixItems": "array"}
_COMPOSITION = ("$ref", "allOf", "anyOf", "oneOf")
_MOST_FORMS = 256
_MOST_REFERENCES = 1000
_LONGEST_CHAIN = 50


@dataclass(frozen=True, slots=True)
class ObjectFields:
    """The named fields of an object. `others` is the schema of further ones, where it says that it takes any."""

    schemas: dict[str, Schema]
    required: frozenset[str]
    others: Schema | None
    read_only: frozenset[str] = frozenset()
    """The names of the fields that only an answer has."""


@dataclass(frozen=True, slots=True)
class Tag:
    """The field that tells some forms of an object apart. `choices` has its values for each form, in order."""

    field: str
    choices: list[list[Any]]


@dataclass(frozen=True, slots=True)
class Shapes:
    """Answers questions on translated schemas. An answer may admit more than the schema does, never less."""

    definitions: Mapping[str, Schema]

    def whole(self, schema: Schema) -> Schema:
        return {**schema, "$defs": self.definitions} if self.definitions else schema

    def forms(self, schema: Schema) -> list[Schema]:
        """Returns the schema's alternatives, each with no reference or composition at their top."""
        return self._forms(schema, frozenset(), count())

    def _forms(self, schema: Schema, within: frozenset[str], followed: Iterator[int]) -> list[Schema]:
        """References can double the work at each step, so the number that are followed is limited."""
        forms = [{key: value for key, value in schema.items() if key not in _COMPOSITION}]
        reference = schema.get("$ref")
        if reference and reference not in within and len(within) < _LONGEST_CHAIN and next(followed) < _MOST_REFERENCES:
            target = self.definitions[reference.rpartition("/")[2]]
            forms = _product(forms, self._forms(target, within | {reference}, followed))
        for part in schema.get("allOf", ()):
            forms = _product(forms, self._forms(part, within, followed))
        for key in ("anyOf", "oneOf"):
            if key in schema:
                branches = [form for branch in schema[key] for form in self._forms(branch, within, followed)]
                forms = _product(forms, branches)
        return forms

    def types(self, schema: Schema) -> set[str]:
        return {name for form in self.forms(schema) for name in types_of(form)}

    def note(self, schema: Schema, key: str) -> Any:
        """Returns an annotation, such as `default`, wherever the schema keeps it."""
        return next((form[key] for form in self.forms(schema) if key in form), None)

    def tag(self, forms: list[Schema]) -> Tag | None:
        """Finds a field for which every form lists its values, and not all the same ones."""
        if len(forms) < 2:
            return None
        for name in forms[0].get("properties", ()):
            choices = []
            for form in forms:
                alternatives = self.forms(form.get("properties", {}).get(name, {}))
                if not all("enum" in each for each in alternatives):
                    break
                choices.append([value for each in alternatives for value in each["enum"]])
            if len(choices) == len(forms) and any(each != choices[0] for each in choices):
                return Tag(name, choices)
        return None

    def without_null(self, schema: Schema) -> Schema:
        forms = []
        for form in self.forms(schema):
            types = [name for name in types_of(form) if name != "null"]
            if types:
                forms.append(form | {"type": types})
        return {"anyOf": forms or [schema]}

    def fields(self, schema: Schema) -> ObjectFields | None:
        """Returns the writable fields, or None unless the schema takes only objects or null, and names their fields."""
        forms = [form for form in self.forms(schema) if types_of(form) != ["null"]]
        if not any("properties" in form for form in forms):
            return None
        if any(set(types_of(form)) - {"object", "null"} for form in forms):
            return None
        choices: dict[str, list[Schema]] = {}
        for form in forms:
            for name, field in named_in(form).items():
                choices.setdefault(name, []).append(field)
        schemas = {name: any_of(each) for name, each in choices.items() if not self.note(each[0], "readOnly")}
        required = frozenset(schemas).intersection(*(form.get("required", ()) for form in forms))
        others = [other for other in map(others_of, forms) if other is not None]
        return ObjectFields(schemas, required, any_of(others) if others else None, frozenset(choices.keys() - schemas))


def types_of(form: Schema) -> list[str]:
    """Returns the types that a form states, or else those that its keywords suggest."""
    if "enum" in form:
        found = {name for value in form["enum"] for name in type_names(value)}
        has_fractions = any(isinstance(value, float) for value in form["enum"])
        suggested = found if has_fractions else found - {"number"}
        stated = form.get("type") or _widest(suggested) or TYPES
        return [name for name in stated if name in found] or list(stated)
    if "type" in form:
        return list(form["type"])
    implied = [name for key, name in _IMPLIED.items() if key in form]
    return implied[:1] or [name for name in TYPES if name != "integer"]


def type_names(value: Any) -> set[str]:
    name = _TYPE_OF.get(type(value), "string")
    return {name, "number"} if name == "integer" else {name}


def named_in(form: Schema) -> dict[str, Schema]:
    """Returns an object's properties, and those that it requires without describing."""
    properties: dict[str, Schema] = form.get("properties", {})
    return properties | {name: {} for name in form.get("required", ()) if name not in properties}


def others_of(form: Schema) -> Schema | None:
    """Returns the schema of an object's unnamed fields, or None if it takes none. One that names no field takes any."""
    others = form.get("additionalProperties", "properties" not in form)
    if others is True or "patternProperties" in form:
        return {}
    return None if others is False else others


def any_of(schemas: Iterable[Schema]) -> Schema:
    different = distinct(schemas)
    return different[0] if len(different) == 1 else {"anyOf": different}


def distinct(schemas: Iterable[Schema]) -> list[Schema]:
    kept: list[Schema] = []
    for schema in schemas:
        if schema not in kept:
            kept.append(schema)
    return kept


def _product(forms: list[Schema], branches: list[Schema]) -> list[Schema]:
    """Combines each form with each branch. If that would give too many, the forms are left open instead."""
    if len(forms) > 1 and len(forms) * len(branches) > _MOST_FORMS:
        return [{**form, "additionalProperties": True} for form in forms]
    merged = (_both(form, branch) for form in forms for branch in branches)
    return [form for form in merged if form.get("type") != []]


def _both(first: Schema, second: Schema) -> Schema:
    """Merges two forms into one for the values that fit both."""
    form = second | first
    for key in first.keys() & second.keys():
        ours = first[key]
        theirs = second[key]
        if key == "properties":
            shared = {name: {"allOf": [theirs[name], ours[name]]} for name in ours.keys() & theirs.keys()}
            form[key] = ours | theirs | shared
        elif key == "required":
            form[key] = list(dict.fromkeys(ours + theirs))
        elif key == "enum":
            form[key] = [value for value in ours if value in theirs]
        elif key == "type":
            form[key] = _widest(_with_integer(ours) & _with_integer(theirs))
    return form


def _widest(types: set[str]) -> list[str]:
    """Puts the types in order, and leaves out `integer` if `number` covers it."""
    return [name for name in TYPES if name in types and (name != "integer" or "number" not in types)]


def _with_integer(types: list[str]) -> set[str]:
    return {*types, "integer"} if "number" in types else set(types)
