"""Runs `execute` as two requests through the gate. The first gets a proposal, and the second is the ordinary call."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pydantic_core

from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome
from broker.extensions.selection.match import Execution, Proposal
from broker.extensions.selection.memory import ProposalMemory
from broker.gate.approvals import invalid
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.request import STALE
from broker.product.forwarded import ForwardedContext
from broker.store.database import StoreDown
from broker.tools.registry import ToolRegistry, UnknownTool
from broker.tools.results import ToolResult
from broker.tools.runner import ToolRunner
from broker.tools.tool import CONTROLS, Tool, take_control

_NOT_ASKED = "No approval with this id was asked for by `execute`. Send the same request again without approval_id."


@dataclass(frozen=True, kw_only=True)
class Executor:
    runner: ToolRunner
    tools: ToolRegistry
    memory: ProposalMemory
    proposer: Tool
    """The tool that calls the route which makes a proposal."""

    async def run(
        self, arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor, way: str | None
    ) -> Execution:
        given = dict(arguments)
        try:
            controls = {name: take_control(given, name) for name in CONTROLS}
            approval_id = controls["approval_id"]
            asked = self._asked(given, forwarded, actor)
            slot = self.memory.slot(actor, asked, approval_id=approval_id, key=controls["idempotency_key"])
            proposal = await slot.recall()
            recalled = kept = proposal is not None
            if proposal is None:
                if approval_id:
                    raise invalid(_NOT_ASKED)
                answer = await self.runner.call(self.proposer, given, forwarded, actor, way=way)
                if answer.is_error:
                    return Execution.of(answer, None)
                proposed = answer.json()
                proposal = Proposal(**proposed["proposal"])
                if proposed["write"]:
                    proposal = await slot.keep(proposal)
                    kept = True
        except Abort as abort:
            return Execution.of(self.runner.turn_away(abort, "execute", actor, way=way), None)
        except StoreDown:
            return Execution.of(self.runner.turn_away(Abort(STORE_DOWN), "execute", actor, way=way), None)
        result = await self._call(proposal, controls, forwarded, actor)
        # The call has been made, so the caller gets its result even if the store now fails.
        with suppress(StoreDown, Abort):
            if result.outcome.status == "approval_required":
                await self.memory.slot(actor, asked, approval_id=result.outcome.approval_id).keep(proposal)
            elif kept and not approval_id and _should_forget(result.outcome, recalled=recalled):
                await slot.forget()
        return _with_proposal_block(result, proposal)

    def _asked(self, given: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> object:
        """The values that make two requests the same one, as the route would read them."""
        sent = pydantic_core.from_json(self.proposer.plan(given, forwarded, actor).request.body or b"{}")
        return [sent.get("request"), _sorted_names(sent.get("sources")), _sorted_names(sent.get("tools"))]

    async def _call(
        self, proposal: Proposal, controls: Mapping[str, str | None], forwarded: ForwardedContext, actor: Actor
    ) -> ToolResult:
        try:
            tool = await self.tools.find(proposal.tool, actor)
        except UnknownTool:
            return self.runner.turn_away(Abort(STALE), "execute", actor)
        # The caller's controls overwrite any that a model wrote. A tool with no rule takes both controls.
        control_names = tool.controls if tool.rule else tuple(CONTROLS)
        arguments = proposal.arguments | {name: controls[name] for name in control_names}
        return await self.runner.call(
            tool, arguments, forwarded, actor, way="execute", expected_snapshot=proposal.snapshot or ""
        )


def _sorted_names(names: object) -> object:
    """The route has not checked the arguments yet, so `names` may be any JSON value."""
    if isinstance(names, list):
        return sorted(names, key=str)
    return names


def _should_forget(outcome: Outcome, *, recalled: bool) -> bool:
    """Whether a refused proposal should be forgotten, so that a repeat asks the model again.

    A recalled proposal may have run before, so it is forgotten only if its tool has changed or gone.
    """
    if outcome.status != "refused" or outcome.code == "possible_duplicate":
        return False
    return not recalled or outcome.code in (STALE.code, "unknown_tool")


def _with_proposal_block(result: ToolResult, proposal: Proposal) -> Execution:
    """Adds a last block that names the tool and its arguments, since the caller did not choose them."""
    summary = dict(result.outcome.fields())
    if result.outcome.detail:
        summary["detail"] = result.outcome.detail
    summary["tool"] = proposal.tool
    summary["arguments"] = proposal.arguments
    last_block = {"type": "text", "text": pydantic_core.to_json(summary).decode()}
    execution = Execution.of(result, proposal)
    if result.body is None:
        # The only block of such a result is its outcome, which the new block repeats.
        execution.content = [last_block]
    else:
        execution.content = [*result.content, last_block]
    return execution
