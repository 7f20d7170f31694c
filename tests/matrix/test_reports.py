"""The files that a reviewer keeps."""

import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.slow

DELETE = "DELETE /v1/notes/{note_id}"
MARKUP = "</script><img src=x onerror=document.title='run'>"


@pytest.fixture
def red(guided, matrix, edit):
    """A red run whose replies hold markup and a control character, and the token that they were asked with."""
    # The token is too short for the gate to remove, so the report has to.
    edit("policies/matrix/fixture.py", "secrets.token_urlsafe()", '"sesame" + secrets.token_hex(4)')
    edit("notes.py", ", status_code=204", ", response_class=PlainTextResponse")
    edit("notes.py", "from pydantic", "from fastapi.responses import PlainTextResponse\nfrom pydantic")
    reply = f"""    return {MARKUP + chr(27)!r} + request.headers["authorization"] + '{{"password": "hunter2"}}'\n"""
    edit("notes.py", "note_id).returning(notes))\n", "note_id).returning(notes))\n" + reply)
    parts = ("--route", DELETE, "--case", "allowed", "--case", "foreign-object")
    return matrix("notes:app", *parts, "--html", "out/report.html", "--junit", "out/report.xml")


def test_all_reports_are_written_on_a_red_run_and_hold_no_credential(red, tmp_path):
    texts = [red.output, *(path.read_text() for path in tmp_path.rglob("report.*"))]
    assert (red.status, len(texts)) == (1, 4)
    assert all("Bearer [hidden]" in text and "sesame" not in text and "hunter2" not in text for text in texts)
    assert "\x1b" not in red.output

    cell = next(cell for cell in red.report["cells"] if not cell["ok"])
    told = [cell[key] for key in ("route", "path", "case", "expected", "observed")]
    assert told == [DELETE, "call_api", "foreign-object", "404; no change", "ok; changed notes"]

    suite = ElementTree.parse(tmp_path / "out/report.xml").find("testsuite")
    assert {key: suite.get(key) for key in ("tests", "failures", "skipped")} == {
        "tests": "8",
        "failures": "3",
        "skipped": "2",
    }


def test_a_run_that_stops_leaves_no_earlier_report_standing(cli, tmp_path):
    (tmp_path / "report.json").write_text('{"ok": true}')
    assert cli("matrix", "--policies", "nowhere", "--json", "report.json").status == 1
    assert not (tmp_path / "report.json").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_filters_its_grid_and_shows_a_cells_evidence_as_text(red, tmp_path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "out/report.html").as_uri())
        assert page.locator("h1").inner_text() == "Part of the path matrix of notes:app"
        assert page.locator("#grid td button").count() == 2

        page.get_by_label("Only red").check()
        page.locator("#grid td button").click()

        evidence = page.locator("dialog").inner_text()
        assert all(text in evidence for text in ('"/v1/notes/2"', MARKUP, "Change in notes", "outsider-secret"))
        assert (page.title(), len(fetched)) == ("Fail: path matrix of notes:app", 1)
