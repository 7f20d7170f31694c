"""Finds each drafted route's request, and what has to happen before it, and writes them into the route's entry."""

from dataclasses import replace
from typing import Any

from broker.matrix.actors import CALLER
from broker.matrix.drafting.requests import Offer, RequestSearch, SearchResult, is_a_write
from broker.matrix.harness import Harness
from broker.matrix.names import method_of, nouns_in, outline
from broker.matrix.redaction import without_secrets
from broker.matrix.sender import Answer
from broker.matrix.values import MARK
from broker.openapi import ABSENT

_MOST_NEAR_WRITES = 4


class RouteSolver:
    def __init__(self, harness: Harness, drafted: set[str], columns: dict[str, list[str]]) -> None:
        self._harness = harness
        self._entries = harness.expectations.routes
        self._blank = {route: entry for route, entry in self._entries.items() if route in drafted}
        self._columns = columns
        self._results: dict[str, tuple[int, SearchResult]] = {}
        self.offers: dict[str, Offer] = {}
        """For a route, an object that its request has been found to need."""

    async def solve(self, route: str, given: tuple[str, ...] = ()) -> SearchResult:
        harness = self._harness
        if route not in self._blank:
            attempt = harness.sender.allowed(route)
            return SearchResult(attempt, await harness.sender.recall_if_possible(attempt))
        # A search can end otherwise only if there are objects that it did not have before.
        state = hash(repr([harness.expectations.objects, route in self.offers]))
        earlier_state, earlier = self._results.get(route, (None, None))
        # A PUT is searched for again once it has made its objects, so that its own request replaces one.
        is_settled = self._makes_a_kind(route) and method_of(route) != "PUT" and not (earlier and earlier.is_empty)
        if earlier and not given and (earlier_state == state or is_settled):
            return earlier
        self._entries[route] = self._blank[route]
        search = self.search_for(route, self.offers.get(route))
        result = await search.run(given)
        if given and earlier and not self.is_complete(result):
            result = earlier
        self._results[route] = (state, result)
        self._entries[route] = self._blank[route].model_copy(update=self._keys_from(search, result))
        return result

    def search_for(self, route: str, offer: Offer | None) -> RequestSearch:
        return RequestSearch(self._harness, route, self._columns, offer)

    def is_complete(self, result: SearchResult) -> bool:
        """Whether the request succeeds, and changes or shows something."""
        if result.answer is None or not result.ok:
            return False
        if is_a_write(result.attempt.call.route, self._entries[result.attempt.call.route]):
            return bool(result.answer.changes)
        return not result.is_empty

    async def solve_all(self) -> dict[str, SearchResult]:
        return {route: await self.solve(route) for route in self._blank}

    async def finish(self) -> None:
        """Call this once every kind is known."""
        results = await self.solve_all()
        for route, result in results.items():
            if result.ok and self._makes_a_kind(route) and self._entries[route].effect:
                # It was found before later kinds were, and may do more to those, or nothing more once it has been done.
                answer = await self._harness.sender.send(result.attempt)
                keys = {"effect": _effect_of(answer)} if answer.ok else await self._after_making_room(route, answer)
                self._entries[route] = self._entries[route].model_copy(update=keys)
        for route, result in results.items():
            if result.answer and not self.is_complete(result) and not result.is_empty and not self._makes_a_kind(route):
                await self._solve_after_another(route, results)

    async def _after_making_room(self, route: str, refusal: Answer) -> dict[str, Any]:
        """A request that has made its sender's object may be refused as a duplicate until that object is deleted."""
        sender = self._harness.sender
        for other in self._entries:
            if method_of(other) == "DELETE" and outline(other) == (*outline(route), "{}"):
                deletion = replace(sender.allowed(other), after=())
                answer = await sender.recall_if_possible(replace(sender.allowed(route), after=(deletion,)))
                if answer and answer.ok:
                    return {"given": (other,), "effect": _effect_of(answer)}
        return {"untested": self._why_not(SearchResult(sender.allowed(route), refusal))}

    async def _solve_after_another(self, route: str, results: dict[str, SearchResult]) -> None:
        """A route may undo what another does, as `restore` undoes DELETE, and then needs that one first."""
        for other in near_writes(route, results):
            is_a_sibling = len(_common_start(outline(route), outline(other))) >= len(outline(route)) - 1
            if is_a_sibling and not self._entries[other].given and (await self.solve(route, (other,))).given:
                return

    def _makes_a_kind(self, route: str) -> bool:
        return any(route in (kind.create, kind.find) for kind in self._harness.expectations.objects.values())

    def _keys_from(self, search: RequestSearch, result: SearchResult) -> dict[str, Any]:
        call = result.attempt.call
        answer = result.answer
        entry = self._blank[call.route]
        keys: dict[str, Any] = {"params": dict(call.params), "query": dict(call.query), "headers": dict(call.headers)}
        if call.body is not ABSENT:
            keys["body"] = call.body
        if answer is None or not answer.ok:
            if not entry.closed:
                keys["untested"] = self._why_not(result)
            return keys
        keys["given"] = result.given
        # A rule with `when` or `after` asks for some calls only.
        keys["approval"] = answer.was_approved
        if result.attempt.by != CALLER:
            keys["by"] = result.attempt.by
        if entry.writes and not entry.closed:
            keys["effect"] = _effect_of(answer)
            if method_of(call.route) == "PUT" and self._makes_a_kind(call.route) and MARK not in repr(call):
                # The next run makes the object with this very request, so sending it again changes nothing.
                keys["effect"] = False
        if not search.fits_the_schema(answer.call):
            reason = "the request that succeeds is not one that its schema, or `headers.request`, lets a tool send"
            keys["skip"] = dict.fromkeys(("tool", "call_api", "read_api", "python"), reason)
        return keys

    def _why_not(self, result: SearchResult) -> str:
        if result.answer is None:
            return "it names an object that the caller lacks."
        said = " ".join(without_secrets(result.answer.reply.text, self._harness.actors.secrets()).split())
        return f"the draft's best got {said[:160]}."


def near_writes(route: str, results: dict[str, SearchResult]) -> list[str]:
    """Returns the writes that have a request which works, and whose paths are most like this route's."""
    segments = outline(route)
    words = set("_".join(nouns_in(segments)[:1]).split("_"))

    def nearness(other: str) -> tuple[int, int, bool]:
        start = _common_start(segments, outline(other))
        common = words.intersection("_".join(nouns_in(outline(other)[len(start) :])).split("_"))
        return len(nouns_in(start)) + start.count("{}"), len(common), method_of(other) == "DELETE"

    writes = [other for other, result in results.items() if result.answer and result.ok and result.answer.changes]
    near = [other for other in writes if other != route and any(nearness(other)[:2])]
    return sorted(near, key=nearness, reverse=True)[:_MOST_NEAR_WRITES]


def _effect_of(answer: Answer) -> tuple[str, ...] | bool:
    return tuple(change.name for change in answer.changes) or False


def _common_start(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    pairs = list(zip(first, second, strict=False))
    end = next((index for index, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))
    return first[:end]
