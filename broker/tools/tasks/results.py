"""Keeps a task's result, and gives it again only while the rule and the product still allow its caller."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import orjson
import pydantic_core

from broker.core.actor import Actor
from broker.core.outcome import Outcome
from broker.core.reply import GateResult, Reply
from broker.core.request import ApiRequest
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.operations import ANSWER_NOT_GIVEN, Operations, refusal_by_rule
from broker.gate.ledger.records import outcome_of
from broker.gate.outcomes import broken, running
from broker.gate.request import AuthorizedRequest
from broker.gate.subrequests import Subrequests
from broker.openapi import Checker
from broker.store import tasks
from broker.store.operations import Operation
from broker.store.tasks import Task
from broker.store.vault import SecretUnavailable
from broker.tools.registry import ToolRegistry
from broker.tools.results import ToolResult, result_of
from broker.tools.tasks.records import Handle, NoSuchTask, TaskRecords
from broker.tools.tasks.removals import allows_after_removal
from broker.tools.tool import Plan, is_declarable

_READ_LOST = broken("interrupted", "Its process stopped before it had the answer.", 502, write=False)
_READ_WITHHELD = Outcome("refused", "none", "check_refused", 403, ANSWER_NOT_GIVEN)
_RULE_CHANGED = replace(_READ_WITHHELD, detail="Its answer is not given, since its rule has changed. Call it again.")
_CANCELLED = Outcome("refused", "none", "cancelled", 499, "The client cancelled this call.")
_WAITING = Outcome(
    "approval_required",
    "not_started",
    "approval_required",
    428,
    "Your client goes on with this task once it is approved.",
)
_A_FILE = "(A file, which only a client that takes tasks is given.)"
_LOOK_EVERY = 0.1


class KeptResult(NamedTuple):
    """A tool result as its client is sent it, with what is needed to ask the rule's `check` about it."""

    wire: str
    outcome: list[Any]
    """The first fields of an Outcome, as far as its `approval_id`."""
    has_answer: bool
    """Whether it holds anything of the product's, beside the outcome."""
    rule_digest: str | None = None
    intent: str | None = None
    """A read's request, and its `body` in base64. A write's are in the ledger."""
    body: str = ""

    @classmethod
    def of(cls, result: ToolResult, wire: dict[str, Any], rule_digest: str | None) -> "KeptResult":
        told = result.outcome
        outcome = [told.status, told.effects, told.code, told.http_status, told.detail]
        # Even an answer with no body can show headers, in a second block.
        has_answer = bool(result.body) or len(result.content) > 1
        encoded = orjson.dumps(wire).decode()
        return cls(encoded, [*outcome, told.operation_id, told.approval_id], has_answer, rule_digest)

    def for_read(self, read: AuthorizedRequest) -> "KeptResult":
        return self._replace(intent=read.intent.dump(), body=base64.b64encode(read.body).decode())

    def dump(self) -> str:
        return orjson.dumps(self._asdict()).decode()

    def is_overtaken_by(self, operation: Operation) -> bool:
        """Whether a ruling, a read-back or a later run has put another outcome in place of this one."""
        if operation.state in ("intended", "paused"):
            return False
        told, recorded = Outcome(*self.outcome), outcome_of(operation)
        if told.code == "output_invalid":
            # The ledger knows nothing of a tool's declared output.
            return not recorded.ok
        return (told.effects, told.code) != (recorded.effects, recorded.code)

    def describes(self, operation: Operation) -> bool:
        """Whether its answer may be given with the operation's present outcome."""
        return Outcome(*self.outcome).http_status == operation.http_status

    def as_answer(self, outcome: Outcome) -> GateResult:
        """Puts the blocks together as one reply, which is how `get_operation` gives a result."""
        blocks = pydantic_core.from_json(self.wire)["content"]
        if not self.has_answer:
            return GateResult(outcome)
        summary = _summary_in(blocks[-1])
        if len(blocks) > 1 and summary:
            # The last block has the notes on the answer, such as that it was cut.
            blocks, outcome = blocks[:-1], replace(outcome, detail=summary.get("detail", outcome.detail))
        text = "\n".join(each.get("text", _A_FILE) for each in blocks)
        return GateResult(outcome, Reply(outcome.http_status, (), text.encode()))


