"""Asks for a person's approval, and holds a call to exactly what they approved."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, cast

from starlette.types import Scope

from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.condition import is_surely_false, json_facts, request_facts
from broker.core.context import Grant
from broker.core.ids import digest, is_id, new_id
from broker.core.outcome import Abort, Effects, Outcome, Refusal, unavailable
from broker.core.request import EMPTY_BODY
from broker.core.rules import ApprovalSpec
from broker.gate.approvers import approvers_of, checked_reason, has_its_approvers, has_voted, is_approver
from broker.gate.audit import Audit
from broker.gate.authentication import Authentication
from broker.gate.ledger.intent import Intent
from broker.gate.origins import approval_link
from broker.gate.request import AuthorizedRequest
from broker.gate.rulebook import Rulebook
from broker.gate.subrequests import Subrequests
from broker.gate.summaries import summary_of
from broker.gate.terms import ApprovalTerms, refuse_what_cannot_be_shown
from broker.gate.unnamed_fields import doubt_unnamed_fields
from broker.identity.linked import SWAP
from broker.store import approvals, events
from broker.store.approvals import Approval, Vote
from broker.store.database import Database
from broker.store.events import Event
from broker.store.operations import Operation
from broker.store.sql import Tx

Decision = Literal["approved", "denied", "withdrawn"]

_ASK_AGAIN = "Call again without approval_id to ask for a new approval."
_NO_SUCH = "There is no such approval."
RULE_CHANGED = "The rule for this action has changed since it was asked for."


def invalid(detail: str) -> Refusal:
    return Refusal("approval_invalid", detail)


def runs_freely(write: AuthorizedRequest, spec: ApprovalSpec, terms: ApprovalTerms | None, rulebook: Rulebook) -> bool:
    """Whether the rule's `when` lets this call run with no approval. Its `after` is for the ledger to count."""
    if spec.when is None:
        return True
    intent = write.intent
    is_encoded = any(name == b"content-encoding" for name, _ in write.request.scope["headers"])
    facts = request_facts(intent.params, intent.query, b"" if is_encoded else write.body, intent.content_type)
    facts = doubt_unnamed_fields(facts, rulebook.operation_of(write.rule.route))
    if terms:
        facts["terms"] = json_facts(json.dumps(terms.whole).encode())
    return is_surely_false(spec.when, facts)


def grant_of(approval_id: str | None, spec: ApprovalSpec, terms: ApprovalTerms | None) -> Grant:
    if spec.terms and terms:
        return Grant(approval_id, terms.digest, spec.select)
    # A handler knows nothing of the terms that the broker chose by itself, and so cannot redeem them.
    return Grant(approval_id, None, None)


