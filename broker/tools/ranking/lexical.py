"""Ranks entries by the words that they share with a query, using BM25 in SQLite's FTS5."""

import asyncio
import json
import math
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count, filterfalse, islice, pairwise

import orjson

from broker.tools.ranking.interface import Entry
from broker.tools.ranking.scores import ScoredIndex
from broker.tools.ranking.words import STOP_WORDS, runs, words, words_in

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
# The command is null to insert. A table that keeps no content has to be told the words of a row that it is to delete.
_WRITE = """
    INSERT INTO entries (entries, rowid, name, description, labels, parameters)
    SELECT :command, json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
        json_extract(value, '$[3]'), json_extract(value, '$[4]')
    FROM json_each(:rows)
"""
# Encoding JSON holds the global lock, and so the event loop, which is why rows are written in batches.
_BATCH = 500
_FIRST_EMPTY_ROW = 2**40
# An entry keeps its row when the entries before it change, so a second table gives each row's position.
_CREATE_POSITIONS = "CREATE TABLE positions (row INTEGER PRIMARY KEY, position INTEGER)"
_SET_POSITIONS = "INSERT INTO positions SELECT value, key FROM json_each(:rows)"
# The mask has one byte for each position, which is 1 if the entry is eligible. It is null if all are.
_SEARCH = """
    SELECT json_group_array(json_array(position, score)) FROM (
        SELECT position, -{score} AS score
        FROM json_each(:expressions) AS expression CROSS JOIN entries CROSS JOIN positions
        WHERE entries MATCH expression.value AND row = entries.rowid
            AND (:mask IS NULL OR substr(:mask, position + 1, 1) = x'01')
        {grouping}
        ORDER BY score DESC, position
        LIMIT :limit
    )
"""
_SEARCH_FOR_SEVERAL = _SEARCH.format(score="sum(rank)", grouping="GROUP BY position")
# Grouping sorts every match, and a query with one expression has nothing to add up.
_SEARCH_FOR_ONE = _SEARCH.format(score="rank", grouping="")


class LexicalIndex(ScoredIndex):
    """Given the `previous` index, it starts from a copy of that, and reads only the entries that differ."""

    def __init__(self, entries: Sequence[Entry], previous: "LexicalIndex | None" = None) -> None:
        super().__init__(len(entries))
        # Searches take turns on one thread, so they never use the connection together or fill the loop's own pool.
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="broker-search")
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._connection.close).atexit = False
        self._entries: dict[int, Entry] = {}
        self._empty_rows = range(0)
        if previous and 2 * len(set(entries).intersection(previous._entries.values())) > previous.size:
            previous._thread.submit(previous._connection.backup, self._connection).result()
            self._entries = previous._entries
            self._empty_rows = previous._empty_rows
        else:
            self._create_tables()
        self._connection.execute("BEGIN")
        self._replace_entries(entries)
        self._replace_empty_rows()
        self._connection.execute("COMMIT")
        # This is about what an entry scores for one word that no other entry has. FTS5 scales by 2.2 (k1 + 1).
        self._rare_word_score = 2.2 * math.log(1 + (self.size + len(self._empty_rows)) / 1.5)

    def _create_tables(self) -> None:
        try:
            self._connection.execute(_CREATE)
        except sqlite3.OperationalError as error:
            raise RuntimeError(
                f"searching tools needs SQLite's FTS5 extension, which this Python's SQLite {sqlite3.sqlite_version}"
                f" lacks ({error}); use a Python whose SQLite was built with FTS5"
            ) from error
        self._connection.execute(_SET_WEIGHTS)
        self._connection.execute(_CREATE_POSITIONS)

    def _replace_entries(self, entries: Sequence[Entry]) -> None:
        old = self._entries
        reusable = {entry: row for row, entry in old.items()}
        fresh = count(max(old, default=0) + 1)
        new = {reusable.pop(entry, 0) or next(fresh): entry for entry in entries}
        columns = _ColumnWriter()
        self._write("delete", ((row, *columns.of(old[row])) for row in sorted(old.keys() - new.keys())))
        self._write(None, ((row, *columns.of(new[row])) for row in sorted(new.keys() - old.keys())))
        self._connection.execute("DELETE FROM positions")
        self._connection.execute(_SET_POSITIONS, {"rows": json.dumps(list(new))})
        self._entries = new

    def _replace_empty_rows(self) -> None:
        # FTS5 gives no weight to a word that is in half of the rows, which is common in a small catalogue.
        # These empty rows keep every word under half.
        old = self._empty_rows
        new = range(_FIRST_EMPTY_ROW, _FIRST_EMPTY_ROW + self.size + 1)
        self._write("delete", ((row,) for row in old[len(new) :]))
        self._write(None, ((row,) for row in new[len(old) :]))
        self._empty_rows = new

    def _write(self, command: str | None, rows: Iterator[tuple[int | str, ...]]) -> None:
        for batch in iter(lambda: list(islice(rows, _BATCH)), []):
            self._connection.execute(_WRITE, {"command": command, "rows": orjson.dumps(batch).decode()})

    async def score(self, query: str, positions: Sequence[int], limit: int) -> dict[int, float]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._score, query, positions, limit)

    def _score(self, query: str, positions: Sequence[int], limit: int) -> dict[int, float]:
        phrases = _phrases(query)
        starts = range(0, len(phrases), _PHRASES_PER_EXPRESSION)
        expressions = [" OR ".join(phrases[start : start + _PHRASES_PER_EXPRESSION]) for start in starts]
        parameters = {"expressions": json.dumps(expressions), "mask": self._mask(positions), "limit": limit}
        search = _SEARCH_FOR_ONE if len(expressions) == 1 else _SEARCH_FOR_SEVERAL
        [(found,)] = self._connection.execute(search, parameters)
        scores = dict(json.loads(found))
        # Dividing by the best score alone would give a poor best hit full marks, and make a threshold useless.
        scale = max(scores.values(), default=0) + self._rare_word_score
        return {position: score / scale for position, score in scores.items()}

    def _mask(self, positions: Sequence[int]) -> bytearray | None:
        if len(positions) == self.size:
            return None
        mask = bytearray(self.size)
        for position in positions:
            mask[position] = 1
        return mask


