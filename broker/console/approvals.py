"""The pages and the API by which a person reads and decides on an approval, and an assistant withdraws one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from broker.config.settings import Settings
from broker.console import contents
from broker.console.json_api import actor_of, json_response, timestamp
from broker.console.pages import Pages, wants_html
from broker.console.permissions import Permissions
from broker.console.wording import Wording
from broker.core.outcome import Refusal
from broker.core.rules import RuleSpec
from broker.gate.approvals import Approvals, Decision, is_showable
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.ledger.intent import Intent
from broker.gate.rulebook import Rulebook
from broker.store import approvals, operations
from broker.store.approvals import Approval
from broker.store.database import Database
from broker.store.sql import Tx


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
        return [
            BuiltInRoute("GET", "", self.home, "anyone"),
            self.pages.route("GET", "/", self.listing),
            self.pages.route("GET", "/approvals", self.listing),
            self.pages.route("GET", "/approvals/{id}", self.show),
            self.pages.route("POST", "/approvals/{id}/approve", partial(self.decide, "approved")),
            self.pages.route("POST", "/approvals/{id}/deny", partial(self.decide, "denied")),
            BuiltInRoute("POST", "/approvals/{id}/withdraw", withdraw, "actor", rule=withdraw_rule),
        ]

    async def home(self, request: Request) -> Response:
        return self.pages.redirect(request, "/")

    async def listing(self, request: Request) -> Response:
        actor = actor_of(request)
        now = self.clock()
        limit = max(self.settings.limits.pending_approvals, 100)

        def find(tx: Tx) -> tuple[list[Approval], bool]:
            """The person's live approvals, and whether an operation of theirs awaits a ruling."""
            live = partial(approvals.find, tx, limit=limit, live_at=now, subject=actor.subject, tenant=actor.tenant)
            unknown = operations.find(tx, limit=1, state="unknown", subject=actor.subject, tenant=actor.tenant)
            return [*live(state="pending"), *live(state="approved")], bool(unknown)

        found, unruled = await self.database.read(find)
        if not wants_html(request):
            return json_response({"items": [self._outline(each) for each in found]})
        rows = [(each, self.wording.action(each.route, each.tool), Intent.load(each.request)) for each in found]
        current = self.pages.path(request, "/approvals")
        return self.pages.render(request, "approvals.html", rows=rows, unruled=unruled, current=current)

    async def show(self, request: Request) -> Response:
        approval = await self.approvals.get(request.path_params["id"], actor_of(request))
        if approval is None:
            raise Refusal("not_found", "You have no such approval. Are you signed in as the person who asked?", 404)
        may_see = await self.permissions.may_see(request, approval)
        intent = Intent.load(approval.request)
        if not wants_html(request):
            fields = self._outline(approval) | {"withheld": not may_see}
            if may_see:
                fields |= _details(approval, intent)
            return json_response(fields)

        terms = None
        parts = None
        if may_see:
            terms = contents.terms_of(approval.terms)
            parts = contents.request_of(intent, approval.body, terms)
        rule = self.rulebook().rule_of(approval.route)
        return self.pages.render(
            request,
            "approval.html",
            approval=approval,
            state=approval.state_at(self.clock()),
            action=self.wording.action(approval.route, approval.tool),
            intent=intent,
            terms=terms,
            terms_are_the_object=bool(rule and rule.spec.approval and not rule.spec.approval.terms),
            approvable=may_see and is_showable(approval),
            parts=parts,
            operation=await self.database.lookup(partial(operations.get, value=approval.id, by="approval_id")),
        )

    async def decide(self, decision: Decision, request: Request) -> Response:
        approval = await self.approvals.decide(request.path_params["id"], decision, actor_of(request))
        if wants_html(request) and "authorization" not in request.headers:
            return self.pages.redirect(request, f"/approvals/{approval.id}")
        return json_response({"id": approval.id, "state": approval.state})

    def _outline(self, approval: Approval) -> dict[str, Any]:
        """What a person may always see of their approval, even when its details are withheld."""
        intent = Intent.load(approval.request)
        return {
            "id": approval.id,
            "state": approval.state_at(self.clock()),
            "title": self.wording.action(approval.route, approval.tool).title,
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
