"""Makes the calls of one cell, and checks each against its reply and against what the observers saw."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from broker.core.actor import Actor
from broker.matrix.actors import CALLER
from broker.matrix.expectations import Case, Parts
from broker.matrix.harness import Harness
from broker.matrix.observers import ObservedChange, call_hook, changes
from broker.matrix.results import Step
from broker.matrix.values import Filler, NoValue, mark_of
from broker.matrix.ways import REFUSED_HEAD, ClientReply, MatrixCall, Way

SUCCESS = ("ok", "replayed")
ANY_REFUSAL = "any refusal"
ANY_FAILURE = "any failure"
_BROKEN = re.compile(r"5\d\d|route_raised|route_failed|no_answer|deadline|in_flight|protocol_error")

_LINK_TABLES = ("broker_links", "broker_tokens")


class Failed(Exception):
    """A step was not as expected, so the steps after it would prove nothing."""


class NotApplicable(Exception):
    """The case cannot be written for this route and way. The message is the reason."""


@dataclass(frozen=True)
class Expect:
    """`effect` names the observed things that change, or says whether any does."""

    verdicts: tuple[str, ...]
    effect: bool | tuple[str, ...] = False
    shows: tuple[str, ...] = ()
    hides: tuple[str, ...] = ()

    @classmethod
    def of(cls, case: Case) -> "Expect":
        return cls(case.expect, effect=case.effect, shows=case.shows, hides=case.hides)

    def __str__(self) -> str:
        return f"{' or '.join(self.verdicts)}; {effect_in_words(self.effect)}"

    def problems(self, reply: ClientReply, seen: list[ObservedChange]) -> list[str]:
        found = []
        changed = tuple(change.name for change in seen)
        succeeded = reply.verdict in SUCCESS
        refused = not succeeded and not _BROKEN.fullmatch(reply.verdict)
        excused = (refused and ANY_REFUSAL in self.verdicts) or (not succeeded and ANY_FAILURE in self.verdicts)
        if reply.verdict == REFUSED_HEAD:
            excused = excused or any(not each.isdecimal() and each not in SUCCESS for each in self.verdicts)
        if reply.verdict not in self.verdicts and not excused:
            refusal_due = refused and not set(self.verdicts) & set(SUCCESS)
            how = "refused for the wrong reason:" if refusal_due else "answered"
            found.append(f"{how} {reply.verdict}, where {' or '.join(self.verdicts)} was expected")
        if changed and not self.effect:
            found.append(f"{'it' if succeeded else 'a refusal, and yet it'} {effect_in_words(changed)}")
        elif self.effect and not changed and not found:
            found.append(f"{'a success' if succeeded else reply.verdict}, and yet nothing changed")
        elif changed and isinstance(self.effect, tuple) and set(changed) != set(self.effect):
            found.append(f"it {effect_in_words(changed)}, where {', '.join(self.effect)} should change")
        if not found:
            found += [f"the reply lacks `{text}`" for text in self.shows if text not in reply.text]
        return found + [f"the reply holds `{text}`" for text in self.hides if text in reply.text]


def effect_in_words(effect: bool | tuple[str, ...]) -> str:
    if not effect:
        return "no change"
    if effect is True:
        return "a change"
    return f"changed {', '.join(effect)}"


class CaseRun:
    """One run of a case's script, on one route by one way in. `steps` records what it did, for the report."""

    def __init__(self, harness: Harness, route: str, way: Way) -> None:
        self.harness = harness
        self.route = route
        self.way = way
        self.entry = harness.expectations.routes[route]
        self.steps: list[Step] = []
        self.forged: Mapping[str, str] = {}
        """Headers that go with each call."""
        self.caller = self.entry.by or CALLER
        """The actor who makes the allowed request."""
        self._filler = self._new_filler()

    async def begin(self, *, keeps_ledger: bool = False) -> MatrixCall:
        """Restores the clean state, and returns the call that should be allowed."""
        await self.harness.reset(keeps_ledger=keeps_ledger)
        self._filler = self._new_filler()
        try:
            await self.harness.sender.set_up(self.harness.sender.allowed(self.route))
        except NoValue as missing:
            raise Failed(str(missing)) from None
        return await self.request()

    async def request(self) -> MatrixCall:
        """Returns the call that should be allowed, and leaves the state as it is."""
        entry = self.entry
        params = await self._filled(dict(self.harness.template(self.route).params))
        extra = await self._filled(entry.tools.get(self.way.tool or "", {}))
        call = MatrixCall(self.route, params, extra=extra, forged=self.forged)
        return self.by(await self.altered(call, entry), self.caller)

    def by(self, call: MatrixCall, actor: str | None, lacking: str | None = None) -> MatrixCall:
        """Returns the call as `actor` would make it, with a token that has every ability except `lacking`."""
        if lacking:
            self.steps.append(Step(f"The token lacks `{lacking}`"))
        token = self.harness.actors.token(actor, lacking) if actor else None
        return replace(call, actor=actor, token=token)

    async def identify(self, name: str) -> Actor:
        """Returns who the broker now takes this actor's token for."""
        return await self.harness.actors.identify(self.harness.actors.token(name), name)

    async def altered(self, call: MatrixCall, parts: Parts) -> MatrixCall:
        """Returns the call with `parts` laid over it."""
        body = call.body
        if parts.has_body:
            body = await self._filled(parts.body)
            if isinstance(call.body, dict) and isinstance(body, dict):
                body = call.body | body
        return replace(
            call,
            params={**call.params, **await self._filled(parts.params)},
            query={**call.query, **await self._filled(parts.query)},
            headers={**call.headers, **await self._filled(parts.headers)},
            body=body,
        )

    async def change(self, name: str) -> None:
        change = self.harness.stage.changes.get(name)
        if change:
            before = await self.harness.read(ledger=True)
            await call_hook(change)
            seen = changes(before, await self.harness.read(ledger=True))
            self.steps.append(Step(f"One fact changes: {name}", changes=seen))

    async def send(
        self,
        label: str,
        call: MatrixCall,
        expect: Expect,
        *,
        way: Way | None = None,
        sender: Callable[[Way, MatrixCall], Awaitable[ClientReply]] | None = None,
        shown: str | None = None,
    ) -> ClientReply:
        """Sends the call and records it as a step. Raises Failed if the reply or the effect is not as expected.

        `shown` is the request as the report shows it, if `sender` sends something other than the call.
        """
        harness = self.harness
        way = way or self.way
        sender = sender or harness.ways.send
        with_ledger = self.route in harness.built_in

        before = await harness.read(ledger=with_ledger)
        running = asyncio.all_tasks()
        reply = await sender(way, call)
        await harness.settle(running)
        seen = await harness.changes_since(before, self.route, ledger=with_ledger)

        if harness.broker.settings.identity.link and reply.verdict == "unauthenticated":
            # When the product refuses a linked credential, the broker deletes it and ends its connections.
            seen = [change for change in seen if change.name not in _LINK_TABLES]

        request = shown or harness.ways.write(way, call)
        problems = expect.problems(reply, seen) + self._leaks(call, request, reply)
        effect = effect_in_words(tuple(change.name for change in seen))
        step = Step(
            label,
            actor=call.actor or "nobody",
            request=request,
            reply=reply.text,
            expected=str(expect),
            observed=f"{reply.verdict}; {effect}",
            changes=seen,
            problems=problems,
        )
        self.steps.append(step)
        if problems:
            raise Failed("; ".join(problems))
        return reply

    async def ask(self, call: MatrixCall, refusals: tuple[str, ...] = ()) -> MatrixCall | None:
        """Returns the call with the id of a pending approval, or None if asking got one of `refusals`."""
        reply = await self.send("Ask for approval", call, Expect(("approval_required", *refusals)))
        if reply.verdict != "approval_required":
            return None
        return replace(call, approval_id=reply.approval_id)

    async def approve(self, call: MatrixCall) -> None:
        """Approves as the person who asked, or as an operator if they have no sign-in or others must decide."""
        stage = self.harness.stage
        services = stage.broker.services
        id = call.approval_id or ""
        headers = stage.actors[call.actor or CALLER].sign_in_headers()
        rule = services.rulebook().rule_of(self.route)
        is_for_others = bool(rule and rule.spec.approval and rule.spec.approval.by)
        if not headers or is_for_others or services.settings.governs == "mcp-only":
            await services.approvals.decide(id, "approved", None)
            self.steps.append(Step("An operator approves"))
            return
        response = await stage.http.post(f"{services.builtin.prefix}/approvals/{id}/approve", headers=headers)
        if not response.is_success:
            raise Failed(f"the person could not approve: {response.status_code} {response.text}")
        self.steps.append(Step(f"The {call.actor} approves in person"))

    async def approved(self, call: MatrixCall) -> MatrixCall:
        """Returns the call with an approval, if its route needs one."""
        if self.entry.approval:
            call = await self.ask(call) or call
            await self.approve(call)
        return call

    def _leaks(self, call: MatrixCall, request: str, reply: ClientReply) -> list[str]:
        marks = {mark: f"{owner}'s mark" for owner, texts in self.harness.expectations.marks.items() for mark in texts}
        if reply.verdict in SUCCESS:
            # An actor with `by` works on the caller's objects.
            for owner in (call.actor, CALLER if call.actor == self.caller else None):
                for mark in self.harness.expectations.marks.get(owner or "", ()):
                    marks.pop(mark, None)
        else:
            marks |= dict.fromkeys(self.entry.shows, "the object's text")
        # Text that was sent may come back in an error.
        leaked = (mark for mark in marks if mark in reply.text and mark not in request + unquote(request))
        found = [f"the reply holds {marks[mark]} `{mark}`" for mark in leaked]
        if any(each in reply.text for each in self.harness.actors.linked_credentials):
            found.append("the reply holds a linked credential")
        return found

    async def _filled(self, value: Any) -> Any:
        try:
            return await self._filler.fill(value)
        except NoValue as missing:
            if self.route in self.harness.built_in:
                raise NotApplicable("the fixture has no actor `outsider`") from None
            raise Failed(str(missing)) from None

    def _new_filler(self) -> Filler:
        return self.harness.filler(CALLER, mark_of(self.caller, 0))
