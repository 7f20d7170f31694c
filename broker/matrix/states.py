"""Finds the values that a column such as `status` can hold: in the database, the models or the OpenAPI document."""

import gc
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import CheckConstraint, Column, Enum, Table

from broker.matrix.harness import Harness
from broker.matrix.names import STATES, words_of
from broker.matrix.rows import Row, is_the_same_value


class KnownStates:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness

    def other_than(self, value: str, column: Column[Any], rows: list[Row]) -> list[str]:
        """`rows` are those of the column's table. If nothing lists its values, it guesses two that keep people out."""
        found = self._declared(column) or _checked(column) or self._documented(value, column)
        if not found:
            found = [row[column.name] for row in rows if isinstance(row[column.name], str)]
            is_a_state = STATES.intersection(words_of(column.name))
            found += [spelled_like(value, each) for each in ("pending", "suspended") if is_a_state]
        return [each for each in dict.fromkeys(found) if not is_the_same_value(each, value)]

    def _declared(self, column: Column[Any]) -> list[str]:
        """SQLite keeps no enum, so only the app's own model may have it."""
        own = list(getattr(column.type, "enums", ()))
        return own or self._in_models.get((column.table.name, column.name), [])

    @cached_property
    def _in_models(self) -> dict[tuple[str, str], list[str]]:
        found: dict[tuple[str, str], list[str]] = {}
        # SQLAlchemy has no public list of an app's tables.
        for table in (each for each in gc.get_objects() if type(each) is Table):
            found |= {(table.name, each.name): each.type.enums for each in table.columns if isinstance(each.type, Enum)}
        django = sys.modules.get("django.apps")
        for model in django.apps.get_models() if django and django.apps.ready else ():
            for field in (each for each in model._meta.concrete_fields if each.choices):
                choices = [value for value, _ in field.flatchoices if value and isinstance(value, str)]
                found[model._meta.db_table, field.column] = list(map(str, choices))
        return found

    def _documented(self, value: str, column: Column[Any]) -> list[str]:
        """Of the enums that have this value, it takes the one whose name is most like the column's."""
        words = {*words_of(column.table.name), *words_of(column.name)}
        having = [each for each in self._enums if any(is_the_same_value(member, value) for member in each[1])]
        _, members = max(having, key=lambda each: len(words.intersection(words_of(each[0]))), default=("", []))
        return [spelled_like(value, member) for member in members]

    @cached_property
    def _enums(self) -> list[tuple[str, list[str]]]:
        return list(_enums_in(self._harness.broker.services.product.documents.roots(), ""))


def _checked(column: Column[Any]) -> list[str]:
    """Returns the values in a constraint such as `CHECK (status IN ('open', 'closed'))`."""
    for check in (each for each in column.table.constraints if isinstance(each, CheckConstraint)):
        listed = re.match(rf"\W*{re.escape(column.name)}\b(.*)", str(check.sqltext), re.DOTALL)
        if listed:
            return re.findall(r"'([^']+)'", listed[1])
    return []


def spelled_like(stored: str, member: str) -> str:
    """SQLAlchemy stores an enum's member by its name, which is usually in capitals."""
    return member.upper() if stored.isupper() else member


def _enums_in(node: object, name: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(node, list):
        for item in node:
            yield from _enums_in(item, name)
    elif isinstance(node, Mapping):
        if isinstance(node.get("enum"), list):
            yield name, [member for member in node["enum"] if member and isinstance(member, str)]
        for key, item in node.items():
            yield from _enums_in(item, name if key in ("schema", "items", "anyOf", "allOf", "oneOf") else str(key))
