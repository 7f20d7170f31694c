"""Gathers what the probes of one route start from: its own request, its inputs, and the other forms that it takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from broker.matrix.actors import CALLER
from broker.matrix.harness import Harness
from broker.matrix.inputs import ITEM, Input, RouteInputs
from broker.matrix.names import (
    CODES,
    VISIBILITY,
    is_an_address,
    is_id_name,
    is_time_name,
    method_of,
    names_a_privilege,
    names_an_owner,
    noun_of,
    nouns_in,
    outline,
    outline_before,
    rank_of,
    snake,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.references import (
    choices_for,
    columns_for,
    described_references,
    fits,
    looks_like_an_id,
    references_for,
)
from broker.matrix.samples import PAST, sample
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import NoValue, ObjectReference
from broker.matrix.verbs import vocabulary
from broker.matrix.ways import MatrixCall
from broker.openapi import ABSENT

_ACTIONS = vocabulary("action op operation command cmd method type kind mode")
_SIZES = vocabulary("limit size page per offset skip count")
_BOUNDS = (0, 1_000_000, PAST, PAST[:10], "2099-01-01T00:00:00Z", "2099-01-01")
_MOST_VALUES = 20
_MOST_FIELDS = 30


@dataclass(frozen=True)
class Variant:
    """The route's request with something changed. `label` says what, and is empty if nothing is."""

    label: str
    call: MatrixCall
    place: Input | None = None


