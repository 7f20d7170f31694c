"""The life of a connection: consent, one use of its code, rotating refresh tokens, and its end."""

import secrets
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from broker.core.actor import Actor
from broker.core.outcome import Outcome, refused
from broker.extension import Services
from broker.extensions.oauth import store as oauth
from broker.extensions.oauth.clients import Client
from broker.extensions.oauth.protocol import OAuthError
from broker.extensions.oauth.settings import OAuthSettings
from broker.extensions.oauth.store import Consent, Refresh
from broker.identity.tokens import UserTokens, hash_of
from broker.store import tokens
from broker.store.sql import Tx
from broker.store.tokens import Token

CODE_LIFE = 300
GRACE = 30  # seconds for which a spent refresh token is taken for the same client's second try
_REFRESH_RATE = "60/m"
_ENDED = "This connection has ended. Connect again."


@dataclass(frozen=True)
class Issued:
    access: str = field(repr=False)
    refresh: str = field(repr=False)
    abilities: str
    expires_in: int


def _words(abilities: set[str]) -> str:
    return " ".join(sorted(abilities))


def _family(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]


class Connections:
    """A connection is a row among the user tokens whose secret nobody has. Whatever revokes tokens ends it."""

    def __init__(self, services: Services, user_tokens: UserTokens) -> None:
        self._services, self._tokens, self._database, self._clock = (
            services,
            user_tokens,
            services.database,
            services.clock,
        )
        self._settings, self._longest = (
            services.settings.section("oauth", OAuthSettings),
            services.settings.user_tokens.max_expires,
        )

    async def prune(self) -> None:
        ended = await self._database.read(partial(oauth.ended, now=self._clock()))
        await self._database.write(partial(oauth.prune, gone=ended, now=self._clock()))

    async def of(self, person: Actor) -> list[Consent]:
        return await self._database.read(partial(oauth.consents_of, actor=person.key))

    async def declined(self, person: Actor, client: Client) -> set[str]:
        """What the person has kept from this client so far."""
        latest = next((consent for consent in await self.of(person) if consent.client_id == client.id), None)
        return set(latest.declined.split()) if latest else set()

    async def allow(
        self, person: Actor, client: Client, redirect_uri: str, challenge: str, asked: set[str], allowed: set[str]
    ) -> str:
        """Record a consent, and give its code."""
        code, declined = secrets.token_urlsafe(32), (await self.declined(person, client) | asked) - allowed
        consent = Consent(
            hash_of(code),
            *person.key,
            client_id=client.id,
            client_name=client.name,
            redirect_uri=redirect_uri,
            challenge=challenge,
            abilities=_words(allowed),
            declined=_words(declined),
            audience=self._tokens.audience,
            created_at=self._clock(),
        )
        await self._database.write(partial(oauth.add_consent, consent=consent))
        return code

    async def deny(self, person: Actor, client: Client, asked: set[str]) -> None:
        """So that the client's present connections are not told to ask for the same again."""

        def work(tx: Tx) -> None:
            for consent in oauth.consents_of(tx, person.key):
                if consent.client_id == client.id:
                    declined = asked.union(consent.declined.split()).difference(consent.abilities.split())
                    oauth.set_declined(tx, consent, _words(declined))

        await self._database.write(work)

    async def by_code(self, code: str) -> Consent | None:
        consent = await self._database.lookup(partial(oauth.by_code, hash=hash_of(code)))
        late = consent and not consent.connection and self._clock() > consent.created_at + CODE_LIFE
        return consent if consent and not late and consent.audience == self._tokens.audience else None

    async def by_refresh_token(self, token: str) -> Consent | None:
        """Spent or not."""
        consent = await self._database.lookup(partial(oauth.by_family, hash=hash_of(_family(token))))
        return consent if consent and consent.audience == self._tokens.audience else None

    async def redeem(self, consent: Consent) -> Issued:
        """For a caller that has proved the code to be its own. A second use ends what the first began."""
        family, abilities = "tbr_" + secrets.token_urlsafe(24), consent.abilities.split()
        connection, _ = self._draft(consent, abilities, self._settings.refresh_expires)

        def work(tx: Tx) -> Issued | None:
            if not oauth.redeem(tx, consent, connection.id, hash_of(family)):
                return None
            tokens.add(tx, connection)
            return self._issue(tx, consent, connection, family, abilities)

        if issued := await self._database.write(work):
            self._audit(consent._replace(connection=connection.id), Outcome("accepted", "completed", "connected", 200))
            return issued
        if first := await self._database.lookup(partial(oauth.by_code, hash=consent.code_hash)):
            await self._end(first, refused("code_reused", "", 400))
        raise OAuthError("invalid_grant", "This code has been used already.")

    async def refresh(self, consent: Consent, token: str, abilities: list[str]) -> Issued:
        """Using a live token spends all that are live, so the two that a double refresh leaves cannot both go on."""
        self._services.limiters.spend(("oauth", "refresh", consent.connection), _REFRESH_RATE)

        def work(tx: Tx) -> Issued | None:
            connection = oauth.hold_connection(tx, str(consent.connection), self._clock())
            if connection is None:
                return None
            found, now = oauth.refresh(tx, hash_of(token)), self._clock()
            if found is None or (found.spent_at is not None and now > found.spent_at + GRACE):
                return None
            if found.spent_at is None:
                oauth.spend_refreshes(tx, connection.id, now, now - GRACE)
            until = min(now + self._settings.refresh_expires, connection.created_at + self._longest)
            oauth.prolong(tx, connection, consent.client_id, now, until)
            return self._issue(tx, consent, connection._replace(expires_at=until), _family(token), abilities)

        if issued := await self._database.write(work):
            return issued
        await self._end(consent, refused("refresh_refused", "", 400))
        raise OAuthError("invalid_grant", _ENDED)

    async def revoke(self, client_id: str, token: str) -> None:
        """Either kind of token ends its connection, if that is this client's."""

        def by_access_token(tx: Tx) -> Consent | None:
            access = tokens.by_hash(tx, hash_of(token))
            return oauth.by_connection(tx, access.connection) if access else None

        consent = await self.by_refresh_token(token) or await self._database.lookup(by_access_token)
        if consent and consent.client_id != client_id:
            raise OAuthError("invalid_grant", "This token was issued to another client, and has not been revoked.")
        if consent:
            await self._end(consent, Outcome("accepted", "completed", "disconnected", 200))

    def _draft(self, consent: Consent, abilities: list[str], life: float) -> tuple[Token, str]:
        # The person consented in person, to no more than this. The policy may have lost an ability since.
        person = Actor(subject=consent.subject, tenant=consent.tenant, delegated=False)
        kept, expires = self._tokens.abilities().intersection(abilities), timedelta(seconds=min(life, self._longest))
        row, minted = self._tokens.draft(person, name=consent.client_name, abilities=kept, expires=expires)
        return row._replace(audience=consent.audience), minted.token

    def _issue(self, tx: Tx, consent: Consent, connection: Token, family: str, abilities: list[str]) -> Issued:
        row, access = self._draft(consent, abilities, self._settings.access_expires)
        row = row._replace(connection=connection.id, expires_at=min(row.expires_at, connection.expires_at))
        refresh = f"{family}.{secrets.token_urlsafe(24)}"
        tokens.add(tx, row)
        oauth.add_refresh(tx, Refresh(hash_of(refresh), connection.id))
        return Issued(access, refresh, row.abilities, round(row.expires_at - row.created_at))

    async def _end(self, consent: Consent, why: Outcome) -> None:
        if await self._tokens.revoke(_actor(consent), str(consent.connection)):
            self._audit(consent, why)

    def _audit(self, consent: Consent, outcome: Outcome) -> None:
        self._services.audit.enqueue(
            self._services.audit.event(_actor(consent), outcome, way="oauth", stage="authenticate")
        )


def _actor(consent: Consent) -> Actor:
    return Actor(
        subject=consent.subject,
        tenant=consent.tenant,
        connection=consent.connection,
        client=consent.client_name,
        delegated=True,
    )
