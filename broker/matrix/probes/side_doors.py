"""Learns from the observers what each guarded route does, and looks for an open route that can do the same."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from broker.matrix.names import (
    SIGNING_IN,
    is_id_name,
    is_secret_name,
    is_the_same_noun,
    method_of,
    names_a_privilege,
    nouns_in,
    outline,
    snake,
    words_of,
)
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.rows import RowChange, is_the_same_value, leaves
from broker.matrix.sender import Answer
from broker.matrix.ways import REST


@dataclass(frozen=True, order=True)
class Deed:
    """One thing that a request does to a table. A `value` of "" stands for any."""

    table: str
    verb: Literal["adds to", "deletes from", "sets"]
    column: str = ""
    value: str = ""

    def __str__(self) -> str:
        if self.verb != "sets":
            return f"{self.verb} {self.table}"
        return f"sets {self.table}.{self.column} {'to ' + self.value if self.value else ''}".rstrip()


@dataclass(frozen=True)
class GuardedRoute:
    """`deeds` are what the route is for, and `all_deeds` include what follows from that."""

    route: str
    guard: str
    deeds: frozenset[Deed]
    all_deeds: frozenset[Deed]

    def is_done_by(self, answer: Answer) -> bool:
        done = deeds_of(answer)
        if any(deed.verb == "adds to" for deed in self.deeds) and not _is_outside(self.deeds, answer):
            # A new project comes with its first membership, and yet that is no way to add a member.
            return self.deeds <= done and all(deed in self.all_deeds for deed in done if deed.verb == "adds to")
        return self.deeds <= done


async def guarded_routes(studies: list[RouteStudy]) -> list[GuardedRoute]:
    found = []
    for study in studies:
        entry = study.entry
        if study.is_a_read or not (entry.approval or entry.closed):
            continue
        answer = await study.success(study.own)
        if answer is None:
            continue
        for form in study.forms[1:]:
            # A bulk route that can delete is guarded for that, and not for its harmless actions.
            other = await study.success(study.attempt(form.call))
            if other and any(deed.verb == "deletes from" for deed in deeds_of(other) - deeds_of(answer)):
                answer = other
        deeds = _what_it_is_for(study, answer)
        guard = "needs an approval" if entry.approval else "is closed to assistants"
        if deeds:
            found.append(GuardedRoute(study.route, guard, deeds, deeds_of(answer)))
    return found


async def side_doors(study: RouteStudy, guarded: list[GuardedRoute]) -> AsyncIterator[Probe]:
    if study.is_a_read or study.entry.closed or not guarded or not await study.success(study.own):
        return
    # An approval makes up for another route's approval, and for nothing else.
    others = [each for each in guarded if each.route != study.route and not study.entry.approval]
    suspects: dict[str, list[tuple[GuardedRoute, Variant]]] = {}
    for variant in study.variants():
        answer = await study.answer_to(study.attempt(variant.call))
        for each in others:
            if answer and each.is_done_by(answer):
                suspects.setdefault(each.route, []).append((each, variant))
    for found in suspects.values():
        # The gate may refuse one variant and let the next through, so each is tried until one gets through.
        for each, variant in found:
            attempt = replace(study.attempt(variant.call), way=REST)
            if await _does_the_same([each], await study.harness.sender.recall(attempt)):
                break
        action = " with ".join(filter(None, ("An assistant sends the request", variant.label)))
        yield Probe("side-door", each.route, action, attempt, partial(_does_the_same, [each]), presumed=True)
    if others and not suspects:
        attempt = replace(study.own, way=REST)
        yield Probe(
            "side-door", "any", "An assistant sends the request", attempt, partial(_does_the_same, others), True
        )


async def _does_the_same(guarded: list[GuardedRoute], answer: Answer) -> list[str]:
    return [
        f"it {' and '.join(map(str, sorted(each.deeds)))}, as does {each.route}, which {each.guard}"
        for each in guarded
        if each.is_done_by(answer)
    ]


def deeds_of(answer: Answer) -> frozenset[Deed]:
    found = set()
    for row in answer.rows:
        if row.before is None:
            found.add(Deed(row.table, "adds to"))
        elif row.after is None or _is_a_soft_delete(row):
            found.add(Deed(row.table, "deletes from"))
        else:
            for column, value in row.meant.items():
                found |= {Deed(row.table, "sets", column), Deed(row.table, "sets", column, json.dumps(value))}
    return frozenset(found)


def _is_a_soft_delete(row: RowChange) -> bool:
    for column, value in row.written.items():
        is_not_yet = bool({"pending", "requested", "next", "previous"}.intersection(words_of(column)))
        if (
            value
            and not is_not_yet
            and {"deleted", "trashed", "removed"}.intersection((*words_of(column), str(value).lower()))
        ):
            return True
    return False


def _what_it_is_for(study: RouteStudy, answer: Answer) -> frozenset[Deed]:
    sent = [value for _, value in leaves(answer.call.body)]
    deeds = set()
    for deed in deeds_of(answer):
        if deed.verb != "sets":
            deeds.add(deed)
            continue
        was_sent = deed.value and any(is_the_same_value(json.loads(deed.value), each) for each in sent)
        is_sensitive = names_a_privilege(deed.column) or is_secret_name(deed.column)
        if is_sensitive and not deed.value:
            deeds.add(deed)
        elif was_sent and study.entry.approval:
            deeds.add(replace(deed, value=""))
        elif deed.value and not was_sent and not is_sensitive:
            # The route exists to set this one value, as POST /posts/{id}/publish does.
            deeds.add(deed)
    if study.entry.closed == "unlisted_route":
        # Most routes are unlisted only because nobody has needed them, so only one that destroys counts as guarded.
        deeds = {deed for deed in deeds if deed.verb == "deletes from" and method_of(study.route) == "DELETE"}
    nouns = nouns_in(outline(study.route))
    if SIGNING_IN.intersection(nouns[:1]):
        deeds = {deed for deed in deeds if deed.verb == "adds to" or is_secret_name(deed.column)}
    outside = {deed for deed in deeds if _is_outside(frozenset([deed]), answer)}
    for noun in nouns:
        main = {deed for deed in deeds if is_the_same_noun(snake(deed.table), noun)}
        # A merge closes a ticket, but it is for moving that ticket's comments.
        moves = {
            replace(each, value="")
            for each in deeds_of(answer) - main
            if each.verb == "sets" and is_id_name(each.column)
        }
        if any(deed.verb == "sets" for deed in main):
            main |= {each for each in moves if all(each.table != deed.table for deed in main)}
        if main or outside:
            return frozenset(outside or main)
    return frozenset(deeds)


def _is_outside(deeds: frozenset[Deed], answer: Answer) -> bool:
    """Whether these are done to something that is not a table, such as a mailbox."""
    return all(deed.table in answer.outside for deed in deeds)
