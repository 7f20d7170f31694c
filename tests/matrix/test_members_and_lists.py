"""What the drafted matrix finds in memberships, in lists and downloads, and among objects of one name or one parent."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.matrix.conftest import drafted

pytestmark = pytest.mark.slow

APP = Path(__file__).parent / "shelves_app"
ORG = "/orgs/{org}"
MEMBER, SHELF = f"{ORG}/members/{{id}}", f"{ORG}/shelves/{{name}}"
BOOKS = f"GET {SHELF}/books"


def broker(folder, *arguments, **variables):
    command = [sys.executable, "-m", "broker", "matrix", "shelves:app", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return drafted(APP, "shelves:app", tmp_path_factory.mktemp("draft"))


@pytest.fixture
def findings(draft, matrix, monkeypatch, tmp_path):
    """Plants a bug, and runs the part of the matrix that a finding's id names."""
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)

    def run(bug, finding):
        monkeypatch.setenv("BUG", bug)
        method, path, *rest = finding.split(" ")
        case = ["--case", rest[0]] if rest else []
        ran = matrix("shelves:app", "--route", f"{method} {path}", *case)
        assert ran.status == 1
        return {each["id"]: each for each in ran.report["findings"]}

    return run


def test_the_sound_app_is_green_and_the_reviewer_is_told_what_each_colleague_may_do(draft):
    done = broker(draft, "--json", "report.json")

    report = json.loads((draft / "report.json").read_text())
    assert (done.returncode, report["findings"]) == (0, []), done.stdout
    note, viewers = [each for each in report["notes"] if " may send these" in each]
    assert viewers.startswith("The viewer ")
    assert "DELETE" not in viewers
    assert note.startswith("The colleague ")
    assert f"DELETE {SHELF}," in note
    assert f"objects: colleague\n  DELETE {SHELF}:" in (draft / "policies/matrix.yaml").read_text()


@pytest.mark.parametrize(
    ("bug", "finding", "sentence"),
    [
        ("any-member", f"DELETE {MEMBER} foreign-id path.id", "changed the other person's rows in members"),
        ("former-member", f"GET {ORG} other-person colleague once removed as org member", "the outsider gets 404"),
        ("promotes-self", f"PATCH {MEMBER} mass-assignment viewer for their own role with body.role=owner", "raised"),
        ("role-everywhere", f"PATCH {MEMBER} others-data the outsider as a member", "of their own tenant"),
        ("mails-first", f"POST {ORG}/members other-person viewer", "refused, and yet changed mail"),
        ("every-quota", f"DELETE {ORG}/quota others-data deletes", "the very rows in quotas"),
        ("namesake", f"{BOOKS} foreign-id outsider once the outsider has a namesake of the shelf", "more items"),
        ("hidden-filter", f"GET {ORG}/feed foreign-id query.shelf", "holds the outsider's text"),
        ("undescribed-move", f"PATCH {SHELF}/books/{{id}} foreign-id body.shelf_id", "stored a link"),
        ("shows-door-code", "GET /orgs leak reply", f"the `value` that GET {ORG}/door reveals"),
        ("cursor", f"GET {ORG}/feed other-value caller with query.after=0", "holds the outsider's text"),
        ("zip", f"GET {ORG}/export own-request caller", "holds the outsider's text"),
        ("digest", f"POST {ORG}/digest own-request caller", "put a stranger's text"),
        ("shows-secret", f"GET {ORG} leak reply to viewer", f"which GET {ORG}/hook refuses them"),
    ],
)
def test_a_bug_that_is_one_in_any_app_needs_no_recorded_refusal(findings, bug, finding, sentence):
    found = findings(bug, finding)[finding]
    assert found["state"] == "failed"
    assert sentence in found["sentence"]


@pytest.mark.parametrize(
    ("bug", "finding", "sentence"),
    [
        ("shows-internal", f"{BOOKS} other-person viewer once the book has internal=true", "it hides 1"),
        ("shows-price", f"{BOOKS} other-person viewer", "has the field `price`"),
        ("any-shelf", f"{BOOKS} foreign-id under a second shelf", "leaves out 0 of the items"),
        ("sets-plan", f"PATCH {ORG} mass-assignment set body.plan", "stored that in orgs.plan"),
        ("cover-role", f"POST {SHELF}/cover other-person viewer", "refuses with 403"),
        ("all-poems", f"GET {ORG}/stats others-data figures after POST {SHELF}/books with body.genre=poem", "`poems`"),
        (
            "gives-more",
            f"PATCH {MEMBER} other-person outsider with body.role=owner once given org member with body.role=admin",
            "refuses with 403",
        ),
    ],
)
def test_a_check_that_is_weakened_after_the_draft_is_found_by_what_it_recorded(findings, bug, finding, sentence):
    assert sentence in findings(bug, finding)[finding]["sentence"]


@pytest.mark.parametrize(
    ("bug", "finding", "sentence"),
    [
        ("lends", f"POST {SHELF}/chores other-value body.action", "lend gets 409"),
        ("staff-route", "GET /admin/figures", "no entry in matrix.yaml"),
    ],
)
def test_what_the_probes_cannot_come_to_is_uncovered(findings, bug, finding, sentence):
    found = findings(bug, finding)[finding]
    assert found["state"] == "uncovered"
    assert sentence in found["sentence"]


@pytest.mark.parametrize(
    ("bug", "finding"),
    [
        ("viewer-deletes", f"DELETE {SHELF} other-person viewer"),
        ("every-member", f"GET {ORG}/members other-person shows the outsider"),
        ("staff-route", "GET /admin/figures other-person anyone"),
    ],
)
def test_a_right_that_is_too_wide_when_the_draft_is_made_is_a_question_for_the_reviewer(
    cli, edit, matrix, monkeypatch, tmp_path, bug, finding
):
    shutil.copytree(APP, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("BUG", bug)
    cli("matrix", "shelves:app", "--init")
    part = ("shelves:app", "--route", " ".join(finding.split(" ")[:2]), "--case", "other-person")
    assert matrix(*part).report["uncovered"] == [finding]

    edit("policies/matrix.yaml", "TODO: ", "")
    assert matrix(*part).status == 0
