"""What the drafted matrix finds where paths hold verbs, and where a column that no request sets decides who gets in."""

import shutil
from pathlib import Path

import pytest
from sqlalchemy import Column, Enum, MetaData, String, Table

from broker.matrix.names import method_of, outline
from broker.matrix.states import KnownStates
from tests.matrix.conftest import drafted

APP = Path(__file__).parent / "labs_app"
CREATE = "POST /trials/create other-person caller once"
ACCEPT = "POST /labs/{lab_id}/papers/{code}/accept"
JOIN = "POST /labs/{lab_id}/add_members other-person outsider adds"


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return drafted(APP, "labs:app", tmp_path_factory.mktemp("draft"))


@pytest.fixture
def findings(draft, matrix, tmp_path):
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)

    def run(*arguments):
        return {each["id"]: each["state"] for each in matrix("labs:app", *arguments).report["findings"]}

    return run


@pytest.mark.slow
def test_the_sound_app_is_green_from_the_draft(findings):
    assert findings() == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "finding"),
    [
        ("any-trial", "GET /trials/get foreign-id query.trial_id"),
        ("stops-any", "POST /trials/stop foreign-id body.trial_id"),
        ("peels-any", "POST /trials/peel other-person outsider"),
        ("unverified", f"{CREATE} their users.verified is false"),
        ("suspended", f"{CREATE} their users.suspended_at is past"),
        ("not-accepted", f"{CREATE} their members.accepted is false"),
        ("lapsed", f"{CREATE} their members.status is lapsed"),
        ("all-running", "GET /trials others-data a read with query.status=running of rows in that state"),
        ("frozen", f"{CREATE} the lab's lab_settings.frozen is true"),
        ("joins-as-admin", f"{JOIN} themselves with body[].role=admin once labs.welcoming is true"),
        ("brings-others", f"{JOIN} themselves and the colleague once labs.welcoming is true"),
        ("any-crew", "POST /trials/stick other-person caller once their crews.may_stick is false"),
        ("next-door", "GET /labs/{lab_id} other-person colleague once the lab is the one whose id is 3"),
        ("member-accepts", f"{ACCEPT} other-person colleague"),
        ("accepts-any", f"{ACCEPT} foreign-id path.code"),
        ("stars-for-all", "GET /trials/get other-person colleague"),
        ("second-page", "GET /trials others-data a page of one trial with the next query.page"),
    ],
)
def test_a_planted_bug_is_red(findings, monkeypatch, bug, finding):
    monkeypatch.setenv("BUG", bug)
    method, path, case = finding.split(" ")[:3]

    assert findings("--route", f"{method} {path}", "--case", case)[finding] == "failed"


@pytest.mark.slow
def test_a_write_that_does_nothing_even_with_the_senders_own_id_is_uncovered(findings, edit):
    edit("policies/matrix.yaml", "    given: [trials.status=running]\n", "")

    assert findings("--route", "POST /trials/stop")["POST /trials/stop foreign-id body.trial_id"] == "uncovered"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("trials.state=done", "no table has the column trials.state; did you mean trials.status"),
        ("members.status=gone", "the database refuses members.status=gone: CHECK constraint failed"),
    ],
)
def test_a_given_that_cannot_be_set_is_an_error(findings, edit, cli, given, message):
    edit("policies/matrix.yaml", "given: [trials.status=running", f"given: [{given}")

    assert message in cli("matrix", "labs:app", "--route", "POST /trials/stop").output


@pytest.mark.slow
def test_false_in_a_given_is_no_text(findings, edit):
    edit(
        "policies/matrix.yaml",
        "  POST /trials/create:\n",
        "  POST /trials/create:\n    given: [users.verified = false]\n",
    )

    assert findings("--route", "POST /trials/create", "--case", "allowed") == {"POST /trials/create allowed": "failed"}


def test_a_columns_states_come_from_the_apps_model_where_sqlite_keeps_none():
    model = Table("tickets", MetaData(), Column("status", Enum("open", "held", "closed")))
    reflected = Table("tickets", MetaData(), Column("status", String))

    assert KnownStates(None).other_than("open", reflected.c.status, []) == model.c.status.type.enums[1:]


@pytest.mark.parametrize(
    ("route", "method", "path"),
    [
        ("POST /chats/new", "POST", "chats"),
        ("POST /chats/{id}/delete", "DELETE", "chats/{}"),
        ("POST /chats/delete/{id}", "DELETE", "chats/{}"),
        ("GET /runs/get", "GET", "runs/{}"),
        ("POST /teams/{id}/remove_members", "DELETE", "teams/{}/members"),
        ("POST /secrets/create_or_update", "POST", "secrets"),
        ("GET /notes/new", "GET", "notes/new"),
        ("POST /update", "POST", "update"),
        ("PUT /users/{id}/settings", "PUT", "users/{}/settings"),
    ],
)
def test_a_route_with_a_verb_is_read_as_rest_would_write_it(route, method, path):
    assert (method_of(route), "/".join(outline(route))) == (method, path)
