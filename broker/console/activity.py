"""The page on which a person sees what their assistants did, and what they were refused."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from broker.console.connections import client_names
from broker.console.event_search import EventFilter, EventPage, among, page_of_events
from broker.console.json_api import actor_of, cursor_of
from broker.console.lines import readable_lines
from broker.console.pages import Pages
from broker.console.permissions import Permissions, open_to_token_holders
from broker.console.reasons import reason_of_event
from broker.console.records import Records, records_by_id
from broker.console.wording import Wording
from broker.core.actor import Actor, TokenHolder
from broker.gate.audit import Audit
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.ledger.intent import Intent
from broker.gate.rulebook import Rulebook
from broker.store import events
from broker.store.approvals import Approval, Vote
from broker.store.database import Database
from broker.store.events import Event
from broker.store.operations import Operation
from broker.store.sql import Tx


class ActivityRow(NamedTuple):
    event: Event
    title: str
    reason: str | None
    params: dict[str, str]
    line: str | None
    vote: Vote | None


@dataclass(frozen=True)
class ActivityView:
    database: Database
    audit: Audit
    pages: Pages
    permissions: Permissions
    wording: Wording
    rulebook: Callable[[], Rulebook]

    def route(self) -> BuiltInRoute:
        return open_to_token_holders(self.pages.route("GET", "/activity", self.show))

    async def show(self, request: Request) -> Response:
        actor, wanted = actor_of(request), EventFilter.of(request)
        whose = {"subject": actor.subject, "tenant": actor.tenant}
        await self.audit.flush()
        errors, page = wanted.errors(), EventPage([])
        if not errors:
            titles = self.wording.titles(self.rulebook()) if wanted.text else {}
            conditions = wanted.conditions(titles, with_params=True)
            if isinstance(actor, TokenHolder):
                conditions.append(among(events.table.c.connection, actor.connections))
            page = await page_of_events(self.database, whose, conditions, wanted.span(), cursor_of(request))
        return self.pages.render(
            request,
            "activity.html",
            400 if errors else 200,
            rows=await self._rows(request, page.events),
            page=page,
            wanted=wanted,
            errors=errors,
            clients=await self.database.read(partial(client_names, whose=whose, sees=actor.sees)),
        )

    async def _rows(self, request: Request, found: list[Event]) -> list[ActivityRow]:
        actor, rulebook = actor_of(request), self.rulebook()
        records = await self.database.read(partial(_records_of, found=found, actor=actor, rulebook=rulebook))
        lined = [each for each in records.values() if isinstance(each, Approval) or _has_a_line(each.route, rulebook)]
        words = await readable_lines(request, self.permissions, lined)
        lines = {each.id: line for each, line in zip(lined, words, strict=True)}
        rows = []
        for event in found:
            record = records.get(event.approval_id) or records.get(event.operation_id)
            params = json.loads(event.params) if event.params else self._params_in(record)
            line = lines.get(record.id) if record else None
            vote, reason = None, reason_of_event(event)
            if isinstance(record, Approval):
                vote = _vote_behind(event, record)
                reason = reason or _count_at(vote, record)
            rows.append(ActivityRow(event, self.wording.title_of(event), reason, params, line, vote))
        return rows

    def _params_in(self, record: Approval | Operation | None) -> dict[str, str]:
        """The event of a decision or a ruling has no parameters, but the record that it is about has them."""
        rule = self.rulebook().rule_of(record.route) if record else None
        if record is None or rule is None or rule.spec.sensitive:
            return {}
        return Intent.load(record.request).params


def _vote_behind(event: Event, approval: Approval) -> Vote | None:
    for vote in approval.votes:
        if vote.at == event.at and event.code == f"approval_{vote.decision}":
            return vote
    return None


def _count_at(vote: Vote | None, approval: Approval) -> str | None:
    """Without this, the first of two votes would read as if the request could go ahead."""
    if vote is None or (vote.decision, vote.by) != ("approved", "approver") or approval.needed == 1:
        return None
    return f"Approval {approval.votes.index(vote) + 1} of the {approval.needed} that it needs."


def _has_a_line(route: str | None, rulebook: Rulebook) -> bool:
    """Each line costs a question to the product, so a write gets one only if its rule singles it out."""
    rule = rulebook.rule_of(route) if route else None
    return rule is not None and bool(rule.spec.summary or rule.spec.approval)


def _needs_operation(event: Event, rulebook: Rulebook) -> bool:
    return not event.approval_id and (event.stage == "settle" or _has_a_line(event.route, rulebook))


def _records_of(tx: Tx, found: list[Event], actor: Actor, rulebook: Rulebook) -> Records:
    """The records that these events need for their words. An id that a call named may be someone else's."""
    approval_ids = [event.approval_id for event in found if event.approval_id]
    operation_ids = [event.operation_id for event in found if event.operation_id and _needs_operation(event, rulebook)]
    stored = records_by_id(tx, approval_ids, operation_ids)
    records: Records = {}
    for event in found:
        record = None
        if event.approval_id or _needs_operation(event, rulebook):
            record = stored.get(event.approval_id or event.operation_id)
        if record is None:
            continue
        is_own = (record.tenant, record.subject) == actor.key and actor.sees(record.connection)
        if is_own or event.way == "approver":
            records[record.id] = record
    return records
