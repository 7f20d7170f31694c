"""`python -m benchmarks.soak`: runs the calls and the faults, then the checker. It exits with 1 on any finding."""

import argparse
import asyncio
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import uvloop

from benchmarks.soak import checker
from benchmarks.soak.bank import Bank
from benchmarks.soak.clients import Client, Log, enrol, unsettled
from benchmarks.soak.cluster import Cluster, running
from benchmarks.soak.faults import Fault, Faults
from benchmarks.soak.product import open_notes

EVIDENCE = Path(".cache/soak")
SETTLING = 60


async def reaching(log: Log, calls: float) -> None:
    while log.calls < calls:  # noqa: ASYNC110
        await asyncio.sleep(0.02)


async def disturb(log: Log, calls: int, faults: list[Fault]) -> None:
    for n, (name, cause) in enumerate(faults, 1):
        await reaching(log, calls * n / (len(faults) + 1))
        print(f"{log.calls:>7} calls: {name}", flush=True)
        log.counts[f"fault {name}"] += 1
        await cause()
    log.disturbed = True


async def weigh(cluster: Cluster, log: Log, calls: int) -> list[float]:
    """The size of replica 1 in its last life."""
    lives: dict[int, list[float]] = {}
    replica = cluster.replicas[1]
    for step in range(1, 201):
        await reaching(log, calls * step / 200)
        if replica.process.poll() is None and replica.answers():
            lives.setdefault(replica.process.pid, []).append(replica.megabytes())
    return lives.get(replica.process.pid, [])


async def settle(clients: list[Client]) -> None:
    until = time.time() + SETTLING
    while sum(await asyncio.gather(*(client.follow_up() for client in clients))) and time.time() < until:  # noqa: ASYNC110
        await asyncio.sleep(2)


async def soak(calls: int, rounds: int, sabotage: bool) -> list[tuple[str, str]]:
    bank, log = Bank(failures=0.04), Log()
    async with bank.serving() as url, running(sabotage=sabotage) as cluster:
        clients, started = await enrol(cluster, url, bank.secret, log, unruly=0.1), time.time()
        witness = Client(cluster, "witness", log, unruly=0)
        await witness.sign_in()
        async with asyncio.TaskGroup() as group:
            memory = group.create_task(weigh(cluster, log, calls))
            group.create_task(disturb(log, calls, Faults(cluster, witness, log).schedule(rounds)))
            for client in clients:
                group.create_task(client.work(until=calls))
        print(f"{log.calls:>7} calls in {time.time() - started:.0f} s", flush=True)
        await settle(clients)
        # Nothing can take effect after this.
        await asyncio.gather(*(replica.stop() for replica in cluster.replicas))
        with closing(open_notes(cluster.folder)) as notes:
            effects = [*map(checker.Effect._make, notes.execute("SELECT job, value, at FROM notes")), *bank.payments]
        findings = [*checker.check(log.jobs, effects, memory.result()), *(("wrong answer", text) for text in log.wrong)]
        report(log, len(effects), len(bank.payments), memory.result(), findings)
        keep(cluster.folder, log, findings)
    return findings


def report(log: Log, effects: int, payments: int, memory: list[float], findings: list[tuple[str, str]]) -> None:
    print("", *(f"{count:>7} {name}" for name, count in sorted(log.counts.items())), sep="\n")
    print(f"\n{len(log.jobs):>7} writes wanted\n{effects:>7} effects, of which {payments} are payments")
    print(f"{len(unsettled(log.jobs)):>7} writes left unknown, for a person's ruling")
    sizes = ", ".join(f"{size:.1f}" for size in memory[:: len(memory) // 10 + 1])
    print(f"{checker.growth(memory):>+7.1f} MB in replica 1 once warm: {sizes}\n")
    found = Counter(fault for fault, _ in findings)
    print(*(f"{found[fault]:>7} {fault}" for fault in (*checker.FAULTS, "wrong answer")), sep="\n")


def keep(folder: Path, log: Log, findings: list[tuple[str, str]]) -> None:
    shutil.rmtree(EVIDENCE, ignore_errors=True)
    EVIDENCE.mkdir(parents=True)
    for file in folder.glob("*.log"):
        shutil.copy(file, EVIDENCE)
    (EVIDENCE / "findings.txt").write_text("".join(f"{fault}: {evidence}\n" for fault, evidence in findings))
    (EVIDENCE / "unknown.txt").write_text("".join(f"{job}\n" for job in unsettled(log.jobs)))
    print(f"\nThe findings and the servers' logs are in {EVIDENCE}.")


async def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3, help="of seven faults each")
    parser.add_argument("--minutes", type=float, default=30, help="after which it stops, and fails")
    parser.add_argument("--sabotage", action="store_true", help="plant each kind of fault, and pass if all are found")
    options, task = parser.parse_args(), asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    try:
        async with asyncio.timeout(options.minutes * 60):
            findings = await soak(options.calls, options.rounds, options.sabotage)
    except (TimeoutError, asyncio.CancelledError):
        print("Stopped before the end, so nothing was checked.", file=sys.stderr)
        return 1
    return int(not {fault for fault, _ in findings} >= set(checker.FAULTS) if options.sabotage else bool(findings))


if __name__ == "__main__":
    sys.exit(uvloop.run(main()))
