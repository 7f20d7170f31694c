"""User tokens: delegated credentials that a signed-in person mints, narrows and revokes."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from starlette.requests import HTTPConnection

from broker.background import Background
from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.ids import is_id, new_id
from broker.core.model import did_you_mean
from broker.core.outcome import BadArguments, Refusal
from broker.core.reply import header
from broker.product.forwarded import is_dispatch
from broker.store import tokens
from broker.store.database import Database
from broker.store.tokens import Token

PREFIX = "tbk_"
_USE_PRECISION = 60


@dataclass(frozen=True)
class Minted:
    """`token` is the secret. It is not stored, and cannot be shown again."""

    id: str
    token: str = field(repr=False)
    expires_at: float


def hash_of(secret: str) -> str:
    """The secrets are random and long, so a fast hash is as good as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


class UserTokens:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        background: Background,
        clock: Callable[[], float],
        abilities: Callable[[], frozenset[str]],
    ) -> None:
        self._settings, self._database, self._clock = settings.user_tokens, database, clock
        self.abilities = abilities
        """Those that a token may be given."""
        self.audience = f"{settings.url or ''}{settings.mcp_endpoint}"
        """The one resource here. A token that was issued for another, as by a copy of this database, is unknown."""
        self._uses: dict[str, dict[str, object]] = {}
        background.every(1, self.save_uses)
        background.every(3600, lambda: database.write(partial(tokens.prune, before=clock() - settings.retention.audit)))

    async def mint(
        self, actor: Actor, *, name: str, abilities: Iterable[str], expires: timedelta | None = None
    ) -> Minted:
        row, minted = self.draft(actor, name=name, abilities=abilities, expires=expires)
        await self._database.write(partial(tokens.add, token=row))
        return minted

    def draft(
        self, actor: Actor, *, name: str, abilities: Iterable[str], expires: timedelta | None
    ) -> tuple[Token, Minted]:
        """A token and its row, for a caller that stores it in a transaction of its own."""
        if not self._settings.enabled:
            raise Refusal("tokens_disabled", "User tokens are off; set `user_tokens: {enabled: true}` in broker.yaml.")
        if not actor.in_person:
            raise Refusal("non_delegable", "Only the person, signed in, can mint a token.")
        wanted, known = sorted(set(abilities)), self.abilities()
        for ability in wanted:
            if ability not in known:
                raise BadArguments(f"There is no ability `{ability[:64]}`{did_you_mean(ability[:64], known) or '.'}")
        life = self._settings.expires if expires is None else expires.total_seconds()
        if not 0 < life <= self._settings.max_expires:
            raise BadArguments(f"A token can last at most {self._settings.max_expires / 86400:g} days, and not zero.")
        if not 0 < len(name.strip()) <= 100 or not name.isprintable():
            raise BadArguments("A token's name is one line of 1 to 100 characters.")
        now, secret = self._clock(), PREFIX + secrets.token_urlsafe(32)
        id = new_id("tok", now)
        row = Token(id, hash_of(secret), *actor.key, id, name.strip(), " ".join(wanted), None, now, now + life)
        return row, Minted(id, secret, row.expires_at)

    async def revoke(self, actor: Actor, id: str) -> bool:
        """Holds from the next call. False if the actor has no such token, or it was revoked already."""
        work = partial(tokens.revoke, actor=actor.key, connection=id, now=self._clock())
        return is_id(id) and await self._database.write(work)

    async def of(self, actor: Actor) -> list[Token]:
        """One for each connection, newest first, with the last use of any token that was issued under it."""
        await self.save_uses()
        rows = await self._database.read(partial(tokens.of, actor=actor.key))
        last = {row.connection: row for row in sorted(rows, key=lambda row: row.used_at or 0)}
        firsts = ((row, last[row.id]) for row in rows if row.id == row.connection)
        return [row._replace(used_at=use.used_at, used_from=use.used_from, used_by=use.used_by) for row, use in firsts]

    async def find(self, secret: str, connection: HTTPConnection | None = None) -> Actor | None:
        """Read from the database on every call. With `connection`, the use is noted."""
        token, now = await self._database.lookup(partial(tokens.by_hash, hash=hash_of(secret))), self._clock()
        if token is None or token.revoked_at is not None or now >= token.expires_at:
            return None
        if token.audience not in (None, self.audience):
            return None
        if connection is not None and not is_dispatch(connection):
            self._note_use(token, connection, now)
        return Actor(
            subject=token.subject,
            tenant=token.tenant,
            connection=token.connection,
            client=token.name,
            abilities=token.abilities,
            delegated=True,
        )

    def before(self, authenticate: Callable[[HTTPConnection], Any]) -> Callable[[HTTPConnection], Awaitable[Any]]:
        """An `authenticate` that knows user tokens, and leaves all else to the host's."""

        def either(connection: HTTPConnection) -> Any:
            scheme, _, secret = (header(connection.scope["headers"], b"authorization") or "").partition(" ")
            if scheme.lower() == "bearer" and (secret := secret.strip()).startswith(PREFIX):
                return self.find(secret, connection)
            return authenticate(connection)

        return either

    def _note_use(self, token: Token, connection: HTTPConnection, now: float) -> None:
        client, agent = connection.scope.get("client"), header(connection.scope["headers"], b"user-agent")
        address, agent = client[0] if client else None, agent and agent[:300]
        changed = (address, agent) != (token.used_from, token.used_by) or token.id in self._uses
        if changed or now - (token.used_at or 0) > _USE_PRECISION:
            self._uses[token.id] = {"which": token.id, "now": now, "address": address, "agent": agent}

    async def save_uses(self) -> None:
        if uses := list(self._uses.values()):
            self._uses = {}
            await self._database.write(partial(tokens.note_uses, uses=uses))
