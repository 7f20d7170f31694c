"""The gate's steps, in order. Every governed request takes them, whichever way it came in."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

from starlette.types import Scope

from broker.background import Background
from broker.config.settings import Settings
from broker.core.accept import is_json
from broker.core.actor import Actor
from broker.core.outcome import Abort, BadArguments, Outcome, Refusal
from broker.core.reply import GateResult, header, media_of
from broker.core.request import path_fault, plainly
from broker.core.rules import RuleSpec, decide
from broker.core.sizes import check_json_nesting, read_body, too_large
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit, OnAudit
from broker.gate.authentication import Authentication, as_delegated
from broker.gate.builtin_routes import BuiltInRoutes
from broker.gate.departure import CANCELLED, Departure
from broker.gate.handlers import Handlers
from broker.gate.ledger.headers import BoundHeaders
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.ledger import Ledger
from broker.gate.ledger.operations import Operations
from broker.gate.ledger.records import Recorder
from broker.gate.limits import Limiters
from broker.gate.outcomes import unknown
from broker.gate.overrides import refuse_overrides
from broker.gate.recheck import ask_again
from broker.gate.request import AuthorizedRequest, GateRequest, check_snapshot
from broker.gate.rulebook import Rulebook
from broker.gate.secrets.fields import RouteSecrets
from broker.gate.secrets.redaction import Redactor
from broker.gate.subrequests import Declined, Subrequests
from broker.gate.writes import Writes
from broker.identity.presented import credential_values
from broker.openapi.declarations import UNDECLARED
from broker.product.forwarded import ForwardedContext
from broker.product.product import Product
from broker.store.database import Database
from broker.store.workers import Workers


class Gate:
    def __init__(
        self,
        settings: Settings,
        product: Product,
        authentication: Authentication,
        database: Database,
        background: Background,
        clock: Callable[[], float],
        on_audit: OnAudit | None,
    ) -> None:
        self.settings, self.product, self.database = settings, product, database
        self.background, self.clock = background, clock
        self.builtin = BuiltInRoutes(settings.api_root, settings.mcp_endpoint, product.root_path)
        self.rulebook = Rulebook({}, product, self.builtin)
        self.authentication = authentication
        self.limiters = Limiters(settings.limits)
        self.workers = Workers(database)
        self.audit = audit = Audit(database, background, clock, on_audit)
        self.approvals = Approvals(settings, database, audit, authentication, clock)
        self.operations = Operations(settings, database, self.workers, audit, clock)
        self._bound_headers = BoundHeaders(settings)
        self._secrets: dict[str, tuple[RuleSpec, RouteSecrets]] = {}
        self._handlers = Handlers(settings, authentication, background, self._ask_again)
        ledger = Ledger(settings, database, self.workers, audit, Recorder(database, background), clock)
        self._writes = Writes(settings, ledger, self.approvals, self.operations, self._handlers, audit, background)
        background.every(15, self.operations.recover)
        background.every(600, self.operations.prune)

    async def run(self, passage: GateRequest) -> GateResult:
        slots: list[Hashable] = []
        try:
            # Direct REST arrives authenticated, since that is how it was found to be governed.
            actor = passage.actor = passage.actor or await self.authentication.confirm(passage.scope, passage.outer)
            passage.stage = "limit"
            self.limiters.spend(actor.key)
            passage.stage = "rule"
            authorized = self._admit(passage, actor)
            passage.stage = "limit"
            slots = self.limiters.occupy(actor, authorized.rule, nested=passage.parent is not None)
            authorized.release_slots = partial(self.limiters.release, slots)
            await self._take_body(authorized)
            passage.stage = "accept"
            self._accept(authorized)
            if passage.client:
                with Departure(passage.client[0]) as departure:
                    answer = await self._serve(authorized, departure)
            else:
                answer = await self._serve(authorized, None)
        except Abort as abort:
            answer = abort.answer if isinstance(abort, Declined) else GateResult(abort.outcome)
            if passage.running:
                answer = GateResult(unknown("cancelled", "The client left.", CANCELLED.http_status))
        except asyncio.CancelledError:
            if not passage.running:
                self.audit.note(self.audit.event_of(passage, CANCELLED))
            raise
        except Exception:
            self.audit.note(self.audit.event_of(passage, Outcome("unavailable", "none", "route_raised", 500)))
            raise
        finally:
            if not passage.running:
                self.limiters.release(slots)
        if passage.running:
            # A write's own task audits it, and releases its slots.
            return answer
        event = self.audit.event_of(passage, answer.outcome)
        # Load that is being shed must not cost a commit.
        if passage.write and answer.outcome.status != "unavailable":
            await self.audit.write(event)
        else:
            self.audit.note(event)
        return answer

    async def _serve(self, authorized: AuthorizedRequest, departure: Departure | None) -> GateResult:
        passage, is_own = authorized.passage, authorized.app is self.builtin.app
        if is_own or passage.expected_snapshot is not None:
            await self._bind(authorized)
        if is_own or authorized.rule.write:
            intent = Intent.of(authorized, self.settings)
            if passage.client:
                passage.forwarded = replace(passage.forwarded, undeclared=intent.undeclared)
            if is_own and authorized.rule.spec.check and not authorized.obstacle:
                # No product handler stands behind the broker's own routes, so the product is asked on every call.
                passage.stage = "check"
                await self._inquiry(authorized).ask("check", authorized.rule.spec.check, intent, passage.body)
            if authorized.rule.write:
                return await self._writes.run(authorized, self._inquiry(authorized), intent)
        passage.stage = "handler"
        return await self._handlers.read(authorized, departure)

    def judge(self, passage: GateRequest, actor: Actor) -> AuthorizedRequest:
        """Only the steps that the rules settle by themselves, for `broker explain`. Raises Abort, and runs nothing."""
        authorized = self._admit(passage, actor)
        self._accept(authorized)
        return authorized

    def subrequests(self, forwarded: ForwardedContext, actor: Actor, parent: GateRequest | None = None) -> Subrequests:
        # A report makes two such reads, and must still be given within its own deadline.
        patience = min(5, self.settings.limits.deadline / 3)
        return Subrequests(
            self.run, self._redactor_for, self.rulebook, forwarded, as_delegated(actor), parent, patience
        )

    async def ask_again(self, scope: Scope, actor: Actor) -> None:
        """Raises Abort if the product would now refuse an ungoverned request, such as a person's own."""
        found = self.rulebook.find(scope)[0]
        rule = self.rulebook.rule_for(found) if found else None
        if found and rule:
            intent = Intent.read(scope, found, False, (), (), self._bound_headers)
            forwarded = replace(
                ForwardedContext.of(scope, self.settings.identity.credentials), undeclared=intent.undeclared
            )
            await ask_again(rule, intent, None, self.subrequests(forwarded, actor))

    async def _ask_again(self, authorized: AuthorizedRequest) -> None:
        intent = Intent.of(authorized, self.settings)
        await ask_again(authorized.rule, intent, authorized.passage.body, self._inquiry(authorized))

    def _redactor_for(self, route: str, scope: Scope) -> Redactor:
        rule = self.rulebook.rule_of(route)
        return self._redactor(route, rule.spec if rule else RuleSpec(), scope)

    def _redactor(self, route: str, spec: RuleSpec, scope: Scope) -> Redactor:
        known = self._secrets.get(route)
        if known is None or known[0] is not spec:
            own, pattern = self.builtin.routes.get(route), route.partition(" ")[2]
            is_own = self.builtin.serves(pattern)
            declared = own.declared if own else UNDECLARED if is_own else self.product.declarations(route)
            # What the broker itself answers, such as a schema or a proposed call, holds nobody's data.
            by_common_names = not is_own or pattern.startswith(f"{self.builtin.prefix}/tools/")
            known = self._secrets[route] = spec, RouteSecrets.of(spec, declared, by_common_names=by_common_names)
        credentials = credential_values(scope, self.settings.identity.credentials)
        return Redactor(known[1], credentials, self.settings.limits.response_bytes)

    def _inquiry(self, authorized: AuthorizedRequest) -> Subrequests:
        return self.subrequests(authorized.passage.forwarded, authorized.actor, authorized.passage)

    def _admit(self, passage: GateRequest, actor: Actor) -> AuthorizedRequest:
        scope = passage.scope
        passage.write = scope["method"] not in ("GET", "HEAD")
        if fault := path_fault(scope["path"], scope.get("raw_path") or b""):
            raise BadArguments(f"The path {fault}.")
        if b"%" in (scope.get("raw_path") or b""):
            # Some routers read the raw path, and must see the names that the rule is judged on.
            scope["raw_path"] = plainly(scope["raw_path"])
        found, own = self.rulebook.find(scope)
        passage.route = found.route if found else None
        if passage.expected not in (None, passage.route):
            raise BadArguments(f"These arguments do not make a request to {passage.expected}.")
        rule = self.rulebook.rule_for(found) if found else None
        passage.route = rule.route if rule else passage.route
        passage.write = rule.write if rule else passage.write
        if refusal := decide(passage.route, rule, actor, abilities=passage.needs_abilities):
            raise Abort(refusal)
        assert found and rule
        passage.sensitive = rule.spec.sensitive or (passage.parent is not None and passage.parent.sensitive)
        if passage.reads_only and rule.write:
            raise Refusal("read_only", f"{rule.route} is a write, and this tool only reads.")
        if passage.parent and passage.depth > self.settings.limits.depth + (not rule.write):
            raise Refusal("too_deep", f"Tools may call one another at most {self.settings.limits.depth} deep.", 400)
        app = self.builtin.app if own else self.product.app
        has_steps, redactor = (
            own and self.builtin.routes[found.route].has_steps,
            self._redactor(rule.route, rule.spec, scope),
        )
        return AuthorizedRequest(passage, actor, rule, found, app, has_steps, redactor, self._bound_headers)

    async def _bind(self, authorized: AuthorizedRequest) -> None:
        passage, own = authorized.passage, self.builtin.routes.get(authorized.found.route)
        passage.stage = "bind"
        if not (own and own.bind):
            return check_snapshot(passage.expected_snapshot, passage.snapshot)
        try:
            return await own.bind(authorized)
        except Abort as abort:
            if not authorized.rule.write:
                raise
            authorized.obstacle = abort

    async def _take_body(self, authorized: AuthorizedRequest) -> None:
        passage, limits, own = authorized.passage, self.settings.limits, authorized.rule.spec.limits
        limit, headers = (own and own.request_bytes) or limits.request_bytes, passage.scope["headers"]
        if passage.client:
            passage.body = await read_body(headers, passage.client[0], limit, limits.deadline)
            self.limiters.spend_on_body(authorized.actor, passage.body)
            if passage.body and is_json(media_of(header(headers, b"content-type") or "")):
                check_json_nesting(passage.body, limits.nesting)
        elif len(passage.body) > limit:
            raise too_large(limit)

    def _accept(self, authorized: AuthorizedRequest) -> None:
        if authorized.app is not self.builtin.app:
            refuse_overrides(authorized.passage.scope, authorized.passage.body)
        if accept := authorized.rule.spec.accept:
            headers = authorized.passage.scope["headers"]
            # The product could undo an encoding, or prefer a second type, and read fields that were not checked.
            names = [name for name, _ in headers]
            if accept.body is not None and (b"content-encoding" in names or names.count(b"content-type") > 1):
                raise Refusal("argument_denied", "The body must have one Content-Type and no Content-Encoding.")
            intent = Intent.of(authorized, self.settings)
            accept.enforce(authorized.actor, intent.params, intent.query, authorized.passage.body, intent.content_type)
