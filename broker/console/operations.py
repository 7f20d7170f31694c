"""The pages and the API that report on an operation, and take a person's ruling on one."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from broker.config.tools import CuratedTool, ToolSpec
from broker.console import contents
from broker.console.json_api import PAGE_SIZE, actor_of, cursor_of, json_response, read_json, timestamp
from broker.console.pages import Pages, wants_html
from broker.console.permissions import Permissions
from broker.console.wording import Wording
from broker.core.model import Model
from broker.core.outcome import BadArguments
from broker.core.rules import RuleSpec
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.operations import Operations
from broker.gate.ledger.records import outcome_of, stored_reply
from broker.openapi import declared
from broker.store import operations
from broker.store.database import Database
from broker.tools.registry import RouteTool


class Ruling(Model):
    happened: bool


@dataclass(frozen=True)
class OperationViews:
    database: Database
    operations: Operations
    pages: Pages
    permissions: Permissions
    wording: Wording

    def routes(self) -> list[BuiltInRoute]:
        return [
            self.pages.route("GET", "/operations", self.listing),
            self.pages.route("GET", "/operations/{operation_id}/records", self.records),
            self.pages.route("POST", "/operations/{operation_id}/ruling", self.rule),
            BuiltInRoute("GET", "/operations/{operation_id}", self.report, "actor", rule=RuleSpec(public=True)),
        ]

    def tool(self, prefix: str) -> RouteTool:
        pattern = f"{prefix}/operations/{{operation_id}}"
        about = "Find out what became of an earlier write, such as one whose outcome was unknown. It repeats nothing."
        tool = CuratedTool("get_operation", ToolSpec(route=f"GET {pattern}", description=about), "built in")
        return RouteTool(tool, declared("GET", pattern, {"operation_id": {"type": "string"}}))

    async def report(self, request: Request) -> Response:
        operation = await self.operations.get(request.path_params["operation_id"], actor_of(request))
        answer = await self.operations.report(operation, self.permissions.as_caller(request))
        told: dict[str, Any] = {**answer.outcome.fields(), "detail": answer.outcome.detail}
        told |= {"route": operation.route, "started_at": timestamp(operation.created_at)}
        if answer.reply:
            told["response"] = answer.reply.body.decode(errors="replace")
            with suppress(ValueError):
                told["response"] = answer.reply.json()
        return json_response(told)

    async def listing(self, request: Request) -> Response:
        actor, before = actor_of(request), cursor_of(request)
        theirs = {"state": "unknown", "subject": actor.subject, "tenant": actor.tenant}
        found = await self.database.read(lambda tx: operations.find(tx, limit=PAGE_SIZE + 1, before=before, **theirs))
        rows = [(each, self.wording.action(each.route, each.tool), Intent.load(each.request)) for each in found]
        older = len(found) > PAGE_SIZE and found[PAGE_SIZE - 1].id
        return self.pages.render(request, "operations.html", rows=rows[:PAGE_SIZE], older=older)

    async def records(self, request: Request) -> Response:
        operation = await self.operations.get(request.path_params["operation_id"], actor_of(request))
        operation = await self.operations.prove(operation, self.permissions.as_person(request))
        seen, intent = await self.permissions.may_see(request, operation), Intent.load(operation.request)
        reply = stored_reply(operation)
        return self.pages.render(
            request,
            "operation.html",
            operation=operation,
            outcome=outcome_of(operation),
            action=self.wording.action(operation.route, operation.tool),
            intent=intent,
            parts=contents.request_of(intent, operation.body) if seen else None,
            answered=reply and reply.status,
            answer=contents.read(reply.body, reply.media_type) if seen and reply and reply.body else None,
        )

    async def rule(self, request: Request) -> Response:
        by_form = wants_html(request) and "json" not in request.headers.get("content-type", "")
        happened = await self._ticked(request) if by_form else (await read_json(request, Ruling)).happened
        operation = await self.operations.rule(request.path_params["operation_id"], happened, actor_of(request))
        if by_form:
            return self.pages.redirect(request, f"/operations/{operation.id}/records")
        return json_response(outcome_of(operation).fields())

    async def _ticked(self, request: Request) -> bool:
        if (said := (await self.pages.form(request)).getlist("happened")) not in (["true"], ["false"]):
            raise BadArguments("Say whether it happened: `happened` must be true or false.")
        return said == ["true"]
