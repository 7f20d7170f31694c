"""Recognizes a write that has come before, and records one that has not."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from broker.config.settings import Settings
from broker.core.digest import digest
from broker.core.grant import Grant
from broker.core.ids import is_id, new_id
from broker.core.outcome import Refusal, Stop
from broker.core.reply import Answer
from broker.core.request import EMPTY_BODY
from broker.dispatch.departure import CANCELLED
from broker.gate.approvals import invalid
from broker.gate.audit import Audit
from broker.gate.intent import Intent
from broker.gate.own import STORE_DOWN
from broker.gate.passage import Admitted
from broker.gate.records import REPEATABLE_METHODS, STORED_BYTES, Recorder, outcome_of, reply_to_store
from broker.store import approvals, events, operations
from broker.store.database import Database, StoreDown
from broker.store.operations import Operation
from broker.store.sql import Tx
from broker.store.workers import Workers

OPEN_WINDOW = 86400
DUPLICATE_WINDOW = 300
_KEY_LENGTH = 255
# Beyond the deadline, for the read-back and the record.
_GRACE = 10


@dataclass(frozen=True, slots=True)
class Draft:
    """A write before it is in the ledger. `approval_id` is the one that its caller gave."""

    admitted: Admitted
    intent: Intent
    operation: Operation
    approval_id: str | None

    @property
    def has_key(self) -> bool:
        """An approval's id serves as a key."""
        return bool(self.operation.key or self.approval_id)

    def is_same_request(self, earlier: Operation) -> bool:
        stored, fingerprint = Intent.load(earlier.request), self.operation.fingerprint
        if stored.undeclared_digests is not None:
            return earlier.fingerprint == fingerprint and stored.undeclared_digests == self.intent.undeclared_digests
        if self.admitted.passage.client:
            # That record is from before a direct request was bound to the headers that its route documents.
            documented = self.admitted.redactor.secrets.declared.headers - stored.headers.keys()
            headers = {name: value for name, value in self.intent.headers.items() if name not in documented}
            intent = self.intent._replace(headers=headers)
            fingerprint = intent.fingerprint(self.admitted.actor.key, self.admitted.passage.body)
        return earlier.fingerprint == fingerprint

    def after_redirect(self, earlier: Operation) -> "Draft":
        """A client that follows a 307 sends the same key to the new path, where it stands for the second write."""
        key = digest("redirected from", earlier.id)
        return replace(self, operation=self.operation._replace(key=key, run_key=key[:40]), approval_id=None)


@dataclass(frozen=True, slots=True)
class Entry:
    """`operation` is the caller's to run if `begun`, and is otherwise the earlier one that this call repeats."""

    operation: Operation
    begun: bool


