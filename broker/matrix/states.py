"""Finds the values that a column such as `status` can hold, in the database and in the app's OpenAPI document."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import Column

from broker.matrix.harness import Harness
from broker.matrix.names import snake, words_of
from broker.matrix.rows import is_the_same_value


class KnownStates:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness

    def other_than(self, value: str, column: Column[Any]) -> list[str]:
        found = list(getattr(column.type, "enums", ())) or self._documented(value, column)
        stored = self._harness.stored_values.get(snake(column.name), [])
        if not found and value in stored:
            found = [each for each in stored if isinstance(each, str)]
        return [each for each in found if not is_the_same_value(each, value)]

    def _documented(self, value: str, column: Column[Any]) -> list[str]:
        """Of the enums that have this value, it takes the one whose name is most like the column's."""
        words = {*words_of(column.table.name), *words_of(column.name)}
        having = [each for each in self._enums if any(is_the_same_value(member, value) for member in each[1])]
        _, members = max(having, key=lambda each: len(words.intersection(words_of(each[0]))), default=("", []))
        # SQLAlchemy stores an enum's member by its name, which is usually in capitals.
        return [member.upper() if value.isupper() else member for member in members]

    @cached_property
    def _enums(self) -> list[tuple[str, list[str]]]:
        return list(_enums_in(self._harness.broker.services.product.documents.roots(), ""))


def _enums_in(node: object, name: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(node, list):
        for item in node:
            yield from _enums_in(item, name)
    elif isinstance(node, Mapping):
        if isinstance(node.get("enum"), list):
            yield name, [member for member in node["enum"] if member and isinstance(member, str)]
        for key, item in node.items():
            yield from _enums_in(item, name if key in ("schema", "items", "anyOf", "allOf", "oneOf") else str(key))
