"""Looks for a stranger's marks in the replies and changes of the probes that only `refuses` would otherwise judge."""

from dataclasses import replace

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.harness import Harness
from broker.matrix.probes.colleagues import is_an_operator
from broker.matrix.probes.judges import harm_to_strangers
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.study import RouteStudy
from broker.matrix.rows import leaves
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import STRANGER, ObjectReference


class TrespassJudge:
    def __init__(self, harness: Harness, studies: list[RouteStudy]) -> None:
        self._harness = harness
        self._studies = {study.route: study for study in studies}
        self._is_an_operator: dict[str, bool] = {}

    @property
    def operators(self) -> list[str]:
        """The colleagues who were shown something of the outsider's, and are taken to be meant to."""
        return [actor for actor, is_one in self._is_an_operator.items() if is_one]

    async def __call__(self, probe: Probe, answer: Answer, has_failed: bool) -> list[str]:
        harm = harm_to_strangers(self._harness, answer)
        if not harm or has_failed:
            return harm
        study = self._studies[probe.route]
        actor = probe.attempt.by
        if actor is None or actor == OUTSIDER or _involves_the_outsider(probe.attempt):
            return []
        # A route that the caller is refused, and that names no tenant, may be one for looking at them all.
        if study.own.by != CALLER and not study.own.call.params:
            return []
        # What the route's own sender is shown too is reported there, and may have been waived.
        for same in (study.own, replace(study.own, call=probe.attempt.call)):
            usual = await study.answer_to(same)
            if usual and harm_to_strangers(self._harness, usual):
                return []
        if actor != CALLER and actor not in self._is_an_operator:
            self._is_an_operator[actor] = await is_an_operator(self._harness, actor, list(self._studies.values()))
        return [] if self._is_an_operator.get(actor) else harm


def _involves_the_outsider(attempt: Attempted) -> bool:
    """Someone who has been named or let in is no longer a stranger, and their name may well be shown."""
    for each in (attempt, *attempt.after):
        if isinstance(each, Attempted):
            values = leaves([each.call.params, each.call.query, each.call.headers, each.call.body])
            named = {reference.actor for _, value in values for reference in [ObjectReference.of(value)] if reference}
            if OUTSIDER in (each.by, each.owner) or named & {OUTSIDER, STRANGER}:
                return True
    return False
