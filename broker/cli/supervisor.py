"""Runs several `broker serve` workers on one socket, and replaces any that dies.

Each worker is this same command, run again, with the socket and a channel to the supervisor. The supervisor of uvicorn
does not fit, since it restarts its workers on SIGHUP and does not wait for them to be ready.

The supervisor holds what the first worker read, with the rules of the last reload that succeeded. Every later worker
starts from that, so all of them have one policy, whatever is on the disk.
"""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from broker.cli import Failure
from broker.cli.channel import Message, framed, receive
from broker.cli.reloading import StepResult, log_not_reloaded
from broker.config.kept import Readings

log = logging.getLogger("broker")

SOCKETS_VARIABLE = "_BROKER_WORKER_SOCKETS"
_LONGEST_PAUSE = 30
_SECONDS_BEFORE_A_WARNING = 3
_SECONDS_TO_ANSWER = 30


class _WorkerProcess:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        channel: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        on_reload: Callable[[], None],
    ) -> None:
        self.process = process
        self._reader, self._writer = channel
        self._on_reload = on_reload
        self._awaited: deque[asyncio.Future[StepResult | None]] = deque()
        self.started: asyncio.Future[tuple[str, Readings] | None] = asyncio.get_running_loop().create_future()
        """The worker's announcement and all that it read, or None if it ended first."""
        self._listening = asyncio.create_task(self._listen())
        self.ended = asyncio.create_task(self._wait_for_end())

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            self.process.send_signal(number)

    def tell(self, message: Message) -> None:
        if not self._writer.is_closing():
            self._writer.write(framed(message))

    async def ask(self, message: Message) -> StepResult | None:
        """Has the worker take one step of a reload. Returns None if the worker has ended.

        One that has hung is killed, since it would keep every other worker on the old rules.
        """
        if self.ended.done():
            return None
        answer = asyncio.get_running_loop().create_future()
        self._awaited.append(answer)
        self.tell(message)
        await asyncio.wait([answer], timeout=_SECONDS_BEFORE_A_WARNING)
        if not answer.done():
            log.warning("The reload is waiting for worker %d.", self.process.pid)
            await asyncio.wait([answer], timeout=_SECONDS_TO_ANSWER - _SECONDS_BEFORE_A_WARNING)
        if not answer.done():
            log.error("Worker %d has not answered for %d s, and is killed.", self.process.pid, _SECONDS_TO_ANSWER)
            self.send(signal.SIGKILL)
        result: StepResult | None = await answer
        return result

    async def _listen(self) -> None:
        while True:
            message = await receive(self._reader)
            if message is None:
                return
            if message.kind == "started":
                self.started.set_result(message.content)
            elif message.kind == "answer":
                self._awaited.popleft().set_result(message.content)
            else:
                self._on_reload()

    async def _wait_for_end(self) -> int:
        # A process that the app has forked could keep the channel open after the worker has died.
        code = await self.process.wait()
        self._listening.cancel()
        self._writer.close()
        if not self.started.done():
            self.started.set_result(None)
        for answer in self._awaited:
            answer.set_result(None)
        return code


