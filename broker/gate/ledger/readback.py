"""Reads a write's destination back, to learn what it proves."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

import pydantic_core

from broker.core.outcome import Abort, Outcome
from broker.core.reply import GateResult
from broker.core.rules import VerifySpec
from broker.gate.ledger.intent import Intent
from broker.gate.request import AuthorizedRequest
from broker.gate.subrequests import Subrequests
from broker.store.operations import Operation

ABSENT = Outcome("failed", "none", "proved_absent", 502, "Reading back showed that it did not take effect.")


def is_provable(outcome: Outcome) -> bool:
    """Whether a read-back could add to what is known."""
    return outcome.status in ("accepted", "unknown") or outcome.code == "probably_refused"


def proved(outcome: Outcome, present: bool | None, *, ended: bool) -> Outcome:
    """`outcome` in the light of a read-back. Absence counts only once the attempt can do no more."""
    if present and outcome.status in ("accepted", "refused"):
        return replace(outcome, status="verified", effects="completed", code="ok", detail="")
    if present and outcome.status == "unknown":
        detail = "The route gave no sure answer, but reading back showed that it took effect."
        return Outcome("verified", "completed", "ok", 200, detail, outcome.operation_id, outcome.approval_id)
    # After a 202 the work may be yet to come, and after a 303 it is over.
    in_doubt = outcome.status == "unknown" or (outcome.status == "accepted" and outcome.http_status == 303)
    if present is False and ended and in_doubt:
        return replace(ABSENT, operation_id=outcome.operation_id)
    return outcome


async def verify(
    write: AuthorizedRequest, operation: Operation, result: GateResult, subrequests: Subrequests, *, ended: bool
) -> GateResult:
    """The result in the light of the rule's `verify`. It is the same object if that adds nothing."""
    spec = write.rule.spec.verify
    if spec is None or not is_provable(result.outcome):
        return result
    # An error page is no description of what was made.
    reply = None if result.outcome.code == "route_failed" else result.reply
    response = reply.body if reply else None
    present = await read_back(spec, subrequests, write.intent, operation.run_key, write.body, response)
    outcome = proved(result.outcome, present, ended=ended)
    if outcome is result.outcome:
        return result
    if reply and outcome.ok:
        return GateResult(outcome, replace(reply, status=outcome.http_status))
    return GateResult(outcome)


async def read_back(
    spec: VerifySpec, subrequests: Subrequests, intent: Intent, run_key: str, body: bytes | None, response: bytes | None
) -> bool | None:
    """Whether the effect is there. None if the read was refused, or shows neither."""
    facts = {"path": intent.params, "query": dict(parse_qsl(intent.query)), "run_key": run_key}
    known = {**facts, "body": _json(body), "response": _json(response)}
    with suppress(Abort, ValueError, TimeoutError):
        values = {name: expression.search(known) for name, expression in spec.params.items()}
        if None in values.values():
            return None
        params = {name: _as_text(value) for name, value in values.items()}
        async with asyncio.timeout(subrequests.patience):
            known["read"] = (await subrequests.ask("verify", spec.route, intent, body, params)).json()
        if spec.shows.search(known) is True:
            return True
        if spec.absent and spec.absent.search(known) is True:
            return False
    return None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else pydantic_core.to_json(value).decode()


def _json(body: bytes | None) -> Any:
    try:
        return pydantic_core.from_json(body or b"null")
    except ValueError:
        return None
