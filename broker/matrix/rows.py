"""Reads an observer's change as rows that were inserted, updated or deleted."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from broker.matrix.names import changes_by_itself, is_uuid
from broker.matrix.observers import ObservedChange

Row = dict[str, Any]


@dataclass(frozen=True)
class RowChange:
    """An insert has no `before`, and a delete has no `after`."""

    table: str
    before: Row | None
    after: Row | None

    @property
    def written(self) -> Row:
        """The columns that have a new value."""
        before = self.before or {}
        return {
            name: value for name, value in (self.after or {}).items() if name not in before or before[name] != value
        }

    @property
    def meant(self) -> Row:
        """The same, without timestamps and counters."""
        return {name: value for name, value in self.written.items() if not changes_by_itself(name)}


def row_changes(changes: Iterable[ObservedChange]) -> list[RowChange]:
    found = []
    for change in changes:
        added = [as_row(json.loads(text)) for text in change.added]
        for text in change.removed:
            before = as_row(json.loads(text))
            after = next((row for row in added if _is_the_same_row(before, row)), None)
            if after is not None:
                added.remove(after)
            found.append(RowChange(change.name, before, after))
        found += [RowChange(change.name, None, row) for row in added]
    return found


def as_row(item: Any) -> Row:
    """A dict in memory is observed as one `{key: value}` for each entry, and the key is then the row's id."""
    if not isinstance(item, dict):
        return {"value": item}
    if len(item) == 1:
        ((key, value),) = item.items()
        if isinstance(value, dict):
            return {"id": key, **value}
    return item


def rows_of(observed: Any) -> list[Row]:
    if isinstance(observed, dict):
        return [as_row({key: value}) for key, value in observed.items()]
    if isinstance(observed, list):
        return [as_row(item) for item in observed]
    return []


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each scalar at any depth, with the name of the field that holds it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, str(key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, name)
    else:
        yield name, value


def is_the_same_value(first: Any, second: Any) -> bool:
    """A database may keep a boolean as a number, a UUID without its hyphens, and an enum's member in capitals."""
    return _comparable(first) == _comparable(second)


def _comparable(value: Any) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if is_uuid(value):
        value = value.replace("-", "")
    return str(value).lower()


def _is_the_same_row(before: Row, after: Row) -> bool:
    """Observers give no primary keys, so without an `id` a row is known by keeping half of its columns."""
    if "id" in before:
        return bool(before["id"] == after.get("id"))
    kept = sum(after.get(name) == value for name, value in before.items())
    return 2 * kept >= len(before)
