"""Compares what two replies show, by their items and their fields. This works on a list that holds no mark."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from broker.matrix.names import is_id_name, is_time_name, looks_generated
from broker.matrix.records import fields_in_parts
from broker.matrix.rows import leaves
from broker.matrix.sender import Answer

HIDES = "hides "
_MADE_UP = re.compile(r"[a-z]+mark\d+")
_NAMING = ("id", "slug", "name", "title", "number", "username", "email", "filename")


@dataclass(frozen=True)
class Hidden:
    """What a reply lacks of a fuller one: so many of its items, and these of its fields.

    In `refuses` it is written as in `hides 2, email`. It counts what is missing, and not what is there, so that it
    still holds when the fixture is given more data.
    """

    items: int = 0
    fields: frozenset[str] = frozenset()

    @classmethod
    def read(cls, written: str) -> Self:
        words = [word.strip() for word in written.removeprefix(HIDES).split(",")]
        items = sum(int(word) for word in words if word.isdecimal())
        return cls(items, frozenset(word for word in words if not word.isdecimal()))

    @classmethod
    def by(cls, answer: Answer, fuller: list[Answer], peers: Collection[Answer] = ()) -> Self:
        """`peers` are other people's replies in the same state. A flag such as `starred` may be true only in those."""
        shown = _items(answer.data)
        keys = set(map(_key, shown))
        whole: Counter[str] = Counter()
        fields: set[str] = set()
        for other in fuller:
            theirs = _items(other.data)
            whole |= Counter(map(_key, theirs))
            filled = partial(_filled, is_false_empty=any(other is each for each in peers))
            fields |= filled([item for item in theirs if _key(item) in keys]) - filled(shown)
            if isinstance(other.data, dict) and isinstance(answer.data, dict) and _key(other.data) == _key(answer.data):
                fields |= filled(other.data) - filled(answer.data)
        return cls((whole - Counter(map(_key, shown))).total(), frozenset(filter(str.isidentifier, fields)))

    def __bool__(self) -> bool:
        return bool(self.items or self.fields)

    def __str__(self) -> str:
        words = sorted(self.fields)
        if self.items:
            words.insert(0, str(self.items))
        return HIDES + ", ".join(words)

    def problems_with(self, now: "Hidden") -> list[str]:
        """`self` is what matrix.yaml says."""
        problems = [f"the reply has the field `{name}`" for name in sorted(self.fields - now.fields)[:1]]
        if now.items < self.items:
            problems.append(f"the reply leaves out {now.items} of the items")
        return [f"{each}, where matrix.yaml says that it {self}" for each in problems]


def outermost_lists(value: Any) -> list[list[Any]]:
    if isinstance(value, list):
        return [value]
    if isinstance(value, dict):
        return [each for item in value.values() for each in outermost_lists(item)]
    return []


def count_items(answer: Answer) -> int:
    return len(_items(answer.data))


def made_up_marks(value: Any) -> set[str]:
    return set(_MADE_UP.findall(repr(value).lower()))


def is_the_same_item(first: Any, second: Any) -> bool:
    """Only a mark tells, since objects of two kinds may have one id."""
    are_objects = isinstance(first, dict) and isinstance(second, dict)
    return are_objects and _key(first) == _key(second) and bool(made_up_marks(_key(first)))


def _items(data: Any) -> list[Any]:
    return [item for each in outermost_lists(data) for item in each]


def _key(item: Any) -> str:
    """Tells an item from others in a way that holds between two requests, each of which may have made it anew."""
    if not isinstance(item, dict):
        return "" if looks_generated(item) else repr(item)
    fields = fields_in_parts(item) | item
    own = {name: value for name, value in fields.items() if type(value) in (str, int) and not looks_generated(value)}
    named = [own[name] for name in _NAMING if name in own]
    marks = sorted(made_up_marks(own))
    if marks or named:
        return repr(marks[:1] or named[:1])
    texts = [value for name, value in leaves(item) if isinstance(value, str) or is_id_name(name)]
    return repr([each for each in texts if not looks_generated(each)])


def _filled(value: Any, *, is_false_empty: bool) -> set[str]:
    """Returns the names of the fields that have a value, without those in lists that are further down."""
    found: set[str] = set()
    for item in value if isinstance(value, list) else [value]:
        for name, inner in item.items() if isinstance(item, dict) else ():
            if isinstance(inner, dict):
                found |= _filled(inner, is_false_empty=is_false_empty)
            elif inner is False and is_false_empty:
                continue
            elif isinstance(inner, str | int | float) and inner != "" and not is_time_name(name):
                found.add(name)
    return found
