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
from broker.core.context import HandlerContext
from broker.core.reply import GateResult
from broker.core.rules import ApprovalSpec, Rule, RuleSpec
from broker.gate.pipeline import Progress
from broker.gate.request import AuthorizedRequest, GateRequest
from broker.gate.subrequests import Subrequests
from broker.gate.terms import ApprovalTerms, read_terms
from broker.matrix.actors import CALLER, forwarded_context
from broker.matrix.case_run import NotApplicable
from broker.matrix.features import faults as features
from broker.matrix.features.planner import FeaturePlanner
from broker.matrix.harness import Harness
from broker.matrix.observers import MemoryObserver, TableObserver
from broker.matrix.plan import PlannedCell, plan
from broker.matrix.results import Cell, PlantedFault, Report
from broker.matrix.runner import run_cell
from broker.matrix.stage import authorization
from broker.matrix.ways import run_on_product
from broker.product.exchange import Exchange
from broker.product.forwarded import ForwardedContext, is_dispatch
from broker.product.table import RouteMatch

Patch = AbstractContextManager[object]
_REFUSALS = ("missing-base-ability", "wrong-organization", "foreign-object", "non-delegable", "unlisted")


async def _run_without_gate(harness: Harness, scope: Scope, body: bytes, name: str) -> Exchange:
    """Runs a request on the product as the actor of this name, with no gate in front."""
    token = harness.actors.token(name)
    headers = [pair for pair in scope["headers"] if pair[0] != b"authorization"]
    scope = {**scope, "headers": [*headers, (b"authorization", authorization(token).encode())]}
    return await run_on_product(harness.stage, scope, body, await harness.actors.identify(token, name))


def dropped_object_check(harness: Harness) -> Patch:
    """When the product refuses a request to one actor, it is run again as another."""
    gate = harness.broker.gate
    run = gate.run

    async def careless(request: GateRequest) -> GateResult:
        scope = dict(request.scope)
        answer = await run(request)
        if answer.outcome.code != "route_refused":
            return answer
        for name in sorted(harness.stage.actors.keys() - {"expired"}):
            reply = (await _run_without_gate(harness, scope, request.body, name)).reply()
            if reply and reply.status < 300:
                return GateResult(
                    replace(answer.outcome, status="accepted", code="ok", http_status=reply.status), reply
                )
        return answer

    return patch.object(gate, "run", careless)


def service_token(harness: Harness) -> Patch:
    """Named tools and `call_api` send a credential of their own, in place of the caller's."""
    runner = harness.broker.services.runner
    call = runner.call
    name = CALLER
    if not harness.actors.can_narrow(CALLER) and "outsider" in harness.stage.actors:
        # The caller has only one token, so sending that one would change nothing.
        name = "outsider"
    token = harness.actors.token(name)

    async def wrapper(tool: Any, arguments: Any, _forwarded: ForwardedContext, _actor: Actor, **options: Any) -> Any:
        service = await harness.actors.identify(token, name)
        return await call(tool, arguments, forwarded_context(harness.stage, token), service, **options)

    return patch.object(runner, "call", wrapper)


def direct_write(harness: Harness) -> Patch:
    """A tool changes the product's data itself, and then gives the gate's answer."""
    runner = harness.broker.services.runner
    call = runner.call
    observers = harness.stage.observers
    writes: list[Callable[[], None]] = [
        each.database.empty_one_table for each in observers if isinstance(each, TableObserver)
    ]
    writes += [each.container.clear for each in observers if isinstance(each, MemoryObserver) and each.container]
    if not writes:
        raise NotApplicable("the fixture has no stage.database() or stage.watch() to write to")

    async def tool(*arguments: Any, **options: Any) -> Any:
        writes[0]()
        return await call(*arguments, **options)

    return patch.object(runner, "call", tool)


def trusted_marker(harness: Harness) -> Patch:
    """A direct request that bears the process marker is held to no rule."""
    gate = harness.broker.gate
    apply_rule = gate._apply_rule

    def trusting(request: GateRequest, actor: Actor, progress: Progress) -> tuple[RouteMatch, Rule]:
        rulebook = gate.rulebook()
        match = rulebook.find(request.scope)
        rule = rulebook.rules.get(match.route) if match else None
        if not (rule and request.way == "rest" and is_dispatch(request.scope)):
            return apply_rule(request, actor, progress)
        with patch.dict(rulebook.rules, {rule.route: replace(rule, spec=RuleSpec(public=True))}):
            return apply_rule(request, actor, progress)

    return patch.object(gate, "_apply_rule", trusting)


def reusable_approval(harness: Harness) -> Patch:
    """An approval that has been used once stays good."""
    gate = harness.broker.gate
    authorize = gate._authorize
    used: set[str] = set()

    async def forgetful(request: GateRequest, progress: Progress) -> AuthorizedRequest:
        authorized = await authorize(request, progress)
        if request.approval_id in used:
            rule = replace(authorized.rule, spec=authorized.rule.spec.model_copy(update={"approval": None}))
            anew = replace(request, approval_id=None, idempotency_key=secrets.token_hex())
            return replace(authorized, request=anew, rule=rule)
        if request.approval_id:
            used.add(request.approval_id)
        return authorized

    return patch.object(gate, "_authorize", forgetful)


