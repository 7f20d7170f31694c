"""Stores each approval, from the request for it to its one use."""

from functools import cache
from typing import NamedTuple

import orjson
from sqlalchemy import Index, PrimaryKeyConstraint, bindparam, select

from broker.core.states import APPROVAL, sources
from broker.store import people
from broker.store.sql import Query, Tx, inserting, one_of, owned, owner, pruning, table_of

KIND = "apr"


class Vote(NamedTuple):
    """One decision on an approval: `approved`, `denied` or `withdrawn`.

    `by` is `person` for the requester, `approver`, `token`, `assistant`, or `operator`, who has no `subject`.
    """

    decision: str
    by: str
    subject: str | None
    name: str
    reason: str
    at: float


class Approval(NamedTuple):
    """A row of `broker_approvals`.

    `fingerprint` is the digest of the request alone. `binding` also covers the connection, the rule and the terms.
    """

    id: str
    tenant: str
    subject: str
    connection: str
    client: str
    tool: str | None
    route: str
    request: str
    body: bytes | None
    terms: str | None
    fingerprint: str
    binding: str
    state: str
    created_at: float
    expires_at: float
    decided_at: float | None = None
    decided_by: str | None = None
    requester_name: str | None = None
    summary: str | None = None
    rule_digest: str | None = None
    approvers: str | None = None
    """The rule's `by` as JSON, if someone other than the requester decides."""
    needed: int = 1
    decisions: str | None = None
    """The votes as JSON, oldest first."""

    @property
    def votes(self) -> list[Vote]:
        votes = [Vote(**each) for each in orjson.loads(self.decisions or "[]")]
        # An earlier release recorded only the last decision, and so does `broker restored`.
        if self.decided_by and self.decided_at and (not votes or votes[-1].at != self.decided_at):
            decision = "approved" if self.state == "consumed" else self.state
            subject = None if self.decided_by == "operator" else self.subject
            votes.append(Vote(decision, self.decided_by, subject, "", "", self.decided_at))
        return votes

    @property
    def approved_by(self) -> set[str | None]:
        return {vote.subject for vote in self.votes if vote.decision == "approved"}

    def state_at(self, now: float) -> str:
        if self.state in ("pending", "approved") and now >= self.expires_at:
            return "expired"
        return self.state


class OpenApproval(NamedTuple):
    """As much of an open approval as says which rule it was made under."""

    id: str
    route: str
    rule_digest: str | None


table = table_of(
    Approval,
    "broker_approvals",
    PrimaryKeyConstraint("id"),
    Index(None, "subject", "tenant", "expires_at"),
    Index(None, "expires_at"),
)
_c = table.c
_live = _c.expires_at > bindparam("now")
_open = one_of(_c.state, ("pending", "approved")) & _live
_INSERT = inserting(table, Approval._fields)
_GET = Query(select(table).where(_c.id == bindparam("which")))
_OPEN = Query(select(_c.id, _c.binding, _c.state).where(owned(table), _open))
_EVERY_OPEN = Query(select(_c.id, _c.route, _c.rule_digest).where(_open))
_PRUNE = pruning(table, _c.expires_at, _c.expires_at < bindparam("before"))
_DECIDE = {
    # The `_open` condition rules out `consumed`, because only a released operation may give its approval back.
    state: Query(
        table.update()
        .where(_c.id == bindparam("which"), one_of(_c.state, sources(APPROVAL, state)), _open)
        .values(state=state, decided_at=bindparam("now"), decided_by=bindparam("by"), decisions=bindparam("votes"))
    )
    for state in ("approved", "denied", "withdrawn")
}
_VOTE = Query(
    table.update().where(_c.id == bindparam("which"), _c.state == "pending", _live).values(decisions=bindparam("votes"))
)
_FOR_OTHERS = Query(
    select(table).where(_c.tenant == bindparam("tenant"), _c.approvers.is_not(None), _open).order_by(_c.expires_at)
)
_ALIKE = Query(select(table).where(owned(table), _open, _c.fingerprint == bindparam("fingerprint")))
_CONSUME = Query(
    table.update()
    .where(_c.id == bindparam("which"), one_of(_c.state, sources(APPROVAL, "consumed")), _live)
    .values(state="consumed")
)
_RESTORE = Query(table.update().where(_c.id == bindparam("which"), _c.state == "consumed").values(state="approved"))


