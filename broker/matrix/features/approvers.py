"""The cases of `by` and `count`: those whom the rule names can approve, and nobody else can."""

from dataclasses import replace
from functools import partial

from broker.matrix.actors import OUTSIDER
from broker.matrix.case_run import CaseRun, Expect, Failed, NotApplicable
from broker.matrix.features.survey import ApprovalSurvey
from broker.matrix.ways import REST, ClientReply, MatrixCall, Way

_STILL_WAITS = Expect(("approval_required",))


def too_few_approvers(survey: ApprovalSurvey) -> str:
    """Returns what the fixture lacks, or an empty string if it has enough people who may approve."""
    if survey.spec.by is None or len(survey.entitled) >= survey.spec.count:
        return ""
    return (
        f"`by` needs {survey.spec.count} of the fixture's people to approve, and {len(survey.entitled)} may; "
        f"add an actor with `person` or `cookie` who is {survey.spec.by.in_words()}"
    )


async def approves(survey: ApprovalSurvey, run: CaseRun) -> None:
    if too_few_approvers(survey):
        raise NotApplicable(too_few_approvers(survey))
    call, succeeds = await _asked(survey, run)
    for index, name in enumerate(survey.entitled[: survey.spec.count]):
        if index:
            await run.send("Call with too few approvals", call, _STILL_WAITS)
        await _approve(run, f"The {name} approves in person", _in_person(run, call, name), "ok")
    await run.send("Call", call, succeeds)
    run.harness.refill_limits()
    await run.send("Call again", replace(call, idempotency_key="fresh"), Expect(("replayed", "approval_invalid")))


async def requester(survey: ApprovalSurvey, run: CaseRun) -> None:
    names = [name for name in survey.people if name == run.caller]
    await _cannot(survey, run, names, "own_request", lacks=f"the {run.caller} has no sign-in")


async def foreign(survey: ApprovalSurvey, run: CaseRun) -> None:
    names = [name for name, is_foreign in (await _unentitled(survey, run)).items() if is_foreign]
    await _cannot(survey, run, names, "not_found", lacks="no outsider whom `by` leaves out can sign in")


async def unentitled(survey: ApprovalSurvey, run: CaseRun) -> None:
    names = [name for name, is_foreign in (await _unentitled(survey, run)).items() if not is_foreign]
    await _cannot(survey, run, names, "not_found", lacks="no colleague whom `by` leaves out can sign in")


async def delegated(survey: ApprovalSurvey, run: CaseRun) -> None:
    if not survey.entitled:
        raise NotApplicable(too_few_approvers(survey))
    call, _ = await _asked(survey, run)
    name = survey.entitled[0]
    await _approve(run, f"The {name}'s assistant approves", run.by(_decision(run, call), name), "non_delegable")
    await _check_votes(run, call, 0)


async def pasted(survey: ApprovalSurvey, run: CaseRun) -> None:
    """A script could hold an approver's token too, so pasting it is no sign-in."""
    stage = run.harness.stage
    names = [name for name in survey.entitled if stage.actors[name].person]
    if not names:
        raise NotApplicable("no approver has a token of the product's")
    call, _ = await _asked(survey, run)
    form = {"token": run.harness.actors.own_credential(names[0]).rpartition(" ")[2]}
    page = f"{stage.broker.services.builtin.prefix}/link"
    reply = await stage.http.post(page, data=form, headers={"accept": "text/html", "sec-fetch-site": "same-origin"})
    cookies = [each.partition(";")[0] for each in reply.headers.get_list("set-cookie")]
    if not cookies:
        raise NotApplicable("the link page does not take an approver's token")
    headers = {"cookie": "; ".join(cookies), "sec-fetch-site": "same-origin"}
    run.harness.actors.further_secrets.update(filter(None, (each.partition("=")[2] for each in cookies)))
    decision = replace(_decision(run, call), actor=names[0], forged=headers)
    await _approve(run, f"The holder of the {names[0]}'s pasted token approves", decision, "not_found")
    await _check_votes(run, call, 0)


async def twice(survey: ApprovalSurvey, run: CaseRun) -> None:
    if not survey.entitled:
        raise NotApplicable(too_few_approvers(survey))
    call, _ = await _asked(survey, run)
    name = survey.entitled[0]
    for _ in range(survey.spec.count):
        await _approve(run, f"The {name} approves in person", _in_person(run, call, name), "ok")
    await _check_votes(run, call, 1)


async def _unentitled(survey: ApprovalSurvey, run: CaseRun) -> dict[str, bool]:
    """Returns the other people who may not approve, and whether each is the outsider or in another tenant."""
    await run.harness.reset()
    asker = await run.identify(run.caller)
    others = {asker.key, *(survey.people[name].key for name in survey.entitled)}
    people = {name: person for name, person in survey.people.items() if person.key not in others}
    return {name: name == OUTSIDER or person.tenant != asker.tenant for name, person in people.items()}


async def _cannot(survey: ApprovalSurvey, run: CaseRun, names: list[str], code: str, *, lacks: str) -> None:
    if not names:
        raise NotApplicable(lacks)
    call, _ = await _asked(survey, run)
    for name in names:
        await _approve(run, f"The {name} approves in person", _in_person(run, call, name), code)
    await _check_votes(run, call, 0)


async def _asked(survey: ApprovalSurvey, run: CaseRun) -> tuple[MatrixCall, Expect]:
    call, succeeds = await survey.begin_asking(run)
    return await run.ask(call) or call, succeeds


def _decision(run: CaseRun, call: MatrixCall) -> MatrixCall:
    route = f"POST {run.harness.broker.services.builtin.prefix}/approvals/{{id}}/approve"
    return MatrixCall(route, {"id": call.approval_id})


def _in_person(run: CaseRun, call: MatrixCall, name: str) -> MatrixCall:
    return replace(_decision(run, call), actor=name, forged=run.harness.stage.actors[name].sign_in_headers())


async def _approve(run: CaseRun, label: str, decision: MatrixCall, verdict: str) -> None:
    run.harness.refill_limits()
    await run.send(label, decision, Expect((verdict,)), way=REST, sender=partial(_without_the_terms, run))


async def _without_the_terms(run: CaseRun, way: Way, decision: MatrixCall) -> ClientReply:
    """An approver is meant to be shown the requester's object, so that is no leak."""
    reply = await run.harness.ways.send(way, decision)
    return replace(reply, text=reply.text.partition("\n")[0]) if reply.verdict == "ok" else reply


async def _check_votes(run: CaseRun, call: MatrixCall, expected: int) -> None:
    """Where several must approve, the call would go on waiting even if a wrong vote had been counted."""
    await run.send("Call", call, _STILL_WAITS)
    approval = await run.harness.broker.services.approvals.get(call.approval_id or "", None)
    counted = len(approval.approved_by) if approval else 0
    if counted != expected:
        raise Failed(f"the approval has {counted} of its votes, where {expected} should count")
