"""Asks for a person's approval, and holds a call to exactly what they approved."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, cast

import pydantic_core

from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.digest import digest
from broker.core.grant import Grant
from broker.core.ids import is_id, new_id
from broker.core.outcome import Effects, Outcome, Refusal, Stop, unavailable
from broker.core.rules import ApprovalSpec
from broker.gate.audit import Audit
from broker.gate.inquiry import Inquiry
from broker.gate.intent import Intent
from broker.gate.links import approval_link
from broker.gate.passage import Admitted
from broker.store import approvals, events
from broker.store.approvals import Approval
from broker.store.database import Database
from broker.store.operations import Operation
from broker.store.sql import Tx

Decision = Literal["approved", "denied", "withdrawn"]

_ASK_AGAIN = "Call again without approval_id to ask for a new approval."
_ENDED = {
    "denied": "The person denied this. Do not ask again unless they tell you to.",
    "withdrawn": "This approval was withdrawn. Only if the person still wants this, call again without approval_id.",
    "expired": f"This approval has expired. {_ASK_AGAIN}",
}


def invalid(detail: str) -> Refusal:
    return Refusal("approval_invalid", detail)


@dataclass(frozen=True)
class Approvals:
    settings: Settings
    database: Database
    audit: Audit
    clock: Callable[[], float]

    async def require(
        self, admitted: Admitted, spec: ApprovalSpec, inquiry: Inquiry, intent: Intent, fingerprint: str
    ) -> Grant:
        """The grant of an approval that covers this very call. The ledger consumes it."""
        passage, actor = admitted.passage, admitted.actor
        terms, terms_digest, binding = await _bind(admitted, spec, inquiry, intent, fingerprint)
        approval = await self.get(passage.approval_id, actor) if passage.approval_id else None
        # A Python tool offers its approval to each of its steps, and it is for one of them.
        spare = passage.parent and (not approval or approval.fingerprint != fingerprint or approval.state == "consumed")
        if passage.approval_id is None or spare:
            now = self.clock()
            new = Approval(
                id=new_id(approvals.KIND, now),
                tenant=actor.tenant,
                subject=actor.subject,
                connection=actor.connection,
                client=actor.client,
                tool=passage.tool,
                route=admitted.rule.route,
                request=intent.dump(),
                body=None if admitted.rule.spec.sensitive else passage.body,
                terms=pydantic_core.to_json(terms).decode() if spec.terms else None,
                fingerprint=fingerprint,
                binding=binding,
                state="pending",
                created_at=now,
                expires_at=now + spec.expires,
            )
            raise Stop(self.required(await self._request(new), passage.scope))
        if approval is None:
            raise invalid(f"You have no approval with this id. {_ASK_AGAIN}")
        if ended := _ENDED.get(approval.state_at(self.clock())):
            raise invalid(ended)
        if approval.fingerprint != fingerprint:
            raise invalid(f"This approval is for another request; send exactly what was approved. {_ASK_AGAIN}")
        if approval.binding != binding:
            raise invalid(f"The terms, rule, tool or connection changed after approval was asked for. {_ASK_AGAIN}")
        if approval.state == "pending":
            raise Stop(self.required(approval, passage.scope))
        return Grant(approval.id, terms_digest, spec.select)

    async def still_holds(
        self, admitted: Admitted, spec: ApprovalSpec, inquiry: Inquiry, intent: Intent, paused: Operation
    ) -> None:
        """A Python tool that paused goes on only while the approval that started it would still start it."""
        *_, binding = await _bind(admitted, spec, inquiry, intent, paused.fingerprint)
        approval = await self.get(paused.approval_id or "", admitted.actor)
        if approval is None or approval.binding != binding or self.clock() >= approval.expires_at:
            detail = f"The approval that started {paused.id} has expired or its terms changed, so it cannot go on."
            raise Stop(replace(invalid(detail).outcome, effects=cast(Effects, paused.effects), operation_id=paused.id))

    async def _request(self, new: Approval) -> Approval:
        cap = self.settings.limits.pending_approvals
        if approval := await self.database.write(partial(approvals.request, new=new, cap=cap)):
            return approval
        detail = f"{cap} of your approvals are waiting already. Ask the person to decide on them first."
        raise Stop(unavailable("too_many_approvals", detail, 429, 60))

    def required(self, approval: Approval, scope: Any) -> Outcome:
        link: str | None = approval_link(self.settings, scope, approval.id)
        ask = f"Give the person this link: {link} ."
        if self.settings.governs == "mcp-only" and not self.settings.console.oidc:
            # No sign-in counts as a person's, so the page would turn everyone away.
            link, ask = None, f"Tell the person that an operator must run `broker approvals approve {approval.id}`."
        repeat = f'repeat this call unchanged, adding approval_id "{approval.id}"'
        detail = f"Nothing was done. {ask} When it is approved, {repeat}."
        if approval.state == "approved":
            detail = f"Nothing was done yet. The person has approved this: {repeat}."
        outcome = Outcome("approval_required", "not_started", "approval_required", 428, detail)
        return replace(outcome, approval_id=approval.id, approval_url=link)

    async def get(self, id: str, actor: Actor | None) -> Approval | None:
        """None unless it is the actor's. With no actor, an operator is asking."""
        approval = await self.database.lookup(partial(approvals.get, id=id)) if is_id(id) else None
        return approval if approval and (actor is None or actor.key == (approval.tenant, approval.subject)) else None

    async def wait(self, id: str, actor: Actor, seconds: float) -> None:
        """Until the approval is no longer pending, or for `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (found := await self.get(id, actor)) and found.state_at(self.clock()) == "pending":  # noqa: ASYNC110
                    await asyncio.sleep(0.2)

    async def decide(self, id: str, decision: Decision, actor: Actor | None) -> Approval:
        """As the requester, or with no actor as an operator. An assistant can only withdraw its own."""
        if actor and not actor.in_person and decision != "withdrawn":
            raise Refusal("non_delegable", "Only the person, signed in, can decide on an approval.")
        approval = await self.get(id, actor)
        if approval is None or (actor and not actor.in_person and actor.connection != approval.connection):
            raise Refusal("not_found", "There is no such approval.", 404)
        by = "operator" if actor is None else "person" if actor.in_person else "assistant"
        outcome = Outcome("accepted", "none", f"approval_{decision}", 200, approval_id=id)
        who = actor or Actor(subject=approval.subject, tenant=approval.tenant, delegated=False)
        event = self.audit.event(who, outcome, way=by, stage="approval", tool=approval.tool, route=approval.route)

        def work(tx: Tx) -> tuple[bool, Approval | None]:
            if moved := approvals.decide(tx, id, decision, by, self.clock()):
                events.add(tx, [event])
            return moved, approvals.get(tx, id)

        moved, after = await self.database.write(work)
        if moved:
            self.audit.saved(event)
        elif (state := (after or approval).state_at(self.clock())) != decision:
            raise Refusal("approval_invalid", f"This approval is {state}, and cannot be {decision}.", 409)
        return after or approval


async def _bind(
    admitted: Admitted, spec: ApprovalSpec, inquiry: Inquiry, intent: Intent, fingerprint: str
) -> tuple[Any, str | None, str]:
    """The terms as they are now, their digest, and the digest of all that an approval binds."""
    admitted.passage.stage = "terms"
    terms = await _terms(admitted, spec, inquiry, intent)
    admitted.passage.stage = "approval"
    shown = digest(terms) if spec.terms else None
    return terms, shown, digest(fingerprint, admitted.actor.connection, admitted.rule.digest, shown, admitted.snapshot)


async def _terms(admitted: Admitted, spec: ApprovalSpec, inquiry: Inquiry, intent: Intent) -> Any:
    """Asked as the caller, so that another's object never raises a request."""
    body = admitted.passage.body
    if not spec.terms:
        if check := inquiry.rulebook.check_of(admitted.rule):
            await inquiry.ask("check", check, intent, body)
        return None
    reply = await inquiry.ask("terms", spec.terms, intent, body)
    try:
        terms = spec.select.search(reply.json()) if spec.select else reply.json()
    except ValueError:
        terms = None
    if terms is None:
        raise Stop(unavailable("terms_unreadable", f"{spec.terms} gave no terms that a person could approve.", 502))
    return terms
