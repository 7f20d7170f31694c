"""`python -m benchmarks.soak`: runs the calls and the faults, then the checker. It exits with 1 on any finding."""

import argparse
import asyncio
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import uvloop

from benchmarks.soak import checker
from benchmarks.soak.bank import Bank
from benchmarks.soak.checker import Finding
from benchmarks.soak.clients import LONG_MIX, MIX, Client, unsettled
from benchmarks.soak.cluster import DEPLOYMENTS, IN_PROCESS, SIDECAR, Cluster, running, serving
from benchmarks.soak.enrolment import enrol
from benchmarks.soak.faults import Fault, Faults
from benchmarks.soak.log import Log
from benchmarks.soak.people import Person, Team
from benchmarks.soak.product import open_notes
from benchmarks.soak.provider import Provider
from benchmarks.soak.webhook import Webhook

EVIDENCE = Path(".cache/soak")
SETTLING = 30
FAILURES = 0.04
WRONG_ANSWER = "wrong answer"


@dataclass(frozen=True)
class Outsiders:
    """Those whose records the checker reads, beside the product's."""

    bank: Bank
    provider: Provider
    webhook: Webhook


async def reaching(log: Log, calls: float) -> None:
    while log.calls < calls:  # noqa: ASYNC110
        await asyncio.sleep(0.02)


async def disturb(log: Log, calls: int, faults: list[Fault]) -> None:
    for n, fault in enumerate(faults, 1):
        await reaching(log, calls * n / (len(faults) + 1))
        print(f"{log.calls:>7} calls: {fault.name}", flush=True)
        log.counts[f"fault {fault.name}"] += 1
        start = time.time()
        await fault.cause()
        log.faults.append(checker.Spell(start, time.time()))
        if fault.kills_a_replica:
            log.kills.append(checker.Spell(start, start + 1))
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


async def soak(deployment: str, options: argparse.Namespace) -> list[Finding]:
    print(f"\n== {deployment} ==\n", flush=True)
    outside, log = Outsiders(Bank(FAILURES), Provider(FAILURES), Webhook(FAILURES)), Log()
    async with AsyncExitStack() as stack:
        bank_url, provider_url, webhook_url = [
            await stack.enter_async_context(serving(each.answer))
            for each in (outside.bank, outside.provider, outside.webhook)
        ]
        variables = {"BROKER_NOTIFY__URL": webhook_url, "BROKER_NOTIFY_SECRET": outside.webhook.secret}
        if deployment == SIDECAR:
            variables |= {
                "BROKER_IDENTITY__LINK__OAUTH__AUTHORIZATION_URL": provider_url,
                "BROKER_IDENTITY__LINK__OAUTH__TOKEN_URL": provider_url,
                "SOAK_PROVIDER_KEY": outside.provider.key,
            }
        cluster = await stack.enter_async_context(running(deployment, variables, sabotage=options.sabotage))
        memory = await exercise(cluster, outside, bank_url, log, options)
        # Nothing can take effect after this.
        await asyncio.gather(*(each.stop() for each in (*cluster.replicas, cluster.product) if each))
        with closing(open_notes(cluster.folder)) as notes:
            rows = notes.execute("SELECT job, value, at, subject FROM notes")
            effects = [*map(checker.Effect._make, rows), *outside.bank.payments]
        findings = [
            *checker.check(log.jobs, effects, memory),
            *checker.check_refreshes(outside.provider.refreshes, log.kills),
            *checker.check_notices(log.jobs, outside.webhook.deliveries, log.faults),
            *((WRONG_ANSWER, text) for text in (*log.wrong, *never_ended(log))),
        ]
        report(log, len(effects), outside, memory, findings)
        keep(cluster.folder, EVIDENCE / deployment, log, findings)
    return findings


