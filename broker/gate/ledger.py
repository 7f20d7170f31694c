"""Recognizes a write that has come before, and records one that has not."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import orjson

from broker.background import Background
from broker.config.settings import Settings
from broker.core.digest import digest
from broker.core.grant import Grant
from broker.core.ids import is_id, new_id
from broker.core.outcome import Refusal, Stop, refused
from broker.core.reply import Answer, Reply
from broker.gate.approvals import invalid
from broker.gate.audit import Audit
from broker.gate.intent import Intent
from broker.gate.own import STORE_DOWN
from broker.gate.passage import Admitted
from broker.store import approvals, events, operations
from broker.store.database import Database, StoreDown
from broker.store.operations import Operation
from broker.store.sql import Tx
from broker.store.workers import Workers

log = logging.getLogger("broker")

OPEN_WINDOW = 86400
DUPLICATE_WINDOW = 300
STORED_BYTES = 256 * 2**10
_KEY_LENGTH = 255
# Beyond the deadline, for the read-back and the record.
_GRACE = 10


@dataclass(frozen=True, slots=True)
class Entry:
    """`operation` is the caller's to run if `begun`, and is otherwise the earlier one that this call repeats."""

    operation: Operation
    begun: bool
    twin: Operation | None = None
    """An identical write, beside which a fresh key runs this one anew."""


@dataclass(frozen=True)
class Ledger:
    settings: Settings
    database: Database
    workers: Workers
    audit: Audit
    background: Background
    clock: Callable[[], float]

    def draft(self, admitted: Admitted, intent: Intent) -> Operation:
        passage, actor, now = admitted.passage, admitted.actor, self.clock()
        if len(passage.idempotency_key or "") > _KEY_LENGTH:
            raise Refusal("invalid_arguments", f"An idempotency key has at most {_KEY_LENGTH} characters.", 400)
        id = new_id(operations.KIND, now)
        key = digest(actor.key, "key", passage.idempotency_key) if passage.idempotency_key else None
        approved = passage.approval_id and admitted.rule.spec.approval and not passage.parent
        run_key = digest(actor.key, "approval", passage.approval_id) if approved else key
        body = None if admitted.rule.spec.sensitive or len(passage.body) > STORED_BYTES else passage.body
        return Operation(
            id=id,
            tenant=actor.tenant,
            subject=actor.subject,
            connection=actor.connection,
            client=actor.client,
            way=passage.way,
            tool=passage.tool,
            route=admitted.rule.route,
            request=intent.dump(),
            body=body,
            fingerprint=intent.fingerprint(actor.key, passage.body),
            key=key,
            approval_id=None,
            run_key=run_key[:40] if run_key else id,
            worker=self.workers.id,
            created_at=now,
            updated_at=now,
            deadline_at=now + self.settings.limits.deadline + _GRACE,
        )

    async def look_up(self, admitted: Admitted, draft: Operation) -> Operation | None:
        return await self.database.lookup(partial(_earlier, admitted=admitted, draft=draft))

    async def begin(self, admitted: Admitted, draft: Operation, grant: Grant | None) -> Entry:
        """Consume the approval and record the intent, both or neither, unless this write has come before."""
        draft = draft._replace(approval_id=grant.approval_id) if grant else draft
        entry, now = None, self.clock()

        def work(tx: Tx) -> None:
            nonlocal entry
            entry = _begin(tx, admitted, draft, now)

        try:
            await self.database.write(work)
        except StoreDown:
            # The commit may have landed unheard, and no handler will run: free the key and the approval.
            if entry and entry.begun:
                self.background.spawn(self._insist(partial(_release, draft=draft, now=now)))
            raise
        if entry is None:
            raise invalid("This approval is used up, expired or withdrawn. Call again without approval_id.")
        return entry

    async def record(self, admitted: Admitted, operation: Operation, answer: Answer, *, ended: bool) -> None:
        """The effect has happened, so the answer stands even if the store is down, and the record is tried again."""
        event = self.audit.event_of(admitted.passage, answer.outcome)
        response = None if admitted.rule.spec.sensitive else self._stored(answer.reply)

        def work(tx: Tx) -> None:
            operations.record(tx, operation, answer.outcome, response, ended=ended, now=self.clock())
            events.add(tx, [event])

        try:
            await self.database.write(work)
        except StoreDown as error:
            log.warning("The outcome of %s is waiting for the store: %s", operation.id, error)
            self.background.spawn(self._insist(work))
        self.audit.saved(event)

    async def _insist(self, work: Callable[[Tx], None]) -> None:
        for attempt in range(200):
            await asyncio.sleep(min(0.1 * 2**attempt, 5))
            try:
                return await self.database.write(work)
            except StoreDown:
                continue
        return None

    def _stored(self, reply: Reply | None) -> tuple[str, bytes] | None:
        if reply is None or reply.cut or len(reply.body) > STORED_BYTES:
            return None
        kept = ("content-type", "content-encoding", "location", *map(str.lower, self.settings.headers.response))
        headers = [(key, value.decode("latin-1")) for name, value in reply.headers if (key := name.decode()) in kept]
        return orjson.dumps([reply.status, headers]).decode(), reply.body


