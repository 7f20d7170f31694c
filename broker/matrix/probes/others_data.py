"""Probes in which the caller reads again after the outsider has made objects of their own."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Any

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.names import VISIBILITY, is_time_name, outline, words_of
from broker.matrix.probes.judges import does_no_harm
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.searches import kinds_listed, search_inputs
from broker.matrix.probes.shown import outermost_lists
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.rows import leaves
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import MARK, STRANGER, mark_of
from broker.matrix.verbs import vocabulary

CASE = "others-data"
_DURATIONS = vocabulary("took elapsed duration latency ms")
_MOST_VALUES = 6
_MOST_SEARCHES = 2
_MOST_FORMS = 8


async def others_data(study: RouteStudy, studies: list[RouteStudy]) -> AsyncIterator[Probe]:
    harness = study.harness
    usual = await study.success(study.own)
    if not usual or not study.is_a_read or study.own.by != CALLER or outline(study.route)[-1:] == ("{}",):
        return
    if await does_no_harm(study, None, usual) or OUTSIDER not in harness.stage.actors:
        return
    async for probe in _figures_that_move(study, studies, usual):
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
            if f"${STRANGER}." in repr(creation.call):
                # It is addressed to the caller, who may well see it.
                continue
            creations.append(creation)
            for other in studies:
                if other.route == kind.create or (other.route.startswith("PATCH ") and other.kinds[-1:] == [name]):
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


async def _is_unmoved(study: RouteStudy, read: Attempted, answer: Answer) -> list[str]:
    before = _figures(await study.harness.sender.recall(read))
    moved = [name for name, figure in _figures(answer).items() if before.get(name) != figure]
    if moved:
        # A figure may move by itself, as an uptime does.
        again = _figures(await study.harness.sender.send(read))
        moved = [name for name in moved if again.get(name) == before.get(name)]
    return [f"`{name}` in the reply changed with it" for name in moved[:1]]


def _figures(answer: Answer) -> dict[str, Any]:
    """Returns the whole numbers in a reply, by the names of their fields."""
    found: dict[str, Any] = {}
    for name, value in leaves(answer.data, "the number"):
        if type(value) is int and not is_time_name(name) and not _DURATIONS.intersection(words_of(name)):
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
                body = _numbered(form.call.body, len(made))
                made.append(Attempted(replace(form.call, body=body), OUTSIDER, OUTSIDER))
        if made:
            action = f"The caller reads again after the outsider has created a {kind} with each {what}"
            attempt = replace(study.own, after=(*study.own.after, *made))
            judge = partial(does_no_harm, study, None)
            yield Probe(CASE, f"a {kind} with each {what}", action, attempt, judge, presumed)


def _numbered(value: Any, number: int) -> Any:
    """Gives each new object a mark of its own, since a name may have to be unique."""
    if isinstance(value, dict):
        return {name: _numbered(item, number) for name, item in value.items()}
    if isinstance(value, list):
        return [_numbered(item, number) for item in value]
    return value.replace(MARK, f"{MARK}00{number}") if isinstance(value, str) else value
