"""The one place where an effect is checked and carried out: identity, destination, permit, approval, lease."""

import asyncio
import json
import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from broker.core.actor import Actor
from broker.core.context import HandlerContext, current_context
from broker.core.ids import new_id
from broker.core.outcome import Abort, Outcome, Refusal, unavailable
from broker.egress import Egress
from broker.extensions.effects.adapter import Adapter, Attempt, Effect, Terms, unreachable
from broker.extensions.effects.destination import Destination, is_name, uncovered
from broker.extensions.effects.destinations import Destinations, Record, find
from broker.extensions.effects.kinds import built_in
from broker.extensions.effects.permits import Permits, covering, missing
from broker.extensions.effects.reconciliation import Reconciler
from broker.extensions.effects.settings import EffectSettings
from broker.extensions.effects.store import destinations, leases, permits
from broker.extensions.effects.store.leases import Lease
from broker.extensions.effects.uploads import Uploads, size_of
from broker.store.database import Database, StoreDown
from broker.store.sql import Tx
from broker.store.vault import Vault

log = logging.getLogger("broker")

_STORE_DOWN = unavailable("store_unavailable", "The broker's database cannot be reached. Nothing was done.")
_VERIFIED = Outcome("verified", "completed", "ok", 200)
_ACCEPTED = Outcome("accepted", "completed", "ok", 200)
_PENDING = Outcome("accepted", "unknown", "ok", 200, "The destination took the request, and may not have acted yet.")


@dataclass(frozen=True, slots=True)
class Receipt:
    """The record of an effect that was performed.

    `status` is `verified` or `accepted`. `terms` is what the preview returned, and `result` comes from the adapter.
    """

    id: str
    status: str
    terms: dict[str, Any]
    result: dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Plan:
    actor: Actor
    destination: Destination
    terms: Terms
    shown: dict[str, Any]


