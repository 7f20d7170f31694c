"""Ranks entries by the words that they share with a query, using BM25 in SQLite's FTS5."""

import asyncio
import json
import math
import sqlite3
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

from broker.tools.ranking.interface import Entry
from broker.tools.ranking.scores import ScoredIndex
from broker.tools.ranking.words import STOP_WORDS, runs, words

_MAX_FIELD_LENGTH = 2000
_PREFIX_LENGTH = 5
# FTS5's cost grows with the square of an expression's length. A long query is therefore split into several
# expressions, whose scores add up to the same total.
_PHRASES_PER_EXPRESSION = 64

# The text is split into words before it reaches FTS5, whose tokenizer then only stems them.
_CREATE = f"""
    CREATE VIRTUAL TABLE entries USING fts5(
        name, description, labels, parameters,
        content = '', prefix = {_PREFIX_LENGTH}, tokenize = "porter ascii tokenchars '_'"
    )
"""
# The numbers are the weights of the four columns.
_SET_WEIGHTS = "INSERT INTO entries (entries, rank) VALUES ('rank', 'bm25(3.0, 1.5, 1.0, 0.75)')"
# Rows go in and come out as one JSON value. Otherwise the thread would wait for Python's global lock after every row.
_INSERT = """
    INSERT INTO entries (rowid, name, description, labels, parameters)
    SELECT key, json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
        json_extract(value, '$[3]')
    FROM json_each(:rows)
"""
# The plus sign keeps SQLite from searching once for each position.
_SEARCH = """
    SELECT json_group_array(json_array(position, score)) FROM (
        SELECT entries.rowid AS position, -sum(rank) AS score
        FROM json_each(:expressions) AS expression CROSS JOIN entries
        WHERE entries MATCH expression.value AND +entries.rowid IN (SELECT value FROM json_each(:positions))
        GROUP BY position
        ORDER BY score DESC, position
        LIMIT :limit
    )
"""


class LexicalIndex(ScoredIndex):
    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__(len(entries))
        # Searches take turns on one thread, so they never use the connection together or fill the loop's own pool.
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="broker-search")
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._connection.close).atexit = False
        try:
            self._connection.execute(_CREATE)
        except sqlite3.OperationalError as error:
            raise RuntimeError(
                f"searching tools needs SQLite's FTS5 extension, which this Python's SQLite {sqlite3.sqlite_version}"
                f" lacks ({error}); use a Python whose SQLite was built with FTS5"
            ) from error
        self._connection.execute(_SET_WEIGHTS)
        split = cache(words)
        rows = [_columns(entry, split) for entry in entries]
        # FTS5 gives no weight to a word that is in half of the rows, which is common in a small catalogue.
        # These empty rows keep every word under half.
        rows += [[]] * (self.size + 1)
        self._connection.execute(_INSERT, {"rows": json.dumps(rows)})
        # This is about what an entry scores for one word that no other entry has. FTS5 scales by 2.2 (k1 + 1).
        self._rare_word_score = 2.2 * math.log(1 + len(rows) / 1.5)

    async def score(self, query: str, positions: Sequence[int], limit: int) -> dict[int, float]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._score, query, positions, limit)

    def _score(self, query: str, positions: Sequence[int], limit: int) -> dict[int, float]:
        phrases = _phrases(query)
        starts = range(0, len(phrases), _PHRASES_PER_EXPRESSION)
        expressions = [" OR ".join(phrases[start : start + _PHRASES_PER_EXPRESSION]) for start in starts]
        parameters = {"expressions": json.dumps(expressions), "positions": json.dumps(positions), "limit": limit}
        [(found,)] = self._connection.execute(_SEARCH, parameters)
        scores = dict(json.loads(found))
        # Dividing by the best score alone would give a poor best hit full marks, and make a threshold useless.
        scale = max(scores.values(), default=0) + self._rare_word_score
        return {position: score / scale for position, score in scores.items()}


def _columns(entry: Entry, split: Callable[[str], list[str]]) -> list[str]:
    """Returns the text of each column in the entry's row."""

    def terms(*fields: Sequence[str]) -> list[str]:
        found = []
        for field in fields:
            plain, compound = _terms(" ".join(field)[:_MAX_FIELD_LENGTH], split)
            found += plain + compound
        return found

    name = terms([entry.name]) + _stop_words(entry.name[:_MAX_FIELD_LENGTH])
    description = terms([entry.description])
    labels = terms(entry.tags, entry.values)
    parameters = terms(entry.parameters, entry.notes)
    return [" ".join(column) for column in (name, description, labels, parameters)]


def _phrases(query: str) -> list[str]:
    """Returns the FTS5 phrases to look for. Each is quoted and no term holds a quote, so a query is never syntax."""
    plain, compound = _terms(query, words)
    terms = plain + compound
    if not terms:
        return [f'"{word}"' for word in dict.fromkeys(_stop_words(query))]
    phrases = [f'"{term}"' for term in dict.fromkeys(terms)]
    # A word's start matches what an English stemmer leaves apart, such as config and configuration, or foreign endings.
    # A shorter word is its own start, so that every word counts twice when it matches in full.
    for start in dict.fromkeys(term[:_PREFIX_LENGTH] for term in terms):
        if len(start) == _PREFIX_LENGTH:
            phrases.append(f'"{start}"*')
        else:
            phrases.append(f'"{start}"')
    # Pairs of neighbours let a phrase beat the same words far apart.
    phrases += [f'"{first} {second}"' for first, second in dict.fromkeys(pairwise(plain))]
    return phrases


def _terms(text: str, split: Callable[[str], list[str]]) -> tuple[list[str], list[str]]:
    """Returns the words in order, without stop words, and also each compound whole, so that github finds GitHub."""
    plain = []
    compound = []
    for run in runs(text):
        parts = split(run)
        plain += parts
        if len(parts) > 1:
            compound.append(run.casefold())
    return [word for word in plain if word not in STOP_WORDS], compound


def _stop_words(text: str) -> list[str]:
    """Marks the stop words. Names keep them for a query that has no other word, so "who am I" finds `who_am_i`."""
    return [f"_{word}_" for run in runs(text) for word in words(run) if word in STOP_WORDS]