@dataclass(frozen=True)
class Ledger:
    settings: Settings
    database: Database
    workers: Workers
    audit: Audit
    recorder: Recorder
    clock: Callable[[], float]

    def draft(self, admitted: Admitted, intent: Intent) -> Draft:
        passage, actor, now = admitted.passage, admitted.actor, self.clock()
        if len(passage.idempotency_key or "") > _KEY_LENGTH:
            raise Refusal("invalid_arguments", f"An idempotency key has at most {_KEY_LENGTH} characters.", 400)
        id = new_id(operations.KIND, now)
        key = digest(actor.key, "key", passage.idempotency_key) if passage.idempotency_key else None
        # A Python tool offers its approval to each of its steps, and each has a key of its own.
        approval_id = None if passage.parent else passage.approval_id
        run_key = digest(actor.key, "approval", approval_id) if approval_id and admitted.rule.spec.approval else key
        body = None
        if not admitted.rule.spec.sensitive and len(passage.body) <= STORED_BYTES:
            body = admitted.redactor.request_body(passage.body, intent.content_type)
        operation = Operation(
            id=id,
            tenant=actor.tenant,
            subject=actor.subject,
            connection=actor.connection,
            client=actor.client,
            way=passage.way,
            tool=passage.tool,
            route=admitted.rule.route,
            request=admitted.redactor.intent(intent).dump(),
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
        return Draft(admitted, intent, operation, approval_id)

    async def look_up(self, draft: Draft) -> Operation | None:
        return await self.database.lookup(partial(self._earlier, draft=draft))

    async def begin(self, draft: Draft, grant: Grant | None, has_left: Callable[[], bool]) -> Entry:
        """Consume the approval and record the intent, both or neither, unless this write has come before."""
        if grant:
            draft = replace(draft, operation=draft.operation._replace(approval_id=grant.approval_id))
        entry, now = None, self.clock()

        def work(tx: Tx) -> None:
            nonlocal entry
            entry = self._begin(tx, draft, now)
            # Asked last, since the statements above may have waited for a lock.
            if entry and entry.begun and has_left():
                entry = None
                raise Stop(CANCELLED)

        try:
            await self.database.write(work)
        except StoreDown:
            # The commit may have landed unheard, and no handler will run: free the key and the approval.
            if entry and entry.begun:
                self.recorder.store_later(entry.operation.id, partial(_undo_begin, draft=draft, entry=entry, now=now))
            raise
        if entry is None:
            raise invalid("This approval is used up, expired or withdrawn. Call again without approval_id.")
        return entry

    async def record(
        self, admitted: Admitted, operation: Operation, answer: Answer, *, ended: bool, forget: bool
    ) -> None:
        """The effect has happened, so the answer stands even if the store is down.

        `answer` has been redacted. With `forget`, neither body is kept, as if the rule were sensitive.
        """
        event = self.audit.event_of(admitted.passage, answer.outcome)
        response, seen_at = None, self.clock()
        if not (admitted.rule.spec.sensitive or forget) and not _may_quote_a_secret(admitted, operation, answer):
            response = reply_to_store(answer.reply, self.settings.headers.response)

        def work(tx: Tx) -> None:
            operations.record(tx, operation, answer.outcome, response, ended=ended, now=self.clock(), seen_at=seen_at)
            if forget:
                operations.forget_body(tx, operation.id)
            events.add(tx, [event])

        await self.recorder.store(operation.id, work)
        self.audit.saved(event)

    def _begin(self, tx: Tx, draft: Draft, now: float) -> Entry | None:
        new = draft.operation
        _lock(tx, new)
        if earlier := self._earlier(tx, draft):
            resumable = earlier.state == "paused" and draft.is_same_request(earlier)
            if resumable and operations.resume(tx, earlier.id, new.worker, now, new.deadline_at):
                return Entry(earlier._replace(worker=new.worker, deadline_at=new.deadline_at), begun=True)
            return Entry(earlier, begun=False)
        # An approval that was given and is not consumed here would let the caller believe that it had counted.
        needs_approval = draft.admitted.rule.spec.approval or draft.approval_id
        if needs_approval and not (new.approval_id and approvals.consume(tx, new.approval_id, now)):
            return None
        if new.key and (twin := self._twin(tx, draft)):
            new = new._replace(rerun_of=twin.id)
        operations.add(tx, new)
        return Entry(new, begun=True)

    def _earlier(self, tx: Tx, draft: Draft) -> Operation | None:
        new = draft.operation
        if new.key and (keyed := operations.get(tx, new.key, by="key")):
            return keyed
        if draft.approval_id:
            if not is_id(draft.approval_id):
                return None
            found = operations.paused_on(tx, draft.approval_id, new.fingerprint) if draft.admitted.composite else None
            found = found or operations.get(tx, draft.approval_id, by="approval_id")
            return found if found and (found.tenant, found.subject) == draft.admitted.actor.key else None
        return None if new.key else self._twin(tx, draft)

    def _twin(self, tx: Tx, draft: Draft) -> Operation | None:
        """The identical write that holds up one with no key."""
        rule, new = draft.admitted.rule, draft.operation
        if rule.spec.repeatable:
            return None
        now = new.created_at
        done_since = now - DUPLICATE_WINDOW if rule.method == "POST" else float("inf")
        twin = operations.twin(tx, new.fingerprint, open_since=now - OPEN_WINDOW, done_since=done_since)
        if twin is None or twin.state in ("intended", "paused"):
            return twin
        if twin.state == "unknown":
            # A handler is cancelled at its timeout, so by then even one on a silent replica has ended.
            has_ended = twin.ended or now > twin.deadline_at + self.settings.limits.write_timeout
            return None if has_ended and rule.method in REPEATABLE_METHODS else twin
        if EMPTY_BODY.fullmatch(draft.admitted.passage.body) and _was_followed_by_a_sibling(tx, twin, draft.intent):
            return None
        return twin


def _was_followed_by_a_sibling(tx: Tx, twin: Operation, intent: Intent) -> bool:
    """Whether the caller has since written to the same path, or taken another action on the same object."""
    parent = intent.path.rstrip("/").rpartition("/")[0]
    # In /doors/{id}/{action}, the last parameter names the action and not the object.
    ids = -1 if re.search(r"\}/\{[^/]+\}/?$", twin.route) else None
    for request, body in operations.requests_after(tx, twin):
        later = Intent.load(request)
        is_beside = later.path.rstrip("/").rpartition("/")[0] == parent
        same_object = list(later.params.values())[:ids] == list(intent.params.values())[:ids]
        # Where the path names no object, a write with a body is no sibling, as POST /notes is none of /backup.
        is_action = body is not None and EMPTY_BODY.fullmatch(body)
        if later.path == intent.path or (is_beside and same_object and (is_action or intent.params)):
            return True
    return False


def _may_quote_a_secret(admitted: Admitted, operation: Operation, answer: Answer) -> bool:
    """A refusal can quote a value of the request under no name, as in `"input": "hunter2"`."""
    had_secrets = operation.body is not None and operation.body != admitted.passage.body
    return had_secrets and not answer.outcome.ok and answer.outcome.http_status >= 400


def _lock(tx: Tx, new: Operation) -> None:
    for name in filter(None, (new.approval_id, new.key or new.fingerprint)):
        tx.lock(name)


def _undo_begin(tx: Tx, draft: Draft, entry: Entry, now: float) -> None:
    """A tool that was being resumed goes back to waiting."""
    _lock(tx, draft.operation)
    outcome = outcome_of(entry.operation) if entry.operation.state == "paused" else STORE_DOWN
    operations.record(tx, entry.operation, outcome, None, ended=True, now=now)
