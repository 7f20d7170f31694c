"""Finds a router's pattern in an OpenAPI document, and reads no more of it than is asked for."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from broker.core.request import PLACEHOLDER
from broker.openapi.declarations import Declarations, Position, answer_of, answer_types
from broker.openapi.drf import has_drf_ids
from broker.openapi.errors import Unsupported
from broker.openapi.offers import accept_for
from broker.openapi.operation import ApiOperation, Origin
from broker.openapi.reader import OperationReader
from broker.openapi.references import follow, follow_or_keep, places_of
from broker.openapi.servers import prefix_of
from broker.openapi.signature import Signature
from broker.openapi.swagger import OPERATION_KEYS, with_form_fields
from broker.openapi.unions import OpenApiRoot

_SUMMARY_DEPTH = 4


@dataclass(frozen=True, slots=True)
class Summary:
    """The words that describe an operation. `creates` is true if it documents the status 201."""

    operation_id: str = ""
    title: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    creates: bool = False
    parameter_names: tuple[str, ...] = ()
    enum_values: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _DocumentedOperation:
    path: str
    item: Mapping[str, Any]
    operation: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class WrittenOperation:
    """An operation as its document has it, with every media type and answer. Its references point into `root`."""

    root: Mapping[str, Any]
    operation: Mapping[str, Any]
    parameters: list[Mapping[str, Any]]


class OpenApiDocument:
    """An OpenAPI 3.0 or 3.1 document, which must not change while this is in use.

    With `is_validator`, its schemas were written out from the models that the app validates with.
    """

    def __init__(self, openapi: Mapping[str, Any], *, is_validator: bool = False) -> None:
        self._root = OpenApiRoot(openapi)
        self._origin: Origin = "validator" if is_validator else "document"
        self._signatures: dict[tuple[str, str, frozenset[str]], Signature] = {}
        self._summaries: dict[tuple[str, str], Summary] = {}

    def signature(self, method: str, pattern: str, slashes: Collection[str] = ()) -> Signature | None:
        """Returns None if the document lacks the operation. Raises `Unsupported` if it cannot be offered."""
        key = (method, pattern, frozenset(slashes))
        if key not in self._signatures:
            entry = self._find(method, pattern)
            if entry is None:
                return None
            operation = self._read(
                OperationReader(self._root, self._origin, is_drf=self._is_drf), entry, method, pattern, slashes
            )
            self._signatures[key] = Signature.of(operation)
        return self._signatures[key]

    def notes(self, routes: Iterable[str]) -> list[str]:
        """Says which of these routes cannot be offered, and which malformed keywords the others have."""
        notes = []
        ignored: dict[tuple[int, str], str] = {}
        for route in routes:
            method, _, pattern = route.partition(" ")
            entry = self._find(method, pattern)
            if entry is None:
                continue
            reader = OperationReader(self._root, self._origin, is_drf=self._is_drf)
            try:
                self._read(reader, entry, method, pattern, ())
            except Unsupported as reason:
                notes.append(f"{route} cannot be offered: {reason}")
            for schema, keyword in reader.ignored:
                ignored.setdefault((id(schema), keyword), route)
        places = places_of(self._root, {schema_id for schema_id, _ in ignored})
        for (schema_id, keyword), route in ignored.items():
            notes.append(f"`{keyword}` at {places.get(schema_id, route)} is malformed, and is ignored.")
        return notes

    def has(self, method: str, pattern: str) -> bool:
        return self._find(method, pattern) is not None

    def _read(
        self, reader: OperationReader, entry: _DocumentedOperation, method: str, pattern: str, slashes: Collection[str]
    ) -> ApiOperation:
        try:
            body = follow(self._root, entry.operation).get("requestBody")
            operation = reader.operation(method, pattern, slashes, self._parameters(entry, pattern), body)
            answers = tuple(self._answers(operation, entry))
            return replace(operation, accept=self._accept(entry), echoed=_echoed(operation, answers), answers=answers)
        except (AttributeError, TypeError, RecursionError) as error:
            raise Unsupported(f"Its OpenAPI is malformed ({error}); run the document through a validator.") from error

    def _accept(self, entry: _DocumentedOperation) -> str:
        accept = accept_for(answer_types(self._root, entry.operation))
        # Such an app says JSON of every route that does not say otherwise, and does not read the header.
        if self._origin == "validator" and accept == "application/json":
            return ""
        return accept

    def _answers(self, operation: ApiOperation, entry: _DocumentedOperation) -> Iterator[Position]:
        """Yields the object of an update, as its own answer and that of a GET on the same path describe it."""
        if operation.body is None or operation.method not in ("PUT", "PATCH"):
            return
        fields = operation.body.fields
        read = self._find("GET", operation.pattern)
        for each in (entry, read) if read else (entry,):
            answer = answer_of(self._root, each.operation)
            if fields is None:
                yield answer
            else:
                # An answer may wrap the object, as in {"data": {…}}.
                objects = [answer, *map(answer.field, sorted(answer.field_names))]
                yield max(objects, key=lambda position: len(position.field_names & fields.schemas.keys()))

    @cached_property
    def _is_drf(self) -> bool:
        return has_drf_ids(entry.operation.get("operationId") for entry in self._index.values())

    def summary(self, method: str, pattern: str) -> Summary | None:
        entry = self._find(method, pattern)
        if entry is None:
            return None
        # The console asks for the title of each row that it shows.
        if (method, pattern) not in self._summaries:
            self._summaries[method, pattern] = self._summary(entry, pattern)
        return self._summaries[method, pattern]

    def _summary(self, entry: _DocumentedOperation, pattern: str) -> Summary:
        operation = entry.operation
        words: dict[str, dict[str, None]] = {"name": {}, "value": {}}
        # A broken operation is reported by `signature`, and not here.
        with suppress(Unsupported, AttributeError, TypeError):
            for kind, word in self._words(entry, pattern):
                words[kind][word] = None
        return Summary(
            operation_id=str(operation.get("operationId") or ""),
            title=str(operation.get("summary") or entry.item.get("summary") or ""),
            description=str(operation.get("description") or entry.item.get("description") or ""),
            tags=_texts(operation.get("tags")),
            creates="201" in _texts(operation.get("responses")),
            parameter_names=tuple(words["name"]),
            enum_values=tuple(words["value"]),
        )

    def declarations(self, method: str, pattern: str) -> Declarations | None:
        entry = self._find(method, pattern)
        if entry is None:
            return None
        parameters: list[Mapping[str, Any]] = []
        # A broken operation is reported by `signature`, and not here.
        with suppress(Unsupported, TypeError):
            parameters += self._parameters(entry, pattern)
        return replace(Declarations.read(self._root, entry.operation, parameters), accept=self._accept(entry))

    def written(self, method: str, pattern: str) -> WrittenOperation | None:
        """Returns None if the document lacks the operation. Raises `Unsupported` for a parameter that it lacks."""
        entry = self._find(method, pattern)
        if entry is None:
            return None
        return WrittenOperation(self._root, entry.operation, list(self._parameters(entry, pattern)))

    def _find(self, method: str, pattern: str) -> _DocumentedOperation | None:
        method = method.lower()
        return self._index.get((method, pattern)) or self._index.get((method, PLACEHOLDER.sub("{}", pattern)))

    @cached_property
    def _index(self) -> dict[tuple[str, str], _DocumentedOperation]:
        """Each operation by method and path, both with and without the names of its placeholders.

        It is also listed under each server's prefix, unless another operation has that path.
        """
        bare: dict[tuple[str, str], _DocumentedOperation] = {}
        prefixed: dict[tuple[str, str], _DocumentedOperation] = {}
        for method, entry in self._entries():
            servers = entry.operation.get("servers") or entry.item.get("servers") or self._root.get("servers") or ()
            _add_to_index(bare, method, entry.path, entry)
            for prefix in _prefixes(servers):
                _add_to_index(prefixed, method, prefix + entry.path, entry)
        return prefixed | bare

    def _entries(self) -> Iterator[tuple[str, _DocumentedOperation]]:
        for path, source in (self._root.get("paths") or {}).items():
            with suppress(Unsupported):  # A path in a file that was not read counts as undocumented.
                item = follow(self._root, source)
                for method in OPERATION_KEYS:
                    if isinstance(item.get(method), Mapping):
                        operation = with_form_fields(self._root, follow_or_keep(self._root, item[method]))
                        yield method, _DocumentedOperation(path, item, operation)

    def _parameters(self, entry: _DocumentedOperation, pattern: str) -> Iterator[Mapping[str, Any]]:
        """Yields the operation's parameters. Those in the path take the router's names, which rules use too."""
        # The two are paired from the end, because the router's pattern can have placeholders in its prefix.
        documented = reversed(PLACEHOLDER.findall(entry.path))
        names = dict(zip(documented, reversed(PLACEHOLDER.findall(pattern)), strict=False))
        for source in (*(entry.item.get("parameters") or ()), *(entry.operation.get("parameters") or ())):
            parameter = follow(self._root, source)
            if parameter.get("in") != "path":
                yield parameter
            elif parameter.get("name") in names:
                yield {**parameter, "name": names[parameter["name"]]}

    def _words(self, entry: _DocumentedOperation, pattern: str) -> Iterator[tuple[str, str]]:
        for parameter in self._parameters(entry, pattern):
            yield "name", str(parameter.get("name"))
            yield from self._schema_words(parameter.get("schema"), _SUMMARY_DEPTH, fields=False)
        for content in follow(self._root, entry.operation.get("requestBody")).get("content", {}).values():
            yield from self._schema_words(content.get("schema"), _SUMMARY_DEPTH, fields=True)

    def _schema_words(self, source: Any, depth: int, *, fields: bool) -> Iterator[tuple[str, str]]:
        if source is None or not depth:
            return
        schema = follow(self._root, source)
        yield from (("value", value) for value in schema.get("enum", ()) if value and isinstance(value, str))
        if fields:
            for name, field in schema.get("properties", {}).items():
                yield "name", str(name)
                yield from self._schema_words(field, depth - 1, fields=False)
        for part in (schema.get("items"), *schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from self._schema_words(part, depth - 1, fields=fields)


def _echoed(operation: ApiOperation, answers: Iterable[Position]) -> frozenset[str]:
    """Returns the fields that a caller has from reading the object, and that the update does not take."""
    fields = operation.body.fields if operation.body else None
    if fields is None or operation.method not in ("PUT", "PATCH"):
        return frozenset()
    # An update that takes further fields might store any of the answer's.
    if fields.others is not None:
        return fields.read_only
    names = set(fields.read_only)
    for answer in answers:
        # Only a PUT needs the whole object sent back.
        names |= {name for name in answer.field_names if operation.method == "PUT" or not answer.takes(name)}
    return frozenset(names - fields.schemas.keys())


def _add_to_index(
    index: dict[tuple[str, str], _DocumentedOperation], method: str, path: str, entry: _DocumentedOperation
) -> None:
    index[method, path] = entry
    index.setdefault((method, PLACEHOLDER.sub("{}", path)), entry)


def _texts(items: Any) -> tuple[str, ...]:
    return tuple(map(str, items)) if isinstance(items, list | Mapping) else ()


def _prefixes(servers: Any) -> Iterator[str]:
    with suppress(AttributeError, TypeError, ValueError):  # A malformed server has no prefix to find a route by.
        yield from map(prefix_of, servers)
