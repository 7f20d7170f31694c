"""The outside destination. It pays whatever it is sent, as often as it is sent, and now and then fails."""

import random
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

from benchmarks.soak.checker import Effect


class Bank:
    def __init__(self, failures: float) -> None:
        """That share of the payments get a 502, half of them after being paid."""
        self.secret, self.payments = secrets.token_hex(), list[Effect]()
        self._failures, self._ids = failures, set[str]()

    async def answer(self, request: Request) -> Response:
        return Response(status_code=await self._status(request))

    async def _status(self, request: Request) -> int:
        if request.headers.get("authorization") != f"Bearer {self.secret}":
            return 401
        if request.method == "GET":
            return 200 if request.url.path.removeprefix("/payments/") in self._ids else 404
        payment, luck = await request.json(), random.random()
        if luck >= self._failures / 2:
            self._ids.add(payment["id"])
            self.payments.append(Effect(payment["job"], payment["value"], time.time()))
        return 201 if luck >= self._failures else 502
