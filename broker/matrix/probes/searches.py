"""Finds the inputs of a search, and text for them that a person's objects really hold."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial

from broker.matrix.actors import OUTSIDER
from broker.matrix.inputs import Input
from broker.matrix.names import is_the_same_noun, nouns_in, outline, snake, words_of
from broker.matrix.probes.judges import does_no_harm, marks_of
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.shown import outermost_lists
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import ObjectReference
from broker.matrix.verbs import vocabulary

_SEARCHES = vocabulary("q query search term text keyword name title contain icontain filter prefix")
_MOST_TERMS = 6
_MOST_TRIED = 12
_ENOUGH_FOUND = 3


@dataclass(frozen=True)
class StrangersSearch:
    """`theirs` is the outsider's own search for text of theirs, and `finds` says whether it finds anything."""

    variant: Variant
    theirs: Attempted
    finds: bool


def search_inputs(study: RouteStudy) -> list[Input]:
    found = []
    for place in study.places if study.is_a_read else ():
        is_text = place.location != "path" and place not in study.references and not study.inputs.choices(place)
        if is_text and _SEARCHES.intersection(words_of(place.name)):
            found.append(place)
    return found


def kinds_listed(study: RouteStudy) -> list[str]:
    """Returns the kinds that the path says are in the reply. In /orgs/{id}/search, the organization is not one."""
    segments = outline(study.route)
    while segments and snake(segments[-1]) in _SEARCHES:
        segments = segments[:-1]
    if segments[-1:] == ("{}",) and segments != outline(study.route):
        return []
    return [kind for kind in study.harness.holdings for noun in nouns_in(segments)[:1] if is_the_same_noun(kind, noun)]


def searches_for(study: RouteStudy, owner: str, most: int = _MOST_TERMS) -> list[Variant]:
    """A search may be code apart from the plain list's, so it is asked for this actor's text."""
    harness = study.harness
    # Every made-up mark has the word `mark` in it, for a search that takes a part of a word.
    terms = {"a common word": "mark"}
    for kind in kinds_listed(study) or harness.holdings:
        record = harness.holdings[kind].get(owner, {})
        made_up = marks_of(harness, [owner], repr(record))
        names = [field for field in ("name", "title", "username") if field in record]
        if names and not marks_of(harness, [owner], str(record[names[0]])):
            terms[f"the {owner}'s {kind}"] = str(ObjectReference(kind, names[0], owner))
        elif made_up:
            named = marks_of(harness, [owner], repr([record[field] for field in names[:1]]))
            terms[f"the {owner}'s {kind}"] = min(named or made_up)
    for mark in harness.expectations.marks.get(owner, ())[:1]:
        if mark not in terms.values():
            terms[f"the {owner}'s mark"] = mark.replace("$", "$$", mark.startswith("$"))
    return [
        Variant(f"{place} for {label}", study.inputs.put(study.own.call, place, term), place)
        for place in search_inputs(study)
        for label, term in list(terms.items())[:most]
    ]


async def strangers_searches(study: RouteStudy) -> list[StrangersSearch]:
    """Only the outsider's own search can tell which of their texts this route looks in."""
    if OUTSIDER not in study.harness.stage.actors:
        return []
    found: list[StrangersSearch] = []
    for variant in searches_for(study, OUTSIDER, _MOST_TRIED):
        earlier = [each for each in found if each.variant.place == variant.place]
        if len(earlier) >= _MOST_TERMS and sum(each.finds for each in earlier) >= _ENOUGH_FOUND:
            continue
        theirs = replace(study.harness.sender.allowed(study.route, OUTSIDER), call=variant.call)
        answer = await study.success(theirs)
        finds = answer is not None and _holds_their_text(study, variant, answer)
        if finds or len(earlier) < _MOST_TERMS:
            found.append(StrangersSearch(variant, theirs, finds))
    return found


def _holds_their_text(study: RouteStudy, variant: Variant, answer: Answer) -> bool:
    assert variant.place, "a search has an input"
    # A reply may repeat what was asked, so where there are lists only they count.
    lists = outermost_lists(answer.data)
    text = repr(lists) if lists else answer.reply.text
    term = str(variant.place.value_in(answer.call))
    return bool(marks_of(study.harness, [OUTSIDER], text)) or (term != "mark" and term in text)


async def searches(study: RouteStudy, usual: Answer, *, presumed: bool) -> AsyncIterator[Probe]:
    """The outsider searches first and nothing is reset, so that a cache which forgets the tenant shows too."""
    judge = partial(does_no_harm, study, usual)
    every = await strangers_searches(study)
    accounted_for = {each.variant.place for each in every if each.finds}
    for search in every:
        label = search.variant.label
        action = f"The {study.own.by} sends the request with {label}"
        probe = Probe("other-value", f"{study.own.by} with {label}", action, study.attempt(search.variant.call), judge)
        probe = replace(probe, presumed=presumed)
        if search.finds:
            attempt = replace(probe.attempt, after=(*study.own.after, replace(search.theirs, after=())))
            yield replace(probe, attempt=attempt, action=f"{action}, just after the outsider has")
            continue
        # A search may leave out its own sender, as one for people does, and so can leak what the outsider's lacks.
        answer = await study.answer_to(probe.attempt)
        is_red = answer is not None and bool(await judge(answer))
        if is_red or probe.name in study.entry.refuses or search.variant.place not in accounted_for:
            accounted_for.add(search.variant.place)
            yield replace(probe, cannot_fail="the outsider's own search finds nothing of theirs by this text")
