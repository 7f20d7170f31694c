"""Probes of a route that adds members, once a switch such as `public` lets anyone add themselves by it."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.inputs import ITEM
from broker.matrix.names import method_of
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.situations import Situation, levels_of, naming_a_member
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.ways import MatrixCall


async def joining(study: RouteStudy, situation: Situation) -> AsyncIterator[Probe]:
    """Whoever may join should not choose their role, nor bring anyone in."""
    if study.is_a_read or method_of(study.route) == "DELETE" or OUTSIDER not in situation.actors:
        return
    lowest = naming_a_member(study, levels_of(study)[0].call, OUTSIDER)
    if lowest is None or situation.plain is None or not situation.bears_on(study):
        return
    own = replace(study.own, call=lowest, by=OUTSIDER, after=(*study.own.after, *situation.after))
    joined = await study.success(own)
    for form in _more_than_joining(study, lowest) if joined and joined.changes else ():
        name = f"{OUTSIDER} {form.label} once {situation.label}"
        action = f"The outsider {form.label}, once {situation.label}"
        attempt = replace(own, call=form.call)
        yield Probe("other-person", name, action, attempt, situation=situation.label, is_a_near_miss=True)


def _more_than_joining(study: RouteStudy, lowest: MatrixCall) -> Iterator[Variant]:
    for level in levels_of(study)[1:]:
        label = " with ".join(filter(None, ("adds themselves", level.label)))
        yield Variant(label, naming_a_member(study, level.call, OUTSIDER) or lowest)
    somebody = next(reversed(study.harness.actors.colleagues()), CALLER)
    another = naming_a_member(study, lowest, somebody) or lowest
    yield Variant(f"adds the {somebody}", another)
    for place in study.references:
        if ITEM in place.trail and place.value_in(another) != place.value_in(lowest):
            holder = replace(place, trail=place.trail[: place.trail.index(ITEM)])
            both = study.inputs.put(lowest, holder, holder.value_in(lowest) + holder.value_in(another))
            yield Variant(f"adds themselves and the {somebody}", both)
