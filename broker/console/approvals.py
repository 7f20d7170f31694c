"""The pages and the API by which a person reads and decides on an approval, and an assistant withdraws one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from broker.config.settings import Settings
from broker.console import contents
from broker.console.json_api import actor_of, json_response, timestamp
from broker.console.lines import line_of, links_of, readable_line, readable_lines
from broker.console.pages import Pages, wants_html
from broker.console.permissions import Permissions, open_to_token_holders
from broker.console.prospects import Obstacle, Twin, changed_terms, stored_obstacles, twin_of
from broker.console.reasons import reason_of
from broker.console.suspended import suspensions_over
from broker.console.wording import Wording
from broker.core.accept import is_json
from broker.core.outcome import BadArguments, Refusal
from broker.core.reply import media_of
from broker.core.rules import RuleSpec
from broker.gate.approvals import Approvals, Decision, is_showable
from broker.gate.approvers import REASON_CHARACTERS, approvers_of, awaiting, has_voted, is_approver
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.ledger.intent import Intent
from broker.gate.rulebook import Rulebook
from broker.store import approvals, operations, people
from broker.store.approvals import Approval
from broker.store.database import Database
from broker.store.operations import Operation
from broker.store.sql import Tx

_OPEN = ("pending", "approved")
_NOT_YOURS = (
    "There is no such approval for you. Are you signed in as the person who asked, or as someone who may decide on it? "
    "If you signed in with a token, it must be the one with which this client was connected."
)


class Denial(BaseModel):
    """Other fields, such as a page's CSRF token, are ignored. They must not keep a person from saying no."""

    reason: str = ""


class Sight(NamedTuple):
    """What one visitor gets of an approval. With `whole`, that is its terms and its request."""

    is_own: bool
    whole: bool
    may_decide: bool
    line: str | None


