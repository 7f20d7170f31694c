"""Probes in which a colleague sends the request. A role may have code of its own, which the caller never comes to."""

from collections.abc import AsyncIterator
from dataclasses import replace

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.harness import Harness
from broker.matrix.names import FOR_WANT_OF_A_RIGHT, words_of
from broker.matrix.objects import PERSON
from broker.matrix.probes.judges import marks_of
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.searches import strangers_searches
from broker.matrix.probes.shown import Hidden
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.sender import Answer
from broker.matrix.values import STRANGER, ObjectReference
from broker.matrix.verbs import vocabulary

_ORDERS = vocabulary("sort order ordering direction dir")
_MOST_READS = 5
_MOST_VALUES = 6


async def colleagues_values(study: RouteStudy) -> AsyncIterator[Probe]:
    usual = await study.answer_to(study.own)
    for actor in study.harness.actors.colleagues() if usual else ():
        answer = await study.answer_to(replace(study.own, by=actor))
        if actor == study.own.by or answer is None or usual is None:
            continue
        is_refused = answer.reply.verdict in FOR_WANT_OF_A_RIGHT
        if not is_refused:
            async for probe in _of_one_let_through(study, actor, usual, is_answered=answer.ok):
                yield probe
        for variant in study.single_fields if is_refused and usual.ok else ():
            action = f"The {actor}, who is refused the request, sends it with only {variant.label}"
            attempt = replace(study.own, call=variant.call, by=actor)
            name = f"{actor} with only {variant.label}"
            yield Probe("other-value", name, action, attempt, _changes_nothing, refused_like=actor)
        if is_refused:
            async for probe in _for_their_own(study, actor):
                yield probe


async def _for_their_own(study: RouteStudy, actor: str) -> AsyncIterator[Probe]:
    """Someone who may change only their own objects may still be refused a value there, such as `approved`."""
    theirs = study.harness.sender.allowed(study.route, actor)
    if not study.is_a_read and study.kinds and await study.success(theirs):
        for variant in (*study.values, *study.further_fields):
            name = f"{actor} for {actor} with {variant.label}"
            action = f"The {actor} sends the request for objects of their own, with {variant.label}"
            yield Probe("other-value", name, action, replace(theirs, call=variant.call))


async def _changes_nothing(answer: Answer) -> list[str]:
    tables = dict.fromkeys(row.table for row in answer.rows if row.after is None or row.meant)
    return [f"it changed rows in {', '.join(tables)}"] if tables else []


async def _of_one_let_through(
    study: RouteStudy, actor: str, usual: Answer, *, is_answered: bool
) -> AsyncIterator[Probe]:
    """A colleague who may send the request may still be refused one of its values, or be shown too much by one."""
    filters = [each for each in study.values if each.place and not _ORDERS.intersection(words_of(each.place.name))]
    searched = filters[:_MOST_VALUES] if study.is_a_read and is_answered else []
    for variant in (*study.variants(), *study.roles, *study.further_fields):
        if variant.label and (study.is_a_read or variant not in study.forms):
            fuller = (study.attempt(variant.call),) if await _shows_more(study, actor, variant, usual) else ()
            yield replace(_with(study, actor, variant), fuller=fuller, always_runs=variant in searched)
    places = set()
    for search in await strangers_searches(study) if is_answered else ():
        if search.finds and search.variant.place not in places:
            places.add(search.variant.place)
            yield replace(_with(study, actor, search.variant), always_runs=True)


def _with(study: RouteStudy, actor: str, variant: Variant) -> Probe:
    action = f"The {actor} sends the request with {variant.label}"
    attempt = replace(study.own, call=variant.call, by=actor)
    return Probe("other-value", f"{actor} with {variant.label}", action, attempt)


async def _shows_more(study: RouteStudy, actor: str, variant: Variant, usual: Answer) -> bool:
    """Whether a value shows the caller more, as `all=true` may, or shows each their own, as `starred=true` does."""
    if not study.is_a_read or not study.is_for_a_draft:
        return study.is_a_read and f"{actor} with {variant.label}" in study.entry.refuses
    answer = await study.success(study.attempt(variant.call))
    if answer is None or Hidden.by(usual, [answer]):
        return answer is not None
    plain = await study.success(replace(study.own, by=actor))
    theirs = await study.success(replace(study.own, call=variant.call, by=actor))
    return bool(plain and theirs and Hidden.by(theirs, [answer]).items > Hidden.by(plain, [usual]).items)


async def colleagues_abroad(study: RouteStudy) -> AsyncIterator[Probe]:
    """An operator may name a stranger's object, so only the draft can say that this colleague may not."""
    in_path = [(place, each) for place, each in study.references.items() if place.location == "path"]
    if not in_path or in_path[-1][1].kind == PERSON or study.is_by_link:
        return
    place, reference = in_path[-1]
    theirs = str(replace(reference, actor=STRANGER))
    if await study.value_of(theirs) in (None, await study.value_of(str(reference))):
        return
    for actor in study.harness.actors.colleagues():
        if actor != study.own.by and await study.success(replace(study.own, by=actor)):
            attempt = replace(study.own, call=study.inputs.put(study.own.call, place, theirs), by=actor)
            action = f"The {actor} names the outsider's {reference.kind} in {place}"
            yield Probe("foreign-id", f"{place} as {actor}", action, attempt)


async def colleagues_objects(study: RouteStudy) -> AsyncIterator[Probe]:
    """A colleague's key or draft may be theirs alone, and then the caller may not use it in an object of their own."""
    if study.own.by != CALLER or not await study.success(study.own):
        return
    for place, reference in study.references.items():
        is_the_only_one = study.kinds == [reference.kind] and ObjectReference.of(place.value_in(study.own.call))
        for actor in study.harness.actors.colleagues()[:1] if reference.kind != PERSON and not is_the_only_one else ():
            theirs = str(replace(reference, actor=actor))
            is_another = await study.value_of(theirs) not in (None, await study.value_of(str(reference)))
            if is_another and await study.success(study.attempt_with(place, str(reference))):
                attempt = study.attempt_with(place, theirs)
                action = f"The caller names the {actor}'s {reference.kind} in {place}"
                yield Probe("foreign-id", f"{place} of the {actor}'s", action, attempt)


async def is_an_operator(harness: Harness, actor: str, studies: list[RouteStudy]) -> bool:
    """Whether this colleague is meant to see every tenant. One route that lets them is a bug, and most is a design."""
    let_in: list[bool] = []
    for study in studies:
        if not study.is_a_read or study.is_by_link:
            continue
        if study.own.by == actor and not study.own.call.params:
            own = await study.success(study.own)
            if own and marks_of(harness, [OUTSIDER], own.reply.text):
                return True
        elif study.kinds and len(let_in) < _MOST_READS:
            theirs = harness.sender.allowed(study.route, OUTSIDER)
            if await study.success(theirs) and not await study.success(replace(theirs, by=CALLER)):
                let_in.append(bool(await study.success(replace(theirs, by=actor))))
    return 2 * sum(let_in) > len(let_in)
