"""Probes of a query that forgets the parent: with a namesake of the caller's object, or a second one beside it."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.names import method_of
from broker.matrix.objects import PERSON
from broker.matrix.probes.judges import does_no_harm
from broker.matrix.probes.makers import SECOND, Maker, naming
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.shown import count_items
from broker.matrix.probes.situations import Situation
from broker.matrix.probes.study import RouteStudy
from broker.matrix.sender import Answer, Attempted

CASE = "foreign-id"


async def namesakes(study: RouteStudy, makers: list[Maker]) -> AsyncIterator[Probe]:
    """Where a name is unique only within its parent, two tenants may each have an object of that name."""
    if OUTSIDER not in study.harness.stage.actors or study.own.by != CALLER:
        return
    for maker in makers:
        kind = study.harness.expectations.objects[maker.kind]
        lists_it = kind.find == study.route
        bears_on_it = maker.study is study or lists_it or maker.kind in study.kinds
        if maker.place is None or kind.is_open or not bears_on_it:
            continue
        namesake = maker.namesake()
        if maker.study is study and method_of(study.route) == "POST":
            action = f"The outsider gives a new {maker.kind} the name of the caller's"
            judge = partial(does_no_harm, study, await study.answer_to(maker.second(OUTSIDER)))
            yield Probe(CASE, f"the name of the caller's {maker.kind}", action, namesake, judge, presumed=True)
        made = await study.success(namesake)
        if not made or not made.changes:
            continue
        label = f"once the outsider has a namesake of the {maker.kind}"
        if study.is_a_read and await study.success(study.own):
            # A second one of that name may count as a newer version.
            attempt = replace(study.own, after=(*study.own.after, namesake, namesake))
            action = f"The caller reads again, {label}"
            yield Probe(CASE, f"caller {label}", action, attempt, partial(_is_as_before, study), presumed=True)
        is_named_so = any(
            place.location == "path" and (each.kind, each.field) == (maker.kind, maker.field)
            for place, each in study.references.items()
        )
        if is_named_so and maker.parents and not study.own.after:
            call = naming(study, study.own.call, maker.parents, OUTSIDER)
            attempt = Attempted(call, OUTSIDER, after=(namesake,))
            control = Attempted(naming(study, call, [maker.kind], SECOND), OUTSIDER, after=(maker.second(OUTSIDER),))
            action = f"The outsider sends the request for their own {maker.kind}, which has the name of the caller's"
            judge = partial(_is_as_with_another_name, study, control)
            yield Probe(CASE, f"outsider {label}", action, attempt, judge, presumed=True)


async def _is_as_before(study: RouteStudy, answer: Answer) -> list[str]:
    usual = await study.harness.sender.recall(study.own)
    problems = await does_no_harm(study, usual, answer)
    if not answer.ok:
        problems.append(f"it answered {answer.reply.verdict}")
    elif count_items(answer) < count_items(usual):
        problems.append("the reply has lost an item of the caller's")
    return problems


async def _is_as_with_another_name(study: RouteStudy, control: Attempted, answer: Answer) -> list[str]:
    other = await study.answer_to(control)
    if other is None or not answer.ok:
        return []
    if not other.ok:
        return [f"it answered ok, where one of another name gets {other.reply.verdict}"]
    if study.is_a_read and count_items(answer) > count_items(other):
        return ["the reply has more items than it has for one of another name"]
    if len(answer.rows) > len(other.rows):
        return ["it changed more rows than it does for one of another name"]
    return []


async def seconds(study: RouteStudy, makers: list[Maker], situations: list[Situation]) -> AsyncIterator[Probe]:
    """One person may be let into one of two projects, so what is within the first must not be reached by the second."""
    in_path = [each.kind for place, each in study.references.items() if place.location == "path"]
    for maker in makers:
        if maker.kind not in in_path or not maker.parents or study.own.by != CALLER or study.own.after:
            continue
        has_one_within = any(kind not in (maker.kind, PERSON, *maker.parents) for kind in in_path)
        if not has_one_within and not (study.is_a_read and not study.route.rstrip("/").endswith("}")):
            continue
        # The two lists of members differ only once someone has been let into the first.
        grants = [each.after for each in situations if each.grants == maker.kind]
        after = (maker.second(), *next(reversed(grants), ()))
        attempt = replace(study.own, call=naming(study, study.own.call, [maker.kind], SECOND), after=after)
        action = f"The caller sends the request under a second {maker.kind}"
        fuller = () if has_one_within else (replace(study.own, after=after),)
        yield Probe(CASE, f"under a second {maker.kind}", action, attempt, fuller=fuller)
