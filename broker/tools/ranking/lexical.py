"""BM25 over weighted fields."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count, pairwise

import bm25s
import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS
from Stemmer import Stemmer

from broker.tools.ranking.entry import Entry
from broker.tools.ranking.scores import Positions, ScoredIndex, Scores
from broker.tools.ranking.words import runs, words

logging.getLogger("bm25s").setLevel(logging.NOTSET)  # it sets itself to DEBUG, whatever the host chose

# These four tell tools apart: turn_off, scale_up, log_out.
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS) - {"off", "up", "down", "out"}
_NAME, _DESCRIPTION, _LABEL, _PARAMETER = 6, 3, 2, 1
_K1 = 1.5 * _DESCRIPTION  # the usual saturation, taking one word of a description as the unit
_PREFIX = 5
_MAX_FIELD_LENGTH = 2000

_Analysis = tuple[list[str], list[str]]  # of one run of letters: its stems in order, and its terms


class LexicalIndex(ScoredIndex):
    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__(len(entries))
        self._stem = Stemmer("english").stemWord
        analyse = cache(self._analyse)
        # Numbered as they come, which the library would do more slowly, with every term of every document held.
        ids: defaultdict[str, int] = defaultdict(count().__next__)
        documents = [list(map(ids.__getitem__, _document(entry, analyse))) for entry in entries]
        self._bm25 = bm25s.BM25(k1=_K1) if ids else None
        if self._bm25:
            self._bm25.index((documents, dict(ids)), show_progress=False)
        self._rarest = math.log(1 + max(self.size - 0.5, 0) / 1.5)

    async def score(self, query: str, positions: Positions) -> Scores:
        terms = _terms(query, self._analyse) or _stop_words(query)
        if not (self._bm25 and terms):
            return np.zeros(positions.size, np.float32)
        scores: Scores = self._bm25.get_scores(list(dict.fromkeys(terms)))[positions]
        # Dividing by the best alone would give a poor best hit full marks, and make a threshold useless.
        return scores / np.float32(scores.max() + self._rarest)

    def _analyse(self, run: str) -> _Analysis:
        parts = words(run)
        stems = [self._stem(word) for word in parts if word not in _STOP_WORDS]
        alone = [*stems, self._stem(run.casefold())] if len(parts) > 1 else stems  # so that github finds GitHub
        # A stem's start joins what an English stemmer leaves apart: config and configuration, or foreign endings.
        return stems, [*alone, *(stem[:_PREFIX] + "*" for stem in alone)]


def _terms(text: str, analyse: Callable[[str], _Analysis]) -> list[str]:
    """The terms of each word, and each pair of neighbours, so that a phrase beats the same words far apart."""
    analyses = [analyse(run) for run in runs(text)]
    pairs = pairwise(stem for stems, _ in analyses for stem in stems)
    return [*(term for _, terms in analyses for term in terms), *map(" ".join, pairs)]


def _document(entry: Entry, analyse: Callable[[str], _Analysis]) -> list[str]:
    document = _stop_words(entry.name[:_MAX_FIELD_LENGTH])
    for texts, weight in (
        ([entry.name], _NAME),
        ([entry.description], _DESCRIPTION),
        (entry.tags, _LABEL),
        (entry.values, _LABEL),
        (entry.parameters, _PARAMETER),
        (entry.notes, _PARAMETER),
    ):
        document += _terms(" ".join(texts)[:_MAX_FIELD_LENGTH], analyse) * weight
    return document


def _stop_words(text: str) -> list[str]:
    """Kept for names, and matched by a query that has no other word: "who am I" finds `who_am_i`."""
    return [f"({word})" for run in runs(text) for word in words(run) if word in _STOP_WORDS]
