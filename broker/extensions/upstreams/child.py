"""The link to an MCP server over stdio. All callers share one child process, which is started when it is needed."""

import asyncio
import contextvars
import logging
import os
import shutil
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from mcp import Client

from broker.core.reply import Reply
from broker.core.secret import Secret
from broker.extensions.upstreams.link import NotSent, Page, UpstreamCall
from broker.extensions.upstreams.pipes import child_transport
from broker.extensions.upstreams.session import call_once, client_over, pages_of
from broker.extensions.upstreams.settings import Upstream

log = logging.getLogger("broker")

# This is longer than any caller waits, since the first run of `npx` may have a package to fetch.
_START_TIMEOUT = 120


@dataclass(eq=False)
class _ChildRun:
    """One run of the child process. `settled` is set once it has started or failed to, and `ended` tells it to stop."""

    secret: Secret | None
    client: Client | None = None
    cause: str = "did not start"
    calls: int = 0
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Child:
    def __init__(self, name: str, spec: Upstream, limit: int) -> None:
        self._name = name
        self._spec = spec
        self._limit = limit
        self._run: _ChildRun | None = None
        # Early SDKs die or hang when they are asked for the stateless era, so those get a second start without that.
        self._modes: tuple[str, ...] = ("auto", "legacy")
        self._tasks: dict[asyncio.Task[None], _ChildRun] = {}

    async def pages(self, secret: Secret | None) -> AsyncGenerator[Page]:
        run, client = await self._ready(secret)
        try:
            async for page in pages_of(client):
                yield page
        except asyncio.CancelledError:
            # The list did not come in time. The child has hung, unless it is busy with a call.
            if not run.calls:
                run.ended.set()
            raise

    async def call(self, call: UpstreamCall) -> Reply:
        run, client = await self._ready(call.secret)
        call.confirm()
        run.calls += 1
        try:
            return await call_once(client, call)
        finally:
            run.calls -= 1
            self._retire(run)

    async def aclose(self) -> None:
        self._run = None
        for task, run in self._tasks.items():
            run.ended.set()
            if not run.settled.is_set():
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _ready(self, secret: Secret | None) -> tuple[_ChildRun, Client]:
        """Returns the running child. It starts a new one if there is none, or if the secret has changed."""
        run = old = self._run
        if run is None or run.ended.is_set() or _value_of(run.secret) != _value_of(secret):
            run = self._run = _ChildRun(secret)
            task = asyncio.create_task(self._supervise(run), context=contextvars.Context())
            self._tasks[task] = run
            task.add_done_callback(self._tasks.pop)
            if old:
                self._retire(old)
        try:
            async with asyncio.timeout(self._spec.timeout):
                await run.settled.wait()
        except TimeoutError:
            raise NotSent("is still starting") from None
        if run.client is None or run.ended.is_set():
            raise NotSent(run.cause)
        return run, run.client

    def _retire(self, run: _ChildRun) -> None:
        """Ends a child that has been replaced, once it has finished its calls."""
        if run is not self._run and not run.calls:
            run.ended.set()

    async def _supervise(self, run: _ChildRun) -> None:
        """Runs the child in one task from start to end, since the task that enters the SDK's client must leave it."""
        try:
            for mode in self._modes:
                try:
                    return await self._run_session(run, mode)
                except TimeoutError:
                    run.cause = "did not start in time"
                except OSError as error:
                    run.cause = f"could not be started: {error.strerror}"
                except Exception:  # The SDK's errors can quote the child, so none of them is passed on.
                    run.cause = "ended, or did not speak MCP, as it started"
                if run.settled.is_set() or run.ended.is_set():
                    break
        finally:
            run.ended.set()
            run.settled.set()
        return None

    async def _run_session(self, run: _ChildRun, mode: str) -> None:
        """Starts the child, and keeps its session open until the run ends."""
        spec = self._spec
        secret = run.secret
        env = {name: os.environ[name] for name in spec.inherit if name in os.environ} | spec.env
        if secret and spec.secret_env:
            env[spec.secret_env] = secret.value

        def log_stderr(line: str) -> None:
            if secret:
                line = secret.scrub(line)
            log.info("upstream %s: %r", self._name, line[:1000])

        def on_end() -> None:
            if run.client:
                run.ended.set()

        assert spec.command
        program, *arguments = spec.command
        if os.sep not in program:
            program = shutil.which(program, path=env.get("PATH")) or program
        transport = child_transport(
            [program, *arguments], env, spec.cwd, limit=self._limit, on_end=on_end, on_stderr=log_stderr
        )
        async with asyncio.timeout(_START_TIMEOUT) as starting, client_over(transport, mode) as run.client:
            starting.reschedule(None)
            # The next start tries first the mode that has just worked.
            self._modes = (mode, *(other for other in self._modes if other != mode))
            run.settled.set()
            await run.ended.wait()


def _value_of(secret: Secret | None) -> str | None:
    return secret.value if secret else None
