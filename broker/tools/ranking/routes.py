"""Ranks routes as routes: the verb against the method, the noun against the last segment, and the general first."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, permutations
from operator import mul
from typing import Generic, NamedTuple, TypeVar

from broker.tools.ranking.english import SYNONYMS, Verb
from broker.tools.ranking.interface import Entry
from broker.tools.ranking.parsed_query import ParsedQuery
from broker.tools.ranking.parsed_route import ParsedRoute, RouteEffect
from broker.tools.ranking.scores import ScoredIndex, best_of

TextIndex = TypeVar("TextIndex", bound=ScoredIndex)


class Signals(NamedTuple):
    """What speaks for a route, or against it. Its fit is the sum of these, each times its weight."""

    text: float  # Its score in the index of text, as a share of the best route's.
    long_text: float  # The same, for each further word of a long request, which may quote a description.
    verb: float  # How well the verb suits what the route does.
    action: float  # The verb itself is in its last segment, or starts its title or description.
    terms: float  # How much of the request its words cover.
    resource: float  # How much of its last segment the request names.
    object: float  # The request's object is its resource.
    setting: float  # It lists or creates what the request names only as the place of its object.
    number: float  # Both are about one thing, or both about many.
    caller: float  # Both are about the caller.
    other_parents: float  # The rarity of the segments of its path that the request does not name.
    other_title: float  # The rarity of the words of its title that the request lacks.


WEIGHTS = Signals(
    text=1,
    long_text=1.5,
    verb=5,
    action=1,
    terms=3,
    resource=3,
    object=1,
    setting=-2,
    number=2.5,
    caller=2.5,
    other_parents=-5,
    other_title=-1,
)

_EFFECTS = (
    RouteEffect.READ,
    RouteEffect.CREATE,
    RouteEffect.PUT,
    RouteEffect.UPDATE,
    RouteEffect.DELETE,
    RouteEffect.ACT,
)
_SUITS = {
    Verb.READ: (1.0, 0.1, 0.0, 0.0, 0.0, 0.1),
    Verb.SEARCH: (1.0, 0.0, 0.0, 0.0, 0.0, 0.1),
    Verb.CREATE: (0.0, 1.0, 0.8, 0.3, 0.0, 0.7),
    Verb.SET: (0.0, 0.9, 1.0, 0.8, 0.0, 0.7),
    Verb.UPDATE: (0.0, 0.4, 0.9, 1.0, 0.1, 0.6),
    Verb.END: (0.0, 0.3, 0.7, 0.9, 0.7, 0.8),
    Verb.DELETE: (0.0, 0.1, 0.2, 0.3, 1.0, 0.5),
    Verb.UNDO: (0.0, 0.4, 0.5, 0.6, 1.0, 0.9),
    Verb.OTHER: (0.1, 0.9, 0.9, 0.7, 0.2, 0.9),
    Verb.UNKNOWN: (0.8, 0.6, 0.5, 0.5, 0.4, 0.6),
}

_SHORT_REQUEST = 2
_SYNONYM = 0.7
_SAME_START = 0.7
_START_LENGTH = 5
# The routes that are weighed are the best by text, and for each word the most general that have it as their resource.
_BY_TEXT = 50
_BY_RESOURCE = 40
_MOST_WEIGHED = 200
# The score of the best route, if no route shares a word with the request and only a synonym found it.
_SCORE_OF_A_SYNONYM = 0.2
# A route that passes a tool goes this part of the way from the tool's score to 1.
_LEAD = 0.05
# A route scores half as much as another whose fit is better by this.
_HALVING = 5

# For each stem of the catalogue that a request may mean, the request's terms that mean it, each with its strength.
Meanings = Mapping[str, Mapping[str, float]]


class RouteIndex(ScoredIndex, Generic[TextIndex]):
    """Puts the routes of another index in a better order.

    The best route takes the best score that any route had there, so that scores keep their scale. The tools that are
    not routes keep their scores.
    """

    def __init__(
        self, text: TextIndex, entries: Sequence[Entry], previous: "RouteIndex[TextIndex] | None" = None
    ) -> None:
        super().__init__(len(entries))
        self.text = text
        self._entries = entries
        known = previous._parsed if previous else {}
        self._parsed: dict[Entry, ParsedRoute] = {
            entry: known.get(entry) or ParsedRoute(entry) for entry in entries if entry.path
        }
        self._routes = {position: self._parsed[entry] for position, entry in enumerate(entries) if entry.path}
        self._by_resource: dict[str, list[int]] = {}
        counts: Counter[str] = Counter()
        for position, route in sorted(self._routes.items(), key=lambda each: len(each[1].parents)):
            counts.update(set(chain(route.resource, *route.parents, *route.titles)))
            for word in route.resource:
                self._by_resource.setdefault(word, []).append(position)
        most = math.log(len(self._routes) + 2)
        self._rarity = {word: 1 - math.log(count) / most for word, count in counts.items()}
        self._by_start: dict[str, list[str]] = {}
        for word in counts:
            self._by_start.setdefault(word[:_START_LENGTH], []).append(word)

    async def score(self, query: str, positions: Sequence[int], limit: int) -> dict[int, float]:
        eligible = set(filter(self._routes.__contains__, positions))
        if not eligible:
            return await self.text.score(query, positions, limit)
        scores = await self.text.score(query, positions, limit + _BY_TEXT)
        return best_of(await asyncio.to_thread(self._rescore, ParsedQuery.of(query), scores, eligible), limit)

    def _rescore(self, query: ParsedQuery, scores: Mapping[int, float], eligible: set[int]) -> dict[int, float]:
        routes = {position: score for position, score in scores.items() if position in eligible}
        tools = {position: score for position, score in scores.items() if position not in eligible}
        signals = self.signals(query, routes, eligible)
        if not signals:
            return tools
        fits = {position: sum(map(mul, WEIGHTS, each)) for position, each in signals.items()}
        [(best, best_fit)] = best_of(fits, 1).items()
        best_score = max(routes.values(), default=0) or _SCORE_OF_A_SYNONYM
        if tools:
            [(tool, tool_score)] = best_of(tools, 1).items()
            if tool_score >= best_score and _answers_better(signals[best], query, self._entries[tool]):
                best_score = tool_score + (1 - tool_score) * _LEAD
        return tools | {position: best_score * 2 ** ((fit - best_fit) / _HALVING) for position, fit in fits.items()}

    def signals(self, query: ParsedQuery, by_text: Mapping[int, float], eligible: set[int]) -> dict[int, Signals]:
        meanings = self._meanings(query)
        by_resource = (
            position
            for word in meanings
            for position in islice(filter(eligible.__contains__, self._by_resource.get(word, ())), _BY_RESOURCE)
        )
        best_text = max(by_text.values(), default=0) or 1
        strengths = {word: max(terms.values()) for word, terms in meanings.items()}
        candidates = {*by_text, *islice(by_resource, _MOST_WEIGHED)} or self._about_caller(query, eligible)
        return {
            position: self._weigh(
                query, meanings, strengths, self._routes[position], by_text.get(position, 0) / best_text
            )
            for position in candidates
        }

    def _about_caller(self, query: ParsedQuery, eligible: set[int]) -> set[int]:
        """Returns the caller's own routes, for a request in the first person that shares no word with any route."""
        if not query.is_about_caller:
            return set()
        own = {position for position in eligible if self._routes[position].is_about_caller}
        if query.object is None:
            return own
        # A question may be answered there, but "delete my boat" must not find the route that deletes the caller.
        return {each for each in own if query.verb is Verb.READ and self._routes[each].effect is RouteEffect.READ}

    def _meanings(self, query: ParsedQuery) -> Meanings:
        meanings: dict[str, dict[str, float]] = {term: {term: 1.0} for term in query.terms}
        for term in query.terms:
            for word in sorted(SYNONYMS.get(term, ())):
                meanings.setdefault(word, {}).setdefault(term, _SYNONYM)
            for word in self._by_start.get(term[:_START_LENGTH], ()):
                # This joins invite to invitation, but not transfer to transaction.
                if word.startswith(term[:-1]) or term.startswith(word[:-1]):
                    meanings.setdefault(word, {}).setdefault(term, _SAME_START)
        for first, second in permutations(query.terms, 2):
            # A path may run two words together, as in /lineitems. The first has lost any final e to the stemmer.
            for compound in (first + second, f"{first}e{second}"):
                if compound in self._rarity:
                    meanings.setdefault(compound, {}).update({first: 1.0, second: 1.0})
        return meanings

    def _weigh(
        self, query: ParsedQuery, meanings: Meanings, strengths: Mapping[str, float], route: ParsedRoute, text: float
    ) -> Signals:
        def named(words: Iterable[str], term: str | None) -> float:
            return max((meanings[word].get(term or "", 0) for word in words if word in meanings), default=0)

        def unnamed(words: Iterable[str]) -> list[float]:
            return [self._rarity[word] * (1 - strengths.get(word, 0)) for word in words]

        covered: dict[str, float] = {}
        for word in meanings.keys() & route.places.keys():
            for term, strength in meanings[word].items():
                covered[term] = max(covered.get(term, 0), strength * route.places[word])
        in_path = route.path_words
        other_titles = [sum(unnamed(word for word in title if word not in in_path)) for title in route.titles]
        is_of_a_collection = route.is_of_many or route.effect is RouteEffect.CREATE
        return Signals(
            text=text,
            long_text=text**2 * max(len(query.terms) - _SHORT_REQUEST, 0),
            verb=_SUITS[query.verb][_EFFECTS.index(route.effect)],
            action=named(route.actions, query.action),
            terms=sum(covered.values()),
            resource=sum(strengths.get(word, 0) for word in route.resource) / max(len(route.resource), 1),
            object=named(route.objects, query.object),
            setting=is_of_a_collection * max((named(route.resource[-1:], each) for each in query.setting), default=0),
            number=query.wants_many == route.is_of_many,
            caller=route.is_about_caller * (1 if query.is_about_caller else -0.3),
            other_parents=sum(max(unnamed(parent)) for parent in route.parents),
            other_title=math.log1p(min(other_titles, default=0)),
        )


def _answers_better(route: Signals, query: ParsedQuery, tool: Entry) -> bool:
    """Whether the route is about the request's object and the tool is not.

    Hundreds of routes share each noun of an API, so by text alone a tool could pass them all with one rare word.
    """
    if query.object is None or route.object < 1 or 2 * route.terms < len(query.terms):
        return False
    return ParsedRoute(tool).places.keys().isdisjoint([query.object, *SYNONYMS.get(query.object, ())])
