"""Issues and recognizes user tokens, which are delegated credentials that a signed-in person mints and revokes."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from starlette.requests import HTTPConnection
from starlette.types import Scope

from broker.background import Background
from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.ids import is_id, new_id
from broker.core.model import did_you_mean
from broker.core.outcome import BadArguments, Refusal
from broker.core.reply import header
from broker.product.forwarded import is_dispatch
from broker.store import people, tokens
from broker.store.database import Database
from broker.store.sql import Tx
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


def user_token_in(scope: Scope) -> str | None:
    """Returns the request's Bearer token, if it has the form of a user token."""
    authorization = header(scope["headers"], b"authorization") or ""
    scheme, _, secret = authorization.partition(" ")
    secret = secret.strip()
    if scheme.lower() == "bearer" and secret.startswith(PREFIX):
        return secret
    return None


class UserTokens:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        background: Background,
        clock: Callable[[], float],
        abilities: Callable[[], frozenset[str]],
    ) -> None:
        self._settings = settings.user_tokens
        self._database = database
        self._clock = clock
        self.abilities = abilities
        """Returns the abilities that a token may be given."""
        self.audience = f"{settings.url or ''}{settings.mcp_endpoint}"
        """The address of this MCP server. A token for another, as from a copy of this database, is not recognized."""
        self._are_linked = settings.identity.link is not None
        self.after_revoking: Callable[[Tx, str], None] | None = None
        """Is given the id of each connection that is revoked, in the same transaction."""
        self._uses: dict[str, dict[str, object]] = {}
        background.every(1, self.save_uses)
        background.every(3600, lambda: database.write(partial(tokens.prune, before=clock() - settings.retention.audit)))

    async def mint(
        self,
        actor: Actor,
        *,
        name: str,
        abilities: Iterable[str],
        expires: timedelta | None = None,
        link: str | None = None,
    ) -> Minted:
        row, minted = self.draft(actor, name=name, abilities=abilities, expires=expires, link=link)

        def work(tx: Tx) -> None:
            tokens.add(tx, row)
            # The token will carry no name, and approvers and admins must be told whose it is.
            if actor.name:
                people.keep(tx, actor.key, actor.name, row.created_at)

        await self._database.write(work)
        return minted

    def draft(
        self, actor: Actor, *, name: str, abilities: Iterable[str], expires: timedelta | None, link: str | None = None
    ) -> tuple[Token, Minted]:
        """Returns a new token and its row, for a caller that stores the row in a transaction of its own.

        With `link`, the actor need not be in person, since the token can do no more than the credential that they gave.
        """
        if self._are_linked and link is None:
            detail = "Under `identity.link`, a token stands for a linked credential. Make it on the Connections page."
            raise Refusal("tokens_disabled", detail)
        if not self._settings.enabled and link is None:
            raise Refusal("tokens_disabled", "User tokens are off; set `user_tokens: {enabled: true}` in broker.yaml.")
        if not actor.in_person and link is None:
            raise Refusal("non_delegable", "Only the person, signed in, can mint a token.")
        wanted = sorted(set(abilities))
        self.check(name=name, abilities=wanted)
        life = self._settings.expires if expires is None else expires.total_seconds()
        if not 0 < life <= self._settings.max_expires:
            raise BadArguments(f"A token can last at most {self._settings.max_expires / 86400:g} days, and not zero.")
        now = self._clock()
        secret = PREFIX + secrets.token_urlsafe(32)
        id = new_id("tok", now)
        row = Token(
            id=id,
            hash=hash_of(secret),
            tenant=actor.tenant,
            subject=actor.subject,
            connection=id,
            name=name.strip(),
            abilities=" ".join(wanted),
            audience=None,
            created_at=now,
            expires_at=now + life,
            link=link,
        )
        return row, Minted(id, secret, row.expires_at)

    def check(self, *, name: str, abilities: Iterable[str]) -> None:
        """Raises BadArguments unless a token could have this name and these abilities."""
        known = self.abilities()
        for ability in abilities:
            if ability not in known:
                raise BadArguments(f"There is no ability `{ability[:64]}`{did_you_mean(ability[:64], known) or '.'}")
        if not 0 < len(name.strip()) <= 100 or not name.isprintable():
            raise BadArguments("A token's name is one line of 1 to 100 characters.")

    async def revoke(self, actor: Actor, id: str) -> bool:
        """Revokes a token from its next call on.

        Returns False if the actor has no such token, or it was revoked already.
        """

        def work(tx: Tx) -> bool:
            was_live = tokens.revoke(tx, actor.key, id, self._clock())
            if was_live and self.after_revoking:
                self.after_revoking(tx, id)
            return was_live

        return is_id(id) and await self._database.write(work)

    async def of(self, actor: Actor) -> list[Token]:
        """Returns one token for each connection, newest first, with the last use of any token issued under it."""
        await self.save_uses()
        rows = await self._database.read(partial(tokens.of, actor=actor.key))
        last_used = {row.connection: row for row in sorted(rows, key=lambda row: row.used_at or 0)}
        listed = []
        for row in rows:
            # The first token of a connection gives the connection its id.
            if row.id == row.connection:
                last = last_used[row.connection]
                listed.append(row._replace(used_at=last.used_at, used_from=last.used_from, used_by=last.used_by))
        return listed

    def accepts(self, token: Token, connection: HTTPConnection | None = None) -> bool:
        """Whether a token that has just been read from the database is live. With `connection`, it records the use."""
        now = self._clock()
        if token.revoked_at is not None or now >= token.expires_at:
            return False
        if token.audience not in (None, self.audience):
            return False
        if connection is not None and not is_dispatch(connection):
            self._note_use(token, connection, now)
        return True

    async def find(self, secret: str, connection: HTTPConnection | None = None) -> Actor | None:
        """Returns the actor of a live token. A linked token has none here, since the product must vouch for it."""
        token = await self._database.lookup(partial(tokens.by_hash, hash=hash_of(secret)))
        if token is None or not self.accepts(token, connection) or token.link:
            return None
        return Actor(
            subject=token.subject,
            tenant=token.tenant,
            connection=token.connection,
            client=token.name,
            abilities=token.abilities,
            delegated=True,
        )

    def before(self, authenticate: Callable[[HTTPConnection], Any]) -> Callable[[HTTPConnection], Awaitable[Any]]:
        """Returns an `authenticate` that recognizes user tokens, and passes every other request to `authenticate`."""

        def either(connection: HTTPConnection) -> Any:
            secret = user_token_in(connection.scope)
            if secret:
                return self.find(secret, connection)
            return authenticate(connection)

        return either

    def _note_use(self, token: Token, connection: HTTPConnection, now: float) -> None:
        client = connection.scope.get("client")
        address = client[0] if client else None
        agent = header(connection.scope["headers"], b"user-agent")
        if agent:
            agent = agent[:300]
        changed = (address, agent) != (token.used_from, token.used_by) or token.id in self._uses
        if changed or now - (token.used_at or 0) > _USE_PRECISION:
            self._uses[token.id] = {"which": token.id, "now": now, "address": address, "agent": agent}

    async def save_uses(self) -> None:
        uses = list(self._uses.values())
        if uses:
            self._uses = {}
            await self._database.write(partial(tokens.note_uses, uses=uses))