class Effects:
    """Previews and performs effects.

    A handler checks the product's own permissions, then calls `preview` or `perform` with its request.
    """

    def __init__(
        self,
        settings: EffectSettings,
        database: Database,
        vault: Vault,
        egress: Egress,
        record: Record,
        clock: Callable[[], float],
    ) -> None:
        self._settings = settings
        self._database = database
        self._record = record
        self._clock = clock
        self.adapters: dict[str, Adapter] = built_in(settings)
        self.destinations = Destinations(database, vault, self.adapters, record)
        self.permits = Permits(self.destinations, clock)
        self.uploads = Uploads(settings.uploads, database, clock)
        self.reconciler = Reconciler(settings, database, vault, self.adapters, egress, clock)

    async def preview(self, request: Mapping[str, Any], effect: Effect) -> dict[str, Any]:
        """Returns the terms, which a rule's `terms` route must return unchanged.

        It refuses an effect whose destination, permit or upload is lacking, so that no person is asked to approve one.
        """
        _, actor = _caller(request)
        try:
            plan = await self._database.lookup(partial(self._plan, actor, effect))
        except StoreDown:
            raise Abort(_STORE_DOWN) from None
        return plan.shown

    async def perform(self, request: Mapping[str, Any], effect: Effect) -> Receipt:
        """Performs the effect. A request may do this once.

        Let any Abort from it reach the broker, because it holds the outcome, which may be `unknown`.
        """
        context, actor = _caller(request)
        if context.verdict:
            raise RuntimeError("A request performs one effect, and this one has had it.")
        if context.governed and not context.operation_id:
            raise Refusal("read_only", "This route's rule makes it a read, so it cannot have an effect.")
        outcome = _unknown(context, "route_raised", "The effect was interrupted.")
        try:
            outcome, receipt = await self._perform(context, actor, effect)
            context.verdict = outcome
            return receipt
        except Abort as abort:
            outcome = abort.outcome
            if outcome.effects == "unknown":
                context.verdict = outcome
            raise
        finally:
            # The gate audits the requests that it governs.
            if not context.governed:
                destination = effect.destination if is_name(effect.destination) else ""
                await self._record(actor, outcome, actor.tenant, destination)

    async def _perform(self, context: HandlerContext, actor: Actor, effect: Effect) -> tuple[Outcome, Receipt]:
        try:
            plan = await self._database.lookup(partial(self._plan, actor, effect))
            content = b""
            if plan.terms.upload:
                content = await self.uploads.content(actor, plan.terms.upload)
            secret = await self.reconciler.secret_of(plan.destination)
            await _require_same_caller(context, actor)
            if context.recheck and not self.adapters[effect.kind].always_confirms:
                await context.recheck()
            if context.grant:
                context.grant.spend(plan.shown)
            lease = await self._database.write(partial(self._begin, plan, context.operation_id))
        except StoreDown:
            raise Abort(_STORE_DOWN) from None
        attempt = self.reconciler.attempt_of(lease, secret)
        result = await self._execute(context, actor, effect, lease=lease, attempt=attempt, content=content)
        # A person has no operation to ask about later, so for them a lost reply is read back at once.
        present = None
        if result is not None or not context.governed:
            present = await self.reconciler.read_back(attempt)
        if present:
            outcome = _VERIFIED
        elif result is None:
            outcome = _unknown(context, "reply_lost", "The destination did not say that it was done.")
        elif result.get("pending") or present is False:
            outcome = _PENDING
        else:
            outcome = _ACCEPTED
        if not await self._finish(lease, outcome.status):
            outcome = _unknown(context, "lease_lost", "The lease ended before the effect was recorded.")
        if not outcome.ok:
            raise Abort(outcome)
        return outcome, Receipt(id=lease.id, status=outcome.status, terms=plan.shown, result=result or {})

    def _plan(self, actor: Actor, effect: Effect, tx: Tx) -> _Plan:
        """Checks the destination, the permit and the upload, and works out the terms. It changes nothing."""
        destination = find(tx, actor.tenant, effect.destination)
        now = self._clock()
        if destination is None or destination.kind != effect.kind or effect.kind not in self.adapters:
            raise Refusal("destination_denied", f"No {effect.kind} destination is named {effect.destination[:100]}.")
        terms = self.adapters[effect.kind].describe(destination, effect.arguments)
        name = uncovered(destination.touches, terms.touches)
        if name is not None:
            raise Refusal("destination_denied", f"{destination.name} is not open for {name}.")
        covering(tx, actor, destination, terms.touches, now)
        shown = {**terms.shown, "destination": destination.shown()}
        if terms.upload is not None:
            shown["upload"] = {"sha256": terms.upload, "size": size_of(tx, actor, terms.upload, now)}
        return _Plan(actor=actor, destination=destination, terms=terms, shown=shown)

    def _begin(self, plan: _Plan, operation_id: str | None, tx: Tx) -> Lease:
        """Spends the permit and takes the lease in one transaction, so that both happen or neither does."""
        destination = plan.destination
        terms = plan.terms
        _hold_unchanged(tx, destination)
        now = self._clock()
        permit = covering(tx, plan.actor, destination, terms.touches, now)
        id = new_id(leases.KIND, now)
        tenant, subject = plan.actor.key
        new = Lease(
            id=id,
            tenant=tenant,
            subject=subject,
            operation_id=operation_id,
            permit_id=permit.id if permit else None,
            destination=destination.name,
            spec=destination.model_dump_json(),
            resource=terms.resource or id,
            sought=json.dumps(terms.sought),
            created_at=now,
            expires_at=now + self._settings.lease,
            check_at=now + 10,
        )
        lease = leases.take(tx, new)
        if lease.id != id:
            detail = f"Another effect on {new.resource} is under way, or has no known outcome yet. Nothing was done."
            raise Abort(unavailable("lease_held", detail, retry_after=min(10, math.ceil(lease.expires_at - now))))
        if permit:
            permits.use(tx, permit.id, 1)
        return lease

    async def _execute(
        self, context: HandlerContext, actor: Actor, effect: Effect, *, lease: Lease, attempt: Attempt, content: bytes
    ) -> dict[str, Any] | None:
        """Runs the adapter, and returns its result, or None if nobody knows what it did.

        The secret is scrubbed from the result and from any refusal.
        """
        adapter = self.adapters[effect.kind]
        confirmed = False

        async def confirm() -> None:
            nonlocal confirmed
            await _require_same_caller(context, actor)
            if context.recheck:
                await context.recheck()
            try:
                await self._database.write(partial(self._confirm, lease, attempt))
            except StoreDown:
                raise Abort(_STORE_DOWN) from None
            confirmed = True

        def scrub(value: Any) -> Any:
            return attempt.secret.scrub_json(value) if attempt.secret else value

        try:
            async with asyncio.timeout(self._settings.lease):
                result = await adapter.execute(attempt, effect.arguments, content, confirm)
            return dict(scrub(dict(result)))
        except Abort as abort:
            refusal = replace(abort.outcome, detail=scrub(abort.outcome.detail))
        except Exception as error:
            # Only the type is logged. The text or traceback could quote the secret in a form that scrubbing misses.
            log.warning("%s at %s broke off: %s", lease.id, lease.destination, type(error).__name__)
            if confirmed or not adapter.always_confirms:
                return None
            refusal = unreachable("The effect broke off before it was sent.").outcome
        try:
            await self._database.write(partial(_undo, lease))
        except StoreDown as error:
            log.warning("%s did nothing, but keeps its lease and its use of a permit: %s", lease.id, error)
        raise Abort(refusal)

    def _confirm(self, lease: Lease, attempt: Attempt, tx: Tx) -> None:
        _hold_unchanged(tx, attempt.destination)
        permit = permits.get(tx, lease.permit_id) if lease.permit_id else None
        now = self._clock()
        if permit:
            state = permit.state_at(now, attempt.destination.revision)
            # A permit that is used up is still good, because this effect may have been its last use.
            if state not in ("live", "used up"):
                raise missing(attempt.destination, state)
        if not leases.set_sought(tx, lease.id, json.dumps(attempt.sought), now):
            raise Refusal("lease_lost", "The lease ended before the effect was sent. Nothing was done.", 409)

    async def _finish(self, lease: Lease, state: str) -> bool:
        try:
            return await self._database.write(lambda tx: leases.finish(tx, lease.id, state, self._clock()))
        except StoreDown:
            return False