@dataclass(frozen=True)
class ApprovalViews:
    settings: Settings
    database: Database
    approvals: Approvals
    rulebook: Callable[[], Rulebook]
    pages: Pages
    permissions: Permissions
    wording: Wording
    clock: Callable[[], float]

    def routes(self) -> list[BuiltInRoute]:
        withdraw = partial(self.decide, "withdrawn")
        # An assistant needs no ability to withdraw its own approval.
        withdraw_rule = RuleSpec(public=True, repeatable=True)
        form = partial(self.pages.route, "POST", sent_from="/approvals/{id}")
        pages = [
            self.pages.route("GET", "/", self.listing),
            self.pages.route("GET", "/approvals", self.listing),
            self.pages.route("GET", "/approvals/{id}", self.show),
            form("/approvals/{id}/approve", partial(self.decide, "approved")),
            form("/approvals/{id}/deny", partial(self.decide, "denied")),
            form("/approvals/{id}/take-back", withdraw),
        ]
        return [
            *map(open_to_token_holders, pages),
            BuiltInRoute("GET", "", self.home, "anyone"),
            BuiltInRoute("POST", "/approvals/{id}/withdraw", withdraw, "actor", rule=withdraw_rule),
        ]

    async def home(self, request: Request) -> Response:
        return self.pages.redirect(request, "/")

    async def listing(self, request: Request) -> Response:
        actor, rulebook, now = actor_of(request), self.rulebook(), self.clock()
        limit = max(self.settings.limits.pending_approvals, 100)

        def find(tx: Tx) -> tuple[list[Approval], list[Approval], bool]:
            """The person's live approvals, other people's, and whether an operation of theirs awaits a ruling."""
            live = partial(approvals.find, tx, limit=limit, live_at=now, subject=actor.subject, tenant=actor.tenant)
            unknown = operations.find(tx, limit=1, state="unknown", subject=actor.subject, tenant=actor.tenant)
            own = [each for each in (*live(state="pending"), *live(state="approved")) if actor.sees(each.connection)]
            return own, approvals.for_others(tx, actor.tenant, now), bool(unknown)

        own, candidates, unruled = await self.database.read(find)
        others = (await awaiting(actor, candidates, self.permissions.as_person(request)))[:limit]
        if others:
            others = await self.database.read(partial(_with_names, found=others, tenant=actor.tenant))
        found = [(each, line_of(each, rulebook.rule_of(each.route)) or None) for each in others]
        found += zip(own, await readable_lines(request, self.permissions, own), strict=True)
        if not wants_html(request):
            return json_response({"items": [self._outline(each, line) for each, line in found]})

        obstacles, suspensions = await self.database.read(
            lambda tx: (stored_obstacles(tx, [*others, *own], rulebook, now), suspensions_over(tx, actor))
        )
        rows = [
            (each, self.wording.action(each.route, each.tool), Intent.load(each.request), line, obstacle)
            for (each, line), obstacle in zip(found, obstacles, strict=True)
        ]
        return self.pages.render(
            request,
            "approvals.html",
            for_others=rows[: len(others)],
            own=rows[len(others) :],
            unruled=unruled,
            suspensions=suspensions,
            current=self.pages.path(request, "/approvals"),
        )

    async def show(self, request: Request, status: int = 200, **refused_form: Any) -> Response:
        """`refused_form` has the `errors` and what was `typed`, if the page is shown again for them."""
        approval = await self.approvals.get(request.path_params["id"], None)
        if approval is None or not actor_of(request).sees(approval.connection):
            raise Refusal("not_found", _NOT_YOURS, 404)
        approval = await self.database.lookup(partial(approvals.with_name, approval=approval))
        sight, intent = await self._sight(request, approval), Intent.load(approval.request)
        obstacle, twin = await self._prospects(request, approval, sight)
        can_approve = self._can_approve(request, approval, sight) and not (obstacle and obstacle.is_final)
        may_open_twin = twin is not None and sight.is_own and actor_of(request).sees(twin.connection)
        if not wants_html(request):
            fields = self._outline(approval, sight.line) | {
                "withheld": not sight.whole,
                "can_approve": can_approve,
                "obstacle": obstacle and {"code": obstacle.code, "detail": obstacle.words},
                "twin": twin and {"id": twin.id if may_open_twin else None, "state": twin.state},
            }
            return json_response(fields | _details(approval, intent) if sight.whole else fields)

        terms = contents.terms_of(approval.terms) if sight.whole else None
        rule = self.rulebook().rule_of(approval.route)
        operation = await self.database.lookup(partial(_attempt_under, approval=approval))
        return self.pages.render(
            request,
            "approval.html",
            status,
            approval=approval,
            state=approval.state_at(self.clock()),
            action=self.wording.action(approval.route, approval.tool),
            intent=intent,
            sight=sight,
            approvers=approvers_of(approval),
            terms=terms,
            term_links=links_of(approval, rule, self.pages.root(request)) if sight.whole else {},
            terms_are_the_object=bool(rule and rule.spec.approval and not rule.spec.approval.terms),
            parts=contents.request_of(intent, approval.body, terms) if sight.whole else None,
            can_approve=can_approve,
            obstacle=obstacle,
            twin=twin,
            may_open_twin=may_open_twin,
            operation=operation,
            reason=reason_of(operation, may_see=sight.whole) if operation and sight.is_own else None,
            reason_characters=REASON_CHARACTERS,
            **refused_form,
        )

    async def decide(self, decision: Decision, request: Request) -> Response:
        reason, media = "", media_of(request.headers.get("content-type", ""))
        if decision == "denied" and (is_json(media) or media == "application/x-www-form-urlencoded"):
            reason = (await self.pages.sent(request, Denial)).reason
        actor, as_person = actor_of(request), self.permissions.as_person(request)
        id = request.path_params["id"]
        try:
            approval = await self.approvals.decide(id, decision, actor, reason=reason, as_person=as_person)
        except BadArguments as bad:
            if not wants_html(request):
                raise
            return await self.show(request, 400, errors={"reason": bad.outcome.detail}, typed={"reason": reason})
        if wants_html(request) and "authorization" not in request.headers:
            return self.pages.redirect(request, f"/approvals/{approval.id}")
        return json_response({"id": approval.id, "state": approval.state})

    async def _sight(self, request: Request, approval: Approval) -> Sight:
        """An approver is shown the whole request only while there is something to decide. Raises Refusal."""
        actor = actor_of(request)
        if actor.key == (approval.tenant, approval.subject):
            whole = await self.permissions.may_see(request, approval)
            line = await readable_line(request, self.permissions, approval, may_see=whole)
            return Sight(True, whole, actor.decides_for(approval.connection), line)

        may_decide = await is_approver(actor, approval, self.permissions.as_person(request))
        has_decided = has_voted(actor, approval)
        if not may_decide and not has_decided:
            raise Refusal("not_found", _NOT_YOURS, 404)
        whole = may_decide and approval.state_at(self.clock()) in _OPEN
        line = await readable_line(request, self.permissions, approval, may_see=whole or (may_decide and has_decided))
        return Sight(False, whole, may_decide, line)

    async def _prospects(
        self, request: Request, approval: Approval, sight: Sight
    ) -> tuple[Obstacle | None, Twin | None]:
        rulebook, now = self.rulebook(), self.clock()
        if approval.state_at(now) not in _OPEN:
            return None, None
        [obstacle], twin = await self.database.read(
            lambda tx: (stored_obstacles(tx, [approval], rulebook, now), twin_of(tx, approval, now))
        )
        # Terms are read as the requester, whose credential is at hand only when they are the visitor.
        if obstacle is None and sight.is_own:
            obstacle = await changed_terms(approval, self.permissions.as_person(request))
        return obstacle, twin if sight.is_own or sight.whole else None

    def _can_approve(self, request: Request, approval: Approval, sight: Sight) -> bool:
        if approval.state_at(self.clock()) != "pending" or not (sight.may_decide and sight.whole):
            return False
        if sight.is_own and approval.approvers:
            return False
        return is_showable(approval) and actor_of(request).subject not in approval.approved_by

    def _outline(self, approval: Approval, line: str | None) -> dict[str, Any]:
        """What a visitor may see of an approval even when its details are withheld."""
        intent = Intent.load(approval.request)
        return {
            "id": approval.id,
            "state": approval.state_at(self.clock()),
            "title": self.wording.action(approval.route, approval.tool).title,
            "summary": line,
            "requester": {"subject": approval.subject, "name": approval.requester_name},
            "by": json.loads(approval.approvers or "null"),
            "count": approval.needed,
            "decisions": [vote._asdict() | {"at": timestamp(vote.at)} for vote in approval.votes],
            "client": approval.client,
            "connection": approval.connection,
            "tool": approval.tool,
            "route": approval.route,
            "decided_by": approval.decided_by,
            "host": intent.host,
            "method": intent.method,
            "path": intent.path,
            "created_at": timestamp(approval.created_at),
            "expires_at": timestamp(approval.expires_at),
            "decided_at": timestamp(approval.decided_at),
        }


