"""Assistants that hang up, repeat themselves and try their luck, the people they act for, and the log of it all."""

import asyncio
import os
import random
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

import orjson
from starlette.routing import Router

from benchmarks.load import http
from benchmarks.soak.checker import Job, Told
from benchmarks.soak.cluster import Cluster
from benchmarks.soak.wire import WAYS, Line, Reply, ask, request_for, told_by
from broker import Broker, Destination, NewPermit

ACTORS = 32
MIX = {"read": 64, "keyed": 16, "keyless": 16, "approved": 3, "unapproved": 1}
# Inside the five minutes for which the broker knows a write without a key again.
_INSIST = 200
# A write may take the deadline of 20 seconds, and its read-back as long again.
_STALL = 55


@dataclass
class Log:
    calls: int = 0
    disturbed: bool = False
    """Whether every fault has come and gone."""
    jobs: list[Job] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)
    """Answers that no fault excuses."""

    def note(self, told: Told) -> None:
        self.calls += 1
        self.counts[f"told {told.status or 'nothing'} {told.code}".removesuffix(" ok").strip()] += 1
        if told.status == "garbled":
            self.wrong.append(str(told))
        if time.time() - told.at > _STALL:
            self.wrong.append(f"stalled for over {_STALL} s: {told}")


class Client:
    """One person and their assistant. That share of its writes is `unruly` in each of three ways."""

    def __init__(self, cluster: Cluster, subject: str, log: Log, unruly: float) -> None:
        self.subject, self.line, self.jobs = subject, Line(cluster.nginx.port), list[Job]()
        self._port, self._log, self._unruly, self._token = cluster.nginx.port, log, unruly, ""
        self._person = {"authorization": f"Bearer {cluster.environment['SOAK_SIGN_IN']}{subject}"}

    async def sign_in(self) -> None:
        reply = await self._in_person("POST", "/v1/broker/tokens", {"name": "soak", "abilities": ["read", "write"]})
        self._token = orjson.loads(reply.body)["token"]

    async def work(self, until: int) -> None:
        while self._log.calls < until or not self._log.disturbed:
            await self.do(random.choices(list(MIX), list(MIX.values()))[0])

    async def do(self, kind: str) -> None:
        self._log.counts[f"job {kind}"] += 1
        if kind == "read":
            await self.read()
            return
        job = Job(f"{kind}-{len(self._log.jobs)}", str(random.randrange(1, 10**6)), kind.endswith("approved"))
        self._log.jobs.append(job)
        self.jobs.append(job)
        if job.needs_approval:
            await self._pay(job, approve=kind == "approved")
        else:
            await self._write(job, "add_note", {"idempotency_key": job.id} if kind == "keyed" else {})

    async def follow_up(self) -> int:
        """Ask after each operation whose end is not known, and say how many writes stay so."""
        headers = {"authorization": f"Bearer {self._token}"}
        for job in self.jobs:
            for id in job.open_operations():
                reply = await self.line.send(http("GET", f"/v1/broker/operations/{id}", headers))
                if reply.status == 200:
                    said = orjson.loads(reply.body)
                    job.told.append(Told(time.time(), said["status"], said["effects"], said["code"], id))
        return len(unsettled(self.jobs))

    async def read(self, patience: float = 60) -> Told:
        way = random.choice(WAYS)
        told, reply = await ask(self.line, request_for(way, "get_account", {}, {}, self._token), patience)
        self._log.note(told)
        self._log.counts[f"way {way}"] += 1
        if told.status in ("", "unavailable"):
            await asyncio.sleep(0.5)
        elif reply.status != 200 or self.subject.encode() not in reply.body:
            self._log.wrong.append(f"{self.subject} read {reply}")
        return told

    async def _pay(self, job: Job, *, approve: bool) -> None:
        if not (id := (await self._write(job, "pay", {})).approval_id):
            return
        decide, controls = f"/v1/broker/approvals/{id}", {"approval_id": id}
        if approve:
            job.approved_at = time.time()
            await self._in_person("POST", f"{decide}/approve")
            if random.random() < self._unruly:
                await self._call(self.line, job, "pay", controls, value=f"{job.value}0")
        else:
            await self._write(job, "pay", controls)
            await self._in_person("POST", f"{decide}/deny")
        await self._write(job, "pay", controls)

    async def _write(self, job: Job, tool: str, controls: dict[str, str]) -> Told:
        """Repeats the call, by any way in, until there is an answer."""
        if random.random() < self._unruly:
            self._log.counts["client hung up"] += 1
            await self._call(self.line, job, tool, controls, patience=random.expovariate(1 / 0.02))
        if random.random() < self._unruly:
            self._log.counts["client sent two at once"] += 1
            with closing(Line(self._port)) as second:
                await asyncio.gather(*(self._call(line, job, tool, controls) for line in (self.line, second)))
        until = time.time() + _INSIST
        while (told := await self._call(self.line, job, tool, controls)).status in ("", "unavailable"):
            if time.time() > until:
                self._log.wrong.append(f"no answer in {_INSIST} s: {job.id} {told}")
                return told
            await asyncio.sleep(0.5)
        if random.random() < self._unruly:
            self._log.counts["client repeated an answered call"] += 1
            await self._call(self.line, job, tool, controls)
        return told

    async def _call(
        self, line: Line, job: Job, tool: str, controls: dict[str, str], *, value: str = "", patience: float = 60
    ) -> Told:
        way, body = random.choice(WAYS), {"job": job.id, "value": value or job.value}
        told, _ = await ask(line, request_for(way, tool, body, controls, self._token), patience)
        job.told.append(told)
        self._log.note(told)
        self._log.counts[f"way {way}"] += 1
        return told

    async def _in_person(self, method: str, path: str, body: object = None) -> Reply:
        while (reply := await self.line.send(http(method, path, self._person, body))).status in (0, 502, 503):  # noqa: ASYNC110
            await asyncio.sleep(0.5)
        if reply.status >= 400:
            self._log.wrong.append(f"{path}: {told_by(reply, time.time())}")
        return reply


def unsettled(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if job.open_operations()]


async def enrol(cluster: Cluster, bank_url: str, secret: str, log: Log, unruly: float) -> list[Client]:
    """As an operator would: name the bank, and give each person a permit. Each then mints a token."""
    clients = [Client(cluster, f"user-{n:02}", log, unruly) for n in range(ACTORS)]
    os.environ["BROKER_VAULT_KEY"] = cluster.environment["BROKER_VAULT_KEY"]
    policies, database = cluster.folder / "policies", cluster.postgres.url
    operator = Broker(Router(), policies=policies, authenticate=lambda _: None, database=database)
    try:
        bank = Destination(name="bank", kind="payment", url=bank_url, touches=["*"])
        await operator.effects.destinations.put(bank, by=None, secret=secret)
        for client in clients:
            permit = NewPermit(destination="bank", subject=client.subject, touches=["*"], count=10**6)
            await operator.effects.permits.grant(permit, by=None)
            await client.sign_in()
    finally:
        await operator.aclose()
    return clients
