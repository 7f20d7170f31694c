"""The pages and the API that report on an operation, and take a person's ruling on one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from broker.config.tools import CuratedTool, ToolSpec
from broker.console import contents
from broker.console.json_api import PAGE_SIZE, actor_of, cursor_of, json_response, read_json, timestamp
from broker.console.lines import links_of, readable_line, readable_lines
from broker.console.pages import Pages, wants_html
from broker.console.permissions import Permissions, open_to_token_holders
from broker.console.reasons import reason_of
from broker.console.records import records_by_id
from broker.console.wording import Wording
from broker.core.model import Model
from broker.core.outcome import BadArguments
from broker.core.rules import RuleSpec
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.operations import Operations
from broker.gate.ledger.records import outcome_of, stored_reply
from broker.openapi import declared
from broker.store import approvals, operations
from broker.store.approvals import Approval
from broker.store.database import Database
from broker.store.operations import Operation
from broker.tools.registry import RouteTool
from broker.tools.tasks.records import Handle
from broker.tools.tasks.results import TaskResults


class Ruling(Model):
    happened: bool


@dataclass(frozen=True)
class OperationViews:
    database: Database
    operations: Operations
    task_results: TaskResults
    pages: Pages
    permissions: Permissions
    wording: Wording

    def routes(self) -> list[BuiltInRoute]:
        pages = [
            self.pages.route("GET", "/operations", self.listing),
            self.pages.route("GET", "/operations/{operation_id}/records", self.records),
            self.pages.route("GET", "/operations/{operation_id}/ruling", self.confirm),
            self.pages.route(
                "POST", "/operations/{operation_id}/ruling", self.rule, sent_from="/operations/{operation_id}/records"
            ),
        ]
        return [
            *map(open_to_token_holders, pages),
            BuiltInRoute("GET", "/operations/{operation_id}", self.report, "actor", rule=RuleSpec(public=True)),
        ]

    def tool(self, prefix: str) -> RouteTool:
        pattern = f"{prefix}/operations/{{operation_id}}"
        about = (
            "Wait for a call that is still running and get its result, or find out what became of an earlier "
            "write, such as one whose outcome was unknown. It repeats nothing."
        )
        tool = CuratedTool("get_operation", ToolSpec(route=f"GET {pattern}", description=about), "built in")
        return RouteTool(tool, declared("GET", pattern, {"operation_id": {"type": "string"}}))

    async def report(self, request: Request) -> Response:
        handle, actor = Handle.of(request.path_params["operation_id"]), actor_of(request)
        if wants_html(request) and not actor.delegated and "authorization" not in request.headers:
            operation = await self.operations.get(handle.id, actor)
            return self.pages.redirect(request, f"/operations/{operation.id}/records")
        found = await self.task_results.find(handle, actor, self.permissions.as_caller(request))
        answer = found.answer
        fields: dict[str, Any] = {
            **answer.outcome.fields(),
            "detail": answer.outcome.detail,
            "route": found.route,
            "started_at": timestamp(found.started_at),
        }
        if found.progress and answer.outcome.status == "running":
            fields["progress"] = found.progress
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
        seen = [each for each in found[:PAGE_SIZE] if actor.sees(each.connection)]
        approval_ids = [each.approval_id for each in seen if each.approval_id]
        approved = await self.database.read(partial(records_by_id, approval_ids=approval_ids)) if approval_ids else {}
        lines = await readable_lines(request, self.permissions, [approved.get(each.approval_id, each) for each in seen])
        rows = [
            (each, self.wording.action(each.route, each.tool), Intent.load(each.request), line)
            for each, line in zip(seen, lines, strict=True)
        ]
        older = found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
        unseen = len(found[:PAGE_SIZE]) - len(rows)
        return self.pages.render(request, "operations.html", rows=rows, older=older, unseen=unseen)

    async def records(self, request: Request) -> Response:
        operation = await self.operations.get(request.path_params["operation_id"], actor_of(request))
        operation = await self.operations.prove(operation, self.permissions.as_person(request))
        intent = Intent.load(operation.request)
        reply = stored_reply(operation)
        approval = await self._approval_of(operation)
        may_see = await self.permissions.may_see(request, operation)
        parts = answer = terms = None
        term_links, clues = {}, []
        if may_see:
            parts = contents.request_of(intent, operation.body)
            if operation.state == "unknown":
                clues = [clue for guide in self.operations.guides for clue in await guide(operation)]
            if operation.state == "unknown" and approval:
                rule = self.permissions.as_person(request).rulebook.rule_of(operation.route)
                terms, term_links = (
                    contents.terms_of(approval.terms),
                    links_of(approval, rule, self.pages.root(request)),
                )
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
            line=await readable_line(request, self.permissions, approval or operation, may_see=may_see),
            reason=reason_of(operation, may_see=may_see),
            current=self.pages.path(request, "/operations" if operation.state == "unknown" else "/activity"),
            clues=clues,
            terms=terms,
            term_links=term_links,
        )

    async def confirm(self, request: Request) -> Response:
        """A ruling is final, so a person is told what follows from it first."""
        operation = await self.operations.get(request.path_params["operation_id"], actor_of(request))
        if operation.state != "unknown":
            return self.pages.redirect(request, f"/operations/{operation.id}/records")
        return self.pages.render(
            request,
            "ruling.html",
            operation=operation,
            happened=_happened(request.query_params.getlist("happened")),
            action=self.wording.action(operation.route, operation.tool),
            line=await readable_line(request, self.permissions, await self._approval_of(operation) or operation),
        )

    async def rule(self, request: Request) -> Response:
        by_form = wants_html(request) and "json" not in request.headers.get("content-type", "")
        if by_form:
            happened = _happened((await self.pages.form(request)).getlist("happened"))
        else:
            happened = (await read_json(request, Ruling)).happened
        operation = await self.operations.rule(request.path_params["operation_id"], happened, actor_of(request))
        if by_form:
            return self.pages.redirect(request, f"/operations/{operation.id}/records")
        return json_response(outcome_of(operation).fields())

    async def _approval_of(self, operation: Operation) -> Approval | None:
        if operation.approval_id is None:
            return None
        return await self.database.lookup(partial(approvals.get, id=operation.approval_id))


def _happened(said: Sequence[object]) -> bool:
    if said not in (["true"], ["false"]):
        raise BadArguments("Say whether it happened: `happened` must be true or false.")
    return said == ["true"]
