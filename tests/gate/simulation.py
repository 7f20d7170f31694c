"""A product, a store and a passage of time that move only when a test says so, which makes any order repeatable."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from fastapi import BackgroundTasks, Depends, FastAPI, HTTPException, Request, Response

from broker.core.visit import current_visit
from broker.store.database import StoreDown

# What a handler does: before its answer, the status of that answer, and after it. At "wait" it stands until it is let
# go. What follows the answer is a commit, unless it begins with "task", which makes it a background task.
SCRIPTS = {
    "succeeds": ("act", 201, ""),
    "succeeds late": ("wait act wait", 201, ""),
    "refuses": ("wait", 409, ""),
    "throttles": ("wait", 429, ""),
    "answers 503": ("wait", 503, ""),
    "acts and answers 503": ("wait act", 503, ""),
    "acts and raises": ("act wait raise", 201, ""),
    "redirects": ("wait", 303, ""),
    "acts and redirects": ("wait act", 303, ""),
    "commits late": ("", 201, "wait act"),
    "fails to commit": ("", 201, "wait raise"),
    "answers late and fails to commit": ("wait", 201, "wait raise"),
    "commits and raises": ("", 201, "wait act raise"),
    "fails in the background": ("act", 201, "task wait raise"),
}
STORE_MODES = ("up", "down", "read only", "locked", "commits unheard")
_QUIET_TURNS = 40


class Internals:
    """All that the simulation knows of the broker's insides: its calls to the store, and a handler's operation."""

    def __init__(self, broker):
        self.mode, self.calls_at_work = "up", 0
        self._changed, self._returned = asyncio.Event(), asyncio.Event()
        self._patience = broker.database.patience
        for name in ("lookup", "read", "write"):
            setattr(broker.database, name, self._faulty(getattr(broker.database, name), writes=name == "write"))

    @staticmethod
    def operation_of(request):
        return current_visit(request).operation_id

    def set_mode(self, mode):
        self.mode = mode
        self._changed.set()
        self._changed.clear()

    async def settle(self):
        """Returns once everything is waiting for the test, or for time to pass."""
        quiet = 0
        while quiet < _QUIET_TURNS:
            quiet += 1
            await asyncio.sleep(0)
            if self.calls_at_work:
                quiet = 0
                self._returned.clear()
                await self._returned.wait()

    def _faulty(self, real, *, writes):
        async def call(work, **options):
            with suppress(TimeoutError):
                async with asyncio.timeout(self._patience):
                    while writes and self.mode == "locked":
                        await self._changed.wait()
            if self.mode == "down" or (writes and self.mode in ("read only", "locked")):
                raise StoreDown(self.mode)
            self.calls_at_work += 1
            try:
                result = await real(work, **options)
            finally:
                self.calls_at_work -= 1
                self._returned.set()
            if writes and self.mode == "commits unheard":
                raise StoreDown(self.mode)
            return result

        return call


@dataclass
class Run:
    """One run of the handler, as it really went."""

    call: int
    operation: str
    run_key: str
    script: str
    acted: bool = False
    answered: bool = False
    ended: bool = False
    killed: bool = False
    go: asyncio.Event = field(default_factory=asyncio.Event)


class Product:
    """One write and its read-back. `scripts` says what the handler does for each call, by the number of its trace."""

    def __init__(self):
        self.scripts, self.runs, self.readable, self.stopped = [], [], True, False
        self.app = app = FastAPI()

        async def transaction(request: Request):
            if self.stopped:
                raise HTTPException(503)
            call = int(request.headers["traceparent"].split("-")[1], 16) - 1
            run = Run(call, Internals.operation_of(request), request.headers["idempotency-key"], self.scripts[call])
            self.runs.append(run)
            try:
                yield run
                after = SCRIPTS[run.script][2]
                if not after.startswith("task"):
                    await _perform(run, after)
            finally:
                run.ended = True

        in_transaction = Depends(transaction)

        @app.post("/v1/thing")
        @app.put("/v1/thing")
        async def write(tasks: BackgroundTasks, run=in_transaction):
            before, status, after = SCRIPTS[run.script]
            await _perform(run, before)
            if after.startswith("task"):
                tasks.add_task(_perform, run, after)
            run.answered = True
            return Response("{}", status, {"location": "/v1/effects"}, "application/json")

        @app.get("/v1/effects")
        async def effects(run_key: str):
            if not self.readable:
                raise HTTPException(503)
            return [run.call for run in self.runs if run.acted and run.run_key == run_key]


async def _perform(run, actions):
    for action in actions.split():
        if action == "wait":
            await run.go.wait()
            run.go.clear()
        if action == "raise" or run.killed:
            raise RuntimeError("the product failed")
        if action == "act":
            run.acted = True


def as_a_server_would(app, running):
    """A client that is cancelled only disconnects: the app runs on, in a task that is added to `running`."""

    async def serve(scope, receive, send):
        gone, more_body = asyncio.Event(), True

        async def listen():
            nonlocal more_body
            if not more_body:
                await gone.wait()
                return {"type": "http.disconnect"}
            message = await receive()
            more_body = message.get("more_body", False)
            return message

        running.append(asyncio.create_task(app(scope, listen, send)))
        try:
            await asyncio.shield(running[-1])
        finally:
            gone.set()

    return serve


class ManualTimeLoop(asyncio.SelectorEventLoop):
    """Its timers fire only when a test adds to `now`."""

    now = 0.0

    def time(self):
        return self.now
