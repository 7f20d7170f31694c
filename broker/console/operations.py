"""The API that reports on an operation, and takes a person's ruling on one."""

from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from broker.console.wire import actor_of, json_response, read_json, timestamp
from broker.core.model import Model
from broker.core.rules import RuleSpec
from broker.dispatch.caller import Caller
from broker.gate.checkpoint import Gate
from broker.gate.operations import outcome_of


class Ruling(Model):
    happened: bool


def serve_operations(gate: Gate) -> None:
    async def report(request: Request) -> Response:
        actor = actor_of(request)
        operation = await gate.operations.get(request.path_params["operation_id"], actor)
        caller = Caller.of(request.scope, gate.settings.identity.credentials)
        answer = await gate.operations.report(operation, gate.inquiry(caller, actor))
        told: dict[str, Any] = {**answer.outcome.fields(), "detail": answer.outcome.detail}
        told |= {"route": operation.route, "started_at": timestamp(operation.created_at)}
        if answer.reply:
            told["response"] = answer.reply.body.decode(errors="replace")
            with suppress(ValueError):
                told["response"] = answer.reply.json()
        return json_response(told)

    async def rule(request: Request) -> Response:
        ruling = await read_json(request, Ruling)
        operation = await gate.operations.rule(request.path_params["operation_id"], ruling.happened, actor_of(request))
        return json_response(outcome_of(operation).fields())

    gate.own.add("GET", "/operations/{operation_id}", report, "actor", rule=RuleSpec(public=True))
    gate.own.add("POST", "/operations/{operation_id}/ruling", rule, "person")
