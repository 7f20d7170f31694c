"""Probes that put a stranger's id in each input in turn, and names the inputs in which none could be put."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from broker.core.request import PLACEHOLDER
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.expectations import ObjectKind
from broker.matrix.inputs import ITEM, Input
from broker.matrix.names import (
    ID_WORDS,
    OWNERS,
    TENANTS,
    is_id_name,
    method_of,
    names_an_owner,
    noun_of,
    nouns_in,
    outline,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.probes.judges import ForeignUse, ForeignValue, does_no_harm, unknown_like
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.shown import outermost_lists
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.records import items_in
from broker.matrix.references import fits, grants_access, looks_like_an_id, references_for
from broker.matrix.results import Gap
from broker.matrix.rows import is_the_same_value
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import MARK, STRANGER, ObjectReference
from broker.matrix.ways import MatrixCall
from broker.openapi import ABSENT

CASE = "foreign-id"
_MOST_FIELDS = 5


async def foreign_ids(study: RouteStudy) -> AsyncIterator[Probe | Gap]:
    tried = set()
    for place, reference in study.references.items():
        for form in study.forms:
            if form.label and not study.belongs_in(form, place):
                continue
            async for probe, proves in _probes_of(study, form, place, reference):
                yield probe
                if proves:
                    tried.add(place)
        async for probe in _by_other_fields(study, place, reference):
            yield probe
    # If several placeholders name one object, a foreign value in any of them has tried it.
    kinds = {study.references[place].kind for place in tried if place.location == "path"}
    tried |= {place for place, each in study.references.items() if place.location == "path" and each.kind in kinds}
    for place in (each for each in study.places if each not in study.guessed):
        is_an_id = looks_like_an_id(study.inputs, place) or ObjectReference.of(place.value_in(study.own.call))
        if is_an_id and place not in tried and not await _needs_no_probe(study, place):
            yield Gap(study.route, CASE, str(place), await _why_untried(study, place))


async def _by_other_fields(study: RouteStudy, place: Input, reference: ObjectReference) -> AsyncIterator[Probe]:
    """If the sender's own id is refused too, the input may take a code or a name in place of the id."""
    is_a_guess = place.location != "path" and not ObjectReference.of(place.value_in(study.own.call))
    says_which = words_of(place.name)[-1:] == words_of(reference.field)[-1:]
    if (
        not is_a_guess
        or says_which
        or not await study.success(study.own)
        or await study.success(_with_their_own(study, place))
    ):
        return
    others = [each for each in references_for(study.harness, study.inputs, place) if each.kind == reference.kind]
    # A field such as `team_id` names something else than the object.
    others = [
        each
        for each in others
        if each.field != reference.field and not (is_id_name(each.field) and noun_of(each.field))
    ]
    for other in others[:_MOST_FIELDS]:
        async for probe, _ in _probes_of(study, Variant("", study.own.call), place, other):
            yield replace(probe, name=f"{probe.name} by {other.field}", action=f"{probe.action}, by its {other.field}")


async def undeclared_filters(study: RouteStudy) -> AsyncIterator[Probe]:
    """A list may read a filter that no schema has. It would be named like a field of the items, or like the tenant."""
    usual = await study.success(study.own) if study.own.call.method == "GET" else None
    if usual is None or study.own.by != CALLER or not outermost_lists(usual.data):
        return
    fields = [name for item in items_in(usual.data)[:1] for name in item]
    nouns = dict.fromkeys([*map(noun_of, fields), *TENANTS.intersection(study.harness.holdings), "user", "owner"])
    declared = {noun_of(place.name) for place in study.places if place.location == "query"}
    judge = partial(does_no_harm, study, usual)
    for name in ("q", "search") if not declared else ():
        # Every made-up mark has this word in it.
        call = study.inputs.put(study.own.call, Input("query", (name,)), "mark")
        action = f"The caller searches by query.{name}, which no schema has"
        yield Probe(CASE, f"query.{name}", action, study.attempt(call), judge, presumed=True, is_a_guess=True)
    for noun in (each for each in nouns if each and each not in declared):
        for place in (Input("query", (name,)) for name in (noun, f"{noun}_id")):
            for reference in references_for(study.harness, study.inputs, place)[:1]:
                if not study.harness.expectations.objects.get(reference.kind, ObjectKind()).is_open:
                    call = study.inputs.put(study.own.call, place, str(replace(reference, actor=STRANGER)))
                    action = f"The caller names the outsider's {reference.kind} in {place}, which no schema has"
                    yield Probe(CASE, str(place), action, study.attempt(call), judge, presumed=True, is_a_guess=True)


async def repeated_placeholders(study: RouteStudy) -> AsyncIterator[Probe]:
    """A check may read an id from the query, while the handler reads the one of the same name in the path."""
    in_path = [(place, each) for place, each in study.references.items() if place.location == "path"]
    for place, reference in in_path[:1] if await study.success(study.own) else ():
        again = Input("query", (place.name,))
        async for probe, _ in _probes_of(study, Variant("", study.own.call), place, reference):
            if probe.presumed and probe.judge and again.value_in(probe.attempt.call) is ABSENT:
                plain = await study.answer_to(probe.attempt)
                call = study.inputs.put(probe.attempt.call, again, str(replace(reference, actor=None)))
                # What is let through without the query is reported there.
                if plain and not plain.ok:
                    yield replace(
                        probe,
                        name=f"{probe.name} with their own in {again}",
                        action=f"{probe.action}, and their own in {again}",
                        attempt=replace(probe.attempt, call=call),
                        is_a_guess=True,
                    )


