"""Estimates how long a router can take to match a path that its placeholders can divide in many ways."""

import math
from dataclasses import dataclass

_MOST_STEPS = 2_000_000


@dataclass(frozen=True, slots=True)
class Backtracking:
    """`separators` holds the literal after each placeholder that could also run on past that literal."""

    separators: tuple[str, ...]

    @classmethod
    def of(cls, literals: list[str], spans: list[bool]) -> "Backtracking | None":
        """Returns None if matching takes linear time.

        A placeholder lies between each two `literals`, and `spans` says for each whether it can take a slash.
        """
        separators = []
        for literal, may_span in zip(literals[1:-1], spans, strict=False):
            if may_span or "/" not in literal:
                separators.append(literal)
        return cls(tuple(separators)) if separators else None

    def is_quick(self, path: str) -> bool:
        # Occurrences of a literal can overlap, so this counts its first character instead.
        places = sum(path.count(first) for first in {separator[:1] for separator in self.separators})
        ways = math.comb(places + len(self.separators), len(self.separators))
        return ways * len(path) <= _MOST_STEPS
