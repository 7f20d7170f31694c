"""From a score for each eligible entry to the best few."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from broker.tools.ranking.interface import MAX_QUERY_LENGTH, Hit

Positions = NDArray[np.intp]
Scores = NDArray[np.float32]


class ScoredIndex(ABC):
    def __init__(self, size: int) -> None:
        self.size = size

    @abstractmethod
    async def score(self, query: str, positions: Positions) -> Scores:
        """From 0 to 1, for each of one or more positions."""

    async def search(
        self, query: str, *, eligible: Collection[int] | None, limit: int = 10, threshold: float = 0.0
    ) -> list[Hit]:
        if len(query) > MAX_QUERY_LENGTH:
            raise ValueError(f"the query is over {MAX_QUERY_LENGTH} characters")
        if limit < 0 or not 0 <= threshold <= 1:
            raise ValueError("limit must not be negative, and threshold must be from 0 to 1")
        positions = np.arange(self.size) if eligible is None else self._in_order(eligible)
        if not (limit and positions.size and query.strip()):
            return []
        scores = await self.score(query, positions)
        found = np.flatnonzero((scores > 0) & (scores >= threshold))
        if found.size > limit:
            found = found[scores[found] >= np.partition(scores[found], -limit)[-limit]]
        best = found[np.argsort(-scores[found], kind="stable")[:limit]]
        return list(map(Hit, positions[best].tolist(), scores[best].tolist()))

    def _in_order(self, eligible: Collection[int]) -> Positions:
        given = np.fromiter(eligible, np.intp, len(eligible))
        if given.size and not 0 <= given.min() <= given.max() < self.size:
            raise ValueError(f"an eligible position lies outside the {self.size} indexed entries")
        return np.flatnonzero(np.bincount(given))


class FusedIndex(ScoredIndex):
    """Orders by a weighted sum of z-scores, written as a weighted mean of the scores so that it stays within 0 to 1."""

    def __init__(self, parts: Sequence[ScoredIndex], weights: Sequence[float]) -> None:
        super().__init__(parts[0].size)
        self._parts, self._weights = parts, np.array(weights)

    async def score(self, query: str, positions: Positions) -> Scores:
        scores = np.stack([await part.score(query, positions) for part in self._parts])
        spreads = scores.std(axis=1)
        # A part that tells no entries apart has no z-scores, and no bearing on the order.
        weights = self._weights / spreads if (spreads > 1e-6).all() else self._weights
        return np.asarray(np.average(scores, axis=0, weights=weights), np.float32)