class FoundCall(NamedTuple):
    """What `get_operation` has found."""

    answer: GateResult
    route: str | None
    started_at: float
    progress: str | None = None


@dataclass(frozen=True)
class TaskResults:
    records: TaskRecords
    operations: Operations
    tools: ToolRegistry

    async def of_ended(self, handle: Handle, task: Task, subrequests: Subrequests) -> object | None:
        """The result in MCP's form, or None if the task follows an operation that is still running."""
        has_expired = task.has_expired(self.records.clock())
        if task.operation_id is None:
            if has_expired:
                raise NoSuchTask
            found = await self._without_operation(handle, task, subrequests)
            if isinstance(found, KeptResult):
                return orjson.Fragment(found.wire)
            return self.wire_of(task, self._shaped(task, GateResult(found)))

        operation = await self.operations.recovered(await self.operations.get(task.operation_id, None))
        if has_expired and operation.state == "paused":
            raise NoSuchTask
        holder = task if task.result else await self._holder(operation.id, subrequests.actor)
        if task.result is None and (operation.state == "intended" or self._is_running(holder)):
            return None
        kept = await self._kept_for(operation, handle, holder, subrequests)
        if kept is None or operation.effects == "unknown":
            operation = await self.operations.prove(operation, subrequests)
        if kept and not kept.is_overtaken_by(operation):
            return orjson.Fragment(kept.wire)
        answer = await self.operations.stored_answer(operation, subrequests)
        if answer.reply is None and kept and kept.describes(operation):
            # The kept answer has been shaped already.
            return self.wire_of(task, result_of(_with_outcome_of(operation, kept), None, self.records.settings))
        return self.wire_of(task, self._shaped(task, answer))

    async def find(self, handle: Handle, actor: Actor, subrequests: Subrequests) -> FoundCall:
        """Waits a while for an operation or a long read to end, and says what is then known of it."""
        # The other half of the deadline is left for the read-back and the `check`.
        seconds = self.records.settings.limits.deadline / 2
        operation_id = handle.id
        if handle.id.startswith(tasks.KIND):
            task = await self.records.own(handle, actor)
            task, seconds = await self._wait(task, seconds), 0
            begun = await self.records.operation_of(task)
            if begun is None:
                answer = await self._answer_without_operation(handle, task, subrequests)
                return FoundCall(answer, task.route, task.created_at, self.records.progress_of(handle, task))
            operation_id = begun.id

        operation = await self.operations.get(operation_id, actor)
        holder = await self._holder(operation.id, actor)
        if holder and self._is_running(holder):
            holder = await self._wait(holder, seconds)
            operation = await self.operations.recovered(await self.operations.get(operation.id, None))
        else:
            operation = await self.operations.wait(operation, seconds)
            holder = holder or await self._holder(operation.id, actor)
        operation = await self.operations.prove(operation, subrequests)
        answer = await self.operations.stored_answer(operation, subrequests)
        if answer.reply is None:
            kept = await self._kept_for(operation, handle, holder, subrequests)
            if kept and kept.describes(operation) and operation.state != "paused":
                answer = _with_outcome_of(operation, kept)
        progress = self.records.progress_of(handle, holder) if holder else None
        return FoundCall(answer, operation.route, operation.created_at, progress)

    def wire_of(self, task: Task, result: ToolResult) -> dict[str, Any]:
        tool = self.tools.catalogue.tools.get(task.tool)
        return result.wire(declares_output=tool is not None and is_declarable(tool.output))

    async def _answer_without_operation(self, handle: Handle, task: Task, subrequests: Subrequests) -> GateResult:
        if task.has_expired(self.records.clock()):
            raise NoSuchTask
        if self._is_running(task):
            return GateResult(running(handle.text, write=not task.is_read))
        if task.call:
            return GateResult(replace(_WAITING, approval_id=task.approval_id))
        found = await self._without_operation(handle, task, subrequests)
        if isinstance(found, KeptResult):
            return found.as_answer(Outcome(*found.outcome))
        return GateResult(found)

    async def _without_operation(self, handle: Handle, task: Task, subrequests: Subrequests) -> KeptResult | Outcome:
        """The result of a read, or of a write that was never started."""
        if task.state == "cancelled":
            return _CANCELLED
        if task.result is None:
            return _READ_LOST
        kept = KeptResult(**orjson.loads(self.records.open(handle, task, "result")))
        if kept.intent is None or task.route is None:
            return kept
        if await _may_give(kept, task.route, Intent.load(kept.intent), base64.b64decode(kept.body), subrequests):
            return kept
        refusal = refusal_by_rule(task.route, subrequests)
        if refusal:
            return refusal
        rule = subrequests.rulebook.rule_of(task.route)
        return _READ_WITHHELD if rule and rule.digest == kept.rule_digest else _RULE_CHANGED

    async def _kept_for(
        self, operation: Operation, handle: Handle, holder: Task | None, subrequests: Subrequests
    ) -> KeptResult | None:
        if holder is None or holder.result is None or holder.has_expired(self.records.clock()):
            return None
        try:
            kept = KeptResult(**orjson.loads(self.records.open(handle, holder, "result")))
        except SecretUnavailable:
            return None
        if await _may_give(kept, operation.route, Intent.load(operation.request), operation.body, subrequests):
            return kept
        return None

    async def _holder(self, operation_id: str, actor: Actor) -> Task | None:
        find = partial(tasks.of_operation, operation_id=operation_id, key=actor.key, connection=actor.connection)
        return await self.records.database.lookup(find)

    def _is_running(self, task: Task | None) -> bool:
        return task is not None and task.state == "running" and not self.records.is_lost(task)

    async def _wait(self, task: Task, seconds: float) -> Task:
        while self._is_running(task) and seconds > 0:
            await asyncio.sleep(min(_LOOK_EVERY, seconds))
            seconds -= _LOOK_EVERY
            latest = await self.records.database.lookup(partial(tasks.get, id=task.id))
            task = latest or task
        return task

    def _shaped(self, task: Task, answer: GateResult) -> ToolResult:
        """Shapes an answer from the ledger as the tool declares it. The caller's own `select` is no longer known."""
        tool, plan = self.tools.catalogue.tools.get(task.tool), None
        if tool and tool.spec:
            output = Checker(tool.spec.output) if tool.spec.output else None
            plan = Plan(ApiRequest("GET", "/"), "tool", select=tool.spec.select, output=output)
        return result_of(answer, plan, self.records.settings)


async def _may_give(kept: KeptResult, route: str, intent: Intent, body: bytes | None, subrequests: Subrequests) -> bool:
    if not kept.has_answer:
        return True
    rule = subrequests.rulebook.rule_of(route)
    # A rule that has changed may hide more than it did when the result was made.
    if rule is None or rule.digest != kept.rule_digest:
        return False
    if await subrequests.allows(route, intent, body, if_unchecked=True):
        return True
    has_taken_effect = rule.write and Outcome(*kept.outcome).ok
    return has_taken_effect and await allows_after_removal(rule, intent, body, subrequests)


def _with_outcome_of(operation: Operation, kept: KeptResult) -> GateResult:
    outcome = outcome_of(operation)
    answer = kept.as_answer(outcome)
    if kept.is_overtaken_by(operation):
        # The notes that were kept with the answer speak of its first outcome.
        return GateResult(outcome, answer.reply)
    return answer


def _summary_in(block: dict[str, Any]) -> dict[str, Any] | None:
    """The outcome that a result's last block repeats, if it does."""
    with suppress(ValueError):
        value = pydantic_core.from_json(block.get("text", ""))
        if isinstance(value, dict) and {"status", "effects", "code"} <= value.keys():
            return value
    return None
