"""BM25 over weighted fields."""

import logging
import math
from collections.abc import Callable, Sequence
from functools import cache

import bm25s
import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS
from Stemmer import Stemmer

from broker.ranking.entry import Entry
from broker.ranking.scores import Positions, ScoredIndex, Scores
from broker.ranking.words import runs, words

logging.getLogger("bm25s").setLevel(logging.NOTSET)  # it sets itself to DEBUG, whatever the host chose

# These four tell tools apart: turn_off, scale_up, log_out.
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS) - {"off", "up", "down", "out"}
_NAME, _DESCRIPTION, _LABEL, _PARAMETER = 6, 3, 2, 1
_K1 = 1.5 * _DESCRIPTION  # the usual saturation, taking one word of a description as the unit
_PREFIX = 5
_MAX_FIELD_LENGTH = 2000


class LexicalIndex(ScoredIndex):
    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__(len(entries))
        self._stem = Stemmer("english").stemWord
        terms = cache(self._terms)
        documents = [_document(entry, terms) for entry in entries]
        self._bm25 = bm25s.BM25(k1=_K1) if any(documents) else None
        if self._bm25:
            self._bm25.index(documents, show_progress=False)
        self._rarest = math.log(1 + max(self.size - 0.5, 0) / 1.5)

    async def score(self, query: str, positions: Positions) -> Scores:
        terms = [term for run in runs(query) for term in self._terms(run)] or _stop_words(query)
        if not (self._bm25 and terms):
            return np.zeros(positions.size, np.float32)
        scores: Scores = self._bm25.get_scores(list(dict.fromkeys(terms)))[positions]
        # Dividing by the best alone would give a poor best hit full marks, and make a threshold useless.
        return scores / np.float32(scores.max() + self._rarest)

    def _terms(self, run: str) -> list[str]:
        parts = words(run)
        if len(parts) > 1:
            parts.append(run.casefold())  # so that github finds GitHub
        stems = [self._stem(word) for word in parts if word not in _STOP_WORDS]
        # A stem's start joins what an English stemmer leaves apart: config and configuration, or another language's
        # endings.
        return [*stems, *(stem[:_PREFIX] + "*" for stem in stems)]


def _document(entry: Entry, terms: Callable[[str], list[str]]) -> list[str]:
    document = _stop_words(entry.name[:_MAX_FIELD_LENGTH])
    for texts, weight in (
        ([entry.name], _NAME),
        ([entry.description], _DESCRIPTION),
        (entry.tags, _LABEL),
        (entry.values, _LABEL),
        (entry.parameters, _PARAMETER),
        (entry.notes, _PARAMETER),
    ):
        document += [term for run in runs(" ".join(texts)[:_MAX_FIELD_LENGTH]) for term in terms(run)] * weight
    return document


def _stop_words(text: str) -> list[str]:
    """Kept for names, and matched by a query that has no other word: "who am I" finds `who_am_i`."""
    return [f"({word})" for run in runs(text) for word in words(run) if word in _STOP_WORDS]
