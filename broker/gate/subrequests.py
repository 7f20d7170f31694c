"""The reads that the gate makes as the caller: a rule's `check`, `terms` and `verify`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome
from broker.core.reply import GateResult, Reply
from broker.core.request import PLACEHOLDER, ApiRequest, fill_pattern
from broker.core.rules import Rule, decide
from broker.core.secret import HIDDEN
from broker.core.values import value
from broker.gate.authentication import as_delegated
from broker.gate.ledger.intent import Intent, header_digests
from broker.gate.picking import aimed_at_the_object
from broker.gate.request import AuthorizedRequest, GateRequest
from broker.gate.rulebook import Rulebook
from broker.gate.secrets.redaction import Redactor, Redactors
from broker.product.forwarded import ForwardedContext, is_about_one_request

RunGate = Callable[[GateRequest], Awaitable[GateResult]]


class Declined(Abort):
    """The product would not answer a read that the gate needs. Its answer becomes the call's."""

    def __init__(self, route: str, result: GateResult) -> None:
        super().__init__(result.outcome)
        self.route = route
        self.result = result


@value
class Subrequests:
    """Reads for one caller. They go through the gate like any other.

    `patience` is how many seconds a read may take if the call can be answered without it. `check_effect` raises
    Abort if a caller's writes are suspended.
    """

    run: RunGate
    rulebook: Rulebook
    redactors: Redactors
    check_effect: Callable[[Actor], Awaitable[None]]
    patience: float
    forwarded: ForwardedContext
    actor: Actor
    parent: AuthorizedRequest | None

    async def ask(
        self,
        way: str,
        route: str,
        intent: Intent,
        body: bytes | None,
        params: Mapping[str, str] | None = None,
        *,
        needs_abilities: bool = True,
    ) -> Reply:
        """Reads `route` with the intent's parameters, or with `params` in place of its query. Raises Declined.

        The reply is not redacted.
        """
        read = self._request_to(route, intent, body, params)
        request = GateRequest(
            self.forwarded,
            self.forwarded.scope(read),
            way,
            read.body or b"",
            tool=self.parent.request.tool if self.parent else None,
            expected_actor=self.actor,
            expected_route=route,
            needs_abilities=needs_abilities,
            parent=self.parent,
        )
        result = await self.run(request)
        if not result.outcome.ok:
            raise Declined(route, result)
        if result.reply is None or result.reply.status >= 300:
            detail = f"The product answered {result.outcome.http_status} to {route}, which decides on this call."
            raise Declined(route, GateResult(Outcome("refused", "not_started", f"{way}_refused", 403, detail)))
        return result.reply

    async def ask_check(self, rule: Rule, intent: Intent, body: bytes | None) -> tuple[str, Reply]:
        """For a rule that has a check, written or by default. Gives the route that answered. Raises Declined."""
        check = self.rulebook.check_of(rule)
        assert check, "the caller has seen that there is one"
        return await self.ask_about_object(check, rule, intent, body)

    async def ask_about_object(
        self, check: str, rule: Rule, intent: Intent, body: bytes | None, *, needs_abilities: bool = True
    ) -> tuple[str, Reply]:
        """As `ask_check`, where `check` is either the rule's written one or the GET on its own path."""
        aimed = aimed_at_the_object(check, intent, body, self.rulebook)
        try:
            return check, await self.ask("check", check, aimed, body, needs_abilities=needs_abilities)
        except Declined as declined:
            # Before POST /pulls/2/merge, or a POST that creates /files/a.txt, the GET on that path finds nothing.
            is_not_there_yet = rule.method == "POST" and declined.outcome.http_status == 404
            if check == rule.spec.check or not is_not_there_yet:
                raise
            above = self.read_above(rule, needs_abilities=needs_abilities)
            if above is None:
                detail = (
                    f"The product answered 404 to {check}, which is asked first. If that is usual before this call, "
                    "an operator must list a read above it, or give the rule a `check`."
                )
                explained = GateResult(replace(declined.outcome, detail=detail), declined.result.reply)
                raise Declined(check, explained) from None
            reply = await self.ask("check", above, intent._replace(query=""), None, needs_abilities=needs_abilities)
            return above, reply

    async def read_object(self, route: str, intent: Intent, params: Mapping[str, str] | None = None) -> Reply | None:
        """For a read that the rule does not name. None if the product refuses it, which the handler can judge."""
        try:
            return await self.ask("check", route, intent, None, params or {})
        except Declined as declined:
            if declined.outcome.status != "refused":
                raise
            return None

    def can_ask_about(self, stored: Intent) -> bool:
        """False if something that chose the request's object, such as a workspace header, was not stored."""
        if any(HIDDEN in text for text in (stored.path, stored.query, *stored.headers.values())):
            return False
        at_hand = header_digests(self.forwarded.undeclared)
        needed = (stored.undeclared_digests or {}).items()
        return all(at_hand.get(name) == value for name, value in needed if not is_about_one_request(name))

    async def allows(self, route: str, intent: Intent, body: bytes | None, *, if_unchecked: bool = False) -> bool:
        """Whether the caller may call `route`, and the product shows them the object of an earlier request, now.

        `if_unchecked` is the answer if they may call the route, but it has no read by which to ask the product.
        """
        rule = self.rulebook.rule_of(route)
        if rule is None or decide(route, rule, self.actor):
            return False
        read = self.rulebook.check_of(rule) or (rule.spec.approval and rule.spec.approval.terms)
        # A read is not its own check, since to ask it would be to run it again.
        if not read or read == route:
            # A step that is made again, when its tool resumes, has had this answer once and cannot go on without it.
            is_step = self.parent is not None and self.parent.request.parent is not None
            if rule.spec.subjects is not None or is_step:
                return True
            read, intent = self.object_read(rule), intent._replace(query="")
        if not read:
            return if_unchecked
        if not self.can_ask_about(intent):
            return False
        try:
            async with asyncio.timeout(self.patience):
                if self.rulebook.check_of(rule):
                    await self.ask_check(rule, intent, body)
                else:
                    await self.ask("check", read, intent, body)
        except (Abort, TimeoutError):
            return False
        return True

    def object_read(self, rule: Rule) -> str | None:
        """The read of an action's object, such as GET /files/{id} for POST /files/{id}/delete.

        A route whose own path can be read is not taken for an action.
        """
        above = self.read_above(rule)
        if above is None or f"GET {rule.pattern}" in self.rulebook.routes:
            return None
        is_the_same_object = set(PLACEHOLDER.findall(above)) == set(PLACEHOLDER.findall(rule.pattern))
        return above if is_the_same_object else None

    def read_above(self, rule: Rule, *, needs_abilities: bool = True) -> str | None:
        """The nearest read above a route that the rules let this caller make."""
        for read in self.rulebook.reads_above(rule):
            if not decide(read.route, read, self.actor, abilities=needs_abilities):
                return read.route
        return None

    def redactor(self, route: str) -> Redactor:
        """For what this caller is shown of a route's answer."""
        return self.redactors.for_route(
            route, self.rulebook.rule_of(route), self.forwarded.scope(ApiRequest("GET", "/"))
        )

    def as_shown(self, route: str, reply: Reply) -> Reply | None:
        """What a tool would give of a read's reply. None if it would be withheld."""
        return self.redactor(route).for_model(GateResult.of_read(reply)).reply

    def _request_to(
        self, route: str, intent: Intent, body: bytes | None, params: Mapping[str, str] | None
    ) -> ApiRequest:
        method, pattern = route.split(" ", 1)
        path = fill_pattern(pattern, {**intent.params, **(params or {})}, self.rulebook.routes[route].slashes)
        query = intent.query
        if params is not None:
            query = urlencode({key: value for key, value in params.items() if key not in PLACEHOLDER.findall(pattern)})
        headers = [(name, value) for name, value in intent.headers.items() if not is_about_one_request(name)]
        accept = self.redactor(route).secrets.declared.accept
        if accept:
            headers.append(("accept", accept))
        if not body or method == "GET":
            return ApiRequest(method, path, query, tuple(headers))
        every_header = {**intent.undeclared, **intent.headers}.items()
        headers += [(name, value) for name, value in every_header if name.startswith("content-")]
        return ApiRequest(method, path, query, tuple(headers), body, intent.content_type)


@dataclass(frozen=True)
class SubrequestsFor:
    """Makes the Subrequests of a caller, under the rules that are in force."""

    run: RunGate
    rulebook: Callable[[], Rulebook]
    redactors: Redactors
    check_effect: Callable[[Actor], Awaitable[None]]
    deadline: float

    def of(self, parent: AuthorizedRequest) -> Subrequests:
        return self.caller(parent.forwarded, parent.actor, parent)

    def caller(self, forwarded: ForwardedContext, actor: Actor, parent: AuthorizedRequest | None = None) -> Subrequests:
        # A report on an operation makes two such reads, and must still be given within its own deadline.
        patience = min(5, self.deadline / 3)
        rulebook, caller = self.rulebook(), as_delegated(actor)
        return Subrequests(self.run, rulebook, self.redactors, self.check_effect, patience, forwarded, caller, parent)
