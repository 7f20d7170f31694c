"""The steps of a write: ledger look-up, terms and approval, intent, handler, read-back, record."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from broker.background import Background
from broker.config.settings import Settings
from broker.core.grant import Grant
from broker.core.outcome import Stop
from broker.core.reply import Answer
from broker.core.request import ApiRequest
from broker.core.visit import Visit
from broker.dispatch.caller import MARKER_HEADER
from broker.dispatch.exchange import Exchange
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit
from broker.gate.handlers import Handlers
from broker.gate.inquiry import Declined, Inquiry
from broker.gate.intent import Intent
from broker.gate.ledger import Entry, Ledger, check_repeat
from broker.gate.operations import Operations
from broker.gate.outcomes import answer_of, unknown
from broker.gate.own import STORE_DOWN
from broker.gate.passage import Admitted
from broker.gate.readback import proved, read_back
from broker.store.database import StoreDown
from broker.store.operations import Operation

log = logging.getLogger("broker")


@dataclass(frozen=True)
class Writes:
    settings: Settings
    ledger: Ledger
    approvals: Approvals
    operations: Operations
    handlers: Handlers
    audit: Audit
    background: Background

    async def run(self, admitted: Admitted, inquiry: Inquiry) -> Answer:
        """The work is a task of its own, so that it goes on, and is recorded, if the caller leaves."""
        answered: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()

        def answer(given: Answer) -> None:
            if not answered.done():
                answered.set_result(given)

        async def work() -> None:
            try:
                await self._write(admitted, inquiry, answer)
            except Exception as error:
                if answered.done():
                    log.exception("%s failed after it was answered", admitted.rule.route)
                else:
                    answered.set_exception(error)
            finally:
                answered.cancel()

        admitted.passage.running = self.background.spawn(work())
        return await answered

    async def _write(self, admitted: Admitted, inquiry: Inquiry, answer: Callable[[Answer], None]) -> None:
        passage = admitted.passage
        intent = Intent.of(admitted, self.settings)
        try:
            passage.stage = "ledger"
            draft = self.ledger.draft(admitted, intent)
            entry, grant = await self._enter(admitted, inquiry, intent, draft)
            if not entry.begun:
                check_repeat(admitted, draft, entry.operation)
                given = await self._replay(entry.operation, inquiry)
        except Stop as stop:
            given = stop.answer if isinstance(stop, Declined) else Answer(stop.outcome)
        except StoreDown as error:
            log.error("%s was not started: %s", admitted.rule.route, error)
            self.audit.note(self.audit.event_of(passage, STORE_DOWN))
            return answer(Answer(STORE_DOWN))
        else:
            if entry.begun:
                return await self._perform(admitted, inquiry, intent, entry, grant, answer)
        await self.audit.write(self.audit.event_of(passage, given.outcome))
        return answer(given)

    async def _enter(
        self, admitted: Admitted, inquiry: Inquiry, intent: Intent, draft: Operation
    ) -> tuple[Entry, Grant | None]:
        grant = None
        if admitted.obstacle:
            earlier = await self.ledger.look_up(admitted, draft)
            if earlier and (draft.key or admitted.passage.approval_id or earlier.state in ("intended", "unknown")):
                return Entry(earlier, begun=False), None
            admitted.passage.stage = "bind"
            raise admitted.obstacle
        if spec := admitted.rule.spec.approval:
            earlier = await self.ledger.look_up(admitted, draft)
            if earlier is None:
                grant = await self.approvals.require(admitted, spec, inquiry, intent, draft.fingerprint)
            elif earlier.state != "paused" or earlier.fingerprint != draft.fingerprint:
                return Entry(earlier, begun=False), None
            else:
                await self.approvals.still_holds(admitted, spec, inquiry, intent, earlier)
        admitted.passage.stage = "ledger"
        return await self.ledger.begin(admitted, draft, grant), grant

    async def _replay(self, operation: Operation, inquiry: Inquiry) -> Answer:
        report = await self.operations.report(await self.operations.wait(operation), inquiry)
        detail = f"This repeats {operation.id}, so nothing ran again. A fresh idempotency_key would run it anew."
        outcome = replace(report.outcome, replayed=True, detail=f"{report.outcome.detail} {detail}".strip())
        return Answer(outcome, report.reply)

    async def _perform(
        self,
        admitted: Admitted,
        inquiry: Inquiry,
        intent: Intent,
        entry: Entry,
        grant: Grant | None,
        answer: Callable[[Answer], None],
    ) -> None:
        operation, limits = entry.operation, self.settings.limits
        admitted.passage.stage = "handler"
        if operation.state == "paused":
            admitted.effects = operation.effects
        _set_headers(admitted, intent, operation.run_key)
        visit = self.handlers.visit(admitted)
        visit.grant, visit.operation_id, visit.run_key = grant, operation.id, operation.run_key
        exchange = self.handlers.start(admitted, visit)
        await exchange.settle(limits.deadline)
        if exchange.spilled:
            # Its client is reading it, and is not waiting for a deadline.
            await _finish(exchange, limits.write_timeout)
        exchange.detach()
        ended, first = exchange.ended, _answer(admitted, exchange, visit, entry)
        given = await _verified(admitted, inquiry, intent, operation, first, ended=ended)
        await self.ledger.record(admitted, operation, given, ended=ended)
        answer(given)
        if not ended:
            await _finish(exchange, limits.write_timeout)
            last = _answer(admitted, exchange, visit, entry)
            # A cancelled handler may have left a thread behind, so its attempt has not surely ended.
            ended = exchange.ended and not isinstance(exchange.error, asyncio.CancelledError)
            if last.outcome != first.outcome or not first.outcome.ok:
                admitted.passage.stage = "late"
                await self.ledger.record(admitted, operation, last, ended=ended)


async def _finish(exchange: Exchange, patience: float) -> None:
    if not exchange.task.done() and not (await asyncio.wait([exchange.task], timeout=patience))[0]:
        exchange.task.cancel()
        await asyncio.wait([exchange.task], timeout=1)


def _set_headers(admitted: Admitted, intent: Intent, run_key: str) -> None:
    passage = admitted.passage
    headers = passage.scope["headers"]
    if passage.client and admitted.rule.spec.approval:
        # The handler gets no header that the approval does not bind.
        bound = ApiRequest(
            intent.method, "/", "", tuple(intent.headers.items()), passage.body or None, intent.content_type
        )
        headers = [pair for pair in passage.caller.scope(bound)["headers"] if pair[0] != MARKER_HEADER]
    # The answer is stored, read back against and replayed to other clients, so it must not be compressed.
    others = [pair for pair in headers if pair[0] not in (b"idempotency-key", b"accept-encoding")]
    passage.scope["headers"] = [*others, (b"idempotency-key", run_key.encode())]


def _answer(admitted: Admitted, exchange: Exchange, visit: Visit, entry: Entry) -> Answer:
    given = answer_of(exchange, visit.verdict, admitted)
    if visit.raised and given.outcome.ok:
        # The product's middleware swallowed it, as one that only logs does with a commit that fails after a 200.
        given = Answer(unknown("route_raised", "The route failed.", 500))
    outcome, detail = given.outcome, given.outcome.detail
    if entry.twin and outcome.ok:
        detail = f"{detail} The fresh key ran this anew, beside the identical operation {entry.twin.id}.".strip()
    approval_id = outcome.approval_id or entry.operation.approval_id
    return Answer(outcome.of_operation(entry.operation.id, approval_id, detail), given.reply)


async def _verified(
    admitted: Admitted, inquiry: Inquiry, intent: Intent, operation: Operation, given: Answer, *, ended: bool
) -> Answer:
    spec = admitted.rule.spec.verify
    if spec is None or given.outcome.status not in ("accepted", "unknown"):
        return given
    response = given.reply.body if given.reply and given.outcome.ok else None
    present = await read_back(spec, inquiry, intent, operation.run_key, admitted.passage.body, response)
    outcome = proved(given.outcome, present, ended=ended)
    if outcome is not given.outcome:
        admitted.passage.stage = "verify"
    return Answer(outcome, given.reply if outcome.http_status == given.outcome.http_status else None)
