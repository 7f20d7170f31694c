"""Lets the probes try who may grant a permit. The broker serves that route, but the product says who the owners are."""

from functools import partial
from typing import TYPE_CHECKING, Any

from broker.matrix.actors import CALLER
from broker.matrix.values import mark_of

if TYPE_CHECKING:
    from broker.matrix.harness import Harness


def permits_route(harness: "Harness") -> str:
    return f"POST {harness.broker.services.builtin.prefix}/permits"


async def add_permit_values(harness: "Harness") -> None:
    """Defines `$own_permit`, a permit at a destination of the caller's: if possible, one that a request has made."""
    if permits_route(harness) not in harness.broker.services.builtin.routes:
        return
    subject = await harness.actors.subject(CALLER)
    actor = await harness.actors.identify(harness.actors.token(CALLER), CALLER)
    listed = await harness.broker.effects.destinations.listing(tenant=actor.tenant)
    owned = [each for each in listed if subject in each.owners]
    for destination in sorted(owned, key=lambda each: mark_of(CALLER) not in each.name)[:1]:
        permit: dict[str, Any] = {"destination": destination.name, "subject": subject}
        harness.stage.values["own_permit"] = partial(dict, permit, touches=list(destination.touches[:1]))
