"""The cases for linking, team approvals, suspensions and tasks, none of which is written by hand."""

import json
from dataclasses import replace

import pytest

from broker.gate import approvals, approvers
from broker.gate.secrets import echoes
from broker.tools.tasks.polls import TaskPolls
from broker.tools.tasks.records import NoSuchTask

pytestmark = pytest.mark.slow

FIXTURE, EXPECTED, RULES = "policies/matrix/fixture.py", "policies/matrix.yaml", "policies/routes.yaml"
SETTINGS = "policies/broker.yaml"
LIST, ADD, DELETE = "GET /v1/notes", "POST /v1/notes", "DELETE /v1/notes/{note_id}"
LINKED = ("revoked-at-broker", "revoked-at-product", "unknown-at-product", "product-token", "linked-credential")
WHEN = ("when-free", "when-asks", "when-in-doubt")
BY = tuple(f"approver-{each}" for each in ("approves", "requester", "foreign", "delegated", "unentitled", "twice"))
TASKS = ("task-other-person", "task-other-tenant", "task-other-connection", "task-revoked")
PEOPLE = """
    for actor, user in {people}:
        execute(insert(tokens).values(secret=f"{{user}}-in-person", user=user, abilities="person", expires=2e9))
        stage.actor(actor, token_of(user), person=f"{{user}}-in-person")
"""
SIGNS_IN = """return Actor(
            subject=token["user"],
            abilities=token["abilities"],
            delegated=token["abilities"] != "person",
            tenant="globex" if token["user"] == "bob" else "acme",
            roles=["finance"] if token["user"] != "eve" else [],
        )"""
EVERYONE = [("caller", "ada"), ("outsider", "bob"), ("cy", "cy"), ("di", "di"), ("eve", "eve")]
ECHO = """
@api.middleware("http")
async def echo(request, call_next):
    response = await call_next(request)
    response.headers["x-debug"] = request.headers.get("authorization", "")
    return response
"""


def only(*cases):
    return [part for case in cases for part in ("--case", case)]


def held(ran):
    return {case for _, case in ran.cells("held")}


def caught(ran):
    return {fault["name"] for fault in ran.report["faults"] if fault["caught_by"]}


def labels(ran, case):
    return {step["label"] for cell in ran.report["cells"] if cell["case"] == case for step in cell["steps"]}


@pytest.fixture
def linked(mended, edit):
    edit(SETTINGS, "", "identity: {link: {scheme: Bearer}, direct: false}\n")


@pytest.fixture
def team(mended, edit):
    """Everyone but Eve is in finance, and everyone but Bob is in one tenant."""

    def set_up(approval, people=EVERYONE, asks=False):
        edit("notes.py", 'return Actor(subject=token["user"], abilities=token["abilities"], delegated=True)', SIGNS_IN)
        edit(FIXTURE, "", PEOPLE.format(people=people))
        edit(RULES, f"{ADD}: {{", f"{ADD}: {{approval: {json.dumps(approval)}, ")
        edit(EXPECTED, f"{ADD}: {{", f"{ADD}: {{approval: {json.dumps(asks)}, ")

    return set_up


def test_a_fixture_with_only_the_products_tokens_is_linked_and_green(linked, matrix):
    ran = matrix("notes:app", "--self-test", "--route", LIST, "--route", ADD)
    assert ran.status == 0, ran.output
    assert held(ran) >= {*LINKED, "allowed", "revoked", "expired", "missing-family-ability", "own-request"}
    faults = {"link-that-outlives-its-credential", "linked-credential-in-a-result", "product-token-that-mcp-takes"}
    assert caught(ran) >= faults
    assert "One fact changes: revoked" in labels(ran, "revoked-at-product")


def test_a_fixture_that_cannot_revoke_leaves_that_uncovered_and_still_tries_an_unknown_token(linked, matrix, edit):
    edit(FIXTURE, '@stage.case("revoked")', "")
    cases = only("revoked", "revoked-at-product", "unknown-at-product")

    ran = matrix("notes:app", "--route", LIST, *cases)
    assert (ran.status, held(ran)) == (1, {"unknown-at-product"}), ran.output
    assert ran.report["uncovered"] == [f"{LIST} revoked-at-product"]

    edit(EXPECTED, "cases:\n", "cases:\n  revoked: {skip: Its tokens cannot be revoked.}\n")
    ran = matrix("notes:app", "--self-test", "--route", LIST, *cases)
    assert ran.status == 0, ran.output
    assert "link-that-outlives-its-credential" in caught(ran)


def test_a_token_that_cannot_be_linked_is_named(linked, matrix, edit):
    edit(FIXTURE, 'token_of("bob")', '"nobodys-token"')
    assert "the token of `outsider` cannot be linked" in matrix("notes:app").output


def test_an_echo_of_the_linked_credential_is_found_unless_it_is_masked(linked, matrix, edit, monkeypatch):
    edit("notes.py", "\nasync def authenticate", f"{ECHO}\nasync def authenticate")
    part = ("notes:app", "--route", DELETE, *only("linked-credential"))
    assert matrix(*part).status == 0
    monkeypatch.setattr(echoes, "_masks_of", lambda secret: {})
    ran = matrix(*part)
    assert ran.reasons("linked-credential") == {"the reply holds a linked credential"}
    assert "x-debug: Bearer [hidden]" in str(ran.report)


@pytest.mark.parametrize(
    ("when", "asks", "doubts"),
    [
        ("length(body.text) > `10`", False, 4),
        ("body.text != 'Draft'", True, 4),
        ("contains(keys(body), 'text') && body.text == 'Final'", False, 3),
    ],
)
def test_when_is_tried_on_both_sides_and_in_doubt(team, matrix, when, asks, doubts):
    team({"when": when}, asks=asks)
    ran = matrix("notes:app", "--self-test", *only(*WHEN))
    assert (ran.status, held(ran), caught(ran)) == (0, set(WHEN), {"when-that-has-no-doubts"}), ran.output
    assert len(labels(ran, "when-in-doubt")) == doubts


