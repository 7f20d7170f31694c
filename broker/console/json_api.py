"""Reads the requests of the broker's built-in API, and writes its JSON responses."""

from datetime import UTC, datetime
from typing import Any, TypeVar

import pydantic_core
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from broker.config.files import explain
from broker.core.actor import Actor
from broker.core.context import current_actor
from broker.core.ids import is_id
from broker.core.outcome import BadArguments
from broker.core.sizes import read_body

M = TypeVar("M", bound=BaseModel)
BODY_BYTES = 64 * 2**10
PAGE_SIZE = 50


def actor_of(request: Request) -> Actor:
    actor = current_actor(request)
    assert actor, "the gate lets nobody unknown reach this route"
    return actor


def cursor_of(request: Request) -> str | None:
    """The id of the last item on the previous page, in a list that is newest first."""
    before = request.query_params.get("before")
    if before and not is_id(before):
        raise BadArguments("`before` must be the id of the last item on the page before.")
    return before


async def read_json(request: Request, model: type[M]) -> M:
    body = await read_body(request.scope["headers"], request.receive, BODY_BYTES)
    try:
        sent = pydantic_core.from_json(body or b"{}", allow_inf_nan=False)
    except ValueError:
        raise BadArguments("The body is not JSON.") from None
    return checked(sent, model)


def checked(sent: object, model: type[M]) -> M:
    try:
        return model.model_validate(sent)
    except ValidationError as invalid:
        raise BadArguments(explain(invalid)[1]) from None


def json_response(value: Any, status: int = 200) -> Response:
    return Response(pydantic_core.to_json(value), status, {"cache-control": "no-store"}, "application/json")


def timestamp(at: float | None) -> str | None:
    if at is None:
        return None
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
