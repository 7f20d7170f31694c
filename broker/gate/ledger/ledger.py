"""Recognizes a write that has come before, and records one that has not."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.context import Grant
from broker.core.ids import digest, is_id, new_id
from broker.core.model import rate_of
from broker.core.outcome import Abort, Outcome, Refusal
from broker.core.reply import GateResult
from broker.core.request import EMPTY_BODY
from broker.core.states import HEARTBEAT
from broker.gate.approvals import invalid
from broker.gate.audit import Audit
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.departure import CANCELLED
from broker.gate.handlers import WriteAttempt
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.records import (
    REPEATABLE_METHODS,
    STORED_BYTES,
    Recorder,
    outcome_of,
    reply_to_store,
    with_next_step,
)
from broker.gate.request import AuthorizedRequest
from broker.gate.suspensions import refusal_for, suspensions_of
from broker.store import approvals, events, free_runs, operations
from broker.store.database import Database, StoreDown
from broker.store.events import Event
from broker.store.free_runs import FreeRun
from broker.store.operations import Operation
from broker.store.sql import Tx
from broker.store.workers import Workers

# For this many seconds, a write that has no known outcome holds up an identical one with no key.
OPEN_WINDOW = 86400
# For this many seconds, so does a POST that has finished.
DUPLICATE_WINDOW = 300
_KEY_LENGTH = 255
# An operation is overdue this many seconds after its deadline, which leaves time for the read-back and the record.
_GRACE = 10
_UNSPENDABLE = invalid("This approval is used up, expired or withdrawn. Call again without approval_id.").outcome
_NO_FREE_RUN = Outcome("approval_required", "not_started", "approval_required", 428)


class NoFreeRunLeft(Exception):
    """The person has had all the runs that the rule's `after` gives, so this write needs an approval."""


def stored_key(actor: Actor, idempotency_key: str) -> str:
    return digest(actor.key, "key", idempotency_key)


class Draft(NamedTuple):
    """A write before it is in the ledger. `approval_id` is the one that its caller gave for it alone."""

    write: AuthorizedRequest
    operation: Operation
    approval_id: str | None

    @property
    def intent(self) -> Intent:
        return self.write.intent

    @property
    def fingerprint(self) -> str:
        return self.operation.fingerprint

    @property
    def has_key(self) -> bool:
        """An approval's id serves as a key."""
        return bool(self.operation.key or self.approval_id)

    @property
    def offered_approval(self) -> str | None:
        """A step is offered the approval id of the call that it is part of, which may be meant for another step."""
        request = self.write.request
        return request.approval_id if request.parent else self.approval_id

    def resumes(self, earlier: Operation) -> bool:
        return earlier.state == "paused" and self.is_same_request(earlier)

    def is_same_request(self, earlier: Operation) -> bool:
        stored, fingerprint = Intent.load(earlier.request), self.fingerprint
        if stored.undeclared_digests is not None:
            return earlier.fingerprint == fingerprint and stored.undeclared_digests == self.intent.undeclared_digests
        if self.write.request.client:
            # That record is from before a direct request was bound to the headers that its route documents.
            documented = self.write.redactor.secrets.declared.headers - stored.headers.keys()
            headers = {name: value for name, value in self.intent.headers.items() if name not in documented}
            fingerprint = self.intent._replace(headers=headers).fingerprint(self.write.actor.key, self.write.body)
        return earlier.fingerprint == fingerprint

    def after_redirect(self, earlier: Operation) -> "Draft":
        """A client that follows a 307 sends the same key to the new path, where it stands for the second write."""
        key = digest("redirected from", earlier.id)
        return self._replace(operation=self.operation._replace(key=key, run_key=key[:40]), approval_id=None)


class LedgerEntry(NamedTuple):
    """If `begun`, the caller now runs `operation`. If not, `operation` is the earlier one that this call repeats."""

    operation: Operation
    begun: bool
    grant: Grant | None = None