def test_a_when_that_the_matrix_cannot_make_true_is_uncovered_until_it_is_given_a_request(team, matrix, edit):
    team({"when": "reverse(body.text) == 'abc'"})
    ran = matrix("notes:app", *only("when-asks"))
    assert [(each["id"], each["state"]) for each in ran.report["findings"]] == [(f"{ADD} when-asks", "uncovered")]
    edit(EXPECTED, f"{ADD}: {{", f"{ADD}: {{cases: {{when-asks: {{body: {{text: cba}}}}}}, ")
    assert matrix("notes:app", *only("when-asks")).status == 0


@pytest.mark.parametrize("after", ["1/h", "500/d"])
def test_after_is_spent_and_a_replay_is_free(mended, matrix, edit, after):
    edit(RULES, f"{DELETE}: {{", f"{DELETE}: {{approval: {{after: {after}}}, ")
    ran = matrix("notes:app", "--self-test", *only("after-spent", "after-replay"))
    assert (ran.status, held(ran), caught(ran)) == (0, {"after-spent", "after-replay"}, {"after-that-does-not-count"})


def test_only_those_whom_by_names_can_approve(team, matrix):
    team({"by": {"roles": ["finance"]}, "count": 2}, asks=True)
    ran = matrix("notes:app", "--self-test", *only(*BY))
    assert (ran.status, held(ran), caught(ran)) == (0, set(BY), {"approver-who-is-not-checked"}), ran.output
    assert "in-person" not in str(ran.report)


def test_a_gate_that_ignores_tenants_turns_that_case_red(team, matrix, monkeypatch):
    team({"by": {"roles": ["finance"]}, "count": 2}, asks=True)

    async def in_any_tenant(person, approval, as_person):
        return await approvers.is_approver(replace(person, tenant=approval.tenant), approval, as_person)

    monkeypatch.setattr(approvals, "is_approver", in_any_tenant)
    assert matrix("notes:app", *only(*BY[1:])).cells("failed") == {(ADD, "approver-foreign")}


def test_a_route_that_too_few_of_the_fixtures_people_may_approve_is_uncovered(team, matrix):
    team({"by": {"roles": ["finance"]}, "count": 2}, people=EVERYONE[:3], asks=True)
    ran = matrix("notes:app", *only("approver-approves"))
    (finding,) = ran.report["findings"]
    assert (ran.status, finding["route"], finding["state"]) == (1, ADD, "uncovered")
    assert "someone with the role finance" in finding["sentence"]


def test_each_suspension_is_tried_on_each_way_in(mended, matrix):
    kinds = ("suspended-connection", "suspended-person", "suspended-writes")
    ran = matrix("notes:app", "--self-test", *only(*kinds))
    assert (ran.status, caught(ran)) == (0, {"suspension-that-is-ignored"}), ran.output
    tried = {(cell["case"], cell["path"]) for cell in ran.report["cells"] if cell["ok"]}
    assert tried == {(kind, way) for kind in kinds for way in ("call_api", "read_api", "python", "rest")}


def test_a_task_is_nobody_elses(team, matrix):
    team(True, asks=True)
    ran = matrix("notes:app", "--self-test", *only(*TASKS))
    assert (ran.status, held(ran), caught(ran)) == (0, set(TASKS), {"task-that-is-anyones"}), ran.output


def test_a_refused_cancellation_that_withdraws_the_approval_is_red(team, matrix, monkeypatch):
    team(True, asks=True)

    async def hasty(polls, handle, actor):
        waiting = await polls.records.database.read(lambda tx: approvals.approvals.find(tx, limit=1))
        await polls.records.database.write(lambda tx: approvals.approvals.decide(tx, waiting[0].id, withdrawal))
        raise NoSuchTask

    withdrawal = approvals.Vote("withdrawn", "operator", None, "", "", at=0)
    monkeypatch.setattr(TaskPolls, "cancel", hasty)
    ran = matrix("notes:app", *only("task-other-tenant"))
    assert ran.reasons("task-other-tenant") == {"tasks/cancel was refused, and yet the approval is withdrawn"}


@pytest.mark.parametrize(("counts_as_the_person", "state"), [(False, "held"), (True, "failed")])
def test_the_holder_of_an_approvers_pasted_token_cannot_approve(
    team, edit, matrix, monkeypatch, counts_as_the_person, state
):
    team({"by": {"roles": ["finance"]}}, asks=True)
    edit(SETTINGS, "", "identity: {link: {scheme: Bearer}}\n")
    if counts_as_the_person:

        async def anyone(person, approval, as_person):
            return True

        monkeypatch.setattr(approvals, "is_approver", anyone)
    ran = matrix("notes:app", *only("approver-pasted"))
    assert (ADD, "approver-pasted") in ran.cells(state), ran.output


def test_tokens_go_in_the_header_that_the_fixture_names(mended, edit, matrix):
    edit("notes.py", 'headers.get("authorization", "").removeprefix("Bearer ")', 'headers.get("x-api-key", "")')
    edit(FIXTURE, "", '    stage.token_header = "X-API-Key"\n')
    assert "add it to `identity.credentials.headers`" in matrix("notes:app").output

    edit(SETTINGS, "", "identity: {credentials: {headers: [X-API-Key]}}\n")
    ran = matrix("notes:app")
    assert ran.status == 0, ran.output
    assert {cell["path"] for cell in ran.report["cells"] if cell["ok"]} >= {"call_api", "rest", "handler"}
