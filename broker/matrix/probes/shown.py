"""Compares what two replies show, by their items and their fields. This works on a list that holds no mark."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from broker.matrix.names import is_id_name, is_time_name, looks_generated
from broker.matrix.records import fields_in_parts
from broker.matrix.rows import leaves
from broker.matrix.sender import Answer

HIDES = "hides "
_MADE_UP = re.compile(r"[a-z]+mark\d+")
_MASK = re.compile(r"\*\*|••|redacted|hidden|anonym", re.IGNORECASE)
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
        """`peers` are other people's replies in the same state, in which a field may have another value."""
        shown = _items(answer.data)
        keys = set(map(_key, shown))
        whole: Counter[str] = Counter()
        fields: set[str] = set()
        for other in fuller:
            theirs = _items(other.data)
            whole |= Counter(map(_key, theirs))
            fields |= _filled([item for item in theirs if _key(item) in keys]) - _filled(shown)
            if _are_one_object(other.data, answer.data):
                fields |= _filled(other.data) - _filled(answer.data)
        for peer in peers:
            by_key = {_key(item): item for item in _items(peer.data)}
            pairs = [(item, by_key.get(_key(item), {})) for item in shown if _is_named(item)]
            for mine, peers_own in [(answer.data, peer.data), *pairs]:
                if _are_one_object(mine, peers_own):
                    fields |= _withheld(mine, peers_own)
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


def _is_named(item: Any) -> bool:
    return isinstance(item, dict) and any(name in item for name in _NAMING)


def _are_one_object(first: Any, second: Any) -> bool:
    return isinstance(first, dict) and isinstance(second, dict) and _key(first) == _key(second)


def _withheld(mine: dict[str, Any], theirs: dict[str, Any]) -> set[str]:
    """Returns the fields in which another person is shown more: a flag that is true, a list, or text with no mask."""
    found = set()
    for name, value in theirs.items():
        own = mine.get(name)
        if isinstance(value, dict) and isinstance(own, dict):
            found |= _withheld(own, value)
        is_emptied = (value is True or (isinstance(value, list) and bool(value))) and not own
        if is_emptied or (isinstance(value, str) and _is_masked(own) and not _is_masked(value)):
            found.add(name)
    return found


def _is_masked(value: Any) -> bool:
    return isinstance(value, str) and _MASK.search(value) is not None


def _filled(value: Any) -> set[str]:
    """Returns the names of the fields that have a value, without those in lists that are further down."""
    found: set[str] = set()
    for item in value if isinstance(value, list) else [value]:
        for name, inner in item.items() if isinstance(item, dict) else ():
            if isinstance(inner, dict):
                found |= _filled(inner)
            elif isinstance(inner, str | int | float) and inner != "" and not is_time_name(name):
                found.add(name)
    return found
