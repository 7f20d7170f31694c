"""Matches a written path pattern without a router, and works out whether two patterns overlap."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from unicodedata import normalize

from broker.core.request import PLACEHOLDER
from broker.product.backtracking import Backtracking

_KINDS = {"str": "[^/]+", "int": "[0-9]+", "path": ".*"}
_RUNS = {kind: re.compile(regex, re.S) for kind, regex in _KINDS.items()}
_MOST_TRIES = 500
# These are the narrowest and the widest values of each kind of placeholder, in text that no literal contains.
_SAMPLES = ({"str": "\0", "int": "7" * 40, "path": ""}, {"str": "\0", "int": "7" * 40, "path": "\0/" * 40 + "\0"})

PatternStep = tuple[str, bool]
"""One character of a pattern, as a literal or as a kind of placeholder, and whether it repeats any number of times."""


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
        """Returns a pattern for the paths that a malformed one stands for, by renaming its placeholders."""
        path = re.split(r"[?#]", text)[0]
        return cls(PLACEHOLDER.sub(lambda found: f"{{p{found.start()}}}", path))

    @cached_property
    def kinds(self) -> dict[str, str]:
        parts = (each.partition(":") for each in PLACEHOLDER.findall(self.text))
        return {name: kind or "str" for name, _, kind in parts}

    @cached_property
    def name(self) -> str:
        """The pattern as rules spell it, with no kinds in its placeholders."""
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
        pieces = zip(self._literals, [*groups, ""], strict=True)
        return re.compile("".join(re.escape(literal) + group for literal, group in pieces), re.DOTALL)

    def _filled(self, values: list[str]) -> str:
        return "".join(literal + value for literal, value in zip(self._literals, [*values, ""], strict=True))

    @cached_property
    def unnamed(self) -> str:
        """The pattern without the names and kinds of its placeholders."""
        return "{}".join(self._literals)

    @cached_property
    def caseless(self) -> "Pattern":
        """The pattern for paths that have been through `without_case`."""
        placeholders = [f"{{{name}:{kind}}}" for name, kind in self.kinds.items()]
        literals = map(without_case, self._literals)
        return Pattern("".join(chain.from_iterable(zip(literals, [*placeholders, ""], strict=True))))

    @cached_property
    def segments(self) -> list[str]:
        """The segments for a `SegmentTree`."""
        segments: list[str] = []
        for segment in self.text.split("/"):
            if ":path}" in segment:
                return [*segments, "**"]
            segments.append("*" if "{" in segment or segment == "**" else segment)
        return segments

    @cached_property
    def _backtracking(self) -> Backtracking | None:
        return Backtracking.of(self._literals, [kind == "path" for kind in self.kinds.values()])

    def match(self, path: str) -> dict[str, str] | None:
        """Each placeholder takes as much as it can, from the left, as a router's does."""
        if not (path.startswith(self._literals[0]) and path.endswith(self._literals[-1])):
            return None
        if self._backtracking and not self._backtracking.is_quick(path):
            return self._divide(path, {})
        found = self._regex.fullmatch(path)
        return dict(zip(self.kinds, found.groups(), strict=True)) if found else None

    def match_typed(self, path: str, types: Mapping[str, Callable[[str], bool]]) -> dict[str, str] | None:
        """Matches as `match` does, but each value must also be admitted by its entry in `types`."""
        values = self.match(path)
        if values is None or all(admits(values[name]) for name, admits in types.items()):
            return values
        # In `{id}-{slug}`, an integer id ends at the first dash and not at the last.
        return self._divide(path, types) if self._backtracking else None

    def _divide(self, path: str, types: Mapping[str, Callable[[str], bool]]) -> dict[str, str] | None:
        """Divides the path among the placeholders, without the backtracking of a regular expression.

        It tries only the ends from which the rest can match, so it goes back only when a type refuses a value.
        """
        placeholders = list(self.kinds.items())
        ends = self._ends(path)
        tries = iter(range(_MOST_TRIES))

        def take(position: int, start: int) -> dict[str, str] | None:
            if position == len(placeholders):
                return {}
            name, kind = placeholders[position]
            run = _RUNS[kind].match(path, start)
            if run is None:
                return None
            # Only a `path` placeholder may be empty.
            earliest_end = start if kind == "path" else start + 1
            first = bisect_left(ends[position], earliest_end)
            last = bisect_right(ends[position], run.end())
            within_reach = ends[position][first:last]
            for end, _ in zip(reversed(within_reach), tries, strict=False):
                if name not in types or types[name](path[start:end]):
                    rest = take(position + 1, end + len(self._literals[position + 1]))
                    if rest is not None:
                        return {name: path[start:end], **rest}
            return None

        return take(0, len(self._literals[0]))

    def _ends(self, path: str) -> list[list[int]]:
        """Lists, for each placeholder in order, the places where it can end so that the rest of the pattern matches."""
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
                    last_end = places[last - 1]
                    latest_start = last_end if kind == "path" else last_end - 1
                    starts += range(run.start(), latest_start + 1)
        return ends

    def covers(self, other: "Pattern") -> bool:
        """Whether this matches every path that `other` does."""
        return all(self.match(sample) is not None for sample in other._samples)

    @cached_property
    def _samples(self) -> list[str]:
        return [self._filled([sample[kind] for kind in self.kinds.values()]) for sample in _SAMPLES]

    def overlaps(self, other: "Pattern") -> bool:
        """Whether some path matches both. This walks the two patterns together, one character at a time."""
        my_start = self._literals[0]
        their_start = other._literals[0]
        if not (my_start.startswith(their_start) or their_start.startswith(my_start)):
            return False
        mine = self._steps
        theirs = other._steps
        seen = {(0, 0)}
        ahead = [(0, 0)]
        while ahead:
            fresh = set(_moves(mine, theirs, *ahead.pop())) - seen
            seen |= fresh
            ahead += fresh
        return (len(mine), len(theirs)) in seen

    @cached_property
    def _steps(self) -> list[PatternStep]:
        steps: list[PatternStep] = []
        for literal, kind in zip(self._literals, [*self.kinds.values(), ""], strict=True):
            steps += [(character, False) for character in literal]
            if kind in ("str", "int"):
                # These kinds need at least one character.
                steps.append((kind, False))
            if kind:
                steps.append((kind, True))
        return steps


