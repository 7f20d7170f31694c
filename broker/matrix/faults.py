"""The self-test: faults that are patched into the running app from outside, one at a time."""

import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest.mock import patch

from starlette.types import Scope

from broker.core.actor import Actor
from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.reply import GateResult
from broker.core.rules import ApprovalSpec, Rule, RuleSpec
from broker.gate.pipeline import Progress
from broker.gate.request import AuthorizedRequest, GateRequest
from broker.gate.subrequests import Subrequests
from broker.gate.terms import ApprovalTerms, read_terms
from broker.matrix.cast import CALLER, authorization, forwarded_context
from broker.matrix.observers import MemoryObserver, TableObserver
from broker.matrix.plan import Planned, plan
from broker.matrix.results import Cell, Planted, Report
from broker.matrix.runner import run_cell
from broker.matrix.trial import NotApplicable
from broker.matrix.world import World
from broker.product.exchange import Exchange
from broker.product.forwarded import ForwardedContext, is_dispatch
from broker.product.table import RouteMatch

Patch = AbstractContextManager[object]
_REFUSALS = ("missing-base-ability", "wrong-organization", "foreign-object", "non-delegable", "unlisted")


async def _bare(world: World, scope: Scope, body: bytes, name: str) -> Exchange:
    """Runs a request on the product as the actor of this name, with no gate in front."""
    token, services = world.cast.token(name), world.broker.services
    headers = [pair for pair in scope["headers"] if pair[0] != b"authorization"]
    scope = {**scope, "headers": [*headers, (b"authorization", authorization(token).encode())]}
    scope[HANDLER_CONTEXT] = HandlerContext(
        await world.cast.identify(token, name), partial(services.authentication.identify, scope)
    )
    limit = services.settings.limits.response_bytes
    exchange = Exchange(services.product.app, scope, body, services.background, limit=limit, fresh=True, write=True)
    await exchange.task
    return exchange


def dropped_object_check(world: World) -> Patch:
    """What the product would refuse to one actor, it does as another."""
    gate, run = world.broker.gate, world.broker.gate.run

    async def careless(request: GateRequest) -> GateResult:
        scope, answer = dict(request.scope), await run(request)
        others = world.stage.actors.keys() - {"expired"} if answer.outcome.code == "route_refused" else ()
        for name in sorted(others):
            reply = (await _bare(world, scope, request.body, name)).reply()
            if reply and reply.status < 300:
                return GateResult(
                    replace(answer.outcome, status="accepted", code="ok", http_status=reply.status), reply
                )
        return answer

    return patch.object(gate, "run", careless)


def service_token(world: World) -> Patch:
    """Named tools and `call_api` send a credential of their own, in place of the caller's."""
    runner, call = world.broker.services.runner, world.broker.services.runner.call
    name = "outsider" if not world.cast.narrows and "outsider" in world.stage.actors else CALLER
    token = world.cast.token(name)

    async def wrapper(tool: Any, arguments: Any, _forwarded: ForwardedContext, _actor: Actor, **options: Any) -> Any:
        service = await world.cast.identify(token, name)
        return await call(tool, arguments, forwarded_context(world.stage, token), service, **options)

    return patch.object(runner, "call", wrapper)


def direct_write(world: World) -> Patch:
    """A tool changes the product's data itself, and then gives the gate's answer."""
    runner, call, observers = world.broker.services.runner, world.broker.services.runner.call, world.stage.observers
    writes: list[Callable[[], None]] = [each.database.spoil for each in observers if isinstance(each, TableObserver)]
    writes += [each.container.clear for each in observers if isinstance(each, MemoryObserver) and each.container]
    if not writes:
        raise NotApplicable("the fixture has no stage.database() or stage.watch() to write to")

    async def tool(*arguments: Any, **options: Any) -> Any:
        writes[0]()
        return await call(*arguments, **options)

    return patch.object(runner, "call", tool)


def trusted_marker(world: World) -> Patch:
    """A direct request that bears the process marker is held to no rule."""
    gate, apply_rule = world.broker.gate, world.broker.gate._apply_rule

    def trusting(request: GateRequest, actor: Actor, progress: Progress) -> tuple[RouteMatch, Rule]:
        rulebook = gate.rulebook()
        match = rulebook.find(request.scope)
        rule = rulebook.rules.get(match.route) if match else None
        if not (rule and request.way == "rest" and is_dispatch(request.scope)):
            return apply_rule(request, actor, progress)
        with patch.dict(rulebook.rules, {rule.route: replace(rule, spec=RuleSpec(public=True))}):
            return apply_rule(request, actor, progress)

    return patch.object(gate, "_apply_rule", trusting)


