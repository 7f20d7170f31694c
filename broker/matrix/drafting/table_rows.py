"""Drafts a row for an empty table, so that objects which no request can make are tried all the same."""

from datetime import date, datetime, time
from typing import Any
from uuid import UUID

from sqlalchemy import Column, Table

from broker.matrix.actors import CALLER
from broker.matrix.harness import Harness
from broker.matrix.names import is_the_same_noun, names_a_person, noun_of, snake
from broker.matrix.objects import PERSON
from broker.matrix.rows import Row, rows_of
from broker.matrix.scratch import targets_of, type_of
from broker.matrix.values import MARK, NEW_UUID, ObjectReference

_BY_TYPE: dict[type, Any] = {
    bool: False,
    str: MARK,
    datetime: "2001-01-01 00:00:00",
    date: "2001-01-01",
    time: "12:00:00",
    dict: "{}",
    UUID: NEW_UUID,
}
_SHORTEST_TEXT = 20


async def draft_row(harness: Harness, table: Table) -> Row | None:
    """Returns None if the row would be nobody's, or if it needs a link to something of which there is none."""
    row: Row = {}
    for column in table.columns:
        is_counted = column.primary_key and type_of(column) is int and not column.foreign_keys
        is_required = not column.nullable and column.server_default is None and not is_counted
        link = _link_for(harness, column)
        if link:
            row[column.name] = str(link)
        elif targets_of(column) and is_required:
            parent, key = targets_of(column)[0]
            candidates = rows_of((await harness.read()).get(parent))
            if not candidates:
                return None
            row[column.name] = candidates[0][key]
        elif is_required:
            row[column.name] = _value_for(column)
    owners = [harness.expectations.objects[each.kind] for each in map(ObjectReference.of, row.values()) if each]
    return row if any(not kind.shared for kind in owners) else None


def _link_for(harness: Harness, column: Column[Any]) -> ObjectReference | None:
    targets = targets_of(column)
    if not targets and not snake(column.name).endswith("_id"):
        return None
    field = targets[0][1] if targets else "id"
    nouns = [noun_of(column.name), *(snake(table) for table, _ in targets)]
    kinds = [name for noun in nouns for name in harness.holdings if is_the_same_noun(name, noun)]
    if any(map(names_a_person, nouns)):
        kinds.insert(0, PERSON)
    held = [name for name in kinds if field in harness.holdings[name].get(CALLER, {})]
    return ObjectReference(held[0], field) if held else None


def _value_for(column: Column[Any]) -> Any:
    choices = getattr(column.type, "enums", None)
    if choices:
        return choices[0]
    length = getattr(column.type, "length", None)
    if length and length < _SHORTEST_TEXT:
        return "a"
    return _BY_TYPE.get(type_of(column), 1)
