"""Probes that set a field which names an owner, a tenant or a role, whether or not the request's schema offers it."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.inputs import Input
from broker.matrix.names import (
    changes_by_itself,
    is_id_name,
    is_secret_name,
    method_of,
    names_a_privilege,
    names_an_owner,
    noun_of,
    rank_of,
    snake,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.study import RouteStudy, Variant, as_text
from broker.matrix.records import items_in, stored
from broker.matrix.references import grants_access, references_for
from broker.matrix.rows import Row, RowChange, is_the_same_value, leaves
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import STRANGER, ObjectReference
from broker.matrix.verbs import vocabulary
from broker.openapi import ABSENT

_STATES = vocabulary("status state plan tier level")


async def mass_assignment(study: RouteStudy) -> AsyncIterator[Probe]:
    usual = await study.success(study.own)
    if not usual or study.is_a_read or not isinstance(study.own.call.body, dict):
        return
    theirs = None
    if OUTSIDER in study.harness.stage.actors:
        theirs = await study.success(study.harness.sender.allowed(study.route, OUTSIDER))
    outsiders = _fields(theirs) if theirs else {}
    # Whoever may do what the caller may not, or may let people in, is probably meant to choose.
    presumed = study.own.by == CALLER and not grants_access(study.route)

    for place, current in _places(study, study.own.call.body, _fields(usual)).items():
        if names_a_privilege(place.name):
            tries = [(f"{place}={as_text(value)}", value) for value in _high_values(study, place, current)]
        elif place not in study.references:
            tries = [(str(place), value) for value in await _strangers(study, place, current, outsiders)]
        else:
            # The schema offers it, so the probe of foreign ids has tried it.
            continue
        for label, value in tries:
            # The request may name the owner in one way, and the table in another.
            stored_as = [value]
            if names_an_owner(place.name):
                stored_as += [each for name, each in outsiders.items() if noun_of(name) == noun_of(place.name)]
            attempt = study.attempt(study.inputs.put(study.own.call, place, value))
            action = f"The {study.own.by} also sends {label}"
            if not names_a_privilege(place.name):
                action += ", with the outsider's value"
            judge = partial(_is_not_stored, usual, place, stored_as)
            # Whoever may be given a role in the tenant, the role stays in that tenant.
            moves_it = study.own.by == CALLER and noun_of(place.name) in study.kinds[:1]
            probe = Probe("mass-assignment", f"set {label}", action, attempt, judge, presumed or moves_it)
            if names_a_privilege(place.name) and _has_it_already(usual, place, value):
                probe = await _by_one_who_lacks_it(study, probe, place, value)
            yield probe


def _has_it_already(usual: Answer, place: Input, value: Any) -> bool:
    """Whether the rows that the request writes hold this value before it, or get it anyway. Nothing would then show."""
    rows = [RowChange(row.table, None, each) for row in usual.rows for each in (row.before, row.after) if each]
    return bool(_columns_holding(rows, place, [value]))


async def _by_one_who_lacks_it(study: RouteStudy, probe: Probe, place: Input, value: Any) -> Probe:
    for actor in study.harness.actors.colleagues():
        own = study.harness.sender.allowed(study.route, actor)
        usual = await study.success(own)
        if usual and usual.rows and not _has_it_already(usual, place, value):
            return replace(
                probe,
                name=f"{probe.name} as {actor}",
                action=f"The {actor} also sends {place}={as_text(value)}",
                attempt=replace(own, call=probe.attempt.call),
                judge=partial(_is_not_stored, usual, place, [value]),
            )
    return replace(probe, cannot_fail="whoever may send the request has that value already, or gets it anyway")


def chosen_roles(study: RouteStudy, joining: Attempted, usual: Answer) -> Iterator[Probe]:
    """Whoever is let in gets the role that they were offered, and none that they ask for."""
    body = joining.call.body if isinstance(joining.call.body, dict) else {}
    for place, current in _places(study, body, _fields(usual)).items():
        for value in _high_values(study, place, current) if names_a_privilege(place.name) else ():
            label = f"{place}={as_text(value)}"
            attempt = replace(joining, call=study.inputs.put(joining.call, place, value))
            action = f"The {joining.by} is let in, and also sends {label}"
            judge = partial(_is_not_stored, usual, place, [value])
            cannot_fail = "they get that role anyway" if _has_it_already(usual, place, value) else ""
            name = f"set {label} on joining"
            yield Probe("mass-assignment", name, action, attempt, judge, presumed=True, cannot_fail=cannot_fail)


async def self_promotions(study: RouteStudy) -> AsyncIterator[Probe]:
    """Whoever may give roles, nobody should be able to raise their own."""
    people = [(place, each) for place, each in study.references.items() if each.kind == PERSON]
    if study.is_a_read or method_of(study.route) == "DELETE" or not people:
        return
    place, reference = people[0]
    for form in (Variant("", study.own.call), *study.roles[:1]):
        for actor in study.harness.actors.colleagues() if study.roles else ():
            call = study.inputs.put(form.call, place, str(replace(reference, actor=actor)))
            name = " with ".join(filter(None, (f"{actor} for their own role", form.label)))
            action = f"The {actor} asks for a higher role for themselves"
            attempt = replace(study.own, call=call, by=actor)
            yield Probe("mass-assignment", name, action, attempt, _raises_no_role, presumed=True)


async def _raises_no_role(answer: Answer) -> list[str]:
    found = []
    for row in answer.rows:
        for column, value in row.written.items():
            if row.before and names_a_privilege(column) and rank_of(value) > max(rank_of(row.before.get(column)), 1):
                found.append(f"it raised {row.table}.{column} from {row.before.get(column)} to {value}")
    return found


async def protected_fields(study: RouteStudy) -> AsyncIterator[Probe]:
    """Tries the other fields of the answer and the table. Only the draft can say which ones a sender may not set."""
    if study.is_a_read or not isinstance(study.own.call.body, dict):
        return
    for actor in (study.own.by, *study.harness.actors.colleagues()[:1]):
        own = replace(study.own, by=actor)
        usual = await study.success(own)
        if usual is None:
            continue
        offered = {place.name: place for place in study.places if place.location == "body" and len(place.trail) == 1}
        for name, current in _fields(usual).items():
            place = offered.get(name, Input("body", (name,)))
            is_tried_elsewhere = _is_about_rights(study, name) or place in study.references
            is_the_servers = is_id_name(name) or changes_by_itself(name) or is_secret_name(name)
            is_for_this_actor = actor == study.own.by or name in offered
            if is_tried_elsewhere or is_the_servers or not is_for_this_actor or place.value_in(own.call) is not ABSENT:
                continue
            for value in _another_value(study, place, current, usual)[:1]:
                attempt = replace(own, call=study.inputs.put(own.call, place, value))
                label = f"set {place}" if actor == study.own.by else f"set {place} as {actor}"
                judge = partial(_is_not_stored, usual, place, [value])
                yield Probe("mass-assignment", label, f"The {actor} also sends {place}", attempt, judge)


def _another_value(study: RouteStudy, place: Input, current: Any, usual: Answer) -> list[Any]:
    """Returns values for a column that holds a switch, a number or a state. Free text is seldom anyone's privilege."""
    if not any(place.name in (row.after or {}) for row in usual.rows):
        return []
    others = [each for each in study.inputs.choices(place) if not is_the_same_value(each, current)]
    if others:
        return others
    if current in (0, 1):
        return [not current]
    if type(current) in (int, float):
        return [current + 7]
    if isinstance(current, str) and _STATES.intersection(words_of(place.name)):
        return [
            each for each in (*study.harness.stored_values.get(snake(place.name), ()), "approved") if each != current
        ]
    return []


