"""An MCP server over stdio: one child for all callers, started when it is needed and again when it has died."""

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
from broker.extensions.upstreams.link import Call, NotSent, Page
from broker.extensions.upstreams.pipes import child_transport
from broker.extensions.upstreams.session import call_once, client_over, pages_of
from broker.extensions.upstreams.settings import Upstream

log = logging.getLogger("broker")

# Longer than any caller waits: a first `npx` may have a package to fetch.
_START = 120


@dataclass(eq=False)
class _Run:
    """One life of the child."""

    secret: Secret | None
    client: Client | None = None
    cause: str = "did not start"
    calls: int = 0
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Child:
    def __init__(self, name: str, spec: Upstream, limit: int) -> None:
        self._name, self._spec, self._limit = name, spec, limit
        self._run: _Run | None = None
        # Early SDKs die or hang when they are asked for the stateless era, so those get a second start without that.
        self._modes: tuple[str, ...] = ("auto", "legacy")
        self._lives: dict[asyncio.Task[None], _Run] = {}

    async def pages(self, secret: Secret | None) -> AsyncGenerator[Page]:
        run, client = await self._ready(secret)
        try:
            async for page in pages_of(client):
                yield page
        except asyncio.CancelledError:
            # It has hung, unless it is only busy with a call.
            if not run.calls:
                run.ended.set()
            raise

    async def call(self, call: Call) -> Reply:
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
        for task, run in self._lives.items():
            run.ended.set()
            if not run.settled.is_set():
                task.cancel()
        await asyncio.gather(*self._lives, return_exceptions=True)

    async def _ready(self, secret: Secret | None) -> tuple[_Run, Client]:
        run = old = self._run
        if run is None or run.ended.is_set() or (run.secret and run.secret.value) != (secret and secret.value):
            run = self._run = _Run(secret)
            task = asyncio.create_task(self._live(run), context=contextvars.Context())
            self._lives[task] = run
            task.add_done_callback(self._lives.pop)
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

    def _retire(self, run: _Run) -> None:
        """A child that holds an old secret finishes its calls first."""
        if run is not self._run and not run.calls:
            run.ended.set()

    async def _live(self, run: _Run) -> None:
        """In a task of its own, since the SDK's client must be left by the task that entered it."""
        try:
            for mode in self._modes:
                try:
                    return await self._hold(run, mode)
                except TimeoutError:
                    run.cause = "did not start in time"
                except OSError as error:
                    run.cause = f"could not be started: {error.strerror}"
                except Exception:  # The boundary with the SDK, whose errors can quote the child.
                    run.cause = "ended, or did not speak MCP, as it started"
                if run.settled.is_set() or run.ended.is_set():
                    break
        finally:
            run.ended.set()
            run.settled.set()
        return None

    async def _hold(self, run: _Run, mode: str) -> None:
        spec, secret = self._spec, run.secret
        env = {name: os.environ[name] for name in spec.inherit if name in os.environ} | spec.env
        if secret and spec.secret_env:
            env[spec.secret_env] = secret.value

        def said(line: str) -> None:
            log.info("upstream %s: %r", self._name, (secret.scrub(line) if secret else line)[:1000])

        def ended() -> None:
            if run.client:
                run.ended.set()

        assert spec.command
        program, *arguments = spec.command
        found = program if os.sep in program else shutil.which(program, path=env.get("PATH")) or program
        transport = child_transport([found, *arguments], env, spec.cwd, limit=self._limit, ended=ended, said=said)
        async with asyncio.timeout(_START) as starting, client_over(transport, mode) as run.client:
            starting.reschedule(None)
            self._modes = (mode, *(other for other in self._modes if other != mode))
            run.settled.set()
            await run.ended.wait()