async def _probes_of(
    study: RouteStudy, form: Variant, place: Input, reference: ObjectReference
) -> AsyncIterator[tuple[Probe, bool]]:
    """Yields each probe, and whether a refusal of it would prove anything."""
    if _is_shared(study, reference.kind):
        return
    mine = replace(reference, actor=None)
    theirs = str(replace(reference, actor=STRANGER))
    own = study.attempt(study.put(form.call, place, str(mine)))
    usual = await study.success(own)
    if form.label and not usual:
        return
    # The request may be sound although the sender's own id is refused here, as when a folder is made its own parent.
    is_sound = bool(usual) or (
        _may_refuse_its_own(study, place) and bool(await study.success(study.attempt(form.call)))
    )
    if OUTSIDER not in study.harness.stage.actors:
        senders = [own]
    else:
        reverse = replace(study.harness.sender.allowed(study.route, OUTSIDER), call=own.call)
        if await study.value_of(theirs) is None:
            # The outsider has no such object, so it is they who name the caller's.
            senders = [reverse]
        else:
            senders = [own, reverse] if await _is_in_another_state(study, usual, reverse) else [own]
    for sender in senders:
        how = f" with {form.label}" if form.label else ""
        async for probe, unknown in _by(study, sender, place, reference, how):
            if sender is not senders[0]:
                probe = replace(probe, name=f"{probe.name} as {OUTSIDER}")
            yield probe, is_sound and not await _does_nothing_with_any(study, sender, unknown)


async def _is_in_another_state(study: RouteStudy, usual: Answer | None, theirs: Attempted) -> bool:
    """If the route does nothing with the outsider's object even for them, naming that one could show no fault."""
    if usual is None or study.own.by != CALLER:
        return False
    answer = await study.success(theirs)
    return answer is None or bool(usual.changes and not answer.changes)


async def _by(
    study: RouteStudy, own: Attempted, place: Input, reference: ObjectReference, how: str
) -> AsyncIterator[tuple[Probe, Attempted]]:
    """Yields each probe in which the sender of `own` names the other's object, and its twin that names nothing."""
    theirs = str(replace(reference, actor=STRANGER))
    value = await study.value_of(theirs, own.owner)
    if value is None or value == await study.value_of(str(replace(reference, actor=None)), own.owner):
        return
    presumed = _is_presumed(study, place, reference, own.by) and not await _is_free_text(study, place, reference)
    case = CASE
    if place.location == "body" and names_an_owner(place.name) and not study.is_a_read:
        case = "mass-assignment"
    whose = "caller" if own.owner == OUTSIDER else "outsider"
    for label, write in _spellings(study, own.call, place):
        attempt = replace(own, call=write(theirs))
        if await study.answer_to(attempt) is None:
            return
        unknown = replace(own, call=write(unknown_like(value)))
        judge = ForeignUse(study, (ForeignValue(place, value, reference.kind),), unknown, own)
        name = f"{place}{label}{how}"
        action = f"The {own.by} names the {whose}'s {reference.kind} in {name}"
        yield Probe(case, name, action, attempt, judge, presumed), unknown


async def _does_nothing_with_any(study: RouteStudy, own: Attempted, unknown: Attempted) -> bool:
    """A write that takes an id which names nothing, and does no more with the sender's own, has not looked one up."""
    usual = await study.success(own)
    other = await study.success(unknown) if usual and not study.is_a_read and not usual.changes else None
    return bool(usual and other and not other.changes and usual.data == other.data)


def _spellings(study: RouteStudy, own: MatrixCall, place: Input) -> list[tuple[str, Callable[[Any], MatrixCall]]]:
    """Returns functions that write an id into the request: alone, and in a list also beside the sender's own."""

    def alone(value: Any) -> MatrixCall:
        return study.inputs.put(own, place, value)

    def without_its_twins(value: Any) -> MatrixCall:
        call = alone(value)
        for twin in twins:
            call = study.inputs.put(call, twin, ABSENT)
        return call

    # A route that takes an object by its id or by its name may pass over the one if it is given the other.
    kind = study.references[place].kind
    twins = [each for each, other in study.references.items() if other.kind == kind and each != place]
    twins = [each for each in twins if not each.required and each.value_in(own) is not ABSENT]
    if ITEM not in place.trail:
        return [("", alone), (" alone", without_its_twins)] if twins else [("", alone)]
    end = len(place.trail) - place.trail[::-1].index(ITEM) - 1
    holder = replace(place, trail=place.trail[:end])

    def after_own(value: Any) -> MatrixCall:
        return study.inputs.put(own, holder, holder.value_in(own) + holder.value_in(alone(value)))

    def before_own(value: Any) -> MatrixCall:
        return study.inputs.put(own, holder, holder.value_in(alone(value)) + holder.value_in(own))

    return [("", alone), (" after an own id", after_own), (" before an own id", before_own)]