async def exercise(
    cluster: Cluster, outside: Outsiders, bank_url: str, log: Log, options: argparse.Namespace
) -> list[float]:
    """Makes the calls and the faults, and gives the sizes that `weigh` took."""
    provider = outside.provider if cluster.product else None
    team = Team([Person(cluster, f"approver-{n}", log, provider) for n in range(3)], outside.webhook)
    mixes = [MIX] * options.clients + [LONG_MIX] * (options.clients // 2)
    people = [Person(cluster, f"user-{n:02}", log, provider) for n in range(len(mixes))]
    clients = [Client(person, log, team, unruly=0.1) for person in people]
    witness = Client(Person(cluster, "witness", log, provider), log)
    await enrol(cluster, [*clients, witness], bank_url, outside.bank.secret)
    for approver in team.approvers:
        await approver.sign_in()

    started = time.time()
    async with asyncio.TaskGroup() as group:
        memory = group.create_task(weigh(cluster, log, options.calls))
        group.create_task(disturb(log, options.calls, Faults(cluster, witness, log).schedule(options.rounds)))
        for client, mix in zip(clients, mixes, strict=True):
            group.create_task(client.work(mix, until=options.calls))
    print(f"{log.calls:>7} calls in {time.time() - started:.0f} s", flush=True)
    await settle(clients)
    return memory.result()


def never_ended(log: Log) -> Iterator[str]:
    for job in unsettled(log.jobs):
        if job.told[-1].status == "running":
            yield f"still said to be running after {SETTLING} s: {job}"


def report(log: Log, effects: int, outside: Outsiders, memory: list[float], findings: list[Finding]) -> None:
    print("", *(f"{count:>7} {name}" for name, count in sorted(log.counts.items())), "", sep="\n")
    print(f"{len(log.jobs):>7} writes wanted")
    print(f"{effects:>7} effects, of which {len(outside.bank.payments)} are at the bank")
    print(f"{len(unsettled(log.jobs)):>7} writes left unknown, for a person's ruling")
    print(f"{len(outside.provider.refreshes):>7} refreshes of linked credentials")
    print(f"{len(outside.webhook.deliveries):>7} notifications")
    sizes = ", ".join(f"{size:.1f}" for size in memory[:: len(memory) // 10 + 1])
    print(f"{checker.growth(memory):>+7.1f} MB in replica 1 once warm: {sizes}\n")
    found = Counter(fault for fault, _ in findings)
    print(*(f"{found[fault]:>7} {fault}" for fault in (*checker.FAULTS, WRONG_ANSWER)), sep="\n")


def keep(folder: Path, evidence: Path, log: Log, findings: list[Finding]) -> None:
    shutil.rmtree(evidence, ignore_errors=True)
    evidence.mkdir(parents=True)
    for file in folder.glob("*.log"):
        shutil.copy(file, evidence)
    (evidence / "findings.txt").write_text("".join(f"{fault}: {text}\n" for fault, text in findings))
    (evidence / "unknown.txt").write_text("".join(f"{job}\n" for job in unsettled(log.jobs)))
    print(f"\nThe findings and the servers' logs are in {evidence}.")


async def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("--only", choices=DEPLOYMENTS, help="by default one runs after the other")
    parser.add_argument("--calls", type=int, default=20_000, help="for each deployment")
    parser.add_argument("--clients", type=int, default=32, help="half as many more do long work")
    parser.add_argument("--rounds", type=int, default=2, help="of faults, for each deployment")
    parser.add_argument("--minutes", type=float, default=30, help="after which it stops, and fails")
    parser.add_argument("--sabotage", action="store_true", help="plant faults in process, and pass if all are found")
    options, task = parser.parse_args(), asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    only = IN_PROCESS if options.sabotage else options.only
    findings = []
    try:
        async with asyncio.timeout(options.minutes * 60):
            for deployment in [only] if only else DEPLOYMENTS:
                findings += await soak(deployment, options)
    except (TimeoutError, asyncio.CancelledError):
        print("Stopped before the end, so the last deployment was not checked.", file=sys.stderr)
        return 1
    if options.sabotage:
        return int(not {fault for fault, _ in findings} >= {*checker.WRITE_FAULTS, checker.GROWTH})
    return int(bool(findings))


if __name__ == "__main__":
    sys.exit(uvloop.run(main()))
