"""Liveness and readiness, for a load balancer. Neither needs a credential, or says more than yes or no."""

from starlette.requests import Request
from starlette.responses import Response

from broker.console.wire import json_response
from broker.gate.checkpoint import Gate
from broker.gate.own import STORE_DOWN
from broker.hosts.problem import Problem
from broker.store.readiness import Readiness


def serve_health(gate: Gate) -> None:
    readiness = Readiness(gate.database)

    async def live(request: Request) -> Response:
        return json_response({"live": True})

    async def ready(request: Request) -> Response:
        if not await readiness.is_ready():
            return Problem(STORE_DOWN)
        return json_response({"ready": True})

    gate.own.add("GET", "/live", live, "anyone")
    gate.own.add("GET", "/ready", ready, "anyone")
