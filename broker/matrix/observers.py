"""Observers read the app's state without asking the product, and put it back. `changes` compares two readings."""

import asyncio
import inspect
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import pydantic_core

from broker.matrix.isolation import MatrixError
from broker.matrix.product_process import ProductProcess
from broker.matrix.scratch import ScratchPostgres, ScratchSqlite

Hook = Callable[[], Any]
Reading = dict[str, Any]
Container: TypeAlias = dict[Any, Any] | list[Any] | set[Any]

_DJANGO_MAY_BLOCK = "DJANGO_ALLOW_ASYNC_UNSAFE"


@contextmanager
def blocking_allowed() -> Iterator[None]:
    """Lets the fixture use Django's ORM on the event loop. No request is being served while it does."""
    if _DJANGO_MAY_BLOCK in os.environ:
        yield
        return
    os.environ[_DJANGO_MAY_BLOCK] = "true"
    try:
        yield
    finally:
        os.environ.pop(_DJANGO_MAY_BLOCK, None)


async def call_hook(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function of the fixture, which may be plain or async."""
    with blocking_allowed():
        value = function(*arguments)
    if inspect.isawaitable(value):
        return await value
    return value


@dataclass(frozen=True)
class ObservedChange:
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


@dataclass
class FolderObserver:
    """Sees each file's path and size. A file whose content changes has another time, and is put back too."""

    name: str
    folder: Path
    _clean: dict[str, tuple[bytes, int]] = field(default_factory=dict)

    async def save(self) -> None:
        self._clean = {name: (path.read_bytes(), path.stat().st_mtime_ns) for name, path in self._files().items()}

    async def read(self) -> Reading:
        return {self.name: [{"id": name, "size": path.stat().st_size} for name, path in self._files().items()]}

    async def restore(self) -> None:
        files = self._files()
        for name in files.keys() - self._clean.keys():
            files[name].unlink()
            for parent in files[name].parents:
                # A folder that is left behind could make the next creation of that name fail.
                if parent == self.folder or any(parent.iterdir()):
                    break
                parent.rmdir()
        for name, (content, time) in self._clean.items():
            path = self.folder / name
            if name not in files or path.stat().st_mtime_ns != time:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                os.utime(path, ns=(time, time))

    def _files(self) -> dict[str, Path]:
        paths = (Path(parent, name) for parent, _, names in os.walk(self.folder) for name in names)
        return {path.relative_to(self.folder).as_posix(): path for path in sorted(paths) if path.is_file()}


@dataclass
class ReadsObserver:
    """Sees a product through reads of its API, and puts it back by starting it again on a copy of its folder."""

    look: Callable[[], Awaitable[Reading]]
    process: ProductProcess
    _clean: Reading | None = None

    async def save(self) -> None:
        if await self.read() != self._clean:
            await asyncio.to_thread(self.process.save)
            self._clean = await self.read()

    async def read(self) -> Reading:
        return await self.look()

    async def restore(self) -> None:
        if await self.read() == self._clean:
            return
        await asyncio.to_thread(self.process.restore)
        if await self.read() != self._clean:
            fix = "have it keep its state in the folder that it runs in, and observe no read that changes by itself"
            raise MatrixError(f"the product does not read as it did once its folder is put back; {fix}")


Observer = TableObserver | FunctionObserver | MemoryObserver | FolderObserver | ReadsObserver


def changes(before: Reading, after: Reading) -> list[ObservedChange]:
    found = []
    for name in before | after:
        if before.get(name) != after.get(name):
            old = _items(before.get(name, []))
            new = _items(after.get(name, []))
            if old != new:
                found.append(
                    ObservedChange(name, removed=list((old - new).elements()), added=list((new - old).elements()))
                )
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
