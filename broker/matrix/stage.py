"""`Stage`, through which a fixture makes the app's state, names the actors, and says how each fact changes."""

import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import httpx2

from broker.app import Broker
from broker.matrix.isolation import DatabaseGuard
from broker.matrix.isolation import MatrixError as MatrixError
from broker.matrix.observers import Container, FunctionObserver, Hook, MemoryObserver, Observer, TableObserver
from broker.matrix.scratch import ScratchPostgres, ScratchSqlite

H = TypeVar("H", bound=Hook)


@dataclass(frozen=True)
class ActorCredentials:
    token: str | Callable[[list[str]], Any] | None
    person: str | None
    cookie: str | None = None


class Stage:
    """`folder` is empty at the start and deleted at the end, when `stack` is closed too. `url` is the app's address."""

    broker: Broker
    """The running app, from `seed` on."""
    http: httpx2.AsyncClient
    """A client of the running app, from `seed` on."""

    def __init__(self, folder: Path, policies: Path, url: str, stack: AsyncExitStack, guard: DatabaseGuard) -> None:
        self.folder = folder
        self.policies = policies
        self.url = url
        self.stack = stack
        self._guard = guard
        self.values: dict[str, Any] = {}
        """What `$name` stands for in the expectations. A function is called once in each cell that uses it."""
        self.actors: dict[str, ActorCredentials] = {}
        self.changes: dict[str, Hook] = {}
        self.faults: dict[str, Callable[[], AbstractContextManager[object]]] = {}
        """Faults for the self-test, each in force inside its context manager."""
        self.discovered: set[str] = set()
        """Routes that need a cell although no router lists them, such as those of an upstream's tools."""
        self.observers: list[Observer] = []
        self.resets: list[Hook] = []
        """Called before each cell, for state that no observer puts back."""
        stack.enter_context(patch.dict(os.environ))

    def database(self, name: str = "app", *, server: str | None = None, ignore: Collection[str] = ()) -> str:
        """Returns the URL of an empty database: the SQLite file `NAME.db` in `folder`, or one on a PostgreSQL `server`.

        The matrix observes each table under its name, and restores it before each cell. It does not observe the tables
        and `table.column`s in `ignore`.
        """
        database: ScratchSqlite | ScratchPostgres
        if server:
            with self._guard.suspended():
                database = ScratchPostgres(server)
            self._guard.made.add(database.name)
        else:
            database = ScratchSqlite(self.folder / f"{name}.db")
        self.stack.callback(database.close)
        self.observers.append(TableObserver(database, ignore))
        return database.url

    def watch(self, name: str, container: Container) -> None:
        """Observe a dict, list or set in memory, and put it back before each cell."""
        self.observers.append(MemoryObserver(name, container))

    def observe(self, name: str, look: Hook, *, restore: Hook | None = None) -> None:
        """Observe whatever `look` returns. `restore` is called before a cell if that is no longer what it was."""
        self.observers.append(FunctionObserver(name, look, restore))

    def actor(
        self,
        name: str,
        token: str | Callable[[list[str]], Any] | None = None,
        *,
        person: str | None = None,
        cookie: str | None = None,
    ) -> None:
        """Names an actor. `person` is the token with which they sign in themselves.

        `token` is a delegated token, or a function that takes abilities and returns such a token.

        With `person` alone, the broker's user tokens are minted for them. Where people sign in by a cookie and not by
        a token, `cookie` is that, as `name=value`.
        """
        if not token and not person:
            raise MatrixError(f"the actor `{name}` has no credential; give a token, or `person`")
        self.actors[name] = ActorCredentials(token, person, cookie)

    def case(self, name: str) -> Callable[[H], H]:
        """A decorator for the function that changes the one fact of a case."""

        def keep(change: H) -> H:
            self.changes[name] = change
            return change

        return keep
