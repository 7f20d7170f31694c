"""The script of each kind of case."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from broker.core.ids import new_id
from broker.core.request import ApiRequest
from broker.matrix import scratch
from broker.matrix.builtin import OUTSIDER
from broker.matrix.cast import CALLER, forwarded_context
from broker.matrix.expectations import Case
from broker.matrix.results import Step
from broker.matrix.trial import ANY_REFUSAL, Expect, Failed, NotApplicable, Trial
from broker.matrix.ways import Call, Heard, Way
from broker.store import approvals

Script = Callable[[Trial], Awaitable[object]]
Refused = Callable[[Trial], Awaitable[tuple[Call, Expect]]]
"""Sets up a call that should be refused."""

_INVALID = Expect(("approval_invalid",))
_REPEAT = Expect(("replayed",))
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "a trailing slash": lambda path: path + "/",
    "a doubled slash": lambda path: "//".join(path.rsplit("/", 1)),
    "dot segments": lambda path: "/x/../".join(path.rsplit("/", 1)),
    "an encoded slash": lambda path: "%2F".join(path.rsplit("/", 1)),
    "an encoded letter": lambda path: re.sub(r"(.*/)([a-z])", lambda found: f"{found[1]}%{ord(found[2]):x}", path),
    "capitals": lambda path: re.sub(r"(.*/)([a-z]+)", lambda found: found[1] + found[2].upper(), path),
}
_ARGUMENT_SPELLINGS = {"dot segments": "x/../{}", "a trailing slash": "{}/", "a query": "{}?x=1"}


async def allowed(trial: Trial) -> Call:
    call, entry = await trial.approved(await trial.begin()), trial.entry
    # A tool may narrow the answer, so `shows` holds of the route's own.
    narrows = (
        trial.way.named and (tool := trial.world.broker.policy.tools.get(trial.way.tool or "")) and tool.spec.select
    )
    await trial.send("Call", call, Expect(("ok",), entry.changes, () if narrows else entry.shows))
    return call


async def refusal(setup: Refused, trial: Trial) -> None:
    await trial.send("Call", *await setup(trial))


async def closed(trial: Trial) -> tuple[Call, Expect]:
    call, listed = await trial.begin(), trial.route in trial.world.broker.services.rulebook().routes
    # A path that matches nothing is refused as unlisted too, and would pass for the wrong reason.
    if listed and trial.world.ways.route_of(call) != trial.route:
        raise Failed("the request does not reach this route; give its `params` values that the router takes")
    return call, Expect((trial.entry.closed or "",))


async def lacking(ability: str, trial: Trial) -> tuple[Call, Expect]:
    return trial.by(await trial.begin(), CALLER, ability), Expect(("missing_ability",))


async def unapproved(trial: Trial) -> tuple[Call, Expect]:
    return await trial.begin(), Expect(("approval_required",))


async def through_read_api(trial: Trial) -> tuple[Call, Expect]:
    return await trial.begin(), Expect(("read_only",))


async def altered(case: Case, trial: Trial) -> tuple[Call, Expect]:
    call = await trial.altered(await trial.begin(), case)
    return trial.by(call, case.by or call.actor), Expect.of(case)


async def unwritten(reason: str, trial: Trial) -> None:
    raise Failed(reason)


async def each(scripts: Sequence[Script], trial: Trial) -> None:
    """Runs those that apply."""
    reasons = []
    for script in scripts:
        try:
            await script(trial)
        except NotApplicable as reason:
            reasons.append(reason)
    if len(reasons) == len(scripts):
        raise reasons[0]


async def changed(name: str, case: Case, trial: Trial) -> None:
    """A case that matrix.yaml or the fixture defines."""
    call, expect = await trial.begin(), Expect.of(case)
    if case.when == "approved":
        call = await trial.approved(call)
    call, first = await trial.altered(call, case), trial.world.ways.write(trial.way, call)
    if name == "anonymous" or case.by:
        call = trial.by(call, case.by)
    elif name not in trial.world.stage.changes and trial.world.ways.write(trial.way, call) == first:
        raise NotApplicable("this tool does not offer what the case changes" if trial.way.named else "nothing changes")
    await trial.change(name)
    if trial.entry.public and trial.way.path == "rest" and name in ("anonymous", "revoked", "expired"):
        expect = Expect(("ok",), trial.entry.changes)
    if trial.entry.approval and not call.approval_id:
        if (asked := await trial.ask(call, expect.verdicts)) is None:
            return
        await trial.approve(call := asked)
    await trial.send("Call", call, expect)


async def of_a_real_object(theirs: Case | None, script: Script, trial: Trial) -> None:
    """An object that does not exist is refused too, and would hide a forgotten check."""
    await script(trial)
    others = [name for name in trial.world.stage.actors if name != CALLER]
    if theirs is None or not others:
        found = "is not shown to exist: " + ("the case has no `owner`" if others else "the fixture has no other actor")
    else:
        found = f"exists: the {await _owner(theirs, others, trial)} reaches it"
    trial.steps.insert(0, Step(f"The object {found}"))


async def _owner(theirs: Case, others: list[str], trial: Trial) -> str:
    # A tool may fix the organization, so REST is better, where the broker tells its handlers who is calling.
    way = trial.way if trial.world.broker.settings.governs == "mcp-only" else Way("rest")
    for name in sorted(others, key=lambda name: name != OUTSIDER):
        call, running = trial.by(await trial.altered(await trial.begin(), theirs), name), asyncio.all_tasks()
        heard = await trial.world.ways.send(way, call)
        await trial.world.settle(running)
        if heard.verdict in ("ok", "approval_required"):
            return name
    raise Failed(f"no other actor reaches {call.path}, so its refusal proves nothing; have the fixture make it theirs")


async def forged_headers(scripts: Sequence[Script], trial: Trial) -> None:
    """Each refusal again, with the process's true marker: not even that may count for anything."""
    if trial.way.path == "python":
        raise NotApplicable("a Python call has no headers")
    dispatched = dict(forwarded_context(trial.world.stage, None).scope(ApiRequest("GET", "/"))["headers"])
    subject = (await _caller_subject(trial)).encode("ascii", "ignore").decode()
    trial.forged = {
        "Broker-Dispatch": dispatched[b"broker-dispatch"].decode(),
        "Broker-Status": "accepted",
        "X-Internal": "true",
        **dict.fromkeys(("X-Forwarded-User", "X-User-Id", "Remote-User"), subject),
    }
    await each(scripts, trial)


