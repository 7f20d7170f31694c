"""Liveness and readiness, for a load balancer. Neither needs a credential, or says more than yes or no."""

from starlette.requests import Request
from starlette.responses import Response

from broker.console.wire import json_response
from broker.gate.checkpoint import Gate


def serve_health(gate: Gate) -> None:
    async def live(request: Request) -> Response:
        return json_response({"live": True})

    async def ready(request: Request) -> Response:
        await gate.database.ping()
        return json_response({"ready": True})

    gate.own.add("GET", "/live", live, "anyone")
    gate.own.add("GET", "/ready", ready, "anyone")
