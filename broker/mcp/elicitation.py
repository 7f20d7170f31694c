"""Sends a client that can open a page to the approval, and resumes the call when the person has decided.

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
_ROUNDS = 8
_WAIT = 15


@dataclass(frozen=True)
class Resumed:
    approval_id: str
    round: int
    cancelled: bool = False
    """The person closed the prompt, so the call must not go on, even if it has been approved."""


def can_open_pages(envelope: Envelope) -> bool:
    return (envelope.capabilities.get("elicitation") or {}).get("url") is not None


@dataclass(frozen=True)
class Elicitation:
    approvals: Approvals
    limiters: Limiters
    concurrency: int

    async def resume(self, envelope: Envelope, actor: Actor) -> Resumed | None:
        """For a call that goes on from an earlier round, waits a while for the person. None for any other call."""
        state = envelope.modern and re.fullmatch(r"(\w+):(\d{1,2})", envelope.params.get("requestState") or "")
        if not state:
            return None
        action = ((envelope.params.get("inputResponses") or {}).get("approval") or {}).get("action")
        if action == "decline":
            with suppress(Abort):
                await self.approvals.decide(state[1], "withdrawn", actor)
        if action in ("decline", "cancel"):
            return Resumed(state[1], _ROUNDS, cancelled=action == "cancel")
        # The gate has yet to count this call, so one past the limit goes there without waiting.
        with suppress(Abort), self.limiters.hold({("waiting", actor.key): self.concurrency}):
            await self.approvals.wait(state[1], actor, _WAIT)
        return Resumed(state[1], int(state[2]))

    async def left_waiting(self, resumed: Resumed, actor: Actor, scope: Scope) -> Outcome | None:
        """The outcome of a cancelled call whose approval is still open. None if it is not, which the gate will say."""
        approval = await self.approvals.get(resumed.approval_id, actor)
        if approval is None or approval.state_at(self.approvals.clock()) not in ("pending", "approved"):
            return None
        return self.approvals.required(approval, scope)

    async def input_required(
        self, outcome: Outcome, title: str, resumed: Resumed | None, actor: Actor
    ) -> dict[str, Any] | None:
        """The result that asks the client for another round. None once the client has waited long enough."""
        round = resumed.round + 1 if resumed else 1
        if round > _ROUNDS:
            return None
        result: dict[str, Any] = {"resultType": "input_required", "requestState": f"{outcome.approval_id}:{round}"}
        approval = await self.approvals.get(outcome.approval_id or "", actor)
        if approval and approval.state == "pending" and (resumed is None or resumed.approval_id != approval.id):
            params = {"mode": "url", "url": outcome.approval_url, "message": f"“{title}” needs your approval."}
            result["inputRequests"] = {"approval": {"method": "elicitation/create", "params": params}}
        return {**result, "_meta": {"broker/outcome": outcome.fields()}}
