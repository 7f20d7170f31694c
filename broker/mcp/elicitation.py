"""Asks the client to open the approval page, and resumes the call when the person has decided.

The client's "accept" and its `requestState` prove nothing. They only say which approval to look at.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.types import Scope

from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome
from broker.gate.approvals import Approvals
from broker.gate.limits import Limiters
from broker.mcp.envelope import Envelope

# Clients give up after ten rounds, and a plain result is more use to a model than their error.
_MAX_ROUNDS = 8
_WAIT_SECONDS = 15


@dataclass(frozen=True)
class Resumed:
    """A call that the client has sent again after an `input_required` result."""

    approval_id: str
    round: int
    cancelled: bool = False
    """The person closed the prompt, so the call must not go on, even if it has been approved."""


def can_open_pages(envelope: Envelope) -> bool:
    elicitation = envelope.capabilities.get("elicitation")
    return isinstance(elicitation, dict) and elicitation.get("url") is not None


@dataclass(frozen=True)
class Elicitation:
    approvals: Approvals
    limiters: Limiters
    concurrency: int

    async def resume(self, envelope: Envelope, actor: Actor) -> Resumed | None:
        """Waits a while for the person if the call continues an earlier round. Returns None for any other call."""
        if not envelope.modern or not envelope.params.get("requestState"):
            return None
        state = re.fullmatch(r"(\w+):(\d{1,2})", envelope.params["requestState"])
        if not state:
            return None
        approval_id = state[1]
        responses = envelope.params.get("inputResponses") or {}
        response = responses.get("approval") or {}
        action = response.get("action")
        if action == "decline":
            with suppress(Abort):
                await self.approvals.decide(approval_id, "withdrawn", actor)
        if action in ("decline", "cancel"):
            return Resumed(approval_id, round=_MAX_ROUNDS, cancelled=action == "cancel")
        # The gate has not counted this call yet, so waiting has its own limit. A call over it skips the wait.
        with suppress(Abort), self.limiters.hold({("waiting", actor.key): self.concurrency}):
            await self.approvals.wait(approval_id, actor, _WAIT_SECONDS)
        return Resumed(approval_id, round=int(state[2]))

    async def left_waiting(self, resumed: Resumed, actor: Actor, scope: Scope) -> Outcome | None:
        """Returns the outcome of a cancelled call whose approval is still open. Otherwise the gate gives the answer."""
        approval = await self.approvals.get(resumed.approval_id, actor)
        if approval is None or approval.state_at(self.approvals.clock()) not in ("pending", "approved"):
            return None
        return self.approvals.required(approval, scope)

    async def input_required(
        self, outcome: Outcome, title: str, resumed: Resumed | None, actor: Actor
    ) -> dict[str, Any] | None:
        """Returns the result that asks the client for another round, or None once the client has waited long enough."""
        round = resumed.round + 1 if resumed else 1
        if round > _MAX_ROUNDS:
            return None
        result: dict[str, Any] = {"resultType": "input_required", "requestState": f"{outcome.approval_id}:{round}"}
        approval = await self.approvals.get(outcome.approval_id or "", actor)
        if approval and approval.approvers and approval.state == "pending":
            # The person at this client cannot approve, and the one who can may take hours.
            return None
        already_asked = resumed is not None and resumed.approval_id == outcome.approval_id
        if approval and approval.state == "pending" and not already_asked:
            params = {"mode": "url", "url": outcome.approval_url, "message": f"“{title}” needs your approval."}
            result["inputRequests"] = {"approval": {"method": "elicitation/create", "params": params}}
        return {**result, "_meta": {"broker/outcome": outcome.fields()}}
