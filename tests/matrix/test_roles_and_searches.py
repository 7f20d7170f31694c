"""What the drafted matrix finds in a colleague's replies, in searches and in invitations."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from broker.matrix.probes.judges import shown_marks
from broker.matrix.sender import Answer
from broker.matrix.ways import ClientReply, MatrixCall
from tests.matrix.conftest import drafted

pytestmark = pytest.mark.slow

ORG = "/orgs/{org}"
LIST, TICKET, SEARCH = f"GET {ORG}/tickets", f"{ORG}/tickets/{{id}}", f"GET {ORG}/search"
ACCEPT = "POST /invites/accept"


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return drafted(Path(__file__).parent / "desks_app", "desks:app", tmp_path_factory.mktemp("draft"))


@pytest.fixture
def run(draft, matrix, tmp_path):
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)
    return lambda *arguments: matrix("desks:app", *arguments)


def test_the_sound_app_is_green_and_no_report_holds_an_invitations_code(run):
    ran = run()

    assert (ran.status, ran.report["findings"]) == (0, []), ran.output
    accepted = [cell for cell in ran.report["cells"] if cell["route"] == ACCEPT]
    assert "code" in json.dumps(accepted)
    assert not re.search(r"\b[0-9a-f]{24}\b", json.dumps(ran.report))


@pytest.mark.parametrize(
    ("bug", "finding"),
    [
        ("viewers-list", f"{LIST} other-person viewer"),
        ("viewers-filter", f"{LIST} other-value viewer with query.status=open"),
        ("queued-tickets", f"{LIST} others-data a ticket with each optional link"),
        ("agents-ticket", f"GET {TICKET} foreign-id path.id as agent"),
        ("viewer-solves", f"PATCH {TICKET} other-value viewer with only body.status=solved"),
        ("exact-search", f"{SEARCH} other-value caller with query.q for the outsider's ticket"),
        ("search-cache", f"{SEARCH} other-value caller with query.q for the outsider's ticket"),
        ("search-total", f"{SEARCH} others-data figures of a search by query.q"),
        ("used-invite", f"{ACCEPT} other-person outsider a second time"),
        ("used-invite", f"{ACCEPT} other-person outsider again after removal"),
        ("any-recipient", f"{ACCEPT} other-person outsider with another's invite"),
        ("chosen-role", f"{ACCEPT} mass-assignment set body.role=admin on joining"),
    ],
)
def test_a_planted_bug_is_red(run, monkeypatch, bug, finding):
    monkeypatch.setenv("BUG", bug)
    method, path, case = finding.split(" ")[:3]

    ran = run("--route", f"{method} {path}", "--case", case)

    assert {each["id"]: each["state"] for each in ran.report["findings"]}.get(finding) == "failed", ran.output


def test_a_search_that_finds_nothing_of_the_outsiders_is_not_counted_as_held(run, monkeypatch):
    monkeypatch.setenv("BUG", "searches-no-text")

    ran = run("--route", SEARCH, "--case", "other-value")

    assert ran.cells("held") == set()
    assert [each["name"] for each in ran.report["not_applicable"]] == ["caller with query.q for a common word"]


def test_a_refusal_that_matrix_yaml_lacks_is_uncovered_with_the_line_to_add(run, tmp_path):
    file = tmp_path / "policies/matrix.yaml"
    written = YAML(typ="safe").load(file)
    del written["routes"][f"POST {ORG}/queues"]["refuses"]["agent"]
    file.write_text(json.dumps(written))

    (finding,) = run("--route", f"POST {ORG}/queues").report["findings"]

    assert (finding["state"], "add {agent: 403} to it" in finding["sentence"]) == ("uncovered", True)


@pytest.mark.parametrize(("sent", "shown"), [("Caf%C3%A9%20Globex", set()), ("Tea", {"Café Globex"})])
def test_a_mark_that_an_error_only_repeats_from_the_query_is_not_shown(sent, shown):
    harness = SimpleNamespace(expectations=SimpleNamespace(marks={"outsider": ["Café Globex"]}))
    refusal = ClientReply("400", "HTTP 400\nCafé Globex is no filter.")
    answer = Answer(MatrixCall("GET /search", {}), f"GET /search?filter={sent}", refusal)

    assert shown_marks(harness, answer, ["outsider"]) == shown


def test_a_colleague_who_may_see_every_tenant_is_taken_for_an_operator_and_named(draft, matrix, edit, tmp_path):
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)
    edit("policies/matrix/fixture.py", "", '    stage.actor("support", add_person("support", "acme", "admin"))\n')
    edit("desks.py", 'is_a_viewer = mine["role"] == "viewer"', 'is_a_viewer = user["email"].startswith("support@")')
    edit("desks.py", 'BUG == "viewers-list"', "True")

    ran = matrix("desks:app", "--route", LIST, "--case", "other-person")

    assert ran.cells("failed") == set(), ran.output
    assert any(note.startswith("The support can read most of the outsider's") for note in ran.report["notes"])
