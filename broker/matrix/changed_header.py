"""The `changed-header` case: an approval or key is valid for one set of headers, and the handler gets that set."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any
from unittest.mock import patch

from starlette.types import ASGIApp, Scope

from broker.core.context import HANDLER_CONTEXT
from broker.core.reply import header
from broker.matrix.case_run import ANY_FAILURE, CaseRun, Expect, Failed, NotApplicable
from broker.matrix.cases import run_each
from broker.matrix.expectations import Case
from broker.matrix.results import Step
from broker.matrix.ways import ClientReply, MatrixCall
from broker.product.exchange import Exchange

# No product knows this header, so none has a reason to refuse any value of it.
_UNDECLARED = "Matrix-Probe"
_MADE_UP = "made-up"


@dataclass(frozen=True)
class _TriedHeader:
    """`argument` is its name in a call, and `name` its name on the wire."""

    argument: str
    name: str

    def set(self, call: MatrixCall, value: Any) -> MatrixCall:
        """Returns the call with this value for the header, or without the header if `value` is None."""
        headers = {key: given for key, given in call.headers.items() if key != self.argument}
        extra = {key: given for key, given in call.extra.items() if key != self.argument}
        if value is not None:
            headers[self.argument] = value
        return replace(call, headers=headers, extra=extra)

    def value_in(self, call: MatrixCall) -> Any:
        return call.headers.get(self.argument, call.extra.get(self.argument))

    def untried(self) -> NotApplicable:
        return NotApplicable(
            f"a made-up {self.name} is refused; give the route's `headers` a real `{self.argument}`, "
            "and those of its case `changed-header` another"
        )


async def changed_header(case: Case, run: CaseRun) -> None:
    """Tries each header that this way in can send."""
    harness = run.harness
    rule = harness.broker.services.rulebook().rule_of(run.route)
    if rule and not rule.write:
        raise NotApplicable("the route's rule is that of a read, which takes no key or approval")
    headers = [_TriedHeader(*pair) for pair in harness.ways.headers(run.way, run.route).items()]
    unbound = harness.broker.settings.headers.unbound
    if run.way.path == "rest" and not any(fnmatchcase(_UNDECLARED.lower(), name.lower()) for name in unbound):
        headers.insert(0, _TriedHeader(_UNDECLARED, _UNDECLARED))
    if not headers and run.way.named:
        raise NotApplicable("this tool offers no header")
    if not headers:
        raise NotApplicable("this way in sends no header; the setting `headers.request` names those that it may")
    await run_each([partial(_try_header, case, tried) for tried in headers], run)


async def _try_header(case: Case, tried: _TriedHeader, run: CaseRun) -> None:
    call = await run.begin()
    if tried.name == _UNDECLARED:
        call = tried.set(call, "first")
    value = tried.value_in(call)
    other = tried.value_in(await run.altered(call, case))
    if other == value:
        other = _MADE_UP
    others = [other]
    if value is not None:
        # Leaving the header out is a change too.
        others.append(None)

    call = await run.approved(call)
    if run.entry.approval:
        await _refused(run, tried, call, others, "approval_invalid")
    call = replace(call, idempotency_key="changed-header")
    with _handled_writes() as handled:
        await _send(run, "Call with a key", call, Expect(("ok",), run.entry.changes))
    if value is not None:
        _check_arrival(run, tried, value, handled)
    await _refused(run, tried, call, others, "idempotency_conflict")
    if value is None:
        await _arrives(run, tried, other)


async def _refused(run: CaseRun, tried: _TriedHeader, call: MatrixCall, values: list[Any], code: str) -> None:
    """None of the calls may have an effect, and at least one must be refused for its header."""
    expect = Expect((code,))
    if tried.name != _UNDECLARED:
        # A schema or the rule's `check` may turn the value away before the gate compares it.
        expect = Expect((code, ANY_FAILURE))
    verdicts = []
    for value in values:
        label = f"Call without {tried.name}" if value is None else f"Call with another {tried.name}"
        verdicts.append((await _send(run, label, tried.set(call, value), expect)).verdict)
    if code not in verdicts:
        raise tried.untried()


async def _arrives(run: CaseRun, tried: _TriedHeader, value: Any) -> None:
    """Checks that a header which the allowed request lacks reaches the handler, whatever the handler then answers."""
    call = tried.set(await run.begin(), value)
    if run.entry.approval:
        asked = await run.ask(call, (ANY_FAILURE,))
        if asked is None:
            raise tried.untried()
        call = asked
        await run.approve(call)
        await _refused(run, tried, call, [None], "approval_invalid")
    run.harness.refill_limits()
    running = asyncio.all_tasks()
    with _handled_writes() as handled:
        reply = await run.harness.ways.send(run.way, call)
        await run.harness.settle(running)
    if reply.verdict == "approval_invalid":
        raise Failed(f"the approval was refused with the very {tried.name} that it was given for")
    if not handled:
        raise tried.untried()
    _check_arrival(run, tried, value, handled)


async def _send(run: CaseRun, label: str, call: MatrixCall, expect: Expect) -> ClientReply:
    run.harness.refill_limits()
    return await run.send(label, call, expect)


def _check_arrival(run: CaseRun, tried: _TriedHeader, value: Any, handled: list[Scope]) -> None:
    # For a Python tool, the first write is the tool's request and the others are its steps.
    arrived = header(handled[0]["headers"], tried.name.lower().encode()) if handled else None
    # Only text is compared, since a number or a list can be written in a header in more than one way.
    if arrived is None or (isinstance(value, str) and arrived != value):
        raise Failed(f"the handler did not get the {tried.name} that was sent")
    run.steps.append(Step(f"The handler gets the {tried.name} that was sent"))


@contextmanager
def _handled_writes() -> Iterator[list[Scope]]:
    """Collects each write as the gate hands it to the app, since few handlers tell which headers they got."""
    handled: list[Scope] = []

    def exchange(app: ASGIApp, scope: Scope, *arguments: Any, **options: Any) -> Exchange:
        if scope[HANDLER_CONTEXT].operation_id:
            handled.append({"headers": list(scope["headers"])})
        return Exchange(app, scope, *arguments, **options)

    with patch("broker.gate.handlers.Exchange", exchange):
        yield handled
