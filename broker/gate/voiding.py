"""Withdraws the open approvals whose rule has changed, so that restoring the rule does not bring them back."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from broker.gate.approvals import Approvals
from broker.gate.approvers import rule_has_changed
from broker.gate.rulebook import Rulebook
from broker.store import approvals as stored
from broker.store.database import StoreDown

LOOK_EVERY = 0.25


class Voiding:
    """A reload may come from any thread, and while the store is down, so a periodic job looks for new rules."""

    def __init__(self, approvals: Approvals, rulebook: Callable[[], Rulebook]) -> None:
        self._approvals = approvals
        self._rulebook = rulebook
        self._done_for: Rulebook | None = None

    async def catch_up(self) -> None:
        rulebook, approvals = self._rulebook(), self._approvals
        if rulebook is self._done_for:
            return
        with suppress(StoreDown):
            for approval in await approvals.database.read(partial(stored.every_open, now=approvals.clock())):
                # The rules may be reloaded again during this loop.
                if self._rulebook() is rulebook and rule_has_changed(approval, rulebook):
                    await approvals.void(approval.id)
            self._done_for = rulebook
