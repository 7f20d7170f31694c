"""Keeps the app under test away from every database that the fixture did not make."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

from sqlalchemy import Dialect, Engine, event

from broker.app import Broker

_FIX = "in the fixture's `prepare`, give the app the URL that `stage.database()` returns"
_standing: list["Fence"] = []


class MatrixError(Exception):
    """The matrix cannot run. The message names the cause and the fix."""


class Fence:
    """Refuses SQLite files outside `folder`, and SQLAlchemy connections to a server's database that is not in `made`.

    `breach` keeps the first refusal, since the app may swallow the exception.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.made: set[str] = set()
        self.breach: MatrixError | None = None

    @contextmanager
    def standing(self) -> Iterator[None]:
        _hear_sqlite()
        _standing.append(self)
        event.listen(Engine, "do_connect", self._check_server)
        try:
            # A temporary database of the app's own, such as Datasette makes, then lies inside the fence.
            with patch("tempfile.tempdir", str(self._folder)):
                yield
        finally:
            event.remove(Engine, "do_connect", self._check_server)
            _standing.remove(self)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """For the connection that makes a database."""
        _standing.remove(self)
        try:
            yield
        finally:
            _standing.append(self)

    def check_file(self, database: str) -> None:
        path = unquote(urlsplit(database).path) if database.startswith("file:") else database
        in_memory = path in ("", ":memory:") or "mode=memory" in database
        if not in_memory and not Path(path).resolve().is_relative_to(self._folder):
            self._refuse(path)

    def _check_server(self, dialect: Dialect, _record: object, _args: object, params: dict[str, Any]) -> None:
        name = params.get("dbname") or params.get("database") or params.get("db")
        if self in _standing and dialect.name != "sqlite" and name not in self.made:
            self._refuse(f"{name} on {dialect.name}")

    def _refuse(self, database: str) -> None:
        error = MatrixError(f"the app opens the database {database}, which the fixture did not make; {_FIX}")
        self.breach = self.breach or error
        raise error


@cache
def _hear_sqlite() -> None:
    """An audit hook hears of every driver's connections. It cannot be removed, so there is only ever one."""

    def hear(name: str, arguments: tuple[Any, ...]) -> None:
        if name == "sqlite3.connect" and _standing:
            _standing[-1].check_file(os.fsdecode(arguments[0]))

    sys.addaudithook(hear)


@contextmanager
def brokers_given(policies: Path, database: str) -> Iterator[None]:
    """Each Broker that is built meanwhile takes these, whatever the app's code passes to it."""
    build = Broker.__init__

    def isolated(broker: Broker, *arguments: Any, **options: Any) -> None:
        options.update(policies=policies, database=database)
        build(broker, *arguments, **options)

    with patch.object(Broker, "__init__", isolated):
        yield
