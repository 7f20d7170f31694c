"""Finds the checks that a function, or anything that it uses, had on the base and no longer has."""

from collections import defaultdict
from collections.abc import Iterable

from broker.matrix.diff.authority import Authority, Check

Pair = tuple[str, str]
"""The key of a unit on the base, and that of the unit which is used in its place now."""

_MOST_NAMED = 3


class LostChecks:
    """Each pair of units is compared once, however many routes reach it."""

    def __init__(self, base: Authority, head: Authority) -> None:
        self._base = base.code
        self._head = head.code
        self._lost: dict[Pair, list[Check]] = {}

    def between(self, old: str | None, new: str | None) -> list[Check]:
        """Returns the first few. None stands for code that is all a library's."""
        if old is None:
            return []
        if new is None:
            return self._base[old].checks[:_MOST_NAMED]
        if (old, new) not in self._lost:
            self._settle((old, new))
        return self._lost[old, new]

    def _settle(self, start: Pair) -> None:
        """Compares each pair that `start` reaches, and then hands each loss up to those that use it."""
        users = defaultdict(list)
        reached = [start]
        self._lost[start] = []
        for pair in reached:
            kept, lost = _match(self._base[pair[0]].checks, self._head[pair[1]].checks)
            self._add(pair, lost)
            for old, new in kept:
                for inner in zip(old.uses, new.uses, strict=True):
                    users[inner].append(pair)
                    if inner not in self._lost:
                        self._lost[inner] = []
                        reached.append(inner)
        grown = [pair for pair in users if self._lost[pair]]
        for pair in grown:
            grown += [user for user in users.get(pair, ()) if self._add(user, self._lost[pair])]

    def _add(self, pair: Pair, checks: Iterable[Check]) -> bool:
        """Returns whether any of them is new, and has found room."""
        before = self._lost[pair]
        named = {(each.place, each.text): each for each in (*before, *checks)}
        self._lost[pair] = list(named.values())[:_MOST_NAMED]
        return len(self._lost[pair]) > len(before)


def _match(old: list[Check], new: list[Check]) -> tuple[list[tuple[Check, Check]], list[Check]]:
    """Returns each old check with the one that it is now, and those that have none."""
    kept = []
    lost = old
    unclaimed = dict(enumerate(new))
    # Calls of two functions can have the same digests, so those that use the same names are paired first.
    for with_names, which in ((True, 0), (True, 1), (False, 0), (False, 1)):
        places = defaultdict(list)
        for place, check in reversed(unclaimed.items()):
            places[check.digests[which], check.uses if with_names else ()].append(place)
        remaining, lost = lost, []
        for check in remaining:
            candidates = places[check.digests[which], check.uses if with_names else ()]
            if candidates:
                kept.append((check, unclaimed.pop(candidates.pop())))
            else:
                lost.append(check)
    return kept, lost
