"""Finds the caller's other objects in the fixture. Each may be set up in another way than the usual one is."""

from broker.matrix.harness import Harness
from broker.matrix.objects import PERSON
from broker.matrix.probes.shown import made_up_marks
from broker.matrix.probes.situations import Situation, with_those_below
from broker.matrix.probes.study import RouteStudy
from broker.matrix.records import is_among, items_in, stable_field, with_usual_names
from broker.matrix.sender import Attempted, Choice

_MOST_IN_A_DRAFT = 4
# A run tries only what the draft has recorded, and the fixture may have grown since.
_MOST_IN_A_RUN = 50


async def other_objects(harness: Harness, studies: list[RouteStudy]) -> list[Situation]:
    found = []
    most = _MOST_IN_A_DRAFT if studies and studies[0].is_for_a_draft else _MOST_IN_A_RUN
    for name, kind in harness.expectations.objects.items():
        if kind.find is None or kind.shared or kind.memberships or name == PERSON:
            continue
        answer = await harness.sender.recall_if_possible(Attempted(harness.template(kind.find)))
        items = [with_usual_names(name, item) for item in items_in(answer.data)] if answer and answer.ok else []
        await harness.reset()
        held = list(harness.holdings[name].values())
        others = [item for item in items if not is_among(item, held)]
        kinds = with_those_below(name, studies)
        within = tuple(each for each in harness.expectations.objects if each in kinds and each != name)
        for item in [each for each in others if stable_field(each, items) and not made_up_marks(each)][:most]:
            ((field, value),) = stable_field(item, items).items()
            label = f"the {name} is the one whose {field} is {value}"
            actors = (*harness.actors.people(), None)
            found.append(Situation(label, (Choice(name, item, within),), actors, kinds, is_another_object=True))
    return found
