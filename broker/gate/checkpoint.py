"""The gate's steps, in order. Every governed request takes them, whichever way it came in."""

from collections.abc import Callable

from broker.background import Background
from broker.config.settings import Settings
from broker.core.accept import is_json
from broker.core.actor import Actor
from broker.core.outcome import BadArguments, Outcome, Refusal, Stop
from broker.core.reply import Answer, header, media_of
from broker.core.request import path_fault, plainly
from broker.core.rules import decide
from broker.core.sizes import check_json_nesting, read_body, too_large
from broker.dispatch.caller import Caller
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit, OnAudit
from broker.gate.authentication import Authentication, as_delegated
from broker.gate.handlers import Handlers
from broker.gate.inquiry import Declined, Inquiry
from broker.gate.intent import Intent
from broker.gate.ledger import Ledger
from broker.gate.limits import Limiters
from broker.gate.operations import Operations
from broker.gate.own import OwnRoutes
from broker.gate.passage import Admitted, Passage, check_snapshot
from broker.gate.rulebook import Rulebook
from broker.gate.writes import Writes
from broker.hosts.host import Host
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
        self.approvals = Approvals(settings, database, audit, clock)
        self.operations = Operations(settings, database, self.workers, audit, clock)
        self._handlers = Handlers(settings.limits, self.authentication, background)
        ledger = Ledger(settings, database, self.workers, audit, background, clock)
        self._writes = Writes(settings, ledger, self.approvals, self.operations, self._handlers, audit, background)
        background.every(15, self.operations.recover)
        background.every(600, self.operations.prune)

    async def run(self, passage: Passage) -> Answer:
        slots = None
        try:
            # Direct REST arrives authenticated, since that is how it was found to be governed.
            actor = passage.actor = passage.actor or await self.authentication.confirm(passage.scope, passage.outer)
            passage.stage = "limit"
            self.limiters.spend(actor.key)
            passage.stage = "rule"
            admitted = self._admit(passage, actor)
            passage.stage = "limit"
            slots = self.limiters.occupy(actor, admitted.rule, nested=passage.parent is not None)
            await self._take_body(admitted)
            passage.stage = "accept"
            self._accept(admitted)
            if admitted.app is self.own.app or passage.expected_snapshot is not None:
                await self._bind(admitted)
            if admitted.app is self.own.app and admitted.rule.spec.check and not admitted.obstacle:
                # No product handler stands behind the broker's own routes, so the product is asked on every call.
                passage.stage = "check"
                intent = Intent.of(admitted, self.settings)
                await self._inquiry(admitted).ask("check", admitted.rule.spec.check, intent, passage.body)
            if admitted.rule.write:
                return await self._writes.run(admitted, self._inquiry(admitted))
            passage.stage = "handler"
            answer = await self._handlers.read(admitted)
        except Stop as stop:
            answer = stop.answer if isinstance(stop, Declined) else Answer(stop.outcome)
        except Exception:
            self.audit.note(self.audit.event_of(passage, Outcome("unavailable", "none", "route_raised", 500)))
            raise
        finally:
            if slots and passage.running and not passage.running.done():
                passage.running.add_done_callback(lambda _: self.limiters.release(slots))
            elif slots:
                self.limiters.release(slots)
        event = self.audit.event_of(passage, answer.outcome)
        # Load that is being shed must not cost a commit.
        if passage.write and answer.outcome.status != "unavailable":
            await self.audit.write(event)
        else:
            self.audit.note(event)
        return answer

    def judge(self, passage: Passage, actor: Actor) -> Admitted:
        """Only the steps that the rules settle by themselves, for `broker explain`. Raises Stop, and runs nothing."""
        admitted = self._admit(passage, actor)
        self._accept(admitted)
        return admitted

    def inquiry(self, caller: Caller, actor: Actor, parent: Passage | None = None) -> Inquiry:
        return Inquiry(self.run, self.rulebook, caller, as_delegated(actor), parent)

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
        if refusal := decide(passage.route, rule, actor):
            raise Stop(refusal)
        assert found and rule
        passage.sensitive = rule.spec.sensitive or (passage.parent is not None and passage.parent.sensitive)
        if passage.reads_only and rule.write:
            raise Refusal("read_only", f"{rule.route} is a write, and this tool only reads.")
        if passage.parent and passage.depth > self.settings.limits.depth + (not rule.write):
            raise Refusal("too_deep", f"Tools may call one another at most {self.settings.limits.depth} deep.", 400)
        app = self.own.app if own else self.host.app
        return Admitted(passage, actor, rule, found, app, composite=own and self.own.routes[found.route].composite)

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
            passage.body = await read_body(headers, passage.client[0], limit)
            self.limiters.spend_on_body(admitted.actor, passage.body)
            if passage.body and is_json(media_of(header(headers, b"content-type") or "")):
                check_json_nesting(passage.body, limits.nesting)
        elif len(passage.body) > limit:
            raise too_large(limit)

    def _accept(self, admitted: Admitted) -> None:
        if accept := admitted.rule.spec.accept:
            headers = admitted.passage.scope["headers"]
            # The product could undo an encoding, or prefer a second type, and read fields that were not checked.
            names = [name for name, _ in headers]
            if accept.body is not None and (b"content-encoding" in names or names.count(b"content-type") > 1):
                raise Refusal("argument_denied", "The body must have one Content-Type and no Content-Encoding.")
            intent = Intent.of(admitted, self.settings)
            accept.enforce(admitted.actor, intent.params, intent.query, admitted.passage.body, intent.content_type)
