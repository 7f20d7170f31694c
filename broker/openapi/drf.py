"""Recognizes the document of a Django REST framework product, whose forms cannot carry a nested object."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from broker.openapi.bodies import FORM, MULTIPART, forms_and_item_forms
from broker.openapi.shapes import Schema, Shapes

# drf-spectacular and drf-yasg end each operation's id with the name of its viewset's action.
_OWN_ACTION = re.compile(r".+_(partial_update|retrieve|destroy)")
_ANY_ACTION = re.compile(r".+_(list|create|read|update|delete)(_\d+)?")
_DEFAULT_PARSERS = frozenset(("application/json", FORM, MULTIPART))


def has_drf_ids(operation_ids: Iterable[Any]) -> bool:
    names = [str(each) for each in operation_ids]
    return any(map(_OWN_ACTION.fullmatch, names)) or all(map(_ANY_ACTION.fullmatch, names))


def has_drf_parsers(media_types: Collection[str]) -> bool:
    return _DEFAULT_PARSERS.issubset(media_types)


def nested_encoding(forms: Iterable[Mapping[str, Any]]) -> dict[str, Any] | None:
    """Returns the encoding of a nested serializer or a DictField, or None if no form of a field or its items is one.

    DRF ignores a form's field that holds such an object as JSON, and reports success.
    """
    if any("properties" in form or "additionalProperties" in form for form in forms):
        return {"style": "flat", "explode": True}
    return None


def drf_encoding(shapes: Shapes, schema: Schema) -> dict[str, Any]:
    fields = shapes.fields(schema)
    if fields is None:
        return {}
    encoding = {}
    for name, field in fields.schemas.items():
        nested = nested_encoding(forms_and_item_forms(shapes, field))
        if nested:
            encoding[name] = nested
    return encoding
