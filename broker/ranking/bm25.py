"""Lucene's BM25. It scores as the bm25s library does, whose indexing takes seconds for a large catalogue."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np

from broker.ranking.scores import Scores

_B = 0.75


class Bm25:
    """Holds, for each term, the documents that have it and what it adds to the score of each."""

    def __init__(self, documents: Iterable[Iterable[str]], k1: float) -> None:
        ids: defaultdict[str, int] = defaultdict(count().__next__)
        terms, counts, distinct, lengths = array("i"), array("i"), array("i"), array("i")
        for document in map(Counter, documents):
            terms.extend(map(ids.__getitem__, document))
            counts.extend(document.values())
            distinct.append(len(document))
            lengths.append(document.total())
        self._ids, self._size = dict(ids), len(lengths)
        order, spread = np.argsort(terms), np.bincount(terms)
        self._starts = np.concatenate(([0], spread.cumsum()))
        self._documents = np.arange(self._size, dtype=np.int32).repeat(distinct)[order]
        rarity = np.log1p((self._size - spread + 0.5) / (spread + 0.5)).repeat(spread)
        length = np.asarray(lengths)[self._documents] * (self._size / max(sum(lengths), 1))
        frequency = np.asarray(counts)[order]
        self._weights = (rarity * frequency / (frequency + k1 * (1 - _B + _B * length))).astype(np.float32)

    def scores(self, terms: Iterable[str]) -> Scores:
        scores = np.zeros(self._size, np.float32)
        for id in (self._ids[term] for term in terms if term in self._ids):
            span = slice(self._starts[id], self._starts[id + 1])
            scores[self._documents[span]] += self._weights[span]
        return scores
