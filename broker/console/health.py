"""The liveness and readiness probes, for a load balancer."""

from starlette.requests import Request
from starlette.responses import Response

from broker.console.json_api import json_response
from broker.core.problem import Problem
from broker.gate.builtin_routes import STORE_DOWN, BuiltInRoute
from broker.store.database import Database
from broker.store.readiness import Readiness


def health_routes(database: Database) -> list[BuiltInRoute]:
    readiness = Readiness(database)

    async def live(request: Request) -> Response:
        return json_response({"live": True})

    async def ready(request: Request) -> Response:
        if not await readiness.is_ready():
            return Problem(STORE_DOWN)
        return json_response({"ready": True})

    return [BuiltInRoute("GET", "/live", live, "anyone"), BuiltInRoute("GET", "/ready", ready, "anyone")]
