"""The pages and the API that report on an operation, and take a person's ruling on one."""

from dataclasses import dataclass
from functools import partial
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
        fields: dict[str, Any] = {
            **answer.outcome.fields(),
            "detail": answer.outcome.detail,
            "route": operation.route,
            "started_at": timestamp(operation.created_at),
        }
        if answer.reply:
            try:
                fields["response"] = answer.reply.json()
            except ValueError:
                fields["response"] = answer.reply.body.decode(errors="replace")
        return json_response(fields)

    async def listing(self, request: Request) -> Response:
        actor = actor_of(request)
        find = partial(
            operations.find,
            limit=PAGE_SIZE + 1,
            before=cursor_of(request),
            state="unknown",
            subject=actor.subject,
            tenant=actor.tenant,
        )
        found = await self.database.read(find)
        rows = [(each, self.wording.action(each.route, each.tool), Intent.load(each.request)) for each in found]
        older = found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
        return self.pages.render(request, "operations.html", rows=rows[:PAGE_SIZE], older=older)

    async def records(self, request: Request) -> Response:
        operation = await self.operations.get(request.path_params["operation_id"], actor_of(request))
        operation = await self.operations.prove(operation, self.permissions.as_person(request))
        intent = Intent.load(operation.request)
        reply = stored_reply(operation)
        parts = None
        answer = None
        if await self.permissions.may_see(request, operation):
            parts = contents.request_of(intent, operation.body)
            if reply and reply.body:
                answer = contents.read(reply.body, reply.media_type)
        return self.pages.render(
            request,
            "operation.html",
            operation=operation,
            outcome=outcome_of(operation),
            action=self.wording.action(operation.route, operation.tool),
            intent=intent,
            parts=parts,
            answered=reply.status if reply else None,
            answer=answer,
        )

    async def rule(self, request: Request) -> Response:
        by_form = wants_html(request) and "json" not in request.headers.get("content-type", "")
        if by_form:
            happened = await self._ruling_in_form(request)
        else:
            happened = (await read_json(request, Ruling)).happened
        operation = await self.operations.rule(request.path_params["operation_id"], happened, actor_of(request))
        if by_form:
            return self.pages.redirect(request, f"/operations/{operation.id}/records")
        return json_response(outcome_of(operation).fields())

    async def _ruling_in_form(self, request: Request) -> bool:
        form = await self.pages.form(request)
        said = form.getlist("happened")
        if said not in (["true"], ["false"]):
            raise BadArguments("Say whether it happened: `happened` must be true or false.")
        return said == ["true"]