class RouteStudy:
    def __init__(self, harness: Harness, route: str, *, is_for_a_draft: bool = False) -> None:
        self.is_for_a_draft = is_for_a_draft
        self.is_the_brokers = route in harness.broker.services.builtin.routes
        self.harness = harness
        self.route = route
        self.entry = harness.expectations.routes[route]
        self.rule = harness.broker.services.rulebook().rule_of(route)
        self.inputs = RouteInputs(harness.broker, route)
        self.own = harness.sender.allowed(route)
        self.places = self.inputs.with_those_of(self.own.call)
        self.guessed = [each for each in self._guesses() if each not in self.places]
        """Inputs that the route may have, although neither its schema nor its request does."""
        self.places += self.guessed

    def _guesses(self) -> Iterator[Input]:
        """Yields the links and the switches in the table of a route whose body nothing describes."""
        if not self.inputs.has_an_undescribed_body or not isinstance(self.own.call.body, dict):
            return
        for column in columns_for(self.route, self.harness.clean_columns):
            if is_id_name(column) and not names_an_owner(column):
                links = (Input("body", (name,), parents=({},)) for name in dict.fromkeys((column, noun_of(column))))
                yield from (each for each in links if references_for(self.harness, self.inputs, each))
            elif VISIBILITY.intersection(words_of(column)) and not is_time_name(column):
                yield Input("body", (column,), {"type": ["boolean"]}, parents=({},))

    @property
    def is_a_read(self) -> bool:
        if self.entry.closed:
            return method_of(self.route) in ("GET", "HEAD", "OPTIONS")
        return not self.entry.writes

    @cached_property
    def references(self) -> dict[Input, ObjectReference]:
        """The object that each input names: as the route's request has it, or else as its name suggests."""
        found = {}
        for place in self.places:
            value = place.value_in(self.own.call)
            written = ObjectReference.of(value)
            if written and written.kind in self.harness.holdings:
                found[place] = written
            elif place.location != "path":
                named = references_for(self.harness, self.inputs, place)
                for reference in (named or described_references(self.harness, self.inputs, place))[:1]:
                    found[place] = reference
        return found

    @cached_property
    def kinds(self) -> list[str]:
        """The kinds of object that the route's own request names."""
        named = [place for place in self.references if ObjectReference.of(place.value_in(self.own.call))]
        return [self.references[place].kind for place in named]

    @cached_property
    def is_by_link(self) -> bool:
        """Whether knowing the id is meant to be enough, as it is with a share link or an invitation."""
        named = [each for place, each in self.references.items() if place.required and not self._is_its_id(place, each)]
        fields = [reference.field for reference in named]
        if any(CODES.intersection(words_of(field)) for field in fields):
            return self.own.call.method in ("GET", "HEAD", "POST")
        return self.is_a_read and bool({"public", "shared"}.intersection(nouns_in(outline(self.route))[-1:]))

    def _is_its_id(self, place: Input, reference: ObjectReference) -> bool:
        """The code in /talks/{code} is how every route names a talk, and is no secret."""
        is_a_link = any(word in reference.kind for word in ("invit", "share", "link"))
        if place.location != "path" or reference.field != "code" or is_a_link:
            return False
        return nouns_in(outline_before(self.route, place.name))[:1] == [reference.kind]

    @cached_property
    def forms(self) -> list[Variant]:
        """The request, and the same for each other action and each other branch of a union. Each may be other code."""
        found = [Variant("", self.own.call)]
        for place, form in self.inputs.branches():
            value = sample(self.inputs.shapes, {**form, "type": ["object"]})
            call = self._with_own_ids(self.inputs.put(self.own.call, place, value))
            actions = [Input("body", (*place.trail, name), schema) for name, schema in form["properties"].items()]
            tagged = [
                Variant(f"{action}={as_text(value)}", self.inputs.put(call, action, value))
                for action in actions
                if snake(action.name) in _ACTIONS or len(self.inputs.choices(action)) == 1
                for value in self.inputs.choices(action)[:_MOST_VALUES]
            ]
            found += tagged or [Variant(f"{place} as {form.get('title') or '+'.join(form['properties'])}", call)]
        found += [each for each in self.values if each.place and snake(each.place.name) in _ACTIONS]
        distinct: dict[str, Variant] = {}
        for each in found:
            if all(each.call != other.call for other in distinct.values()):
                distinct.setdefault(each.label, each)
        return list(distinct.values())

    @cached_property
    def values(self) -> list[Variant]:
        """The request with each other value of each enum and boolean."""
        found = []
        for place in self.places:
            for value in self.choices(place)[:_MOST_VALUES]:
                call = self.put(self.own.call, place, value)
                if call != self.own.call:
                    found.append(Variant(f"{place}={as_text(value)}", call, place))
        return found

    @cached_property
    def roles(self) -> list[Variant]:
        """The request with the highest role that it can ask for: alone, and for each object that it can name beside."""
        found = []
        for role in (place for place in self.places if names_a_privilege(place.name)):
            asking = [each for each in self.values if each.place == role]
            for each in sorted(asking, key=lambda each: rank_of(role.value_in(each.call)))[-1:]:
                found.append(each)
                for place, reference in self.references.items():
                    is_beside = place.trail[:-1] == role.trail[:-1] and reference.kind != PERSON
                    if is_beside and place.location == "body" and place.value_in(each.call) is ABSENT:
                        call = self.put(each.call, place, str(reference))
                        found.append(Variant(f"{each.label} and {place}", call, role))
        return found

    def choices(self, place: Input) -> list[Any]:
        if place in self.references:
            return []
        return choices_for(self.harness, self.inputs, place)

    def put(self, call: MatrixCall, place: Input, value: Any) -> MatrixCall:
        """As `inputs.put`. What a new part of the request requires is the sender's own object, or a real role."""
        filled = self.inputs.put(call, place, value)
        is_a_new_part = len(place.names) > 1 and replace(place, trail=place.trail[:-1]).value_in(call) is ABSENT
        for other in (each for each in self.places if each != place and each.value_in(call) is ABSENT):
            is_required = other.value_in(filled) is not ABSENT
            is_beside = is_a_new_part and (other.location, other.trail[:-1]) == (place.location, place.trail[:-1])
            if is_required and other in self.references:
                filled = self.inputs.put(filled, other, str(self.references[other]))
            elif (is_required or is_beside) and self.choices(other) and not self.inputs.choices(other):
                filled = self.inputs.put(filled, other, self.choices(other)[-1])
        return filled

    @cached_property
    def further_fields(self) -> list[Variant]:
        """The request with each optional field of its body, since one may be for administrators alone."""
        found: list[Variant] = []
        fullest = self.own.call
        for place in self.places:
            is_plain = place not in self.references and not looks_like_an_id(self.inputs, place)
            if place.location == "body" and is_plain and place.value_in(self.own.call) is ABSENT:
                value = sample(self.inputs.shapes, place.schema, place.name)
                if value is not None and not self.choices(place) and len(found) < _MOST_FIELDS:
                    found.append(Variant(f"a value for {place}", self.inputs.put(self.own.call, place, value), place))
                    if is_an_address(place.name):
                        fullest = self.inputs.put(fullest, place, value)
            elif place.location == "query" and is_plain and place in self.inputs.read_by_name:
                # Nothing says what it takes, and these two turn most switches on.
                for value in ("true", 1):
                    found.append(Variant(f"{place}={value}", self.inputs.put(self.own.call, place, value), place))
            elif place.location == "query" and is_plain and self.is_a_read and len(found) < _MOST_FIELDS:
                # A cursor or a bound may lead to another query, which shows only if the value takes every row in.
                for value in (each for each in _BOUNDS if self._is_bounded_by(place, each)):
                    found.append(Variant(f"{place}={value}", self.inputs.put(self.own.call, place, value), place))
        for place in (each for each in self.references if each.trail[-1:] == (ITEM,) and each.location == "body"):
            # A handler may take an empty list of ids to mean all of them.
            holder = replace(place, trail=place.trail[:-1])
            if place.value_in(self.own.call) is not ABSENT and holder.trail:
                found.append(Variant(f"an empty {holder}", self.inputs.put(self.own.call, holder, []), holder))
        # A mode is often looked at only if there is an address for it to apply to.
        for each in self.values if fullest != self.own.call else ():
            if each.place and each.place.location == "body":
                call = self.inputs.put(fullest, each.place, each.place.value_in(each.call))
                found.append(Variant(f"{each.label} and its addresses", call, each.place))
        return found

    @cached_property
    def single_fields(self) -> list[Variant]:
        """The write with each field alone, besides those that it requires. Each may have its own check."""
        body = self.own.call.body
        if self.is_a_read or not isinstance(body, dict):
            return []
        described = [each for each in self.inputs.every if each.location == "body"]
        needed = {each.trail[0] for each in described if each.required}
        if not described and self.own.call.method != "PATCH":
            needed = set(body)
        least = replace(self.own.call, body={name: value for name, value in body.items() if name in needed})
        found: dict[str, Variant] = {}
        for place in (each for each in self.places if each.location in ("body", "query")):
            values = {f"{place}={as_text(each)}": each for each in self.choices(place)[:_MOST_VALUES]}
            if not values and place.value_in(least) is ABSENT and place.location == "body":
                values = {str(place): self._a_value_for(place)}
            for label, value in values.items():
                call = self.put(least, place, value)
                if value is not None and all(call != form.call for form in self.forms):
                    found.setdefault(repr(call), Variant(label, call, place))
        return list(found.values())[:_MOST_FIELDS]

    def _a_value_for(self, place: Input) -> Any:
        if place.value_in(self.own.call) is not ABSENT:
            return place.value_in(self.own.call)
        if place in self.references:
            return str(self.references[place])
        return None if looks_like_an_id(self.inputs, place) else sample(self.inputs.shapes, place.schema, place.name)

    def _is_bounded_by(self, place: Input, value: str | int) -> bool:
        if self.choices(place) or not fits(self.inputs, place, value):
            return False
        form = str(self.inputs.shapes.note(place.schema, "format"))
        if isinstance(value, int):
            return not _SIZES.intersection(words_of(place.name))
        return form == ("date-time" if "T" in value else "date")

    def variants(self) -> Iterator[Variant]:
        """Yields every request that the route's own sender might make, with objects of their own."""
        yield from self.forms
        yield from (each for each in self.values if each not in self.forms)
        for form in self.forms:
            for place, reference in self.references.items():
                if place.value_in(form.call) is ABSENT and self.belongs_in(form, place):
                    label = " with ".join(filter(None, (str(place), form.label)))
                    yield Variant(label, self.put(form.call, place, str(reference)))

    def belongs_in(self, form: Variant, place: Input) -> bool:
        """False if giving the input a value would undo what makes this form another, as in another branch."""
        filled = self.inputs.put(form.call, place, None)
        others = [each for each in self.places if each != place and each.value_in(form.call) is not ABSENT]
        return all(each.value_in(filled) == each.value_in(form.call) for each in others)

    def attempt(self, call: MatrixCall) -> Attempted:
        return replace(self.own, call=call)

    def attempt_with(self, place: Input, value: Any) -> Attempted:
        """Returns the route's own request with this one value."""
        return self.attempt(self.put(self.own.call, place, value))

    async def answer_to(self, attempt: Attempted) -> Answer | None:
        return await self.harness.sender.recall_if_possible(attempt)

    async def success(self, attempt: Attempted) -> Answer | None:
        answer = await self.answer_to(attempt)
        return answer if answer and answer.ok else None

    async def value_of(self, value: Any, owner: str = CALLER) -> Any:
        """Returns what a `$name` stands for in the clean state, or None."""
        try:
            return await self.harness.filler(owner, "", clean=True).fill(value)
        except NoValue:
            return None

    def _with_own_ids(self, call: MatrixCall) -> MatrixCall:
        """Puts the sender's own objects in place of the ids that were made up for a new part of the request."""
        for place, reference in self.references.items():
            value = place.value_in(call)
            if value is not ABSENT and value != place.value_in(self.own.call):
                call = self.inputs.put(call, place, str(reference))
        return call


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
