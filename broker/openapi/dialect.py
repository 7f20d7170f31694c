"""Rewrites the schemas of OpenAPI 3.0, 3.1 and older drafts as self-contained JSON Schema 2020-12."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from broker.openapi.references import follow, follow_or_keep, look_up
from broker.openapi.regexes import compiles
from broker.openapi.shapes import NUMBER_LIMITS, TYPES, Schema
from broker.openapi.unions import OpenApiRoot, TaggedUnion, UnionMember, tagged_union

_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
# A keyword that is not listed, or that holds the wrong kind of value, is dropped. The product still validates.
_PLAIN: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(NUMBER_LIMITS, (int, float)),
    **dict.fromkeys((*_COUNTS, "minContains", "maxContains"), (int,)),
    **dict.fromkeys(("description", "format", "contentMediaType", "contentEncoding"), (str,)),
    **dict.fromkeys(("uniqueItems", "readOnly"), (bool,)),
    "enum": (list,),
    "dependentRequired": (dict,),
    "default": (str, int, float, bool, list, dict),
}
_ONE = {"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains"}
_ONE |= {"not", "if", "then", "else"}
_MANY = {"allOf", "anyOf", "oneOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas"}
KEYWORDS = {*_PLAIN, *_ONE, *_MANY, *_NAMED, "type", "required", "pattern", "const", "nullable", "title", "examples"}


class Dialect:
    """Translates request schemas found in `root`, and gathers what they refer to in `definitions`."""

    def __init__(
        self, root: Mapping[str, Any], *, without: Collection[str] = (), branches_overlap: bool = False
    ) -> None:
        """The keywords in `without` are dropped.

        With `branches_overlap`, `oneOf` is read as `anyOf`. A document's branches often differ only in a `format`,
        which is not checked, or in nothing that it says.
        """
        self.definitions: dict[str, Schema] = {}
        self.ignored: list[tuple[Mapping[str, Any], str]] = []
        """Each malformed keyword that was dropped, after the schema that has it."""
        self._root = root
        self._without = without
        self._branches_overlap = branches_overlap
        # A reference is translated once as a whole schema, and once more if it is also a parent that others extend.
        self._names: dict[tuple[str, bool], str] = {}
        self._waiting: list[tuple[str, bool]] = []
        self._unions: dict[int, tuple[Mapping[str, Any], TaggedUnion | None]] = {}

    def translate(self, schema: Any) -> Schema:
        translated = self._schema(schema)
        # References wait in a list, because a long chain of them would overflow Python's stack.
        while self._waiting:
            reference, as_parent = self._waiting.pop()
            source = look_up(self._root, reference)
            if as_parent:
                source = follow(self._root, source)
            self.definitions[self._names[reference, as_parent]] = self._schema(source, as_parent=as_parent)
        return translated

    def _schema(self, source: Any, *, as_parent: bool = False) -> Schema:
        """With `as_parent`, the schema stands only for what it passes on to one that extends it."""
        if not isinstance(source, Mapping):
            return {"not": {}} if source is False else {}
        keywords = _modern(source)
        union = self._union(source)
        if union:
            keywords = {key: value for key, value in keywords.items() if key not in ("oneOf", "anyOf")}
        parts = _listed(source.get("allOf")) if isinstance(self._root, OpenApiRoot) else []
        inherits = any(self._is_heir(source, part) for part in parts)
        if inherits:
            del keywords["allOf"]
        schema = self._keywords(source, keywords)
        if union and not as_parent:
            # The tag picks the branch, so branches may overlap.
            schema["anyOf"] = [self._member(union.field, member) for member in union.members]
        if inherits:
            schema["allOf"] = [self._inherited(source, part) for part in parts]
        if self._branches_overlap and "oneOf" in schema and "anyOf" not in schema:
            schema["anyOf"] = schema.pop("oneOf")
        if inherits or as_parent or (union and "properties" in source):
            _open(schema)
        if source.get("nullable") is True or source.get("x-nullable") is True:
            notes: Schema = {key: schema.pop(key) for key in ("description", "default", "readOnly") if key in schema}
            return {**notes, "anyOf": [schema, {"type": ["null"]}]}
        return schema

    def _union(self, source: Any) -> TaggedUnion | None:
        if not isinstance(source, Mapping) or "discriminator" not in source:
            return None
        if id(source) not in self._unions:
            # The source is kept, so that its id cannot pass to another object.
            self._unions[id(source)] = source, tagged_union(self._root, source)
        return self._unions[id(source)][1]

    def _member(self, field: str, member: UnionMember) -> Schema:
        schema = self._schema(member.schema)
        target = follow_or_keep(self._root, member.schema)
        if member.tags:
            return {"allOf": [schema], "properties": {field: {"enum": list(member.tags)}}}
        if isinstance(target, Mapping) and "properties" in target and field not in target["properties"]:
            # A member need not name the tag among its fields, but a request has to carry it.
            return {"allOf": [schema], "properties": {field: {}}}
        return schema

    def _is_heir(self, source: Mapping[str, Any], part: Any) -> bool:
        """Whether this part of `source`'s `allOf` leads to a union that has `source` as a member."""
        seen = set()
        waiting = [part] if isinstance(part, Mapping) and isinstance(part.get("$ref"), str) else []
        while waiting:
            ancestor = follow_or_keep(self._root, waiting.pop())
            if isinstance(ancestor, Mapping) and id(ancestor) not in seen:
                seen.add(id(ancestor))
                union = self._union(ancestor)
                if union and union.has(self._root, source):
                    return True
                waiting += _listed(ancestor.get("allOf"))
        return False

    def _inherited(self, source: Mapping[str, Any], part: Any) -> Schema:
        if self._is_heir(source, part):
            return {"$ref": self._reference(part["$ref"], as_parent=True)}
        return _open(self._schema(part))

    def _keywords(self, source: Mapping[str, Any], keywords: Mapping[str, Any]) -> Schema:
        schema: Schema = {}
        for key, value in keywords.items():
            translated = self._keyword(key, value)
            if translated is not None and key not in self._without:
                schema[key] = translated
            if key in source and _is_malformed(key, value, translated):
                self.ignored.append((source, key))
        required = source.get("required")
        if isinstance(required, list):
            schema["required"] = [name for name in dict.fromkeys(map(str, required)) if self._writable(source, name)]
        return schema

    def _keyword(self, key: str, value: Any) -> Any:
        """Returns the translated value of one keyword, or None to drop the keyword."""
        if key in _PLAIN:
            return to_jsonable_python(value) if _is_valid_value(key, value) else None
        if key == "type":
            stated = value if isinstance(value, list) else [value]
            return [name for name in TYPES if name in stated] or None
        if key == "additionalProperties" and isinstance(value, bool):
            return value
        if key in _ONE:
            return self._schema(value)
        if key in _MANY and isinstance(value, list):
            return [self._schema(each) for each in value] or None
        if key in _NAMED and isinstance(value, Mapping):
            if key == "patternProperties" and not all(map(compiles, value)):
                # The empty pattern matches every key, which leaves the keys for the product to check.
                return {"": {}}
            return {str(name): self._schema(each) for name, each in value.items()}
        if key == "pattern" and isinstance(value, str):
            return value if compiles(value) else None
        if key == "$ref" and isinstance(value, str):
            return self._reference(value)
        return None

    def _reference(self, reference: str, *, as_parent: bool = False) -> str:
        key = (reference, as_parent)
        if key not in self._names:
            self._names[key] = str(len(self._names))
            self._waiting.append(key)
        return "#/$defs/" + self._names[key]

    def _writable(self, source: Mapping[str, Any], name: str) -> bool:
        """Whether a request may have this field. A read-only field that is `required` is required only in answers."""
        for part in (source, *_listed(source.get("allOf"))):
            properties = follow(self._root, part).get("properties")
            if isinstance(properties, Mapping) and follow(self._root, properties.get(name)).get("readOnly") is True:
                return False
        return True


