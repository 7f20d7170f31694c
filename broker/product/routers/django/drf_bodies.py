"""Corrects what DRF's generators say of request bodies: the schemas that they guess, and how DRF reads a form."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from broker.core.request import PLACEHOLDER
from broker.openapi.bodies import kind_of
from broker.openapi.declarations import with_branches
from broker.openapi.drf import nested_encoding
from broker.product.routers.django import views
from broker.product.routers.django.urlconf import DjangoRoute
from broker.product.routers.introspection import captured_by, function_of, words_of

_MODEL_ACTIONS = frozenset(("list", "create", "retrieve", "update", "partial_update", "destroy"))
_USES_THE_SERIALIZER = frozenset(("get_serializer", "get_serializer_class", "serializer_class", "partial_update"))
_AFFIXES = re.compile(r"^Patched|(Serializer)?(Request)?$")
_TYPING = ("type", "enum", "properties", "items", "allOf", "anyOf", "oneOf")


def correct_bodies(document: dict[str, Any], routes: list[DjangoRoute]) -> None:
    """Changes an OpenAPI 3 document whose paths are those of the URLconf."""
    by_path = {PLACEHOLDER.sub("{}", route.pattern): route.view for route in reversed(routes)}
    writes = []
    for path, item in document.get("paths", {}).items():
        view = by_path.get(PLACEHOLDER.sub("{}", path))
        for method, operation in item.items():
            if isinstance(operation, dict) and "content" in operation.get("requestBody", ()):
                writes.append((view, (getattr(view, "actions", None) or {}).get(method), operation))
    of_viewsets: dict[Any, set[str]] = {}
    for view, action, operation in writes:
        if action in _MODEL_ACTIONS:
            of_viewsets.setdefault(views.class_of(view), set()).update(_serializer_names(operation))
    for view, action, operation in writes:
        content = operation["requestBody"]["content"]
        if action and _is_guessed(view, action, operation, of_viewsets.get(views.class_of(view), set())):
            unknown = {"type": "object", "description": "The fields of the body, if any. The product lists none."}
            operation["requestBody"] = {"content": {media_type: {"schema": unknown} for media_type in content}}
            continue
        for media_type, each in content.items():
            if kind_of(media_type) in ("form", "multipart"):
                encoding = dict(_encodings(document, each.get("schema")))
                content[media_type] = {**each, "encoding": encoding | each.get("encoding", {})}


def _is_guessed(view: Any, action: str, operation: Mapping[str, Any], of_viewset: set[str]) -> bool:
    """Whether an extra action was given its viewset's serializer only for want of one of its own."""
    if action in _MODEL_ACTIONS or "serializer_class" in view.initkwargs:
        return False
    usual = getattr(view.cls, "serializer_class", None)
    names = of_viewset | {_AFFIXES.sub("", getattr(usual, "__name__", ""))}
    if names.isdisjoint(_serializer_names(operation)):
        return False
    handler = getattr(view.cls, action)
    words = words_of(handler)
    namespace = getattr(function_of(handler), "__globals__", {})
    if words & _USES_THE_SERIALIZER or (usual and any(namespace.get(word) is usual for word in words)):
        return False
    return not _states_its_request(handler)


def _states_its_request(handler: Any) -> bool:
    """Whether drf-yasg's `swagger_auto_schema` or drf-spectacular's `extend_schema` names the handler's body."""
    overrides = getattr(handler, "_swagger_auto_schema", {})
    if any(isinstance(each, dict) and "request_body" in each for each in (overrides, *overrides.values())):
        return True
    schema_class = getattr(handler, "kwargs", {}).get("schema")
    for each in getattr(schema_class, "__mro__", ()):
        for name, value in captured_by(vars(each).get("get_request_serializer")):
            # DRF's class `empty` stands for an argument that was not given.
            if name == "request" and getattr(value, "__name__", "") != "empty":
                return True
    return False


def _serializer_names(operation: Mapping[str, Any]) -> set[str]:
    schemas = (each.get("schema") or {} for each in operation["requestBody"]["content"].values())
    return {_AFFIXES.sub("", schema["$ref"].rpartition("/")[2]) for schema in schemas if "$ref" in schema}


def _encodings(document: Mapping[str, Any], schema: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    for part in with_branches(document, [schema]):
        for name, field in part.get("properties", {}).items():
            forms = list(with_branches(document, [field]))
            items = with_branches(document, [form.get("items") for form in forms])
            nested = nested_encoding([*forms, *items])
            if nested:
                yield name, nested
            elif not any(keyword in form for form in forms for keyword in _TYPING):
                # This is a JSONField, which parses its part as JSON even if that holds a string.
                yield name, {"contentType": "application/json"}
