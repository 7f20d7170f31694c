"""The states of an approval and of an operation, and the moves between them."""

from collections.abc import Mapping

from broker.core.outcome import Outcome

# Expiry is not a state: it is read from the clock, so that it holds without anyone writing it down.
APPROVAL: Mapping[str, tuple[str, ...]] = {
    "pending": ("approved", "denied", "withdrawn"),
    "approved": ("consumed", "denied", "withdrawn"),
    # Only when its operation is released, having done nothing.
    "consumed": ("approved",),
    "denied": (),
    "withdrawn": (),
}

# With these the product says that it did not take the request up, so its key and approval stay unspent.
TRY_AGAIN_STATUSES = (401, 408, 429)

_ANSWERED = ("accepted", "verified", "refused", "failed", "unknown", "released", "paused")
OPERATION: Mapping[str, tuple[str, ...]] = {
    "intended": _ANSWERED,
    # A Python tool that waits for the approval of one of its steps.
    "paused": ("intended",),
    # A handler that outlives its deadline still reports.
    "unknown": _ANSWERED,
    # Work after the last byte can still raise, and a read-back can show that a 303 did nothing.
    "accepted": ("accepted", "verified", "unknown", "failed"),
    # A handler that a person gave up on can finish after all.
    "failed": ("accepted", "verified"),
    "verified": (),
    # Only a 303 to a sign-in page, which a read-back shows to have had its effect after all.
    "refused": ("verified",),
    # Nothing was done, and the key and the approval are unspent.
    "released": (),
}


def sources(table: Mapping[str, tuple[str, ...]], target: str) -> tuple[str, ...]:
    """The states from which `target` can be reached."""
    return tuple(state for state, targets in table.items() if target in targets)


def state_after(outcome: Outcome) -> str:
    """The state of an operation whose handler ended with `outcome`."""
    if outcome.status == "approval_required":
        return "paused"
    if outcome.effects == "not_started" or outcome.status == "unavailable":
        return "released"
    if outcome.status == "refused" and outcome.http_status in TRY_AGAIN_STATUSES:
        return "released"
    return outcome.status
