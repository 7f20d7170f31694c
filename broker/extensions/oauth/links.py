"""Keeps the credentials that people have linked, and finds the one behind a token of the broker's.

The product is asked whose a credential is on each call, and a credential that it no longer takes is deleted.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from starlette.requests import HTTPConnection
from starlette.types import Scope

from broker.config.files import PolicyError
from broker.config.identity import LinkSettings
from broker.core.actor import EVERY_ABILITY, Actor, TokenHolder
from broker.core.ids import new_id
from broker.core.outcome import Abort, Refusal, refused
from broker.core.request import ApiRequest
from broker.core.secret import Secret
from broker.extension import Services
from broker.extensions.oauth import store as oauth
from broker.extensions.oauth.product_tokens import TOKEN_FORM, ProductTokens
from broker.extensions.oauth.provider import OAuthProvider
from broker.extensions.oauth.renewal import Renewal
from broker.identity.linked import READS_BY_LINK, SWAP, LinkedActor, LinkedCredential, count_broker_tokens
from broker.identity.tokens import Minted, hash_of, user_token_in
from broker.product.forwarded import ForwardedContext
from broker.store import links, tokens
from broker.store.links import Link
from broker.store.sql import Tx
from broker.store.tokens import Token
from broker.store.vault import KEY, KEY_FILE, SecretUnavailable

log = logging.getLogger("broker")

_NOT_A_TOKEN = "That is not a token. Paste one of 8 to 8,192 characters, with no spaces in it."
_A_BROKER_TOKEN = "That token is for MCP clients, and was made here. Make one in {name} itself, and paste that."
_ACCEPTED = (
    "That token has been used by an MCP client, so it cannot sign in or be linked. "
    "Make a new one in {name}, and give it to no client."
)
_NOT_TAKEN = "{name} does not take that token. Check that it is whole, has not expired, and may read your own profile."
_NOT_KNOWN = "You signed in, but {name} does not accept that account. Use another, or ask whoever runs {name}."
_REFUSED = refused("link_refused", "", 401)


class _Confirmed(NamedTuple):
    """A link that the product has just recognized, as the credential of `owner`."""

    link: Link
    credential: LinkedCredential
    owner: Actor


class LinkedVisitor(NamedTuple):
    """`actor` is who they are at the console, and `owner` is who the product takes their credential for."""

    actor: Actor
    owner: Actor


class Links:
    def __init__(self, services: Services, settings: LinkSettings, provider: OAuthProvider | None) -> None:
        self._services = services
        self.settings = settings
        self.provider = provider
        self._database = services.database
        self._authentication = services.authentication
        self._clock = services.clock
        self._missing_keys: set[str] = set()
        self._renewal = None
        if provider:
            self._renewal = Renewal(
                provider=provider,
                database=services.database,
                vault=services.vault,
                background=services.background,
                clock=services.clock,
                end=self._end,
                patience=services.settings.limits.deadline / 2,
            )

    def ensure_key(self) -> None:
        try:
            self._services.vault.ensure_key()
        except SecretUnavailable as error:
            shared = f"Replicas must share one key, so give each the same {KEY} or {KEY_FILE}."
            raise PolicyError("identity.link", f"{error.outcome.detail} {shared}") from None

    # Linking

    async def confirm(self, scope: Scope, token: Secret, *, pasted: bool) -> Actor:
        """Returns the owner of a credential that is offered. Raises Refusal if it may not be linked."""
        name = self._services.settings.name
        if not TOKEN_FORM.fullmatch(token.value):
            raise Refusal("token_refused", _NOT_A_TOKEN, 400)
        alone = _alone(self._credential(token), scope)
        if count_broker_tokens(alone):
            raise Refusal("token_refused", _A_BROKER_TOKEN.format(name=name), 400)
        if pasted and await self._authentication.remembered.has_accepted(alone):
            raise Refusal("token_refused", _ACCEPTED.format(name=name), 400)
        owner = await self._authentication.owner_of(alone)
        if owner is None and pasted:
            raise Refusal("token_refused", _NOT_TAKEN.format(name=name), 400)
        if owner is None:
            log.warning("identity.link.oauth: a token was not recognized; if none is, check `scopes` and its audience")
            raise Refusal("token_refused", _NOT_KNOWN.format(name=name), 400)
        return owner

    def store(self, tx: Tx, owner: Actor, given: ProductTokens, *, pasted: bool) -> str:
        """Returns the id of the link. The same transaction must add what uses it, or it is soon deleted."""
        vault, now = self._services.vault, self._clock()
        digest = hash_of("\0".join((*owner.key, given.access.value))) if pasted else None
        id = new_id("lnk", now)
        if digest:
            # Ended connections keep the id of their link. So a token that is pasted again finds what they left behind.
            id = f"lnk_{hash_of(digest)[:32]}"
            tx.lock(digest)
            found = links.by_digest(tx, digest)
            known = oauth.hold_link(tx, found.id) if found else None
            if known:
                # This also mends a link whose key was lost.
                links.reseal(tx, vault.seal_link(known, given.dumps()))
                return known.id
        link = Link(id, owner.tenant, owner.subject, digest, "", b"", now, given.refresh_at(now))
        links.add(tx, vault.seal_link(link, given.dumps()))
        return link.id

    async def connect(
        self, token: str, *, name: str, abilities: Iterable[str], expires: timedelta | None = None
    ) -> Minted:
        """Links one of the product's tokens as if it had been pasted, and mints a token of the broker's for it."""
        settings = self._services.settings
        local = ForwardedContext.local(None, settings.url or "http://localhost", {}, settings.identity.credentials)
        given = ProductTokens(Secret(token))
        owner = await self.confirm(local.scope(ApiRequest("POST", settings.mcp_endpoint)), given.access, pasted=True)
        wanted = list(abilities)

        def work(tx: Tx) -> Minted:
            link = self.store(tx, owner, given, pasted=True)
            row, minted = self._services.tokens.draft(owner, name=name, abilities=wanted, expires=expires, link=link)
            tokens.add(tx, row)
            return minted

        return await self._database.write(work)

    # Who is calling

    async def actor(self, scope: Scope, expected: Actor | None) -> LinkedActor | None:
        """The actor of a request that has, or had, the broker's token, or of a read that the console makes."""
        if READS_BY_LINK in scope:
            confirmed = await self._confirmed(scope, await self._get(scope[READS_BY_LINK]))
            return _linked_actor(confirmed, None, None) if confirmed else None

        secret = scope[SWAP].token if SWAP in scope else Secret(user_token_in(scope) or "")
        token, link = await self._database.lookup(partial(links.behind_token, hash=hash_of(secret.value)))
        if token is None or not self._services.tokens.accepts(token, HTTPConnection(scope)) or token.link is None:
            return None
        if link is None:
            # Otherwise the client would go on refreshing its token, and never ask the person to sign in again.
            await self._database.write(partial(oauth.end_link, id=token.link, now=self._clock()))
            return None
        if isinstance(expected, LinkedActor) and self._still_holds(expected, scope, secret, link):
            return expected
        confirmed = await self._confirmed(scope, link)
        return _linked_actor(confirmed, token, secret) if confirmed else None

    async def visitor(self, scope: Scope, id: str) -> LinkedVisitor | None:
        """Who is at the console by a link: the person if they signed in at the provider, or else a TokenHolder."""
        confirmed = await self._confirmed(scope, await self._get(id))
        if confirmed is None:
            return None
        link, credential, owner = confirmed
        if link.digest is None:
            person = Actor(
                subject=owner.subject, tenant=owner.tenant, delegated=False, name=owner.name, roles=owner.roles
            )
            return LinkedVisitor(person, owner)
        if await self._authentication.remembered.has_accepted(_alone(credential, scope)):
            return None
        holder = TokenHolder(
            subject=owner.subject,
            tenant=owner.tenant,
            name=owner.name,
            connections=await self._database.lookup(partial(oauth.connections_of_link, id=id)),
            is_governed=self._services.settings.governs == "all" and owner.delegated,
        )
        return LinkedVisitor(holder, owner)

    async def is_sealed_under_a_lost_key(self, id: str) -> bool:
        link = await self._get(id)
        return link is not None and self._opened(link) is None

    def _still_holds(self, actor: LinkedActor, scope: Scope, secret: Secret, link: Link) -> bool:
        """Whether the answer that the product gave earlier in this call can serve for another request of the call.

        It can if the request goes to the product, which then checks the same credential itself.
        """
        if self._services.builtin.serves(self._services.rulebook().path_of(scope)) or self._is_due(link):
            return False
        is_same_token = actor.token is not None and actor.token.value == secret.value
        credential = self._opened(link)
        return is_same_token and credential is not None and actor.credential.secret.value == credential.secret.value

    async def _confirmed(self, scope: Scope, link: Link | None) -> _Confirmed | None:
        """Asks the product about a link, which is refreshed if need be. One that the product refuses is ended."""
        seen = link
        if link and self._renewal and self._is_due(link):
            # While the provider is down, the token in hand may still be good.
            with suppress(Abort):
                link = await self._renewal.after(link)
        credential = self._opened(link) if link else None
        if link is None or credential is None:
            return None
        confirmed = await self._ask_product(scope, link, credential)
        if confirmed is None and self._renewal and link is seen:
            renewed = await self._renewal.after(link)
            if renewed:
                link, credential = renewed, self._opened(renewed)
                if credential is None:
                    return None
                confirmed = await self._ask_product(scope, link, credential)
        if confirmed is None:
            await self._end(link)
        return confirmed

    async def _ask_product(self, scope: Scope, link: Link, credential: LinkedCredential) -> _Confirmed | None:
        owner = await self._authentication.owner_of(_alone(credential, scope))
        if owner is None or owner.key != (link.tenant, link.subject):
            return None
        return _Confirmed(link, credential, owner)

    # Ending

    async def exists(self, id: str) -> bool:
        return await self._get(id) is not None

    def after_revoking(self, tx: Tx, connection: str) -> None:
        oauth.drop_link_with_last_connection(tx, connection, self._clock())

    async def prune(self) -> None:
        """Deletes the links whose connections and sign-ins have all run out."""
        for id in await self._database.read(partial(oauth.unused_links, now=self._clock())):
            await self._database.write(partial(oauth.drop_link_if_unused, id=id, now=self._clock()))

    async def _end(self, seen: Link) -> None:
        def work(tx: Tx) -> bool:
            # If another replica has refreshed it meanwhile, the product refused only the older token.
            link = links.get(tx, seen.id)
            if link is None or link.version != seen.version:
                return False
            oauth.end_link(tx, seen.id, self._clock())
            return True

        if await self._database.write(work):
            audit = self._services.audit
            owner = Actor(subject=seen.subject, tenant=seen.tenant, delegated=True)
            audit.enqueue(audit.event(owner, _REFUSED, way="oauth", stage="authenticate"))

    async def _get(self, id: str) -> Link | None:
        return await self._database.lookup(partial(links.get, id=id))

    def _is_due(self, link: Link) -> bool:
        return link.refresh_at is not None and self._clock() >= link.refresh_at

    def _opened(self, link: Link) -> LinkedCredential | None:
        """Returns None if the vault's keys do not open it. It is not deleted then, since its key may come back."""
        vault = self._services.vault
        try:
            return self._credential(ProductTokens.loads(vault.open_link(link)).access)
        except SecretUnavailable as error:
            # This raises if there is no key at all. Nothing could be linked then, so signing in again would not help.
            vault.seal_link(link, "")
            if link.key_id not in self._missing_keys:
                self._missing_keys.add(link.key_id)
                log.error("%s Its owner must connect again, unless the key is restored.", error.outcome.detail)
            return None

    def _credential(self, token: Secret) -> LinkedCredential:
        return LinkedCredential(token, self.settings, self._services.settings.identity.credentials)


def _alone(credential: LinkedCredential, scope: Scope) -> Scope:
    """A request with the credential, and with nothing else by which the product could recognize someone."""
    host = [pair for pair in scope["headers"] if pair[0] == b"host"]
    return credential.put_in({**scope, "headers": host, "query_string": b""})


def _linked_actor(confirmed: _Confirmed, token: Token | None, secret: Secret | None) -> LinkedActor:
    """With no token, it is the visitor's own read, which only the credential's abilities limit."""
    owner = confirmed.owner
    abilities = owner.abilities if owner.delegated else frozenset([EVERY_ABILITY])
    if token:
        allowed = frozenset(token.abilities.split())
        abilities = allowed - owner.lacks(allowed)
    return LinkedActor(
        subject=owner.subject,
        tenant=owner.tenant,
        name=owner.name,
        roles=owner.roles,
        abilities=abilities,
        delegated=True,
        connection=token.connection if token else None,
        client=token.name if token else None,
        credential=confirmed.credential,
        token=secret,
    )
