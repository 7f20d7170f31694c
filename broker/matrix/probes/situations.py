"""Finds the requests that change who may do what: a grant, its withdrawal, a switch such as `public`, a soft delete."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.harness import Harness
from broker.matrix.names import (
    LEVELS,
    STATES,
    TENANTS,
    VISIBILITY,
    is_for_joining,
    is_time_name,
    method_of,
    names_an_owner,
    nouns_in,
    outline,
    rank_of,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.probes.makers import SECOND, Maker, naming
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.references import grants_access
from broker.matrix.samples import PAST
from broker.matrix.sender import Attempted, Earlier
from broker.matrix.values import ObjectReference
from broker.matrix.verbs import vocabulary
from broker.matrix.ways import MatrixCall
from broker.openapi import ABSENT

_SWITCHING = vocabulary(
    "publish unpublish lock archive hide disable deactivate revoke share unshare close trash suspend block freeze "
    "submit approve finalize cancel"
)


@dataclass(frozen=True)
class Situation:
    """What happens before `actors` try the routes that name one of `kinds`. With no kinds, they try every route.

    `label` ends the sentence "… once".
    """

    label: str
    after: tuple[Earlier, ...]
    actors: tuple[str | None, ...]
    kinds: frozenset[str] = frozenset()
    owner: str = CALLER
    """Whose objects the actors then ask for."""
    leaves_strangers: bool = False
    """The actors have no more right afterwards than a stranger has."""
    is_a_near_miss: bool = False
    """It comes close to giving a right, so a refusal is worth recording although it is the usual one."""
    grants: str = ""
    """The kind of object to which it lets someone in."""
    is_another_object: bool = False
    """Nothing happens, but the requests name another of the caller's objects."""
    is_pending: bool = False
    """They are only invited, and are not in until they accept."""
    is_for_reading: bool = False
    """By its name, the role that it gives may only read."""
    plain: tuple[Attempted, ...] | None = None
    """For a switch: what happens in its place when it is left alone."""
    lacking: frozenset[str] = frozenset()
    """The kinds of which the caller then has no object that a request could name."""

    def bears_on(self, study: RouteStudy) -> bool:
        if self.lacking.intersection(study.kinds):
            return False
        if study.is_the_brokers:
            return self.plain is None and not self.is_another_object
        if self.is_another_object:
            return bool(self.kinds.intersection(study.kinds))
        objects = study.harness.expectations.objects
        lists_one = any(objects[kind].find == study.route for kind in self.kinds if kind in objects)
        return not self.kinds or lists_one or bool(self.kinds.intersection(study.kinds))


async def find_situations(harness: Harness, studies: list[RouteStudy], makers: list[Maker]) -> list[Situation]:
    found = [
        Situation(f"{name} has run", (name,), (CALLER,))
        for name in ("removed-member", "lowered-role")
        if name in harness.stage.changes
    ]
    for study in studies:
        if not study.is_a_read and not study.is_the_brokers:
            found += [each async for each in _memberships(study, studies, makers)]
            found += [each async for each in _namings(study, studies)]
            found += [each async for each in _switches(study, studies, makers)]
    for maker in makers:
        found += [each async for each in _names_taken(maker, studies)]
        found += [each async for each in _own_tenants(maker, studies)]
    return list({(each.label, each.actors, each.owner): each for each in reversed(found)}.values())[::-1]


async def _memberships(study: RouteStudy, studies: list[RouteStudy], makers: list[Maker]) -> AsyncIterator[Situation]:
    objects = [kind for kind in study.kinds if kind != PERSON]
    if naming_a_member(study, study.own.call, OUTSIDER) is None:
        return
    noun = nouns_in(outline(study.route))[0]
    what = " ".join([*objects[-1:], noun])
    is_of_the_tenant = noun in ("member", "membership", "user") and set(objects) <= TENANTS
    kinds = with_those_below(objects[-1], studies) if objects else frozenset()
    colleagues = study.harness.actors.colleagues()
    if objects and method_of(study.route) != "DELETE":
        outsiders = []
        # The id of the outsider's membership is of their own tenant. A request that takes it is a bug, and no grant.
        memberships = {f"{name}_id" for name, kind in study.harness.expectations.objects.items() if kind.memberships}
        if not any(each.kind == PERSON and each.field in memberships for each in study.references.values()):
            outsiders = [each async for each in _grants(study, studies, OUTSIDER, what, kinds, makers)]
        for each in outsiders:
            yield each
        # A right to a project may be of use only to someone who is in its organization.
        if colleagues and (len(objects) > 1 or not outsiders):
            async for each in _grants(study, studies, colleagues[-1], what, kinds, makers):
                yield each
    for colleague in colleagues[:1] if objects or is_of_the_tenant else ():
        lowest = levels_of(study)[0]
        attempt = study.attempt(naming_a_member(study, lowest.call, colleague) or lowest.call)
        answer = await study.success(attempt)
        if not answer or not any(row.before for row in answer.rows):
            continue
        is_removed = method_of(study.route) == "DELETE"
        label = f"removed as {what}" if is_removed else _given(what, lowest)
        lost = Situation(label, (attempt,), (colleague,), kinds, is_a_near_miss=True)
        if is_of_the_tenant:
            lost = replace(lost, kinds=frozenset(), leaves_strangers=is_removed)
        # Someone who has lost a right may be let keep what they made while they had it.
        yield replace(lost, owner=colleague)
        if is_removed:
            yield lost


