"""Says what became of a Python tool that did not finish, given what its steps have done."""

import re
from dataclasses import replace

from broker.core.outcome import Outcome
from broker.gate.ledger.resumption import NOT_REACHED, Resumption
from broker.gate.outcomes import unknown

NOT_UNDONE = "Earlier steps of this tool took effect, and are not undone."
_GO_ON = "To go on from here, look at how things now stand, and make the calls that remain one by one."
_CALL_AGAIN = re.compile(r"([Cc]all again) without approval_id")


def in_words(outcome: Outcome) -> str:
    """The product's own refusal has no detail, since its body says why."""
    if outcome.detail:
        return outcome.detail
    if outcome.code == "route_refused":
        return f"The product refused it with status {outcome.http_status}."
    return f"It ended as {outcome.status}, with status {outcome.http_status}."


def after_failed_step(outcome: Outcome, effects: set[str]) -> Outcome:
    """The tool's outcome, given the step that ended it and the effects of all its steps."""
    outcome = replace(outcome, replayed=None)
    if "unknown" in effects and outcome.status != "approval_required":
        return unknown("step_unknown", f"A step of this tool has no known outcome ({outcome.operation_id}).", 502)
    if not effects & {"completed", "unknown"}:
        return outcome
    detail = f"Earlier steps of this tool took effect. Of the step that stopped it: {in_words(outcome)}"
    if outcome.status == "approval_required":
        if "unknown" in effects:
            detail = f"An earlier step has no known outcome. Of the step that stopped the tool: {in_words(outcome)}"
            return replace(outcome, effects="unknown", detail=detail)
        return replace(outcome, effects="completed", detail=detail)
    return replace(outcome, status="failed", effects="completed", detail=with_advice_to_start_over(detail))


def with_advice_to_start_over(detail: str) -> str:
    """Corrects a step's advice to call again, for a tool that has had effects. That call would be a duplicate."""
    corrected, count = _CALL_AGAIN.subn(r"\1 with a fresh idempotency_key and without approval_id", detail)
    if count == 0:
        return detail
    return f"{corrected} That starts the tool over, so its earlier steps run again. {_GO_ON}"


def not_reached(resumption: Resumption, ending: str, effects: set[str], *, is_withdrawn: bool) -> Outcome:
    """The outcome of a resumed run that never came to the step that it had stopped for. `ending` says how it ended."""
    approval = resumption.approval
    cause = (
        f"This tool had stopped for the approval of {approval.route}, and did NOT run that step. "
        f"On resuming it read afresh, and {resumption.deviation or ending}."
    )
    if is_withdrawn:
        cause += f" The approval {approval.id} is withdrawn."
    if "unknown" in effects:
        return unknown(NOT_REACHED, f"{cause} An earlier step has no known outcome.", 502)
    advice = (
        f"{_GO_ON} Or start the tool over, with a fresh idempotency_key and without approval_id. It then chooses anew."
    )
    if "completed" in effects:
        return Outcome("failed", "completed", NOT_REACHED, 409, f"{cause} {NOT_UNDONE} {advice}")
    return Outcome("refused", "none", NOT_REACHED, 409, f"{cause} It has changed nothing. {advice}")
