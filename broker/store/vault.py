"""Encrypts secrets under a key that the database never holds, and decrypts each only for where it may be sent."""

import base64
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from broker.core.outcome import Abort, BadArguments, Refusal, unavailable
from broker.core.secret import Secret
from broker.store import links, secrets, tasks
from broker.store.database import Database
from broker.store.links import Link
from broker.store.secrets import Sealed
from broker.store.sql import Tx
from broker.store.tasks import Task

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY, KEY_FILE = "BROKER_VAULT_KEY", "BROKER_VAULT_KEY_FILE"
SECRET_BYTES = 4096
_NAME = re.compile(r"[A-Za-z0-9][\w./-]{0,199}", re.ASCII)
_HOLDER = re.compile(r"(destination|upstream|model):\S+")
_NONCE_BYTES = 12


class SecretUnavailable(Abort):
    """The key or the secret is missing, or they do not fit. Nothing was sent."""

    def __init__(self, detail: str) -> None:
        super().__init__(unavailable("secret_unavailable", detail, retry_after=60))


def new_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(32)).decode()


def keys_from(environ: Mapping[str, str]) -> list[str]:
    """Returns the vault keys. The file is read at each use, so that a new key reaches running replicas."""
    text = environ.get(KEY, "")
    try:
        if not text and environ.get(KEY_FILE):
            text = Path(environ[KEY_FILE]).read_text(encoding="utf-8-sig")
    except (OSError, ValueError):
        raise SecretUnavailable(f"The file that {KEY_FILE} names cannot be read as UTF-8 text.") from None
    return text.replace(",", " ").split()