@dataclass(frozen=True)
class Approvals:
    settings: Settings
    database: Database
    audit: Audit
    authentication: Authentication
    clock: Callable[[], float]

    async def meant_for(self, write: AuthorizedRequest, fingerprint: str, offered: str | None) -> str | None:
        """The id of the approval that this call is to be judged by, if it names one.

        A resumed tool passes its one approval id to every step. A step that it was not made for goes on without it.
        """
        if offered is None or write.request.parent is None:
            return offered
        approval = await self.get(offered, write.actor)
        is_for_this = approval is not None and approval.fingerprint == fingerprint and approval.state != "consumed"
        return offered if is_for_this else None

    async def require(
        self,
        write: AuthorizedRequest,
        spec: ApprovalSpec,
        terms: ApprovalTerms,
        fingerprint: str,
        approval_id: str | None,
    ) -> Grant:
        """The grant of an approval that covers this very call. The ledger spends it."""
        refuse_what_cannot_be_shown(write, spec)
        scope, binding = write.request.scope, _binding(write, terms, fingerprint)
        if approval_id is None:
            asked = await self._request(self._draft(write, spec, terms, fingerprint, binding))
            raise Abort(self.required(asked, scope))
        approval = await self.get(approval_id, write.actor)
        if approval is None:
            raise invalid(f"You have no approval with this id. {_ASK_AGAIN}")
        state = approval.state_at(self.clock())
        if state in ("denied", "withdrawn", "expired"):
            raise invalid(why_ended(approval, state))
        if approval.binding != binding:
            # Another replica, which had other rules, may have made this approval.
            if approval.route == write.route and approval.rule_digest not in (None, write.rule.digest):
                await self.void(approval.id)
            raise invalid(f"Nothing was done. {_mismatch(approval, write, terms, fingerprint)} {_ASK_AGAIN}")
        if approval.state == "pending":
            raise Abort(self.required(approval, scope))
        if not has_its_approvers(approval):
            raise invalid("This was not approved by those whom its rule names. Withdraw it, and ask again.")
        return grant_of(approval.id, spec, terms)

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
        intent = redactor.intent(write.intent)
        body = redactor.request_body(write.body, intent.content_type) if keeps_body else None
        return Approval(
            id=new_id(approvals.KIND, now),
            tenant=actor.tenant,
            subject=actor.subject,
            connection=actor.connection,
            client=actor.client,
            tool=write.request.tool,
            route=write.route,
            request=intent.dump(),
            body=body,
            terms=terms.stored(),
            fingerprint=fingerprint,
            binding=binding,
            state="pending",
            created_at=now,
            expires_at=now + spec.expires,
            requester_name=actor.name or None,
            summary=summary_of(write.rule, intent, body, terms.stored()),
            rule_digest=write.rule.digest,
            approvers=spec.by.model_dump_json(exclude_defaults=True) if spec.by else None,
            needed=spec.count,
        )

    async def _request(self, new: Approval) -> Approval:
        cap = self.settings.limits.pending_approvals
        new = await self.database.lookup(partial(approvals.with_name, approval=new))
        approval = await self.database.write(partial(approvals.request, new=new, cap=cap))
        if approval:
            return approval
        detail = f"{cap} of your approvals are waiting already. Ask the person to decide on them first."
        raise Abort(unavailable("too_many_approvals", detail, 429, 60))

    def required(self, approval: Approval, scope: Scope) -> Outcome:
        """The outcome that tells the caller to have this approved, and then to call again."""
        link: str | None = approval_link(self.settings, scope, approval.id)
        ask = f"Give the person this link: {link} ."
        by = approvers_of(approval)
        if by:
            params = Intent.load(approval.request).params
            missing = approval.needed - len(approval.approved_by)
            more = " more" if approval.approved_by else ""
            count = f"one{more} approval" if missing == 1 else f"{missing}{more} approvals, each"
            ask = (
                f"The person cannot approve this themselves: it needs {count} from {by.in_words(params)}. "
                f"Give the person this link to pass on: {link} ."
            )
        elif not self._person_can_sign_in(scope):
            link, ask = None, f"Tell the person that an operator must run `broker approvals approve {approval.id}`."
        repeat = f'repeat this call unchanged, adding approval_id "{approval.id}"'
        detail = f"Nothing was done. {ask} When it is approved, {repeat}."
        if approval.state == "approved":
            detail = (
                f"Nothing was done yet. {'It has been approved' if by else 'The person has approved this'}: {repeat}."
            )
        outcome = Outcome("approval_required", "not_started", "approval_required", 428, detail)
        return replace(outcome, approval_id=approval.id, approval_url=link)

    def _person_can_sign_in(self, scope: Scope) -> bool:
        """Whether a person who opens an approval's page in a browser has any way to be recognized there."""
        settings = self.settings
        claims = settings.identity.whoami or settings.identity.jwt
        sign_in = self.authentication.console_sign_in
        is_linked = SWAP in scope or self.authentication.carries_broker_token(scope)
        if sign_in and (is_linked or not sign_in.is_by_pasted_token):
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

    async def decide(
        self,
        id: str,
        decision: Decision,
        actor: Actor | None,
        *,
        reason: str = "",
        as_person: Subrequests | None = None,
    ) -> Approval:
        """Records a decision. With no actor it is an operator's, which stands for everyone's.

        `as_person` makes reads as the actor. Without it, they can decide only on their own approvals.
        """
        approval = await self.get(id, None)
        if approval is None:
            raise Refusal("not_found", _NO_SUCH, 404)
        by = await _standing(actor, approval, decision, as_person)
        if decision == "approved" and not is_showable(approval):
            raise Refusal("approval_not_showable", "This request's body was not stored, so it cannot be approved.", 409)
        subject, name = (actor.subject, actor.name) if actor else (None, "")
        vote = Vote(decision, by, subject, name, checked_reason(reason), at=0)

        def work(tx: Tx) -> tuple[list[Event], Approval | None]:
            cast_now, recorded = vote._replace(at=self.clock()), []
            if approvals.decide(tx, id, cast_now):
                recorded = self._events_of(cast_now, approval, actor)
                events.add(tx, recorded)
            return recorded, approvals.get(tx, id)

        recorded, after = await self.database.write(work)
        after = after or approval
        state = after.state_at(self.clock())
        for event in recorded:
            self.audit.saved(event)
        if not recorded and state != decision and not (state == "pending" and subject in after.approved_by):
            raise Refusal("approval_invalid", f"This approval is {state}, and cannot be {decision}.", 409)
        return after

    async def void(self, id: str) -> None:
        """Withdraws an approval whose rule has changed, unless it has ended already."""
        with suppress(Refusal):
            await self.decide(id, "withdrawn", None, reason=RULE_CHANGED)

    def _events_of(self, vote: Vote, approval: Approval, actor: Actor | None) -> list[Event]:
        """The trail is read by person, so an approver's vote is also recorded as a notice to the requester.

        Each event has the vote's own time, by which a page finds the vote again.
        """
        outcome = Outcome("accepted", "none", f"approval_{vote.decision}", 200, approval_id=approval.id)
        requester = Actor(
            subject=approval.subject,
            tenant=approval.tenant,
            connection=approval.connection,
            client=approval.client,
            delegated=True,
        )
        event = partial(self.audit.event, outcome=outcome, stage="approval", tool=approval.tool, route=approval.route)
        made = [event(actor or requester, way=vote.by)]
        if vote.by == "approver":
            made.append(event(requester, way="notice"))
        return [each._replace(at=vote.at) for each in made]


