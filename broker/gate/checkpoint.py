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
from broker.core.outcome import BadArguments, Outcome, Refusal, Stop
from broker.core.reply import Answer, header, media_of
from broker.core.request import path_fault, plainly
from broker.core.rules import RuleSpec, decide
from broker.core.sizes import check_json_nesting, read_body, too_large
from broker.dispatch.caller import Caller
from broker.dispatch.departure import CANCELLED, Departure
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit, OnAudit
from broker.gate.authentication import Authentication, as_delegated
from broker.gate.handlers import Handlers
from broker.gate.headers import BoundHeaders
from broker.gate.inquiry import Declined, Inquiry
from broker.gate.intent import Intent
from broker.gate.ledger import Ledger
from broker.gate.limits import Limiters
from broker.gate.operations import Operations
from broker.gate.outcomes import unknown
from broker.gate.overrides import refuse_overrides
from broker.gate.own import OwnRoutes
from broker.gate.passage import Admitted, Passage, check_snapshot
from broker.gate.recheck import ask_again
from broker.gate.records import Recorder
from broker.gate.redaction import Redactor
from broker.gate.rulebook import Rulebook
from broker.gate.secrets import RouteSecrets
from broker.gate.writes import Writes
from broker.hosts.host import Host
from broker.identity.presented import credential_values
from broker.signatures.declarations import UNDECLARED
from broker.store.database import Database
from broker.store.workers import Workers


