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
        withdraw, anyones_own = partial(self.decide, "withdrawn"), RuleSpec(public=True, repeatable=True)
        return [
            BuiltInRoute("GET", "", self.home, "anyone"),
            self.pages.route("GET", "/", self.listing),
            self.pages.route("GET", "/approvals", self.listing),
            self.pages.route("GET", "/approvals/{id}", self.show),
            self.pages.route("POST", "/approvals/{id}/approve", partial(self.decide, "approved")),
            self.pages.route("POST", "/approvals/{id}/deny", partial(self.decide, "denied")),
            BuiltInRoute("POST", "/approvals/{id}/withdraw", withdraw, "actor", rule=anyones_own),
        ]

    async def home(self, request: Request) -> Response:
        return self.pages.redirect(request, "/")

    async def listing(self, request: Request) -> Response:
        actor, now, cap = actor_of(request), self.clock(), self.settings.limits.pending_approvals
        theirs = {"subject": actor.subject, "tenant": actor.tenant}

        def find(tx: Tx) -> tuple[list[Approval], bool]:
            standing = partial(approvals.find, tx, limit=max(cap, 100), live_at=now, **theirs)
            unknown = operations.find(tx, limit=1, state="unknown", **theirs)
            return [*standing(state="pending"), *standing(state="approved")], bool(unknown)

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
        seen, intent = await self.permissions.may_see(request, approval), Intent.load(approval.request)
        if not wants_html(request):
            told = self._outline(approval) | {"withheld": not seen}
            return json_response(told | _stored(approval, intent) if seen else told)
        terms = contents.terms_of(approval.terms) if seen else None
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
            approvable=seen and is_showable(approval),
            parts=contents.request_of(intent, approval.body, terms) if seen else None,
            operation=await self.database.lookup(partial(operations.get, value=approval.id, by="approval_id")),
        )

    async def decide(self, decision: Decision, request: Request) -> Response:
        approval = await self.approvals.decide(request.path_params["id"], decision, actor_of(request))
        if wants_html(request) and "authorization" not in request.headers:
            return self.pages.redirect(request, f"/approvals/{approval.id}")
        return json_response({"id": approval.id, "state": approval.state})

    def _outline(self, approval: Approval) -> dict[str, Any]:
        intent = Intent.load(approval.request)
        return {
            "id": approval.id,
            "state": approval.state_at(self.clock()),
            "title": self.wording.action(approval.route, approval.tool).title,
            **{name: getattr(approval, name) for name in ("client", "connection", "tool", "route", "decided_by")},
            **{name: getattr(intent, name) for name in ("host", "method", "path")},
            **{name: timestamp(getattr(approval, name)) for name in ("created_at", "expires_at", "decided_at")},
        }


def _stored(approval: Approval, intent: Intent) -> dict[str, Any]:
    return {
        **{name: getattr(intent, name) for name in ("params", "query", "headers", "content_type")},
        "other_headers": list(intent.undeclared_digests or ()),
        "body": None if approval.body is None else approval.body.decode(errors="backslashreplace"),
        "terms": approval.terms and json.loads(approval.terms),
    }
