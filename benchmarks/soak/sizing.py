"""`python -m benchmarks.soak.sizing`: what each kind of call costs PostgreSQL, on the soak's cluster with no faults."""

import asyncio
from pathlib import Path

import psycopg
import uvloop

from benchmarks.soak.bank import Bank
from benchmarks.soak.clients import Client
from benchmarks.soak.cluster import IN_PROCESS, running, serving
from benchmarks.soak.enrolment import enrol
from benchmarks.soak.log import Log
from benchmarks.soak.people import Person
from benchmarks.soak.wire import PLAIN_WAYS

CLIENTS = 32
# Jobs for each client.
KINDS = {"read": 100, "keyed": 50, "keyless": 50, "approved": 10}
COUNTERS = """
    SELECT sum(calls), sum(calls) FILTER (WHERE query = 'COMMIT'), pg_current_wal_lsn() - '0/0'
    FROM pg_stat_statements"""
TABLES = ("broker_operations", "broker_events", "broker_approvals", "broker_leases")


def cpu_microseconds(pid: int) -> float:
    """Of a process and its children, living or dead. Linux counts in hundredths of a second."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) * 1e4 + sum(cpu_microseconds(int(child)) for child in children)


async def repeat(client: Client, kind: str, times: int) -> None:
    for _ in range(times):
        await client.do(kind)


async def main() -> None:
    bank, options = Bank(failures=0), ["-c", "shared_preload_libraries=pg_stat_statements"]
    async with serving(bank.answer) as url, running(IN_PROCESS, {}, postgres_options=options) as cluster:
        log = Log()
        clients = [Client(Person(cluster, f"user-{n:02}", log), log, ways=PLAIN_WAYS) for n in range(CLIENTS)]
        await enrol(cluster, clients, url, bank.secret)
        with psycopg.connect(cluster.postgres.url, autocommit=True) as database:
            database.execute("CREATE EXTENSION pg_stat_statements")

            def counters() -> list[float]:
                counted = [float(value or 0) for value in database.execute(COUNTERS).fetchall()[0]]
                replicas = sum(cpu_microseconds(replica.process.pid) for replica in cluster.replicas)
                return [*counted, cpu_microseconds(cluster.postgres.process.pid), replicas]

            heads = ("job", "statements", "commits", "WAL bytes", "database µs", "replica µs")
            print(*(f"{head:>12}" for head in heads))
            for kind, times in KINDS.items():
                await asyncio.gather(*(repeat(client, kind, 2) for client in clients))
                before = counters()
                await asyncio.gather(*(repeat(client, kind, times) for client in clients))
                await asyncio.sleep(0.5)
                costs = ((new - old) / times / len(clients) for old, new in zip(before, counters(), strict=True))
                print(f"{kind:>12}", *(f"{cost:>12.1f}" for cost in costs), flush=True)
            for table in TABLES:
                size = f"SELECT count(*), pg_total_relation_size('{table}') / count(*) FROM {table}"
                print("{}: {} rows, of {} bytes each with indexes".format(table, *database.execute(size).fetchall()[0]))


if __name__ == "__main__":
    uvloop.run(main())
