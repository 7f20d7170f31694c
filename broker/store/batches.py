"""Looks up many keys in few statements, since on PostgreSQL each statement is a round trip."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam

from broker.store.sql import Query, Tx

# The list always has this length, so that the statement is compiled once. It is filled up with nulls.
_KEYS = [f"key_{n}" for n in range(50)]


class BatchQuery:
    """Selects the rows of `statement` that have one of the given keys in `column`."""

    def __init__(self, statement: Select[Any], column: ColumnElement[Any]) -> None:
        self._query = Query(statement.where(column.in_([bindparam(name, type_=column.type) for name in _KEYS])))

    def rows(self, tx: Tx, keys: Iterable[str], **values: object) -> list[tuple[Any, ...]]:
        distinct = list(set(keys))
        found = []
        for start in range(0, len(distinct), len(_KEYS)):
            batch = dict(zip_longest(_KEYS, distinct[start : start + len(_KEYS)]))
            found += tx.rows(self._query, **batch, **values)
        return found
