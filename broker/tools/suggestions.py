"""For a path that is no open route, the closest routes that the caller may call."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest

from broker.core.actor import Actor
from broker.core.request import PLACEHOLDER, ApiRequest
from broker.core.rules import Rule, decide

_SEGMENTS, _SEGMENT_CHARS, _CANDIDATES, _SHOWN = 12, 60, 40, 3
_PLACEHOLDER_FITS = 0.6


def suggestion(request: ApiRequest, rules: Iterable[Rule], actor: Actor, api_root: str) -> str:
    """A sentence for the refusal. Routes that the actor may not call have no bearing on it."""
    given = [each[:_SEGMENT_CHARS] for each in _segments(request.path, api_root)[:_SEGMENTS]]
    open_to = {rule.route: _segments(rule.pattern, api_root) for rule in rules if not decide(rule.route, rule, actor)}
    words = {PLACEHOLDER.sub("", segment) for pattern in open_to.values() for segment in pattern} - {""}
    likeness = [_like(segment, words) for segment in given]
    near = {word for each in likeness for word in each}
    shared = {route: sum(PLACEHOLDER.sub("", each) in near for each in pattern) for route, pattern in open_to.items()}
    candidates = nlargest(_CANDIDATES, filter(shared.get, shared), lambda r: (shared[r], -len(open_to[r])))

    def score(route: str) -> float:
        return _fit(likeness, open_to[route]) + 0.1 * route.startswith(request.method + " ")

    best = nlargest(_SHOWN, candidates, score)
    return (f"The nearest that you may call: {'; '.join(best)}. " if best else "") + "search_api finds others."


def _segments(path: str, api_root: str) -> list[str]:
    return [segment for segment in path.removeprefix(api_root).lower().split("/") if segment]


def _like(segment: str, words: set[str]) -> dict[str, float]:
    close = {word: SequenceMatcher(None, segment, word).ratio() for word in get_close_matches(segment, words, 3, 0.7)}
    return close | ({suffix: 1} if (suffix := "." + segment.rpartition(".")[2]) in words else {})


def _fit(likeness: list[dict[str, float]], pattern: list[str]) -> float:
    """The best way to pair the path's segments with the pattern's, in order, as a share of the longer."""
    row = [0.0] * (len(pattern) + 1)
    for like in likeness:
        above, row = row, [0.0]
        for position, segment in enumerate(pattern):
            fits = like.get(PLACEHOLDER.sub("", segment), _PLACEHOLDER_FITS if "{" in segment else 0)
            row.append(max(above[position] + fits, above[position + 1], row[-1]))
    return row[-1] / max(len(likeness), len(pattern))