def _is_presumed(study: RouteStudy, place: Input, reference: ObjectReference, sender: str | None) -> bool:
    """Whether using this stranger's id would be wrong in any product."""
    if study.is_by_link:
        return False
    # An operator may reach every tenant. Even so, one tenant's path should not lead to another's object.
    chooses_the_tenant = place.name in PLACEHOLDER.findall(study.route)[:1] or not study.own.call.params
    if sender not in (CALLER, OUTSIDER) and chooses_the_tenant:
        return False
    if reference.kind != PERSON or noun_of(reference.field) in TENANTS:
        return True
    if grants_access(study.route) and noun_of(place.name) not in OWNERS - {"user"}:
        # A stranger may be let in, also in the place of the member whom the path names. Until then they have no
        # membership here to read, to change or to end.
        is_handed_on = place.location == "body" and outline(study.route)[-1] == "{}"
        return (method_of(study.route) in ("DELETE", "PATCH") and not is_handed_on) or reference.field.endswith("_id")
    if place.location == "path" or noun_of(place.name) in OWNERS:
        return True
    # Where there are no tenants, anyone may be an assignee or a recipient.
    account = study.harness.holdings[PERSON].get(CALLER, {})
    return bool(TENANTS.intersection([*study.harness.holdings, *map(noun_of, account)]))


async def _is_free_text(study: RouteStudy, place: Input, reference: ObjectReference) -> bool:
    """A book's `authors` takes any text. Unlike an `owner`, it does not name the sender when it is left out."""
    if place.location != "body" or ID_WORDS.intersection(words_of(place.name)) or not names_an_owner(place.name):
        return False
    usual = await study.success(study.own)
    stored = [row.after[place.name] for row in usual.rows if row.after and place.name in row.after] if usual else []
    own = study.harness.holdings[reference.kind].get(CALLER, {}).values()
    if not stored or any(is_the_same_value(value, each) for value in stored for each in own):
        return False
    takes_text = fits(study.inputs, place, "text")
    return takes_text and bool(await study.success(study.attempt_with(place, MARK)))


def _is_shared(study: RouteStudy, name: str) -> bool:
    kind = study.harness.expectations.objects.get(name)
    return bool(kind and kind.shared)


def _may_refuse_its_own(study: RouteStudy, place: Input) -> bool:
    kind = study.references[place].kind
    is_created_here = kind in nouns_in(outline(study.route))[:1]
    return kind == PERSON or is_created_here or (place.location != "path" and kind in study.kinds)


async def _needs_no_probe(study: RouteStudy, place: Input) -> bool:
    reference = study.references.get(place)
    if study.entry.public or (reference and _is_shared(study, reference.kind)):
        return True
    is_first = place.location == "path" and [place.name] == PLACEHOLDER.findall(study.route)[:1]
    if is_first and not reference and OUTSIDER in study.harness.stage.actors and await study.success(study.own):
        # The outsider sends the caller's request, which tries this one.
        return True
    shared = study.harness.expectations.cases
    for name in shared | study.entry.cases:
        case = shared.get(name)
        if name in study.entry.cases:
            case = study.entry.cases[name].over(case)
        assert case, "the name came from one of the two"
        is_for_others = case.routes and not any(fnmatchcase(study.route, each) for each in case.routes)
        if name not in study.entry.cases and (is_for_others or study.entry.closed):
            continue
        if name == "foreign-object" and case.skip and (place.location == "path" or name in study.entry.cases):
            return True
        written = MatrixCall(study.route, case.params, case.query, case.headers, case.body)
        is_a_refusal = not case.skip and "approval_invalid" not in case.expect and not name.startswith("changed-")
        if is_a_refusal and (place.value_in(written) is not ABSENT or (is_first and case.by)):
            return True
    return False


async def _why_untried(study: RouteStudy, place: Input) -> str:
    reference = study.references.get(place)
    if OUTSIDER not in study.harness.stage.actors:
        return f"No foreign id was tried in {place}, since the fixture has no actor `outsider`."
    if not await study.success(study.own):
        return f"No foreign id was tried in {place} of a request that succeeds. Give the route such a request."
    if reference is None:
        return (
            f"{place} looks like an id, and no foreign one was tried, since it names no known kind of object. "
            "Add its kind to `objects`, and name that in the route's request."
        )
    mine = await study.value_of(str(replace(reference, actor=None)))
    if mine == await study.value_of(str(replace(reference, actor=STRANGER))):
        return f"No foreign id was tried in {place}, since the caller and the outsider have the same {reference.kind}."
    outcome = (
        "changes nothing there either" if await study.success(_with_their_own(study, place)) else "is refused there too"
    )
    return f"A foreign id in {place} would prove nothing, since the caller's own {reference.kind} {outcome}."


def _with_their_own(study: RouteStudy, place: Input) -> Attempted:
    return study.attempt_with(place, str(replace(study.references[place], actor=None)))
