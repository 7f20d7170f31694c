"""Ties a request to the write that was proposed for it.

A model asked twice may answer in two ways, which the ledger would take for two writes and an approval for another
call. So a repeat is not put to the model: it makes the same call, and the gate recognizes that as it would any other.
"""

import os
from dataclasses import dataclass
from functools import partial

import pydantic_core
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from broker.core.actor import Actor
from broker.core.ids import digest
from broker.core.outcome import Refusal
from broker.extension import Services
from broker.extensions.selection import store as proposals
from broker.extensions.selection.match import Proposal
from broker.gate.ledger.ledger import OPEN_WINDOW

_NONCE = 12


@dataclass(frozen=True)
class Memory:
    """One place for a proposal. It is sealed under the request, which is not stored, for a `sensitive` rule's sake."""

    services: Services
    id: str
    cipher: AESGCM
    seconds: float

    @classmethod
    def of(cls, services: Services, actor: Actor, asked: object, approval_id: str | None, key: str | None) -> "Memory":
        """Found by the approval, else by the idempotency key, else by what was asked."""
        by = ("approval", approval_id) if approval_id else ("key", key) if key else ("request", asked)
        seconds = services.settings.retention.operations if approval_id or key else OPEN_WINDOW
        return cls(services, digest(actor.key, *by), AESGCM(bytes.fromhex(digest(actor.key, "seal", asked))), seconds)

    async def recall(self) -> Proposal | None:
        sealed = await self.services.database.lookup(partial(proposals.get, id=self.id, now=self.services.clock()))
        return self._open(sealed) if sealed else None

    async def keep(self, proposal: Proposal) -> Proposal:
        """The proposal that holds: of two that race, the first."""
        nonce, now = os.urandom(_NONCE), self.services.clock()
        sealed = nonce + self.cipher.encrypt(nonce, pydantic_core.to_json(proposal), None)
        new = proposals.Kept(self.id, sealed, now + self.seconds)
        return self._open(await self.services.database.write(partial(proposals.keep, new=new, now=now)))

    async def forget(self) -> None:
        await self.services.database.write(partial(proposals.drop, id=self.id))

    def _open(self, sealed: bytes) -> Proposal:
        try:
            return Proposal(**pydantic_core.from_json(self.cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], None)))
        except InvalidTag:
            detail = "This key or approval was used for a different request. Send that one, or use a fresh key."
            raise Refusal("idempotency_conflict", detail, 409) from None


async def prune(services: Services) -> None:
    await services.database.write(partial(proposals.prune, now=services.clock()))