@dataclass(frozen=True)
class Ledger:
    settings: Settings
    database: Database
    workers: Workers
    audit: Audit
    recorder: Recorder
    clock: Callable[[], float]

    def draft(self, write: AuthorizedRequest) -> Draft:
        request, actor, intent, now = write.request, write.actor, write.intent, self.clock()
        if len(request.idempotency_key or "") > _KEY_LENGTH:
            raise Refusal("invalid_arguments", f"An idempotency key has at most {_KEY_LENGTH} characters.", 400)
        id = new_id(operations.KIND, now)
        key = stored_key(actor, request.idempotency_key) if request.idempotency_key else None
        # A step has a key of its own, so the approval id that it is offered does not serve as one.
        approval_id = None if request.parent else request.approval_id
        run_key = key or id
        if approval_id and write.rule.spec.approval:
            run_key = digest(actor.key, "approval", approval_id)
        body = None
        if not write.rule.spec.sensitive and len(write.body) <= STORED_BYTES:
            body = write.redactor.request_body(write.body, intent.content_type)
        operation = Operation(
            id=id,
            tenant=actor.tenant,
            subject=actor.subject,
            connection=actor.connection,
            client=actor.client,
            way=request.way,
            tool=request.tool,
            route=write.route,
            request=write.redactor.intent(intent).dump(),
            body=body,
            fingerprint=intent.fingerprint(actor.key, write.body),
            key=key,
            approval_id=None,
            run_key=run_key[:40],
            worker=self.workers.id,
            created_at=now,
            updated_at=now,
            deadline_at=now + self.settings.limits.deadline + _GRACE,
        )
        return Draft(write, operation, approval_id)

    async def look_up(self, draft: Draft) -> Operation | None:
        """The operation that this write repeats. Raises Abort if the caller is suspended."""
        earlier = await self.database.lookup(partial(self._earlier_or_refusal, draft=draft))
        if isinstance(earlier, Outcome):
            raise Abort(earlier)
        return earlier

    async def begin(self, draft: Draft, grant: Grant | None, has_left: Callable[[], bool]) -> LedgerEntry:
        """Spends the approval and records the intent, both or neither, unless this write has come before.

        A grant with no approval is for a write that may run freely. It is counted instead, or raises NoFreeRunLeft.
        """
        if grant:
            draft = draft._replace(operation=draft.operation._replace(approval_id=grant.approval_id))
        entry: LedgerEntry | Outcome = STORE_DOWN
        now = self.clock()

        def work(tx: Tx) -> None:
            nonlocal entry
            entry = self._begin(tx, draft, now, is_free=grant is not None and grant.approval_id is None)
            # This is asked last, since the statements above may have waited for a lock while the caller left.
            if isinstance(entry, LedgerEntry) and entry.begun and has_left():
                entry = CANCELLED
                raise Abort(CANCELLED)

        try:
            await self.database.write(work)
        except StoreDown:
            # The commit may have succeeded although it reported failure. No handler will run, so the key and the
            # approval are freed as soon as the store is back.
            if isinstance(entry, LedgerEntry) and entry.begun:
                self.recorder.store_later(entry.operation.id, partial(_undo_begin, draft=draft, entry=entry, now=now))
            raise
        if entry is _NO_FREE_RUN:
            raise NoFreeRunLeft
        if isinstance(entry, Outcome):
            raise Abort(entry)
        return entry._replace(grant=grant) if grant else entry

    async def record(self, attempt: WriteAttempt, result: GateResult, event: Event) -> GateResult:
        """Stores how an attempt ended, and gives the result as its caller is shown it.

        The effect has happened, so the result stands even if the store is down.
        """
        write, operation, ended = attempt.write, attempt.operation, attempt.ended
        kept, forget_bodies = write.redactor.for_model(result), attempt.context.has_sensitive_step
        response, seen_at = None, self.clock()
        if not (write.rule.spec.sensitive or forget_bodies or _may_quote_a_secret(write, operation, kept)):
            response = reply_to_store(kept.reply, self.settings.headers.response)

        def work(tx: Tx) -> None:
            if kept.outcome.status != "running":
                operations.record(tx, operation, kept.outcome, response, ended=ended, now=self.clock(), seen_at=seen_at)
            if forget_bodies:
                operations.forget_body(tx, operation.id)
            events.add(tx, [event])

        await self.recorder.store(operation.id, work)
        self.audit.saved(event)
        shown = write.redactor.for_rest(result) if write.request.client else kept
        return GateResult(with_next_step(shown.outcome, operation, ended=ended), shown.reply)

    async def keep_alive(self, operation: Operation) -> None:
        """Until it is cancelled, keeps other replicas from taking a write that is past its deadline for lost."""
        while True:
            with suppress(StoreDown):
                await self.database.write(partial(operations.beat, operation=operation, now=self.clock()))
            await asyncio.sleep(min(HEARTBEAT, self.settings.limits.deadline))

    def _begin(self, tx: Tx, draft: Draft, now: float, *, is_free: bool) -> LedgerEntry | Outcome:
        """A refusal is returned and not raised, since on SQLite that would roll back the other writes of its group."""
        new = draft.operation
        _lock(tx, new)
        earlier = self._earlier_or_refusal(tx, draft)
        if isinstance(earlier, Outcome):
            return earlier
        if earlier:
            if draft.resumes(earlier) and operations.resume(tx, earlier.id, new.worker, now, new.deadline_at):
                return LedgerEntry(earlier._replace(worker=new.worker, deadline_at=new.deadline_at), begun=True)
            return LedgerEntry(earlier, begun=False)
        # An approval that was given and is not consumed here would let the caller believe that it had counted.
        needs_approval = (draft.write.rule.spec.approval and not is_free) or draft.approval_id
        if needs_approval and not (new.approval_id and approvals.consume(tx, new.approval_id, now)):
            return _UNSPENDABLE
        if is_free and not _take_free_run(tx, draft, now):
            return _NO_FREE_RUN
        duplicate = self._duplicate(tx, draft) if new.key else None
        if duplicate:
            new = new._replace(rerun_of=duplicate.id)
        operations.add(tx, new)
        return LedgerEntry(new, begun=True)

    def _earlier_or_refusal(self, tx: Tx, draft: Draft) -> Operation | Outcome | None:
        """While only writes are suspended, a repeat is still told what became of the first, as a read would be."""
        if not draft.has_key and not operations.may_be_held_up(tx, draft.operation):
            return None
        earlier = self._earlier(tx, draft)
        suspended = suspensions_of(tx, draft.write.actor)
        if not suspended:
            return earlier
        return refusal_for(suspended, write=earlier is None or draft.resumes(earlier)) or earlier

    def _earlier(self, tx: Tx, draft: Draft) -> Operation | None:
        """The operation that this write repeats: by its key, or by its approval, or else by what it asks for."""
        key = draft.operation.key
        keyed = operations.get(tx, key, by="key") if key else None
        if keyed:
            return keyed
        if draft.approval_id:
            return _begun_with(tx, draft.approval_id, draft)
        if key:
            return None
        return self._duplicate(tx, draft)

    def _duplicate(self, tx: Tx, draft: Draft) -> Operation | None:
        """The identical earlier write, if there is one, because of which a write with no key must not run."""
        rule, new = draft.write.rule, draft.operation
        if rule.spec.repeatable:
            return None
        now = new.created_at
        done_since = now - DUPLICATE_WINDOW if rule.method == "POST" else float("inf")
        duplicate = operations.duplicate(tx, new.fingerprint, open_since=now - OPEN_WINDOW, done_since=done_since)
        if duplicate is None or duplicate.state in ("intended", "paused"):
            return duplicate
        if duplicate.state == "unknown":
            # A handler is cancelled at its timeout, so by then even one on a silent replica has ended.
            has_ended = duplicate.ended or now > duplicate.deadline_at + self.settings.limits.write_timeout
            return None if has_ended and rule.method in REPEATABLE_METHODS else duplicate
        if EMPTY_BODY.fullmatch(draft.write.body) and _was_followed_by_a_sibling(tx, duplicate, draft.intent):
            return None
        return duplicate


