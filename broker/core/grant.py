"""The one-use proof that a person approved the terms of an effect."""

from threading import Lock

from broker.core.digest import digest
from broker.core.expression import Expression
from broker.core.outcome import Refusal


class Grant:
    """Handed to the handler of an approved write. The effect redeems it just before it acts."""

    def __init__(self, approval_id: str, terms_digest: str | None, select: Expression | None) -> None:
        self.approval_id = approval_id
        self._terms_digest = terms_digest
        self._select = select
        # Taken once and never released, so that handlers in threads cannot both redeem.
        self._spent = Lock()

    @property
    def redeemed(self) -> bool:
        return self._spent.locked()

    def redeem(self, terms: object) -> None:
        """Spend the grant on `terms`: the JSON value that the rule's terms route would give for this very effect."""
        if not self._spent.acquire(blocking=False):
            # Not a Refusal: the first redemption may have had its effect.
            raise RuntimeError(f"The grant of approval {self.approval_id} covers one effect, and is spent.")
        shown = self._select.search(terms) if self._select else terms
        if self._terms_digest is not None and digest(shown) != self._terms_digest:
            raise Refusal(
                "approval_invalid",
                "The terms changed after they were approved, so nothing was done. "
                "Call again without approval_id to ask for a new approval.",
            )
