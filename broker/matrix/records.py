"""Reads objects out of answers and rows. A record holds an object's text and numbers, by the names of its fields."""

import uuid
from typing import Any

from broker.core.request import PLACEHOLDER
from broker.matrix.names import (
    ID_WORDS,
    is_a_log,
    is_id_name,
    is_the_same_noun,
    is_uuid,
    looks_generated,
    method_of,
    noun_of,
    snake,
)
from broker.matrix.rows import Row, RowChange, is_the_same_value, leaves
from broker.matrix.values import stranger_to
from broker.matrix.ways import MatrixCall

_WRAPPERS = ("items", "results", "data")
_PARTS = ("info", "attributes", "metadata", "spec", "properties", "fields", "node")
"""An object may keep some of its own fields under one of these names."""


def items_in(data: Any) -> list[Row]:
    """Returns the objects in the answer of a list, or the one object that is the answer."""
    if isinstance(data, list):
        return [_flat(item) if isinstance(item, dict) else {"id": item} for item in data]
    if not isinstance(data, dict):
        return []
    if not _identity(data) and not any(map(is_id_name, fields_in_parts(data))):
        inner = [name for name, value in data.items() if isinstance(value, list | dict)]
        inner.sort(key=lambda name: (name not in _WRAPPERS, not isinstance(data[name], list)))
        if inner and (len(data) == 1 or inner[0] in _WRAPPERS or isinstance(data[inner[0]], list)):
            return items_in(data[inner[0]])
        for name in inner:
            if isinstance(data[name], dict) and _identity(data[name]):
                return [_flat(data[name])]
    return [_flat(data)]


def with_usual_names(kind: str, record: Row) -> Row:
    """A run's `run_id` and `run_name` are also its `id` and its `name`."""
    own: Row = {}
    for usual in ("id", "name"):
        # The shortest is the least deeply nested.
        fields = sorted((field for field in record if f"_{snake(field)}".endswith(f"_{kind}_{usual}")), key=len)
        if fields and "parent" not in fields[0]:
            own[usual] = record[fields[0]]
    return own | record


def is_one_object(first: Row, second: Row) -> bool:
    return _identity(first) == _identity(second) if _identity(first) else first == second


def is_the_very_same(first: Row, second: Row) -> bool:
    """Two organizations may each have an issue 1, so the objects' other text has to agree too."""
    common = [name for name in first.keys() & second.keys() if name in ("id", "name", "title", "slug", "text", "url")]
    if common:
        return all(first[name] == second[name] for name in common)
    return is_one_object(first, second)


def is_among(item: Row, items: list[Row]) -> bool:
    return any(is_the_very_same(item, other) for other in items)


def own_among(found: dict[str, list[Row]], actor: str) -> list[Row]:
    """Returns what this actor is shown and the stranger is not."""
    strangers = found.get(stranger_to(actor), [])
    return [item for item in found.get(actor, []) if not is_among(item, strangers)]


def is_the_person(row: Row, subject: str) -> bool:
    return any(is_the_same_value(row.get(column), subject) for column in ("id", "uuid", "username", "name", "email"))


def is_a_membership_of(item: Row, account: Row) -> bool:
    """Whether the item has an id of its own, and names this person in another field."""
    known_as = [account[field] for field in ("id", "subject", "username", "email") if field in account]
    for field, value in item.items():
        is_who = noun_of(field) in ("user", "member", "person") or snake(field).endswith(("username", "email"))
        if is_who and "id" in item and any(is_the_same_value(value, each) for each in known_as):
            return True
    return False


def stable_field(item: Row, among: list[Row]) -> Row:
    """Returns one field that tells the item from the others, and that the next run will have too."""
    usual = ("id", "slug", "name", "title", "number")
    for name in sorted(item, key=lambda name: (name not in usual, not name.endswith("_name"))):
        is_unique = sum(other.get(name) == item[name] for other in among) == 1
        if is_unique and not looks_generated(item[name]):
            return {name: item[name]}
    return {}


def stored(row: Row) -> Row:
    """Returns a table's row as an API would write it. SQLite keeps a UUID without its hyphens."""
    record = {}
    for column, value in row.items():
        if isinstance(value, uuid.UUID) or (is_uuid(value) and ID_WORDS.intersection(snake(column).split("_"))):
            value = str(uuid.UUID(str(value)))
        if type(value) in (str, int):
            record[column] = value
    return record


def _identity(record: Row) -> list[Any]:
    names = (*sorted(ID_WORDS), "number", "key", "name", "email", "username", "token")
    return [record[name] for name in names if type(record.get(name)) in (str, int)]


def _flat(item: dict[str, Any]) -> Row:
    """Keeps the text and the numbers. The `id` of a nested `team` becomes `team_id`."""
    nested = {
        f"{name}_{key}": value
        for name, inner in item.items()
        if isinstance(inner, dict)
        for key, value in inner.items()
    }
    return {name: value for name, value in (nested | fields_in_parts(item) | item).items() if type(value) in (str, int)}


def fields_in_parts(item: dict[str, Any]) -> dict[str, Any]:
    return {key: value for name in _PARTS if isinstance(item.get(name), dict) for key, value in item[name].items()}


def record_of(name: str, call: MatrixCall, data: Any, rows: list[RowChange]) -> Row:
    """Joins what is known of a new object: what was sent, its row, and above all the answer."""
    record: Row = {field: value for field, value in leaves(call.body) if isinstance(value, str)}
    inserted = [row for row in rows if row.before is None]
    inserted.sort(key=lambda row: (not is_the_same_noun(snake(row.table), name), is_a_log(row.table)))
    if inserted:
        record |= stored(inserted[0].written)
    if type(data) in (str, int):
        record = {"id": data} | record
    else:
        record |= next(iter(items_in(data)), {})
    if method_of(call.route) == "PUT":
        # The answer may give the name in another form than the path takes.
        placeholder = PLACEHOLDER.findall(call.route)[-1]
        record[placeholder] = call.params[placeholder]
    return with_usual_names(name, record)
