"""Gives each actor an object of each kind in matrix.yaml's `objects`, by finding or creating it through the API."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

from sqlalchemy.exc import DataError, IntegrityError

from broker.core.model import did_you_mean
from broker.core.request import PLACEHOLDER
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.expectations import ObjectKind
from broker.matrix.isolation import MatrixError
from broker.matrix.names import method_of
from broker.matrix.records import (
    is_a_membership_of,
    is_one_object,
    is_the_person,
    items_in,
    record_of,
    stored,
    with_usual_names,
)
from broker.matrix.rows import Row, is_the_same_value, rows_of
from broker.matrix.scratch import insert_row
from broker.matrix.sender import Answer, Attempted, Choice
from broker.matrix.values import MARK, NoValue, mark_of, stranger_to

if TYPE_CHECKING:
    from broker.matrix.harness import Harness

PERSON = "person"
"""The kind that is the actor's own account. Its field `subject` is what the broker knows them by."""

_MOST_CREATIONS = 30
_CHOSEN = 9000


class Furnisher:
    """Fills in `harness.holdings`. What it creates stays, and the harness then saves that as the clean state."""

    def __init__(self, harness: "Harness") -> None:
        self._harness = harness
        self._numbers = count(2)

    async def add(self, name: str, kind: ObjectKind) -> None:
        """Adds a kind that a draft has found, and makes its objects a part of the clean state."""
        await self._harness.reset()
        self._harness.expectations.objects[name] = kind
        await self.furnish(name, kind)
        await self._harness.keep()

    async def furnish(self, name: str, kind: ObjectKind) -> None:
        harness = self._harness
        held = harness.holdings[name] = {}
        if kind.memberships:
            for actor in (OUTSIDER, CALLER):
                await self.note_memberships(name, kind, actor)
            return
        # The outsider comes last, so that their number can be one that nobody else has.
        people = sorted(harness.actors.people(), key=lambda actor: (actor == OUTSIDER, actor != CALLER))
        for actor in people:
            with suppress(NoValue):
                record = await self._created(name, kind, actor) or await self._found(name, kind, actor)
                if name == PERSON:
                    record = {**(record or {}), "subject": await harness.actors.subject(actor)}
                if record:
                    held[actor] = with_usual_names(name, record)
        made_by_a_colleague = next((record for actor, record in held.items() if actor != OUTSIDER), None)
        if CALLER not in held and made_by_a_colleague:
            held[CALLER] = made_by_a_colleague

    async def choose(self, choice: Choice) -> None:
        """Changes the holdings until the next reset. The caller lacks whatever cannot be had within the object."""
        holdings = self._harness.holdings
        holdings[choice.kind] = holdings[choice.kind] | {CALLER: choice.record}
        for name in choice.within:
            kind = self._harness.expectations.objects[name]
            holdings[name] = {actor: record for actor, record in holdings[name].items() if actor != CALLER}
            with suppress(NoValue):
                # The mark has to be the same whenever this is done, so that two people's replies can be compared.
                answer = await self.create(kind, CALLER, _CHOSEN) if kind.create else None
                made = [record_of(name, answer.call, answer.data, answer.rows)] if answer and answer.ok else []
                for record in (made or await self.listed(kind, CALLER))[:1]:
                    holdings[name][CALLER] = with_usual_names(name, record)

    async def note_memberships(self, name: str, kind: ObjectKind, lister: str) -> None:
        """Notes the id of each actor's membership that this actor is shown."""
        holdings = self._harness.holdings
        people = dict(holdings.get(PERSON, {}))
        with suppress(NoValue):
            for item in await self.listed(kind, lister) if lister in people else ():
                for actor, account in people.items():
                    if is_a_membership_of(item, account):
                        people[actor] = account | {f"{name}_id": item["id"]}
            holdings[PERSON] = people

    async def create(self, kind: ObjectKind, actor: str, number: int | None = None) -> Answer:
        """Creates one object. Its mark has `number`, or else one of its own."""
        assert kind.create, "the caller has checked that this kind can be created"
        attempt = self._harness.sender.allowed(kind.create, actor)
        call = attempt.call
        if method_of(call.route) == "PUT":
            call = replace(call, params={**call.params, PLACEHOLDER.findall(call.route)[-1]: MARK})
        # Text that anyone may read must not count as the actor's secret.
        mark = mark_of("open" if kind.is_open else actor, number or next(self._numbers))
        return await self._harness.sender.send_now(Attempted(call, actor, actor), mark)

    async def insert(self, kind: ObjectKind, actor: str) -> Row | None:
        """Puts the kind's `row` in its table. Returns None if the database refuses it, as it may a colleague's."""
        harness = self._harness
        table = kind.table or ""
        database = harness.database_with(table)
        for name in kind.row.keys() - database.columns()[table]:
            raise MatrixError(
                f"the table {table} has no column `{name}`{did_you_mean(name, database.columns()[table])}"
            )
        before = rows_of((await harness.read()).get(table))
        row = await harness.filler(actor, mark_of(actor, next(self._numbers))).fill(kind.row)
        with suppress(IntegrityError, DataError):
            insert_row(database, table, row)
        return next((stored(each) for each in rows_of((await harness.read()).get(table)) if each not in before), None)

    async def listed(self, kind: ObjectKind, actor: str) -> list[Row]:
        if kind.find is None:
            return []
        answer = await self._harness.sender.send_now(Attempted(self._harness.template(kind.find), actor, actor))
        return items_in(answer.data) if answer.ok else []

    async def _created(self, name: str, kind: ObjectKind, actor: str) -> Row | None:
        if kind.row:
            return await self.insert(kind, actor)
        if kind.create is None:
            return None
        record = None
        for _ in range(_MOST_CREATIONS):
            answer = await self.create(kind, actor)
            if not answer.ok:
                break
            record = record_of(name, answer.call, answer.data, answer.rows)
            if actor != OUTSIDER or not self._may_be_anothers(name, record):
                break
        return record

    def _may_be_anothers(self, name: str, record: Row) -> bool:
        """Where each organization counts from 1, the outsider's issue 2 would name the caller's issue 2 as well."""
        counted = [
            field for field in record if field in ("id", "number", "iid", "index") and type(record[field]) is int
        ]
        others = self._harness.holdings[name].values()
        return any(
            type(other.get(field)) is int and other[field] >= record[field] for other in others for field in counted
        )

    async def _found(self, name: str, kind: ObjectKind, actor: str) -> Row | None:
        wanted = kind.values.get(actor)
        items = [with_usual_names(name, each) for each in await self.listed(kind, actor)]
        if kind.table:
            items = [stored(row) for row in rows_of((await self._harness.read()).get(kind.table))]
            if name == PERSON:
                subject = await self._harness.actors.subject(actor)
                return next((row for row in items if is_the_person(row, subject)), None)
        for item in items:
            if wanted and all(is_the_same_value(item.get(field), value) for field, value in wanted.items()):
                return item
        if kind.table or not items:
            return wanted
        callers = self._harness.holdings[name].get(CALLER)
        if name != PERSON and actor != OUTSIDER and callers and any(is_one_object(callers, item) for item in items):
            return callers
        theirs: list[Row] = []
        with suppress(NoValue):
            if stranger_to(actor) in self._harness.stage.actors:
                theirs = [with_usual_names(name, each) for each in await self.listed(kind, stranger_to(actor))]
        return next((item for item in items if not any(is_one_object(item, other) for other in theirs)), items[0])