def _with_names(tx: Tx, found: list[Approval], tenant: str) -> list[Approval]:
    """Does as `approvals.with_name`, for many of one tenant."""
    names = people.names_of(tx, tenant, {each.subject for each in found if not each.requester_name})
    return [each._replace(requester_name=each.requester_name or names[each.subject]) for each in found]


def _attempt_under(tx: Tx, approval: Approval) -> Operation | None:
    """The operation that spent the approval, or else the last one that did nothing and gave it back."""
    if approval.state == "consumed":
        return operations.get(tx, approval.id, by="approval_id")
    approved_at = [vote.at for vote in approval.votes if vote.decision == "approved"]
    released = operations.last_released(tx, approval.fingerprint, max(approved_at)) if approved_at else None
    ended_at = approval.expires_at if approval.state in _OPEN else approval.decided_at or 0
    if released and released.connection == approval.connection and released.created_at < ended_at:
        return released
    return None


def _details(approval: Approval, intent: Intent) -> dict[str, Any]:
    return {
        "params": intent.params,
        "query": intent.query,
        "headers": intent.headers,
        "content_type": intent.content_type,
        "other_headers": list(intent.undeclared_digests or ()),
        "body": None if approval.body is None else approval.body.decode(errors="backslashreplace"),
        "terms": json.loads(approval.terms) if approval.terms else None,
    }
