"""Runs several `broker serve` workers on one socket, and replaces any that dies.

Each worker is this same command, run again, with the socket and a channel to the supervisor. The supervisor of uvicorn
does not fit, since it restarts its workers on SIGHUP and does not wait for them to be ready.
"""

import asyncio
import logging
import os
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass

from broker.cli import Failure

log = logging.getLogger("broker")

_SOCKETS_VARIABLE = "_BROKER_WORKER_SOCKETS"
_LONGEST_PAUSE = 30


@dataclass(frozen=True)
class Supervision:
    """What a worker has from its supervisor."""

    sock: socket.socket
    channel: socket.socket

    @classmethod
    def inherited(cls) -> "Supervision | None":
        """Returns None unless this process is a worker. The programs that the worker starts inherit nothing of it."""
        numbers = os.environ.pop(_SOCKETS_VARIABLE, None)
        if numbers is None:
            return None
        sock, channel = (socket.socket(fileno=int(number)) for number in numbers.split())
        sock.set_inheritable(False)
        channel.set_inheritable(False)
        return cls(sock, channel)

    def report_ready(self, announcement: str) -> None:
        """From now on, the worker stops if its supervisor is killed, so that it does not keep the port."""
        loop = asyncio.get_running_loop()

        def stop() -> None:
            loop.remove_reader(self.channel)
            signal.raise_signal(signal.SIGTERM)

        with suppress(OSError):
            self.channel.sendall(announcement.encode())
        # The supervisor sends nothing, so the channel becomes readable only when it closes.
        loop.add_reader(self.channel, stop)


@dataclass(eq=False)
class _WorkerProcess:
    process: asyncio.subprocess.Process
    channel: socket.socket
    announcement: str = ""
    """What a single process would print as it begins to serve. It is empty until the worker is ready."""
    missed_reload: bool = False

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            self.process.send_signal(number)

    def reload(self) -> None:
        if self.announcement:
            self.send(signal.SIGHUP)
        else:
            # The signal would kill a worker that is still starting, and that one may have read the old files.
            self.missed_reload = True

    async def becomes_ready(self) -> bool:
        reading = asyncio.ensure_future(asyncio.get_running_loop().sock_recv(self.channel, 2**16))
        ending = asyncio.ensure_future(self.process.wait())
        # A process that the app has forked could keep the channel open after the worker has died.
        await asyncio.wait([reading, ending], return_when=asyncio.FIRST_COMPLETED)
        if reading.done():
            self.announcement = reading.result().decode()
        reading.cancel()
        ending.cancel()
        if self.announcement and self.missed_reload:
            self.reload()
        return bool(self.announcement)


class Supervisor:
    def __init__(self, sock: socket.socket, count: int) -> None:
        if os.name != "posix":
            raise Failure("this system cannot pass a socket to workers; leave out --workers, and run one for each port")
        self._sock = sock
        self._count = count
        self._workers: set[_WorkerProcess] = set()
        self._stopping = asyncio.Event()
        self._failure: str | None = None

    async def run(self) -> None:
        """Returns when every worker has ended. Raises Failure if they could not be kept running."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stop)
        loop.add_signal_handler(signal.SIGINT, self._interrupt)
        loop.add_signal_handler(signal.SIGHUP, self._reload)
        try:
            started = await self._start_all()
            if started:
                print(started[0].announcement, flush=True)
                await asyncio.gather(*map(self._keep_running, started))
        finally:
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
        ours.setblocking(False)
        numbers = (self._sock.fileno(), theirs.fileno())
        with theirs:
            process = await asyncio.create_subprocess_exec(
                sys.executable,
                *sys.orig_argv[1:],
                env={**os.environ, _SOCKETS_VARIABLE: " ".join(map(str, numbers))},
                pass_fds=numbers,
                stdin=asyncio.subprocess.DEVNULL,
                # Ctrl-C then reaches only the supervisor. A worker that got two signals would not wait for its writes.
                start_new_session=True,
            )
        worker = _WorkerProcess(process, ours)
        self._workers.add(worker)
        if self._stopping.is_set():
            worker.send(signal.SIGTERM)
        if await worker.becomes_ready():
            return worker
        await self._wait_for_end(worker)
        return None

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
                # The new worker has read the files as they are now, and a caller must get one answer from all.
                for other in self._workers - {worker}:
                    other.reload()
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
        code = await worker.process.wait()
        worker.channel.close()
        self._workers.discard(worker)
        return code

    def _reload(self) -> None:
        for worker in self._workers:
            worker.reload()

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
