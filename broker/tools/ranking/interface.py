"""What every ranker offers, a host's own included."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from broker.tools.ranking.entry import Entry

MAX_QUERY_LENGTH = 8192


@dataclass(frozen=True, slots=True)
class Hit:
    position: int  # in the entries that were indexed
    score: float  # from 0 to 1; each ranker has its own scale


class Index(Protocol):
    async def search(
        self, query: str, *, eligible: Collection[int] | None, limit: int = 10, threshold: float = 0.0
    ) -> list[Hit]:
        """The best of the entries at the `eligible` positions (None for all), with ties in catalogue order.

        Entries that score 0, or below `threshold`, are left out. Raises ValueError for an argument out of range.
        """


class Ranker(Protocol):
    async def index(self, entries: Sequence[Entry]) -> Index:
        """Built once for a catalogue, and shared by all callers."""