def _open(schema: Schema) -> Schema:
    """A parent that forbids further fields does not mean those of its heirs, nor does an heir mean its parent's."""
    if schema.get("additionalProperties") is False:
        del schema["additionalProperties"]
        schema.setdefault("properties", {})
    return schema


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_malformed(key: str, value: Any, translated: Any) -> bool:
    if key == "required":
        return not isinstance(value, list)
    if key == "nullable":
        return not isinstance(value, bool)
    if key in _ONE:
        return not isinstance(value, Mapping | bool)
    if key == "patternProperties" and isinstance(value, Mapping):
        return not all(map(compiles, value))
    # A default of null and an exclusive bound of false are well formed, and only say nothing.
    says_nothing = (key == "default" and value is None) or (key.startswith("exclusive") and value is False)
    is_read = key in _PLAIN or key in _MANY or key in _NAMED or key in ("type", "pattern", "$ref")
    return is_read and translated is None and not says_nothing


def _is_valid_value(key: str, value: Any) -> bool:
    if type(value) not in _PLAIN[key]:
        return False
    if isinstance(value, float) and not math.isfinite(value):
        return False
    if key in _COUNTS and value < 0:
        return False
    return not (key == "multipleOf" and value <= 0)


def _modern(source: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy in which the keywords of older drafts are spelt as in 2020-12."""
    schema = dict(source)
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(flag) is True:
            schema[flag] = schema.pop(bound, None)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema["items"]
        schema["items"] = schema.get("additionalItems", True)
    if schema.get("type") == "file":
        schema |= {"type": "string", "format": "binary"}
    if "const" in schema:
        schema["enum"] = [schema["const"]]
    return schema
