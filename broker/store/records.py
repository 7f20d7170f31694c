"""Declares a table from the named tuple that its rows are read into, so that the two cannot drift apart."""

from types import NoneType
from typing import Any, get_args, get_type_hints

from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Table, Text
from sqlalchemy.schema import SchemaItem

from broker.store.sql import metadata

_TYPES: dict[type, Any] = {str: Text, int: BigInteger, float: Double, bool: Boolean, bytes: LargeBinary}


def table_of(record: type, name: str, *items: SchemaItem) -> Table:
    """Times are seconds since the epoch, and JSON is text. A field that may be None is a column that may be null."""
    columns = []
    for field, hint in get_type_hints(record).items():
        kinds = get_args(hint) or (hint,)
        columns.append(Column(field, _TYPES[kinds[0]], nullable=NoneType in kinds, autoincrement=False))
    return Table(name, metadata, *columns, *items)
