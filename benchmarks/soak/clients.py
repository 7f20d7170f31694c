"""Assistants that hang up, repeat themselves and try their luck."""

import asyncio
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import closing

import orjson

from benchmarks.load import http
from benchmarks.soak.checker import TASK_LOST, Job, Told
from benchmarks.soak.log import Log
from benchmarks.soak.people import Person, Team
from benchmarks.soak.provider import TOKEN_PREFIX
from benchmarks.soak.wire import WAYS, Line, Reply, ask, request_for, task_request

MIX = {
    "read": 62,
    "keyed": 15,
    "keyless": 15,
    "approved": 3,
    "unapproved": 1,
    "cancelled": 0.5,
    "small transfer": 1,
    "two votes": 1.5,
    "one vote": 1,
}
LONG_MIX = {"long read": 1, "long write": 2}
"""Each of these outlasts the deadline, so they have clients of their own."""
_NEED_APPROVAL = ("approved", "unapproved", "cancelled", "two votes", "one vote")
# Up to this amount, routes.yaml lets a transfer run with no approval.
_SMALL = 1000
# Inside the five minutes for which the broker knows a write without a key again.
_INSIST = 120
_NO_ANSWER = ("", "unavailable")
_PAUSE = 0.5


class Client:
    """One person's assistant. That share of its writes is `unruly` in each of three ways."""

    def __init__(
        self, person: Person, log: Log, team: Team | None = None, *, unruly: float = 0, ways: Sequence[str] = WAYS
    ) -> None:
        self.person, self.line, self.jobs = person, Line(person.port), list[Job]()
        self._log, self._team, self._unruly, self._ways, self._token = log, team, unruly, ways, ""

    async def connect(self) -> None:
        await self.person.sign_in()
        self._token = await self.person.make_token()

    async def work(self, mix: Mapping[str, float], until: int) -> None:
        while self._log.calls < until or not self._log.disturbed:
            await self.do(random.choices(list(mix), list(mix.values()))[0])

    async def do(self, kind: str) -> None:
        self._log.counts[f"job {kind}"] += 1
        match kind:
            case "read":
                await self.read()
            case "long read":
                await self.read("get_report")
            case "keyed" | "long write":
                job = self._new_job(kind)
                await self._write(job, "add_note" if kind == "keyed" else "export", {"idempotency_key": job.id})
            case "keyless":
                await self._write(self._new_job(kind), "add_note", {})
            case "small transfer":
                await self._write(self._new_job(kind), "transfer", {})
            case "approved" | "unapproved":
                await self._pay(self._new_job(kind), approve=kind == "approved")
            case "cancelled":
                await self._cancel_payment(self._new_job(kind))
            case _:
                await self._transfer(self._new_job(kind), approve=kind == "two votes")

    async def follow_up(self) -> int:
        """Asks after each operation whose end is not known, and says how many writes stay so."""
        for job in self.jobs:
            for id in job.open_operations():
                told, _ = await self._get_operation(id)
                if told.status:
                    job.told.append(told)
        return len(unsettled(self.jobs))

    async def read(self, tool: str = "get_account", patience: float = 60) -> Told:
        way = random.choice(self._ways)
        told, reply = await self._ask(self.line, way, request_for(way, tool, {}, {}, self._token), patience)
        if told.status == "working":
            told, reply = await self._follow(self.line, told.task_id)
        elif told.status == "running":
            told, reply = await self._wait_for_read(told.operation_id)
        if told.status in _NO_ANSWER:
            await asyncio.sleep(_PAUSE)
        elif reply.status != 200 or self.person.subject.encode() not in reply.body:
            self._log.wrong.append(f"{self.person.subject} read {told} in {reply}")
        return told

    def _new_job(self, kind: str) -> Job:
        value = random.randint(1, _SMALL) if kind == "small transfer" else random.randint(_SMALL + 1, 10**6)
        id = f"{kind.replace(' ', '-')}-{len(self._log.jobs)}"
        job = Job(id, str(value), kind in _NEED_APPROVAL, subject=self.person.subject)
        self._log.jobs.append(job)
        self.jobs.append(job)
        return job

    # Writes that need approval

    async def _pay(self, job: Job, *, approve: bool) -> None:
        id = (await self._write(job, "pay", {})).approval_id
        if not id:
            return
        if approve:
            job.approved_at = time.time()
            await self.person.decide(id, "approve")
        else:
            await self._write(job, "pay", {"approval_id": id})
            await self.person.decide(id, "deny")
        await self._go_on(job, "pay", id)

    async def _transfer(self, job: Job, *, approve: bool) -> None:
        """It is first tried with one approver's vote, cast twice, and the requester's own."""
        assert self._team, "a transfer needs approvers"
        id = (await self._write(job, "transfer", {})).approval_id
        if not id:
            return
        job.awaited_notice = id
        await self._team.webhook.wait_for(id)
        first, second = random.sample(self._team.approvers, 2)
        own_vote = self.person.decide(id, "approve", may_be_refused=True)
        await asyncio.gather(first.decide(id, "approve"), first.decide(id, "approve"), own_vote)
        await self._write(job, "transfer", {"approval_id": id})
        if approve:
            job.approved_at = time.time()
        await second.decide(id, "approve" if approve else "deny")
        await self._go_on(job, "transfer", id)

    async def _cancel_payment(self, job: Job) -> None:
        """Cancels an approved task just as a poll resumes it. Either may win, and the task must say which did."""
        told = await self._call(self.line, job, "pay", {}, way="task")
        if not told.task_id:
            return
        job.approved_at = time.time()
        await self.person.decide(told.approval_id, "approve")
        cancel = task_request("tasks/cancel", {"taskId": told.task_id}, self._token)
        await asyncio.gather(self._finish_task(job, told.task_id), self.line.send(cancel))

    async def _go_on(self, job: Job, tool: str, approval_id: str) -> None:
        """After the decision, the job's tasks race for the one approval. With no task, the call is repeated."""
        controls = {"approval_id": approval_id}
        if self._is_unruly("client changed the amount"):
            await self._call(self.line, job, tool, controls, value=f"{job.value}0")
        tasks = [told.task_id for told in job.told if told.task_id and told.status == "approval_required"]
        if tasks and self._is_unruly("client polled twice at once"):
            tasks *= 2
        endings = await asyncio.gather(*(self._finish_task(job, task_id) for task_id in tasks))
        if all(told.status in _NO_ANSWER for told in endings) or self._is_unruly("client repeated an ended task"):
            await self._write(job, tool, controls)

    # Calls

    async def _write(self, job: Job, tool: str, controls: dict[str, str]) -> Told:
        """Repeats the call, by any way in, until there is an answer."""
        if self._is_unruly("client hung up"):
            await self._call(self.line, job, tool, controls, patience=random.expovariate(1 / 0.02))
        if self._is_unruly("client sent two at once"):
            with closing(Line(self.person.port)) as second:
                await asyncio.gather(*(self._call(line, job, tool, controls) for line in (self.line, second)))
        until = time.time() + _INSIST
        told = await self._call(self.line, job, tool, controls)
        while told.status in _NO_ANSWER:
            if time.time() > until:
                self._log.wrong.append(f"no answer in {_INSIST} s: {job.id} {told}")
                return told
            await asyncio.sleep(_PAUSE)
            told = await self._call(self.line, job, tool, controls)
        if self._is_unruly("client repeated an answered call"):
            await self._call(self.line, job, tool, controls)
        return told

    async def _call(
        self,
        line: Line,
        job: Job,
        tool: str,
        controls: dict[str, str],
        *,
        way: str = "",
        value: str = "",
        patience: float = 60,
    ) -> Told:
        """If the call becomes a task that runs, the task's end is the call's answer."""
        way, body = way or random.choice(self._ways), {"job": job.id, "value": value or job.value}
        told, _ = await self._ask(line, way, request_for(way, tool, body, controls, self._token), patience)
        if told.status == "working":
            ending, _ = await self._follow(line, told.task_id)
            told = ending._replace(at=told.at)
        job.told.append(told)
        return told

    async def _ask(self, line: Line, way: str, request: bytes, patience: float = 60) -> tuple[Told, Reply]:
        told, reply = await ask(line, request, patience)
        self._log.note(way, told)
        if TOKEN_PREFIX.encode() in reply.body:
            self._log.wrong.append(f"a linked credential reached its client in {reply}")
        return told, reply

    def _is_unruly(self, how: str) -> bool:
        is_unruly = random.random() < self._unruly
        if is_unruly:
            self._log.counts[how] += 1
        return is_unruly

    # Coming back for a result

    async def _finish_task(self, job: Job, task_id: str) -> Told:
        """Follows a task whose approval has been decided. Any poll may be the one that makes the call."""
        at = time.time()
        with closing(Line(self.person.port)) as line:
            ending, _ = await self._follow(line, task_id)
        job.told.append(ending._replace(at=at))
        return ending

    async def _follow(self, line: Line, task_id: str) -> tuple[Told, Reply]:
        """Polls until the task ends. One that never does is lost."""
        self._log.counts["task followed"] += 1
        poll, until = task_request("tasks/get", {"taskId": task_id}, self._token), time.time() + _INSIST
        if self._is_unruly("client hung up on a poll"):
            await self._ask(line, "poll", poll, patience=random.expovariate(1 / 0.02))
        while time.time() < until:
            told, reply = await self._ask(line, "poll", poll)
            # An answer with no task in it is about the poll, which did not get through.
            has_ended = told.task_id and told.status not in ("working", "approval_required")
            if has_ended or told.status == TASK_LOST:
                return told, reply
            await asyncio.sleep(_PAUSE)
        return Told(time.time(), TASK_LOST, code="never_ended", task_id=task_id), Reply()

    async def _wait_for_read(self, id: str) -> tuple[Told, Reply]:
        until = time.time() + _INSIST
        told, reply = await self._get_operation(id)
        while told.status in ("", "running") and time.time() < until:
            await asyncio.sleep(_PAUSE)
            told, reply = await self._get_operation(id)
        return told, reply

    async def _get_operation(self, id: str) -> tuple[Told, Reply]:
        """Its status is empty if the broker could not say."""
        headers = {"authorization": f"Bearer {self._token}"}
        reply = await self.line.send(http("GET", f"/v1/broker/operations/{id}", headers))
        if 400 <= reply.status < 500:
            self._log.wrong.append(f"{self.person.subject} asked for {id}, and got {reply}")
        if reply.status != 200:
            return Told(time.time()), reply
        said = orjson.loads(reply.body)
        return Told(time.time(), said["status"], said["effects"], said["code"], id), reply


def unsettled(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if job.open_operations()]
