"""The reads that the gate makes as the caller: a rule's `check`, `terms` and `verify`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.types import Scope

from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome
from broker.core.reply import GateResult, Reply
from broker.core.request import PLACEHOLDER, ApiRequest, fill_pattern
from broker.core.rules import Rule, decide
from broker.core.secret import HIDDEN
from broker.gate.ledger.intent import Intent, header_digests
from broker.gate.request import GateRequest
from broker.gate.rulebook import Rulebook
from broker.gate.secrets.redaction import Redactor
from broker.product.forwarded import ForwardedContext, is_about_one_request


class Declined(Abort):
    """The product would not answer a read that the gate needs. Its answer becomes the call's."""

    def __init__(self, answer: GateResult) -> None:
        super().__init__(answer.outcome)
        self.answer = answer


@dataclass(frozen=True, slots=True)
class Subrequests:
    """Questions for one caller. They go through the gate like any other read.

    `patience` is how many seconds a question may take if the call can be answered without it.
    """

    run: Callable[[GateRequest], Awaitable[GateResult]]
    redactor_for: Callable[[str, Scope], Redactor]
    rulebook: Rulebook
    forwarded: ForwardedContext
    actor: Actor
    parent: GateRequest | None
    patience: float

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
        """`route`, with the intent's parameters, or with `params` in place of its query. Raises Declined.

        The reply is not redacted.
        """
        method, pattern = route.split(" ", 1)
        query = intent.query
        if params is not None:
            query = urlencode({key: value for key, value in params.items() if key not in PLACEHOLDER.findall(pattern)})
        headers = tuple((name, value) for name, value in intent.headers.items() if not is_about_one_request(name))
        path = fill_pattern(pattern, {**intent.params, **(params or {})}, self.rulebook.routes[route].slashes)
        body = body if body and method != "GET" else None
        if body:
            of_the_body = {**intent.undeclared, **intent.headers}.items()
            headers += tuple((name, value) for name, value in of_the_body if name.startswith("content-"))
        passage = GateRequest(
            self.forwarded,
            self.forwarded.scope(ApiRequest(method, path, query, headers, body, intent.content_type)),
            way,
            body or b"",
            tool=self.parent.tool if self.parent else None,
            expected=route,
            outer=self.actor,
            parent=self.parent,
            needs_abilities=needs_abilities,
        )
        answer = await self.run(passage)
        if not answer.outcome.ok:
            raise Declined(answer)
        if answer.reply is None or answer.reply.status >= 300:
            detail = f"The product answered {answer.outcome.http_status} to {route}, which decides on this call."
            raise Declined(GateResult(Outcome("refused", "not_started", f"{way}_refused", 403, detail)))
        return answer.reply

    def can_ask_about(self, stored: Intent) -> bool:
        """False if something that chose the request's object, such as a workspace header, was not stored."""
        if any(HIDDEN in text for text in (stored.path, stored.query, *stored.headers.values())):
            return False
        at_hand = header_digests(self.forwarded.undeclared)
        needed = (stored.undeclared_digests or {}).items()
        return all(at_hand.get(name) == value for name, value in needed if not is_about_one_request(name))

    async def allows(self, route: str, intent: Intent, body: bytes | None) -> bool:
        """Whether the caller may call `route`, and the product shows them the object of an earlier request, now."""
        rule = self.rulebook.rule_of(route)
        if rule is None or decide(route, rule, self.actor):
            return False
        read = self.rulebook.check_of(rule) or (rule.spec.approval and rule.spec.approval.terms)
        if not read and (rule.spec.subjects is not None or self._is_for_a_step()):
            return True
        if not read:
            read, intent = self.object_read(rule), intent._replace(query="")
        if not read:
            return False
        if not self.can_ask_about(intent):
            return False
        try:
            async with asyncio.timeout(self.patience):
                await self.ask("check", read, intent, body)
        except (Abort, TimeoutError):
            return False
        return True

    def _is_for_a_step(self) -> bool:
        """A tool that resumes has had this answer once already, and cannot go on without it."""
        return self.parent is not None and self.parent.parent is not None

    def object_read(self, rule: Rule) -> str | None:
        """For an action, such as POST /files/{id}/delete, the read of its object. A path that can be read is none."""
        parent = self.parent_read(rule)
        if parent is None or f"GET {rule.pattern}" in self.rulebook.routes:
            return None
        return parent if set(PLACEHOLDER.findall(parent)) == set(PLACEHOLDER.findall(rule.pattern)) else None

    def parent_read(self, rule: Rule, *, needs_abilities: bool = True) -> str | None:
        """The nearest listed GET above a route that names an object, as /files/{id} is above /files/{id}/delete."""
        pattern = rule.pattern.rstrip("/")
        while "{" in (pattern := pattern.rpartition("/")[0]):
            for spelling in (pattern, pattern + "/"):
                read = self.rulebook.rules.get(f"GET {spelling}")
                if read and not read.write and not decide(read.route, read, self.actor, abilities=needs_abilities):
                    return read.route
        return None

    def redactor(self, route: str) -> Redactor:
        """For what this caller is shown of a route's answer."""
        return self.redactor_for(route, self.forwarded.scope(ApiRequest("GET", "/")))
