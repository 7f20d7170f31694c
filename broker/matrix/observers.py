"""Observers read the app's state without asking the product, and put it back. `changes` compares two readings."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pydantic_core

from broker.matrix.scratch import ScratchPostgres, ScratchSqlite

Hook = Callable[[], Any]
Reading = dict[str, Any]
Container: TypeAlias = dict[Any, Any] | list[Any] | set[Any]


async def call_hook(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function of the fixture, which may be plain or async."""
    value = function(*arguments)
    if inspect.isawaitable(value):
        return await value
    return value


@dataclass(frozen=True)
class Change:
    """The rows, or items, that one observed thing lost and gained, each as JSON."""

    name: str
    removed: list[str]
    added: list[str]


@dataclass
class TableObserver:
    """`ignore` holds tables, and columns as `table.column`."""

    database: ScratchSqlite | ScratchPostgres
    ignore: Collection[str] = ()

    async def save(self) -> None:
        self.database.save()

    async def read(self) -> Reading:
        tables = {name: rows for name, rows in self.database.read().items() if name not in self.ignore}
        for table, _, column in (each.partition(".") for each in self.ignore):
            if table in tables:
                tables[table] = [{key: row[key] for key in row if key != column} for row in tables[table]]
        return tables

    async def restore(self) -> None:
        self.database.restore()


@dataclass
class FunctionObserver:
    name: str
    look: Hook
    put_back: Hook | None
    _clean: Reading = field(default_factory=dict)

    async def save(self) -> None:
        self._clean = await self.read()

    async def read(self) -> Reading:
        return {self.name: _plain(await call_hook(self.look))}

    async def restore(self) -> None:
        if self.put_back and await self.read() != self._clean:
            await call_hook(self.put_back)


@dataclass
class MemoryObserver:
    name: str
    container: Container
    _clean: Any = None

    async def save(self) -> None:
        self._clean = deepcopy(self.container)

    async def read(self) -> Reading:
        return {self.name: _plain(self.container)}

    async def restore(self) -> None:
        self.container.clear()
        if isinstance(self.container, list):
            self.container.extend(deepcopy(self._clean))
        else:
            self.container.update(deepcopy(self._clean))


Observer = TableObserver | FunctionObserver | MemoryObserver


def changes(before: Reading, after: Reading) -> list[Change]:
    found = []
    for name in before | after:
        if before.get(name) != after.get(name):
            old = _items(before.get(name, []))
            new = _items(after.get(name, []))
            if old != new:
                found.append(Change(name, removed=list((old - new).elements()), added=list((new - old).elements())))
    return found


def _plain(value: Any) -> Any:
    """Copies `value` into JSON values, so that later changes to it do not alter the reading."""
    return pydantic_core.to_jsonable_python(value, bytes_mode="base64", fallback=_fields)


def _fields(value: object) -> object:
    return vars(value) if hasattr(value, "__dict__") else repr(value)


def _items(value: Any) -> Counter[str]:
    if isinstance(value, Mapping):
        value = [{key: item} for key, item in value.items()]
    items = value if isinstance(value, list) else [value]
    return Counter(pydantic_core.to_json(item, bytes_mode="base64", fallback=str).decode() for item in items)
