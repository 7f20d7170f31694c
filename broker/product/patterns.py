"""A path pattern that is written down and not read from a router, and how two of them relate."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from broker.core.request import PLACEHOLDER
from broker.product.backtracking import Backtracking

_KINDS = {"str": "[^/]+", "int": "[0-9]+", "path": ".*"}
_RUNS = {kind: re.compile(regex, re.S) for kind, regex in _KINDS.items()}
_MOST_TRIES = 500
# What a placeholder stands for at its narrowest and widest, in text that no literal holds.
_SAMPLES = ({"str": "\0", "int": "7" * 40, "path": ""}, {"str": "\0", "int": "7" * 40, "path": "\0/" * 40 + "\0"})

Step = tuple[str, bool]
"""A character, or a kind of placeholder that stands for one; and whether it comes any number of times."""


@dataclass(frozen=True)
class Pattern:
    """A placeholder is `{name}`, `{name:int}` or `{name:path}`. Raises ValueError if the text is malformed."""

    text: str

    def __post_init__(self) -> None:
        if not self.text.startswith("/") or re.search(r"[{}?#]", PLACEHOLDER.sub("", self.text)):
            raise ValueError("a pattern is a path that starts with a slash, such as /items/{id}")
        if len(self.kinds) < len(PLACEHOLDER.findall(self.text)):
            raise ValueError("two placeholders have one name; rename one")
        if not _KINDS.keys() >= set(self.kinds.values()):
            raise ValueError("a placeholder is {name}, {name:int} or {name:path}")

    @classmethod
    def outline(cls, text: str) -> "Pattern":
        """The paths that a malformed pattern stands for, whatever its placeholders are called."""
        return cls(PLACEHOLDER.sub(lambda found: f"{{p{found.start()}}}", re.split(r"[?#]", text)[0]))

    @cached_property
    def kinds(self) -> dict[str, str]:
        parts = (each.partition(":") for each in PLACEHOLDER.findall(self.text))
        return {name: kind or "str" for name, _, kind in parts}

    @cached_property
    def name(self) -> str:
        """As rules spell it."""
        return self._filled([f"{{{name}}}" for name in self.kinds])

    @cached_property
    def slashes(self) -> frozenset[str]:
        return frozenset(name for name, kind in self.kinds.items() if kind == "path")

    @cached_property
    def _literals(self) -> list[str]:
        return PLACEHOLDER.split(self.text)[::2]

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        groups = [f"({_KINDS[kind]})" for kind in self.kinds.values()]
        return re.compile("".join(re.escape(a) + b for a, b in zip(self._literals, [*groups, ""], strict=True)), re.S)

    def _filled(self, values: list[str]) -> str:
        return "".join(a + b for a, b in zip(self._literals, [*values, ""], strict=True))

    @cached_property
    def unnamed(self) -> str:
        """The same for two patterns that differ only in their placeholders' names and kinds."""
        return "{}".join(self._literals)

    @cached_property
    def _backtracking(self) -> Backtracking | None:
        return Backtracking.of(self._literals, [kind == "path" for kind in self.kinds.values()])

    def match(self, path: str) -> dict[str, str] | None:
        """Each placeholder takes as much as it can, from the left, as a router's does."""
        if not (path.startswith(self._literals[0]) and path.endswith(self._literals[-1])):
            return None
        if self._backtracking and not self._backtracking.is_quick(path):
            return self._share_out(path, {})
        found = self._regex.fullmatch(path)
        return dict(zip(self.kinds, found.groups(), strict=True)) if found else None

    def match_typed(self, path: str, types: Mapping[str, Callable[[str], bool]]) -> dict[str, str] | None:
        """The same, with each value one that its entry in `types` admits."""
        values = self.match(path)
        if values is None or all(admits(values[name]) for name, admits in types.items()):
            return values
        # In `{id}-{slug}`, an integer id ends at the first dash and not at the last.
        return self._share_out(path, types) if self._backtracking else None

    def _share_out(self, path: str, types: Mapping[str, Callable[[str], bool]]) -> dict[str, str] | None:
        """Tries only ends from which the rest can match, so nothing but a type makes it go back."""
        placeholders, ends, tries = list(self.kinds.items()), self._ends(path), iter(range(_MOST_TRIES))

        def take(position: int, start: int) -> dict[str, str] | None:
            if position == len(placeholders):
                return {}
            name, kind = placeholders[position]
            run = _RUNS[kind].match(path, start)
            if run is None:
                return None
            first = bisect_left(ends[position], start if kind == "path" else start + 1)
            within_reach = ends[position][first : bisect_right(ends[position], run.end())]
            for end, _ in zip(reversed(within_reach), tries, strict=False):
                if name not in types or types[name](path[start:end]):
                    rest = take(position + 1, end + len(self._literals[position + 1]))
                    if rest is not None:
                        return {name: path[start:end], **rest}
            return None

        return take(0, len(self._literals[0]))

    def _ends(self, path: str) -> list[list[int]]:
        """For each placeholder, in order, the places where it can end so that all after it matches."""
        ends: list[list[int]] = []
        starts = [len(path)]
        for kind, literal in zip(reversed(self.kinds.values()), reversed(self._literals), strict=False):
            places = [start - len(literal) for start in starts if path.endswith(literal, 0, start)]
            ends.insert(0, places)
            starts = []
            for run in _RUNS[kind].finditer(path):
                # It can start anywhere in a run of its characters that lies before the last end in that run.
                last = bisect_right(places, run.end())
                if last:
                    starts += range(run.start(), places[last - 1] + (kind == "path"))
        return ends

    def covers(self, other: "Pattern") -> bool:
        """Whether this matches every path that `other` does."""
        return all(self.match(sample) is not None for sample in other._samples)

    @cached_property
    def _samples(self) -> list[str]:
        return [self._filled([sample[kind] for kind in self.kinds.values()]) for sample in _SAMPLES]

    def overlaps(self, other: "Pattern") -> bool:
        """Whether some path matches both: walks the two in step, over every way to share out its characters."""
        if not (self._literals[0].startswith(other._literals[0]) or other._literals[0].startswith(self._literals[0])):
            return False
        mine, theirs = self._steps, other._steps
        seen, ahead = {(0, 0)}, [(0, 0)]
        while ahead:
            fresh = set(_moves(mine, theirs, *ahead.pop())) - seen
            seen |= fresh
            ahead += fresh
        return (len(mine), len(theirs)) in seen

    @cached_property
    def _steps(self) -> list[Step]:
        steps: list[Step] = []
        for literal, kind in zip(self._literals, [*self.kinds.values(), ""], strict=True):
            steps += [(character, False) for character in literal]
            steps += [] if not kind else [(kind, True)] if kind == "path" else [(kind, False), (kind, True)]
        return steps


def _moves(mine: list[Step], theirs: list[Step], i: int, j: int) -> Iterator[tuple[int, int]]:
    a, b = mine[i] if i < len(mine) else None, theirs[j] if j < len(theirs) else None
    if a and a[1]:
        yield i + 1, j
    if b and b[1]:
        yield i, j + 1
    if a and b and _share_a_character(a[0], b[0]):
        yield i + (not a[1]), j + (not b[1])


def _share_a_character(a: str, b: str) -> bool:
    if a in _KINDS:
        return b in _KINDS or re.fullmatch(_KINDS[a], b) is not None
    return _share_a_character(b, a) if b in _KINDS else a == b