def without_case(text: str) -> str:
    """Returns the same text for any two that a router which ignores case might take as equal."""
    if text.isascii():
        return text.lower()
    # Java takes both the dotless and the dotted capital I for an i.
    return normalize("NFC", text).upper().casefold().replace("\N{COMBINING DOT ABOVE}", "")


def _moves(mine: list[PatternStep], theirs: list[PatternStep], i: int, j: int) -> Iterator[tuple[int, int]]:
    """Yields the pairs of positions that can follow `mine[i]` and `theirs[j]`."""
    my_symbol, mine_repeats = _step_at(mine, i)
    their_symbol, theirs_repeats = _step_at(theirs, j)
    # A step that repeats can be left at any time.
    if mine_repeats:
        yield i + 1, j
    if theirs_repeats:
        yield i, j + 1
    if my_symbol and their_symbol and _share_a_character(my_symbol, their_symbol):
        next_i = i if mine_repeats else i + 1
        next_j = j if theirs_repeats else j + 1
        yield next_i, next_j


def _step_at(steps: list[PatternStep], position: int) -> PatternStep:
    """Past the end of a pattern, returns a step with no character."""
    return steps[position] if position < len(steps) else ("", False)


def _share_a_character(first: str, second: str) -> bool:
    if first in _KINDS and second in _KINDS:
        return True
    if first in _KINDS:
        return re.fullmatch(_KINDS[first], second) is not None
    if second in _KINDS:
        return re.fullmatch(_KINDS[second], first) is not None
    return first == second
