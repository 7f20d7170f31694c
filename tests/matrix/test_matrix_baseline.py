"""`broker matrix` with a baseline, and its SARIF."""

import json
import shutil
from pathlib import Path

import pytest

from broker.matrix.observers import ObservedChange
from broker.matrix.results import Step

pytestmark = pytest.mark.slow

DELETE = "DELETE /v1/notes/{note_id}"
FINDING = f"{DELETE} foreign-object"
DELETION = "    one(notes.delete().where(notes.c.id == note_id).returning(notes))\n"
IS_OWN = "notes.c.id == note_id, notes.c.owner == user(request)"
OWN = f"    if rows(notes.delete().where({IS_OWN}).returning(notes)): return\n"
UPDATE = "    one(notes.update().where(notes.c.id == note_id).values(text='').returning(notes))\n"
PART = ("notes:app", "--route", DELETE, "--case", "foreign-object", "--baseline", "baseline.json")


@pytest.fixture(scope="module")
def written():
    """The baseline, which takes a whole run to write."""
    return {}


@pytest.fixture
def accepted(guided, cli, edit, tmp_path, written):
    """The notes app, whose DELETE empties a stranger's note and says whose it is. baseline.json accepts that."""
    edit("notes.py", DELETION, f"{OWN}{UPDATE}    return {{'owner': 'bob'}}\n")
    edit("notes.py", ", status_code=204", "")
    if not written:
        assert cli("matrix", "notes:app", "--write-baseline", "baseline.json").status == 0
        written.update(json.loads((tmp_path / "baseline.json").read_text()))
        written["findings"][FINDING]["reason"] = "Mended <next> week"
    (tmp_path / "baseline.json").write_text(json.dumps(written))


@pytest.mark.parametrize(
    ("old", "new", "beyond"),
    [
        (UPDATE, DELETION, "deletes from notes"),
        ("text=''", "text='', owner='ada'", "updates notes.owner"),
        ("update().where(notes.c.id == note_id)", "update()", "updates notes.text, more than one row"),
        ("'bob'}", "'bob', 'salary': 5}", "shows `salary`"),
        ("'bob'}", "'outsider-secret'}", "shows the mark `outsider-secret`"),
    ],
)
def test_a_worse_bug_behind_an_accepted_finding_fails_the_run(accepted, cli, edit, old, new, beyond):
    edit("notes.py", old, new)
    ran = cli("matrix", *PART)
    assert ran.status == 1
    assert f"worse than in the baseline: {FINDING}: {beyond}\n" in ran.output


def test_what_is_accepted_is_counted_and_listed(accepted, cli, tmp_path):
    ran = cli("matrix", *PART, "--html", "report.html")
    assert ran.status == 0
    assert f"ACCEPTED {FINDING} (failed)" in ran.output
    assert "reason: Mended <next> week" in ran.output
    assert "nothing is new or worse, and the baseline accepts 1 finding (1 failed)" in ran.output
    assert "nothing failed" not in ran.output
    top = (tmp_path / "report.html").read_text().partition("Who is who")[0]
    assert all(text in top for text in ("The baseline accepts 1 finding<", FINDING, "Mended &lt;next&gt; week"))


def evidence(reply="", changes=()):
    return set(Step("", actor="caller", reply=f"HTTP 200\n{reply}", changes=changes, problems=["wrong"]).evidence)


OWN_ITEM = {"name": "callermark1", "email": "callermark1@example.com"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([OWN_ITEM, {"name": "outsidermark2"}], [OWN_ITEM, {"name": "outsidermark2", "email": "outsidermark2@x.org"}]),
        ([{"name": "outsidermark2"}], [{"name": "outsidermark2"}, {"name": "outsidermark3"}]),
        ("name\noutsidermark2", "name,email\noutsidermark2,outsidermark2@example.com"),
    ],
)
def test_a_reply_that_shows_more_of_a_strangers_has_more_evidence(before, after):
    as_text = json.dumps if isinstance(before, list) else str
    assert evidence(as_text(before)) < evidence(as_text(after))


def test_evidence_holds_nothing_that_differs_between_runs():
    def run(key, number):
        reply = json.dumps({key: {"id": number, "title": f"outsidermark{number}", "seen_at": number - 1 or None}})
        return evidence(reply, [ObservedChange("keys", [json.dumps({key: "a"})], [json.dumps({key: "b"})])])

    assert run("0b6e1c52-8a0f-4c7d-9a55-1f0c2d3e4f5a", 1) == run("xQ-dJkLLpwZrTTaBv_mNoe", 2)


def sarif_places(file):
    """Returns each result's file and the text of its line, by id."""
    places = {}
    for result in json.loads(file.read_text())["runs"][0]["results"]:
        place = result["locations"][0]["physicalLocation"]
        name = place["artifactLocation"]["uri"]
        places[result["properties"]["id"]] = name, Path(name).read_text().splitlines()[place["region"]["startLine"] - 1]
    return places


def test_sarif_points_at_the_handler_for_its_fault_and_at_the_policy_for_a_rules(guided, cli, edit, tmp_path):
    edit("policies/routes.yaml", f"{DELETE}: {{abilities: [notes]}}", f"{DELETE}: {{}}")
    cases = ("--case", "foreign-object", "--case", "missing-family-ability")
    cli("matrix", "notes:app", "--route", DELETE, *cases, "--sarif", "out.sarif")
    places = sarif_places(tmp_path / "out.sarif")
    assert places[FINDING] == ("notes.py", "def delete_note(request: Request, note_id: int):")
    assert places[f"{DELETE} missing-family-ability"][0] == "policies/matrix.yaml"


def test_sarif_points_at_the_policy_if_the_handler_is_outside_the_repository(guided, cli, tmp_path, monkeypatch):
    repository = tmp_path / "repository"
    (repository / ".git").mkdir(parents=True)
    shutil.move(tmp_path / "policies", repository)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(repository)
    cli("matrix", "notes:app", "--route", DELETE, "--case", "foreign-object", "--sarif", "out.sarif")
    assert sarif_places(repository / "out.sarif")[FINDING][0] == "policies/matrix.yaml"
