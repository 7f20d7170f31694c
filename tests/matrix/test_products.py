"""The draft and the matrix on Django, on Flask with no OpenAPI, and on a sidecar's product."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

APPS = Path(__file__).parent / "other_apps"
FIXTURE = "policies/matrix/fixture.py"


@pytest.fixture
def run(tmp_path):
    """Runs `broker matrix` in a process of its own, since Django is set up only once in each."""

    def broker(*arguments, bug=""):
        command = [sys.executable, "-m", "broker", "matrix", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | {"BUG": bug}, capture_output=True, text=True)

    return broker


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(APPS / name, tmp_path, dirs_exist_ok=True)


def findings(run, tmp_path, *arguments, bug=""):
    done = run(*arguments, "--json", "report.json", bug=bug)
    assert (tmp_path / "report.json").stat().st_size, done.stderr
    return {each["id"]: each["state"] for each in json.loads((tmp_path / "report.json").read_text())["findings"]}


def draft(run, *arguments):
    done = run(*arguments, "--init")
    assert done.returncode == 0, done.stderr


def test_a_django_app_is_green_on_a_database_of_the_matrixs_own_and_its_bugs_are_found(copy, run, tmp_path):
    copy("django")
    draft(run, "site_wsgi:app")
    assert findings(run, tmp_path, "site_wsgi:app") == {}
    found = findings(run, tmp_path, "site_wsgi:app", "--route", "POST *", bug="any-folder")
    assert found["POST /api/notes/ foreign-id body.folder"] == "failed"
    assert not list(tmp_path.glob("*.sqlite3"))


def test_the_format_twins_of_a_default_router_stay_closed_and_get_no_probes(copy, run, edit, tmp_path):
    copy("django")
    edit("notebook/urls.py", "SimpleRouter", "DefaultRouter")
    draft(run, "site_wsgi:app")

    assert findings(run, tmp_path, "site_wsgi:app") == {}
    cells = json.loads((tmp_path / "report.json").read_text())["cells"]
    cases = {cell["case"] for cell in cells if cell["route"] == "GET /api/notes/{id}.{format}"}
    assert cases == {"unlisted", "other-spellings", "forged-headers"}


def test_djangos_postgresql_is_refused_unless_the_fixture_made_it(copy, run, edit, tmp_path, postgres):
    copy("django")
    edit(FIXTURE, '"site_settings"', f'"site_settings", server={postgres!r}')
    draft(run, "site_wsgi:app")
    found = findings(run, tmp_path, "site_wsgi:app", "--route", "POST *", "--case", "foreign-id", bug="any-folder")
    assert found == {"POST /api/notes/ foreign-id body.folder": "failed"}

    edit(FIXTURE, f'stage.django("site_settings", server={postgres!r})', "stage.database()")
    edit("site_settings.py", "backends.sqlite3", "backends.postgresql")
    assert "real.sqlite3 on postgresql, which the fixture did not make" in run("site_wsgi:app").stderr


def test_a_flask_app_with_no_document_gets_its_bodies_from_its_tables(copy, run, tmp_path):
    copy("flask")
    draft(run, "lists:app")
    assert findings(run, tmp_path, "lists:app") == {}
    found = findings(run, tmp_path, "lists:app", "--route", "PUT *", bug="any-owner")
    assert found["PUT /api/lists/{slug} foreign-id path.slug"] == "failed"


@pytest.fixture
def sidecar(copy, edit):
    copy("flask")
    patterns = ["GET /api/me", "GET /api/lists", "POST /api/lists", "PUT /api/lists/{slug}"]
    settings = {"url": "http://127.0.0.1:9", "patterns": {pattern: {} for pattern in patterns}}
    edit("policies/broker.yaml", "", f"product: {json.dumps(settings)}\n")


def start(edit):
    program = f"{sys.executable!r}, stage.policies.parent / 'lists.py'"
    command = f"stage.start({program}, '{{port}}', env={{'DATABASE_URL': stage.database()}})"
    edit(FIXTURE, 'os.environ["DATABASE_URL"] = stage.database()', command)


def test_a_sidecars_product_is_started_by_the_fixture_and_observed_in_its_database(sidecar, run, edit, tmp_path):
    start(edit)
    draft(run)
    assert findings(run, tmp_path) == {}
    assert (
        findings(run, tmp_path, "--route", "PUT *", bug="any-owner")["PUT /api/lists/{slug} foreign-id path.slug"]
        == "failed"
    )


def test_a_sidecars_product_is_observed_through_its_api(sidecar, run, edit, tmp_path):
    start(edit)
    draft(run)
    edit(FIXTURE, "stage.database()})", "'sqlite:///lists.db'})\n    stage.observe_reads('/api/lists')")
    part = ("--route", "PUT *", "--case", "foreign-id")
    assert findings(run, tmp_path, *part) == {}
    assert "changed the other person's rows in lists" in run(*part, bug="any-owner").stdout


def test_a_product_that_the_fixture_did_not_start_is_refused(sidecar, run):
    done = run("--init")
    assert done.returncode == 1
    assert "http://127.0.0.1:9, which the fixture did not start" in done.stderr


def test_a_sidecar_that_takes_only_linked_tokens_needs_no_other_fixture(sidecar, run, edit, tmp_path):
    start(edit)
    edit("policies/broker.yaml", "identity:\n", "identity:\n  link: {scheme: Bearer}\n  direct: false\n")
    draft(run)
    assert findings(run, tmp_path, "--route", "GET /api/me", "--route", "POST *") == {}
    held = {cell["case"] for cell in json.loads((tmp_path / "report.json").read_text())["cells"] if cell["ok"]}
    assert held >= {"allowed", "revoked-at-broker", "unknown-at-product", "product-token", "own-request"}


def test_a_view_that_reads_a_form_is_sent_one_by_every_way_in(copy, run, edit, tmp_path):
    copy("flask")
    edit("lists.py", 'request.json["title"], slug', 'request.form["title"], slug')
    draft(run, "lists:app")
    assert findings(run, tmp_path, "lists:app", "--route", "PUT *", "--case", "allowed") == {}
    cells = json.loads((tmp_path / "report.json").read_text())["cells"]
    assert {cell["path"] for cell in cells if cell["ok"]} == {"call_api", "python", "rest"}