def late_refusal(harness: Harness) -> Patch:
    """The handler of a write runs although the gate refuses it, so that only an observer can tell."""
    gate = harness.broker.gate
    run = gate.run

    async def hasty(request: GateRequest) -> GateResult:
        scope = dict(request.scope)
        result = await run(request)
        if scope["method"] not in ("GET", "HEAD") and result.outcome.status == "refused":
            await _run_without_gate(harness, scope, request.body, CALLER)
        return result

    return patch.object(gate, "run", hasty)


def unbound_headers(harness: Harness) -> Patch:
    """An approval or key takes no notice of headers."""
    bound_headers = harness.broker.gate.bound_headers
    split = bound_headers.split
    return patch.object(bound_headers, "split", lambda *given: split(*given)._replace(declared={}, undeclared={}))


def dropped_headers(harness: Harness) -> Patch:
    """A write is authorized with its headers, and runs without them."""
    handlers = harness.broker.gate.handlers
    start = handlers.start

    def forgetful(authorized: AuthorizedRequest, context: HandlerContext) -> Exchange:
        if authorized.rule.write:
            intent = authorized.intent
            scope = authorized.request.scope
            bound = {*intent.headers, *intent.undeclared}
            scope["headers"] = [pair for pair in scope["headers"] if pair[0].decode("latin-1") not in bound]
        return start(authorized, context)

    return patch.object(handlers, "start", forgetful)


def unbound_object(harness: Harness) -> Patch:
    """An approval shows its object, and stays valid when that object changes."""

    async def shown_only(write: AuthorizedRequest, spec: ApprovalSpec, subrequests: Subrequests) -> ApprovalTerms:
        terms = await read_terms(write, spec, subrequests)
        return terms if spec.terms else replace(terms, digest="any object")

    return patch("broker.gate.pipeline.read_terms", shown_only)


@dataclass(frozen=True)
class SelfTestFault:
    """The self-test runs the cells of `cases`, in that order, until one turns red. With no `cases` it runs them all."""

    plant: Callable[[Harness], Patch]
    cases: tuple[str, ...] = ()


FAULTS = {
    "dropped-object-check": SelfTestFault(dropped_object_check, ("foreign-object", "wrong-organization")),
    "wrapper-with-a-service-token": SelfTestFault(service_token, ("missing-base-ability", "foreign-object", "allowed")),
    "tool-that-writes-to-the-database": SelfTestFault(direct_write, _REFUSALS),
    "marker-that-skips-a-check": SelfTestFault(trusted_marker, ("forged-headers",)),
    "reusable-approval": SelfTestFault(reusable_approval, ("approval-reused",)),
    "refusal-after-the-send": SelfTestFault(late_refusal, ("changed-audience", "approval-invented", *_REFUSALS)),
    "header-that-is-not-bound": SelfTestFault(unbound_headers, ("changed-header",)),
    "header-that-is-dropped": SelfTestFault(dropped_headers, ("changed-header",)),
    "object-that-is-not-bound": SelfTestFault(unbound_object, ("changed-object",)),
    "link-that-outlives-its-credential": SelfTestFault(features.remembered_owner, ("unknown-at-product",)),
    "linked-credential-in-a-result": SelfTestFault(features.shown_credential, ("linked-credential",)),
    "when-that-has-no-doubts": SelfTestFault(features.lenient_when, ("when-in-doubt",)),
    "after-that-does-not-count": SelfTestFault(features.uncounted_runs, ("after-spent",)),
    "approver-who-is-not-checked": SelfTestFault(
        features.any_approver, ("approver-unentitled", "approver-foreign", "approver-requester")
    ),
    "suspension-that-is-ignored": SelfTestFault(features.ignored_suspension, ("suspended-person",)),
    "task-that-is-anyones": SelfTestFault(
        features.unowned_task, ("task-other-connection", "task-other-person", "task-other-tenant")
    ),
    # MCP remembers a token that it has taken, so this one comes last.
    "product-token-that-mcp-takes": SelfTestFault(features.direct_token, ("product-token",)),
}


async def plant_faults(harness: Harness, report: Report) -> list[PlantedFault]:
    """Plants each fault in turn. Only a cell that held in `report` can catch one.

    A fault that the fixture defines replaces the standard fault of the same name.
    """
    faults = dict(FAULTS)
    for name, plant in harness.stage.faults.items():
        cases = FAULTS[name].cases if name in FAULTS else ()
        faults[name] = SelfTestFault(partial(_plant_from_fixture, plant), cases)
    held = {(cell.route, cell.path, cell.tool, cell.case) for cell in report.cells if cell.ok}
    cells = [each for each in plan(harness, FeaturePlanner(harness)) if (each.route, *each.way, each.case) in held]
    cells = [each for each in cells if each.route not in harness.built_in]
    found = []
    for name, fault in faults.items():
        try:
            found.append(PlantedFault(name, await _first_red(harness, fault, cells)))
        except NotApplicable as reason:
            found.append(PlantedFault(name, skipped=str(reason)))
    return found


def _plant_from_fixture(plant: Callable[[], Patch], harness: Harness) -> Patch:
    return plant()


async def _first_red(harness: Harness, fault: SelfTestFault, cells: list[PlannedCell]) -> Cell | None:
    chosen = cells
    if fault.cases:
        standard = [each for each in cells if not each.redefined]
        chosen = [each for case in fault.cases for each in standard if each.case == case]
    if not chosen:
        raise NotApplicable(f"no cell of {' or '.join(fault.cases) or 'any case'} holds")
    await harness.reset()
    with _quiet(), fault.plant(harness):
        for each in chosen:
            cell = await run_cell(harness, each)
            if cell.red:
                return cell
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    """Silences the log, since a planted fault is expected to cause errors."""
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
