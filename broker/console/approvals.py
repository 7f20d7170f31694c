"""The API by which a person decides on an approval, and an assistant withdraws one."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from broker.console.wire import actor_of, json_response
from broker.core.rules import RuleSpec
from broker.gate.approvals import Decision
from broker.gate.checkpoint import Gate


def serve_approvals(gate: Gate) -> None:
    async def decide(decision: Decision, request: Request) -> Response:
        approval = await gate.approvals.decide(request.path_params["id"], decision, actor_of(request))
        return json_response({"id": approval.id, "state": approval.state})

    gate.own.add("POST", "/approvals/{id}/approve", partial(decide, "approved"), "person")
    gate.own.add("POST", "/approvals/{id}/deny", partial(decide, "denied"), "person")
    withdrawal = RuleSpec(public=True, repeatable=True)
    gate.own.add("POST", "/approvals/{id}/withdraw", partial(decide, "withdrawn"), "actor", rule=withdrawal)
