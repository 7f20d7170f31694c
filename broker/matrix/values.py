"""Replaces each `$name` in a request with what it stands for: a value, a mark, or a field of someone's object."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.observers import call_hook
from broker.matrix.rows import Row
from broker.matrix.ways import MatrixCall

MARK = "${mark}"
NEW_UUID = "$new_uuid"
STRANGER = "stranger"
"""In a reference, this is the outsider. In the outsider's own request, it is the caller."""

Holdings = dict[str, dict[str, Row]]
"""For each kind of object, the one that each actor has."""

_REFERENCE = re.compile(r"\$(?:([\w-]+)\.)?(\w+)\.([\w-]+)")


class NoValue(Exception):
    """Nothing has this `$name`. The message says what is missing."""


@dataclass(frozen=True)
class ObjectReference:
    """Written `$note.id` for the request's owner, and `$outsider.note.id` for another actor."""

    kind: str
    field: str
    actor: str | None = None

    @classmethod
    def of(cls, value: Any) -> "ObjectReference | None":
        found = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
        if found is None:
            return None
        return cls(found[2], found[3], found[1])

    def __str__(self) -> str:
        return "$" + ".".join(filter(None, (self.actor, self.kind, self.field)))


def stranger_to(actor: str | None) -> str:
    return CALLER if actor == OUTSIDER else OUTSIDER


def names_a_stranger(call: MatrixCall) -> bool:
    """What the outsider makes with such a request is addressed to the caller, who may well see it."""
    return f"${STRANGER}." in repr(call)


def mark_of(actor: str, number: int | str = "") -> str:
    """Returns text that tells whose an object is. It has only letters and digits, so that most fields take it."""
    return f"{re.sub('[^a-z]', '', actor.lower())}mark{number}"


class Filler:
    """Fills the requests of one cell, in which `$note.id` is `owner`'s. A function in `known` is called only once."""

    def __init__(self, known: Mapping[str, Any], holdings: Holdings, owner: str, mark: str) -> None:
        self._known = known
        self._holdings = holdings
        self._owner = owner
        self._mark = mark
        self._called: dict[str, Any] = {}

    async def call(self, call: MatrixCall) -> MatrixCall:
        parts = {name: await self.fill(getattr(call, name)) for name in ("params", "query", "headers", "body")}
        return replace(call, **parts)

    async def fill(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: await self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [await self.fill(item) for item in value]
        if not isinstance(value, str):
            return value
        if value.startswith("$$"):
            return value[1:]
        if MARK in value or not value.startswith("$"):
            return value.replace(MARK, self._mark)
        name = value[1:]
        if name in self._known:
            return await self._known_value(name)
        if value == NEW_UUID:
            return str(uuid.uuid5(uuid.NAMESPACE_OID, self._mark))
        reference = ObjectReference.of(value)
        if reference is None or reference.kind not in self._holdings:
            raise NoValue(f"`{value}` is in neither `values`, `objects` nor the fixture's stage.values")
        return self._field(reference)

    async def _known_value(self, name: str) -> Any:
        value = self._known[name]
        if not callable(value):
            return value
        if name not in self._called:
            self._called[name] = await call_hook(value)
        return self._called[name]

    def _field(self, reference: ObjectReference) -> Any:
        actor = reference.actor or self._owner
        if actor == STRANGER:
            actor = stranger_to(self._owner)
        record = self._holdings[reference.kind].get(actor)
        if record is None:
            raise NoValue(f"the {actor} has no {reference.kind}; have the fixture make one")
        if record.get(reference.field) is None:
            raise NoValue(f"the {actor}'s {reference.kind} has no `{reference.field}`")
        return record[reference.field]
