"""The matrix runs only on databases that the fixture made."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import NullPool, create_engine, inspect

FIXTURE, GIVEN = "policies/matrix/fixture.py", "stage.database()"


def psycopg(url):
    return url.replace("postgresql:", "postgresql+psycopg:")


def test_an_app_that_opens_its_real_database_is_stopped_before_it_touches_it(mended, matrix, edit, tmp_path):
    with closing(sqlite3.connect(tmp_path / "notes.db")) as real:
        real.execute("CREATE TABLE precious (id)")
    before = (tmp_path / "notes.db").read_bytes()
    edit(FIXTURE, "DATABASE_URL", "DATABASE_URI")

    ran = matrix("notes:app")

    assert ran.status == 1
    assert "notes.db, which the fixture did not make" in ran.output
    assert (tmp_path / "notes.db").read_bytes() == before


def test_a_handler_that_swallows_the_refusal_still_stops_the_run(mended, matrix, edit, tmp_path):
    log = """import contextlib, sqlite3
def user(request):
    with contextlib.suppress(Exception):
        sqlite3.connect("log.db")"""
    edit("notes.py", "def user(request):", log)
    assert "log.db, which the fixture did not make" in matrix("notes:app").output
    assert not (tmp_path / "log.db").exists()


@pytest.mark.parametrize("made", ["", 'stage.database("spare") and '])
def test_an_app_whose_state_is_not_observed_is_sent_no_cell(mended, matrix, edit, made):
    edit(FIXTURE, GIVEN, made + 'f"sqlite:///{stage.folder}/unseen.db"')
    ran = matrix("notes:app", "--route", "GET /v1/notes", "--case", "allowed")
    assert (ran.status, ran.report) == (1, None)
    assert "observes nothing" in ran.output


def test_the_brokers_own_database_is_not_the_one_that_the_app_names(mended, matrix, tmp_path):
    assert matrix("notes:app", "--route", "POST /v1/notes", "--case", "allowed").status == 0
    assert not list(tmp_path.glob("*.db*"))


def test_a_server_database_that_the_fixture_did_not_make_is_refused(mended, matrix, edit, postgres):
    edit(FIXTURE, GIVEN, repr(psycopg(postgres)))
    assert "on postgresql, which the fixture did not make" in matrix("notes:app").output
    assert inspect(create_engine(psycopg(postgres), poolclass=NullPool)).get_table_names() == []


@pytest.mark.usefixtures("guided")
def test_a_postgresql_database_is_made_observed_and_put_back(matrix, edit, postgres):
    edit(FIXTURE, GIVEN, f"stage.database(server={psycopg(postgres)!r})")
    ran = matrix("notes:app", "--route", "DELETE /v1/notes/*", "--case", "foreign-object", "--case", "revoked")
    assert ran.reasons("foreign-object") == {"answered ok, where 404 was expected; it changed notes"}
    assert ran.cells("held") == {("DELETE /v1/notes/{note_id}", "revoked")}


def test_a_temporary_database_of_the_apps_own_is_let_through(mended, matrix, edit):
    scratch = """import sqlite3, tempfile
sqlite3.connect(tempfile.mkdtemp() + "/scratch.db").close()
def user(request):"""
    edit("notes.py", "def user(request):", scratch)
    assert matrix("notes:app", "--route", "POST /v1/notes", "--case", "allowed").status == 0
