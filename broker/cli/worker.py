"""A worker's side of `broker serve --workers`: it starts from what the supervisor hands it, and reloads when told."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
from typing import TYPE_CHECKING

from broker.cli import Failure
from broker.cli.channel import Message, framed, receive, receive_first
from broker.cli.reloading import Reloader
from broker.cli.supervisor import SOCKETS_VARIABLE
from broker.config.kept import kept, start_keeping, stop_keeping

if TYPE_CHECKING:
    from broker.app import Broker


class Supervision:
    """What a worker has from its supervisor."""

    def __init__(self, sock: socket.socket, channel: socket.socket) -> None:
        self.sock = sock
        self._channel = channel
        self._may_serve = asyncio.Event()
        self._writer: asyncio.StreamWriter | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    @classmethod
    def inherited(cls) -> Supervision | None:
        """Returns None unless this process is a worker. The programs that the worker starts inherit nothing of it."""
        numbers = os.environ.pop(SOCKETS_VARIABLE, None)
        if numbers is None:
            return None
        sock, channel = (socket.socket(fileno=int(number)) for number in numbers.split())
        sock.set_inheritable(False)
        channel.set_inheritable(False)
        start = receive_first(channel)
        if start is None:
            raise Failure("the supervisor has ended")
        start_keeping(start.content)
        return cls(sock, channel)

    def require_same_arguments(self, broker: Broker) -> None:
        """The app's code is imported anew, so it may give `Broker` other arguments than it gave in the first worker."""
        given = {"policies": str(broker.policies), "database": broker.database.url, "url": broker.settings.url}
        first = kept("the arguments of the broker", lambda: given)
        for name, value in given.items():
            if value != first[name]:
                raise Failure(f"the app now gives Broker another `{name}` than at the start; restart `broker serve`")

    async def join(self, broker: Broker, reloader: Reloader, announcement: str) -> None:
        """Returns when this worker has the rules that are in force, and may serve."""
        self._loop = asyncio.get_running_loop()
        reader, self._writer = await asyncio.open_connection(sock=self._channel)
        broker.reload_every_worker = self.ask_for_reload
        self._send(Message("started", (announcement, stop_keeping())))
        self._answering = asyncio.create_task(self._answer(reader, reloader))
        await self._may_serve.wait()

    def ask_for_reload(self) -> None:
        """Any thread may call this."""
        assert self._loop, "a worker asks only once it has joined"
        self._loop.call_soon_threadsafe(self._send, Message("reload"))

    async def _answer(self, reader: asyncio.StreamReader, reloader: Reloader) -> None:
        while True:
            message = await receive(reader)
            if message is None:
                # The supervisor was killed, and its workers must not keep the port.
                signal.raise_signal(signal.SIGTERM)
                return
            if message.kind == "serve":
                self._may_serve.set()
            else:
                self._send(Message("answer", reloader.take(message.kind, message.content)))

    def _send(self, message: Message) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(framed(message))