async def _grants(
    study: RouteStudy, studies: list[RouteStudy], person: str, what: str, kinds: frozenset[str], makers: list[Maker]
) -> AsyncIterator[Situation]:
    kind = [each for each in study.kinds if each != PERSON][-1]
    granted: list[tuple[Variant, Attempted]] = []
    for level in levels_of(study):
        attempt = study.attempt(naming_a_member(study, level.call, person) or level.call)
        answer = await study.success(attempt)
        if answer and answer.changes:
            granted.append((level, attempt))
    if not granted:
        return
    highest = granted[-1][1]
    if "invit" in what and any(is_for_joining(other.route) for other in studies):
        label = f"sent a pending {what}"
        yield Situation(label, (highest,), (person,), kinds, is_a_near_miss=True, grants=kind, is_pending=True)
        return
    for level, attempt in granted:
        is_for_reading = _rank(study, level) == 0
        yield Situation(_given(what, level), (attempt,), (person,), kinds, grants=kind, is_for_reading=is_for_reading)
    for other in studies:
        if other.is_a_read or nouns_in(outline(other.route)) != nouns_in(outline(study.route)):
            continue
        call = naming_a_member(other, levels_of(other)[0].call, person)
        answer = await other.success(replace(other.own, call=call, after=(highest,))) if call else None
        if call and answer and any(row.before for row in answer.rows):
            is_removed = method_of(call.route) == "DELETE"
            yield Situation(
                f"{'removed' if is_removed else 'lowered'} as {what}",
                (highest, replace(other.own, call=call, after=())),
                (person,),
                kinds,
                leaves_strangers=is_removed and person == OUTSIDER,
                is_a_near_miss=True,
            )
    for maker in makers:
        if maker.kind == kind and maker.parents:
            elsewhere = replace(highest, call=naming(study, highest.call, [kind], SECOND))
            if await study.success(replace(elsewhere, after=(maker.second(),))):
                after = (maker.second(), elsewhere)
                yield Situation(f"given a second {what}", after, (person,), kinds, is_a_near_miss=True)


def levels_of(study: RouteStudy) -> list[Variant]:
    """Returns the request for each role that it can give, from the lowest to the highest as far as names tell."""
    others = [each for each in study.values if each.place and LEVELS.intersection(words_of(each.place.name))]
    return sorted([Variant("", study.own.call), *others], key=lambda level: _rank(study, level))


def _rank(study: RouteStudy, level: Variant) -> int:
    roles = [each.value_in(level.call) for each in study.places if LEVELS.intersection(words_of(each.name))]
    return max((rank_of(each) for each in roles if isinstance(each, str)), default=1)


def _given(what: str, level: Variant) -> str:
    return " with ".join(filter(None, (f"given {what}", level.label)))


def naming_a_member(study: RouteStudy, call: MatrixCall, person: str) -> MatrixCall | None:
    """Returns None unless the route lets a person in or out."""
    people = [(place, each) for place, each in study.references.items() if each.kind == PERSON]
    if not people or not grants_access(study.route) or OUTSIDER not in study.harness.stage.actors:
        return None
    place, reference = max(people, key=lambda pair: ObjectReference.of(pair[0].value_in(call)) is not None)
    return study.inputs.put(call, place, str(replace(reference, actor=person)))


async def _namings(study: RouteStudy, studies: list[RouteStudy]) -> AsyncIterator[Situation]:
    """A field such as `assignee` or `shared_with` may give the person whom it names some rights, and not others."""
    kind, created = _subject_of(study, [])
    if kind is None or grants_access(study.route):
        return
    people = [
        name for name in (OUTSIDER, *study.harness.actors.colleagues()[-1:]) if name in study.harness.stage.actors
    ]
    for place, reference in study.references.items():
        if (
            reference.kind != PERSON
            or place.location != "body"
            or (len(place.names) == 1 and names_an_owner(place.name))
        ):
            continue
        for person in people:
            attempt = study.attempt_with(place, str(replace(reference, actor=person)))
            answer = await study.success(attempt)
            if answer and answer.changes:
                after = (*attempt.after, replace(attempt, after=(), creates=created))
                label = f"named in the {kind}'s {'.'.join(reversed(place.names))}"
                yield Situation(label, after, (person,), with_those_below(kind, studies))
                break


