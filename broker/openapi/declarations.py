"""Reads from a route's OpenAPI what the gate needs: which headers the route reads, and where its JSON holds secrets."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from broker.openapi.errors import Unsupported
from broker.openapi.impersonation import is_described_as_impersonating, parameter_key
from broker.openapi.references import follow, follow_or_keep, look_up
from broker.openapi.unions import tagged_union

_BRANCHES = ("allOf", "anyOf", "oneOf")


class Position:
    """One position in a JSON value, with every schema that may describe it. With no schema, anything may be there."""

    def __init__(self, root: Mapping[str, Any], schemas: Iterable[Any] = ()) -> None:
        self._root = root
        self._schemas = list(with_branches(root, schemas))
        self._fields: dict[str, Position] = {}

    def field(self, name: str) -> "Position":
        if name not in self._properties:
            return self._other_fields
        if name not in self._fields:
            self._fields[name] = Position(self._root, self._properties[name])
        return self._fields[name]

    @cached_property
    def items(self) -> "Position":
        schemas = [schema for each in self._schemas for schema in _item_schemas(each)]
        return Position(self._root, schemas) if schemas else UNDESCRIBED

    @property
    def field_names(self) -> frozenset[str]:
        return frozenset(self._properties)

    @cached_property
    def is_secret(self) -> bool:
        return _marked_secret(self._root, self._schemas)

    def takes(self, name: str) -> bool:
        """Whether an object here can have this field. A schema that lists its fields is taken to mean only those."""
        if name in self._properties:
            schemas = self.field(name)._schemas
            return not schemas or not all(each.get("readOnly") for each in schemas)
        return not self._properties or any(each.get("additionalProperties") for each in self._schemas)

    @cached_property
    def secret_names(self) -> frozenset[str]:
        """The names of the fields that are marked secret, here or at any depth below."""
        return frozenset(
            name
            for schema in self._all_below
            for name, field in _properties(schema).items()
            if _holds_secrets(self._root, field)
        )

    @cached_property
    def names(self) -> frozenset[str] | None:
        """The names of all fields at any depth, or None if some object takes fields that it does not name."""
        if not self._schemas or any(_is_open(schema) for schema in self._all_below):
            return None
        return frozenset(name for schema in self._all_below for name in _properties(schema))

    @cached_property
    def _properties(self) -> dict[str, list[Any]]:
        properties: dict[str, list[Any]] = {}
        for schema in self._schemas:
            for name, field in _properties(schema).items():
                properties.setdefault(name, []).append(field)
        return properties

    @cached_property
    def _other_fields(self) -> "Position":
        schemas = [schema for each in self._schemas for schema in _other_field_schemas(each)]
        return Position(self._root, schemas) if schemas else UNDESCRIBED

    @cached_property
    def _all_below(self) -> list[Mapping[str, Any]]:
        found: dict[int, Mapping[str, Any]] = {}
        waiting = list(self._schemas)
        while waiting:
            schema = waiting.pop()
            if id(schema) not in found:
                found[id(schema)] = schema
                inner = [*_properties(schema).values(), *_item_schemas(schema), *_other_field_schemas(schema)]
                waiting += with_branches(self._root, inner)
        return list(found.values())


@dataclass(frozen=True)
class Declarations:
    """`headers` are in lower case."""

    headers: frozenset[str]
    request: Position
    answer: Position
    impersonating: frozenset[tuple[str, str]] = frozenset()
    """The `parameter_key` of each parameter whose description says that it names a user to act as."""
    accept: str = ""
    """The `Accept` that the route's answers need, if any."""
    read_secret_parameters: Callable[[], Iterable[str]] = tuple
    """Put off until a request needs it, since the start reads the declarations of every named tool."""

    @cached_property
    def secret_parameters(self) -> frozenset[str]:
        """The query keys and headers that are marked secret."""
        return frozenset(self.read_secret_parameters())

    @classmethod
    def read(
        cls, root: Mapping[str, Any], operation: Mapping[str, Any], parameters: Iterable[Mapping[str, Any]]
    ) -> "Declarations":
        named = [(str(each.get("name")), each) for each in parameters]
        responses = _mapping(operation.get("responses")).values()
        return cls(
            headers=frozenset(name.lower() for name, each in named if each.get("in") == "header"),
            read_secret_parameters=lambda: (name for name, each in named if _holds_secrets(root, each.get("schema"))),
            request=Position(root, _content_schemas(root, [operation.get("requestBody")])),
            answer=Position(root, _content_schemas(root, responses)),
            impersonating=frozenset(
                parameter_key(str(each.get("in")), name) for name, each in named if is_described_as_impersonating(each)
            ),
        )

    @classmethod
    def of_schemas(cls, request: Mapping[str, Any], answer: Mapping[str, Any] | None) -> "Declarations":
        """Returns the declarations of a tool that is described by two JSON Schemas."""
        return cls(
            headers=frozenset(),
            request=Position(request, [request]),
            answer=Position(answer or {}, [answer]),
        )


