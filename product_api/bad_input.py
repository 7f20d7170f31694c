"""Answers to requests that are too large or malformed."""

import json

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 8 * 1024 * 1024


def limit_body(app: ASGIApp) -> ASGIApp:
    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY:
                raise HTTPException(413, "A request holds at most 8 MiB.")
            return message

        await app(scope, counted, send)

    return limited


async def explain_invalid(_request: Request, error: RequestValidationError) -> Response:
    """Lists the faults without the input, which may be a password, megabytes long or impossible to encode."""
    faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()[:20]]
    return Response(json.dumps({"detail": faults}), 422, media_type="application/json")
