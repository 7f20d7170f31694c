"""What the drafted matrix finds in a multi-tenant app, with one ordinary bug planted at a time."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

pytestmark = pytest.mark.slow

APP = Path(__file__).parent / "tenants_app"
EXPECTED = "policies/matrix.yaml"
DOCS, DOC, BULK = "GET /v1/docs", "/v1/docs/{doc_id}", "POST /v1/docs/bulk"
TEAM = "/v1/teams/{team}"


def broker(folder, *arguments, **variables):
    command = [sys.executable, "-m", "broker", "matrix", "tenants:app", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    folder = shutil.copytree(APP, tmp_path_factory.mktemp("draft"), dirs_exist_ok=True)
    assert broker(folder, "--init").returncode == 0
    return folder


@pytest.fixture
def drafted(draft, tmp_path):
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def rewrite(drafted, tmp_path):
    """Changes the draft, by a function of its data."""

    def change(function):
        yaml = YAML(typ="safe")
        yaml.sort_base_mapping_type_on_output = False
        yaml.default_flow_style = False
        yaml.width = 1000
        written = yaml.load(tmp_path / EXPECTED)
        function(written)
        yaml.dump(written, tmp_path / EXPECTED)

    return change


@pytest.fixture
def find(matrix, monkeypatch):
    """Plants a bug, and runs the part of the matrix that a finding's id names."""

    def run(bug, finding, *options):
        monkeypatch.setenv("BUG", bug)
        method, path, case = finding.split(" ")[:3]
        return matrix("tenants:app", "--route", f"{method} {path}", "--case", case, *options)

    return run


def forget_refusals(written):
    for entry in written["routes"].values():
        entry.pop("refuses", None)


def test_a_sound_app_is_green_from_the_draft_and_its_log_stays_out_of_the_output(draft):
    done = broker(draft, "--json", "report.json", "--log", "app.log")

    report = json.loads((draft / "report.json").read_text())
    assert (done.returncode, report["findings"]) == (0, []), done.stdout
    assert "The product's open routes: 20 of 20" in done.stdout
    assert "The product's closed routes: 3 of 3" in done.stdout
    assert "the product's log" not in done.stdout + done.stderr
    assert "the product's log" in (draft / "app.log").read_text()
    lowered = [cell for cell in report["cells"] if cell["case"] == "lowered-role" and cell["route"] == f"DELETE {DOC}"]
    assert {step["actor"] for cell in lowered for step in cell["steps"] if step["request"]} == {"viewer"}


@pytest.mark.parametrize(
    ("bug", "finding", "category", "sentence"),
    [
        ("read", f"GET {DOC} foreign-id path.doc_id", 1, "holds the outsider's text"),
        ("edit", f"PATCH {DOC} other-person outsider", 1, "changed the other person's rows in docs"),
        ("other-parent", f"GET {TEAM}/projects/{{id}} foreign-id path.id", 1, "holds the outsider's text"),
        ("filter", f"{DOCS} foreign-id query.project_id", 1, "holds the outsider's text"),
        ("header", f"{DOCS} foreign-id header.x-team-id", 1, "holds the outsider's text"),
        ("create-within", "POST /v1/docs foreign-id body.project_id", 1, "stored a link"),
        ("add-project", f"POST {TEAM}/projects foreign-id path.team", 1, "an id that names nothing gets 404"),
        ("move", f"PATCH {DOC} foreign-id body.move.project_id", 1, "stored a link"),
        ("checks-first", f"{BULK} foreign-id body.ids[] after an own id", 1, "other person's rows"),
        ("bulk-hide", f"{BULK} foreign-id body.ids[] with body.action=hide", 1, "other person's rows"),
        ("list", f"{DOCS} own-request caller", 1, "holds the outsider's text"),
        ("lists-teams", "GET /v1/teams own-request caller", 1, "holds the outsider's text"),
        ("search", f"{DOCS} other-value caller with query.q for the outsider's doc", 1, "outsider's text"),
        ("scope", f"{DOCS} other-value caller with query.scope=all", 1, "holds the outsider's text"),
        ("total", "GET /v1/stats others-data figures", 1, "`docs` in the reply changed"),
        ("read-writes", f"GET {DOC} other-value caller with query.track=true", 1, "is a read, and yet it changed docs"),
        ("sets-owner", "POST /v1/docs mass-assignment set body.owner_id", 3, "stored that in docs.owner_id"),
        ("sets-admin", "PATCH /v1/me mass-assignment set body.is_admin=true", 3, "stored that in users.is_admin"),
        ("export", f"GET {TEAM}/export other-person outsider", 1, "holds the caller's text"),
        ("add-member", f"POST {TEAM}/members other-person outsider", 1, "an id that names nothing gets 404"),
        ("keeps-member", f"GET {DOC} other-person outsider once removed as team member", 1, "caller's text"),
        ("bulk-deletes", f"{BULK} side-door DELETE {DOC}", 5, "deletes from docs, as does DELETE"),
        ("also-mails", f"POST {DOC}/remind side-door POST {DOC}/send", 5, "adds to mail"),
        ("shows-hash", "GET /v1/me leak reply", 3, "the value of users.password_hash"),
        ("shows-hidden", "PATCH /v1/me leak reply", 3, "`salary`, which the rule of GET /v1/me hides"),
    ],
)
def test_a_bug_that_is_one_in_any_app_is_found_with_no_recorded_refusal(
    rewrite, find, bug, finding, category, sentence
):
    rewrite(forget_refusals)
    ran = find(bug, finding)

    found = {each["id"]: each for each in ran.report["findings"] if each["state"] == "failed"}
    assert ran.status == 1
    assert sentence in found[finding]["sentence"]
    assert found[finding]["category"].startswith(f"API{category}:2023 ")


