"""Probes of what no list shows to any actor: rows that must stay out of reach, and lists that prove nothing."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Any

from broker.matrix.actors import OUTSIDER
from broker.matrix.harness import Harness
from broker.matrix.names import is_a_log, is_the_same_noun, noun_of, nouns_in, outline, table_called
from broker.matrix.objects import PERSON
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.shown import Hidden, count_items, outermost_lists
from broker.matrix.probes.study import RouteStudy
from broker.matrix.records import items_in
from broker.matrix.results import Gap
from broker.matrix.rows import rows_of
from broker.matrix.sender import Answer, Attempted

CASE = "foreign-id"
_MOST_ROWS = 3


class UnshownRows:
    """A fixture may hold drafts, or things for a group that no actor is in. Only the draft can say that they are."""

    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self._ids: dict[str, list[Any]] = {}

    async def probes(self, study: RouteStudy) -> AsyncIterator[Probe]:
        for name, kind in self._harness.expectations.objects.items():
            label = f"any {name} that nobody is shown"
            if kind.find == study.route and (label in study.entry.refuses or await self._unshown(name)):
                action = f"The {study.own.by} lists them, while the table has a {name} that is in no actor's list"
                yield Probe(CASE, label, action, study.own, hides=partial(self._hidden, name))
        for place, reference in study.references.items():
            for id in (await self._unshown(reference.kind))[:_MOST_ROWS] if reference.field == "id" else ():
                attempt = study.attempt_with(place, id)
                action = f"The {study.own.by} names a {reference.kind} that is in no actor's list, in {place}"
                yield Probe(CASE, f"{place} for {reference.kind} {id}", action, attempt)

        async for probe in self._rows_of_no_kind(study):
            yield probe

    async def _rows_of_no_kind(self, study: RouteStudy) -> AsyncIterator[Probe]:
        """No route may list what an input names, so that only a refusal can tell whose a row is."""
        for place in (each for each in study.places if each not in study.references and each.location != "path"):
            table = table_called(noun_of(place.name), self._harness.clean_columns)
            if table and study.inputs.takes_a_number(place) and await study.success(study.own):
                ids = await self._ids_in(table)
                for id in dict.fromkeys([*ids[:_MOST_ROWS], *ids[-_MOST_ROWS:]]):
                    attempt = study.attempt_with(place, id)
                    action = f"The {study.own.by} names row {id} of {table} in {place}"
                    yield Probe(CASE, f"{place} for row {id}", action, attempt)

    async def _ids_in(self, table: str) -> list[int]:
        await self._harness.reset()
        return [row["id"] for row in rows_of((await self._harness.read()).get(table)) if type(row.get("id")) is int]

    async def _hidden(self, name: str, _answer: Answer) -> Hidden:
        return Hidden(len(await self._unshown(name)))

    async def _unshown(self, name: str) -> list[Any]:
        if name not in self._ids:
            self._ids[name] = await self._look_for(name)
        return self._ids[name]

    async def _look_for(self, name: str) -> list[Any]:
        """Only a counted id is the same in the next run."""
        harness = self._harness
        kind = harness.expectations.objects.get(name)
        table = table_called(name, harness.clean_columns)
        if kind is None or kind.find is None or name == PERSON or table is None:
            return []
        shown = set()
        for actor in harness.actors.people():
            answer = await harness.sender.recall_if_possible(Attempted(harness.template(kind.find), actor, actor))
            shown |= {item.get("id") for item in items_in(answer.data)} if answer and answer.ok else set()
        ids = await self._ids_in(table)
        # If the list has other ids than the table, then it is not a list of that table.
        return [each for each in ids if each not in shown] if shown and shown <= set(ids) else []


async def copies(study: RouteStudy, studies: list[RouteStudy]) -> AsyncIterator[Probe]:
    """A snapshot or a version may keep its copies in the table of the originals, where no write should reach them."""
    in_path = [(place, each) for place, each in study.references.items() if place.location == "path"]
    if study.is_a_read or not in_path or in_path[-1][1].field != "id":
        return
    place, reference = in_path[-1]
    table = table_called(reference.kind, study.harness.clean_columns)
    for other in studies:
        is_about_them = any(is_the_same_noun(noun, reference.kind) for noun in nouns_in(outline(other.route)))
        made = await other.success(other.own) if table and not other.is_a_read and not is_about_them else None
        ids = (
            [(row.after or {}).get("id") for row in made.rows if row.table == table and not row.before] if made else []
        )
        if ids and type(ids[0]) is int:
            after = (*study.own.after, *other.own.after, replace(other.own, after=()))
            attempt = replace(study.own, call=study.inputs.put(study.own.call, place, ids[0]), after=after)
            action = f"The {study.own.by} names a {reference.kind} that {other.route} has made, in {place}"
            yield Probe(CASE, f"{place} for a copy by {other.route}", action, attempt)


async def empty_lists(study: RouteStudy) -> AsyncIterator[Gap]:
    harness = study.harness
    is_a_list = study.own.call.method == "GET" and outline(study.route)[-1:] != ("{}",)
    if not is_a_list or study.entry.public or OUTSIDER not in harness.stage.actors or not harness.expectations.objects:
        return
    usual = await study.success(study.own)
    if usual is None or not outermost_lists(usual.data) or count_items(usual):
        return
    theirs = await study.success(replace(harness.sender.allowed(study.route, OUTSIDER), after=()))
    table = table_called(next(iter(nouns_in(outline(study.route))), ""), harness.clean_columns)
    await harness.reset()
    is_empty = table and not is_a_log(table) and not (await harness.read()).get(table)
    if is_empty and not (theirs and count_items(theirs)):
        sentence = (
            f"The list is empty for everyone, as {table} is, so nothing shows whether it keeps people apart. "
            "Have the fixture make one for the caller and one for the outsider."
        )
        yield Gap(study.route, "own-request", "empty list", sentence)