def is_showable(approval: Approval) -> bool:
    """False for a request whose body was not stored, and that has no terms to stand for it."""
    return approval.body is not None or approval.terms is not None or not Intent.load(approval.request).content_type


async def _standing(actor: Actor | None, approval: Approval, decision: Decision, as_person: Subrequests | None) -> str:
    """As what this actor takes the decision. Raises Refusal if they may not."""
    if actor is None:
        return "operator"
    if actor.key != (approval.tenant, approval.subject):
        # A vote counts even after its voter has stopped being an approver, so they can still take it back.
        if decision == "withdrawn" and has_voted(actor, approval) and actor.subject in approval.approved_by:
            return "approver"
        if as_person is None or not await is_approver(actor, approval, as_person):
            raise Refusal("not_found", _NO_SUCH, 404)
        if decision == "withdrawn":
            raise Refusal("not_approved", "You have not approved this, so you have nothing to take back.", 409)
        return "approver"
    if actor.decides_for(approval.connection):
        if decision == "approved" and approval.approvers:
            raise Refusal("own_request", "Someone else must approve this, since it was asked for as you.")
        return "person" if actor.in_person else "token"
    if decision != "withdrawn":
        raise Refusal("non_delegable", "Only the person, signed in, can decide on an approval.")
    if actor.connection != approval.connection:
        raise Refusal("not_found", _NO_SUCH, 404)
    return "assistant"


def why_ended(approval: Approval, state: str) -> str:
    if state == "expired":
        return f"This approval has expired. {_ASK_AGAIN}"
    vote = approval.votes[-1]
    who = {"operator": "An operator", "approver": f"The approver {_quoted(vote.name or vote.subject)}"}
    if state == "withdrawn":
        if vote.reason == RULE_CHANGED:
            return f"Nothing was done. {RULE_CHANGED} {_ASK_AGAIN}"
        ending = "This approval was withdrawn."
        if vote.by == "approver":
            ending = f"{who[vote.by]} took their approval back."
        return f"{ending} Only if the person still wants this, call again without approval_id."
    reason = f" They gave this reason: {_quoted(vote.reason)}." if vote.reason else ""
    return f"{who.get(vote.by, 'The person')} denied this.{reason} Do not ask again unless the person tells you to."


def _quoted(text: str | None) -> str:
    """So that a person's words cannot pass for the broker's."""
    return json.dumps(text, ensure_ascii=False)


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