class Gate:
    def __init__(
        self,
        settings: Settings,
        host: Host,
        authentication: Authentication,
        database: Database,
        background: Background,
        clock: Callable[[], float],
        on_audit: OnAudit | None,
    ) -> None:
        self.settings, self.host, self.database = settings, host, database
        self.background, self.clock = background, clock
        self.own = OwnRoutes(settings.api_root, settings.mcp_endpoint, host.root_path)
        self.rulebook = Rulebook({}, host, self.own)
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

    async def run(self, passage: Passage) -> Answer:
        slots: list[Hashable] = []
        try:
            # Direct REST arrives authenticated, since that is how it was found to be governed.
            actor = passage.actor = passage.actor or await self.authentication.confirm(passage.scope, passage.outer)
            passage.stage = "limit"
            self.limiters.spend(actor.key)
            passage.stage = "rule"
            admitted = self._admit(passage, actor)
            passage.stage = "limit"
            slots = self.limiters.occupy(actor, admitted.rule, nested=passage.parent is not None)
            admitted.release_slots = partial(self.limiters.release, slots)
            await self._take_body(admitted)
            passage.stage = "accept"
            self._accept(admitted)
            if passage.client:
                with Departure(passage.client[0]) as departure:
                    answer = await self._serve(admitted, departure)
            else:
                answer = await self._serve(admitted, None)
        except Stop as stop:
            answer = stop.answer if isinstance(stop, Declined) else Answer(stop.outcome)
            if passage.running:
                answer = Answer(unknown("cancelled", "The client left.", CANCELLED.http_status))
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

    async def _serve(self, admitted: Admitted, departure: Departure | None) -> Answer:
        passage, is_own = admitted.passage, admitted.app is self.own.app
        if is_own or passage.expected_snapshot is not None:
            await self._bind(admitted)
        if is_own or admitted.rule.write:
            intent = Intent.of(admitted, self.settings)
            if passage.client:
                passage.caller = replace(passage.caller, undeclared=intent.undeclared)
            if is_own and admitted.rule.spec.check and not admitted.obstacle:
                # No product handler stands behind the broker's own routes, so the product is asked on every call.
                passage.stage = "check"
                await self._inquiry(admitted).ask("check", admitted.rule.spec.check, intent, passage.body)
            if admitted.rule.write:
                return await self._writes.run(admitted, self._inquiry(admitted), intent)
        passage.stage = "handler"
        return await self._handlers.read(admitted, departure)

    def judge(self, passage: Passage, actor: Actor) -> Admitted:
        """Only the steps that the rules settle by themselves, for `broker explain`. Raises Stop, and runs nothing."""
        admitted = self._admit(passage, actor)
        self._accept(admitted)
        return admitted

    def inquiry(self, caller: Caller, actor: Actor, parent: Passage | None = None) -> Inquiry:
        # A report makes two such reads, and must still be given within its own deadline.
        patience = min(5, self.settings.limits.deadline / 3)
        return Inquiry(self.run, self._redactor_for, self.rulebook, caller, as_delegated(actor), parent, patience)

    async def ask_again(self, scope: Scope, actor: Actor) -> None:
        """Raises Stop if the product would now refuse an ungoverned request, such as a person's own."""
        found = self.rulebook.find(scope)[0]
        rule = self.rulebook.rule_for(found) if found else None
        if found and rule:
            intent = Intent.read(scope, found, False, (), (), self._bound_headers)
            caller = replace(Caller.of(scope, self.settings.identity.credentials), undeclared=intent.undeclared)
            await ask_again(rule, intent, None, self.inquiry(caller, actor))

    async def _ask_again(self, admitted: Admitted) -> None:
        intent = Intent.of(admitted, self.settings)
        await ask_again(admitted.rule, intent, admitted.passage.body, self._inquiry(admitted))

    def _redactor_for(self, route: str, scope: Scope) -> Redactor:
        rule = self.rulebook.rule_of(route)
        return self._redactor(route, rule.spec if rule else RuleSpec(), scope)

    def _redactor(self, route: str, spec: RuleSpec, scope: Scope) -> Redactor:
        known = self._secrets.get(route)
        if known is None or known[0] is not spec:
            own, pattern = self.own.routes.get(route), route.partition(" ")[2]
            is_own = self.own.serves(pattern)
            declared = own.declared if own else UNDECLARED if is_own else self.host.declarations(route)
            # What the broker itself answers, such as a schema or a proposed call, holds nobody's data.
            by_common_names = not is_own or pattern.startswith(f"{self.own.prefix}/tools/")
            known = self._secrets[route] = spec, RouteSecrets.of(spec, declared, by_common_names=by_common_names)
        credentials = credential_values(scope, self.settings.identity.credentials)
        return Redactor(known[1], credentials, self.settings.limits.response_bytes)

    def _inquiry(self, admitted: Admitted) -> Inquiry:
        return self.inquiry(admitted.passage.caller, admitted.actor, admitted.passage)

    def _admit(self, passage: Passage, actor: Actor) -> Admitted:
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
            raise Stop(refusal)
        assert found and rule
        passage.sensitive = rule.spec.sensitive or (passage.parent is not None and passage.parent.sensitive)
        if passage.reads_only and rule.write:
            raise Refusal("read_only", f"{rule.route} is a write, and this tool only reads.")
        if passage.parent and passage.depth > self.settings.limits.depth + (not rule.write):
            raise Refusal("too_deep", f"Tools may call one another at most {self.settings.limits.depth} deep.", 400)
        app = self.own.app if own else self.host.app
        composite, redactor = (
            own and self.own.routes[found.route].composite,
            self._redactor(rule.route, rule.spec, scope),
        )
        return Admitted(passage, actor, rule, found, app, composite, redactor, self._bound_headers)

    async def _bind(self, admitted: Admitted) -> None:
        passage, own = admitted.passage, self.own.routes.get(admitted.found.route)
        passage.stage = "bind"
        if not (own and own.bind):
            return check_snapshot(passage.expected_snapshot, passage.snapshot)
        try:
            return await own.bind(admitted)
        except Stop as stop:
            if not admitted.rule.write:
                raise
            admitted.obstacle = stop

    async def _take_body(self, admitted: Admitted) -> None:
        passage, limits, own = admitted.passage, self.settings.limits, admitted.rule.spec.limits
        limit, headers = (own and own.request_bytes) or limits.request_bytes, passage.scope["headers"]
        if passage.client:
            passage.body = await read_body(headers, passage.client[0], limit, limits.deadline)
            self.limiters.spend_on_body(admitted.actor, passage.body)
            if passage.body and is_json(media_of(header(headers, b"content-type") or "")):
                check_json_nesting(passage.body, limits.nesting)
        elif len(passage.body) > limit:
            raise too_large(limit)

    def _accept(self, admitted: Admitted) -> None:
        if admitted.app is not self.own.app:
            refuse_overrides(admitted.passage.scope, admitted.passage.body)
        if accept := admitted.rule.spec.accept:
            headers = admitted.passage.scope["headers"]
            # The product could undo an encoding, or prefer a second type, and read fields that were not checked.
            names = [name for name, _ in headers]
            if accept.body is not None and (b"content-encoding" in names or names.count(b"content-type") > 1):
                raise Refusal("argument_denied", "The body must have one Content-Type and no Content-Encoding.")
            intent = Intent.of(admitted, self.settings)
            accept.enforce(admitted.actor, intent.params, intent.query, admitted.passage.body, intent.content_type)
