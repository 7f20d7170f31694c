"""Probes that name only the sender's own objects: the request itself, its other values, and its searches."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Any

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.names import FOR_WANT_OF_A_RIGHT, is_the_same_noun, is_time_name, nouns_in, outline, words_of
from broker.matrix.probes.judges import does_no_harm, marks_of
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.shown import Hidden, outermost_lists
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.records import is_the_very_same, items_in
from broker.matrix.rows import leaves
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import ObjectReference, stranger_to
from broker.matrix.verbs import vocabulary

_SEARCHES = vocabulary("q query search term text keyword name title contain icontain filter prefix")
_MOST_TERMS = 6


async def own_requests(study: RouteStudy) -> AsyncIterator[Probe]:
    usual = await study.answer_to(study.own)
    if usual is None:
        return
    sender = study.own.by or CALLER
    # Someone who may do what the caller may not could be an operator, who is meant to see every tenant.
    presumed = (sender == CALLER or bool(study.own.call.params)) and not study.is_by_link
    harmless = partial(_keeps_to_its_own, study)
    yield Probe("own-request", sender, f"The {sender} sends the route's own request", study.own, harmless, presumed)

    if OUTSIDER in study.harness.stage.actors and (study.kinds or not study.own.call.params):
        theirs = study.harness.sender.allowed(study.route, OUTSIDER)
        # If the caller's request is at fault, this one would only say so again.
        if await study.answer_to(theirs) and not await harmless(usual):
            action = "The outsider sends the request for objects of their own"
            yield Probe("own-request", f"{OUTSIDER} for {OUTSIDER}", action, theirs, harmless, presumed)

    judge = partial(does_no_harm, study, usual)
    for variant in (*study.variants(), *study.further_fields, *searches_for(study, OUTSIDER)):
        if variant.label:
            name = f"{sender} with {variant.label}"
            action = f"The {sender} sends the request with {variant.label}"
            yield Probe("other-value", name, action, study.attempt(variant.call), judge, presumed)
    # A colleague who may send the request may still be refused one of its fields or values.
    for actor in study.harness.actors.colleagues():
        answer = await study.answer_to(replace(study.own, by=actor))
        if actor == sender or answer is None or answer.reply.verdict in FOR_WANT_OF_A_RIGHT:
            continue
        for variant in (*study.variants(), *study.roles, *study.further_fields):
            if variant.label and (study.is_a_read or variant not in study.forms):
                action = f"The {actor} sends the request with {variant.label}"
                attempt = replace(study.own, call=variant.call, by=actor)
                name = f"{actor} with {variant.label}"
                fuller = (study.attempt(variant.call),) if await _shows_more(study, name, variant, usual) else ()
                yield Probe("other-value", name, action, attempt, fuller=fuller)


async def _shows_more(study: RouteStudy, name: str, variant: Variant, usual: Answer) -> bool:
    """Whether a value such as `all=true` shows the caller more, and so may be meant for their role alone."""
    if not study.is_a_read or not study.is_for_a_draft:
        return study.is_a_read and name in study.entry.refuses
    answer = await study.success(study.attempt(variant.call))
    return answer is not None and bool(Hidden.by(usual, [answer]))


async def _keeps_to_its_own(study: RouteStudy, answer: Answer) -> list[str]:
    """An object that was found has no made-up mark, so a list is also searched for the object itself."""
    harness = study.harness
    problems = await does_no_harm(study, None, answer)
    stranger = stranger_to(answer.call.actor)
    for name, kind in harness.expectations.objects.items():
        held = harness.holdings[name]
        if problems or kind.find != study.route or kind.is_open or not held.keys() >= {CALLER, OUTSIDER}:
            continue
        is_listed = any(is_the_very_same(held[stranger], item) for item in items_in(answer.data))
        if is_listed and not study.kinds and not is_the_very_same(held[CALLER], held[OUTSIDER]):
            problems.append(f"the reply lists the {stranger}'s {name}")
    return problems


def searches_for(study: RouteStudy, owner: str) -> list[Variant]:
    """A search may be code apart from the plain list's, so it is asked for this actor's text."""
    harness = study.harness
    if not study.is_a_read:
        return []
    # Every made-up mark has the word `mark` in it, for a search that takes a part of a word.
    terms = {"a common word": "mark"}
    for kind in _kinds_listed(study) or harness.holdings:
        record = harness.holdings[kind].get(owner, {})
        made_up = marks_of(harness, [owner], repr(record))
        names = [field for field in ("name", "title", "username") if field in record]
        if names and not marks_of(harness, [owner], str(record[names[0]])):
            terms[f"the {owner}'s {kind}"] = str(ObjectReference(kind, names[0], owner))
        elif made_up:
            terms[f"the {owner}'s {kind}"] = min(made_up)
    for mark in harness.expectations.marks.get(owner, ())[:1]:
        terms[f"the {owner}'s mark"] = mark.replace("$", "$$", mark.startswith("$"))
    found = []
    for place in study.places:
        is_text = place.location != "path" and place not in study.references and not study.inputs.choices(place)
        if is_text and _SEARCHES.intersection(words_of(place.name)):
            for label, term in list(terms.items())[:_MOST_TERMS]:
                found.append(Variant(f"{place} for {label}", study.inputs.put(study.own.call, place, term), place))
    return found


def _kinds_listed(study: RouteStudy) -> list[str]:
    nouns = [noun for noun in nouns_in(outline(study.route)) if noun not in _SEARCHES][:1]
    return [kind for kind in study.harness.holdings if any(is_the_same_noun(kind, noun) for noun in nouns)]


async def others_data(study: RouteStudy, studies: list[RouteStudy]) -> AsyncIterator[Probe]:
    """A total or a list of tags holds no mark, and can still give away what other tenants have."""
    harness = study.harness
    usual = await study.success(study.own)
    if not usual or not study.is_a_read or study.own.by != CALLER or outline(study.route)[-1:] == ("{}",):
        return
    if not _figures(usual) or await does_no_harm(study, None, usual) or OUTSIDER not in harness.stage.actors:
        return
    creations = []
    changes = []
    for name in _kinds_listed(study) or harness.holdings:
        kind = harness.expectations.objects.get(name)
        if kind and kind.create and not kind.is_open and OUTSIDER in harness.holdings[name]:
            creations.append(replace(harness.sender.allowed(kind.create, OUTSIDER), after=()))
            for other in studies:
                if other.route == kind.create or (other.route.startswith("PATCH ") and other.kinds[-1:] == [name]):
                    changes += other.values[:_MOST_TERMS]

    async def is_unmoved(answer: Answer) -> list[str]:
        moved = [name for name, figure in _figures(answer).items() if _figures(usual).get(name, figure) != figure]
        if moved:
            # A figure may move by itself, as an uptime does.
            again = _figures(await harness.sender.send(study.own))
            moved = [name for name in moved if again.get(name) == _figures(usual)[name]]
        return [f"`{name}` in the reply changed with it" for name in moved[:1]]

    if creations:
        attempt = replace(study.own, after=(*study.own.after, *creations))
        action = "The caller reads again after the outsider has created objects of their own"
        yield Probe("others-data", "figures", action, attempt, is_unmoved, presumed=True)
    # Only the draft can judge these, since a value such as `public` is meant to show.
    for change in changes if not outermost_lists(usual.data) else ():
        attempt = replace(study.own, after=(*study.own.after, Attempted(change.call, OUTSIDER, OUTSIDER)))
        what = f"{change.call.route} with {change.label}"
        action = f"The caller reads again after the outsider has sent {what}"
        yield Probe("others-data", f"figures after {what}", action, attempt, is_unmoved)


def _figures(answer: Answer) -> dict[str, Any]:
    """Returns the whole numbers in a reply, by the names of their fields."""
    found: dict[str, Any] = {}
    for name, value in leaves(answer.data, "the number"):
        if type(value) is int and not is_time_name(name):
            found.setdefault(name, []).append(value)
    if isinstance(answer.data, list):
        found["the length of the list"] = len(answer.data)
    return found