def _take_free_run(tx: Tx, draft: Draft, now: float) -> bool:
    rule, new = draft.write.rule, draft.operation
    if rule.spec.approval is None or rule.spec.approval.after is None:
        return True
    most, period = rate_of(rule.spec.approval.after)
    return free_runs.take(tx, FreeRun(new.id, new.tenant, new.subject, rule.route, now, now + period), most)


def _begun_with(tx: Tx, approval_id: str, draft: Draft) -> Operation | None:
    """The caller's own operation that has spent this approval, or that has paused to wait for it."""
    if not is_id(approval_id):
        return None
    found = operations.paused_on(tx, approval_id, draft.fingerprint) if draft.write.has_steps else None
    found = found or operations.get(tx, approval_id, by="approval_id")
    if found is None or (found.tenant, found.subject) != draft.write.actor.key:
        return None
    return found


def _was_followed_by_a_sibling(tx: Tx, duplicate: Operation, intent: Intent) -> bool:
    """Whether the caller has since written to the same path, or taken another action on the same object."""
    parent = intent.path.rstrip("/").rpartition("/")[0]
    # In /doors/{id}/{action}, the last parameter names the action and not the object.
    ids = -1 if re.search(r"\}/\{[^/]+\}/?$", duplicate.route) else None
    for request, body in operations.requests_after(tx, duplicate):
        later = Intent.load(request)
        is_beside = later.path.rstrip("/").rpartition("/")[0] == parent
        same_object = list(later.params.values())[:ids] == list(intent.params.values())[:ids]
        # Where the path names no object, a write with a body is no sibling, as POST /notes is none of /backup.
        is_action = body is not None and EMPTY_BODY.fullmatch(body)
        if later.path == intent.path or (is_beside and same_object and (is_action or intent.params)):
            return True
    return False


def _may_quote_a_secret(write: AuthorizedRequest, operation: Operation, answer: GateResult) -> bool:
    """A refusal can quote a value of the request under no name, as in `"input": "hunter2"`."""
    had_secrets = operation.body is not None and operation.body != write.body
    return had_secrets and not answer.outcome.ok and answer.outcome.http_status >= 400


def _lock(tx: Tx, new: Operation) -> None:
    for name in filter(None, (new.approval_id, new.key or new.fingerprint)):
        tx.lock(name)


def _undo_begin(tx: Tx, draft: Draft, entry: LedgerEntry, now: float) -> None:
    """Releases an operation whose handler never ran. One that was being resumed goes back to waiting."""
    _lock(tx, draft.operation)
    outcome = outcome_of(entry.operation) if entry.operation.state == "paused" else STORE_DOWN
    operations.record(tx, entry.operation, outcome, None, ended=True, now=now)
