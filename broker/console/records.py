"""Finds the approvals and the operations that the rows of a page are about."""

from collections.abc import Iterable

from sqlalchemy import select

from broker.store import approvals, operations
from broker.store.approvals import Approval
from broker.store.batches import BatchQuery
from broker.store.operations import Operation
from broker.store.sql import Tx

_APPROVALS = BatchQuery(select(approvals.table), approvals.table.c.id)
_OPERATIONS = BatchQuery(select(operations.table), operations.table.c.id)

Records = dict[str | None, Approval | Operation]


def records_by_id(tx: Tx, approval_ids: Iterable[str], operation_ids: Iterable[str] = ()) -> Records:
    found: list[Approval | Operation] = [Approval._make(row) for row in _APPROVALS.rows(tx, approval_ids)]
    found += [Operation._make(row) for row in _OPERATIONS.rows(tx, operation_ids)]
    return {each.id: each for each in found}