def _caller(request: Mapping[str, Any]) -> tuple[HandlerContext, Actor]:
    context = current_context(request)
    if context is None or context.actor is None:
        raise Refusal("unauthenticated", "An effect needs a caller whom the broker knows.", 401)
    return context, context.actor


async def _require_same_caller(context: HandlerContext, actor: Actor) -> None:
    """Authenticates the caller again, and refuses unless the credential still gives all that it gave at first."""
    current = await context.reauthenticate()
    if current is None or not _is_undiminished(current, actor):
        raise Refusal("unauthenticated", "The credential was revoked or narrowed. Nothing was done.", 401)


def _is_undiminished(current: Actor, original: Actor) -> bool:
    if current.key != original.key or current.connection != original.connection:
        return False
    if original.in_person and not current.in_person:
        return False
    return not current.lacks(original.abilities)


def _hold_unchanged(tx: Tx, destination: Destination) -> None:
    destinations.hold(tx, destination.tenant, destination.name)
    if find(tx, destination.tenant, destination.name) != destination:
        raise Refusal("destination_denied", f"{destination.name} has just been changed. Nothing was done.")


def _undo(lease: Lease, tx: Tx) -> None:
    """Gives back the lease and the use of the permit, for an effect that did nothing."""
    # The destination is locked first, so that rows are locked in the same order as everywhere else.
    destinations.hold(tx, lease.tenant, lease.destination)
    leases.refuse(tx, lease.id)
    if lease.permit_id:
        permits.use(tx, lease.permit_id, -1)


def _unknown(context: HandlerContext, code: str, cause: str) -> Outcome:
    ask = "ask get_operation, or tell the person" if context.governed else "the console shows what becomes of it"
    detail = f"{cause} It may or may not have taken effect. Do not send it again; {ask}."
    return Outcome("unknown", "unknown", code, 502, detail)
