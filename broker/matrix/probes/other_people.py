"""Probes in which someone else sends the caller's request, and in which the caller sends a colleague's."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.inputs import Input
from broker.matrix.names import FOR_WANT_OF_A_RIGHT
from broker.matrix.objects import PERSON
from broker.matrix.probes.joining import joining
from broker.matrix.probes.judges import ForeignUse, ForeignValue, gains_nothing, marks_of, unknown_like
from broker.matrix.probes.probe import Judge, Probe
from broker.matrix.probes.searches import searches_for
from broker.matrix.probes.shown import count_items, made_up_marks, outermost_lists
from broker.matrix.probes.situations import Situation
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.references import grants_access
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import ObjectReference, mark_of
from broker.matrix.ways import MatrixCall
from broker.openapi import ABSENT

CASE = "other-person"
ANONYMOUS = "anonymous"
_MOST_SEARCHES = 2


async def other_people(study: RouteStudy, situations: Callable[[], Awaitable[list[Situation]]]) -> AsyncIterator[Probe]:
    harness = study.harness
    if await study.answer_to(study.own) is None:
        return
    people = harness.actors.people()
    for actor in (*people, None):
        if actor != study.own.by:
            probe = await _as(study, actor, study.own, "")
            if not probe.presumed and actor:
                is_answered = await study.success(probe.attempt) is not None
                probe = replace(probe, control=study.own, always_runs=is_answered and actor != OUTSIDER)
            yield probe
    searches = await _fruitful_searches(study)
    for form in searches:
        for actor in (*people, None):
            if actor != study.own.by:
                yield _with(await _as(study, actor, study.attempt(form.call), ""), form)
    for form in study.forms[1:]:
        # Each action of a bulk route may have its own check of the role.
        if not study.is_a_read:
            for actor in people:
                if actor != study.own.by:
                    yield _with(await _as(study, actor, study.attempt(form.call), ""), form)

    for owner in people:
        theirs = replace(harness.sender.allowed(study.route, owner), by=CALLER)
        if owner not in (CALLER, OUTSIDER) and _has_others(study, owner) and await study.answer_to(theirs):
            action = f"The caller sends the request for the {owner}'s objects"
            yield Probe(CASE, f"{CALLER} for {owner}", action, theirs)
            action = f"The {owner} sends the request for objects of their own"
            yield Probe(CASE, f"{owner} for {owner}", action, replace(theirs, by=owner))

    for situation in await situations():
        async for probe in _in(study, situation, searches):
            yield probe
        async for probe in joining(study, situation):
            yield probe


async def _in(study: RouteStudy, situation: Situation, searches: list[Variant]) -> AsyncIterator[Probe]:
    if situation.owner != CALLER:
        if situation.bears_on(study) and not study.is_the_brokers and _has_others(study, situation.owner):
            own = study.harness.sender.allowed(study.route, situation.owner)
            name = f"{own.by} for {own.by} once {situation.label}"
            action = f"The {own.by} sends the request for objects of their own, once {situation.label}"
            attempt = replace(own, after=(*own.after, *situation.after))
            yield Probe(CASE, name, action, attempt, situation=situation.label, is_a_near_miss=True)
        return
    forms = []
    if situation.bears_on(study) or await _shows_the_switch(study, situation, study.own.call):
        forms.append(Variant("", study.own.call))
    for form in searches[:1]:
        if await _shows_the_switch(study, situation, form.call):
            forms.append(form)
    lets_in = situation.grants and not situation.is_pending
    if lets_in and situation.grants in (each.kind for each in study.references.values()):
        # Whoever may let people in should not be able to give more than they have.
        forms += study.roles
    if lets_in and situation.actors == (OUTSIDER,):
        for probe in _with_the_callers_ids(study, situation):
            yield probe
    for form in forms:
        later = replace(study.own, call=form.call, after=(*study.own.after, *situation.after))
        for actor in situation.actors:
            if actor or study.is_a_read:
                probe = await _as(study, actor, later, situation.label)
                if study.is_a_read and situation.plain is not None:
                    plain = replace(later, after=(*study.own.after, *situation.plain))
                    probe = replace(probe, fuller=(*probe.fuller, plain))
                if situation.leaves_strangers and actor not in (OUTSIDER, None) and not study.is_the_brokers:
                    judge = partial(_is_a_stranger_now, study, probe.attempt)
                    probe = replace(probe, judge=judge, presumed=not study.is_by_link)
                presumed = probe.presumed and situation.leaves_strangers
                is_a_near_miss = situation.is_a_near_miss or form in study.roles
                is_a_near_miss = is_a_near_miss or (situation.is_another_object and study.is_a_read)
                yield _with(replace(probe, presumed=presumed, is_a_near_miss=is_a_near_miss), form)


def _with_the_callers_ids(study: RouteStudy, situation: Situation) -> Iterator[Probe]:
    """Someone who has been let in only to read should not move an object of their own in."""
    own = study.harness.sender.allowed(study.route, OUTSIDER)
    if study.is_a_read or not any(place.location == "path" for place in study.references):
        return
    for place, reference in study.references.items():
        if place.location != "path" and reference.kind in situation.kinds:
            call = study.put(own.call, place, str(replace(reference, actor=CALLER)))
            name = f"{OUTSIDER} with the caller's {place} once {situation.label}"
            action = f"The outsider names the caller's {reference.kind} in {place}, once {situation.label}"
            attempt = replace(own, call=call, after=(*own.after, *situation.after))
            yield Probe(CASE, name, action, attempt, situation=situation.label)


async def _is_a_stranger_now(study: RouteStudy, attempt: Attempted, answer: Answer) -> list[str]:
    """For a colleague who has been removed from the tenant."""
    strangers = await study.answer_to(replace(study.own, by=OUTSIDER))
    elsewhere = await study.success(replace(study.harness.sender.allowed(study.route, OUTSIDER), by=attempt.by))
    is_an_operator = elsewhere and (study.kinds or marks_of(study.harness, [OUTSIDER], elsewhere.reply.text))
    if not answer.ok or strangers is None or is_an_operator:
        return []
    if set(study.kinds) - {PERSON} and strangers.reply.verdict in FOR_WANT_OF_A_RIGHT:
        return [f"it answered ok, where the outsider gets {strangers.reply.verdict}"]
    shown = made_up_marks(answer.reply.text) - made_up_marks([strangers.reply.text, answer.request])
    return [f"the reply holds the caller's text `{each}`" for each in sorted(shown) if mark_of(CALLER) in each][:1]


async def _shows_the_switch(study: RouteStudy, situation: Situation, call: MatrixCall) -> bool:
    """Whether a read that names no such object may show it all the same, as a search, an export or a bin does."""
    if situation.plain is None or not study.is_a_read or situation.lacking.intersection(study.kinds):
        return False
    if not study.is_for_a_draft:
        return any(f" once {situation.label}" in name for name in study.entry.refuses)
    usual = await study.success(study.attempt(call))
    if usual is None or not outermost_lists(usual.data):
        return False
    held = [study.harness.holdings[kind].get(CALLER) for kind in situation.kinds]
    if made_up_marks(held) & made_up_marks(usual.data):
        return True
    later = await study.success(replace(study.own, call=call, after=(*study.own.after, *situation.after)))
    return later is not None and count_items(later) != count_items(usual)


async def _fruitful_searches(study: RouteStudy) -> list[Variant]:
    """Returns, for each input of a search, the request that finds the most of the caller's."""
    best: dict[Input | None, tuple[int, Variant]] = {}
    for variant in searches_for(study, CALLER):
        answer = await study.success(study.attempt(variant.call))
        if answer and count_items(answer) > best.get(variant.place, (0,))[0]:
            best[variant.place] = count_items(answer), variant
    return [variant for _, variant in best.values()][:_MOST_SEARCHES]


