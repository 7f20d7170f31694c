"""`broker check` with a baseline, and its SARIF."""

import json

import pytest

ROUTES = "policies/routes.yaml"
POST, DELETE = "POST /v1/notes: {abilities: [notes]}", "DELETE /v1/notes/{note_id}: {abilities: [notes]}"
PUBLIC_POST = "POST /v1/notes: {public: true, approval: true}"


@pytest.fixture
def accepted(bare_notes, cli, edit):
    """The notes app with one fault, which baseline.json accepts."""
    edit(ROUTES, POST, PUBLIC_POST)
    assert cli("check", "notes:app").status == 1
    assert cli("check", "notes:app", "--write-baseline", "baseline.json").status == 0


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("", "", 0, "new: 0, worse: 0, stale: 0"),
        ("", "", 0, "accepted fault: policies/routes.yaml:2: POST /v1/notes is a public write"),
        ("", "", 0, "PASS: faults: 0, notes: 0; accepted by the baseline: faults: 1"),
        ("GET /v1/notes:", "# The lines move.\n\nGET /v1/notes:", 0, "new: 0, worse: 0, stale: 0"),
        (DELETE, "DELETE /v1/notes/{note_id}: {public: true}", 1, "DELETE /v1/notes/{note_id} is a public write"),
        (PUBLIC_POST, "POST /v1/notes: {public: true}", 1, "worse than in the baseline: public-write: POST /v1/notes"),
        (PUBLIC_POST, POST, 0, "stale in the baseline: public-write: POST /v1/notes"),
        ("approval: true", "approval: true, subjects: [ada]", 0, "stale in the baseline: public-write: POST /v1/notes"),
        (DELETE, "", 0, "DELETE /v1/notes/{note_id} is unlisted"),
    ],
)
def test_a_baseline_hides_only_what_it_accepted(accepted, cli, edit, old, new, status, said):
    edit(ROUTES, old, new)
    ran = cli("check", "notes:app", "--baseline", "baseline.json")
    assert ran.status == status
    assert said in ran.output


def test_a_note_that_becomes_a_fault_is_not_hidden(accepted, cli, edit):
    edit("baseline.json", '"fault"', '"note"')
    assert cli("check", "notes:app", "--baseline", "baseline.json").status == 1


def test_a_bulk_route_is_worse_once_it_gets_round_another_restriction(bare_notes, cli, edit):
    edit("notes.py", "", "api.post('/v1/notes/bulk')(lambda: None)\n")
    edit(ROUTES, DELETE, "DELETE /v1/notes/{note_id}: {approval: true}\nPOST /v1/notes/bulk: {abilities: [notes]}")
    cli("check", "notes:app", "--write-baseline", "baseline.json")
    edit(ROUTES, "{approval: true}", "{approval: true, subjects: [ada]}")
    assert cli("check", "notes:app", "--baseline", "baseline.json").status == 1


def test_writing_a_baseline_again_keeps_its_reasons(accepted, cli, edit, tmp_path):
    edit("baseline.json", '"reason": ""', '"reason": "Agreed in review"')
    before = (tmp_path / "baseline.json").read_text()
    assert cli("check", "notes:app", "--write-baseline", "baseline.json").status == 0
    assert (tmp_path / "baseline.json").read_text() == before


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (None, "cannot be read"),
        ("", "not JSON"),
        ("[]", "must be a mapping"),
        ('{"command": "matrix", "findings": {}}', "a baseline of `broker matrix`"),
        ('{"command": "check", "findings": {"a": {"level": "bad"}}}', "`findings.a.level`"),
        ('{"command": "check", "findings": {}, "findings": {}}', "`findings` is repeated"),
    ],
)
def test_a_file_that_is_no_baseline_is_refused(bare_notes, cli, tmp_path, content, error):
    if content is not None:
        (tmp_path / "baseline.json").write_text(content)
    ran = cli("check", "notes:app", "--baseline", "baseline.json")
    assert ran.status == 1
    assert error in ran.output


@pytest.mark.parametrize(
    "options", [("--write-baseline", ROUTES), ("--baseline", ROUTES, "--sarif", ROUTES)], ids=["baseline", "sarif"]
)
def test_a_slip_in_the_options_does_not_destroy_a_file(bare_notes, cli, tmp_path, options):
    before = (tmp_path / ROUTES).read_text()
    assert cli("check", "notes:app", *options).status == 1
    assert (tmp_path / ROUTES).read_text() == before


def sarif_run(file):
    return json.loads(file.read_text())["runs"][0]


def test_sarif_names_files_from_the_root_of_the_repository(accepted, cli, tmp_path, monkeypatch):
    service = tmp_path / "my service"
    service.mkdir()
    for name in ("notes.py", "policies"):
        (tmp_path / name).rename(service / name)
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(service)
    assert cli("check", "notes:app", "--sarif", "out/check.sarif").status == 1
    run = sarif_run(service / "out/check.sarif")
    fault = run["results"][0]
    assert (fault["ruleId"], fault["level"]) == ("public-write", "error")
    assert fault["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20service/policies/routes.yaml"},
        "region": {"startLine": 2, "startColumn": 1, "endLine": 2, "endColumn": len(PUBLIC_POST) + 1},
    }
    assert fault["message"]["text"].endswith("To see it again: broker check notes:app")
    assert fault["properties"]["owasp"] == "API5:2023 Broken Function Level Authorization"
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == {each["ruleId"] for each in run["results"]}


def test_sarif_follows_a_finding_that_moves_and_marks_those_that_are_accepted(accepted, cli, edit, tmp_path):
    cli("check", "notes:app", "--sarif", "first.sarif")
    edit(ROUTES, "GET /v1/notes:", "\nGET /v1/notes:")
    edit(ROUTES, DELETE, "DELETE /v1/notes/{note_id}: {public: true}")
    cli("check", "notes:app", "--sarif", "second.sarif", "--baseline", "baseline.json")
    first = sarif_run(tmp_path / "first.sarif")["results"][0]
    known, new = sarif_run(tmp_path / "second.sarif")["results"][:2]
    assert first["partialFingerprints"] == known["partialFingerprints"] != new["partialFingerprints"]
    assert (known["baselineState"], len(known["suppressions"])) == ("unchanged", 1)
    assert (new["baselineState"], new["suppressions"]) == ("new", [])
    assert new["message"]["text"].startswith("DELETE /v1/notes/{{note_id}} is")


def test_a_run_that_stops_leaves_no_earlier_sarif(bare_notes, cli, edit, tmp_path):
    cli("check", "notes:app", "--sarif", "check.sarif")
    edit(ROUTES, "GET /v1/notes:", "GET /v1/nots:")
    assert cli("check", "notes:app", "--sarif", "check.sarif").status == 1
    assert (tmp_path / "check.sarif").read_text() == ""
