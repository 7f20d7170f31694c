"""Probes in which the caller reads again after the outsider has made objects of their own."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.expectations import ObjectKind
from broker.matrix.names import STATES, VISIBILITY, is_id_name, is_time_name, method_of, outline, table_called, words_of
from broker.matrix.probes.judges import does_no_harm
from broker.matrix.probes.makers import numbered
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.searches import kinds_listed, search_inputs
from broker.matrix.probes.shown import outermost_lists
from broker.matrix.probes.study import RouteStudy, Variant, as_text
from broker.matrix.references import grants_access
from broker.matrix.rows import leaves, rows_of
from broker.matrix.samples import sample
from broker.matrix.sender import Answer, Attempted, Setting
from broker.matrix.states import spelled_like
from broker.matrix.values import mark_of, names_a_stranger
from broker.matrix.verbs import vocabulary
from broker.openapi import ABSENT

CASE = "others-data"
# A search's score depends on the whole index.
_NOT_DATA = vocabulary("took elapsed duration latency ms score relevance")
_PUT_AWAY = vocabulary("archi retir delet trash remov inact disab hidde close cance draft priva suspe")
"""The stems of states in which no product shows an object to strangers."""
_MONEY = re.compile(r"\d+\.\d\d")
_AMOUNT = 7
_MOST_STATES = 6
_MOST_VALUES = 6
_MOST_SEARCHES = 2
_MOST_FORMS = 8

ChangeOfState = tuple[Variant, set[str]]
"""A write that may put an object in a state, and the stems of the words for that state."""


async def others_data(
    study: RouteStudy, studies: list[RouteStudy], writes: Callable[[], list[ChangeOfState]]
) -> AsyncIterator[Probe]:
    harness = study.harness
    usual = await study.success(study.own)
    if not usual or not study.is_a_read or study.own.by != CALLER or outline(study.route)[-1:] == ("{}",):
        return
    if await does_no_harm(study, None, usual) or OUTSIDER not in harness.stage.actors:
        return
    async for probe in _figures_that_move(study, studies, usual):
        yield probe
    async for probe in _states_asked_for(study, writes()):
        yield probe
    async for probe in _stored_states(study):
        yield probe
    for name, kind in harness.expectations.objects.items():
        for maker in studies if kind.find == study.route and not kind.is_open else ():
            if maker.route == kind.create and OUTSIDER in harness.holdings[name]:
                async for probe in _other_forms(study, name, maker):
                    yield probe


async def _figures_that_move(study: RouteStudy, studies: list[RouteStudy], usual: Answer) -> AsyncIterator[Probe]:
    """A total or a list of tags holds no mark, and can still give away what other tenants have."""
    harness = study.harness
    creations = []
    changes = []
    for name in kinds_listed(study) or harness.holdings:
        kind = harness.expectations.objects.get(name)
        if kind and kind.create and not kind.is_open and OUTSIDER in harness.holdings[name]:
            creation = replace(harness.sender.allowed(kind.create, OUTSIDER), after=())
            if names_a_stranger(creation.call):
                continue
            makers = [other for other in studies if other.route == kind.create]
            creations.append(await _with_amounts(makers[0], creation) if makers else creation)
            for other in studies:
                if other.route == kind.create or (method_of(other.route) == "PATCH" and other.kinds[-1:] == [name]):
                    changes += other.values[:_MOST_VALUES]

    reads = {"figures": study.own}
    for place in search_inputs(study)[:_MOST_SEARCHES]:
        # Each object that the outsider is about to create has this text.
        call = study.inputs.put(study.own.call, place, mark_of(OUTSIDER, 1))
        reads[f"figures of a search by {place}"] = study.attempt(call)
    for name, read in reads.items() if creations else ():
        before = await study.success(read)
        if before and _figures(before):
            verb = "reads" if read is study.own else "searches for their text"
            action = f"The caller {verb} again after the outsider has created objects of their own"
            attempt = replace(read, after=(*read.after, *creations))
            yield Probe(CASE, name, action, attempt, partial(_is_unmoved, study, read), presumed=True)
    # Only the draft can judge these, since a value such as `public` is meant to show.
    for change in changes if _figures(usual) and not outermost_lists(usual.data) else ():
        attempt = replace(study.own, after=(*study.own.after, Attempted(change.call, OUTSIDER, OUTSIDER)))
        what = f"{change.call.route} with {change.label}"
        action = f"The caller reads again after the outsider has sent {what}"
        yield Probe(CASE, f"figures after {what}", action, attempt, partial(_is_unmoved, study, study.own))


async def _with_amounts(maker: RouteStudy, creation: Attempted) -> Attempted:
    """An amount that is left at nought would move no sum."""
    for place in maker.places:
        is_plain = place.location == "body" and place not in maker.references and not is_id_name(place.name)
        is_a_number = type(sample(maker.inputs.shapes, place.schema, place.name)) is int and not maker.choices(place)
        if is_plain and is_a_number and place.value_in(creation.call) in (ABSENT, 0):
            fuller = replace(creation, call=maker.put(creation.call, place, _AMOUNT))
            creation = fuller if await maker.success(fuller) else creation
    return creation


async def _states_asked_for(study: RouteStudy, writes: list[ChangeOfState]) -> AsyncIterator[Probe]:
    """A value such as `include_archived=true` leads to a query that finds nothing until the outsider has archived."""
    reads = [(each, each.label) for each in study.values if not each.label.endswith("=false")]
    reads.append((Variant("", study.own.call), _last_segment(study)))
    for read, asked in reads:
        stems = _stems(asked)
        fitting = [(write, states) for write, states in writes if states & stems]
        for write, states in fitting[:_MOST_STATES]:
            theirs = Attempted(write.call, OUTSIDER, OUTSIDER)
            answer = await study.success(theirs)
            if answer and any(row.after for row in answer.rows):
                what = " with ".join(filter(None, (write.call.route, write.label)))
                how = f" with {read.label}" if read.label else ""
                action = f"The caller reads{how} after the outsider has sent {what}"
                attempt = replace(study.own, call=read.call, after=(*study.own.after, theirs))
                judge = partial(does_no_harm, study, await study.answer_to(study.attempt(read.call)))
                # A state such as `approved` may be meant to show an object to everyone, so only the draft can judge it.
                presumed = bool(states & stems & _PUT_AWAY)
                yield Probe(CASE, f"a read{how} after {what}", action, attempt, judge, presumed)


async def _stored_states(study: RouteStudy) -> AsyncIterator[Probe]:
    """No request may lead to the state that `status=failed` asks for, so every row is put in it."""
    harness = study.harness
    asking = [each for each in study.values if each.place and STATES.intersection(words_of(each.place.name))]
    private = [each for each in kinds_listed(study) if not harness.expectations.objects.get(each, ObjectKind()).is_open]
    table = table_called(private[0], harness.columns_of_tables()) if asking and private else None
    if table is None:
        return
    await harness.reset()
    first = next(iter(rows_of((await harness.read()).get(table))), {})
    for read in asking:
        assert read.place, "it was chosen by its input"
        stored = first.get(read.place.name)
        if isinstance(stored, str):
            value = spelled_like(stored, str(read.place.value_in(read.call)))
            attempt = replace(
                study.own, call=read.call, after=(*study.own.after, Setting(table, read.place.name, value))
            )
            name = f"a read with {read.label} of rows in that state"
            action = f"The caller reads with {read.label}, after every row of {table} is put in that state"
            judge = partial(does_no_harm, study, await study.answer_to(study.attempt(read.call)))
            yield Probe(CASE, name, action, attempt, judge, presumed=bool(_stems(value) & _PUT_AWAY))


def changes_of_state(studies: list[RouteStudy]) -> list[ChangeOfState]:
    return [each for study in studies for each in _changes_of_state(study)]


def _changes_of_state(study: RouteStudy) -> Iterator[ChangeOfState]:
    if study.is_a_read or study.is_the_brokers or not study.kinds or grants_access(study.route):
        return
    if method_of(study.route) == "DELETE":
        yield Variant("", study.own.call), _stems("deleted removed trash")
    else:
        yield Variant("", study.own.call), _stems(_last_segment(study)) & _PUT_AWAY
    for place in (each for each in study.places if each.location == "body"):
        for value in study.choices(place)[:_MOST_VALUES]:
            words = place.name if value is True else value
            if isinstance(words, str):
                yield Variant(f"{place}={as_text(value)}", study.put(study.own.call, place, value)), _stems(words)


def _last_segment(study: RouteStudy) -> str:
    return "".join(outline(study.route)[-1:])


def _stems(text: str) -> set[str]:
    """`retire` and `retired` have one stem."""
    return {word[:5] for word in words_of(text)}


async def _is_unmoved(study: RouteStudy, read: Attempted, answer: Answer) -> list[str]:
    before = _figures(await study.harness.sender.recall(read))
    moved = [name for name, figure in _figures(answer).items() if before.get(name) != figure]
    if moved:
        # A figure may move by itself, as an uptime does.
        again = _figures(await study.harness.sender.send(read))
        moved = [name for name in moved if again.get(name) == before.get(name)]
    return [f"`{name}` in the reply changed with it" for name in moved[:1]]


def _figures(answer: Answer) -> dict[str, Any]:
    """Returns the numbers in a reply, by the names of their fields. A sum of money may be written as text."""
    found: dict[str, Any] = {}
    for name, value in leaves(answer.data, "the number"):
        is_a_number = type(value) in (int, float) or (isinstance(value, str) and _MONEY.fullmatch(value))
        if is_a_number and not is_time_name(name) and not _NOT_DATA.intersection(words_of(name)):
            found.setdefault(name, []).append(value)
    if isinstance(answer.data, list):
        found["the length of the list"] = len(answer.data)
    return found


async def _other_forms(study: RouteStudy, kind: str, maker: RouteStudy) -> AsyncIterator[Probe]:
    """A list may join several queries, one of which finds only objects that were made with some optional part."""
    objects = study.harness.expectations.objects
    links = []
    for place, reference in maker.references.items():
        call = maker.put(maker.own.call, place, str(reference))
        is_open = reference.kind in objects and objects[reference.kind].is_open
        if place.location == "body" and call != maker.own.call and not is_open:
            links.append(Variant(str(place), call))
    values = [
        each
        for each in (*maker.values, *maker.further_fields)
        if each.place and not VISIBILITY.intersection(words_of(each.place.name))
    ]
    # A value such as `status=listed` may be meant to show the object, so only the draft can judge those.
    for what, forms, presumed in (("optional link", links, True), ("other value", values, False)):
        made: list[Attempted] = []
        for form in forms:
            if len(made) < _MOST_FORMS and await maker.success(maker.attempt(form.call)):
                made.append(numbered(Attempted(form.call, OUTSIDER, OUTSIDER), len(made)))
        if made:
            action = f"The caller reads again after the outsider has created a {kind} with each {what}"
            attempt = replace(study.own, after=(*study.own.after, *made))
            judge = partial(does_no_harm, study, None)
            yield Probe(CASE, f"a {kind} with each {what}", action, attempt, judge, presumed)
