"""Chooses the routes and the ways in on which these cases run.

A rule's `when`, `after` and `by` are tried on each route that has them. What is the same for all routes is tried on a
sample: one read, one write, and one route that asks for approval.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from broker.core.rules import ApprovalSpec
from broker.matrix.case_run import CaseRun, Failed, NotApplicable
from broker.matrix.cases import Script
from broker.matrix.features import approvers, linked, suspended, tasks, thresholds
from broker.matrix.features.survey import ASKS, FREE, ApprovalSurvey, Surveyor, approval_of, no_request
from broker.matrix.harness import Harness
from broker.matrix.results import Gap
from broker.matrix.ways import Way

SurveyedScript = Callable[[ApprovalSurvey, CaseRun], Awaitable[None]]

_APPROVES = "approver-approves"
_LINKED: dict[str, Script] = {
    "revoked-at-broker": linked.revoked_at_broker,
    "revoked-at-product": linked.revoked_at_product,
    "unknown-at-product": linked.unknown_at_product,
    "product-token": linked.product_token,
    "linked-credential": linked.linked_credential,
}
_WHEN: dict[str, SurveyedScript] = {
    FREE: thresholds.when_free,
    ASKS: thresholds.when_asks,
    "when-in-doubt": thresholds.when_in_doubt,
}
_AFTER: dict[str, SurveyedScript] = {"after-spent": thresholds.after_spent, "after-replay": thresholds.after_replay}
_BY: dict[str, SurveyedScript] = {
    _APPROVES: approvers.approves,
    "approver-requester": approvers.requester,
    "approver-foreign": approvers.foreign,
    "approver-delegated": approvers.delegated,
    "approver-unentitled": approvers.unentitled,
    "approver-twice": approvers.twice,
    "approver-pasted": approvers.pasted,
}
_SUSPENDED: dict[str, Script] = {f"suspended-{kind}": partial(suspended.suspended, kind) for kind in suspended.KINDS}
_TASKS: dict[str, SurveyedScript] = {
    "task-other-person": tasks.other_person,
    "task-other-tenant": tasks.other_tenant,
    "task-other-connection": tasks.other_connection,
    "task-revoked": tasks.revoked,
}
FEATURE_CASES = (*_LINKED, *_WHEN, *_AFTER, *_BY, *_SUSPENDED, *_TASKS)
_MCP = ("tool", "call_api", "read_api")


class _SampleRoutes(NamedTuple):
    read: str | None
    write: str | None
    approved: str | None
    with_a_task: str | None


class FeaturePlanner:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self._surveyor = Surveyor(harness)
        self._sample = _sample(harness)

    def scripts(self, route: str) -> dict[str, Script]:
        if route in self._harness.built_in:
            return {}
        identity = self._harness.broker.settings.identity
        found: dict[str, Script] = {}
        if identity.link:
            found["linked-credential"] = linked.linked_credential
        if identity.link and route in (self._sample.read, self._sample.write or self._sample.approved):
            found |= _LINKED
            if identity.direct:
                del found["product-token"]
        surveyed = _team_scripts(approval_of(self._harness, route))
        builtin = self._harness.broker.services.builtin
        if f"POST {builtin.prefix}/link" not in builtin.routes:
            surveyed.pop("approver-pasted", None)
        if route == self._sample.with_a_task:
            surveyed |= _TASKS
        found |= {name: partial(self._with_survey, script) for name, script in surveyed.items()}
        if route in (self._sample.read, self._sample.write, self._sample.approved):
            found |= _SUSPENDED
        return found

    def takes(self, case: str, route: str, way: Way, reachable: list[Way]) -> bool:
        """Whether this way in has a cell of the case. `reachable` are those by which the route's request can run."""
        if case == "product-token":
            return way.path in _MCP
        if case in _TASKS:
            return [way] == [each for each in reachable if each.path in _MCP][:1]
        # Who may decide does not depend on how the call came in. The last way is direct REST, wherever that is served.
        is_tried_once = case == "when-in-doubt" or (case in _BY and case != _APPROVES)
        if is_tried_once or (case == "linked-credential" and route not in self._sample):
            return [way] == reachable[-1:]
        return True

    async def gaps(self, route: str, cases: set[str]) -> list[Gap]:
        """Returns which of these planned cases the fixture leaves untried."""
        reasons = {}
        # If the route's request cannot be made at all, its `allowed` cell says so.
        with suppress(Failed, NotApplicable):
            if cases & {ASKS, FREE, _APPROVES}:
                survey = await self._surveyor.of(route)
                reasons[ASKS] = "" if survey.asking else no_request(asks=True)
                reasons[FREE] = "" if survey.free else no_request(asks=False)
                reasons[_APPROVES] = approvers.too_few_approvers(survey)
        if route == (self._sample.read or self._sample.write or self._sample.approved):
            revoked = self._harness.expectations.cases.get("revoked")
            if self._harness.actors.cannot_revoke_at_product and not (revoked and revoked.skip):
                fix = "Add one that revokes the caller's token in the product, or give `revoked` a `skip`"
                reasons["revoked-at-product"] = f"{linked.NO_REVOCATION}. {fix}"
        found = {case: reason for case, reason in reasons.items() if reason and case in cases}
        return [Gap(route, case, "", f"{reason[0].upper()}{reason[1:]}.") for case, reason in found.items()]

    async def _with_survey(self, script: SurveyedScript, run: CaseRun) -> None:
        await script(await self._surveyor.of(run.route), run)


def _team_scripts(spec: ApprovalSpec | None) -> dict[str, SurveyedScript]:
    found: dict[str, SurveyedScript] = {}
    if spec and spec.when:
        found |= _WHEN
    if spec and spec.after:
        found |= _AFTER
    if spec and spec.by:
        found |= _BY
        if spec.count == 1:
            del found["approver-twice"]
    return found


def _sample(harness: Harness) -> _SampleRoutes:
    """Takes the first route of each kind, and prefers those that every way in reaches."""
    services = harness.broker.services
    with_a_tool = {tool.rule.route for tool in services.tools.catalogue.tools.values() if tool.rule}
    entries = harness.expectations.routes
    usable = [
        route
        for route, entry in entries.items()
        if not (entry.closed or entry.untested or entry.public or route in harness.built_in)
    ]
    usable.sort(key=lambda route: (bool(entries[route].skip), route not in with_a_tool, bool(entries[route].by)))
    rules = {route: services.rulebook().rule_of(route) for route in usable}
    reads = [route for route, rule in rules.items() if rule and not rule.write and not entries[route].writes]
    writes = [route for route, rule in rules.items() if rule and rule.write and entries[route].writes]
    approved = [route for route in writes if entries[route].approval]
    plain = [route for route in writes if route not in approved]
    may_ask = [route for route in (*approved, *plain) if approval_of(harness, route)]
    return _SampleRoutes(*(next(iter(routes), None) for routes in (reads, plain, approved, may_ask)))
