"""The steps of a write: ledger look-up, terms and approval, intent, handler, read-back, record."""

import asyncio
import logging
from dataclasses import dataclass, replace

from broker.background import Background
from broker.config.settings import Settings
from broker.core.grant import Grant
from broker.core.outcome import Refusal, Stop
from broker.core.reply import Answer
from broker.core.visit import Visit
from broker.dispatch.exchange import Exchange
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit
from broker.gate.handlers import Handlers
from broker.gate.inquiry import Declined, Inquiry
from broker.gate.intent import Intent
from broker.gate.ledger import Draft, Entry, Ledger
from broker.gate.operations import Operations
from broker.gate.outcomes import answer_of
from broker.gate.overwrites import refuse_blind_overwrite
from broker.gate.own import STORE_DOWN
from broker.gate.passage import Admitted
from broker.gate.readback import is_provable, proved, read_back
from broker.gate.records import with_next_step
from broker.gate.repeats import answer_repeat
from broker.hosts.background_tasks import only_background_work_remains
from broker.store.database import StoreDown
from broker.store.operations import Operation

log = logging.getLogger("broker")
Answered = asyncio.Future[Answer]
"""Where a write's caller waits. It is cancelled if they leave."""

_MOST_ENTRIES = 10
_NOT_YET_COMMITTED = (
    "The route answered, but is still running and may not have committed its work. "
    "Ask get_operation before you rely on it."
)


