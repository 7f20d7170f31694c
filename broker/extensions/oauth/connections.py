"""Keeps each connection of a client: records the consent, redeems its code, rotates refresh tokens, and ends it."""

import secrets
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from broker.core.actor import Actor
from broker.core.outcome import Outcome, completed, refused
from broker.extension import Services
from broker.extensions.oauth import store as oauth
from broker.extensions.oauth.clients import Client
from broker.extensions.oauth.links import Links
from broker.extensions.oauth.protocol import OAuthError
from broker.extensions.oauth.settings import OAuthSettings
from broker.extensions.oauth.store import CODE_LIFE, Consent, Refresh
from broker.identity.tokens import hash_of
from broker.store import tokens
from broker.store.sql import Tx
from broker.store.tokens import Token

_REFRESH_RATE = "60/m"
_ENDED = "This connection has ended. Connect again."


@dataclass(frozen=True)
class Issued:
    access: str = field(repr=False)
    refresh: str = field(repr=False)
    abilities: str
    expires_in: int


def _scope_text(abilities: set[str]) -> str:
    return " ".join(sorted(abilities))


def _family(refresh_token: str) -> str:
    """The part that all refresh tokens of one connection share."""
    return refresh_token.partition(".")[0]


class Connections:
    """A connection is stored as a user token whose secret nobody has, so whatever revokes user tokens also ends it."""

    def __init__(self, services: Services, settings: OAuthSettings, links: Links | None) -> None:
        self._settings = settings
        self._longest_life = services.settings.user_tokens.max_expires
        self._links = links
        self._tokens = services.tokens
        self._database = services.database
        self._limiters = services.limiters
        self._audit = services.audit
        self._clock = services.clock

    async def prune(self) -> None:
        ended = await self._database.read(partial(oauth.ended, now=self._clock()))
        await self._database.write(partial(oauth.prune, gone=ended, now=self._clock()))

    async def of(self, person: Actor) -> list[Consent]:
        return await self._database.read(partial(oauth.consents_of, actor=person.key))

    async def declined(self, person: Actor, client: Client) -> set[str]:
        """The abilities that the person has refused this client, as their latest consent records them."""
        for consent in await self.of(person):
            if consent.client_id == client.id:
                return set(consent.declined.split())
        return set()

    async def allow(
        self,
        person: Actor,
        client: Client,
        *,
        redirect_uri: str,
        challenge: str,
        asked: set[str],
        allowed: set[str],
        link: str | None,
    ) -> str:
        """Records a consent, and returns its authorization code."""
        code = secrets.token_urlsafe(32)
        declined_before = await self.declined(person, client)
        declined = (declined_before | asked) - allowed
        tenant, subject = person.key
        consent = Consent(
            code_hash=hash_of(code),
            tenant=tenant,
            subject=subject,
            client_id=client.id,
            client_name=client.name,
            redirect_uri=redirect_uri,
            challenge=challenge,
            abilities=_scope_text(allowed),
            declined=_scope_text(declined),
            audience=self._tokens.audience,
            created_at=self._clock(),
            link=link,
        )
        await self._database.write(partial(oauth.add_consent, consent=consent))
        return code

    async def deny(self, person: Actor, client: Client, asked: set[str]) -> None:
        """Records the refusal on the client's present connections, so that it is not told to ask for the same again."""

        def work(tx: Tx) -> None:
            for consent in oauth.consents_of(tx, person.key):
                if consent.client_id == client.id and person.sees(str(consent.connection)):
                    declined = asked.union(consent.declined.split()).difference(consent.abilities.split())
                    oauth.set_declined(tx, consent, _scope_text(declined))

        await self._database.write(work)

    async def by_code(self, code: str) -> Consent | None:
        consent = await self._database.lookup(partial(oauth.by_code, hash=hash_of(code)))
        if consent is None or not self._is_ours(consent):
            return None
        # A code that was redeemed is still found after it has expired, so that its reuse ends the connection.
        if not consent.connection and self._clock() > consent.created_at + CODE_LIFE:
            return None
        return consent

    async def by_refresh_token(self, token: str) -> Consent | None:
        """The consent that a refresh token belongs to, whether or not the token has been spent."""
        consent = await self._database.lookup(partial(oauth.by_family, hash=hash_of(_family(token))))
        if consent is None or not self._is_ours(consent):
            return None
        return consent

    async def redeem(self, consent: Consent) -> Issued:
        """Opens the connection, for a client that has proved that the code is its own.

        A second use of the code ends the connection that the first use opened.
        """
        family = "tbr_" + secrets.token_urlsafe(24)
        abilities = consent.abilities.split()
        connection, _ = self._draft(consent, abilities, self._settings.refresh_expires)

        def work(tx: Tx) -> Issued | None:
            if not oauth.redeem(tx, consent, connection.id, hash_of(family)):
                return None
            tokens.add(tx, connection)
            return self._issue(tx, consent, connection, family, abilities)

        issued = await self._database.write(work)
        if issued:
            self._record(consent._replace(connection=connection.id), completed("connected"))
            return issued
        first = await self._database.lookup(partial(oauth.by_code, hash=consent.code_hash))
        if first:
            await self._end(first, refused("code_reused", "", 400))
        raise OAuthError("invalid_grant", "This code has been used already.")

    async def refresh(self, consent: Consent, token: str, abilities: list[str]) -> Issued:
        """Issues a new pair of tokens, or ends the connection if `token` was spent too long ago.

        Two refreshes at once leave two live refresh tokens. Using either spends both, so only one holder can go on.
        """
        self._limiters.spend(("oauth", "refresh", consent.connection), _REFRESH_RATE)
        if self._links and consent.link and await self._links.is_sealed_under_a_lost_key(consent.link):
            # A new token would work no better. The connection is not ended, since the key may come back.
            raise OAuthError("invalid_grant", "The linked credential can no longer be opened. Connect again.")
        grace = self._settings.refresh_grace

        def work(tx: Tx) -> Issued | None:
            connection = oauth.hold_connection(tx, str(consent.connection), self._clock())
            if connection is None:
                return None
            found = oauth.refresh(tx, hash_of(token))
            now = self._clock()
            if found is None or (found.spent_at is not None and now > found.spent_at + grace):
                return None
            if found.spent_at is None:
                oauth.spend_refreshes(tx, connection.id, now, forget_before=now - grace)
            until = min(now + self._settings.refresh_expires, connection.created_at + self._longest_life)
            oauth.prolong(tx, connection, consent.client_id, now, until)
            return self._issue(tx, consent, connection._replace(expires_at=until), _family(token), abilities)

        issued = await self._database.write(work)
        if issued:
            return issued
        await self._end(consent, refused("refresh_refused", "", 400))
        raise OAuthError("invalid_grant", _ENDED)

    async def revoke(self, client_id: str, token: str) -> None:
        """Ends the connection that an access token or a refresh token belongs to, if it is this client's."""

        def by_access_token(tx: Tx) -> Consent | None:
            access = tokens.by_hash(tx, hash_of(token))
            return oauth.by_connection(tx, access.connection) if access else None

        consent = await self.by_refresh_token(token) or await self._database.lookup(by_access_token)
        if consent is None:
            return
        if consent.client_id != client_id:
            raise OAuthError("invalid_grant", "This token was issued to another client, and has not been revoked.")
        await self._end(consent, completed("disconnected"))

    def _is_ours(self, consent: Consent) -> bool:
        """False if it was given at another address, or before linking was turned on or off."""
        return consent.audience == self._tokens.audience and (consent.link is not None) == (self._links is not None)

    def _draft(self, consent: Consent, abilities: list[str], life: float) -> tuple[Token, str]:
        # The person gave the consent in person, so the token is minted as if they had asked for it themselves.
        person = Actor(subject=consent.subject, tenant=consent.tenant, delegated=False)
        # An ability may have been removed from the policy since they consented.
        kept = self._tokens.abilities().intersection(abilities)
        expires = timedelta(seconds=min(life, self._longest_life))
        row, minted = self._tokens.draft(
            person, name=consent.client_name, abilities=kept, expires=expires, link=consent.link
        )
        return row._replace(audience=consent.audience), minted.token

    def _issue(self, tx: Tx, consent: Consent, connection: Token, family: str, abilities: list[str]) -> Issued:
        row, access = self._draft(consent, abilities, self._settings.access_expires)
        row = row._replace(connection=connection.id, expires_at=min(row.expires_at, connection.expires_at))
        refresh = f"{family}.{secrets.token_urlsafe(24)}"
        tokens.add(tx, row)
        oauth.add_refresh(tx, Refresh(hash_of(refresh), connection.id))
        return Issued(
            access=access, refresh=refresh, abilities=row.abilities, expires_in=round(row.expires_at - row.created_at)
        )

    async def _end(self, consent: Consent, why: Outcome) -> None:
        if await self._tokens.revoke(_actor(consent), str(consent.connection)):
            self._record(consent, why)

    def _record(self, consent: Consent, outcome: Outcome) -> None:
        event = self._audit.event(_actor(consent), outcome, way="oauth", stage="authenticate")
        self._audit.enqueue(event)


def _actor(consent: Consent) -> Actor:
    return Actor(
        subject=consent.subject,
        tenant=consent.tenant,
        connection=consent.connection,
        client=consent.client_name,
        delegated=True,
    )
