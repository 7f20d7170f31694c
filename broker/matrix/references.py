"""Works out which kind of object an input names, and which of that object's fields it takes."""

import re
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from broker.core.request import PLACEHOLDER
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.inputs import ITEM, Input, RouteInputs
from broker.matrix.names import (
    CODES,
    GRANTING,
    ID_WORDS,
    OWNERS,
    changes_by_itself,
    is_for_joining,
    is_id_name,
    is_the_same_noun,
    is_uuid,
    method_of,
    names_a_person,
    names_a_privilege,
    noun_of,
    nouns_in,
    outline,
    outline_before,
    snake,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.rows import Row
from broker.matrix.values import ObjectReference
from broker.openapi import Checker, Unsupported

if TYPE_CHECKING:
    from broker.matrix.harness import Harness

_USUAL_FIELDS = ("id", "uuid", "slug", "number", "key", "name", "username", "email", "token", "code", "subject")
_ANOTHER = ("source", "target", "into", "merge_into", "other", "original", "duplicate_of", "copy_from")
_OF_THE_SAME_KIND = ("parent", "from", "to", *_ANOTHER)


def looks_like_an_id(inputs: RouteInputs, place: Input) -> bool:
    if inputs.choices(place):
        return False
    if place.location == "path" or str(inputs.shapes.note(place.schema, "format")).startswith("uuid"):
        return True
    if _is_another_of_the_kind(inputs, place):
        return True
    # In a filter such as {"id": {"any": [...]}}, the last name is an operator.
    return any(is_id_name(name) for name in place.names[:1]) or (not noun_of(place.name) and bool(_id_names(place)))


def grants_access(route: str) -> bool:
    """Whether the route is for letting another person in, or out, so that naming a stranger is its purpose."""
    segments = outline(route)
    last = next(iter(nouns_in(segments)), "")
    if last in ("user", "role"):
        # That is so of /teams/{id}/users, and not of /users/{id}.
        return ("{}" in segments[:-1] and segments[-1] != "{}") or segments.count("{}") > 1
    return bool(GRANTING.intersection(last.split("_")))


def references_for(harness: "Harness", inputs: RouteInputs, place: Input) -> list[ObjectReference]:
    """Returns what the input may take, the likeliest first."""
    if inputs.choices(place):
        return []
    found = _memberships_for(harness, inputs, place)
    for kind in _kinds_for(harness, inputs, place):
        record = harness.holdings[kind].get(CALLER) or harness.holdings[kind].get(OUTSIDER) or {}
        found += _fitting(inputs, place, kind, record)
    if place.location == "path" or is_id_name(place.name):
        found += _fields_of_that_name(harness, place)
    if place.required and CODES.intersection(words_of(place.name)[-1:]):
        found += _codes_for(harness, inputs, place)
    return list(dict.fromkeys(found))


def references_into(inputs: RouteInputs, place: Input, kind: str, record: Row) -> list[ObjectReference]:
    """Returns what the input may take of this very object, although no name says that it is of that kind."""
    if inputs.choices(place):
        return []
    if looks_like_an_id(inputs, place):
        return _fitting(inputs, place, kind, record)
    names = (snake(place.name), *words_of(place.name)[-1:])
    named = [field for field in record if snake(field) in names and fits(inputs, place, record[field])]
    return [ObjectReference(kind, field) for field in named if place.required]


def _fitting(inputs: RouteInputs, place: Input, kind: str, record: Row) -> list[ObjectReference]:
    return [ObjectReference(kind, field) for field in _fields_for(place, record) if fits(inputs, place, record[field])]


def references_in(harness: "Harness", route: str) -> list[ObjectReference]:
    """Returns the objects that the path of the route's request names."""
    params = harness.template(route).params
    return list(filter(None, (ObjectReference.of(params[name]) for name in PLACEHOLDER.findall(route))))


def described_references(harness: "Harness", inputs: RouteInputs, place: Input) -> list[ObjectReference]:
    """Returns what an input may also take by its description, as `to` does in "addresses, or names of groups"."""
    holder = place.parents[-1] if place.trail[-1:] == (ITEM,) and place.parents else {}
    fields = place.parents[-2].get("properties", {}) if holder and len(place.parents) > 1 else {}
    said = [inputs.shapes.note(each, "description") for each in (place.schema, holder, fields.get(place.name, {}))]
    words = words_of(" ".join(filter(None, said)))
    found = []
    for index, word in enumerate(words):
        if word in ("name", "id", "slug") and words[index + 1 : index + 2] == ("of",):
            for kind in [each for each in words[index + 2 : index + 7] if each in harness.holdings][-1:]:
                record = harness.holdings[kind].get(CALLER, {})
                if word in record and fits(inputs, place, record[word]):
                    found.append(ObjectReference(kind, word))
    return found


def columns_for(route: str, columns: dict[str, list[str]]) -> list[str]:
    """Guesses the fields of a body that nothing describes, from the table that is named like the route."""
    for noun in nouns_in(outline(route)):
        for table, names in columns.items():
            if is_the_same_noun(snake(table), noun):
                return [name for name in names if name != "id" and not changes_by_itself(name)]
    return []


def choices_for(harness: "Harness", inputs: RouteInputs, place: Input) -> list[Any]:
    """Returns an enum's values. For a role that the schema does not list, it returns those in the tables."""
    listed = inputs.choices(place)
    if listed or place.location == "path" or not names_a_privilege(place.name) or is_id_name(place.name):
        return listed
    return [each for each in harness.stored_values.get(snake(place.name), ()) if fits(inputs, place, each)]


def _memberships_for(harness: "Harness", inputs: RouteInputs, place: Input) -> list[ObjectReference]:
    if place.location != "path" and not (method_of(inputs.route) == "DELETE" and not noun_of(place.name)):
        return []
    before = outline_before(inputs.route, place.name)
    found = []
    for name, kind in harness.expectations.objects.items():
        is_its_id = is_id_name(place.name) and noun_of(place.name) not in OWNERS | {"person"}
        if kind.memberships and is_its_id and _collection_of(harness, name) == before:
            found.append(ObjectReference(PERSON, f"{name}_id"))
    return found


def _is_another_of_the_kind(inputs: RouteInputs, place: Input) -> bool:
    """True of `into` in a merge. A number of such a name can be little else than an id."""
    is_a_uuid = str(inputs.shapes.note(place.schema, "format")).startswith("uuid")
    return place.location == "body" and noun_of(place.name) in _ANOTHER and (inputs.takes_a_number(place) or is_a_uuid)


def _id_names(place: Input) -> list[str]:
    return [name for name in place.names if ID_WORDS.intersection(words_of(name)) - {"slug"}]


def _kinds_for(harness: "Harness", inputs: RouteInputs, place: Input) -> list[str]:
    route = inputs.route
    segments = outline(route)
    if place.location == "path":
        before = outline_before(route, place.name)
        # Several placeholders may name one object, as in /versions/{platform}/{filename}.
        while before[-1:] == ("{}",) and not any(_collection_of(harness, name) == before for name in harness.holdings):
            before = before[:-1]
        listed_here = [name for name in harness.holdings if _collection_of(harness, name) == before]
        nouns = [noun_of(place.name)]
        # The collection may be a segment or two away, as in /notes/by-slug/{slug}, but not beyond another object.
        literal = tuple(takewhile(lambda segment: "{" not in segment, reversed(before)))
        nouns += nouns_in(literal[::-1])[:2]
        if snake(place.name) in ("email", "username", "login") or names_a_person(place.name):
            return [PERSON, *listed_here] if PERSON in harness.holdings else listed_here
        return listed_here + _kinds_called(harness, nouns, segments)
    noun = noun_of(place.name)
    if snake(place.name) in ("email", "username", "login") and grants_access(route):
        nouns = [PERSON]
    elif noun and noun not in _OF_THE_SAME_KIND:
        nouns = [noun, re.sub("_(name|number|key|code)$", "", noun)]
    elif _id_names(place) or not place.names or noun == "parent" or _is_another_of_the_kind(inputs, place):
        # A bare `id` is of whatever holds it: the field above it, or else the collection in the path.
        nouns = [*map(noun_of, place.names), *nouns_in(segments)]
        nouns += [word for each in nouns_in(segments)[:1] for word in each.split("_")]
    else:
        return []
    return _kinds_called(harness, nouns, segments)


def _kinds_called(harness: "Harness", nouns: list[str], segments: tuple[str, ...]) -> list[str]:
    """Returns the kinds of the first noun that has any. Those whose path is most like the route's come first."""
    for noun in filter(None, nouns):
        kinds = [name for name in harness.holdings if is_the_same_noun(name, noun)]
        if names_a_person(noun) and PERSON in harness.holdings:
            kinds.insert(0, PERSON)
        if kinds:
            return sorted(kinds, key=lambda name: (name not in (noun, PERSON), -_nearness(harness, name, segments)))
    return []


def _collection_of(harness: "Harness", name: str) -> tuple[str, ...] | None:
    kind = harness.expectations.objects.get(name)
    route = kind and (kind.create or kind.find)
    if not route or name == PERSON:
        return None
    return outline(route)[:-1] if method_of(route) == "PUT" else outline(route)


def _nearness(harness: "Harness", name: str, segments: tuple[str, ...]) -> int:
    return sum(ours == theirs for ours, theirs in zip(_collection_of(harness, name) or (), segments, strict=False))


def _fields_for(place: Input, record: dict[str, Any]) -> list[str]:
    by_name = {snake(field): field for field in record}
    words = words_of(place.name)
    wanted = [*words[-1:], *_USUAL_FIELDS]
    if words[-1:] in (("username",), ("login",)):
        wanted.insert(1, "name")
    if place.location == "path" or ID_WORDS.intersection(words):
        wanted.insert(0, snake(place.name))
    if not ID_WORDS.intersection(words) and place.location == "path":
        # A placeholder such as {org} takes a name more often than a number.
        wanted.insert(2, "slug")
    wanted += [name for name in by_name if name.endswith(("_id", "_token"))][:1]
    return [by_name[name] for name in dict.fromkeys(wanted) if name in by_name]


def _fields_of_that_name(harness: "Harness", place: Input) -> list[ObjectReference]:
    """A `team_id` that no route lists may be a field of the person's own account, and a `token` one of a share link."""
    name = snake(place.name)
    if name in ID_WORDS or name in ("name", "key", "number"):
        return []
    found = []
    for kind, held in harness.holdings.items():
        for field in held.get(CALLER, ()):
            if snake(field) in (name, f"{name}_id") or snake(field).endswith(f"_{name}") or name == f"{kind}_{field}":
                found.append(ObjectReference(kind, field))
    return found


def _codes_for(harness: "Harness", inputs: RouteInputs, place: Input) -> list[ObjectReference]:
    """The `code` that /invites/accept or /join takes is a field of an invitation, or of what is being joined."""
    nouns = [word for each in (*nouns_in(outline(inputs.route)), place.name) for word in words_of(each)]
    found = []
    for kind, held in harness.holdings.items():
        is_named = any(is_the_same_noun(kind, noun) or ("invit" in kind and "invit" in noun) for noun in nouns)
        for field, value in held.get(CALLER, {}).items():
            lets_in = any(word in f"{kind} {field}".lower() for word in ("invit", "join", "share", "link"))
            is_taken_here = is_for_joining(inputs.route) or (is_named and not _makes(harness, inputs.route, kind))
            if lets_in and is_taken_here and CODES.intersection(words_of(field)[-1:]) and fits(inputs, place, value):
                found.append((not is_named, snake(field) != snake(place.name), ObjectReference(kind, field)))
    return [each[-1] for each in sorted(found, key=lambda each: each[:2])]


def _makes(harness: "Harness", route: str, name: str) -> bool:
    kind = harness.expectations.objects.get(name)
    return kind is not None and kind.create == route


def fits(inputs: RouteInputs, place: Input, value: Any) -> bool:
    if str(inputs.shapes.note(place.schema, "format")).startswith("uuid"):
        return is_uuid(value)
    if inputs.shapes.note(place.schema, "format") == "email":
        return "@" in str(value)
    try:
        checker = Checker(inputs.shapes.whole(place.schema))
    except Unsupported:
        return True
    # Outside a body, a number is sent as text. Documents often call such an id a string.
    is_called_an_id = bool(ID_WORDS.intersection(words_of(place.name)))
    return checker.fits(value) or (place.location != "body" and is_called_an_id and checker.fits(str(value)))