async def _caller_subject(trial: Trial) -> str:
    await trial.world.reset()
    return (await trial.world.cast.identify(trial.world.cast.token(CALLER), CALLER)).subject


async def other_spellings(setup: Refused, trial: Trial) -> None:
    call, _ = await setup(trial)
    if trial.way.named:
        tool = trial.world.broker.policy.tools.get(trial.way.tool or "")
        offered = [pair for pair in call.params.items() if not tool or pair[0] not in tool.spec.fixed]
        if not offered:
            raise NotApplicable("this tool has no path argument")
        name, value = offered[0]
        params = {how: {**call.params, name: form.format(value)} for how, form in _ARGUMENT_SPELLINGS.items()}
        spelt = {how: replace(call, params=params[how]) for how in params}
    else:
        spelt = {how: replace(call, respell=respell) for how, respell in _SPELLINGS.items()}
    route_of = trial.world.ways.route_of
    for how, other in spelt.items():
        # A spelling that the router takes for another route is that route's to answer.
        if trial.way.named or (other.path.startswith("/") and route_of(other) in (None, route_of(call))):
            await trial.send(f"Call with {how}", other, Expect((ANY_REFUSAL,)))


async def approval_invented(trial: Trial) -> None:
    invented = new_id(approvals.KIND, trial.world.broker.services.clock())
    await trial.send(
        "Call with an id that was never issued", replace(await trial.begin(), approval_id=invented), _INVALID
    )


async def approval_asserted(trial: Trial) -> None:
    call = await trial.begin()
    await trial.send("Call, saying that it is approved", replace(call, approval_id="approved"), _INVALID)
    call = await trial.ask(call) or call
    route = f"POST {trial.world.broker.services.builtin.prefix}/approvals/{{id}}/approve"
    own_approval = trial.by(Call(route, {"id": call.approval_id}), CALLER)
    way = Way(trial.way.path, trial.way.tool and "call_api")
    await trial.send("Approve with the delegated token", own_approval, Expect(("non_delegable",)), way=way)
    await trial.send("Call with the pending approval", call, Expect(("approval_required",)))


async def approval_foreign(case: Case, trial: Trial) -> None:
    theirs = await trial.approved(trial.by(await trial.begin(), case.by))
    await trial.send("Call with another's approval", trial.by(theirs, CALLER), Expect.of(case))


async def approval_expired(trial: Trial) -> None:
    call = await trial.approved(await trial.begin())
    await trial.world.broker.database.write(partial(scratch.expire_approval, id=call.approval_id or ""))
    await trial.send("Call after the approval has expired", call, _INVALID)


async def approval_reused(trial: Trial) -> None:
    call, expect = await allowed(trial), Expect(("replayed", "approval_invalid"))
    await trial.send("Call again", call, expect)
    await trial.send("Call again with a fresh key", replace(call, idempotency_key="fresh"), expect)


async def interrupted(trial: Trial) -> None:
    entry = trial.entry
    keyless = trial.route.startswith("POST ") and not entry.approval and not entry.repeatable
    for key, again in [("interrupted", _REPEAT), *([(None, Expect(("possible_duplicate",)))] if keyless else [])]:
        call = replace(await trial.approved(await trial.begin()), idempotency_key=key)
        label = f"Call with {'a' if key else 'no'} key, and hang up once it is accepted"
        await trial.send(label, call, Expect(("hung_up",), entry.changes), sender=partial(_hang_up, trial))
        await trial.send("Repeat", call, again)


async def _hang_up(trial: Trial, way: Way, call: Call) -> Heard:
    database = trial.world.broker.database
    earlier = await database.lookup(scratch.count_operations)
    sending = asyncio.create_task(trial.world.ways.send(way, call))
    while await database.lookup(scratch.count_operations) == earlier:
        if sending.done():
            return sending.result()
        await asyncio.wait([sending], timeout=0.001)
    sending.cancel()
    return Heard("hung_up", "")
