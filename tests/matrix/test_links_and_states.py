"""What the drafted matrix finds in share links and invitations that have ended, in sums, and in an object's states."""

import shutil
from pathlib import Path

import pytest

from tests.matrix.conftest import drafted

pytestmark = pytest.mark.slow

APP = Path(__file__).parent / "studios_app"
TEAM = "/teams/{team_id}"
SHARED = "GET /shared/{token} other-person anonymous"
ACCEPT = "POST /invites/accept other-person outsider"
ENDED = [
    ("revoked-link", f"{SHARED} with the link that has had DELETE {TEAM}/links/{{link_id}}"),
    ("expired-link", f"{SHARED} with the link that has expired"),
    ("cancelled-invite", f"{ACCEPT} with the invite that has had DELETE {TEAM}/invites/{{invite_id}}"),
    ("expired-invite", f"{ACCEPT} with the invite that has expired"),
]


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return drafted(APP, "studios:app", tmp_path_factory.mktemp("draft"))


@pytest.fixture
def findings(matrix):
    def run(finding="* *"):
        route = " ".join(finding.split()[:2])
        return {each["id"]: each["state"] for each in matrix("studios:app", "--route", route).report["findings"]}

    return run


def test_the_sound_app_is_green_from_the_draft(draft, findings, tmp_path):
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)

    assert findings() == {}


@pytest.mark.parametrize(
    ("bug", "finding"),
    [
        ("link-shows-fee", f"{SHARED} by the link"),
        ("lists-tokens", f"GET {TEAM}/invites own-request its secrets"),
        ("query-first", f"GET {TEAM}/shoots foreign-id path.team_id with their own in query.team_id"),
        ("none-means-all", f"POST {TEAM}/shoots/bulk other-value caller with an empty body.shoot_ids"),
        ("every-role", f"GET {TEAM}/roles own-request caller"),
        ("every-slot", f"GET {TEAM}/slots own-request caller"),
        ("takes-any-column", f"POST {TEAM}/slots mass-assignment set body.approved_by_id"),
        ("every-fee", f"GET {TEAM}/totals others-data figures"),
        (
            "every-archive",
            f"GET {TEAM}/shoots others-data a read with query.archived=true after POST {TEAM}/shoots/bulk"
            " with body.action=archive",
        ),
        (
            "marks-own-paid",
            f"PATCH {TEAM}/shoots/{{shoot_id}} other-value assistant for assistant with body.status=paid",
        ),
    ],
)
def test_a_bug_that_comes_after_the_draft_is_red(draft, findings, tmp_path, monkeypatch, bug, finding):
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("BUG", bug)

    assert findings(finding).get(finding) == "failed"


@pytest.mark.parametrize(("bug", "finding"), ENDED)
def test_a_link_that_works_after_its_end_is_red_although_it_did_so_at_the_draft(
    findings, tmp_path, monkeypatch, bug, finding
):
    monkeypatch.setenv("BUG", bug)
    drafted(APP, "studios:app", tmp_path)

    assert findings(finding) == {finding: "failed"}


@pytest.mark.parametrize(
    ("bug", "finding"),
    [
        ("put-is-no-write", f"PUT {TEAM}/shoots/{{shoot_id}} other-person assistant edits"),
        ("invites-an-admin", f"POST {TEAM}/invites other-person assistant gives body.role=admin"),
        (
            "assistant-deletes",
            f"POST {TEAM}/shoots/bulk other-person assistant deletes as DELETE {TEAM}/shoots/{{shoot_id}}",
        ),
    ],
)
def test_a_right_that_looks_too_wide_at_the_draft_is_a_question(findings, tmp_path, monkeypatch, bug, finding):
    monkeypatch.setenv("BUG", bug)
    drafted(APP, "studios:app", tmp_path)

    assert findings(finding) == {finding: "uncovered"}
