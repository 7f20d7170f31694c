"""Says what a request changed and what its reply showed, in words that are the same in every run."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from broker.matrix.names import is_time_name
from broker.matrix.observers import ObservedChange
from broker.matrix.rows import RowChange, row_changes
from broker.matrix.values import mark_of

_MADE_UP_MARK = re.compile(r"([a-z]+)mark\d+")
# Words in snake, kebab or camel case. A random key almost never has this form.
_FIELD_NAME = re.compile(r"[_$@]*(?:[a-z]+|[A-Z]+|[A-Z][a-z]+)(?:[_ -][a-z]+|_[A-Z]+|[A-Z][a-z]+)*(?:I[dD]|URL|_?\d)?")


def evidence_of(actor: str, reply: str, changes: Sequence[ObservedChange]) -> tuple[str, ...]:
    """No value is named, so the result holds no secret and nothing that was generated."""
    return tuple(sorted({*_changed(row_changes(changes)), *_shown(actor, reply)}))


def _changed(rows: list[RowChange]) -> Iterator[str]:
    seen = set()
    for row in rows:
        if row.before is None:
            effects = {f"inserts into {row.table}"}
        elif row.after is None:
            effects = {f"deletes from {row.table}"}
        else:
            effects = {f"updates {row.table}.{_stable(column)}" for column in row.meant}
        # An exact count would move with the fixture, but one row and a whole table are not the same bug.
        for effect in effects:
            yield f"{effect}, more than one row" if effect in seen else effect
        seen |= effects


def _shown(actor: str, reply: str) -> Iterator[str]:
    body = re.sub(r"\AHTTP \d+\n?", "", reply)
    marked: defaultdict[str, set[str]] = defaultdict(set)
    try:
        fields = list(_filled_fields(json.loads(body), ""))
        yield from (f"shows `{path}`" for path, _ in fields if path)
        places = [(f"`{path}`" if path else "the reply", str(value)) for path, value in fields]
    except (ValueError, RecursionError):
        places = list(_marks_in_text(body))
    for place, text in places:
        for mark in _MADE_UP_MARK.finditer(text.lower()):
            if not mark[0].startswith(mark_of(actor)):
                marked[f"shows the {mark[1]}'s text in {place}"].add(mark[0])
    for words, marks in marked.items():
        yield words
        if len(marks) > 1:
            yield f"{words}, of more than one object"


def _filled_fields(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yields each value with its path, such as `items[].name`. A time may be set in one run and not in the next."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if not is_time_name(name):
                yield from _filled_fields(inner, f"{path}.{_stable(name)}".removeprefix("."))
    elif isinstance(value, list):
        for item in value:
            yield from _filled_fields(item, f"{path}[]")
    elif value not in (None, ""):
        yield path, value


def _marks_in_text(text: str) -> Iterator[tuple[str, str]]:
    """Text such as CSV has no names for its fields, so a mark is known by how many come before it on its line."""
    for line in text.lower().splitlines():
        for number, mark in enumerate(_MADE_UP_MARK.finditer(line), start=1):
            yield f"place {number} of a line", mark[0]


def _stable(name: str) -> str:
    """A mapping's key may be an id or a token."""
    return name if _FIELD_NAME.fullmatch(name) else "*"