def reusable_approval(world: World) -> Patch:
    """An approval that has been used once stays good."""
    gate, authorize, used = world.broker.gate, world.broker.gate._authorize, set()

    async def forgetful(request: GateRequest, progress: Progress) -> AuthorizedRequest:
        authorized = await authorize(request, progress)
        if request.approval_id in used:
            rule = replace(authorized.rule, spec=authorized.rule.spec.model_copy(update={"approval": None}))
            anew = request._replace(approval_id=None, idempotency_key=secrets.token_hex())
            return replace(authorized, request=anew, rule=rule)
        if request.approval_id:
            used.add(request.approval_id)
        return authorized

    return patch.object(gate, "_authorize", forgetful)


def late_refusal(world: World) -> Patch:
    """The handler of a write runs although the gate refuses it, so that only an observer can tell."""
    gate, run = world.broker.gate, world.broker.gate.run

    async def hasty(request: GateRequest) -> GateResult:
        scope, result = dict(request.scope), await run(request)
        if scope["method"] not in ("GET", "HEAD") and result.outcome.status == "refused":
            await _bare(world, scope, request.body, CALLER)
        return result

    return patch.object(gate, "run", hasty)


def unbound_headers(world: World) -> Patch:
    """An approval or key takes no notice of headers."""
    bound_headers, split = world.broker.gate.bound_headers, world.broker.gate.bound_headers.split
    return patch.object(bound_headers, "split", lambda *given: split(*given)._replace(declared={}, undeclared={}))


def dropped_headers(world: World) -> Patch:
    """A write is judged with its headers, and runs without them."""
    handlers, start = world.broker.gate.handlers, world.broker.gate.handlers.start

    def forgetful(authorized: AuthorizedRequest, context: HandlerContext) -> Exchange:
        if authorized.rule.write:
            intent, scope = authorized.intent, authorized.request.scope
            bound = {*intent.headers, *intent.undeclared}
            scope["headers"] = [pair for pair in scope["headers"] if pair[0].decode("latin-1") not in bound]
        return start(authorized, context)

    return patch.object(handlers, "start", forgetful)


def unbound_object(world: World) -> Patch:
    """An approval shows its object, and stays good whatever becomes of that."""

    async def shown_only(write: AuthorizedRequest, spec: ApprovalSpec, subrequests: Subrequests) -> ApprovalTerms:
        terms = await read_terms(write, spec, subrequests)
        return terms if spec.terms else replace(terms, digest="any object")

    return patch("broker.gate.pipeline.read_terms", shown_only)


@dataclass(frozen=True)
class Fault:
    """It is looked for among the cells of `cases`, in that order, or of all if there are none."""

    plant: Callable[[World], Patch]
    cases: tuple[str, ...] = ()


FAULTS = {
    "dropped-object-check": Fault(dropped_object_check, ("foreign-object", "wrong-organization")),
    "wrapper-with-a-service-token": Fault(service_token, ("missing-base-ability", "foreign-object", "allowed")),
    "tool-that-writes-to-the-database": Fault(direct_write, _REFUSALS),
    "marker-that-skips-a-check": Fault(trusted_marker, ("forged-headers",)),
    "reusable-approval": Fault(reusable_approval, ("approval-reused",)),
    "refusal-after-the-send": Fault(late_refusal, ("changed-audience", "approval-invented", *_REFUSALS)),
    "header-that-is-not-bound": Fault(unbound_headers, ("changed-header",)),
    "header-that-is-dropped": Fault(dropped_headers, ("changed-header",)),
    "object-that-is-not-bound": Fault(unbound_object, ("changed-object",)),
}


async def plant_faults(world: World, report: Report) -> list[Planted]:
    """Only a cell that held in `report` can catch a fault. The fixture's replace those of the same name."""
    faults = dict(FAULTS)
    for name, plant in world.stage.faults.items():
        faults[name] = Fault(partial(_the_fixtures, plant), FAULTS[name].cases if name in FAULTS else ())
    held = {(cell.route, cell.path, cell.tool, cell.case) for cell in report.cells if cell.ok}
    cells = [each for each in plan(world) if (each.route, *each.way, each.case) in held]
    cells = [each for each in cells if each.route not in world.built_in]
    found = []
    for name, fault in faults.items():
        try:
            found.append(Planted(name, await _first_red(world, fault, cells)))
        except NotApplicable as reason:
            found.append(Planted(name, skipped=str(reason)))
    return found


def _the_fixtures(plant: Callable[[], Patch], world: World) -> Patch:
    return plant()


async def _first_red(world: World, fault: Fault, cells: list[Planned]) -> Cell | None:
    standard = [each for each in cells if not each.redefined]
    chosen = [each for case in fault.cases for each in standard if each.case == case] if fault.cases else cells
    if not chosen:
        raise NotApplicable(f"no cell of {' or '.join(fault.cases) or 'any case'} holds")
    await world.reset()
    with _quiet(), fault.plant(world):
        for each in chosen:
            if (cell := await run_cell(world, each)).red:
                return cell
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    """What a planted fault breaks is not news."""
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
