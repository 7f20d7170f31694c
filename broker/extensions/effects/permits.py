"""Grants, finds and withdraws permits. A permit lets an actor use a destination, within bounds that an owner sets."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field

from broker.console.forms import BadField
from broker.core.actor import Actor
from broker.core.ids import is_id, new_id
from broker.core.model import Duration, Model
from broker.core.outcome import BadArguments, Refusal, completed
from broker.extensions.effects.destination import Destination, Touches, overlap, require_one_line, uncovered
from broker.extensions.effects.destinations import Destinations, find, require_person
from broker.extensions.effects.store import destinations, permits
from broker.extensions.effects.store.permits import Permit
from broker.gate.audit import audited_params
from broker.store import tokens
from broker.store.sql import Tx

_Id = Annotated[str, Field(min_length=1, max_length=255, coerce_numbers_to_str=True), AfterValidator(require_one_line)]
Members = Callable[[Destination], Awaitable[Mapping[str, str] | None]]

MOST_PERMITS = 1000


class NewPermit(Model):
    """A permit that is to be granted."""

    destination: str
    subject: _Id
    touches: Touches
    """The branches, packages or environments. The destination's own bounds hold as well."""
    count: Annotated[int, Field(ge=1, le=10**6)] = 1
    expires: Annotated[Duration, Field(le=366 * 86400)] = 86400
    connection: _Id | None = None
    """Limits the permit to one of the subject's credentials."""
    revision: str | None = None
    """The permit is granted only if the destination is still the one that the owner was shown."""


def covering(tx: Tx, actor: Actor, destination: Destination, touches: Sequence[str], now: float) -> Permit | None:
    """The live permit to spend, or None if the actor needs none. Raises a Refusal if one is lacking."""
    if not destination.needs_permit or destination.owned_by(actor):
        return None
    fitting = [
        permit
        for permit in permits.held(tx, actor.key, destination.name)
        if permit.connection in (None, actor.connection) and uncovered(permit.touches.split(), touches) is None
    ]
    live = [permit for permit in fitting if permit.state_at(now, destination.revision) == "live"]
    if live:
        return min(live, key=lambda permit: permit.expires_at)
    # The refusal says what became of the newest permit that would have fitted.
    newest_state = fitting[0].state_at(now, destination.revision) if fitting else None
    raise missing(destination, newest_state)


def missing(destination: Destination, state: str | None) -> Refusal:
    if state is None:
        cause = "You have no permit that covers this."
    elif state == "void":
        cause = "Your permit for this is void, since the destination has changed."
    else:
        cause = f"Your permit for this is {state}."
    return Refusal("permit_missing", f"{cause} Only an owner of {destination.name} can grant one. Nothing was done.")


def can_spend(tx: Tx, holder: tuple[str, str], connection: str, now: float) -> bool:
    """False if this cannot be a live connection of the holder's that may write. A host's own ids are taken on trust."""
    if not (is_id(connection) and connection.startswith("tok_")):
        return True
    issued = [each for each in tokens.of(tx, holder) if each.connection == connection]
    return any(
        each.revoked_at is None and each.expires_at > now and "write" in each.abilities.split() for each in issued
    )


