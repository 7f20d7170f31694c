"""Finds what a person should know of an open approval: why it can no longer work, and what it may repeat."""

import asyncio
import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from broker.core.outcome import Abort
from broker.core.secret import HIDDEN
from broker.gate.approvals import RULE_CHANGED
from broker.gate.approvers import rule_has_changed
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.ledger import OPEN_WINDOW
from broker.gate.rulebook import Rulebook
from broker.gate.subrequests import Subrequests
from broker.gate.terms import StoredRequest, read_terms
from broker.store import approvals, operations, suspensions, tokens
from broker.store.approvals import Approval
from broker.store.batches import BatchQuery
from broker.store.sql import Tx


class Obstacle(NamedTuple):
    """`is_final` if nothing could make the approval work again."""

    code: str
    words: str
    is_final: bool


class Twin(NamedTuple):
    """An identical request. `state` is `done`, `running` or `unknown` for an operation, and `asked` for an approval."""

    id: str
    state: str
    at: float
    connection: str


_RULE_CHANGED = Obstacle("rule_changed", RULE_CHANGED, True)
_DISCONNECTED = Obstacle("connection_ended", "The connection that asked has been revoked, or has expired.", True)
_SUSPENDED = Obstacle("suspended", "This assistant is suspended, or all changes by assistants are.", False)

_token = tokens.table.c
# Each connection for which the broker issued tokens, and when the last of those that are not revoked expires.
_LIVES = BatchQuery(
    select(
        _token.tenant,
        _token.subject,
        _token.connection,
        func.max(_token.expires_at).filter(_token.revoked_at.is_(None)),
    ).group_by(_token.connection, _token.tenant, _token.subject),
    _token.connection,
)


def stored_obstacles(tx: Tx, found: Sequence[Approval], rulebook: Rulebook, now: float) -> list[Obstacle | None]:
    """One for each approval. Of a connection's end, the broker knows only for the tokens that it issued."""
    if not found:
        return []
    lives = _LIVES.rows(tx, [each.connection for each in found])
    ended = {tuple(holder) for *holder, until in lives if until is None or until <= now}
    in_force = suspensions.every(tx)

    def obstacle_of(approval: Approval) -> Obstacle | None:
        holder = approval.tenant, approval.subject, approval.connection
        if rule_has_changed(approval, rulebook):
            return _RULE_CHANGED
        if holder in ended:
            return _DISCONNECTED
        if any(each.covers(*holder) for each in in_force):
            return _SUSPENDED
        return None

    return [obstacle_of(each) for each in found]


async def changed_terms(approval: Approval, as_requester: Subrequests) -> Obstacle | None:
    """Reads the terms again. This is never final, since a product may tell a person other things than their token."""
    rule, intent = as_requester.rulebook.rule_of(approval.route), Intent.load(approval.request)
    if rule is None or rule.spec.approval is None or approval.terms is None:
        return None
    body, spec = approval.body, rule.spec.approval
    needs_body = spec.terms is None or not spec.terms.startswith("GET ")
    if not as_requester.can_ask_about(intent) or (needs_body and (body is None or HIDDEN.encode() in body)):
        return None
    asked = StoredRequest(rule, intent, body or b"", as_requester.redactor(approval.route), rule.spec.sensitive)
    try:
        async with asyncio.timeout(as_requester.patience):
            now = await read_terms(asked, spec, as_requester)
    except TimeoutError:
        return None
    except Abort as abort:
        if abort.outcome.status != "refused" or abort.outcome.code == "unauthenticated":
            return None
        return Obstacle("now_refused", "What it acts on is gone, or is no longer open to you.", False)
    if json.loads(now.stored() or "null") == json.loads(approval.terms):
        return None
    names = ", ".join(name[:64] for name in now.changed_since(approval.terms)[:10])
    where = f", in: {names}" if names else ""
    return Obstacle("terms_changed", f"What is shown below has changed since it was asked for{where}.", False)


def twin_of(tx: Tx, approval: Approval, now: float) -> Twin | None:
    earlier = operations.duplicate(tx, approval.fingerprint, open_since=0, done_since=now - OPEN_WINDOW)
    if earlier:
        state = "done" if earlier.effects == "completed" else "unknown"
        if earlier.state in ("intended", "paused"):
            state = "running"
        return Twin(earlier.id, state, earlier.created_at, earlier.connection)
    for other in approvals.alike(tx, approval, now):
        return Twin(other.id, "asked", other.created_at, other.connection)
    return None