def _subject_of(study: RouteStudy, makers: list[Maker]) -> tuple[str | None, str | None]:
    """Returns the kind of object that a write is about, and the same again if the write creates one."""
    objects = study.harness.expectations.objects
    created = [name for name, kind in objects.items() if kind.create == study.route]
    created += [maker.kind for maker in makers if maker.study is study]
    if created and method_of(study.route) != "PUT":
        return created[0], created[0]
    in_path = [each.kind for place, each in study.references.items() if place.location == "path"]
    return next((each for each in reversed(in_path or study.kinds) if each != PERSON), None), None


async def _switches(study: RouteStudy, studies: list[RouteStudy], makers: list[Maker]) -> AsyncIterator[Situation]:
    kind, created = _subject_of(study, makers)
    if kind is None:
        return
    actors = (*study.harness.actors.people(), None)
    kinds = with_those_below(kind, studies)
    # A new object has nothing within it.
    lacking = kinds - {kind} if created else frozenset()
    for variant in _switching_requests(study, created):
        attempt = study.attempt(variant.call)
        answer = await study.success(attempt)
        if answer is None or not answer.changes:
            continue
        is_gone_for_good = method_of(study.route) == "DELETE" and all(row.after is None for row in answer.rows)
        if not is_gone_for_good:
            after = (*attempt.after, replace(attempt, after=(), creates=created))
            is_the_switch_itself = variant.call == study.own.call and not created
            plain = () if is_the_switch_itself else (replace(study.own, after=(), creates=created),)
            yield Situation(f"the {kind} {variant.label}", after, actors, kinds - lacking, plain=plain, lacking=lacking)


def _switching_requests(study: RouteStudy, created: str | None) -> Iterator[Variant]:
    last = outline(study.route)[-1:]
    if method_of(study.route) == "DELETE" and last == ("{}",) and study.kinds[-1:] != [PERSON]:
        yield Variant("is deleted", study.own.call)
    elif not created and _SWITCHING.intersection(last):
        yield Variant(f"has had {study.own.call.method} {last[0]}", study.own.call)
    for place in study.places:
        if place.location != "body":
            continue
        reference = study.references.get(place)
        if created and reference and reference.kind != PERSON and place.value_in(study.own.call) is ABSENT:
            # An object that belongs to a team or a project may be listed by other code than one that does not.
            yield Variant(f"has a {place.name}", study.put(study.own.call, place, str(reference)))
        if not (VISIBILITY | STATES).intersection(words_of(place.name)):
            continue
        values = study.inputs.choices(place)
        if not values and is_time_name(place.name):
            values = [PAST[:10] if study.inputs.shapes.note(place.schema, "format") == "date" else PAST]
        default = study.inputs.shapes.note(place.schema, "default")
        for value in (each for each in values if not created or each != default):
            shown = str(value).lower().removesuffix(PAST[10:].lower())
            yield Variant(f"has {place.name}={shown}", study.inputs.put(study.own.call, place, value))


async def _own_tenants(maker: Maker, studies: list[RouteStudy]) -> AsyncIterator[Situation]:
    """A check may ask whether someone is an administrator, and forget to ask of what."""
    harness = maker.study.harness
    if maker.parents or harness.expectations.objects[maker.kind].create:
        return
    for colleague in reversed(harness.actors.colleagues()):
        if await maker.study.success(maker.second(colleague)):
            label = f"they have their own {maker.kind}"
            kinds = with_those_below(maker.kind, studies)
            yield Situation(label, (maker.second(colleague),), (colleague,), kinds, is_a_near_miss=True)
            return


async def _names_taken(maker: Maker, studies: list[RouteStudy]) -> AsyncIterator[Situation]:
    """A right that is kept by an object's name could pass to whoever has another of that name, now or later."""
    harness = maker.study.harness
    if maker.place is None or OUTSIDER not in harness.stage.actors:
        return
    kinds = with_those_below(maker.kind, studies)
    namesake = maker.namesake()
    if await maker.study.success(namesake):
        label = f"they have a namesake of the {maker.kind}"
        is_private = not harness.expectations.objects[maker.kind].is_open
        is_in_a_path = any(
            place.location == "path" and (each.kind, each.field) == (maker.kind, maker.field)
            for study in studies
            for place, each in study.references.items()
        )
        if maker.parents and is_private and is_in_a_path:
            yield Situation(label, (namesake,), (OUTSIDER,), kinds, is_a_near_miss=True)
        return
    for study in studies:
        deletes_it = method_of(study.route) == "DELETE" and outline(study.route) == (*outline(maker.study.route), "{}")
        if deletes_it and await maker.study.success(replace(namesake, after=(study.own,))):
            label = f"they have the name of the deleted {maker.kind}"
            yield Situation(label, (study.own, namesake), (OUTSIDER,), kinds, is_a_near_miss=True)


def with_those_below(kind: str, studies: list[RouteStudy]) -> frozenset[str]:
    """Returns the kind, and each kind whose objects are created within one of it."""
    found = {kind}
    by_route = {study.route: study for study in studies}
    for name, each in studies[0].harness.expectations.objects.items():
        source = by_route.get(each.create or each.find or "")
        if source and found.intersection(source.kinds):
            found.add(name)
    return frozenset(found)
