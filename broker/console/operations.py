"""The pages and the API that report on an operation, and take a person's ruling on one."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from broker.console import contents
from broker.console.pages import Pages, wants_html
from broker.console.permissions import may_see, subrequests_of
from broker.console.wire import PAGE_SIZE, actor_of, cursor_of, json_response, read_json, timestamp
from broker.console.wording import action_of
from broker.core.model import Model
from broker.core.outcome import BadArguments
from broker.core.rules import RuleSpec
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.records import outcome_of, stored_reply
from broker.gate.pipeline import Gate
from broker.product.forwarded import ForwardedContext
from broker.store import operations


class Ruling(Model):
    happened: bool


def serve_operations(gate: Gate, pages: Pages) -> None:
    desk = _Desk(gate, pages)
    pages.link("Rulings", "/operations")
    pages.page("GET", "/operations", desk.listing)
    pages.page("GET", "/operations/{operation_id}/records", desk.records)
    pages.page("POST", "/operations/{operation_id}/ruling", desk.rule)
    gate.builtin.add("GET", "/operations/{operation_id}", desk.report, "actor", rule=RuleSpec(public=True))


@dataclass(frozen=True)
class _Desk:
    gate: Gate
    pages: Pages

    async def report(self, request: Request) -> Response:
        gate, actor = self.gate, actor_of(request)
        operation = await gate.operations.get(request.path_params["operation_id"], actor)
        forwarded = ForwardedContext.of(request.scope, gate.settings.identity.credentials)
        answer = await gate.operations.report(operation, gate.subrequests(forwarded, actor))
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
        found = await self.gate.database.read(
            lambda tx: operations.find(tx, limit=PAGE_SIZE + 1, before=before, **theirs)
        )
        rows = [(each, action_of(self.gate, each.route, each.tool), Intent.load(each.request)) for each in found]
        older = len(found) > PAGE_SIZE and found[PAGE_SIZE - 1].id
        return self.pages.render(request, "operations.html", rows=rows[:PAGE_SIZE], older=older)

    async def records(self, request: Request) -> Response:
        gate = self.gate
        operation = await gate.operations.get(request.path_params["operation_id"], actor_of(request))
        operation = await gate.operations.prove(operation, subrequests_of(gate, request))
        seen, intent = await may_see(gate, request, operation), Intent.load(operation.request)
        reply = stored_reply(operation)
        return self.pages.render(
            request,
            "operation.html",
            operation=operation,
            outcome=outcome_of(operation),
            action=action_of(gate, operation.route, operation.tool),
            intent=intent,
            parts=contents.request_of(intent, operation.body) if seen else None,
            answered=reply and reply.status,
            answer=contents.read(reply.body, reply.media_type) if seen and reply and reply.body else None,
        )

    async def rule(self, request: Request) -> Response:
        by_form = wants_html(request) and "json" not in request.headers.get("content-type", "")
        happened = await self._ticked(request) if by_form else (await read_json(request, Ruling)).happened
        operation = await self.gate.operations.rule(request.path_params["operation_id"], happened, actor_of(request))
        if by_form:
            return self.pages.redirect(request, f"/operations/{operation.id}/records")
        return json_response(outcome_of(operation).fields())

    async def _ticked(self, request: Request) -> bool:
        if (said := (await self.pages.form(request)).getlist("happened")) not in (["true"], ["false"]):
            raise BadArguments("Say whether it happened: `happened` must be true or false.")
        return said == ["true"]
