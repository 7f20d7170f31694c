"""Finds the members of a tagged union, however the document spells it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from broker.openapi.references import follow_or_keep, pointer_to, steps_of

_SECTIONS = (("components", "schemas"), ("definitions",))
_TAG_KEYWORDS = ("x-discriminator-value", "x-ms-discriminator-value")

_TagsBySchema = dict[int, tuple[Mapping[str, Any], list[Any]]]
"""By the `id` of each schema, a reference to it and its tags."""


class OpenApiRoot(dict[str, Any]):
    """Marks a whole OpenAPI document, the only kind of root in which heirs are looked for.

    A bare JSON Schema has none. It may be an upstream's, and could make that search as costly as it likes.
    """


@dataclass(frozen=True, slots=True)
class UnionMember:
    """`schema` is usually a reference. A member with no `tags` may have any, or states its own."""

    schema: Any
    tags: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True)
class TaggedUnion:
    """`field` holds the tag."""

    field: str
    members: tuple[UnionMember, ...]

    def has(self, root: Mapping[str, Any], schema: Mapping[str, Any]) -> bool:
        return any(follow_or_keep(root, member.schema) is schema for member in self.members)


def tagged_union(root: Mapping[str, Any], parent: Mapping[str, Any]) -> TaggedUnion | None:
    """Returns the union that a schema's `discriminator` makes of it, or None if it has none, or no member."""
    discriminator = parent.get("discriminator")
    if isinstance(discriminator, str):
        # Swagger 2.0 gives only the name of the field.
        discriminator = {"propertyName": discriminator}
    if not isinstance(discriminator, Mapping) or not isinstance(discriminator.get("propertyName"), str):
        return None
    field = discriminator["propertyName"]
    listed = parent.get("oneOf") or parent.get("anyOf")
    if not isinstance(root, OpenApiRoot):
        return TaggedUnion(field, tuple(map(UnionMember, listed))) if isinstance(listed, list) else None
    mapped: _TagsBySchema = {}
    for tag, reference in _mapped(root, discriminator.get("mapping")):
        mapped.setdefault(id(follow_or_keep(root, reference)), (reference, []))[1].append(tag)
    if isinstance(listed, list):
        members = []
        for branch in listed:
            _, tags = mapped.get(id(follow_or_keep(root, branch)), (None, []))
            members.append(_member(root, field, branch, tags))
    else:
        members = _heirs(root, parent, field, mapped)
    return TaggedUnion(field, tuple(members)) if members else None


def _mapped(root: Mapping[str, Any], mapping: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yields each tag of a `mapping`, with a reference to its schema."""
    if not isinstance(mapping, Mapping):
        return
    for tag, target in mapping.items():
        if not isinstance(target, str):
            continue
        if "/" not in target and "#" not in target:
            section = ("definitions",) if "definitions" in root else ("components", "schemas")
            target = pointer_to(*section, target)
        yield str(tag), {"$ref": target}


def _heirs(root: Mapping[str, Any], parent: Mapping[str, Any], field: str, mapped: _TagsBySchema) -> list[UnionMember]:
    """Returns the members of a parent that lists none: those of its `mapping`, and all that extend it by `allOf`."""
    found = dict(mapped)
    choices = _choices(root, parent, field)
    own_names = []
    for reference in _named_schemas(root):
        schema = follow_or_keep(root, reference)
        name = steps_of(reference["$ref"])[-1]
        if schema is parent:
            own_names.append(name)
        elif id(schema) not in found and _extends(root, schema, parent):
            found[id(schema)] = (reference, _implied_tags(schema, name, choices))
    _, own_tags = found.pop(id(parent), (None, []))
    members = [_member(root, field, reference, tags) for reference, tags in found.values()]
    if not members:
        return []
    # The parent stands for itself under any tag that no heir has.
    claimed = [tag for _, tags in found.values() for tag in tags]
    unclaimed = [tag for tag in choices or own_tags or own_names if str(tag) not in map(str, claimed)]
    if unclaimed:
        members.append(UnionMember({}, tuple(unclaimed)))
    return members


def _implied_tags(schema: Mapping[str, Any], name: str, choices: list[Any]) -> list[Any]:
    """An heir's tag is its name. If the parent's choices lack that, the tag is not known, and may be any of them."""
    tag = next((schema[keyword] for keyword in _TAG_KEYWORDS if keyword in schema), name)
    if not choices:
        return [tag]
    return [choice for choice in choices if str(choice).lower() == str(tag).lower()]


def _member(root: Mapping[str, Any], field: str, schema: Any, tags: list[Any]) -> UnionMember:
    target = follow_or_keep(root, schema)
    parts = [target, *_parts(target)]
    if any(_choices(root, part, field) for part in parts):
        return UnionMember(schema)
    # The keys of a mapping are text, even where the tag is a number.
    numbers = []
    for tag in tags:
        with suppress(ValueError):
            numbers.append(int(str(tag)))
    return UnionMember(schema, (*tags, *numbers))


def _choices(root: Mapping[str, Any], schema: Any, field: str) -> list[Any]:
    """Returns the values that a schema's own `properties` allow the tag, if they say."""
    if not isinstance(schema, Mapping) or not isinstance(schema.get("properties"), Mapping):
        return []
    tag = follow_or_keep(root, schema["properties"].get(field))
    if not isinstance(tag, Mapping):
        return []
    if "const" in tag:
        return [tag["const"]]
    return tag["enum"] if isinstance(tag.get("enum"), list) else []


def _named_schemas(root: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    for steps in _SECTIONS:
        section: Any = root
        for step in steps:
            section = section.get(step) if isinstance(section, Mapping) else None
        if isinstance(section, Mapping):
            yield from ({"$ref": pointer_to(*steps, str(name))} for name in section)


def _extends(root: Mapping[str, Any], schema: Any, parent: Mapping[str, Any]) -> bool:
    seen = set()
    waiting = _parts(schema)
    while waiting:
        part = follow_or_keep(root, waiting.pop())
        if part is parent:
            return True
        if id(part) not in seen:
            seen.add(id(part))
            waiting += _parts(part)
    return False


def _parts(schema: Any) -> list[Any]:
    if isinstance(schema, Mapping) and isinstance(schema.get("allOf"), list):
        return list(schema["allOf"])
    return []
