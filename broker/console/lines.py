"""Gives a stored request's summary to those who may read it, and the links that its rule gives its terms."""

from collections.abc import Iterable

from starlette.requests import Request

from broker.console.json_api import actor_of
from broker.console.permissions import Permissions
from broker.core.outcome import Abort
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule
from broker.gate.ledger.intent import Intent
from broker.gate.subrequests import Subrequests
from broker.gate.summaries import stored_facts, summary_of
from broker.store.approvals import Approval
from broker.store.operations import Operation

TermLinks = dict[tuple[str, int | None], str]
"""Addresses, by the field of the terms and, in a list, the item's position."""


def line_of(record: Approval | Operation, rule: Rule | None) -> str:
    """An approval keeps the line that it was decided by. Any other is worded when it is shown."""
    if isinstance(record, Approval) and record.summary is not None:
        return record.summary
    terms = record.terms if isinstance(record, Approval) else None
    return summary_of(rule, Intent.load(record.request), record.body, terms)


async def readable_line(
    request: Request, permissions: Permissions, record: Approval | Operation, *, may_see: bool | None = None
) -> str | None:
    """The line, for someone who may see the whole request or who decided on it. `may_see` saves asking again."""
    return await _LineReader(request, permissions).line(record, may_see)


async def readable_lines(
    request: Request, permissions: Permissions, records: Iterable[Approval | Operation]
) -> list[str | None]:
    reader = _LineReader(request, permissions)
    return [await reader.line(each, None) for each in records]


class _LineReader:
    """Serves one page. Its rows often lie under one parent, about which the product is then asked once."""

    def __init__(self, request: Request, permissions: Permissions) -> None:
        self._request = request
        self._permissions = permissions
        self._as_person = permissions.as_person(request)
        self._answers: dict[tuple[object, ...], bool] = {}

    async def line(self, record: Approval | Operation, may_see: bool | None) -> str | None:
        rule = self._as_person.rulebook.rule_of(record.route)
        line = line_of(record, rule)
        if not line or may_see:
            return line or None
        subject = actor_of(self._request).subject
        votes = record.votes if isinstance(record, Approval) else []
        has_decided = any(vote.subject == subject and vote.by != "assistant" for vote in votes)
        if has_decided and await self._still_belongs(rule, Intent.load(record.request)):
            return line
        if may_see is None and await self._permissions.may_see(self._request, record):
            return line
        return None

    async def _still_belongs(self, rule: Rule | None, intent: Intent) -> bool:
        """An object that is gone and a removed member both get a refusal. What lay above it tells them apart."""
        above = self._as_person.read_above(rule) if rule else None
        if above is None or not self._as_person.can_ask_about(intent):
            return True
        question = (above, *map(intent.params.get, PLACEHOLDER.findall(above)), *intent.headers.items())
        if question not in self._answers:
            self._answers[question] = await _does_not_refuse(self._as_person, above, intent)
        return self._answers[question]


async def _does_not_refuse(as_person: Subrequests, above: str, intent: Intent) -> bool:
    try:
        await as_person.ask("check", above, intent, None, {})
    except Abort as abort:
        # The product does not know someone who has signed in only to the console, and so has no word on them.
        return abort.outcome.code == "unauthenticated"
    return True


def links_of(approval: Approval, rule: Rule | None, root: str) -> TermLinks:
    """`root` is the app's path prefix."""
    if rule is None or rule.spec.approval is None or not rule.spec.approval.links:
        return {}
    facts = stored_facts(Intent.load(approval.request), approval.body, approval.terms)
    terms = facts["terms"] if isinstance(facts["terms"], dict) else {}
    links: TermLinks = {}
    for name, template in rule.spec.approval.links.items():
        value = terms.get(name)
        items = enumerate(value) if isinstance(value, list) else [(None, value)]
        for position, item in items:
            address = template.address({**facts, "item": item})
            if address:
                links[name, position] = root + address if address.startswith("/") else address
    return links