@dataclass
class Permits:
    """In each method, `by` is the person who acts, or None for an operator."""

    destinations: Destinations
    clock: Callable[[], float]
    members: Members | None = None
    """The host sets this. It gives the name of each subject who may use a destination now, or None if it cannot say."""

    async def members_of(self, destination: Destination) -> dict[str, str] | None:
        members = await self.members(destination) if self.members else None
        if members is None:
            return None
        return {str(subject): name for subject, name in members.items()}

    async def grant(self, new: NewPermit, *, by: Actor | None, tenant: str = "", id: str | None = None) -> Permit:
        """A second grant with the same `id` gives the first one's permit."""
        require_person(by)
        found = await self.destinations.get(new.destination, by.tenant if by else tenant)
        now = self.clock()
        if found is None or (by and not found.owned_by(by)):
            raise Refusal("not_found", f"{'You own' if by else 'There is'} no destination of this name.", 404)
        if new.revision not in (None, found.revision):
            raise Refusal("destination_denied", f"{found.name} has changed since you saw it; look again.", 409)
        for wanted in new.touches:
            if not any(overlap(wanted, bound) for bound in found.touches):
                raise BadField(
                    "touches", f"{found.name} is kept to {', '.join(found.touches)}, which leaves out {wanted}."
                )
        members = await self.members_of(found) if by else None
        if members is not None and new.subject not in members:
            raise BadField("subject", f"This is not the account of anyone who may use {found.name}.")
        permit = Permit(
            id=id or new_id(permits.KIND, now),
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

        def work(tx: Tx) -> Permit | None:
            destinations.hold(tx, found.tenant, found.name)
            earlier = permits.get(tx, permit.id)
            if earlier:
                return earlier
            if new.connection and not can_spend(tx, (found.tenant, new.subject), new.connection, now):
                raise BadField("connection", "This connection is not theirs, has ended, or may not make changes.")
            if permits.count_at(tx, found.tenant, found.name) >= MOST_PERMITS:
                raise BadArguments(f"{found.name} has {MOST_PERMITS:,} permits already, with those that ended lately.")
            permits.add(tx, permit)
            return None

        earlier = await self.destinations.database.write(work)
        if earlier:
            return earlier
        await self.destinations.record(by, completed("permit_granted"), found.tenant, found.name, _audited([permit]))
        return permit

    async def withdraw(self, id: str, *, by: Actor | None) -> None:
        """An operator, an owner of the permit's destination, or the person who holds the permit may withdraw it."""
        require_person(by)

        def work(tx: Tx) -> Permit | None:
            permit = permits.get(tx, id) if is_id(id) else None
            if permit is None or not _may_withdraw(tx, by, permit):
                raise Refusal("not_found", "There is no such permit.", 404)
            destinations.hold(tx, permit.tenant, permit.destination)
            return permit if permits.withdraw(tx, id, self.clock()) else None

        permit = await self.destinations.database.write(work)
        if permit:
            await self._record_withdrawal(by, [permit])

    async def withdraw_all(self, subject: str, *, prefix: str, by: Actor | None, tenant: str = "") -> None:
        """Follows the end of a membership, at each destination whose name starts with `prefix`."""
        require_person(by)
        tenant = by.tenant if by else tenant

        def work(name: str, tx: Tx) -> list[Permit]:
            destinations.hold(tx, tenant, name)
            held = permits.held(tx, (tenant, subject), name)
            return [permit for permit in held if permits.withdraw(tx, permit.id, self.clock())]

        for each in await self.destinations.listing(tenant, prefix):
            withdrawn = await self.destinations.database.write(partial(work, each.name))
            if withdrawn:
                await self._record_withdrawal(by, withdrawn)

    async def _record_withdrawal(self, by: Actor | None, held: list[Permit]) -> None:
        tenant, destination = held[0].tenant, held[0].destination
        await self.destinations.record(by, completed("permit_withdrawn"), tenant, destination, _audited(held))

    async def shown_to(self, person: Actor) -> list[tuple[Destination, list[Permit]]]:
        """Those of `seen_by` that the console may show. No handler of the product's has checked this person there."""
        shown = []
        for destination, held in await self.seen_by(person):
            if destination.owned_by(person) or await self._is_still_theirs(person, destination, held):
                shown.append((destination, held))
        return shown

    async def _is_still_theirs(self, person: Actor, destination: Destination, held: list[Permit]) -> bool:
        standing = [permit for permit in held if permit.withdrawn_at is None]
        if not standing:
            return False
        members = await self.members_of(destination)
        if members is not None:
            return person.subject in members
        live = [permit for permit in standing if permit.state_at(self.clock(), destination.revision) == "live"]
        return any(permit.is_confirmed for permit in live)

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
                    continue
                # A permit for an earlier revision must not show its holder the destination's new address.
                held = permits.held(tx, actor.key, each.name)
                current = [permit for permit in held if permit.revision == each.revision]
                if current:
                    seen.append((each, current))
            return seen

        return await self.destinations.database.read(work)

    async def usable(self, actor: Actor | None, *, prefix: str = "") -> list[tuple[Destination, list[Permit]]]:
        """The same destinations as `seen_by`, each with only the permits that this credential could spend now."""
        if actor is None:
            return []

        def is_usable(permit: Permit, destination: Destination) -> bool:
            is_held = permit.subject == actor.subject and permit.connection in (None, actor.connection)
            return is_held and permit.state_at(self.clock(), destination.revision) == "live"

        usable = []
        for destination, held in await self.seen_by(actor, prefix=prefix):
            usable.append((destination, [permit for permit in held if is_usable(permit, destination)]))
        return usable


def _audited(held: list[Permit]) -> str:
    """What an event says of one person's permits. They hold no credential, so there is nothing to redact."""
    touches = dict.fromkeys(touch for permit in held for touch in permit.touches.split())
    uses = sum(permit.uses for permit in held)
    return audited_params({"account": held[0].subject, "for": ", ".join(touches), "uses": str(uses)}, redact=str)


def _may_withdraw(tx: Tx, by: Actor | None, permit: Permit) -> bool:
    if by is None or by.key == (permit.tenant, permit.subject):
        return True
    destination = find(tx, permit.tenant, permit.destination)
    return destination is not None and destination.owned_by(by)
