"""The reads that the gate makes as the caller: a rule's `check`, `terms` and `verify`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from broker.core.actor import Actor
from broker.core.outcome import Outcome, Stop
from broker.core.reply import Answer, Reply
from broker.core.request import PLACEHOLDER, ApiRequest, fill_pattern
from broker.core.rules import decide
from broker.dispatch.caller import Caller
from broker.gate.intent import Intent
from broker.gate.passage import Passage
from broker.gate.rulebook import Rulebook


class Declined(Stop):
    """The product would not answer a read that the gate needs. Its answer becomes the call's."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.outcome)
        self.answer = answer


@dataclass(frozen=True, slots=True)
class Inquiry:
    """Questions for one caller. They go through the gate like any other read."""

    run: Callable[[Passage], Awaitable[Answer]]
    rulebook: Rulebook
    caller: Caller
    actor: Actor
    parent: Passage | None

    async def ask(
        self, way: str, route: str, intent: Intent, body: bytes | None, params: Mapping[str, str] | None = None
    ) -> Reply:
        """`route`, with the intent's parameters, or with `params` in place of its query. Raises Declined."""
        method, pattern = route.split(" ", 1)
        query = intent.query
        if params is not None:
            query = urlencode({key: value for key, value in params.items() if key not in PLACEHOLDER.findall(pattern)})
        # A precondition is about the write, and would turn the read into a 304 or a 412.
        headers = tuple((name, value) for name, value in intent.headers.items() if not name.startswith("if-"))
        path = fill_pattern(pattern, {**intent.params, **(params or {})}, self.rulebook.routes[route].slashes)
        body = body if body and method != "GET" else None
        scope = self.caller.scope(ApiRequest(method, path, query, headers, body, intent.content_type))
        tool = self.parent.tool if self.parent else None
        answer = await self.run(
            Passage(
                self.caller, scope, way, body or b"", tool=tool, expected=route, outer=self.actor, parent=self.parent
            )
        )
        if not answer.outcome.ok:
            raise Declined(answer)
        if answer.reply is None or answer.reply.status >= 300:
            detail = f"The product answered {answer.outcome.http_status} to {route}, which decides on this call."
            raise Declined(Answer(Outcome("refused", "not_started", f"{way}_refused", 403, detail)))
        return answer.reply

    async def allows(self, route: str, intent: Intent, body: bytes | None) -> bool:
        """Whether the caller may call `route`, and the product shows them the object of an earlier request, now."""
        rule = self.rulebook.rule_of(route)
        if rule is None or decide(route, rule, self.actor):
            return False
        read = self.rulebook.check_of(rule) or (rule.spec.approval and rule.spec.approval.terms)
        if not read:
            return rule.spec.subjects is not None
        try:
            await self.ask("check", read, intent, body)
        except Stop:
            return False
        return True
