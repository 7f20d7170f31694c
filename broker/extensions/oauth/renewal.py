"""Refreshes a linked credential at the product's provider, once for all the replicas that need it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from httpx2 import Response

from broker.background import Background
from broker.core.outcome import Abort
from broker.extensions.oauth.product_tokens import ProductTokens
from broker.extensions.oauth.provider import PROVIDER_DOWN, OAuthProvider
from broker.store import links
from broker.store.database import Database, StoreDown, StoreRejected
from broker.store.links import Link
from broker.store.vault import Vault

log = logging.getLogger("broker")

# This outlasts the discovery and the token request, so a lease lapses only if its replica or the store fails.
_LEASE_SECONDS = 45
_POLL_SECONDS = 0.05
_RETRY_SECONDS = 10
_STORE_AGAIN_SECONDS = 0.2
_TAKE_OVER_SECONDS = 1
# These are about the broker or the provider, and say nothing of the person's grant.
_NOT_ABOUT_THE_GRANT = ("invalid_client", "invalid_request", "server_error", "temporarily_unavailable")


@dataclass(frozen=True, kw_only=True)
class Renewal:
    provider: OAuthProvider
    database: Database
    vault: Vault
    background: Background
    clock: Callable[[], float]
    end: Callable[[Link], Awaitable[None]]
    """Ends a link whose grant the provider has ended."""
    patience: float
    """How many seconds a call waits for another replica's refresh."""

    async def after(self, seen: Link) -> Link | None:
        """Returns the version that follows `seen`, or None if there will be none. Raises Abort if that is not known."""
        # A provider may take each refresh token only once, so its answer must be stored even if the caller leaves.
        return await asyncio.shield(self.background.spawn(self._refresh_or_wait(seen), fresh=True))

    async def _refresh_or_wait(self, seen: Link) -> Link | None:
        old = ProductTokens.loads(self.vault.open_link(seen))
        if old.refresh is None:
            return None
        now = self.clock()
        if not await self.database.write(partial(links.lease, seen=seen, now=now, until=now + _LEASE_SECONDS)):
            return await self._wait(seen)
        if seen.leased_until:
            # The last lease may have lapsed while the store was down. Its holder is then about to store new tokens.
            await asyncio.sleep(_TAKE_OVER_SECONDS)
            link = await self.database.lookup(partial(links.get, id=seen.id))
            if link is None or link.version != seen.version:
                return link
        try:
            new = self._tokens_in(await self.provider.refresh(old.refresh.value))
        except Abort:
            await self.database.write(partial(links.postpone, seen=seen, due=self.clock() + _RETRY_SECONDS))
            raise
        if new is None:
            await self.end(seen)
            return None
        kept = replace(new, refresh=new.refresh or old.refresh)
        renewed = self.vault.seal_link(seen._replace(refresh_at=kept.refresh_at(self.clock())), kept.dumps())
        try:
            await self.database.write(partial(links.renew, new=renewed))
        except StoreDown:
            self.background.spawn(self._store_when_possible(renewed))
            raise
        return renewed._replace(version=seen.version + 1)

    async def _store_when_possible(self, renewed: Link) -> None:
        """The old refresh token is spent, so the person's connections would end if the new one were dropped."""
        while True:
            try:
                await self.database.write(partial(links.renew, new=renewed))
                return
            except StoreRejected as error:
                log.error("A refreshed credential could not be stored: %s", error)
                return
            except StoreDown:
                await asyncio.sleep(_STORE_AGAIN_SECONDS)

    def _tokens_in(self, reply: Response) -> ProductTokens | None:
        """Returns None if the provider has ended the grant. Raises Abort if it has not said."""
        new = ProductTokens.in_reply(reply)
        if new:
            return new
        error = None
        with suppress(ValueError, AttributeError):
            error = reply.json().get("error")
        if reply.status_code in (200, 400, 401, 403) and error and error not in _NOT_ABOUT_THE_GRANT:
            return None
        cause = error if error in _NOT_ABOUT_THE_GRANT else "with no token"
        log.warning("%s: a refresh was answered %d, %s", self.provider.setting, reply.status_code, cause)
        raise Abort(PROVIDER_DOWN)

    async def _wait(self, seen: Link) -> Link | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self.patience):
                while True:
                    link = await self.database.lookup(partial(links.get, id=seen.id))
                    if link is None or link.version != seen.version:
                        return link
                    if link.leased_until <= self.clock():
                        break
                    await asyncio.sleep(_POLL_SECONDS)
        raise Abort(PROVIDER_DOWN)
