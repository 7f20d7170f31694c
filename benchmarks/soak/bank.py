"""The outside destination. It pays whatever it is sent, as often as it is sent, and now and then fails."""

import asyncio
import random
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from benchmarks.soak.checker import Effect


class Bank:
    def __init__(self, failures: float) -> None:
        """That share of the payments get a 502, half of them after being paid."""
        self.secret, self.payments = secrets.token_hex(), list[Effect]()
        self._failures, self._ids = failures, set[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await Response(status_code=await self._answer(Request(scope, receive)))(scope, receive, send)

    async def _answer(self, request: Request) -> int:
        if request.headers.get("authorization") != f"Bearer {self.secret}":
            return 401
        if request.method == "GET":
            return 200 if request.url.path.removeprefix("/payments/") in self._ids else 404
        payment, luck = await request.json(), random.random()
        if luck >= self._failures / 2:
            self._ids.add(payment["id"])
            self.payments.append(Effect(payment["job"], payment["value"], time.time()))
        return 201 if luck >= self._failures else 502

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        sock = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(self, lifespan="off", log_level="critical", interface="asgi3"))
        # `serve` would take the signals that stop the run.
        task = asyncio.create_task(server._serve([sock]))
        try:
            yield f"http://127.0.0.1:{sock.getsockname()[1]}"
        finally:
            server.should_exit = True
            await task
