"""Ties a request to the write that was proposed for it.

A model asked twice may answer in two ways, which the ledger would take for two writes and an approval for another
call. So a repeat is not put to the model: it makes the same call, and the gate recognizes that as it would any other.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pydantic_core
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from broker.core.actor import Actor
from broker.core.ids import digest
from broker.core.outcome import Refusal
from broker.extensions.selection import store as proposals
from broker.extensions.selection.match import Proposal
from broker.gate.ledger.ledger import OPEN_WINDOW
from broker.store.database import Database

_NONCE_BYTES = 12


@dataclass(frozen=True)
class ProposalMemory:
    database: Database
    clock: Callable[[], float]
    retention: float
    """For how many seconds a proposal is kept under an approval id or an idempotency key."""

    def slot(
        self, actor: Actor, asked: object, *, approval_id: str | None = None, key: str | None = None
    ) -> "ProposalSlot":
        """Finds a proposal's place by the approval id, or else by the idempotency key, or else by what was asked."""
        if approval_id:
            slot_id = digest(actor.key, "approval", approval_id)
        elif key:
            slot_id = digest(actor.key, "key", key)
        else:
            slot_id = digest(actor.key, "request", asked)
        return ProposalSlot(
            database=self.database,
            clock=self.clock,
            id=slot_id,
            cipher=AESGCM(bytes.fromhex(digest(actor.key, "seal", asked))),
            seconds=self.retention if approval_id or key else OPEN_WINDOW,
        )

    async def prune(self) -> None:
        await self.database.write(partial(proposals.prune, now=self.clock()))


@dataclass(frozen=True, kw_only=True)
class ProposalSlot:
    """The place in the store for one proposal.

    The arguments may be secret, or be meant for a `sensitive` route. So the proposal is encrypted with a key that is
    derived from the request, and the request is never stored.
    """

    database: Database
    clock: Callable[[], float]
    id: str
    cipher: AESGCM
    seconds: float

    async def recall(self) -> Proposal | None:
        sealed = await self.database.lookup(partial(proposals.get, id=self.id, now=self.clock()))
        return self._decrypt(sealed) if sealed else None

    async def keep(self, proposal: Proposal) -> Proposal:
        """Stores the proposal unless the slot is taken, and returns the one that the slot then holds."""
        nonce = os.urandom(_NONCE_BYTES)
        now = self.clock()
        sealed = nonce + self.cipher.encrypt(nonce, pydantic_core.to_json(proposal), None)
        new = proposals.ProposalRow(id=self.id, sealed=sealed, expires_at=now + self.seconds)
        return self._decrypt(await self.database.write(partial(proposals.keep, new=new, now=now)))

    async def forget(self) -> None:
        await self.database.write(partial(proposals.drop, id=self.id))

    def _decrypt(self, sealed: bytes) -> Proposal:
        nonce = sealed[:_NONCE_BYTES]
        try:
            text = self.cipher.decrypt(nonce, sealed[_NONCE_BYTES:], None)
        except InvalidTag:
            detail = "This key or approval was used for a different request. Send that one, or use a fresh key."
            raise Refusal("idempotency_conflict", detail, 409) from None
        return Proposal(**pydantic_core.from_json(text))
