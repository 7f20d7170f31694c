"""How long a backtracking router can take over a path, when placeholders can share out its text in many ways."""

import math
from dataclasses import dataclass

_MOST_STEPS = 2_000_000


@dataclass(frozen=True, slots=True)
class Backtracking:
    """`separators` holds the literal after each placeholder that could also run on past that literal."""

    separators: tuple[str, ...]

    @classmethod
    def of(cls, literals: list[str], spans: list[bool]) -> "Backtracking | None":
        """None if matching is linear. `spans` says of each placeholder between `literals` if it can take a slash."""
        separators = [
            literal for literal, may_span in zip(literals[1:-1], spans, strict=False) if may_span or "/" not in literal
        ]
        return cls(tuple(separators)) if separators else None

    def is_quick(self, path: str) -> bool:
        # Occurrences of a literal can overlap, so its first character is what is counted.
        places = sum(path.count(first) for first in {separator[:1] for separator in self.separators})
        ways = math.comb(places + len(self.separators), len(self.separators))
        return ways * len(path) <= _MOST_STEPS
