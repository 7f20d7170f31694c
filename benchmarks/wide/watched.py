"""Lets the benchmark say when a broker does its chores, and watch its event loop."""

import asyncio
import gc
import time
from typing import Any

from starlette.responses import JSONResponse

_PUT_OFF_SECONDS = 1


class Watched:
    """An app with these paths in front of it. Unless it is a broker, it has no chores.

    `/chores/N` runs those that repeat every N seconds, and which then no longer run by themselves. `/chores/put-off`
    runs the frequent ones, which still do. `/watch` starts the watch, and `/held` ends it and gives the most CPU
    seconds that the process spent between two turns of the loop.
    """

    def __init__(self, app: Any) -> None:
        self._app = app
        self._held = 0.0
        jobs = app.services.background._periodic_jobs if hasattr(app, "services") else []
        self._rare = [(seconds, job) for seconds, job in jobs if seconds > _PUT_OFF_SECONDS]
        jobs[:] = self._frequent = [(seconds, job) for seconds, job in jobs if seconds <= _PUT_OFF_SECONDS]
        # `broker serve` does this too. Without it, a full collection also visits all that was imported.
        gc.freeze()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        answer: object = "done"
        match scope.get("path", "").split("/")[1:]:
            case ["chores", "put-off"]:
                for _, job in self._frequent:
                    await job()
            case ["chores", period]:
                due = [job for seconds, job in self._rare if seconds == int(period)]
                assert due, f"no chore repeats every {period} seconds"
                for job in due:
                    await job()
            case ["watch"]:
                self._held = 0.0
                self._watch = asyncio.create_task(self._watching())
            case ["held"]:
                # So that the watch sees the turn that has just ended.
                await asyncio.sleep(0.01)
                self._watch.cancel()
                answer = self._held
            case _:
                return await self._app(scope, receive, send)
        return await JSONResponse(answer)(scope, receive, send)

    async def _watching(self) -> None:
        while True:
            # Every thread counts, since one that holds Python's global lock holds up the loop too.
            before, began = time.process_time(), time.perf_counter()
            await asyncio.sleep(0.001)
            self._held = max(self._held, min(time.process_time() - before, time.perf_counter() - began))
