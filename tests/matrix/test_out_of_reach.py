"""What the drafted matrix finds where no request makes an object, no list shows one, or no schema has an input."""

import shutil
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from broker.matrix.scratch import ScratchPostgres, described_table, insert_row, update_rows
from broker.matrix.sender import times_in
from tests.matrix.conftest import drafted

pytestmark = pytest.mark.slow

APP = Path(__file__).parent / "sites_app"
SITE = "/sites/{site_id}"


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return drafted(APP, "sites:app", tmp_path_factory.mktemp("draft"))


@pytest.fixture
def findings(draft, matrix, tmp_path):
    shutil.copytree(draft, tmp_path, dirs_exist_ok=True)

    def run(*arguments):
        return {each["id"]: each["state"] for each in matrix("sites:app", *arguments).report["findings"]}

    return run


def test_the_sound_app_has_no_red_and_what_no_actor_can_reach_is_uncovered(findings):
    uncovered = ["GET /alerts own-request empty list", f"GET {SITE}/costs foreign-id path.site_id"]
    assert findings() == dict.fromkeys(uncovered, "uncovered")


@pytest.mark.parametrize(
    ("bug", "finding"),
    [
        ("every-crawl", f"GET {SITE}/crawls own-request caller"),
        ("any-crawl", f"DELETE {SITE}/crawls/{{crawl_id}} foreign-id path.crawl_id"),
        ("lists-unfinished", "GET /themes foreign-id any theme that nobody is shown"),
        ("takes-unfinished", "POST /sites foreign-id body.theme for theme 2"),
        ("everything", "GET /sites other-value caller with query.everything=true"),
        ("copies-any", f"POST {SITE}/copy-title foreign-id body.from_site_id"),
        ("first-page", "GET /sites other-value outsider for outsider with query.preview=true"),
        (
            "edits-an-edition",
            f"DELETE {SITE}/pages/{{page_id}} foreign-id path.page_id for a copy by POST {SITE}/release",
        ),
        ("owner-is-staff", f"GET {SITE}/costs own-request caller"),
    ],
)
def test_a_planted_bug_is_red(findings, monkeypatch, bug, finding):
    monkeypatch.setenv("BUG", bug)
    method, path, case = finding.split(" ")[:3]

    assert findings("--route", f"{method} {path}", "--case", case)[finding] == "failed"


def test_a_row_that_is_written_by_hand_covers_the_empty_list(findings, edit):
    alert = "  alert: {find: GET /alerts, table: alerts, row: {user_id: $person.id, level: severe}}\n"
    edit("policies/matrix.yaml", "  crawl:\n", f"{alert}  crawl:\n")

    assert findings("--route", "GET /alerts") == {}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("table: crawls", "table: crawl", "has a table `crawl`; did you mean crawls?"),
        ("    table: crawls\n", "", "`row` needs the `table`"),
        ("log: ", "lgo: ", "the table crawls has no column `lgo`"),
    ],
)
def test_a_row_that_does_not_fit_is_an_error_that_names_the_cause(findings, edit, cli, old, new, message):
    edit("policies/matrix.yaml", old, new)

    assert message in cli("matrix", "sites:app").output


def test_postgresql_reads_a_rows_dates_and_json_from_their_text(postgres):
    database = ScratchPostgres(postgres)
    engine = create_engine(database.url.replace("postgresql:", "postgresql+psycopg:"))
    try:
        with engine.begin() as db:
            db.exec_driver_sql("CREATE TABLE crawls (id serial, at timestamptz, facts jsonb, done boolean)")
        database.save()
        insert_row(database, "crawls", {"at": "2001-01-01 00:00:00", "facts": "{}", "done": False})

        (row,) = database.read()["crawls"]
        assert (row["id"], row["at"].year, row["facts"], row["done"]) == (1, 2001, {}, False)
        update_rows(database, "crawls", {"id": 1}, times_in(row))
        assert database.read()["crawls"][0]["at"].year == 2000
        assert list(described_table(database, "crawls").columns.keys()) == list(row)
    finally:
        engine.dispose()
        database.close()