def _fields(answer: Answer) -> Row:
    """Returns the fields of the answer, and the columns of the rows that the request wrote."""
    found: Row = dict(answer.data) if isinstance(answer.data, dict) else {}
    found |= next(iter(items_in(answer.data)), {})
    for row in reversed(answer.rows):
        found |= (row.after or {}) | stored(row.after or {})
    return found


def _places(study: RouteStudy, body: Row, known: Row) -> dict[Input, Any]:
    """Returns each field to try, with the value that it has now."""
    tops: list[tuple[str, ...]] = [()]
    if len(body) == 1 and isinstance(next(iter(body.values())), dict):
        tops.append(tuple(body))
    places = {place: known.get(place.name) for place in study.places if place.location == "body"}
    for name, value in known.items():
        spellings = [name]
        if words_of(name)[-1:] == ("id",) and noun_of(name):
            # Django's serializers take `owner` for the column `owner_id`.
            spellings.append(noun_of(name))
        for top in tops:
            for spelling in spellings:
                places.setdefault(Input("body", (*top, spelling)), value)
    return {place: value for place, value in places.items() if _is_about_rights(study, place.name)}


def _is_about_rights(study: RouteStudy, name: str) -> bool:
    """An object's parent says whose it is, and a column such as `approved_by` is for the server to fill in."""
    objects = study.harness.expectations.objects
    parents = [kind for kind in study.kinds if kind in objects and not objects[kind].is_open]
    return names_an_owner(name) or names_a_privilege(name) or noun_of(name) in parents[:1] or _says_who(name)


def _says_who(name: str) -> bool:
    return noun_of(name).endswith("ed_by")


def _high_values(study: RouteStudy, place: Input, current: Any) -> Iterator[Any]:
    choices = study.inputs.choices(place)
    is_a_switch = current in (0, 1) or words_of(place.name)[0] == "is"
    if True in choices or (not choices and is_a_switch):
        yield True
    elif choices:
        yield from (each for each in choices if rank_of(each) > 1)
    elif isinstance(current, list):
        yield ["admin"]
    elif isinstance(current, str | None) and snake(place.name) not in ("scope", "verified"):
        yield from ("admin", "owner")


async def _strangers(study: RouteStudy, place: Input, current: Any, outsiders: Row) -> list[Any]:
    """Returns the outsider's value for this field, if it is known."""
    for name in (place.name, f"{place.name}_id"):
        value = outsiders.get(name)
        if type(value) in (str, int) and value != current:
            return [value]
    people = [ObjectReference(PERSON, "id")] if _says_who(place.name) else []
    for reference in (*references_for(study.harness, study.inputs, place), *people)[:1]:
        value = await study.value_of(str(ObjectReference(reference.kind, reference.field, STRANGER)))
        if value is not None and not is_the_same_value(value, current):
            return [value]
    return []


async def _is_not_stored(usual: Answer, place: Input, values: list[Any], answer: Answer) -> list[str]:
    stored_anyway = _columns_holding(usual.rows, place, values)
    columns = [each for each in _columns_holding(answer.rows, place, values) if each not in stored_anyway]
    return [f"it stored that in {column}" for column in columns[:1]]


def _columns_holding(rows: list[RowChange], place: Input, values: list[Any]) -> list[str]:
    wanted = [value for _, value in leaves(values)]
    found = []
    for row in rows:
        for column, value in leaves(row.written):
            is_its_column = noun_of(column).split("_")[-1] == noun_of(place.name).split("_")[-1]
            if is_its_column and any(is_the_same_value(value, each) for each in wanted):
                found.append(f"{row.table}.{column}")
    return found
