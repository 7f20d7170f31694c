"""Adds, changes and removes destinations. An operator or a signed-in owner may do this, and a model never may."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from secrets import token_hex
from typing import Protocol

from broker.core.actor import Actor
from broker.core.ids import digest
from broker.core.model import did_you_mean
from broker.core.outcome import BadArguments, Outcome, Refusal, completed
from broker.extensions.effects.adapter import Adapter
from broker.extensions.effects.destination import Destination, is_name
from broker.extensions.effects.store import destinations, permits
from broker.store import secrets
from broker.store.database import Database
from broker.store.sql import Tx
from broker.store.vault import Vault


class Record(Protocol):
    """Writes an audit event. `by` is None for an operator, and `params` say more of what changed."""

    async def __call__(
        self, by: Actor | None, outcome: Outcome, tenant: str, destination: str, params: str | None = None
    ) -> None: ...


def find(tx: Tx, tenant: str, name: str) -> Destination | None:
    spec = destinations.get(tx, tenant, name) if is_name(name) else None
    return Destination.model_validate_json(spec) if spec else None


def require_person(by: Actor | None) -> None:
    if by and not by.in_person:
        raise Refusal("non_delegable", "Only a person, signed in, can change destinations and permits.")


@dataclass(frozen=True)
class Destinations:
    """`by` is None for an operator. Otherwise it is a person who, the product's handler has checked, owns the name."""

    database: Database
    vault: Vault
    adapters: Mapping[str, Adapter]
    record: Record

    async def put(self, new: Destination, *, by: Actor | None, secret: str | None = None) -> Destination:
        """Adds or replaces a destination. `secret` is a value, which the vault keeps for this destination alone."""
        require_person(by)
        new = new.model_copy(update={"by_operator": by is None, "revision": ""})
        if by:
            owners = new.owners or (by.subject,)
            new = new.model_copy(update={"tenant": by.tenant, "owners": owners, "needs_permit": True, "secret": None})
        self._check(new)
        secret_name = _secret_name(new.tenant, new.name)
        sealed = None
        if secret is not None:
            new = new.model_copy(update={"secret": secret_name})
            sealed = self.vault.sealed(secret_name, secret, bound={new.binding: new.url})

        def work(tx: Tx) -> tuple[Destination, bool]:
            old = _lock_for_change(tx, new.tenant, new.name, by)
            if sealed:
                secrets.put(tx, sealed)
            elif new.secret != secret_name:
                secrets.remove(tx, secret_name)
            if old and old.model_copy(update={"revision": ""}) == new:
                return old, False
            return _save(tx, new, revision=token_hex(8)), True

        kept, is_new = await self.database.write(work)
        if is_new or sealed:
            await self.record(by, completed("destination_set"), kept.tenant, kept.name)
        return kept

    async def remove(self, name: str, *, by: Actor | None, tenant: str = "") -> None:
        require_person(by)
        tenant = by.tenant if by else tenant

        def work(tx: Tx) -> None:
            if _lock_for_change(tx, tenant, name, by) is None:
                raise Refusal("not_found", "There is no destination of this name.", 404)
            destinations.remove(tx, tenant, name)
            permits.remove_at(tx, tenant, name)
            secrets.remove(tx, _secret_name(tenant, name))

        await self.database.write(work)
        await self.record(by, completed("destination_removed"), tenant, name)

    async def set_owner(self, subject: str, owns: bool, *, prefix: str, by: Actor | None, tenant: str = "") -> None:
        """Follow a change of role, at each destination whose name starts with `prefix`.

        Only an operator adds an owner to an operator's destination. Losing an owner voids its approvals and permits.
        """
        require_person(by)
        tenant = by.tenant if by else tenant

        def work(name: str, tx: Tx) -> Destination | None:
            old = _lock_for_change(tx, tenant, name, None)
            if old is None:
                return None
            is_owner = subject in old.owners
            if owns and not is_owner:
                if by and old.by_operator:
                    return None
                return _save(tx, old, owners=(*old.owners, subject))
            if is_owner and not owns:
                remaining = tuple(owner for owner in old.owners if owner != subject)
                return _save(tx, old, owners=remaining, revision=token_hex(8))
            return None

        for each in await self.listing(tenant, prefix):
            if await self.database.write(partial(work, each.name)):
                await self.record(by, completed("owner_added" if owns else "owner_removed"), tenant, each.name)

    async def get(self, name: str, tenant: str = "") -> Destination | None:
        return await self.database.lookup(partial(find, tenant=tenant, name=name))

    async def listing(self, tenant: str = "", prefix: str = "") -> list[Destination]:
        specs = await self.database.read(partial(destinations.under, tenant=tenant, prefix=prefix))
        return [Destination.model_validate_json(spec) for spec in specs]

    def _check(self, new: Destination) -> None:
        adapter = self.adapters.get(new.kind)
        if adapter is None:
            fix = did_you_mean(new.kind, self.adapters) or f"; the kinds are {', '.join(self.adapters)}."
            raise BadArguments(f"There is no kind `{new.kind[:40]}`{fix}")
        schemes = adapter.schemes if new.by_operator else adapter.schemes[:1]
        if new.url.partition(":")[0] not in schemes:
            raise BadArguments(f"The URL of this destination must start with {':// or '.join(schemes)}://.")
        if new.options.keys() - set(adapter.options):
            raise BadArguments(f"The options of a {new.kind} destination are: {', '.join(adapter.options) or 'none'}.")
        try:
            adapter.check(new)
        except ValueError as error:
            raise BadArguments(f"{new.name}: {error}.") from None


def _secret_name(tenant: str, name: str) -> str:
    """The name in the vault of a secret that was given together with its destination."""
    return f"destination.{digest(tenant, name)[:24]}"


def _save(tx: Tx, destination: Destination, **change: object) -> Destination:
    kept = destination.model_copy(update=change)
    destinations.put(tx, destinations.DestinationRow(kept.tenant, kept.name, kept.model_dump_json()))
    return kept


def _lock_for_change(tx: Tx, tenant: str, name: str, by: Actor | None) -> Destination | None:
    """Locks the name and returns its destination, if there is one. Refuses a person who may not change it."""
    destinations.hold(tx, tenant, name)
    old = find(tx, tenant, name)
    if old and old.by_operator and by:
        raise Refusal("destination_denied", f"An operator named {name}, and only an operator can change it.")
    return old
