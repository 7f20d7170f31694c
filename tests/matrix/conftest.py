import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from broker.cli import main

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "reviewing.md").read_text()


@dataclass
class Ran:
    status: int
    output: str
    report: dict | None = None

    def cells(self, state):
        return {(cell["route"], cell["case"]) for cell in self.report["cells"] if cell["state"] == state}

    def reasons(self, case):
        return {cell["reason"] for cell in self.report["cells"] if cell["case"] == case}


def drafted(app, name, folder):
    """Copies an app's folder, and drafts its matrix.yaml there."""
    shutil.copytree(app, folder, dirs_exist_ok=True)
    command = [sys.executable, "-m", "broker", "matrix", name, "--init"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `broker` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["broker", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        for app in ("notes", "tenants", "shelves", "sites", "desks", "studios", "labs"):
            sys.modules.pop(app, None)
        code, output = ended.value.code, "".join(capsys.readouterr())
        return Ran(1, output + code) if isinstance(code, str) else Ran(code or 0, output)

    return run


@pytest.fixture
def matrix(cli, tmp_path):
    def run(*arguments):
        file = tmp_path / "report.json"
        file.unlink(missing_ok=True)
        ran = cli("matrix", *arguments, "--json", file)
        ran.report = json.loads(file.read_text()) if file.exists() else None
        return ran

    return run


@pytest.fixture
def edit(tmp_path):
    """Replaces text in a file, or with no `old` adds to its end."""

    def replace(name, old, new):
        file = tmp_path / name
        text = file.read_text() if file.exists() else ""
        assert old in text
        file.write_text(text.replace(old, new) if old else text + new)

    return replace


@pytest.fixture
def bare_notes(tmp_path):
    shutil.copytree(Path(__file__).parent / "notes_app", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def guided(bare_notes, tmp_path):
    """The notes app, with the fixture and the expectations that the guide of release 0.1.0 had its readers write."""
    shutil.copytree(Path(__file__).parent / "released_notes", tmp_path / "policies", dirs_exist_ok=True)


@pytest.fixture
def mended(guided, edit):
    """The same, with its object check put in."""
    edit(
        "notes.py",
        "delete().where(notes.c.id == note_id",
        "delete().where(notes.c.id == note_id, notes.c.owner == user(request)",
    )


@pytest.fixture
def reference(tmp_path):
    """A copy of the reference product's policies."""
    return shutil.copytree(ROOT / "policies", tmp_path / "policies")