def get(tx: Tx, id: str) -> Approval | None:
    row = tx.row(_GET, which=id)
    return Approval._make(row) if row else None


def request(tx: Tx, new: Approval, cap: int) -> Approval | None:
    """Returns the open approval with the same binding, or else stores and returns `new`.

    Returns None if the requester already has `cap` pending approvals.
    """
    tx.lock(f"approvals {new.tenant} {new.subject}")
    open_approvals = tx.rows(_OPEN, **owner((new.tenant, new.subject)), now=new.created_at)
    for id, binding, _ in open_approvals:
        if binding == new.binding:
            return get(tx, id)
    if sum(state == "pending" for _, _, state in open_approvals) >= cap:
        return None
    tx.insert(_INSERT, new)
    return new


def decide(tx: Tx, id: str, vote: Vote) -> bool:
    """Records a vote, and moves the approval if that settles it. Returns False if it changes nothing."""
    # The lock makes two approvers on two replicas see each other's votes.
    tx.lock(id)
    approval = get(tx, id)
    if approval is None:
        return False
    votes = orjson.dumps([each._asdict() for each in (*approval.votes, vote)]).decode()
    if vote.decision == "approved" and vote.by == "approver":
        if vote.subject in approval.approved_by:
            return False
        if len(approval.approved_by) + 1 < approval.needed:
            return tx.run(_VOTE, which=id, votes=votes, now=vote.at) == 1
    return tx.run(_DECIDE[vote.decision], which=id, by=vote.by, votes=votes, now=vote.at) == 1


def consume(tx: Tx, id: str, now: float) -> bool:
    return tx.run(_CONSUME, which=id, now=now) == 1


def restore(tx: Tx, id: str) -> None:
    tx.run(_RESTORE, which=id)


def find(tx: Tx, *, limit: int, live_at: float | None = None, **equal: str) -> list[Approval]:
    """Returns the approvals whose fields have the values in `equal`, newest first."""
    query = _find_query(tuple(equal), live_at is not None)
    return [Approval._make(row) for row in tx.rows(query, **equal, now=live_at, limit=limit)]


@cache
def _find_query(fields: tuple[str, ...], only_live: bool) -> Query:
    query = select(table).where(*(_c[name] == bindparam(name) for name in fields))
    if only_live:
        query = query.where(_live)
    return Query(query.order_by(_c.id.desc()).limit(bindparam("limit")))


def with_name(tx: Tx, approval: Approval) -> Approval:
    """If the requester's credential gave no name, adds the one with which they last visited the console."""
    if approval.requester_name:
        return approval
    return approval._replace(requester_name=people.name_of(tx, (approval.tenant, approval.subject)))


def for_others(tx: Tx, tenant: str, now: float) -> list[Approval]:
    """Returns a tenant's open approvals on which someone other than the requester decides, the most urgent first."""
    return [Approval._make(row) for row in tx.rows(_FOR_OTHERS, tenant=tenant, now=now)]


def every_open(tx: Tx, now: float) -> list[OpenApproval]:
    return [OpenApproval._make(row) for row in tx.rows(_EVERY_OPEN, now=now)]


def alike(tx: Tx, approval: Approval, now: float) -> list[Approval]:
    """Returns the other open approvals of the same request."""
    rows = tx.rows(_ALIKE, **owner((approval.tenant, approval.subject)), fingerprint=approval.fingerprint, now=now)
    return [other for other in map(Approval._make, rows) if other.id != approval.id]


def prune(tx: Tx, before: float) -> int:
    """Deletes one batch of expired approvals, and returns its size."""
    return tx.run(_PRUNE, before=before)
