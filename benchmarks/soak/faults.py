"""What goes wrong during a soak. Each fault returns when it has passed."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import NamedTuple

import psycopg

from benchmarks.load import http
from benchmarks.soak.clients import Client
from benchmarks.soak.cluster import Cluster, Service
from benchmarks.soak.log import Log
from benchmarks.soak.product import SLOW
from benchmarks.soak.wire import Line

# Long enough for each client's write to time out at least once.
_LOCKED_SECONDS = 12
_SLOW_SECONDS = 8


class Fault(NamedTuple):
    name: str
    cause: Callable[[], Awaitable[None]]
    kills_a_replica: bool = False


class Faults:
    """`witness` is a client with no other work, since the rest are soon all waiting for a write."""

    def __init__(self, cluster: Cluster, witness: Client, log: Log) -> None:
        self._cluster, self._witness, self._log = cluster, witness, log

    def schedule(self, rounds: int) -> list[Fault]:
        if not rounds:
            return []
        (first, second), postgres = self._cluster.replicas, self._cluster.postgres
        each_round = [
            _kill("replica 0", first),
            _restart("PostgreSQL", postgres, signal.SIGQUIT),
            Fault("a locked table", self._lock_table),
            _kill("replica 0", first),
            Fault("a slow product", self._slow_product),
            _restart("replica 0", first, signal.SIGTERM),
            _restart("PostgreSQL", postgres, signal.SIGINT),
        ]
        if self._cluster.product:
            each_round.insert(2, _restart("the product", self._cluster.product, signal.SIGKILL))
        # Replica 1 is killed only at the start, so that it lives long enough to show a leak.
        return [_kill("replica 1", second), *each_round * rounds]

    async def _lock_table(self) -> None:
        async with await psycopg.AsyncConnection.connect(self._cluster.postgres.url) as connection:
            await connection.execute("LOCK TABLE broker_operations")
            until = time.monotonic() + _LOCKED_SECONDS
            # A replica keeps its last answer to the probe for a second.
            await asyncio.sleep(2)
            with closing(Line(self._cluster.nginx.port)) as line:
                probe = await line.send(http("GET", "/v1/broker/ready", {}), patience=5)
            if probe.status != 503:
                self._log.wrong.append(f"/ready answered {probe.status} while the ledger was locked")
            while time.monotonic() < until:
                told = await self._witness.read(patience=4)
                if told.status != "accepted":
                    self._log.wrong.append(f"a read was told {told} while the ledger was locked")
                await asyncio.sleep(0.2)

    async def _slow_product(self) -> None:
        flag = self._cluster.folder / SLOW
        flag.touch()
        await asyncio.sleep(_SLOW_SECONDS)
        flag.unlink()


def _restart(name: str, service: Service, how: signal.Signals) -> Fault:
    async def restart() -> None:
        await service.stop(how)
        await service.start()

    return Fault(f"{how.name} to {name}", restart)


def _kill(name: str, replica: Service) -> Fault:
    return _restart(name, replica, signal.SIGKILL)._replace(kills_a_replica=True)
