"""Asks for a person's approval, and holds a call to exactly what they approved."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, cast

from starlette.types import Scope

from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.context import Grant
from broker.core.ids import digest, is_id, new_id
from broker.core.outcome import Abort, Effects, Outcome, Refusal, unavailable
from broker.core.request import EMPTY_BODY
from broker.core.rules import ApprovalSpec
from broker.gate.audit import Audit
from broker.gate.authentication import Authentication
from broker.gate.ledger.intent import Intent
from broker.gate.origins import approval_link
from broker.gate.request import AuthorizedRequest
from broker.gate.terms import ApprovalTerms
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
    authentication: Authentication
    clock: Callable[[], float]

    async def require(
        self,
        write: AuthorizedRequest,
        spec: ApprovalSpec,
        terms: ApprovalTerms,
        fingerprint: str,
        approval_id: str | None,
    ) -> Grant:
        """The grant of an approval that covers this very call. The ledger spends it."""
        scope, binding = write.request.scope, _binding(write, terms, fingerprint)
        approval = await self.get(approval_id, write.actor) if approval_id else None
        # A resumed tool passes its one approval id to every step. A step that the approval was not made for asks for
        # its own, instead of failing.
        is_step = write.request.parent is not None
        meant_for_this = approval is not None and approval.fingerprint == fingerprint and approval.state != "consumed"
        if approval_id is None or (is_step and not meant_for_this):
            asked = await self._request(self._draft(write, spec, terms, fingerprint, binding))
            raise Abort(self.required(asked, scope))
        if approval is None:
            raise invalid(f"You have no approval with this id. {_ASK_AGAIN}")
        state = approval.state_at(self.clock())
        if state in _ENDED:
            raise invalid(_ENDED[state])
        if approval.binding != binding:
            raise invalid(f"Nothing was done. {_mismatch(approval, write, terms, fingerprint)} {_ASK_AGAIN}")
        if approval.state == "pending":
            raise Abort(self.required(approval, scope))
        if spec.terms:
            return Grant(approval.id, terms.digest, spec.select)
        # A handler knows nothing of the terms that the broker chose by itself, and so cannot redeem them.
        return Grant(approval.id, None, None)

    async def require_still_valid(self, write: AuthorizedRequest, terms: ApprovalTerms, paused: Operation) -> None:
        """A handler that paused goes on only while the approval that started it would still start it."""
        approval = await self.get(paused.approval_id or "", write.actor)
        binding = _binding(write, terms, paused.fingerprint)
        if approval is None or approval.binding != binding or self.clock() >= approval.expires_at:
            detail = (
                f"The approval that started {paused.id} has expired or its terms changed, so it cannot go on. "
                "To start over, call again with a fresh idempotency_key and without approval_id."
            )
            raise Abort(replace(invalid(detail).outcome, effects=cast(Effects, paused.effects), operation_id=paused.id))

    def _draft(
        self, write: AuthorizedRequest, spec: ApprovalSpec, terms: ApprovalTerms, fingerprint: str, binding: str
    ) -> Approval:
        actor, redactor, now = write.actor, write.redactor, self.clock()
        keeps_body = not write.rule.spec.sensitive or EMPTY_BODY.fullmatch(write.body)
        return Approval(
            id=new_id(approvals.KIND, now),
            tenant=actor.tenant,
            subject=actor.subject,
            connection=actor.connection,
            client=actor.client,
            tool=write.request.tool,
            route=write.route,
            request=redactor.intent(write.intent).dump(),
            body=redactor.request_body(write.body, write.intent.content_type) if keeps_body else None,
            terms=terms.stored(),
            fingerprint=fingerprint,
            binding=binding,
            state="pending",
            created_at=now,
            expires_at=now + spec.expires,
        )

    async def _request(self, new: Approval) -> Approval:
        cap = self.settings.limits.pending_approvals
        approval = await self.database.write(partial(approvals.request, new=new, cap=cap))
        if approval:
            return approval
        detail = f"{cap} of your approvals are waiting already. Ask the person to decide on them first."
        raise Abort(unavailable("too_many_approvals", detail, 429, 60))

    def required(self, approval: Approval, scope: Scope) -> Outcome:
        """The outcome that tells the caller to have this approved, and then to call again."""
        link: str | None = approval_link(self.settings, scope, approval.id)
        ask = f"Give the person this link: {link} ."
        if not self._person_can_sign_in():
            link, ask = None, f"Tell the person that an operator must run `broker approvals approve {approval.id}`."
        repeat = f'repeat this call unchanged, adding approval_id "{approval.id}"'
        detail = f"Nothing was done. {ask} When it is approved, {repeat}."
        if approval.state == "approved":
            detail = f"Nothing was done yet. The person has approved this: {repeat}."
        outcome = Outcome("approval_required", "not_started", "approval_required", 428, detail)
        return replace(outcome, approval_id=approval.id, approval_url=link)

    def _person_can_sign_in(self) -> bool:
        """Whether a person who opens an approval's page in a browser has any way to be recognized there."""
        settings = self.settings
        claims = settings.identity.whoami or settings.identity.jwt
        if self.authentication.console_sign_in:
            return True
        if settings.governs == "mcp-only":
            return False
        by_cookie = claims is not None and claims.interactive is not None and settings.identity.credentials.cookies
        configured = settings.login_url or settings.approval_url or by_cookie
        return bool(configured) or self.authentication.has_seen_browser_sign_in

    async def get(self, id: str, actor: Actor | None) -> Approval | None:
        """An actor is given only their own approvals. With no actor, an operator is asking, who is given any."""
        approval = await self.database.lookup(partial(approvals.get, id=id)) if is_id(id) else None
        if approval and actor and actor.key != (approval.tenant, approval.subject):
            return None
        return approval

    async def wait(self, id: str, actor: Actor, seconds: float) -> None:
        """Waits until the approval is no longer pending, or for `seconds`. Another replica may take the decision."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while True:
                    approval = await self.get(id, actor)
                    if approval is None or approval.state_at(self.clock()) != "pending":
                        return
                    await asyncio.sleep(0.2)

    async def decide(self, id: str, decision: Decision, actor: Actor | None) -> Approval:
        """The person who asked may decide, and so may an operator (no actor). An assistant may only withdraw."""
        if actor and not actor.in_person and decision != "withdrawn":
            raise Refusal("non_delegable", "Only the person, signed in, can decide on an approval.")
        approval = await self.get(id, actor)
        if approval is None or (actor and not actor.in_person and actor.connection != approval.connection):
            raise Refusal("not_found", "There is no such approval.", 404)
        if decision == "approved" and not is_showable(approval):
            raise Refusal("approval_not_showable", "This request's body was not stored, so it cannot be approved.", 409)
        by = _decider(actor)
        outcome = Outcome("accepted", "none", f"approval_{decision}", 200, approval_id=id)
        who = actor or Actor(subject=approval.subject, tenant=approval.tenant, delegated=False)
        event = self.audit.event(who, outcome, way=by, stage="approval", tool=approval.tool, route=approval.route)

        def work(tx: Tx) -> tuple[bool, Approval | None]:
            moved = approvals.decide(tx, id, decision, by, self.clock())
            if moved:
                events.add(tx, [event])
            return moved, approvals.get(tx, id)

        moved, after = await self.database.write(work)
        approval = after or approval
        state = approval.state_at(self.clock())
        if moved:
            self.audit.saved(event)
        elif state != decision:
            raise Refusal("approval_invalid", f"This approval is {state}, and cannot be {decision}.", 409)
        return approval


def is_showable(approval: Approval) -> bool:
    """False for a request whose body was not stored, and that has no terms to stand for it."""
    return approval.body is not None or approval.terms is not None or not Intent.load(approval.request).content_type


def _decider(actor: Actor | None) -> str:
    if actor is None:
        return "operator"
    return "person" if actor.in_person else "assistant"


def _binding(write: AuthorizedRequest, terms: ApprovalTerms, fingerprint: str) -> str:
    """The digest of all that an approval binds."""
    snapshot = write.target.snapshot if write.target else None
    other_headers = sorted((write.intent.undeclared_digests or {}).items())
    return digest(fingerprint, write.actor.connection, write.rule.digest, terms.digest, snapshot, *other_headers)


def _mismatch(approval: Approval, write: AuthorizedRequest, terms: ApprovalTerms, fingerprint: str) -> str:
    """Why an approval does not cover this call."""
    now, approved = write.redactor.intent(write.intent), Intent.load(approval.request)
    if approval.fingerprint != fingerprint or now.header_differences(approved):
        return f"This approval is for another request, which differs in {now.differences(approved)}."
    if approval.connection != write.actor.connection:
        return "This approval was asked for by another connection."
    changed = terms.changed_since(approval.terms)
    if changed:
        names = ", ".join(f"`{name[:64]}`" for name in changed[:10])
        return f"What the person was shown has changed since, in {names}."
    return "The terms, rule or tool changed after approval was asked for."
