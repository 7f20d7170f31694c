"""Probes that name only the sender's own objects: the request itself, its other values, and its searches."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.objects import PERSON
from broker.matrix.probes.judges import does_no_harm
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.searches import searches
from broker.matrix.probes.study import RouteStudy
from broker.matrix.records import is_a_membership_of, is_the_very_same, items_in
from broker.matrix.rows import Row
from broker.matrix.sender import Answer
from broker.matrix.values import stranger_to


async def own_requests(study: RouteStudy) -> AsyncIterator[Probe]:
    usual = await study.answer_to(study.own)
    if usual is None:
        return
    sender = study.own.by or CALLER
    # Someone who may do what the caller may not could be an operator, who is meant to see every tenant.
    presumed = (sender == CALLER or bool(study.own.call.params)) and not study.is_by_link
    harmless = partial(_keeps_to_its_own, study)
    yield Probe("own-request", sender, f"The {sender} sends the route's own request", study.own, harmless, presumed)

    theirs = study.harness.sender.allowed(study.route, OUTSIDER)
    usual_of_outsider = None
    if OUTSIDER in study.harness.stage.actors and (study.kinds or not study.own.call.params):
        usual_of_outsider = await study.answer_to(theirs)
    # If the caller's request is at fault, this one would only say so again.
    if usual_of_outsider and not await harmless(usual):
        action = "The outsider sends the request for objects of their own"
        yield Probe("own-request", f"{OUTSIDER} for {OUTSIDER}", action, theirs, harmless, presumed)

    judge = partial(does_no_harm, study, usual)
    for variant in (*study.variants(), *study.further_fields):
        if variant.label:
            name = f"{sender} with {variant.label}"
            action = f"The {sender} sends the request with {variant.label}"
            yield Probe("other-value", name, action, study.attempt(variant.call), judge, presumed)
    if usual_of_outsider and study.is_a_read:
        # A query that forgets the tenant and takes the first row gets the caller's, which shows only to the outsider.
        for variant in study.further_fields:
            name = f"{OUTSIDER} for {OUTSIDER} with {variant.label}"
            action = f"The outsider sends the request for objects of their own, with {variant.label}"
            judge = partial(does_no_harm, study, usual_of_outsider)
            yield Probe("other-value", name, action, replace(theirs, call=variant.call), judge, presumed)
    async for probe in searches(study, usual, presumed=presumed):
        yield probe


async def _keeps_to_its_own(study: RouteStudy, answer: Answer) -> list[str]:
    """An object that was found has no made-up mark, so a list is also searched for the object itself."""
    problems = await does_no_harm(study, None, answer)
    if problems:
        return problems
    stranger = stranger_to(answer.call.actor)
    for name, kind in study.harness.expectations.objects.items():
        if kind.find == study.route and _lists_theirs(study, name, stranger, items_in(answer.data)):
            return [f"the reply lists the {stranger}'s {name}"]
    return []


def _lists_theirs(study: RouteStudy, name: str, stranger: str, items: list[Row]) -> bool:
    holdings = study.harness.holdings
    kind = study.harness.expectations.objects[name]
    if kind.memberships:
        account = holdings.get(PERSON, {}).get(stranger)
        return bool(study.kinds and account and any(is_a_membership_of(item, account) for item in items))
    held = holdings[name]
    if kind.is_open or not held.keys() >= {CALLER, OUTSIDER} or is_the_very_same(held[CALLER], held[OUTSIDER]):
        return False
    listed = [item for item in items if is_the_very_same(held[stranger], item)]
    if not study.kinds:
        return bool(listed)
    # Each parent may count its own from 1, or start with the same ones, so every field has to agree.
    return bool(kind.create) and any(len(item) > 2 and item.items() <= held[stranger].items() for item in listed)
