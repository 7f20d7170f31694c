"""Suggests the closest routes that the caller may call, when the path that it gave is not a listed route."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest

from broker.core.actor import Actor
from broker.core.request import PLACEHOLDER, ApiRequest
from broker.core.rules import Rule, decide

_MAX_SEGMENTS = 12
_MAX_SEGMENT_CHARS = 60
_MAX_CANDIDATES = 40
_MAX_SHOWN = 3
_PLACEHOLDER_FITS = 0.6


def suggestion(request: ApiRequest, rules: Iterable[Rule], actor: Actor, api_root: str) -> str:
    """Returns a sentence for the refusal. Routes that the actor may not call have no effect on it."""
    given = [each[:_MAX_SEGMENT_CHARS] for each in _segments(request.path, api_root)[:_MAX_SEGMENTS]]
    open_to = {rule.route: _segments(rule.pattern, api_root) for rule in rules if not decide(rule.route, rule, actor)}
    words = {PLACEHOLDER.sub("", segment) for pattern in open_to.values() for segment in pattern} - {""}
    likeness = [_similar_words(segment, words) for segment in given]
    near = {word for each in likeness for word in each}
    shared = {route: sum(PLACEHOLDER.sub("", each) in near for each in pattern) for route, pattern in open_to.items()}
    # Scoring is costly, so only the routes that share the most words with the path are scored.
    related = [route for route, count in shared.items() if count]
    candidates = nlargest(_MAX_CANDIDATES, related, key=lambda route: (shared[route], -len(open_to[route])))

    def score(route: str) -> float:
        method_bonus = 0.1 if route.startswith(request.method + " ") else 0
        return _fit(likeness, open_to[route]) + method_bonus

    best = nlargest(_MAX_SHOWN, candidates, key=score)
    if not best:
        return "search_api finds others."
    return f"The nearest that you may call: {'; '.join(best)}. search_api finds others."


def _segments(path: str, api_root: str) -> list[str]:
    return [segment for segment in path.removeprefix(api_root).lower().split("/") if segment]


def _similar_words(segment: str, words: set[str]) -> dict[str, float]:
    """The words that resemble a segment, each with its similarity from 0 to 1. A file extension matches exactly."""
    close = get_close_matches(segment, words, n=3, cutoff=0.7)
    similarity = {word: SequenceMatcher(None, segment, word).ratio() for word in close}
    suffix = "." + segment.rpartition(".")[2]
    if suffix in words:
        similarity[suffix] = 1
    return similarity


def _fit(likeness: list[dict[str, float]], pattern: list[str]) -> float:
    """Scores the best pairing, in order, of the path's segments with the pattern's. A perfect match scores 1."""
    row = [0.0] * (len(pattern) + 1)
    for like in likeness:
        above = row
        row = [0.0]
        for position, segment in enumerate(pattern):
            fits = like.get(PLACEHOLDER.sub("", segment), _PLACEHOLDER_FITS if "{" in segment else 0)
            row.append(max(above[position] + fits, above[position + 1], row[-1]))
    return row[-1] / max(len(likeness), len(pattern))