def answer_of(root: Mapping[str, Any], operation: Mapping[str, Any]) -> Position:
    """Returns the position of what an operation answers when it succeeds."""
    return Position(root, _content_schemas(root, _successes(operation)))


def answer_types(root: Mapping[str, Any], operation: Mapping[str, Any]) -> list[str]:
    """Returns the media types in which an operation answers when it succeeds."""
    responses = (_mapping(follow_or_keep(root, each)) for each in _successes(operation))
    return [str(media_type) for each in responses for media_type in _mapping(each.get("content"))]


def answer_headers(root: Mapping[str, Any], operation: Mapping[str, Any]) -> list[str]:
    """Returns the names of the headers with which an operation answers when it succeeds."""
    responses = (_mapping(follow_or_keep(root, each)) for each in _successes(operation))
    return [str(name) for each in responses for name in _mapping(each.get("headers"))]


def _successes(operation: Mapping[str, Any]) -> list[Any]:
    responses = _mapping(operation.get("responses"))
    successes = [each for status, each in responses.items() if str(status).startswith("2")]
    return successes or [responses.get("default")]


def with_branches(root: Mapping[str, Any], schemas: Iterable[Any]) -> Iterator[Mapping[str, Any]]:
    """Yields each schema, and all that it refers to or combines. One that cannot be read is skipped."""
    seen: set[int] = set()
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop()
        if not isinstance(schema, Mapping) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield schema
        if isinstance(schema.get("$ref"), str):
            with suppress(Unsupported):
                waiting.append(look_up(root, schema["$ref"]))
        for keyword in _BRANCHES:
            waiting += _list(schema.get(keyword))
        if "discriminator" in schema and "oneOf" not in schema and "anyOf" not in schema:
            union = tagged_union(root, schema)
            members = union.members if union else ()
            waiting += [follow_or_keep(root, member.schema) for member in members if member.schema]


def _marked_secret(root: Mapping[str, Any], schemas: list[Mapping[str, Any]]) -> bool:
    """Whether the schemas mark a value as secret. A list of secrets is a secret too."""
    items = with_branches(root, (item for schema in schemas for item in _item_schemas(schema)))
    return any(each.get("format") == "password" or each.get("writeOnly") is True for each in (*schemas, *items))


def _holds_secrets(root: Mapping[str, Any], field: Any) -> bool:
    """Whether the field is a secret, or is a map whose values are."""
    schemas = list(with_branches(root, [field]))
    values = with_branches(root, (value for schema in schemas for value in _other_field_schemas(schema)))
    return _marked_secret(root, [*schemas, *values])


def _is_open(schema: Mapping[str, Any]) -> bool:
    """Whether the schema takes an object with fields that it does not name."""
    if schema.get("additionalProperties") or schema.get("patternProperties"):
        return True
    described = any(keyword in schema for keyword in ("properties", "$ref", "enum", "const", *_BRANCHES))
    return not described and "object" in str(schema.get("type", "object"))


def _content_schemas(root: Mapping[str, Any], bodies: Iterable[Any]) -> Iterator[Any]:
    for body in bodies:
        with suppress(Unsupported):
            for content in _mapping(follow(root, body).get("content")).values():
                yield _mapping(content).get("schema")


def _properties(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    return _mapping(schema.get("properties"))


def _item_schemas(schema: Mapping[str, Any]) -> list[Any]:
    return [each for each in (schema.get("items"), *_list(schema.get("prefixItems"))) if isinstance(each, Mapping)]


def _other_field_schemas(schema: Mapping[str, Any]) -> list[Any]:
    others = (schema.get("additionalProperties"), *_mapping(schema.get("patternProperties")).values())
    return [each for each in others if isinstance(each, Mapping)]


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


UNDESCRIBED = Position({})
UNDECLARED = Declarations(headers=frozenset(), request=UNDESCRIBED, answer=UNDESCRIBED)
