"""`execute`: one request through the gate for a proposal, and a second, the ordinary call, to carry it out."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pydantic_core

from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome
from broker.extension import Services
from broker.extensions.selection.match import Execution, Proposal
from broker.extensions.selection.memory import Memory
from broker.gate.approvals import invalid
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.request import STALE
from broker.product.forwarded import ForwardedContext
from broker.store.database import StoreDown
from broker.tools.registry import UnknownTool
from broker.tools.results import ToolResult
from broker.tools.tool import CONTROLS, Tool, take_control

_NOT_ASKED = "No approval with this id was asked for by `execute`. Send the same request again without approval_id."


@dataclass(frozen=True)
class Executor:
    """`proposer` is the tool of the route that proposes."""

    services: Services
    proposer: Tool

    async def run(
        self, arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor, way: str | None
    ) -> Execution:
        given = dict(arguments)
        try:
            controls = {name: take_control(given, name) for name in CONTROLS}
            approval_id, key = controls["approval_id"], controls["idempotency_key"]
            asked = self._asked(given, forwarded, actor)
            memory = Memory.of(self.services, actor, asked, approval_id, key)
            proposal = await memory.recall()
            recalled = kept = proposal is not None
            if proposal is None:
                if approval_id:
                    raise invalid(_NOT_ASKED)
                answer = await self.services.runner.call(self.proposer, given, forwarded, actor, way=way)
                if answer.is_error:
                    return Execution.of(answer, None)
                proposed = answer.json()
                proposal, kept = Proposal(**proposed["proposal"]), proposed["write"]
                proposal = await memory.keep(proposal) if kept else proposal
        except (Abort, StoreDown) as error:
            stop = error if isinstance(error, Abort) else Abort(STORE_DOWN)
            return Execution.of(self.services.runner.turn_away(stop, "execute", actor, way=way), None)
        result = await self._call(proposal, controls, forwarded, actor)
        # The call's answer stands, whatever becomes of the store.
        with suppress(StoreDown, Abort):
            if result.outcome.status == "approval_required":
                await Memory.of(self.services, actor, asked, result.outcome.approval_id, None).keep(proposal)
            elif kept and not approval_id and _is_spoilt(result.outcome, recalled=recalled):
                await memory.forget()
        return _told(result, proposal)

    def _asked(self, given: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> object:
        """What makes two requests the same one, read as the route would read it."""
        sent = pydantic_core.from_json(self.proposer.plan(given, forwarded, actor).request.body or b"{}")
        scope = (sent.get("sources"), sent.get("tools"))
        return [sent.get("request"), *(sorted(each, key=str) if isinstance(each, list) else each for each in scope)]

    async def _call(
        self, proposal: Proposal, controls: Mapping[str, str | None], forwarded: ForwardedContext, actor: Actor
    ) -> ToolResult:
        try:
            tool = await self.services.tools.find(proposal.tool, actor)
        except UnknownTool:
            return self.services.runner.turn_away(Abort(STALE), "execute", actor)
        # The controls are the caller's alone: they overwrite any that a model wrote. A tool with no rule takes both.
        arguments = proposal.arguments | {name: controls[name] for name in (tool.controls if tool.rule else CONTROLS)}
        return await self.services.runner.call(
            tool, arguments, forwarded, actor, way="execute", expected_snapshot=proposal.snapshot or ""
        )


def _is_spoilt(outcome: Outcome, *, recalled: bool) -> bool:
    """Whether a repeat should go to the model again. One that was recalled may have run before, and mostly stays."""
    if outcome.status != "refused" or outcome.code == "possible_duplicate":
        return False
    return not recalled or outcome.code in (STALE.code, "unknown_tool")


def _told(result: ToolResult, proposal: Proposal) -> Execution:
    """Whoever did not choose the call has to be told what it was, in a last block that no tool wrote."""
    outcome = result.outcome
    told = {**outcome.fields(), **({"detail": outcome.detail} if outcome.detail else {})}
    text = pydantic_core.to_json({**told, "tool": proposal.tool, "arguments": proposal.arguments}).decode()
    execution = Execution.of(result, proposal)
    execution.content = [*(result.content if result.body is not None else ()), {"type": "text", "text": text}]
    return execution