@dataclass(frozen=True)
class Writes:
    settings: Settings
    ledger: Ledger
    approvals: Approvals
    operations: Operations
    handlers: Handlers
    audit: Audit
    background: Background

    async def run(self, admitted: Admitted, inquiry: Inquiry, intent: Intent) -> Answer:
        """The work is a task of its own, so that a write which has started is finished if the caller leaves."""
        answered: Answered = asyncio.get_running_loop().create_future()

        async def work() -> None:
            try:
                await self._write(admitted, inquiry, intent, answered)
            except Exception as error:
                if answered.done():
                    log.exception("%s failed after it was answered", admitted.rule.route)
                else:
                    answered.set_exception(error)
            finally:
                answered.cancel()
                admitted.release_slots()

        admitted.passage.running = self.background.spawn(work())
        return await answered

    async def _write(self, admitted: Admitted, inquiry: Inquiry, intent: Intent, answered: Answered) -> None:
        passage = admitted.passage
        try:
            entered = await self._enter_or_answer(admitted, inquiry, intent, answered)
        except Stop as stop:
            entered = stop.answer if isinstance(stop, Declined) else Answer(stop.outcome)
        except StoreDown as error:
            log.error("%s was not started: %s", admitted.rule.route, error)
            self.audit.note(self.audit.event_of(passage, STORE_DOWN))
            return _give(answered, Answer(STORE_DOWN))
        if not isinstance(entered, Answer):
            return await self._perform(admitted, inquiry, intent, *entered, answered)
        await self.audit.write(self.audit.event_of(passage, entered.outcome))
        return _give(answered, entered)

    async def _enter_or_answer(
        self, admitted: Admitted, inquiry: Inquiry, intent: Intent, answered: Answered
    ) -> tuple[Operation, Grant | None] | Answer:
        """The operation to run, or the answer for a write that has come before."""
        admitted.passage.stage = "ledger"
        draft = self.ledger.draft(admitted, intent)
        if intent.method != "DELETE" and not admitted.obstacle:
            try:
                await refuse_blind_overwrite(admitted, inquiry, intent)
            except Stop as stop:
                admitted.obstacle = stop
        for _ in range(_MOST_ENTRIES):
            entry, grant = await self._enter(draft, inquiry, answered)
            if entry.begun:
                return entry.operation, grant
            repeat = await answer_repeat(draft, entry.operation, self.operations, inquiry)
            if isinstance(repeat, Answer):
                return repeat
            draft = repeat
        raise Refusal("idempotency_conflict", "This call did not run. Call again with a fresh idempotency_key.", 409)

    async def _enter(self, draft: Draft, inquiry: Inquiry, answered: Answered) -> tuple[Entry, Grant | None]:
        admitted, grant = draft.admitted, None
        if admitted.obstacle:
            earlier = await self.ledger.look_up(draft)
            if earlier and (draft.has_key or earlier.state in ("intended", "unknown")):
                return Entry(earlier, begun=False), None
            admitted.passage.stage = "bind"
            raise admitted.obstacle
        if spec := admitted.rule.spec.approval:
            earlier = await self.ledger.look_up(draft)
            if earlier is None:
                offered = admitted.passage.approval_id if admitted.passage.parent else draft.approval_id
                fingerprint = draft.operation.fingerprint
                grant = await self.approvals.require(admitted, spec, inquiry, draft.intent, fingerprint, offered)
            elif earlier.state != "paused" or not draft.is_same_request(earlier):
                return Entry(earlier, begun=False), None
            else:
                await self.approvals.still_holds(admitted, spec, inquiry, draft.intent, earlier)
        admitted.passage.stage = "ledger"
        return await self.ledger.begin(draft, grant, answered.cancelled), grant

    async def _perform(
        self,
        admitted: Admitted,
        inquiry: Inquiry,
        intent: Intent,
        operation: Operation,
        grant: Grant | None,
        answered: Answered,
    ) -> None:
        limits = self.settings.limits
        admitted.passage.stage = "handler"
        if operation.state == "paused":
            admitted.effects = operation.effects
        visit = self.handlers.visit(admitted)
        visit.grant, visit.operation_id, visit.run_key = grant, operation.id, operation.run_key
        exchange = self.handlers.start(admitted, visit)
        await exchange.settle(limits.deadline)
        if exchange.spilled:
            # Its client is reading it, and is not waiting for a deadline.
            await _finish(exchange, limits.write_timeout)
        exchange.detach()
        may_commit = (
            exchange.complete and not exchange.ended and not only_background_work_remains(exchange.task, visit.task)
        )
        if may_commit:
            # The answer is not true until the transaction has ended, so that is waited for, but without a slot.
            admitted.release_slots()
            await asyncio.wait([exchange.task], timeout=limits.deadline / 2)
        ended, complete, first = exchange.ended, exchange.complete, self._answer(admitted, exchange, visit, operation)
        if may_commit and not ended and first.outcome.status == "accepted" and not visit.verdict:
            first = Answer(replace(first.outcome, effects="unknown", detail=_NOT_YET_COMMITTED), first.reply)
        given = await _verified(admitted, inquiry, intent, operation, first, ended=ended)
        kept = admitted.redactor.for_model(given)
        await self.ledger.record(admitted, operation, kept, ended=ended, forget=visit.has_sensitive_step)
        shown = admitted.redactor.for_rest(given) if admitted.passage.client else kept
        _give(answered, Answer(with_next_step(shown.outcome, operation, ended=ended), shown.reply))
        if ended:
            return
        if complete:
            # What still runs is background work, for which nobody is waiting.
            admitted.release_slots()
        await _finish(exchange, limits.write_timeout)
        if complete and exchange.error is None and visit.error is None and first.outcome.effects == "completed":
            return
        last = self._answer(admitted, exchange, visit, operation)
        # A cancelled handler may have left a thread behind, so its attempt has not surely ended.
        ended = exchange.ended and not isinstance(exchange.error, asyncio.CancelledError)
        admitted.passage.stage = "late"
        kept = admitted.redactor.for_model(last)
        await self.ledger.record(admitted, operation, kept, ended=ended, forget=visit.has_sensitive_step)

    def _answer(self, admitted: Admitted, exchange: Exchange, visit: Visit, operation: Operation) -> Answer:
        given = answer_of(exchange, visit, admitted, self.settings.login_url)
        approval_id = given.outcome.approval_id or operation.approval_id
        return Answer(given.outcome.of_operation(operation.id, approval_id), given.reply)


def _give(answered: Answered, answer: Answer) -> None:
    if not answered.done():
        answered.set_result(answer)


async def _finish(exchange: Exchange, patience: float) -> None:
    if not exchange.task.done() and not (await asyncio.wait([exchange.task], timeout=patience))[0]:
        exchange.task.cancel()
        await asyncio.wait([exchange.task], timeout=1)


async def _verified(
    admitted: Admitted, inquiry: Inquiry, intent: Intent, operation: Operation, given: Answer, *, ended: bool
) -> Answer:
    spec, reply = admitted.rule.spec.verify, given.reply
    if spec is None or not is_provable(given.outcome):
        return given
    # An error page is no description of what was made.
    describes_it = reply is not None and given.outcome.code != "route_failed"
    response = reply.body if reply and describes_it else None
    present = await read_back(spec, inquiry, intent, operation.run_key, admitted.passage.body, response)
    outcome = proved(given.outcome, present, ended=ended)
    if outcome is given.outcome:
        return given
    admitted.passage.stage = "verify"
    if reply and describes_it and outcome.ok:
        return Answer(outcome, replace(reply, status=outcome.http_status))
    return Answer(outcome)
