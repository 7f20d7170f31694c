"""Finds the request that makes one more object of a kind: a second of the caller's, or a namesake of the caller's."""

from dataclasses import dataclass, replace
from typing import Any

from broker.core.request import PLACEHOLDER
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.inputs import Input
from broker.matrix.names import collection_listed_by, method_of, outline
from broker.matrix.objects import PERSON
from broker.matrix.probes.study import RouteStudy
from broker.matrix.sender import Attempted
from broker.matrix.values import MARK, ObjectReference
from broker.matrix.ways import MatrixCall

SECOND = "second"
"""`$second.note.id` names the further object that a probe has made."""

_NAMES = ("slug", "name", "key", "filename", "code", "title")


@dataclass(frozen=True)
class Maker:
    """`study` is of the route that creates a `kind`. Its sender chooses the object's `field` in the input `place`."""

    kind: str
    study: RouteStudy
    place: Input | None
    field: str

    @property
    def parents(self) -> list[str]:
        return [each for each in self.study.kinds if each not in (self.kind, PERSON)]

    def second(self, owner: str = CALLER) -> Attempted:
        return replace(self._named(owner, MARK), creates=self.kind, holder=SECOND)

    def namesake(self) -> Attempted:
        """The outsider makes an object of their own, with the name that the caller's has."""
        return self._named(OUTSIDER, str(ObjectReference(self.kind, self.field, CALLER)))

    def _named(self, owner: str, name: str) -> Attempted:
        attempt = self.study.harness.sender.allowed(self.study.route, owner)
        if self.place is None:
            return attempt
        return replace(attempt, call=self.study.inputs.put(attempt.call, self.place, name), after=())


async def find_makers(studies: list[RouteStudy]) -> list[Maker]:
    """A kind that the fixture has made, such as an organization, may have a route that creates one all the same."""
    found = []
    for study in studies:
        for name, kind in study.harness.expectations.objects.items():
            is_a_post = method_of(study.route) == "POST" and not study.is_a_read
            posts_to_its_list = is_a_post and kind.find and outline(study.route) == collection_listed_by(kind.find)
            makes_it = kind.create == study.route or (not kind.create and posts_to_its_list)
            if makes_it and name != PERSON and not (kind.shared or kind.memberships) and await study.success(study.own):
                found.append(Maker(name, study, *_naming_input(name, study)))
    return found


def naming(study: RouteStudy, call: MatrixCall, kinds: list[str], actor: str) -> MatrixCall:
    """Returns the call with `actor`'s objects of these kinds, in place of the owner's."""
    for place, reference in study.references.items():
        if reference.kind in kinds and ObjectReference.of(place.value_in(call)):
            call = study.inputs.put(call, place, str(replace(reference, actor=actor)))
    return call


def numbered(creation: Attempted, number: int) -> Attempted:
    """Gives each of several new objects a mark of its own, since a name may have to be unique."""
    return replace(creation, call=replace(creation.call, body=_with_number(creation.call.body, number)))


def _with_number(value: Any, number: int) -> Any:
    if isinstance(value, dict):
        return {name: _with_number(item, number) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_number(item, number) for item in value]
    return value.replace(MARK, f"{MARK}00{number}") if isinstance(value, str) else value


def _naming_input(kind: str, study: RouteStudy) -> tuple[Input | None, str]:
    if method_of(study.route) == "PUT":
        name = PLACEHOLDER.findall(study.route)[-1]
        return Input("path", (name,)), name
    record = study.harness.holdings[kind].get(CALLER, {})
    for name in _NAMES:
        for place in study.places:
            is_made_up = MARK in str(place.value_in(study.own.call))
            if place.name == name and name in record and is_made_up:
                return place, name
    return None, ""