def stored_reply(operation: Operation) -> Reply | None:
    if operation.response_headers is None:
        return None
    status, headers = orjson.loads(operation.response_headers)
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers]
    return Reply(status, encoded, operation.response_body or b"")


def check_repeat(admitted: Admitted, draft: Operation, earlier: Operation) -> None:
    """Refuse a call that may not be answered with the earlier operation's outcome."""
    if earlier.fingerprint != draft.fingerprint:
        detail = "This key or approval was used for a different request. Send that one, or use a fresh key."
        raise Stop(replace(refused("idempotency_conflict", detail, 409), operation_id=earlier.id))
    keyless = not draft.key and not admitted.passage.approval_id
    if keyless and earlier.state in ("accepted", "verified", "failed"):
        detail = (
            f"An identical request took effect in the last five minutes, as operation {earlier.id}. "
            "If a second one is really meant, repeat this call with a fresh idempotency_key."
        )
        raise Stop(replace(refused("possible_duplicate", detail, 409), operation_id=earlier.id))


def _twin(tx: Tx, admitted: Admitted, draft: Operation) -> Operation | None:
    if admitted.rule.spec.repeatable:
        return None
    now = draft.created_at
    done_since = now - DUPLICATE_WINDOW if admitted.rule.method == "POST" else float("inf")
    return operations.twin(tx, draft.fingerprint, open_since=now - OPEN_WINDOW, done_since=done_since)


def _earlier(tx: Tx, admitted: Admitted, draft: Operation) -> Operation | None:
    approval_id = None if admitted.passage.parent else admitted.passage.approval_id
    if draft.key and (keyed := operations.get(tx, draft.key, by="key")):
        return keyed
    if approval_id:
        if not is_id(approval_id):
            return None
        found = operations.paused_on(tx, approval_id, draft.fingerprint) if admitted.composite else None
        found = found or operations.get(tx, approval_id, by="approval_id")
        return found if found and (found.tenant, found.subject) == admitted.actor.key else None
    return None if draft.key else _twin(tx, admitted, draft)


def _lock(tx: Tx, draft: Operation) -> None:
    for name in filter(None, (draft.approval_id, draft.key or draft.fingerprint)):
        tx.lock(name)


def _release(tx: Tx, draft: Operation, now: float) -> None:
    _lock(tx, draft)
    operations.record(tx, draft, STORE_DOWN, None, ended=True, now=now)


def _begin(tx: Tx, admitted: Admitted, draft: Operation, now: float) -> Entry | None:
    _lock(tx, draft)
    if earlier := _earlier(tx, admitted, draft):
        resumable = earlier.state == "paused" and earlier.fingerprint == draft.fingerprint
        return Entry(earlier, resumable and operations.resume(tx, earlier.id, draft.worker, now, draft.deadline_at))
    # An approval that was given and is not consumed here would let the caller believe that it had counted.
    needs_approval = admitted.rule.spec.approval or (admitted.passage.approval_id and not admitted.passage.parent)
    if needs_approval and not (draft.approval_id and approvals.consume(tx, draft.approval_id, now)):
        return None
    twin = _twin(tx, admitted, draft) if draft.key else None
    operations.add(tx, draft)
    return Entry(draft, True, twin)
