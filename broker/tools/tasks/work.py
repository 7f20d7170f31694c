"""Makes a call into a task, resumes one that has been approved, and stores how each ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import pydantic_core

from broker.background import Background
from broker.core.actor import Actor
from broker.core.ids import new_id
from broker.core.outcome import Abort, Effects, Outcome
from broker.core.progress import Follower
from broker.core.reply import GateResult
from broker.core.states import HEARTBEAT
from broker.gate.approvals import Approvals
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.outcomes import running, too_slow
from broker.gate.request import STALE, AuthorizedRequest
from broker.product.forwarded import ForwardedContext
from broker.store import tasks
from broker.store.database import StoreDown, StoreRejected
from broker.store.operations import Operation
from broker.store.sql import Tx
from broker.store.tasks import Task
from broker.store.vault import SecretUnavailable
from broker.tools.registry import ToolRegistry, UnknownTool
from broker.tools.results import Continuation, ToolResult, result_of
from broker.tools.runner import ToolRunner
from broker.tools.step_outcomes import NOT_UNDONE, in_words, with_advice_to_start_over
from broker.tools.tasks.records import KEEP_RESULT, Handle, TaskRecords, is_bulky
from broker.tools.tasks.results import KeptResult, TaskResults

log = logging.getLogger("broker")

# A resumed call that is turned away for one of these reasons has spent nothing, and the next poll tries it again.
_PASSING_FAULTS = (
    *("rate_limited", "too_many_calls", "overloaded"),
    *("store_unavailable", "authentication_unavailable", "unauthenticated"),
)
# Identical calls share one approval, and an approved one is no longer pending, so more tasks than approvals can wait.
_WAITING_FOR_EACH_APPROVAL = 2


class ToolCall(NamedTuple):
    """A call as its client sent it. The credential is no part of it."""

    tool: str
    arguments: dict[str, Any]


class NewTask(NamedTuple):
    handle: Handle
    task: Task


@dataclass(frozen=True)
class TaskWork:
    records: TaskRecords
    results: TaskResults
    approvals: Approvals
    tools: ToolRegistry
    runner: ToolRunner
    background: Background

    async def as_task(self, call: ToolCall, result: ToolResult, follower: Follower, actor: Actor) -> NewTask | None:
        """For a client that takes tasks. None if the call must be answered as `without_task` has it."""
        # A task that has been stored must be followed, even if its client leaves just then.
        return await asyncio.shield(self.background.spawn(self._begin(call, result, follower, actor, resumes=True)))

    async def as_running(self, call: ToolCall, result: ToolResult, follower: Follower, actor: Actor) -> ToolResult:
        """For any other client. The result says how to ask `get_operation` for the rest."""
        new = await asyncio.shield(self.background.spawn(self._begin(call, result, follower, actor, resumes=False)))
        if new is None:
            return self.without_task(result)
        outcome = running(new.handle.text, write=not new.task.is_read)
        # A write's `operation_id` is its id in the ledger, whatever its handle has beside that.
        outcome = replace(result.outcome, detail=outcome.detail, operation_id=new.task.operation_id or new.handle.text)
        return self._plain(outcome)

    def without_task(self, result: ToolResult) -> ToolResult:
        """A write is in the ledger in any case, but a read that could not be made a task has been stopped."""
        if result.rest and not result.rest.request.rule.write:
            return self._plain(too_slow(write=False))
        return result

    async def resume(
        self, handle: Handle, task: Task, forwarded: ForwardedContext, actor: Actor
    ) -> asyncio.Future[object | None] | None:
        """Sends an approved call through the gate as `actor`, unless another poll has just done so.

        The future gives the result in MCP's form, or None if the task has not ended with it.
        """
        call = ToolCall(*pydantic_core.from_json(self.records.open(handle, task, "call")))
        worker, expires_at = self.records.workers.id, self._latest_expiry()
        claimed = await self.records.change(task, state="running", worker=worker, expires_at=expires_at)
        if claimed is None:
            return None
        follower = Follower()
        calling = self._call_again(call, claimed, replace(forwarded, follower=follower), actor)
        return self.background.spawn(self._see_through(handle, claimed, calling, follower, actor))

    async def withdraw(self, task: Task, actor: Actor) -> None:
        """An approval that has been spent, or has ended, stays as it is."""
        if task.approval_id:
            with suppress(Abort):
                await self.approvals.decide(task.approval_id, "withdrawn", actor)

    async def end_with(self, handle: Handle, task: Task, outcome: Outcome) -> Task | None:
        """Ends a task whose call is not to be resumed."""
        result = self._plain(await self.end_paused_tool(task, outcome))
        kept = KeptResult.of(result, self.results.wire_of(task, result), None)
        return await self.records.end(task, result=self.records.seal(handle, task, "result", kept.dump()))

    async def end_paused_tool(self, task: Task, outcome: Outcome) -> Outcome:
        """Gives a tool that waits for this task's approval the task's outcome, so that the ledger says the same."""
        paused = await self._paused_tool(task)
        outcome = _after_steps(outcome, paused)
        if paused and paused.awaits == task.approval_id and outcome.status != "approval_required":
            await self.results.operations.end_paused(paused, outcome)
        return outcome

    # Beginning

    async def _begin(
        self, call: ToolCall, result: ToolResult, follower: Follower, actor: Actor, *, resumes: bool
    ) -> NewTask | None:
        rest, new = result.rest, None
        try:
            new = await self._store(call, result, actor, resumes=resumes)
        except (StoreDown, SecretUnavailable) as error:
            log.warning("A call to %s could not be kept as a task: %s", call.tool, error)
        finally:
            if rest and new is None:
                rest.stop()
        if rest and new:
            self.background.spawn(self._see_through(*new, _ending_of(rest), follower, actor, rest.stop))
        return new

    async def _store(self, call: ToolCall, result: ToolResult, actor: Actor, *, resumes: bool) -> NewTask | None:
        outcome, rest, records, now = result.outcome, result.rest, self.records, self.records.clock()
        task = Task(
            id="",
            tenant=actor.tenant,
            subject=actor.subject,
            connection=actor.connection,
            tool=call.tool,
            # With no `rest`, the call repeats a write that is running, and the ledger will have its result.
            state="ended",
            created_at=now,
            updated_at=now,
            expires_at=self._latest_expiry(),
            operation_id=outcome.operation_id,
        )
        ids, may_resume = [new_id(tasks.KIND, now)], False
        if outcome.status == "approval_required":
            task, may_resume = task._replace(**await self._waiting_for(outcome.approval_id)), True
        elif rest:
            task = task._replace(state="running", worker=records.workers.id, route=rest.request.route)
            may_resume = resumes and rest.request.has_steps and rest.request.rule.write
            if outcome.operation_id:
                # A tool that has paused and is slow again finds its operation's id taken.
                ids.insert(0, outcome.operation_id)
        for id in ids:
            handle = records.new_handle(id)
            task = task._replace(id=id, key_digest=handle.key_digest)
            if may_resume:
                task = task._replace(call=records.seal(handle, task, "call", pydantic_core.to_json(call).decode()))
            if await records.database.write(partial(self._add, task=task), bulky=is_bulky(task)):
                return NewTask(handle, task)
        return None

    def _add(self, tx: Tx, task: Task) -> bool:
        most = self.records.settings.limits.pending_approvals * _WAITING_FOR_EACH_APPROVAL
        if task.state == "waiting" and tasks.count_waiting(tx, (task.tenant, task.subject), task.created_at) >= most:
            return False
        return tasks.add(tx, task)

    async def _waiting_for(self, approval_id: str | None) -> dict[str, Any]:
        """The fields of a task that waits. Its call is kept no longer than the approval could be used."""
        approval = await self.approvals.get(approval_id or "", None)
        expires_at = approval.expires_at if approval else self.records.clock()
        return {"state": "waiting", "approval_id": approval_id, "expires_at": expires_at, "progress": None}

    def _latest_expiry(self) -> float:
        """When a task that starts to run now will have expired, however long it takes."""
        return self.records.clock() + self.records.settings.limits.longest_call + KEEP_RESULT

    # Running

    async def _call_again(
        self, call: ToolCall, task: Task, forwarded: ForwardedContext, actor: Actor
    ) -> tuple[ToolResult, AuthorizedRequest | None]:
        try:
            tool = await self.tools.find(call.tool, actor)
        except UnknownTool:
            return self.runner.turn_away(Abort(STALE), call.tool, actor), None
        except StoreDown:
            return self._plain(STORE_DOWN), None
        result = await self.runner.call(tool, {**call.arguments, "approval_id": task.approval_id}, forwarded, actor)
        if result.rest:
            return await _ending_of(result.rest)
        return result, None

    async def _see_through(
        self,
        handle: Handle,
        task: Task,
        work: Awaitable[tuple[ToolResult, AuthorizedRequest | None]],
        follower: Follower,
        actor: Actor,
        stop: Callable[[], None] | None = None,
    ) -> object | None:
        heartbeat = self.background.spawn(self._beat(handle, task, follower, stop))
        try:
            result, request = await work
            return await self._settle_patiently(handle, task, result, request, actor)
        except Exception:
            # The task now falls silent, and is then answered as one whose process has died.
            log.exception("The task of a call to %s failed", task.tool)
            return None
        finally:
            heartbeat.cancel()

    async def _beat(self, handle: Handle, task: Task, follower: Follower, stop: Callable[[], None] | None) -> None:
        """Tells the other replicas that the task is alive, and learns from them whether it is still wanted."""
        records = self.records
        while True:
            with suppress(StoreDown, SecretUnavailable):
                progress = None
                if follower.latest:
                    progress = records.seal(handle, task, "progress", follower.latest.in_words())
                beat = partial(tasks.beat, task=task, progress=progress, now=records.clock())
                if not await records.database.write(beat):
                    break
            await asyncio.sleep(min(HEARTBEAT, records.settings.limits.deadline))
        if stop:
            stop()

    # Ending

    async def _settle_patiently(
        self, handle: Handle, task: Task, result: ToolResult, request: AuthorizedRequest | None, actor: Actor
    ) -> object | None:
        """If the store is down, the result waits for it, for as long as it would have been kept."""
        for _ in range(KEEP_RESULT):
            try:
                return await self._settle(handle, task, result, request, actor)
            except StoreRejected:
                raise
            except StoreDown:
                await asyncio.sleep(1)
        return None

    async def _settle(
        self, handle: Handle, task: Task, result: ToolResult, request: AuthorizedRequest | None, actor: Actor
    ) -> object | None:
        outcome, records = result.outcome, self.records
        # The call is read again, since it may have been sealed under a new key meanwhile.
        stored = await records.own(handle, actor)
        if stored.version != task.version:
            return None
        task = stored
        if task.call and outcome.status == "approval_required":
            await self._wait_again(handle, task, outcome.approval_id, outcome.operation_id, actor)
            return None
        if task.call and task.approval_id and outcome.code in _PASSING_FAULTS and outcome.operation_id is None:
            await self._wait_again(handle, task, task.approval_id, task.operation_id, actor)
            return None
        if outcome.status == "running":
            await records.end(task, operation_id=outcome.operation_id)
            return None

        if task.approval_id and await self._paused_tool(task):
            # The gate has refused to resume the tool.
            await self.withdraw(task, actor)
            ended = await self.end_paused_tool(task, outcome)
            if ended is not outcome:
                result = self._plain(ended)

        # The refusal of a call that did not run may name another call's operation.
        operation_id = task.operation_id
        if outcome.operation_id and outcome.earlier is None and outcome.code != "idempotency_conflict":
            operation_id = outcome.operation_id
        wire = self.results.wire_of(task, result)
        kept = KeptResult.of(result, wire, await self._rule_digest(request, operation_id))
        if request and not request.rule.write:
            kept = kept.for_read(request)
        await records.end(task, operation_id=operation_id, result=records.seal(handle, task, "result", kept.dump()))
        return wire

    async def _wait_again(
        self, handle: Handle, task: Task, approval_id: str | None, operation_id: str | None, actor: Actor
    ) -> None:
        await self.records.change(task, operation_id=operation_id, **await self._waiting_for(approval_id))
        # A client that has cancelled asks no more, so nothing else would withdraw the new approval.
        task = await self.records.own(handle, actor)
        if task.cancel_asked:
            await self.withdraw(task, actor)

    async def _paused_tool(self, task: Task) -> Operation | None:
        operation = await self.records.operation_of(task)
        if operation and operation.state == "paused":
            return operation
        return None

    async def _rule_digest(self, request: AuthorizedRequest | None, operation_id: str | None) -> str | None:
        if request:
            return request.rule.digest
        if operation_id is None:
            return None
        operation = await self.results.operations.get(operation_id, None)
        rule = self.tools.catalogue.rulebook.rule_of(operation.route)
        return rule.digest if rule else None

    def _plain(self, outcome: Outcome) -> ToolResult:
        return result_of(GateResult(outcome), None, self.records.settings)


async def _ending_of(rest: Continuation) -> tuple[ToolResult, AuthorizedRequest]:
    return await rest.result(), rest.request


def _after_steps(outcome: Outcome, paused: Operation | None) -> Outcome:
    """The outcome of a call that goes no further, given what its tool did before it paused."""
    if paused is None or paused.effects == "not_started":
        return outcome
    detail = f"{NOT_UNDONE} Of the step that stopped it: {in_words(outcome)}"
    outcome = replace(outcome, effects=cast(Effects, paused.effects), detail=detail, operation_id=paused.id)
    if outcome.status == "approval_required":
        return outcome
    return replace(outcome, status="failed", detail=with_advice_to_start_over(detail))