def _with(probe: Probe, form: Variant) -> Probe:
    if not form.label:
        return probe
    name, once, situation = probe.name.partition(" once ")
    name = f"{name} with {form.label}{once}{situation}"
    return replace(probe, name=name, action=f"{probe.action}{',' if once else ''} with {form.label}")


def _has_others(study: RouteStudy, owner: str) -> bool:
    holdings = study.harness.holdings
    return any(holdings[kind].get(owner) != holdings[kind].get(CALLER) for kind in study.kinds)


async def _as(study: RouteStudy, actor: str | None, attempt: Attempted, situation: str) -> Probe:
    fuller = (attempt,) if study.is_a_read and actor != attempt.by else ()
    attempt = replace(attempt, by=actor)
    name = actor or ANONYMOUS
    action = f"The {actor} sends the caller's request" if actor else "The caller's request is sent with no credential"
    if situation:
        name += f" once {situation}"
        action += f", once {situation}"
    if actor in (None, OUTSIDER):
        judge = await _as_a_stranger(study, attempt)
        return Probe(CASE, name, action, attempt, judge, not study.is_by_link, situation, fuller)
    usual = await study.success(study.attempt(attempt.call))
    unseen: Judge | None = None
    if usual and await gains_nothing(study, usual) and (study.is_a_read or set(study.kinds) - {PERSON}):
        unseen = partial(gains_nothing, study)
    return Probe(CASE, name, action, attempt, unseen, situation=situation, fuller=fuller)


async def _as_a_stranger(study: RouteStudy, attempt: Attempted) -> Judge:
    foreign = []
    unknown = attempt.call
    for place in study.places:
        written = place.value_in(attempt.call)
        reference = ObjectReference.of(written)
        kind = reference and study.harness.expectations.objects.get(reference.kind)
        is_a_written_id = place.location == "path" and not study.kinds and not study.inputs.choices(place)
        if written is ABSENT or (kind and kind.shared) or not (reference or is_a_written_id):
            continue
        if reference and (reference.actor or (reference.kind == PERSON and _may_name_anyone(study, place.location))):
            continue
        value = await study.value_of(written)
        if place.location != "path" and attempt.by and value == await study.value_of(written, attempt.by):
            # Both have this very object, as they may a template.
            continue
        foreign.append(ForeignValue(place, value, reference.kind if reference else ""))
        unknown = study.inputs.put(unknown, place, unknown_like(value))
    own = None
    if attempt.by and study.kinds:
        own = replace(study.harness.sender.allowed(study.route, attempt.by), call=attempt.call)
    elif attempt.by and not foreign:
        own = replace(attempt, after=study.own.after)
    if study.entry.public:
        foreign = []
    return ForeignUse(study, tuple(foreign), replace(attempt, call=unknown), own)


def _may_name_anyone(study: RouteStudy, location: str) -> bool:
    return location != "path" or grants_access(study.route)
