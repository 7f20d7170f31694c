"""`Stage`, through which a fixture makes the app's state, names the actors, and says how each fact changes."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch
from urllib.parse import urlsplit

import httpx2

from broker.app import Broker
from broker.extensions import policy_in
from broker.identity.tokens import PREFIX
from broker.matrix.django_setup import set_up_django
from broker.matrix.isolation import DatabaseGuard
from broker.matrix.isolation import MatrixError as MatrixError
from broker.matrix.observers import (
    Container,
    FolderObserver,
    FunctionObserver,
    Hook,
    MemoryObserver,
    Observer,
    Reading,
    ReadsObserver,
    TableObserver,
)
from broker.matrix.product_process import ProductProcess
from broker.matrix.scratch import ScratchPostgres, ScratchSqlite

H = TypeVar("H", bound=Hook)


@dataclass(frozen=True)
class ActorCredentials:
    token: str | Callable[[list[str]], Any] | None
    person: str | None
    cookie: str | None = None
    headers_for: Callable[[str], dict[str, str]] = field(kw_only=True)

    def sign_in_headers(self) -> dict[str, str]:
        """Returns the headers of a request that the person makes themselves. It is empty if they have no sign-in."""
        headers: dict[str, str] = {}
        if self.person:
            headers |= self.headers_for(self.person)
        if self.cookie:
            headers |= {"cookie": self.cookie, "sec-fetch-site": "same-origin"}
        return headers


def authorization(token: str) -> str:
    """A token with a space in it names its own scheme."""
    return token if " " in token else f"Bearer {token}"


def _items_of(response: httpx2.Response) -> list[Any]:
    """Returns the items of a list, even inside a page, or else the whole answer as one item."""
    try:
        data = response.json()
    except ValueError:
        return [response.text]
    if isinstance(data, dict) and "id" not in data:
        data = next((value for value in data.values() if isinstance(value, list)), data)
    return data if isinstance(data, list) else [data]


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
        self.throwaway_url: str | None = None
        """The address of a sidecar's product that the matrix may use."""
        self.serves_rest = True
        """False for a sidecar that is no proxy."""
        self._process: ProductProcess | None = None
        self.token_header: str | None = None
        """The header in which the product takes its tokens, if that is not Authorization."""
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

    def django(self, settings: str | None = None, *, server: str | None = None) -> None:
        """Sets Django up, with an empty and migrated database for each of its own, and with its mail kept in memory.

        Call it in `prepare`. `settings` is the module, if DJANGO_SETTINGS_MODULE does not name it. The databases are
        SQLite files, unless `server` is a PostgreSQL server. Tables and mail are observed.
        """
        outbox = set_up_django(settings, self.files("media"), lambda alias: self.database(alias, server=server))
        self.observe(
            "mail", lambda: [(each.subject, each.recipients()) for each in outbox()], restore=lambda: outbox().clear()
        )

    def files(self, name: str) -> Path:
        """Returns a new folder for the app's files. They are observed, and put back before each cell."""
        folder = self.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        self.observers.append(FolderObserver(name, folder))
        return folder

    def start(self, *command: str | Path, env: Mapping[str, str] | None = None) -> str:
        """Starts a sidecar's product in `folder / "product"`, makes it `product.url`, and returns its address.

        Call it in `prepare`. In the command and in the values of `env`, `{port}` stands for a free port.
        """
        folder = self.folder / "product"
        folder.mkdir(exist_ok=True)
        self._process = ProductProcess(command, env or {}, folder)
        self.stack.callback(self._process.stop)
        self._process.start()
        self.throwaway(self._process.url)
        return self._process.url

    def throwaway(self, url: str) -> None:
        """Makes `url` the sidecar's product, although `start` did not start it. The matrix will destroy its data."""
        product = policy_in(self.policies).settings.product
        given = product.url
        self.serves_rest = product.proxy
        # The matrix makes its own requests through the gate by REST, even where no client can.
        os.environ["BROKER_PRODUCT__PROXY"] = "true"
        prefix = "" if urlsplit(url).path.strip("/") else urlsplit(given or "").path
        self.throwaway_url = os.environ["BROKER_PRODUCT__URL"] = url.rstrip("/") + prefix

    def observe_reads(self, *paths: str) -> None:
        """Observes a product that `start` started by these GETs, made as each actor, if its database is out of reach.

        To put it back, the matrix starts it again on a copy of its folder.
        """
        process = self._process
        if process is None:
            raise MatrixError("observe_reads() restarts the product, so call stage.start() first; or use observe()")
        http = httpx2.AsyncClient(base_url=process.url, trust_env=False, headers={"connection": "close"})
        self.stack.push_async_callback(http.aclose)
        self.observers.append(ReadsObserver(partial(self._read_as_everyone, http, paths), process))

    async def _read_as_everyone(self, http: httpx2.AsyncClient, paths: tuple[str, ...]) -> Reading:
        reading: Reading = {}
        for path in paths:
            items = []
            for actor in self.actors.values():
                credential = actor.person or actor.token
                if isinstance(credential, str):
                    http.cookies.clear()
                    response = await http.get(path, headers=self.credential_headers(credential))
                    items += _items_of(response)
            # The name is the last word of the path, as a table's would be.
            name = path.partition("?")[0].rstrip("/").rpartition("/")[2]
            reading[path if name in reading else name] = list({repr(item): item for item in items}.values())
        return reading

    def credential_headers(self, token: str) -> dict[str, str]:
        """A token of the broker's own goes in Authorization, wherever the product's go."""
        if self.token_header and not token.startswith(PREFIX):
            return {self.token_header.lower(): token}
        return {"authorization": authorization(token)}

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
        self.actors[name] = ActorCredentials(token, person, cookie, headers_for=self.credential_headers)

    def case(self, name: str) -> Callable[[H], H]:
        """A decorator for the function that changes the one fact of a case."""

        def keep(change: H) -> H:
            self.changes[name] = change
            return change

        return keep
