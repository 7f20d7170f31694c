"""Probes of a list's further pages, which other code may fill than fills the first."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.inputs import Input
from broker.matrix.names import snake, words_of
from broker.matrix.probes.judges import does_no_harm
from broker.matrix.probes.makers import Maker, numbered
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.searches import kinds_listed
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.references import fits
from broker.matrix.rows import leaves
from broker.matrix.sender import Attempted
from broker.matrix.values import names_a_stranger
from broker.matrix.verbs import vocabulary

_SIZES = vocabulary("limit size page_size per_page max_result first take count top")
_SECOND_PAGE = {"page": 2, "offset": 1, "skip": 1, "start": 1}
_CURSORS = vocabulary("cursor token after")


async def short_pages(study: RouteStudy, makers: list[Maker]) -> AsyncIterator[Probe]:
    """Both people make two objects in turn, so that each end of the list, and each next page, has a stranger's."""
    usual = await study.success(study.own) if study.is_a_read and study.own.by == CALLER else None
    sizes = [place for place in study.places if snake(place.name) in _SIZES and fits(study.inputs, place, 1)]
    if usual is None or not sizes or OUTSIDER not in study.harness.stage.actors:
        return
    for maker in makers:
        is_private = not study.harness.expectations.objects[maker.kind].is_open
        if maker.kind not in kinds_listed(study) or not is_private or names_a_stranger(maker.study.own.call):
            continue
        made = tuple(numbered(maker.second(owner), index) for index, owner in enumerate((CALLER, OUTSIDER, OUTSIDER)))
        first = replace(study.own, call=study.inputs.put(study.own.call, sizes[0], 1), after=(*study.own.after, *made))
        answer = await study.success(first)
        cursors = [value for name, value in leaves(answer.data if answer else None) if value and _is_a_cursor(name)]
        for page in _pages(study, first, cursors[:1]):
            name = " with ".join(filter(None, (f"a page of one {maker.kind}", page.label)))
            action = f"The caller asks for {name}, after the outsider has created two"
            attempt = replace(first, call=page.call)
            yield Probe("others-data", name, action, attempt, partial(does_no_harm, study, usual), presumed=True)


def _pages(study: RouteStudy, first: Attempted, cursors: list[object]) -> Iterator[Variant]:
    yield Variant("", first.call)
    for place in (each for each in study.places if each.location != "path"):
        for value in _later_values(place, cursors):
            yield Variant(f"the next {place}", study.inputs.put(first.call, place, value))


def _later_values(place: Input, cursors: list[object]) -> list[object]:
    if snake(place.name) in _SECOND_PAGE:
        return [_SECOND_PAGE[snake(place.name)]]
    return cursors if _CURSORS.intersection(words_of(place.name)[-1:]) else []


def _is_a_cursor(name: str) -> bool:
    return "cursor" in words_of(name) or words_of(name)[-2:] in (("page", "token"), ("next", "token"))
