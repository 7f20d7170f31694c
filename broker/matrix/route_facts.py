"""Collects the words in a route's path, names and schemas, from which `broker init` and `check` guess what it does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from broker.openapi import Summary
from broker.openapi.operation import ApiOperation
from broker.openapi.shapes import Schema, Shapes
from broker.product.product import Product
from broker.product.routes import RouteInfo
from broker.tools.ranking.words import ROOT_SEGMENT, words_in

# The value of such a field says what the request is to do.
_ACTION_FIELDS = frozenset(("action", "actions", "op", "operation", "operations", "command", "cmd", "do", "method"))
_FIELD_DEPTH = 3


@dataclass(frozen=True)
class Field:
    """A query parameter or a field of the body. `depth` is 0 at the top, and counts the objects and lists round it."""

    name: str
    depth: int
    forms: list[Schema]

    @property
    def words(self) -> list[str]:
        return self.name.split("_")


class RouteFacts:
    def __init__(self, product: Product, route: RouteInfo) -> None:
        self._product = product
        self.route = route
        self.method = route.method
        self.pattern = route.pattern

    @cached_property
    def summary(self) -> Summary | None:
        return self._product.summary(self.route.name)

    @cached_property
    def segments(self) -> list[list[str]]:
        """The words of each segment of the path. Placeholders and roots such as /api/v1 are left out."""
        literal = [re.sub(r"\{[^}]*\}", " ", segment) for segment in self.pattern.split("/")]
        found = [words_in(segment) for segment in literal if not ROOT_SEGMENT.fullmatch(segment.lower())]
        return [segment for segment in found if segment]

    @cached_property
    def path_words(self) -> list[str]:
        return [word for segment in self.segments for word in segment]

    @cached_property
    def last_words(self) -> list[str]:
        """The words of the path's last segment. There are none if that is only a placeholder."""
        last = self.pattern.rstrip("/").rpartition("/")[2]
        if not self.segments or re.fullmatch(r"\{[^}]*\}", last):
            return []
        return self.segments[-1]

    @cached_property
    def operation_name(self) -> str:
        """The operation id without what a framework has added to it. It is empty if nobody chose one."""
        operation_id = self.summary.operation_id if self.summary else ""
        if operation_id.startswith("_lambda_"):
            return ""
        # FastAPI follows the function's name with the path, from the root of its own app, and a method.
        segments = self.pattern.split("/")
        for start in range(1, len(segments)):
            path = re.sub(r"\W", "_", "/" + "/".join(segments[start:]))
            name, found, method = operation_id.rpartition(path + "_")
            if found and name and method.isalpha():
                return name
        return operation_id

    @cached_property
    def names(self) -> list[list[str]]:
        """The words of the summary and of the operation id, for each that there is."""
        title = self.summary.title if self.summary else ""
        # An id may start with its group, as in `repos/delete`.
        name = re.split(r"[/.:]", self.operation_name)[-1]
        found = [words_in(title), words_in(name)]
        return [each for each in found if each and each != ["lambda"]]

    @cached_property
    def described(self) -> list[str]:
        """The first words of the description, without any HTML."""
        text = self.summary.description[:500] if self.summary else ""
        return words_in(re.sub(r"<[^>]*>", " ", text))

    @cached_property
    def shares_handler(self) -> bool:
        """Whether one handler seems to take most methods on this path, as a proxy does."""
        routes = self._product.table.routes()
        names = [f"{method} {self.pattern}" for method in ("GET", "POST", "PUT", "PATCH", "DELETE")]
        summaries = [self._product.summary(name) for name in names if name in routes]
        return len(summaries) >= 4 and len({each.title if each else "" for each in summaries}) == 1

    @cached_property
    def takes_body(self) -> bool:
        """If nothing describes the route, its method decides."""
        if self._operation is None:
            return self.method in ("POST", "PUT", "PATCH")
        return self._operation.body is not None

    @cached_property
    def takes_list(self) -> bool:
        """Whether the whole body is a list."""
        operation = self._operation
        if operation is None or operation.body is None:
            return False
        return operation.shapes.types(operation.body.schema) - {"null"} == {"array"}

    @cached_property
    def fields(self) -> list[Field]:
        operation = self._operation
        if operation is None:
            names = self.summary.parameter_names if self.summary else ()
            return [Field(_snake(name), 0, []) for name in names if f"{{{name}}}" not in self.pattern]
        query = [each for each in operation.parameters if each.location == "query"]
        fields = [Field(_snake(each.name), 0, operation.shapes.forms(each.schema)) for each in query]
        if operation.body:
            fields += _fields_in(operation.shapes, operation.body.schema)
        return fields

    @cached_property
    def actions(self) -> set[str]:
        """The words of the values that a field such as `action` may take."""
        found: set[str] = set()
        for field in self.fields:
            if field.name in _ACTION_FIELDS:
                for form in field.forms:
                    values = [*form.get("enum", ()), form.get("const")]
                    found.update(word for value in values if isinstance(value, str) for word in words_in(value))
        return found

    @cached_property
    def _operation(self) -> ApiOperation | None:
        signature = self._product.usable_signature(self.route.name)
        return signature.operation if signature else None


def _snake(name: str) -> str:
    return "_".join(words_in(name))


def _fields_in(shapes: Shapes, body: Schema) -> Iterator[Field]:
    """Yields the body's fields level by level. Each schema is read once, since it may refer to itself."""
    level = shapes.forms(body)
    seen: dict[int, Schema] = {}
    for depth in range(_FIELD_DEPTH):
        below: list[Schema] = []
        for form in level:
            for name, schema in [*form.get("properties", {}).items(), (None, form.get("items"))]:
                if not isinstance(schema, dict) or id(schema) in seen:
                    continue
                seen[id(schema)] = schema
                forms = shapes.forms(schema)
                below += forms
                if name is not None and not any(each.get("readOnly") for each in forms):
                    yield Field(_snake(name), depth, forms)
        level = below
