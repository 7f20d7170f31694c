"""Learns what became of an effect by reading its destination. Nothing is ever sent again."""

import asyncio
import json
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial

from broker.core.outcome import Abort
from broker.core.secret import Secret
from broker.egress import Egress
from broker.extensions.effects.adapter import Adapter, Attempt
from broker.extensions.effects.destination import Destination
from broker.extensions.effects.settings import EffectSettings
from broker.extensions.effects.store import leases
from broker.extensions.effects.store.leases import Lease
from broker.store.database import Database
from broker.store.operations import Operation
from broker.store.vault import Vault

log = logging.getLogger("broker")
_PATIENCE, _AT_ONCE = 15, 8
_PROOFS = {"verified": True, "failed": False}


@dataclass
class Reconciler:
    settings: EffectSettings
    database: Database
    vault: Vault
    adapters: Mapping[str, Adapter]
    egress: Egress
    clock: Callable[[], float]

    async def secret_of(self, destination: Destination) -> Secret | None:
        if destination.secret is None:
            return None
        return await self.vault.inject(destination.secret, to=destination.binding, address=destination.url)

    def attempt_of(self, lease: Lease, secret: Secret | None) -> Attempt:
        destination, sought = Destination.model_validate_json(lease.spec), json.loads(lease.sought)
        return Attempt(
            id=lease.id, destination=destination, fence=lease.fence, sought=sought, secret=secret, egress=self.egress
        )

    async def read_back(self, attempt: Attempt) -> bool | None:
        """A read-back that is refused, or fails, proves nothing."""
        try:
            async with asyncio.timeout(_PATIENCE):
                return await self.adapters[attempt.destination.kind].read_back(attempt)
        except Exception as error:
            log.warning("%s could not be read back: %s", attempt.id, type(error).__name__)
            return None

    async def prove(self, operation: Operation) -> bool | None:
        """For the ledger. False only once the attempt is fenced."""
        found = await self.database.lookup(partial(leases.for_operation, operation_id=operation.id))
        proofs = {_PROOFS.get(await self._settle(lease)) for lease in found}
        return proofs.pop() if len(proofs) == 1 else None

    async def run(self, tell: Callable[[str], Awaitable[object]], *, everything: bool = False) -> list[Lease]:
        """Read back the open effects that are due, or `everything`, and `tell` the id of each operation settled."""
        turns = asyncio.Semaphore(_AT_ONCE)

        async def one(lease: Lease) -> Lease:
            async with turns:
                state = await self._settle(lease)
                if state in _PROOFS and lease.operation_id:
                    await tell(lease.operation_id)
                return lease._replace(state=state)

        due = await self.database.read(partial(leases.due, now=math.inf if everything else self.clock()))
        return await asyncio.gather(*map(one, due))

    async def _settle(self, lease: Lease) -> str:
        if lease.state in _PROOFS:
            return lease.state
        # Taken before the read: absence counts only if it was seen after the request could no longer land.
        now, present = self.clock(), None
        fenced_at = lease.expires_at + self.settings.settle
        try:
            secret = await self.secret_of(Destination.model_validate_json(lease.spec))
        except Abort as abort:
            log.warning("%s could not be read back: %s", lease.id, abort)
        else:
            present = await self.read_back(self.attempt_of(lease, secret))
        state = "unknown" if lease.state == "running" and now > lease.expires_at else lease.state
        if present or (present is False and state == "unknown" and now > fenced_at):
            state = "verified" if present else "failed"
        # The pause grows with its age, so one that can never be read costs little.
        check_at = now + max(10, (now - lease.created_at) / 4)
        await self.database.write(partial(leases.settle, seen=lease, state=state, check_at=check_at))
        return state