class Vault:
    """Stores and opens secrets.

    `keys` returns the vault keys, and is not called until a secret is used. The first key seals new secrets, and any of
    them may open one. A key that `ensure_key` made comes after them.
    """

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database = database
        self._clock = clock
        self.keys: Callable[[], Sequence[str]] = partial(keys_from, os.environ)
        self._made_key = Path(f"{database.file}-key") if database.file else None

    def ensure_key(self) -> None:
        """Makes a key beside a SQLite database if none is set. Raises SecretUnavailable if there is still none."""
        if self._made_key and not self._every_key():
            try:
                _write_new_key(self._made_key)
            except OSError as error:
                raise SecretUnavailable(f"No key could be made at {self._made_key}: {error.strerror}.") from None
        self._ciphers()

    async def set(self, name: str, value: str, *, bound: Mapping[str, str]) -> None:
        """Stores a secret that can be sent but never shown.

        `bound` maps each holder, such as `upstream:NAME`, to its address.
        """
        await self._database.write(partial(secrets.put, secret=self.sealed(name, value, bound=bound)))

    def sealed(self, name: str, value: str, *, bound: Mapping[str, str]) -> Sealed:
        """Returns the row that `set` would store, for a caller that stores it in a transaction of its own."""
        if not bound or not all(_HOLDER.fullmatch(to) and at for to, at in bound.items()):
            raise BadArguments("A secret is bound to destination:NAME, upstream:NAME or model:NAME, with its address.")
        return self._seal(name, "inject", json.dumps(dict(bound), sort_keys=True), value)

    async def set_revealable(self, name: str, value: str) -> None:
        """Stores a secret that a route may show. It cannot be sent to any destination."""
        await self._database.write(partial(secrets.put, secret=self._seal(name, "reveal", "{}", value)))

    async def inject(self, name: str, *, to: str, address: str) -> Secret:
        """Returns the secret, to be sent to `address` and nowhere else. Raises an Abort if it is not bound there."""
        sealed = await self._database.lookup(partial(secrets.get, name=name))
        if sealed is None:
            raise SecretUnavailable(f"The vault has no secret `{name}`; an operator adds it with `broker secrets set`.")
        if json.loads(sealed.bound).get(to) != address:
            raise Refusal("destination_denied", f"The secret `{name}` is not bound to {to} at its present address.")
        return Secret(self._open(sealed))

    async def reveal(self, name: str) -> str:
        """Returns the text of a revealable secret. An inject-only secret is refused as if it did not exist."""
        sealed = None
        if _NAME.fullmatch(name):
            sealed = await self._database.lookup(partial(secrets.get, name=name))
        if sealed is None or sealed.kind != "reveal":
            raise Refusal("not_found", "There is no revealable secret of this name.", 404)
        return self._open(sealed)

    async def rotate(self, name: str, value: str) -> None:
        """Gives a secret a new value, and keeps its kind and bindings."""

        def work(tx: Tx) -> None:
            secrets.hold(tx)
            old = secrets.get(tx, name)
            if old is None:
                raise Refusal("not_found", f"The vault has no secret `{name}`.", 404)
            # Opening proves that nobody changed the bindings in the database.
            self._open(old)
            secrets.put(tx, self._seal(name, old.kind, old.bound, value))

        await self._database.write(work)

    async def reseal(self) -> int:
        """Seals every secret under the first key, so that the other keys can go. Returns the number of secrets."""

        def work(tx: Tx) -> int:
            secrets.hold(tx)
            found = secrets.every(tx)
            for old in found:
                new = self._seal(old.name, old.kind, old.bound, self._open(old))
                secrets.put(tx, new._replace(updated_at=old.updated_at))
            linked = links.every(tx)
            for link in linked:
                links.reseal(tx, self.seal_link(link, self.open_link(link)))
            for id in tasks.under_the_vaults_key(tx):
                self._reseal_task(tx, tasks.get(tx, id))
            return len(found) + len(linked)

        return await self._database.write(work)

    def seal_link(self, link: Link, value: str) -> Link:
        """Returns the row with `value` sealed in it. It opens only as that row, of that owner."""
        key_id, ciphertext = self._encrypt(value, _data_of_link(link))
        return link._replace(key_id=key_id, ciphertext=ciphertext)

    def open_link(self, link: Link) -> str:
        return self._decrypt("A linked credential", link.key_id, link.ciphertext, _data_of_link(link))

    def seal_task(self, task: Task, column: str, text: str, own_key: str | None = None) -> bytes:
        """Returns ciphertext that opens only in that column of that task. `own_key` takes the place of the vault's."""
        key_id, ciphertext = self._encrypt(text, _data_of_task(task, column), own_key)
        return f"{key_id}:".encode() + ciphertext

    def open_task(self, task: Task, column: str, own_key: str | None = None) -> str:
        key_id, _, ciphertext = bytes(getattr(task, column) or b"").partition(b":")
        data = _data_of_task(task, column)
        return self._decrypt(f"This task's {column}", key_id.decode("latin-1"), ciphertext, data, own_key)

    def _reseal_task(self, tx: Tx, task: Task | None) -> None:
        # A task soon expires, so one that cannot be opened must not keep the secrets under their old key.
        with suppress(SecretUnavailable):
            if task and task.call:
                tasks.reseal(tx, task._replace(call=self.seal_task(task, "call", self.open_task(task, "call"))))
            elif task and task.result:
                tasks.reseal(tx, task._replace(result=self.seal_task(task, "result", self.open_task(task, "result"))))

    async def remove(self, name: str) -> bool:
        return await self._database.write(partial(secrets.remove, name=name))

    async def listing(self) -> list[Sealed]:
        return await self._database.read(secrets.every)

    def _seal(self, name: str, kind: str, bound: str, value: str) -> Sealed:
        if not _NAME.fullmatch(name):
            raise BadArguments("A secret's name has up to 200 letters, digits and the marks . _ / -.")
        if re.search(r"[\ud800-\udfff]", value) or not 0 < len(value.encode()) <= SECRET_BYTES:
            raise BadArguments(f"A secret has from 1 to {SECRET_BYTES:,} bytes of UTF-8 text.")
        key_id, ciphertext = self._encrypt(value, _associated_data(name, kind, bound))
        return Sealed(name=name, kind=kind, bound=bound, key_id=key_id, ciphertext=ciphertext, updated_at=self._clock())

    def _open(self, sealed: Sealed) -> str:
        data = _associated_data(sealed.name, sealed.kind, sealed.bound)
        return self._decrypt(f"The secret `{sealed.name}`", sealed.key_id, sealed.ciphertext, data)

    def _encrypt(self, value: str, associated_data: bytes, own_key: str | None = None) -> tuple[str, bytes]:
        """Returns the id of the key, and the ciphertext."""
        key_id, cipher = next(iter(self._ciphers(own_key).items()))
        nonce = os.urandom(_NONCE_BYTES)
        return key_id, nonce + cipher.encrypt(nonce, value.encode(), associated_data)

    def _decrypt(
        self, what: str, key_id: str, ciphertext: bytes, associated_data: bytes, own_key: str | None = None
    ) -> str:
        from cryptography.exceptions import InvalidTag

        cipher = self._ciphers(own_key).get(key_id)
        if cipher is None:
            raise SecretUnavailable(f"{what} was sealed under a key that this process lacks.")
        try:
            return cipher.decrypt(ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:], associated_data).decode()
        except (InvalidTag, ValueError):
            raise SecretUnavailable(f"{what} was altered in the database; set it again.") from None

    def _every_key(self) -> list[str]:
        keys = list(self.keys())
        try:
            if self._made_key:
                keys += self._made_key.read_text(encoding="utf-8-sig").split()
        except FileNotFoundError:
            pass
        except (OSError, ValueError):
            raise SecretUnavailable("The file with the vault's key, beside the database, cannot be read.") from None
        return keys

    def _ciphers(self, own_key: str | None = None) -> dict[str, "AESGCM"]:
        # The library takes 6 MB, and many brokers never hold a secret.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        keys = [own_key] if own_key else self._every_key()
        if not keys or not all(re.fullmatch(r"[\w+/-]{43}=?", key, re.ASCII) for key in keys):
            raise SecretUnavailable(f"The vault needs a key from `broker secrets key`, in {KEY} or {KEY_FILE}.")
        decoded = [base64.urlsafe_b64decode(key + "=") for key in keys]
        return {hashlib.sha256(key).hexdigest()[:12]: AESGCM(key) for key in decoded}


def _associated_data(name: str, kind: str, bound: str) -> bytes:
    """Returns the data that is authenticated with the value.

    Someone who can write to the database therefore cannot rebind a secret or make it revealable.
    """
    return json.dumps([name, kind, bound]).encode()


def _data_of_link(link: Link) -> bytes:
    """The digest is part of it, so that nobody can make a pasted token pass for a sign-in at the provider."""
    return _associated_data(link.id, "link", json.dumps([link.tenant, link.subject, link.digest]))


def _data_of_task(task: Task, column: str) -> bytes:
    return _associated_data(task.id, f"task {column}", json.dumps([task.tenant, task.subject, task.connection]))


def _write_new_key(file: Path) -> None:
    """Only the owner can read the file. Of processes that start together one makes it, and none sees half of it."""
    with tempfile.NamedTemporaryFile("w", dir=file.parent, prefix=f"{file.name}-") as draft:
        draft.write(new_key() + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, file)
