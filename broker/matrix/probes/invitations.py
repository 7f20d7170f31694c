"""Probes of a route that lets its sender in, by an invitation or a code: by whom, how often, and in what role."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from broker.matrix.actors import OUTSIDER
from broker.matrix.inputs import Input
from broker.matrix.names import is_for_joining, method_of, words_of
from broker.matrix.objects import PERSON
from broker.matrix.probes.mass_assignment import chosen_roles
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.questions import HOW_TO_SETTLE
from broker.matrix.probes.situations import levels_of, naming_a_member
from broker.matrix.probes.study import RouteStudy
from broker.matrix.results import Gap
from broker.matrix.sender import Answer, Attempted, Earlier
from broker.matrix.values import MARK, ObjectReference
from broker.matrix.ways import MatrixCall
from broker.openapi import ABSENT

CASE = "other-person"


@dataclass(frozen=True)
class Invitation:
    """`use` is the request with which the outsider comes in. Its `after` has them invited, in the lowest role."""

    kind: str
    place: Input
    use: Attempted
    for_another: Attempted | None = None
    """If invitations say whom they are for: the request that makes one for somebody else."""


async def invitation_for(study: RouteStudy, studies: list[RouteStudy]) -> Invitation | None:
    """Returns None unless the route takes an invitation or a code."""
    taken = [(place, each) for place, each in study.references.items() if place.required and each.kind != PERSON]
    if study.is_a_read or not taken or OUTSIDER not in study.harness.stage.actors:
        return None
    place, reference = taken[-1]
    is_an_invitation = "invit" in reference.kind
    is_for_them = is_for_joining(study.route) and (study.is_by_link or is_an_invitation)
    # With no word such as `accept`, it is a POST of the bare code, and not one that declines or sends it again.
    is_bare = study.is_by_link and is_an_invitation and study.route.rstrip("/").endswith("}")
    if not is_for_them and not is_bare:
        return None
    use = Attempted(study.inputs.put(study.own.call, place, str(reference)), OUTSIDER)
    kind = study.harness.expectations.objects.get(reference.kind)
    maker = next((each for each in studies if kind and each.route == kind.create), None)
    if maker is None or not (is_an_invitation or "link" in reference.kind or "code" in reference.kind):
        return Invitation(reference.kind, place, use)
    lowest = replace(maker.own, call=levels_of(maker)[0].call, after=(), creates=reference.kind)
    theirs = _addressed(maker, lowest.call, OUTSIDER)
    if theirs is None:
        return Invitation(reference.kind, place, replace(use, after=(lowest,)))
    others = [_addressed(maker, lowest.call, each) for each in (None, *study.harness.actors.colleagues())]
    for_another = None
    for call in filter(None, others):
        if for_another is None and await maker.success(replace(lowest, call=call)):
            for_another = replace(lowest, call=call)
    return Invitation(reference.kind, place, replace(use, after=(replace(lowest, call=theirs),)), for_another)


def _addressed(maker: RouteStudy, call: MatrixCall, person: str | None) -> MatrixCall | None:
    """Returns the request that invites this actor or, for None, an address that is nobody's."""
    addresses = [each for each in maker.places if _is_an_address(each) and each.value_in(call) is not ABSENT]
    if addresses:
        address = str(ObjectReference(PERSON, "email", person)) if person else f"{MARK}@example.com"
        return maker.inputs.put(call, addresses[0], address)
    return naming_a_member(maker, call, person) if person else None


def _is_an_address(place: Input) -> bool:
    return place.location != "path" and "email" in words_of(place.name)


async def invitations(study: RouteStudy, studies: list[RouteStudy]) -> AsyncIterator[Probe | Gap]:
    invitation = await invitation_for(study, studies)
    if invitation is None:
        return
    kind, use = invitation.kind, invitation.use
    usual = await study.success(use)
    if usual is None or not usual.changes:
        sentence = (
            f"The outsider is not let in by the caller's {kind}, so who else may use one, how often and in what role "
            "is not tried. Mend the requests that make and use it, or write cases and waive this."
        )
        yield Gap(study.route, CASE, f"the {kind}", sentence)
        return

    def tried(name: str, action: str, attempt: Attempted) -> Probe:
        return Probe(CASE, name, action, attempt, control=use)

    used = (*use.after, replace(use, after=()))
    again = replace(use, after=used)
    yield tried(f"{OUTSIDER} a second time", f"The outsider uses the {kind} a second time", again)
    for actor in study.harness.actors.colleagues():
        if invitation.for_another:
            action = f"The {actor} uses a {kind} that is for the outsider"
            yield tried(f"{actor} with the outsider's {kind}", action, replace(use, by=actor))
        else:
            action = f"The {actor} uses a {kind} that the outsider has used"
            yield tried(f"{actor} with a used {kind}", action, replace(again, by=actor))
    if invitation.for_another:
        name = f"{OUTSIDER} with another's {kind}"
        attempt = replace(use, after=(invitation.for_another,))
        yield tried(name, f"The outsider uses a {kind} that is for somebody else", attempt)
        # Some products mean that whoever has the code may use it.
        if name not in study.entry.refuses and await study.success(attempt):
            sentence = f"The outsider is let in by a {kind} that is for somebody else. {HOW_TO_SETTLE}"
            yield Gap(study.route, CASE, name, sentence)
    removal = await _removal(studies, used, usual)
    if removal:
        action = f"The outsider is let in and removed, and uses the same {kind} again"
        probe = tried(f"{OUTSIDER} again after removal", action, replace(use, after=(*used, removal)))
        # A code that is for anyone may be meant to work again.
        yield replace(probe, judge=stays_out, presumed=True) if invitation.for_another else probe
    for probe in chosen_roles(study, use, usual):
        yield probe


async def _removal(studies: list[RouteStudy], used: tuple[Earlier, ...], joined: Answer) -> Attempted | None:
    """Returns the request that takes away what the outsider got by joining."""
    tables = {row.table for row in joined.rows if row.before is None}
    for study in studies:
        call = naming_a_member(study, study.own.call, OUTSIDER) if method_of(study.route) == "DELETE" else None
        answer = await study.success(replace(study.own, call=call, after=used)) if call else None
        if call and answer and any(row.before and row.table in tables for row in answer.rows):
            return replace(study.own, call=call, after=())
    return None


async def stays_out(answer: Answer) -> list[str]:
    is_let_in = answer.ok and any(row.meant for row in answer.rows)
    return ["it let them in"] if is_let_in else []
