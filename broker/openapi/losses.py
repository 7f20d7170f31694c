"""Finds the values that fit their schema and would still be lost: unknown fields, and ids that a float has rounded."""

import json
from collections.abc import Iterator
from typing import Any

from broker.openapi.errors import place_name, unknown
from broker.openapi.leniency import Steps
from broker.openapi.places import SchemaPlace
from broker.openapi.shapes import named_in

# From here on, one float stands for several whole numbers.
_INEXACT = 2.0**53
_EXACT_TYPES = frozenset((str, int, bool, type(None)))


def has_large_float(value: Any) -> bool:
    """This needs no schema, so it is quick enough for every call."""
    if isinstance(value, dict) and _EXACT_TYPES.issuperset(map(type, value.values())):
        return False
    waiting = [value]
    # A caller in Python may give a value that holds itself.
    seen = set()
    for each in waiting:
        if isinstance(each, float) and abs(each) >= _INEXACT:
            return True
        if isinstance(each, (dict, list)) and id(each) not in seen:
            seen.add(id(each))
            waiting += each.values() if isinstance(each, dict) else each
    return False


def rounded_numbers(place: SchemaPlace, value: Any, at: Steps) -> Iterator[str]:
    """Yields a sentence for each float that is too large to be exact, where the schema takes no fraction."""
    if not place.forms:
        return
    if isinstance(value, dict):
        member = place.member(value)
        for name, each in value.items():
            yield from rounded_numbers(member.field(name), each, [*at, name])
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from rounded_numbers(place.item(index), each, [*at, index])
    elif isinstance(value, float) and abs(value) >= _INEXACT and "number" not in place.forms_by_type:
        yield f"{place_name(at)} came as a float so large that it may have lost digits; give all its digits as text."


def unknown_fields(place: SchemaPlace, value: Any, at: Steps) -> Iterator[tuple[Steps, str]]:
    """Yields the steps to each field that its object does not name, and a sentence about it."""
    if not place.forms:
        return
    if isinstance(value, list):
        for index, each in enumerate(value):
            if isinstance(each, dict | list):
                yield from unknown_fields(place.item(index), each, [*at, index])
    elif isinstance(value, dict):
        member = place.member(value)
        known = member.only_names
        for name, each in value.items():
            if known and name not in known:
                if place.tag and any(name in named_in(form) for form in place.objects):
                    # Some models give null for every field that they do not mean.
                    if each is not None:
                        tag = f"`{place.tag.field}` is {json.dumps(value[place.tag.field])}"
                        yield [*at, name], f"{place_name([*at, name])} is not taken where {tag}; leave it out."
                else:
                    yield [*at, name], unknown(f"{place_name(at)} field" if at else "field", name, known)
            elif isinstance(each, dict | list):
                yield from unknown_fields(member.field(name), each, [*at, name])
