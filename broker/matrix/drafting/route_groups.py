"""Groups an app's routes by the kind of object that their paths say they work on."""

from dataclasses import dataclass

from broker.matrix.drafting.person import ONESELF
from broker.matrix.harness import Harness
from broker.matrix.inputs import RouteInputs
from broker.matrix.names import (
    LISTING,
    SIGNING_IN,
    is_id_name,
    is_the_same_noun,
    method_of,
    names_a_person,
    noun_of,
    nouns_in,
    outline,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.references import grants_access, references_for
from broker.matrix.verbs import CREATING


@dataclass(frozen=True)
class Collection:
    """The routes that work on one kind of object. `item` reads one."""

    noun: str
    segments: tuple[str, ...]
    create: str | None
    find: str | None
    item: str | None


def collections_in(harness: Harness, inputs_of: dict[str, RouteInputs]) -> list[Collection]:
    by_outline = {(method_of(route), outline(route)): route for route in reversed(inputs_of)}
    outlines = {segments[:end] for _, segments in by_outline for end in range(1, len(segments) + 1)}
    named = {noun for segments in outlines if segments[-1] == "{}" for noun in nouns_in(segments)[:1]}
    for inputs in inputs_of.values():
        # Django's serializers call a link `catalog`, and not `catalog_id`.
        links = [each for each in inputs.every if is_id_name(each.name) or inputs.takes_a_number(each)]
        named |= {noun_of(place.name) for place in links}
    found = []
    for segments in sorted(outlines, key=lambda each: (each.count("{}"), len(each), each)):
        nouns = nouns_in(segments)
        if "{" in segments[-1] or not nouns or names_a_person(nouns[0]) or nouns[0] in ONESELF:
            continue
        creates = [("POST", segments), *(("POST", (*segments, word)) for word in sorted(CREATING - {"import"}))]
        finds = [
            ("GET", segments),
            *((method, (*segments, word)) for word in sorted(LISTING) for method in ("GET", "POST")),
        ]
        create = next(filter(None, map(by_outline.get, [*creates, ("PUT", (*segments, "{}"))])), None)
        find = next(filter(None, map(by_outline.get, finds)), None)
        if segments[-1] in LISTING and nouns[1:] and not (create and harness.expectations.routes[create].writes):
            # This is how the collection above it is listed.
            continue
        has_items = (*segments, "{}") in outlines or any(is_the_same_noun(nouns[0], each) for each in named)
        is_for_links = bool({"share", "link", "invite", "invitation"}.intersection(words_of(nouns[0])))
        is_a_feed = create and find and not SIGNING_IN.intersection(words_of(nouns[0]))
        if (
            (create or find)
            and (has_items or is_for_links or is_a_feed)
            and not (create and _lets_people_in(harness, inputs_of[create]))
        ):
            found.append(Collection(nouns[0], segments, create, find, by_outline.get(("GET", (*segments, "{}")))))
    return found


def _lets_people_in(harness: Harness, inputs: RouteInputs) -> bool:
    """Such a route is no way to make an object, since the outsider must stay out."""
    if not grants_access(inputs.route):
        return False
    references = [
        each for place in inputs.every if place.required for each in references_for(harness, inputs, place)[:1]
    ]
    return any(each.kind == PERSON for each in references) and "invit" not in inputs.route
