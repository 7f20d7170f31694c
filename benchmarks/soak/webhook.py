"""The receiver of notifications. It keeps each one that it is sent, and now and then fails."""

import asyncio
import base64
import hmac
import random
import secrets
import time
from collections import defaultdict
from contextlib import suppress

import orjson
from starlette.requests import Request
from starlette.responses import Response

from benchmarks.soak.checker import Delivery

# An attempt that dies with its replica is made again after 30 seconds, and that one may fail too.
_PATIENCE = 100


class Webhook:
    def __init__(self, failures: float) -> None:
        """That share of the notifications get a 502."""
        self.deliveries = list[Delivery]()
        self._failures, self._key = failures, secrets.token_bytes(32)
        self._taken = defaultdict[str, asyncio.Event](asyncio.Event)

    @property
    def secret(self) -> str:
        return "whsec_" + base64.b64encode(self._key).decode()

    async def answer(self, request: Request) -> Response:
        body, headers = await request.body(), request.headers
        id, taken = headers["webhook-id"], random.random() >= self._failures
        digest = hmac.digest(self._key, f"{id}.{headers['webhook-timestamp']}.".encode() + body, "sha256")
        is_signed = headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
        requester = orjson.loads(body)["data"]["requester"]["subject"]
        self.deliveries.append(Delivery(id, time.time(), taken, is_signed, requester, body.decode()))
        if not taken:
            return Response(status_code=502)
        self._taken[id].set()
        return Response()

    async def wait_for(self, approval_id: str) -> None:
        """Gives up in the end, and leaves it to the checker to say that the notification never came."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._taken[approval_id].wait(), _PATIENCE)