class _ColumnWriter:
    """Writes the text of each column in an entry's row. Entries repeat their words, so each is split only once."""

    def __init__(self) -> None:
        self._plain: dict[str, str] = {}
        self._compound: dict[str, str] = {}
        self._stop_words = cache(lambda word: " ".join(_stop_words(word)))

    def of(self, entry: Entry) -> tuple[str, str, str, str]:
        name = entry.name[:_MAX_FIELD_LENGTH].replace("_", " ")
        return (
            " ".join([self._text(name), *map(self._stop_words, name.split())]),
            self._text(entry.description),
            f"{self._text(*entry.tags)} {self._text(*entry.values)}",
            f"{self._text(*entry.parameters)} {self._text(*entry.notes)}",
        )

    def _text(self, *texts: str) -> str:
        if not texts:
            return ""
        pieces = " ".join(texts)[:_MAX_FIELD_LENGTH].replace("_", " ").replace("/", " ").split()
        for piece in filterfalse(self._plain.__contains__, pieces):
            plain, compound = _terms(piece)
            self._plain[piece] = " ".join(plain)
            if compound:
                self._compound[piece] = " ".join(compound)
        return " ".join([*map(self._plain.__getitem__, pieces), *filter(None, map(self._compound.get, pieces))])


def _phrases(query: str) -> list[str]:
    """Returns the FTS5 phrases to look for. Each is quoted and no term holds a quote, so a query is never syntax."""
    plain, compound = _terms(query)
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


def _terms(text: str) -> tuple[list[str], list[str]]:
    """Returns the words in order, without stop words, and also each compound whole, so that github finds GitHub."""
    plain = []
    compound = []
    for run in runs(text):
        parts = words(run)
        plain += parts
        if len(parts) > 1:
            compound.append(run.casefold())
    return [word for word in plain if word not in STOP_WORDS], compound


def _stop_words(text: str) -> list[str]:
    """Marks the stop words. Names keep them for a query that has no other word, so "who am I" finds `who_am_i`."""
    return [f"_{word}_" for word in words_in(text) if word in STOP_WORDS]
