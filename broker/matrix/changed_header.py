"""The `changed-header` case: an approval or key holds for one set of headers, and those are the ones that run."""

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
from broker.matrix.cases import each
from broker.matrix.expectations import Case
from broker.matrix.results import Step
from broker.matrix.trial import ANY_FAILURE, Expect, Failed, NotApplicable, Trial
from broker.matrix.ways import Call, Heard
from broker.product.exchange import Exchange

# No product knows this header, so none has a reason to refuse any value of it.
_UNDECLARED = "Matrix-Probe"
_MADE_UP = "made-up"


@dataclass(frozen=True)
class _Header:
    """`argument` is its name in a call, and `name` its name on the wire."""

    argument: str
    name: str

    def set(self, call: Call, value: Any) -> Call:
        """With None, the call goes without this header."""
        headers = {key: given for key, given in call.headers.items() if key != self.argument}
        extra = {key: given for key, given in call.extra.items() if key != self.argument}
        if value is not None:
            headers[self.argument] = value
        return replace(call, headers=headers, extra=extra)

    def value_in(self, call: Call) -> Any:
        return call.headers.get(self.argument, call.extra.get(self.argument))

    def untried(self) -> NotApplicable:
        return NotApplicable(
            f"a made-up {self.name} is refused; give the route's `headers` a real `{self.argument}`, "
            "and those of its case `changed-header` another"
        )


async def changed_header(case: Case, trial: Trial) -> None:
    """Tries each header that this way in can send."""
    world = trial.world
    rule = world.broker.services.rulebook().rule_of(trial.route)
    if rule and not rule.write:
        raise NotApplicable("the route's rule is that of a read, which takes no key or approval")
    headers = [_Header(*pair) for pair in world.ways.headers(trial.way, trial.route).items()]
    unbound = world.broker.settings.headers.unbound
    if trial.way.path == "rest" and not any(fnmatchcase(_UNDECLARED.lower(), name.lower()) for name in unbound):
        headers.insert(0, _Header(_UNDECLARED, _UNDECLARED))
    if not headers and trial.way.named:
        raise NotApplicable("this tool offers no header")
    if not headers:
        raise NotApplicable("this way in sends no header; the setting `headers.request` names those that it may")
    await each([partial(_try_header, case, tried) for tried in headers], trial)


async def _try_header(case: Case, tried: _Header, trial: Trial) -> None:
    call = await trial.begin()
    if tried.name == _UNDECLARED:
        call = tried.set(call, "first")
    value, other = tried.value_in(call), tried.value_in(await trial.altered(call, case))
    if other == value:
        other = _MADE_UP
    others = [other] if value is None else [other, None]

    call = await trial.approved(call)
    if trial.entry.approval:
        await _refused(trial, tried, call, others, "approval_invalid")
    call = replace(call, idempotency_key="changed-header")
    with _handled_writes() as handled:
        await _send(trial, "Call with a key", call, Expect(("ok",), trial.entry.changes))
    if value is not None:
        _check_arrival(trial, tried, value, handled)
    await _refused(trial, tried, call, others, "idempotency_conflict")
    if value is None:
        await _arrives(trial, tried, other)


async def _refused(trial: Trial, tried: _Header, call: Call, values: list[Any], code: str) -> None:
    """None of the calls may have an effect, and at least one must be refused for its header."""
    expect = Expect((code,))
    if tried.name != _UNDECLARED:
        # A schema or the rule's `check` may turn the value away before the gate compares it.
        expect = Expect((code, ANY_FAILURE))
    verdicts = []
    for value in values:
        label = f"Call without {tried.name}" if value is None else f"Call with another {tried.name}"
        verdicts.append((await _send(trial, label, tried.set(call, value), expect)).verdict)
    if code not in verdicts:
        raise tried.untried()


async def _arrives(trial: Trial, tried: _Header, value: Any) -> None:
    """For a header that the allowed request lacks. What the handler makes of the value is its own affair."""
    call = tried.set(await trial.begin(), value)
    if trial.entry.approval:
        asked = await trial.ask(call, (ANY_FAILURE,))
        if asked is None:
            raise tried.untried()
        call = asked
        await trial.approve(call)
        await _refused(trial, tried, call, [None], "approval_invalid")
    trial.world.refill_limits()
    running = asyncio.all_tasks()
    with _handled_writes() as handled:
        heard = await trial.world.ways.send(trial.way, call)
        await trial.world.settle(running)
    if heard.verdict == "approval_invalid":
        raise Failed(f"the approval was refused with the very {tried.name} that it was given for")
    if not handled:
        raise tried.untried()
    _check_arrival(trial, tried, value, handled)


async def _send(trial: Trial, label: str, call: Call, expect: Expect) -> Heard:
    trial.world.refill_limits()
    return await trial.send(label, call, expect)


def _check_arrival(trial: Trial, tried: _Header, value: Any, handled: list[Scope]) -> None:
    # A Python tool's own request comes first, and its steps follow.
    arrived = header(handled[0]["headers"], tried.name.lower().encode()) if handled else None
    # A value that is not text has more than one spelling in a header.
    if arrived is None or (isinstance(value, str) and arrived != value):
        raise Failed(f"the handler did not get the {tried.name} that was sent")
    trial.steps.append(Step(f"The handler gets the {tried.name} that was sent"))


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