class Supervisor:
    def __init__(self, sock: socket.socket, count: int) -> None:
        if os.name != "posix":
            raise Failure("this system cannot pass a socket to workers; leave out --workers, and run one for each port")
        self._sock = sock
        self._count = count
        self._workers: set[_WorkerProcess] = set()
        self._serving: list[_WorkerProcess] = []
        self._announcement = ""
        self._in_force: Readings = {}
        self._last_reload: Readings | None = None
        # No worker begins to serve in the middle of a reload.
        self._turn = asyncio.Lock()
        self._reload_wanted = asyncio.Event()
        self._has_one_serving = asyncio.Event()
        self._stopping = asyncio.Event()
        self._failure: str | None = None

    async def run(self) -> None:
        """Returns when every worker has ended. Raises Failure if they could not be kept running."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stop)
        loop.add_signal_handler(signal.SIGINT, self._interrupt)
        loop.add_signal_handler(signal.SIGHUP, self._reload_wanted.set)
        reloading = asyncio.create_task(self._reload_when_wanted())
        try:
            started = await self._start_all()
            if started:
                print(self._announcement, flush=True)
                await asyncio.gather(*map(self._keep_running, started))
        finally:
            reloading.cancel()
            self._stop()
            for worker in list(self._workers):
                await self._wait_for_end(worker)
        if self._failure:
            raise Failure(self._failure)

    async def _start_all(self) -> list[_WorkerProcess]:
        """Returns nothing unless all have started.

        The first starts alone, so that a fault is reported once, and so that the app's own first start, which may
        create its tables or keys, has no race.
        """
        started: list[_WorkerProcess] = []
        for count in (1, self._count - 1):
            for worker in await asyncio.gather(*(self._start() for _ in range(count))):
                if worker is None:
                    self._give_up("a worker could not start, so none is serving")
                    return []
                started.append(worker)
        return started

    async def _start(self) -> _WorkerProcess | None:
        """Returns the new worker once it is ready, or None if it ended first."""
        if self._stopping.is_set():
            return None
        ours, theirs = socket.socketpair()
        numbers = (self._sock.fileno(), theirs.fileno())
        with theirs:
            process = await asyncio.create_subprocess_exec(
                sys.executable,
                *sys.orig_argv[1:],
                env={**os.environ, SOCKETS_VARIABLE: " ".join(map(str, numbers))},
                pass_fds=numbers,
                stdin=asyncio.subprocess.DEVNULL,
                # Ctrl-C then reaches only the supervisor. A worker that got two signals would not wait for its writes.
                start_new_session=True,
            )
        worker = _WorkerProcess(process, await asyncio.open_connection(sock=ours), self._reload_wanted.set)
        self._workers.add(worker)
        if self._stopping.is_set():
            worker.send(signal.SIGTERM)
        if await self._admit(worker):
            return worker
        worker.send(signal.SIGTERM)
        await self._wait_for_end(worker)
        return None

    async def _admit(self, worker: _WorkerProcess) -> bool:
        """Starts a worker from what is in force, and lets it serve once it has any reload that came meanwhile."""
        reload_before = self._last_reload
        worker.tell(Message("start", self._in_force))
        started = await worker.started
        if started is None:
            return False
        async with self._turn:
            if not self._in_force:
                self._announcement, self._in_force = started
            if self._last_reload is not reload_before and await self._apply(worker) is None:
                return False
            worker.tell(Message("serve"))
            self._serving.append(worker)
            self._has_one_serving.set()
        return True

    async def _keep_running(self, first: _WorkerProcess) -> None:
        worker: _WorkerProcess | None = first
        while worker:
            code = await self._wait_for_end(worker)
            if self._stopping.is_set():
                return
            log.error("Worker %d ended with code %d. Starting another.", worker.process.pid, code)
            worker = await self._replacement()

    async def _replacement(self) -> _WorkerProcess | None:
        """Keeps trying for as long as some other worker runs."""
        pause = 1
        while not self._stopping.is_set():
            worker = await self._start()
            if worker:
                log.info("Worker %d is serving.", worker.process.pid)
                return worker
            if not self._workers:
                self._give_up("every worker has ended, and a new one could not start")
            elif not self._stopping.is_set():
                log.error("The new worker could not start. Trying again in %d s.", pause)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return None

    async def _wait_for_end(self, worker: _WorkerProcess) -> int:
        code = await worker.ended
        self._workers.discard(worker)
        if worker in self._serving:
            self._serving.remove(worker)
        if not self._serving:
            self._has_one_serving.clear()
        return code

    async def _reload_when_wanted(self) -> None:
        while True:
            await self._reload_wanted.wait()
            await self._has_one_serving.wait()
            async with self._turn:
                self._reload_wanted.clear()
                await self._reload([worker for worker in self._serving if not worker.ended.done()])

    async def _reload(self, workers: list[_WorkerProcess]) -> None:
        """One worker reads the files, and every worker checks what it read. Then all apply it, or none does."""
        read = None
        for worker in workers:
            read = read or await worker.ask(Message("read"))
        results = [read]
        if read and read.fault is None:
            results = await asyncio.gather(*(worker.ask(Message("check", read.value)) for worker in workers))
        answers = [result for result in results if result]
        faults = [answer.fault for answer in answers if answer.fault is not None]
        if faults:
            log_not_reloaded(faults[0])
        elif read is None or not answers:
            log_not_reloaded("Every worker that was asked has ended; reload again.")
        else:
            self._last_reload = read.value
            self._in_force = self._in_force | read.value
            reports = [report for report in await asyncio.gather(*map(self._apply, workers)) if report]
            if reports:
                log.info("%s", reports[0])

    async def _apply(self, worker: _WorkerProcess) -> str | None:
        """Returns the worker's report. One that cannot apply the last reload is stopped, since its rules are old."""
        result = await worker.ask(Message("apply", self._last_reload))
        if result is None:
            return None
        if result.fault is not None:
            log.error("Worker %d cannot take the rules in force, and is stopped. %s", worker.process.pid, result.fault)
            worker.send(signal.SIGTERM)
            return None
        return str(result.value)

    def _interrupt(self) -> None:
        """As with a single process, a second Ctrl-C does not wait for open requests."""
        if self._stopping.is_set():
            for worker in self._workers:
                worker.send(signal.SIGINT)
        self._stop()

    def _give_up(self, cause: str) -> None:
        if not self._stopping.is_set():
            self._failure = cause
            self._stop()

    def _stop(self) -> None:
        if self._stopping.is_set():
            return
        self._stopping.set()
        # The port refuses connections only when every process has closed it.
        self._sock.close()
        for worker in self._workers:
            worker.send(signal.SIGTERM)
