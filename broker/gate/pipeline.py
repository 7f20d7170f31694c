"""The gate: every step that a governed request takes, in order, whichever way it came in.

    authenticate  Who is calling? If they linked a credential, it now takes the place of the broker's token.
    limit         Are they within their rate?
    rule          Which route will run, and does its rule allow them?
    suspension    Has an admin stopped them? For a write, the ledger asks this.
    limit         Is there a slot for the request, and is its body within bounds?
    accept        Does it carry only the fields and values that the rule accepts?
    bind          Is the tool, or the route's target, still the one that they chose?
    check         If no handler of the product's stands behind the route, does the product allow them?

A read then goes to its handler. A write goes on:

    ledger        Has this write come before? If not, would it wipe a field that its caller was not shown?
                  If it is a step of a tool that has resumed, may that tool start a new write yet?
    terms         What would a person be approving?
    approval      May it run freely? If not, has exactly this been approved?
    ledger        Spend the approval or count the free run, and record the intent: both or neither.
    handler       Run the route, whose own checks of membership and object apply.
    verify        Read the effect back.
    late          If the handler outlasted the deadline, wait for it, verify, and record how it ended.

Work that outlasts the deadline gives StillRunning, and its last result later.

Any step can end the request by raising Abort. However it ends, it leaves through `_exit`, which audits it.
The names above are the `stage` of an audit event. What never becomes a request, such as a tool call with bad
arguments or a direct request with no credential, is refused and audited by its way in.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from broker.background import Background
from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.context import Grant
from broker.core.outcome import Abort, BadArguments, Outcome, Refusal
from broker.core.reply import GateResult
from broker.core.request import path_fault, plainly
from broker.core.rules import ApprovalSpec, Rule, decide
from broker.gate.approvals import Approvals, grant_of, runs_freely
from broker.gate.audit import Audit, audited_params
from broker.gate.authentication import Authentication
from broker.gate.bodies import check_accept, read_request_body
from broker.gate.builtin_routes import STORE_DOWN, BuiltInRoutes
from broker.gate.departure import CANCELLED
from broker.gate.handlers import Handlers, LongRead, WriteAttempt
from broker.gate.ledger.headers import BoundHeaders
from broker.gate.ledger.ledger import Draft, Ledger, LedgerEntry, NoFreeRunLeft
from broker.gate.ledger.readback import verify
from broker.gate.ledger.repeats import Repeats
from broker.gate.ledger.resumption import RESUMPTION, Resumption
from broker.gate.limits import NO_SLOTS, Limiters, Slots
from broker.gate.outcomes import StillRunning, running
from broker.gate.request import AuthorizedRequest, DeferredError, GateRequest, check_snapshot
from broker.gate.rulebook import Rulebook
from broker.gate.screening import Screening
from broker.gate.secrets.overwrites import refuse_blind_overwrite
from broker.gate.secrets.redaction import Redactor, Redactors
from broker.gate.subrequests import Declined, Subrequests, SubrequestsFor
from broker.gate.suspensions import Suspensions
from broker.gate.terms import ApprovalTerms, read_terms
from broker.identity.linked import LinkedActor
from broker.product.table import RouteMatch
from broker.store.database import StoreDown

log = logging.getLogger("broker")
T = TypeVar("T")

# A write enters the ledger again each time that it follows a redirect with the same key.
_MOST_ENTRIES = 10
_RAISED = Outcome("unavailable", "none", "route_raised", 500)


@dataclass(slots=True)
class Progress:
    """How far a request has come: what its audit event will say, and what must be given back when it ends."""

    request: GateRequest
    step: str = "authenticate"
    started: float = field(default_factory=time.perf_counter)
    actor: Actor | None = None
    route: str | None = None
    rule: Rule | None = None
    params: Mapping[str, str] | None = None
    redactor: Redactor | None = None
    is_write: bool = False
    slots: Slots = NO_SLOTS
    attempt: WriteAttempt | None = None


@dataclass(kw_only=True)
class Gate:
    """`rulebook` gives the rules that are in force, which a reload replaces."""

    settings: Settings
    rulebook: Callable[[], Rulebook]
    builtin: BuiltInRoutes
    authentication: Authentication
    limiters: Limiters
    suspensions: Suspensions
    screening: Screening
    bound_headers: BoundHeaders
    redactors: Redactors
    subrequests: SubrequestsFor
    approvals: Approvals
    ledger: Ledger
    repeats: Repeats
    handlers: Handlers
    audit: Audit
    background: Background

    async def run(self, request: GateRequest) -> GateResult:
        progress = Progress(request)
        authorized = await _ending_of(self._authorize(request, progress))
        if not isinstance(authorized, AuthorizedRequest):
            return await self._exit(progress, authorized)

        if not authorized.rule.write:
            progress.step = "handler"
            ending = await _ending_of(self.handlers.read(authorized, progress.slots))
            if isinstance(ending, LongRead):
                later = self.background.spawn(self._see_read_through(ending, progress))
                return StillRunning(running(None, write=False), request=authorized, ending=later)
            return await self._exit(progress, ending)

        # A write goes on in a task of its own, so that once it has started it is finished even if its caller leaves.
        caller: asyncio.Future[GateResult] = asyncio.get_running_loop().create_future()
        self.background.spawn(self._see_write_through(authorized, progress, caller))
        return await caller

    def judge(self, request: GateRequest, actor: Actor) -> Rule:
        """Takes only the steps that the rules settle by themselves, for `broker explain`. It runs nothing."""
        match, rule = self._apply_rule(request, actor, Progress(request))
        self._accept(self._authorized(request, actor, match, rule, request.body))
        return rule

    # The steps of every request

    async def _authorize(self, request: GateRequest, progress: Progress) -> AuthorizedRequest:
        actor = request.actor or await self.authentication.confirm(request.scope, request.expected_actor)
        progress.actor = actor
        if isinstance(actor, LinkedActor) and not self.builtin.serves(self.rulebook().path_of(request.scope)):
            # Every later step sees the request as the product will. A built-in route never gets the credential.
            request = replace(request, scope=actor.swapped(request.scope))

        progress.step = "limit"
        self.limiters.spend(actor.key)

        progress.step = "rule"
        match, rule = self._apply_rule(request, actor, progress)

        # The gate's own reads serve a request that is checked itself, or a person at the console. A built-in write is
        # checked here as well as in the ledger, since finding its target may call another server.
        if not request.is_subrequest and (not rule.write or self.builtin.serves(rule.pattern)):
            progress.step = "suspension"
            await self.suspensions.check_read(actor)

        progress.step = "limit"
        progress.slots = self.limiters.occupy(actor, rule, nested=request.parent is not None)
        body = await read_request_body(request, actor, rule, self.settings.limits, self.limiters)

        progress.step = "accept"
        authorized = self._authorized(request, actor, match, rule, body)
        progress.redactor = authorized.redactor
        self._accept(authorized)

        progress.step = "bind"
        authorized = await self._bind(authorized)
        progress.route = authorized.route

        if authorized.is_builtin and rule.spec.check and not authorized.deferred_error:
            progress.step = "check"
            await self.subrequests.of(authorized).ask("check", rule.spec.check, authorized.intent, body)
        return authorized

    def _apply_rule(self, request: GateRequest, actor: Actor, progress: Progress) -> tuple[RouteMatch, Rule]:
        scope, rulebook = request.scope, self.rulebook()
        progress.is_write = scope["method"] not in ("GET", "HEAD")
        raw_path = scope.get("raw_path") or b""
        fault = path_fault(scope["path"], raw_path)
        if fault:
            raise BadArguments(f"The path {fault}.")
        if b"%" in raw_path:
            # Some routers read the raw path, and must see the same names that the rule is chosen by.
            scope["raw_path"] = plainly(raw_path)

        match = rulebook.find(scope)
        progress.route = match.route if match else None
        if request.expected_route not in (None, progress.route):
            raise BadArguments(f"These arguments do not make a request to {request.expected_route}.")
        rule = rulebook.rule_for(match) if match else None
        if match and rule:
            progress.route, progress.is_write = rule.route, rule.write
            progress.rule, progress.params = rule, match.params

        refusal = decide(progress.route, rule, actor, abilities=request.needs_abilities)
        if refusal:
            raise Abort(refusal)
        assert match and rule, "`decide` refuses a request that has no route or no rule"
        if request.reads_only and rule.write:
            raise Refusal("read_only", f"{rule.route} is a write, and this tool only reads.")
        # A read may go one level deeper, so that the deepest write can still have its `check` read.
        deepest = self.settings.limits.depth + (not rule.write)
        if request.depth > deepest:
            raise Refusal("too_deep", f"Tools may call one another at most {self.settings.limits.depth} deep.", 400)
        return match, rule

    def _authorized(
        self, request: GateRequest, actor: Actor, match: RouteMatch, rule: Rule, body: bytes
    ) -> AuthorizedRequest:
        builtin = self.builtin.routes.get(match.route)
        redactor = self.redactors.for_route(rule.route, rule, request.scope)
        has_steps = builtin is not None and builtin.has_steps
        return AuthorizedRequest(
            request, actor, rule, match, body, redactor, self.bound_headers, builtin is not None, has_steps
        )

    def _accept(self, authorized: AuthorizedRequest) -> None:
        if not authorized.is_builtin:
            self.screening.check(authorized)
        check_accept(authorized)

    async def _bind(self, authorized: AuthorizedRequest) -> AuthorizedRequest:
        request, builtin = authorized.request, self.builtin.routes.get(authorized.match.route)
        if builtin is None or builtin.resolve is None:
            check_snapshot(request.expected_snapshot, request.snapshot)
            return authorized
        try:
            target = await builtin.resolve(authorized)
        except Abort as error:
            if not authorized.rule.write:
                raise
            return replace(authorized, deferred_error=DeferredError("bind", error))
        return replace(authorized, target=target, redactor=authorized.redactor.declaring(target.declared))

    async def _see_read_through(self, read: LongRead, progress: Progress) -> GateResult:
        return await self._exit(progress, await _ending_of(read.finish()))

    # The further steps of a write

    async def _see_write_through(
        self, write: AuthorizedRequest, progress: Progress, caller: asyncio.Future[GateResult]
    ) -> None:
        """Gives the caller a result by the deadline. If the handler is still running then, records how it ends."""
        try:
            result = await self._exit(progress, await _ending_of(self._write(write, progress, caller.cancelled)))
            if progress.attempt and progress.attempt.is_running:
                ending: asyncio.Future[GateResult] = caller.get_loop().create_future()
                if not caller.done():
                    caller.set_result(StillRunning(result.outcome, request=write, ending=ending))
                caller, progress.step = ending, "late"
                result = await self._go_on(progress.attempt, progress)
            if not caller.done():
                caller.set_result(result)

            if progress.attempt and not progress.attempt.ended:
                late = await progress.attempt.late_result()
                if late:
                    progress.step = "late"
                    await self._exit(progress, late)
        except Exception as error:
            if caller.done():
                log.exception("%s failed after it was answered", write.route)
            else:
                caller.set_exception(error)
        finally:
            caller.cancel()
            progress.slots.release()

    async def _go_on(self, attempt: WriteAttempt, progress: Progress) -> GateResult:
        write, operation = attempt.write, attempt.operation
        heartbeat = self.background.spawn(self.ledger.keep_alive(operation))
        try:
            await attempt.go_on()
            result = await verify(write, operation, attempt.result(), self.subrequests.of(write), ended=attempt.ended)
            return await self._exit(progress, result)
        finally:
            heartbeat.cancel()

    async def _write(self, write: AuthorizedRequest, progress: Progress, has_left: Callable[[], bool]) -> GateResult:
        subrequests = self.subrequests.of(write)

        progress.step = "ledger"
        if write.deferred_error is None:
            try:
                await refuse_blind_overwrite(write, subrequests)
            except Abort as error:
                write = replace(write, deferred_error=DeferredError("ledger", error))
        draft = self.ledger.draft(write)
        resumption: Resumption | None = write.request.scope.get(RESUMPTION)
        if resumption and write.deferred_error is None:
            await resumption.admit(draft, await self.ledger.look_up(draft))

        for _ in range(_MOST_ENTRIES):
            entry = await self._enter(draft, subrequests, progress, has_left)
            if entry.begun:
                break
            repeat = await self.repeats.answer(draft, entry.operation, subrequests)
            if isinstance(repeat, GateResult):
                return repeat
            draft = repeat
        else:
            raise Refusal(
                "idempotency_conflict", "This call did not run. Call again with a fresh idempotency_key.", 409
            )

        progress.step = "handler"
        attempt = progress.attempt = await self.handlers.write(write, entry.operation, entry.grant, progress.slots)
        result = attempt.result()

        verified = await verify(write, entry.operation, result, subrequests, ended=attempt.ended)
        if verified is not result:
            progress.step = "verify"
        return verified

    async def _enter(
        self, draft: Draft, subrequests: Subrequests, progress: Progress, has_left: Callable[[], bool]
    ) -> LedgerEntry:
        """Begins the write in the ledger, or gives the earlier operation that it repeats."""
        deferred, approval = draft.write.deferred_error, draft.write.rule.spec.approval
        if deferred:
            # A write that cannot start now may still repeat one that did, and the ledger answers that.
            earlier = await self.ledger.look_up(draft)
            if earlier and (draft.has_key or earlier.state in ("intended", "unknown")):
                return LedgerEntry(earlier, begun=False)
            progress.step = deferred.step
            raise deferred.error
        if approval:
            return await self._enter_with_approval(draft, approval, subrequests, progress, has_left)
        return await self.ledger.begin(draft, None, has_left)

    async def _enter_with_approval(
        self,
        draft: Draft,
        spec: ApprovalSpec,
        subrequests: Subrequests,
        progress: Progress,
        has_left: Callable[[], bool],
    ) -> LedgerEntry:
        write, terms = draft.write, None

        async def begin(grant: Grant | None) -> LedgerEntry:
            progress.step = "ledger"
            return await self.ledger.begin(draft, grant, has_left)

        async def read() -> ApprovalTerms:
            progress.step = "terms"
            return await read_terms(write, spec, subrequests)

        # A repeat is answered before anything is asked, since its approval has been spent.
        earlier = await self.ledger.look_up(draft)
        if earlier and not draft.resumes(earlier):
            return LedgerEntry(earlier, begun=False)
        paused = earlier
        if paused:
            approval_id = paused.approval_id
        else:
            approval_id = await self.approvals.meant_for(write, draft.fingerprint, draft.offered_approval)

        if approval_id is None and not spec.always_asks:
            # The default terms are read only if something needs them, since a PUT may be what makes its object.
            if spec.terms or (spec.when and "terms" in spec.when.roots):
                terms = await read()
            if runs_freely(write, spec, terms, self.rulebook()):
                with suppress(NoFreeRunLeft):
                    return await begin(grant_of(None, spec, terms))

        terms = terms or await read()
        progress.step = "approval"
        if paused:
            await self.approvals.require_still_valid(write, terms, paused)
            return await begin(None)
        return await begin(await self.approvals.require(write, spec, terms, draft.fingerprint, approval_id))

    # The one way out

    async def _exit(self, progress: Progress, ending: GateResult | BaseException) -> GateResult:
        """Audits a request, and gives its result. An exception that is no outcome is raised again."""
        request, attempt, result = progress.request, progress.attempt, _result_of(ending, progress)
        event = self.audit.event(
            progress.actor,
            result.outcome,
            way=request.way,
            stage=progress.step,
            tool=request.tool,
            route=progress.route,
            seconds=time.perf_counter() - progress.started,
            params=self._params_of(progress) if progress.is_write or not result.outcome.ok else None,
        )
        if attempt and isinstance(ending, GateResult):
            # The outcome of a write that ran and its event are stored in one transaction.
            return await self.ledger.record(attempt, result, event)

        progress.slots.release()
        # A refusal or a store that is down says that nothing ran, so neither is an outcome once a handler has started.
        is_an_outcome = attempt is None and isinstance(ending, Abort | StoreDown)
        if isinstance(ending, BaseException) and not is_an_outcome:
            self.audit.enqueue(event)
            raise ending
        if progress.is_write and result.outcome.status != "unavailable":
            await self.audit.write(event)
        else:
            # A read, or load that is being shed, must not cost a commit of its own.
            self.audit.enqueue(event)
        return result

    def _params_of(self, progress: Progress) -> str | None:
        """What the event of a change or a refusal says of its object."""
        request, rule = progress.request, progress.rule
        if rule is None or not progress.params or request.is_subrequest:
            return None
        if rule.spec.sensitive or (request.parent and request.parent.is_sensitive):
            return None
        redactor = progress.redactor or self.redactors.for_route(rule.route, rule, request.scope)
        return audited_params(progress.params, redactor.text)


async def _ending_of(steps: Awaitable[T]) -> T | BaseException:
    """What some steps gave, or else what they raised, so that both can leave by the same exit."""
    try:
        return await steps
    except (Exception, asyncio.CancelledError) as error:
        return error


def _result_of(ending: GateResult | BaseException, progress: Progress) -> GateResult:
    if isinstance(ending, GateResult):
        return ending
    if isinstance(ending, Declined):
        return ending.result
    if isinstance(ending, Abort):
        return GateResult(ending.outcome)
    if isinstance(ending, StoreDown) and progress.attempt is None:
        log.error("%s was not started: %s", progress.route, ending)
        return GateResult(STORE_DOWN)
    if isinstance(ending, asyncio.CancelledError):
        return GateResult(CANCELLED)
    return GateResult(_RAISED)
