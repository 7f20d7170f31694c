"""An owner's word that an actor may use a destination, within bounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from broker.core.actor import Actor
from broker.core.ids import is_id, new_id
from broker.core.model import Duration, Model
from broker.core.outcome import BadArguments, Refusal
from broker.extensions.effects.destination import Destination, Touches, uncovered
from broker.extensions.effects.destinations import Destinations, changed, find, in_person
from broker.extensions.effects.store import destinations, permits
from broker.extensions.effects.store.permits import Permit
from broker.store.sql import Tx

_Id = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,255}$", coerce_numbers_to_str=True)]

MOST_PERMITS = 1000


class NewPermit(Model):
    destination: str
    subject: _Id
    touches: Touches
    """The branches, packages or environments. The destination's own bounds hold as well."""
    count: Annotated[int, Field(ge=1, le=10**6)] = 1
    expires: Annotated[Duration, Field(le=366 * 86400)] = 86400
    connection: _Id | None = None
    """Keeps it to one of the subject's credentials."""
    revision: str | None = None
    """Grants it only if the destination is still the one that the owner was shown."""


def covering(tx: Tx, actor: Actor, destination: Destination, touches: Sequence[str], now: float) -> Permit | None:
    """The live permit to spend, or None if the actor needs none. Raises a Refusal if one is lacking."""
    if not destination.needs_permit or destination.owned_by(actor):
        return None
    fitting = [
        permit
        for permit in permits.held(tx, actor.key, destination.name)
        if permit.connection in (None, actor.connection) and uncovered(permit.touches.split(), touches) is None
    ]
    if live := [permit for permit in fitting if permit.state_at(now, destination.revision) == "live"]:
        return min(live, key=lambda permit: permit.expires_at)
    raise missing(destination, fitting[0].state_at(now, destination.revision) if fitting else None)


def missing(destination: Destination, state: str | None) -> Refusal:
    state = "void, since the destination has changed" if state == "void" else state
    cause = f"Your permit for this is {state}." if state else "You have no permit that covers this."
    return Refusal("permit_missing", f"{cause} Only an owner of {destination.name} can grant one. Nothing was done.")


@dataclass(frozen=True)
class Permits:
    """`by` is None for an operator."""

    destinations: Destinations
    clock: Callable[[], float]

    async def grant(self, new: NewPermit, *, by: Actor | None, tenant: str = "") -> Permit:
        in_person(by)
        found, now = await self.destinations.get(new.destination, by.tenant if by else tenant), self.clock()
        if found is None or (by and not found.owned_by(by)):
            raise Refusal("not_found", f"{'You own' if by else 'There is'} no destination of this name.", 404)
        if new.revision not in (None, found.revision):
            raise Refusal("destination_denied", f"{found.name} has changed since you saw it; look again.", 409)
        if name := uncovered(found.touches, [each for each in new.touches if "*" not in each]):
            raise BadArguments(f"{found.name} is kept to {', '.join(found.touches)}, which leaves out {name}.")
        permit = Permit(
            id=new_id(permits.KIND, now),
            tenant=found.tenant,
            subject=new.subject,
            connection=new.connection,
            destination=found.name,
            revision=found.revision,
            touches=" ".join(new.touches),
            uses=new.count,
            granted_by=by.subject if by else None,
            created_at=now,
            expires_at=now + new.expires,
        )

        def work(tx: Tx) -> None:
            destinations.hold(tx, found.tenant, found.name)
            if permits.count_at(tx, found.tenant, found.name) >= MOST_PERMITS:
                raise BadArguments(f"{found.name} has {MOST_PERMITS:,} permits already, with those that ended lately.")
            permits.add(tx, permit)

        await self.destinations.database.write(work)
        await self.destinations.record(by, changed("permit_granted"), found.tenant, found.name)
        return permit

    async def withdraw(self, id: str, *, by: Actor | None) -> None:
        """An owner of its destination may, and so may whoever holds it."""
        in_person(by)

        def work(tx: Tx) -> Permit:
            permit = permits.get(tx, id) if is_id(id) else None
            found = find(tx, permit.tenant, permit.destination) if permit else None
            if not permit or (by and by.key != (permit.tenant, permit.subject) and not (found and found.owned_by(by))):
                raise Refusal("not_found", "There is no such permit.", 404)
            destinations.hold(tx, permit.tenant, permit.destination)
            permits.withdraw(tx, id, self.clock())
            return permit

        permit = await self.destinations.database.write(work)
        await self.destinations.record(by, changed("permit_withdrawn"), permit.tenant, permit.destination)

    async def seen_by(
        self, actor: Actor | None, *, tenant: str = "", prefix: str = ""
    ) -> list[tuple[Destination, list[Permit]]]:
        """The destinations that the actor owns, with all their permits, and those where it has permits of its own."""
        found = await self.destinations.listing(actor.tenant if actor else tenant, prefix)

        def work(tx: Tx) -> list[tuple[Destination, list[Permit]]]:
            seen = []
            for each in found:
                if actor is None or each.owned_by(actor):
                    seen.append((each, permits.at(tx, each.tenant, each.name)))
                elif held := permits.held(tx, actor.key, each.name):
                    seen.append((each, [one for one in held if one.revision == each.revision]))
            # A permit for an earlier revision does not show its holder the new address.
            return [(each, held) for each, held in seen if held or actor is None or each.owned_by(actor)]

        return await self.destinations.database.read(work)

    async def usable(self, actor: Actor | None, *, prefix: str = "") -> list[tuple[Destination, list[Permit]]]:
        """As `seen_by`, with only the permits that this credential could spend now."""

        def live(permit: Permit, at: Destination) -> bool:
            mine = actor and permit.subject == actor.subject and permit.connection in (None, actor.connection)
            return bool(mine) and permit.state_at(self.clock(), at.revision) == "live"

        seen = await self.seen_by(actor, prefix=prefix) if actor else []
        return [(at, [permit for permit in held if live(permit, at)]) for at, held in seen]
