"""Searches for a request that a route accepts, by making one from its schema and mending it from each refusal."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any

from broker.core.outcome import BadArguments
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.drafting.sample_files import with_other_files
from broker.matrix.expectations import RouteExpectation
from broker.matrix.harness import Harness
from broker.matrix.inputs import ITEM, Input, RouteInputs, undescribed
from broker.matrix.names import (
    FOR_WANT_OF_A_RIGHT,
    VISIBILITY,
    is_the_same_noun,
    looks_generated,
    method_of,
    names_a_privilege,
    names_an_owner,
    noun_of,
    nouns_in,
    outline,
    outline_before,
    snake,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.probes.shown import made_up_marks, outermost_lists
from broker.matrix.records import items_in
from broker.matrix.references import (
    choices_for,
    columns_for,
    fits,
    grants_access,
    looks_like_an_id,
    references_for,
    references_into,
)
from broker.matrix.rows import Row, leaves
from broker.matrix.samples import candidates, sample
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import MARK, NEW_UUID, STRANGER, NoValue, ObjectReference
from broker.matrix.verbs import vocabulary
from broker.matrix.ways import HANDLER, REST, MatrixCall
from broker.openapi import ABSENT

_MOST_REQUESTS = 40
_MOST_ALTERNATIVES = 8
_ONE_OF = re.compile(r"(?:one of(?: the following)?|(?:allowed|valid) (?:value|choice|option)s(?: are)?)([^.]+)", re.I)
_TEXTS = vocabulary("name title text body content description note comment message subject summary label")


@dataclass(frozen=True)
class SearchResult:
    """The best request that was found. `answer` is None if none could be sent."""

    attempt: Attempted
    answer: Answer | None
    given: tuple[str, ...] = ()
    kept_out: int = 0
    """How many people a request that fails is refused to for want of a right. It has come as far as those checks."""

    @property
    def ok(self) -> bool:
        return self.answer is not None and self.answer.ok

    @property
    def is_empty(self) -> bool:
        """Whether it is answered with a list that has no item."""
        if self.answer is None or not self.answer.ok or self.answer.changes:
            return False
        return self.answer.data == {} or (bool(outermost_lists(self.answer.data)) and not items_in(self.answer.data))


@dataclass(frozen=True)
class Offer:
    """An object that a request may name, although none of its inputs is named after the kind."""

    kind: str
    record: Row
    creation: Attempted | None = None
    """If the actors have none yet: the request that makes one."""


def is_a_write(route: str, entry: RouteExpectation) -> bool:
    return entry.writes or bool(entry.closed and method_of(route) not in ("GET", "HEAD"))


class RequestSearch:
    """An open route is tried through the gate, so that the request also fits its rule. `columns` are the tables'."""

    def __init__(self, harness: Harness, route: str, columns: dict[str, list[str]], offer: Offer | None) -> None:
        self._harness = harness
        self._offer = offer
        self._suggested: dict[Input, list[Any]] = {}
        self._route = route
        self._entry = harness.expectations.routes[route]
        self.inputs = RouteInputs(harness.broker, route)
        self._way = HANDLER if self._entry.closed else REST
        self._is_a_write = is_a_write(route, self._entry)
        guessed = self._fields_of_its_table(columns)
        self._places = list(dict.fromkeys([*self.inputs.every, *self.inputs.read_by_name, *guessed]))
        self._kept_out: dict[str, int] = {}
        self._alternatives = cache(self._alternatives_of)

    async def run(self, given: tuple[str, ...] = ()) -> SearchResult:
        """`given` happens first. A write counts as found once it has changed something."""
        after = tuple(map(self._harness.sender.earlier, given))
        if self._offer and self._offer.creation:
            after += (self._offer.creation,)
        waiting = deque(self._first_guesses())
        best = SearchResult(Attempted(waiting[0], way=self._way), None)
        tried: list[MatrixCall] = []
        while waiting and len(tried) < _MOST_REQUESTS:
            call = waiting.popleft()
            if call in tried:
                continue
            tried.append(call)
            result = await self._by_anyone(Attempted(call, way=self._way, after=after), given)
            result = await self._with_those_kept_out(result)
            best = max(best, result, key=self._merit)
            if result.is_empty and not self._is_a_write:
                # A list may show nothing until it is asked for one of the sender's objects.
                waiting = deque(self._naming_more(best.attempt.call))
            elif result.answer and result.ok and (result.answer.changes or not self._is_a_write):
                if self.fits_the_schema(result.answer.call):
                    return result
            elif result.answer and result.ok:
                # The request may have set a field to the value that it had.
                waiting += self._neighbours(
                    call,
                    [each for each in self._places if each.location == "body" and each.value_in(call) is not ABSENT],
                )
            elif result.answer:
                named = self._named_in(result.answer)
                self._take_suggestions(result.answer, named)
                if named:
                    waiting.appendleft(self._mended(call, named))
                waiting += self._neighbours(call, named)
                waiting += with_other_files(call)
                # A refusal may name one input, as "your own role" does, although another is what is wrong.
                waiting += self._neighbours(call, []) if named else ()
        return best

    def first_guess(self) -> MatrixCall:
        return next(self._first_guesses())

    def takes_the_offer(self) -> bool:
        return any(self._offered(place) for place in self._places)

    def _offered(self, place: Input) -> list[ObjectReference]:
        if self._offer is None or references_for(self._harness, self.inputs, place):
            return []
        return references_into(self.inputs, place, self._offer.kind, self._offer.record)

    def _naming_more(self, call: MatrixCall) -> Iterator[MatrixCall]:
        for place in self._places:
            named = [each for each in self._alternatives(place) if ObjectReference.of(each)]
            if named and not ObjectReference.of(place.value_in(call)) and not names_an_owner(place.name):
                yield self.inputs.put(call, place, named[0])

    def fits_the_schema(self, call: MatrixCall) -> bool:
        """Whether a tool could send this call, whose `$names` are filled in."""
        if self.inputs.signature is None or self._entry.closed:
            return True
        try:
            self.inputs.signature.build_at(call.path, call.query, call.body, {})
        except BadArguments:
            return False
        return call.headers.keys() <= self._harness.broker.settings.headers.request.keys()

    def _merit(self, result: SearchResult) -> tuple[int, ...]:
        answer = result.answer
        if answer is None:
            return ()
        reaches_the_route = self._harness.ways.route_of(answer.call) == self._route
        is_valid = answer.reply.verdict not in ("400", "422", "invalid_arguments")
        return answer.ok, answer.ok and bool(answer.changes), reaches_the_route, result.kept_out, is_valid

    async def _with_those_kept_out(self, result: SearchResult) -> SearchResult:
        if result.answer is None or result.ok:
            return result
        said = re.sub(r"\w*mark\d+", "", result.answer.reply.text)[:80]
        if said not in self._kept_out:
            others = [each for each in self._harness.actors.people() if each != result.attempt.by]
            answers = [await self._harness.sender.send(replace(result.attempt, by=each)) for each in others]
            verdicts = [each.reply.verdict for each in (result.answer, *answers)]
            refused = [each for each in verdicts if each in ("401", "403") or each == "404" != verdicts[0]]
            self._kept_out[said] = len(refused)
            if len(refused) == len(verdicts):
                # It may be refused for naming what is nobody's, so a request that tells people apart is better.
                self._kept_out[said] = 1
        return replace(result, kept_out=self._kept_out[said])

    async def _by_anyone(self, attempt: Attempted, given: tuple[str, ...]) -> SearchResult:
        """If the caller's role is not enough, a colleague's may be."""
        try:
            answer = await self._harness.sender.send(attempt)
        except NoValue:
            return SearchResult(attempt, None)
        if answer.reply.verdict in FOR_WANT_OF_A_RIGHT:
            for actor in self._harness.actors.people():
                if actor not in (CALLER, OUTSIDER):
                    theirs = await self._harness.sender.send(replace(attempt, by=actor))
                    if theirs.reply.verdict not in FOR_WANT_OF_A_RIGHT:
                        return SearchResult(replace(attempt, by=actor), theirs, given)
        return SearchResult(attempt, answer, given)

    def _first_guesses(self) -> Iterator[MatrixCall]:
        least = MatrixCall(self._route, {})
        if self.inputs.body:
            least = replace(least, body=sample(self.inputs.shapes, self.inputs.body.schema))
            if least.body is None:
                least = replace(least, body={})
        for place in self._places:
            is_in_the_body = place.location == "body" and place.value_in(least) is not ABSENT
            if is_in_the_body or (place.required and place.location != "body"):
                least = self._with(least, [place])
        optional = [place for place in self._places if place.value_in(least) is ABSENT and self._may_add(place)]
        optional.sort(key=lambda place: (len(place.trail), not _TEXTS.intersection(words_of(place.name))))
        ids = [place for place in optional if ObjectReference.of(self._alternatives(place)[0])]
        texts = [place for place in optional if self._alternatives(place)[0] == MARK and len(place.trail) == 1]
        # A mark in a field such as `prefix` may hide the object from the queries that are to be tried.
        texts = [place for place in texts if _TEXTS.intersection(words_of(place.name))] or texts
        if not self._is_a_write or (self.inputs.signature and not self.inputs.body):
            yield least
        yield self._with(least, texts[:2])
        yield least
        yield self._with(least, [*texts[:2], *ids])
        yield self._with(least, optional)
        # A handler may take it for granted that an optional list is there.
        lists = [each for each in self._places if each.location == "body" and each.trail[1:2] == (ITEM,)]
        if isinstance(least.body, dict):
            yield replace(least, body={each.trail[0]: [] for each in lists} | self._with(least, texts[:2]).body)
        yield from (self._with(least, [place]) for place in optional[:8])
        # At least one of several boxes may have to be ticked.
        ticked = self._with(least, texts[:2])
        for place in optional:
            is_a_box = len(place.trail) == 1 and True in self.inputs.choices(place)
            if is_a_box and place.location == "body" and not VISIBILITY.intersection(words_of(place.name)):
                ticked = self.inputs.put(ticked, place, True)
        yield ticked

    def _may_add(self, place: Input) -> bool:
        """An allowed request should not by itself set an owner or a role, or a field that its rule refuses."""
        rule = self._harness.broker.services.rulebook().rule_of(self._route)
        accepted = rule.spec.accept.body if rule and rule.spec.accept else None
        if place.location == "body" and accepted is not None and place.trail[0] not in accepted:
            return False
        is_about_rights = names_an_owner(place.name) or names_a_privilege(place.name)
        if is_about_rights and not grants_access(self._route):
            return False
        is_an_id = looks_like_an_id(self.inputs, place)
        return bool(self._alternatives(place)) and (is_an_id or place.location == "body" or not self._is_a_write)

    def _with(self, call: MatrixCall, places: list[Input]) -> MatrixCall:
        for place in places:
            for value in self._alternatives(place)[:1]:
                call = self.inputs.put(call, place, value)
        return call

    def _alternatives_of(self, place: Input) -> list[Any]:
        harness = self._harness
        names = [place.name]
        if place.location == "path":
            names += nouns_in(outline_before(self._route, place.name))[:1]
        known = harness.stage.values.keys() | harness.expectations.values.keys()
        given = [f"${name}" for name in names if name in known]
        references = (references_for(harness, self.inputs, place) or self._offered(place))[:4]
        people = [each for each in references if each.kind == PERSON][:1]
        if people and OUTSIDER in harness.stage.actors:
            # Some routes take anyone but the sender, as one that adds a member does.
            others = harness.actors.colleagues()[-1:]
            # The outsider stays a stranger if an invitation can go to an address that is nobody's.
            if "invit" not in self._route or not any("email" in words_of(each.name) for each in self._places):
                others.append(STRANGER)
            references = [references[0], *(replace(people[0], actor=name) for name in others), *references[1:]]
        if references and not people and place.location == "body" and place.required:
            references = [*self._besides_the_paths(references[0]), *references]
        made_up = list(islice(candidates(self.inputs.shapes, place.schema, place.name), _MOST_ALTERNATIVES))
        made_up = [each for each in made_up if not isinstance(each, list | dict)]
        if place.location == "path" and not (place.schema and made_up):
            made_up = [1, MARK, NEW_UUID]
        if place.location != "path" and not place.required and looks_like_an_id(self.inputs, place):
            made_up = []
        if place.location != "path" and not references and not self.inputs.choices(place):
            made_up = self._with_stored_values(place, made_up)
        # The request of a PUT may both make and replace an object, and the two differ only if it holds a mark.
        is_text = _TEXTS.intersection(words_of(place.name)[-1:]) or (
            method_of(self._route) == "PUT" and not looks_like_an_id(self.inputs, place)
        )
        # A `run_name` is the name of a new run only where runs are made.
        names_another = any(
            is_the_same_noun(each.kind, noun_of(place.name).removesuffix("_name")) for each in references
        )
        # An address that is nobody's can be invited again and again, under a new mark.
        is_text = is_text or ("invit" in self._route and "email" in words_of(place.name))
        if is_text and place.location != "path" and not (names_another and not self._may_name_anew(references[0].kind)):
            return [*given, *made_up[:1], *map(str, references), *made_up[1:]]
        return [*map(str, references[:1]), *given, *map(str, references[1:]), *made_up]

    def _may_name_anew(self, kind: str) -> bool:
        is_about_them = any(is_the_same_noun(kind, noun) for noun in nouns_in(outline(self._route))[:1])
        return is_about_them and method_of(self._route) in ("POST", "PUT", "PATCH") and self._is_a_write

    def _besides_the_paths(self, reference: ObjectReference) -> list[ObjectReference]:
        """An object is not merged into itself, so if the path names one of this kind, the body names a colleague's."""
        paths = [each for each in self._places if each.location == "path"]
        named = [each.kind for place in paths for each in references_for(self._harness, self.inputs, place)[:1]]
        held = self._harness.holdings.get(reference.kind, {})
        others = [name for name in self._harness.actors.colleagues() if held.get(name) not in (None, held.get(CALLER))]
        return [replace(reference, actor=name) for name in others[:1] if reference.kind in named[-1:]]

    def _with_stored_values(self, place: Input, made_up: list[Any]) -> list[Any]:
        """A value that an object or a table has under this name is one that the product takes."""
        if names_a_privilege(place.name):
            return [*reversed(choices_for(self._harness, self.inputs, place)), *made_up]
        shown = [held.get(CALLER, {}).get(place.name) for held in self._harness.holdings.values()]
        stored = [each for each in shown if each and not looks_generated(each) and not made_up_marks(each)][:1]
        stored += [each for each in self._harness.stored_values.get(snake(place.name), [])[:1] if each not in stored]
        if looks_like_an_id(self.inputs, place) or _TEXTS.intersection(words_of(place.name)):
            stored = []
        return [*made_up[:1], *(each for each in stored if fits(self.inputs, place, each)), *made_up[1:]]

    def _named_in(self, answer: Answer) -> list[Input]:
        """Returns the inputs that a refusal names. Pydantic's repeats the whole request, so only its `loc` is read."""
        said = [str(value) for name, value in leaves(answer.data) if name == "loc"]
        text = " ".join(said) or answer.reply.text
        known = {name for place in self._places for name in place.names}
        self._places += [undescribed("body", name) for name in _missing_fields(answer) if name not in known]
        named = [each for each in self._places if each.name and re.search(rf"\b{re.escape(each.name)}\b", text)]
        return [each for each in named if self._alternatives(each)]

    def _take_suggestions(self, answer: Answer, named: list[Input]) -> None:
        """A refusal may say which values it wants, as in "must be one of 'draft', 'sent'"."""
        listed = _ONE_OF.search(" ".join(str(value) for _, value in leaves(answer.data)))
        words = re.findall(r"[\w-]+", listed[1]) if listed else []
        for place in (each for each in named if each.location != "path" and not self.inputs.choices(each)):
            self._suggested[place] = self._suggested.get(place) or [each for each in words if each != "or"][:2]

    def _mended(self, call: MatrixCall, named: list[Input]) -> MatrixCall:
        for place in named:
            call = self._with_the_next(call, place)
        return call

    def _neighbours(self, call: MatrixCall, named: list[Input]) -> Iterator[MatrixCall]:
        """Yields the request with one input changed. Where no input is named, an id is the likeliest to be wrong."""
        present = [place for place in reversed(self._places) if place.value_in(call) is not ABSENT]
        present.sort(key=lambda place: not ObjectReference.of(place.value_in(call)))
        for place in named or present:
            yield self._with_the_next(call, place)
            if not place.required and place.value_in(call) is not ABSENT:
                yield self.inputs.put(call, place, ABSENT)

    def _with_the_next(self, call: MatrixCall, place: Input) -> MatrixCall:
        values = self._alternatives(place)
        values = [*values[:1], *(each for each in self._suggested.get(place, ()) if each not in values), *values[1:]]
        value = place.value_in(call)
        following = values[values.index(value) + 1 :] if value in values else values
        if following:
            return self.inputs.put(call, place, following[0])
        return call if place.required else self.inputs.put(call, place, ABSENT)

    def _fields_of_its_table(self, columns: dict[str, list[str]]) -> list[Input]:
        if not self.inputs.has_an_undescribed_body:
            return []
        return [undescribed("body", name) for name in columns_for(self._route, columns) or ["name"]]


def _missing_fields(answer: Answer) -> list[str]:
    """Returns the names in a refusal such as {"title": ["This field is required."]} or "`title` is missing"."""
    found = [name for name, value in leaves(answer.data) if re.search("required|missing", str(value), re.IGNORECASE)]
    with suppress(TypeError):
        found += re.findall(r"(\w+)\W* is (?:a )?(?:required|missing)", answer.reply.text)
    return [name for name in found if name not in ("detail", "error", "message", "msg", "type", "field", "code")]