@pytest.mark.parametrize(
    ("bug", "finding"),
    [
        ("edit-role", f"PATCH {DOC} other-person viewer"),
        ("export-role", f"GET {TEAM}/export other-person colleague"),
        ("add-member-role", f"POST {TEAM}/members other-person outsider once given team member"),
        ("bulk-hide-role", f"{BULK} other-person viewer with body.action=hide"),
        ("quota-role", f"PATCH {DOC} other-value colleague with a value for body.quota"),
        ("deletes-colleagues", f"DELETE {DOC} other-person caller for colleague"),
        ("read-private", f"GET {DOC} other-person colleague once the doc has private=true"),
        ("read-deleted", f"GET {DOC} other-person caller once the doc is deleted"),
        ("expired-link", "GET /v1/shared/{token} other-person anonymous once the link has expires_at=2001-01-01"),
    ],
)
def test_a_check_that_is_weakened_after_the_draft_is_found_by_what_was_refused_then(drafted, find, bug, finding):
    found = {each["id"]: each["sentence"] for each in find(bug, finding).report["findings"]}
    assert "where matrix.yaml says that it refuses with" in found[finding]


@pytest.mark.parametrize("bug", ["read", "list", "lists-teams", "sets-admin"])
def test_a_bug_that_is_there_when_the_draft_is_made_is_not_taken_for_what_is_meant(
    cli, matrix, monkeypatch, tmp_path, bug
):
    shutil.copytree(APP, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("BUG", bug)
    assert cli("matrix", "tenants:app", "--init").status == 0
    ran = matrix("tenants:app", "--fail-fast")
    assert ran.status == 1
    assert any(each["state"] == "failed" for each in ran.report["findings"])
    assert "stopped at its first red cell" in ran.output
    assert ran.report["left_out"]


def test_a_findings_command_runs_it_again_and_a_waiver_with_a_reason_settles_it(rewrite, find, cli):
    finding = f"{BULK} side-door DELETE {DOC}"
    (found,) = find("bulk-deletes", finding).report["findings"]
    assert f"FAILED {BULK}: side-door" in cli(*shlex.split(found["command"])[1:]).output

    rewrite(lambda written: written["waivers"].update({finding: "TODO: ask"}))
    assert find("bulk-deletes", finding).status == 1
    rewrite(lambda written: written["waivers"].update({finding: "Documents go to a bin."}))
    ran = find("bulk-deletes", finding, "--case", "allowed")
    assert ran.status == 0
    assert [(cell["id"], cell["reason"]) for cell in ran.report["waived"]] == [(finding, "Documents go to a bin.")]


@pytest.mark.parametrize("waiver", ["* changes audit_log", "* changes tokens.last_used"])
def test_what_a_read_touches_is_red_without_its_waiver(rewrite, find, waiver):
    rewrite(lambda written: written["waivers"].pop(waiver))
    ran = find("none", "GET /v1/me own-request")
    assert f"a read, and yet it changed {waiver.split()[2].split('.')[0]}" in ran.report["findings"][0]["sentence"]


def test_an_id_that_was_not_tried_is_uncovered_and_the_run_is_not_green(drafted, edit, find):
    edit("tenants.py", "    private: bool | None = None\n", "    private: bool | None = None\n    cover_id: int = 0\n")
    ran = find("none", f"PATCH {DOC} foreign-id")
    assert (ran.status, ran.report["uncovered"]) == (1, [f"PATCH {DOC} foreign-id body.cover_id"])
    assert "INCOMPLETE: 1 uncovered" in ran.output


def test_a_recorded_refusal_that_cannot_be_tried_is_uncovered(rewrite, matrix):
    rewrite(lambda written: written["routes"]["GET /v1/me"]["refuses"].update(veiwer=403))
    assert matrix("tenants:app", "--route", "GET /v1/me").report["uncovered"] == ["GET /v1/me other-person veiwer"]


def test_objects_that_anyone_may_list_and_read_are_left_for_the_reviewer_to_decide(cli, edit, matrix, tmp_path):
    shutil.copytree(APP, tmp_path, dirs_exist_ok=True)
    edit("tenants.py", "colors (id INTEGER PRIMARY KEY, name)", "colors (id INTEGER PRIMARY KEY, name, owner_id)")
    edit(
        "tenants.py",
        '(name) VALUES (?) RETURNING *", new.name',
        '(name, owner_id) VALUES (?, ?) RETURNING *", new.name, user',
    )
    cli("matrix", "tenants:app", "--init")
    ran = matrix("tenants:app", "--route", "/v1/colors*")
    assert [each["id"] for each in ran.report["findings"]] == ["GET /v1/colors other-person reads any color"]

    edit(EXPECTED, "TODO: ", "")
    assert matrix("tenants:app", "--route", "/v1/colors*").status == 0


def test_a_rule_that_asks_only_for_some_calls_or_asks_other_people_has_no_red_from_the_draft(
    bare_notes, cli, edit, matrix, tmp_path
):
    edit("policies/routes.yaml", "POST /v1/notes: {", "POST /v1/notes: {approval: {after: 5/h}, ")
    edit(
        "policies/routes.yaml",
        "DELETE /v1/notes/{note_id}: {",
        "DELETE /v1/notes/{note_id}: {approval: {by: {subjects: [cy]}}, ",
    )
    edit(
        "notes.py",
        "delete().where(notes.c.id == note_id",
        "delete().where(notes.c.id == note_id, notes.c.owner == user(request)",
    )
    shutil.copytree(APP.with_name("released_notes") / "matrix", tmp_path / "policies/matrix")
    cli("matrix", "notes:app", "--init")
    findings = matrix("notes:app", "--route", "/v1/notes*").report["findings"]
    # Nobody in this fixture can sign in as cy, so the one thing that is left untried is a real approval.
    assert [(each["state"], each["case"]) for each in findings] == [("uncovered", "approver-approves")]


def test_a_probe_reaches_no_other_host(drafted, edit, matrix):
    lookup = (
        "    import socket\n    socket.getaddrinfo('hooks.invalid', 443)\n    return sql(\"SELECT name FROM projects"
    )
    edit("tenants.py", '    return sql("SELECT name FROM projects', lookup)
    edit(
        "tenants.py", "app = Broker", "api.exception_handler(OSError)(lambda _, e: Response(str(e), 502))\napp = Broker"
    )
    edit("tenants.py", "HTTPException, Request", "HTTPException, Request, Response")
    ran = matrix("tenants:app", "--route", f"GET {TEAM}/export", "--case", "own-request")
    assert "lets no probe reach hooks.invalid" in ran.report["cells"][0]["steps"][-1]["reply"]


def test_sarif_and_a_baseline_take_the_matrixs_findings(drafted, find, tmp_path):
    finding = f"GET {DOC} foreign-id path.doc_id"
    ran = find("read", finding, "--sarif", "out.sarif")
    assert ran.status == 1
    results = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    (result,) = [each for each in results if each["properties"]["id"] == finding]
    place = result["locations"][0]["physicalLocation"]
    line = (tmp_path / place["artifactLocation"]["uri"]).read_text().splitlines()[place["region"]["startLine"] - 1]
    handler = "async def get_doc(user: User, doc_id: uuid.UUID, track: bool = False):"
    assert line == handler

    shown = {cell["id"]: cell["steps"][-1]["evidence"] for cell in ran.report["cells"] if not cell["ok"]}
    accepted = {name: {"level": "fault", "evidence": ["answers ok", "by handler", *shown[name]]} for name in shown}
    (tmp_path / "baseline.json").write_text(json.dumps({"command": "matrix", "findings": accepted}))
    assert find("read", finding, "--baseline", "baseline.json").status == 0
    assert find("edit", f"PATCH {DOC} foreign-id", "--baseline", "baseline.json").status == 1
