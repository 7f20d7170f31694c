"""A new database and its vault key are not committed by accident."""

import subprocess
import time

import pytest

from broker.store.database import Database
from broker.store.vault import Vault


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout


async def make(path):
    database = Database(f"sqlite:///{path}")
    await database.open()
    vault = Vault(database, time.time)
    vault.keys = list
    vault.ensure_key()
    await database.close()


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    folder = tmp_path / "app"
    folder.mkdir()
    (folder / "main.py").touch()
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("path", ["broker.db", "data/my [1].db"])
@pytest.mark.parametrize("ignored", [None, "*.log", "*.db\n"])
async def test_a_repository_that_is_made_later_takes_in_neither(app, path, ignored):
    if ignored:
        (app / ".gitignore").write_text(ignored)
    await make(path)
    git("init")
    git("add", ".")
    assert (app / f"{path}-key").exists()
    assert [name for name in git("ls-files").splitlines() if not name.endswith(".gitignore")] == ["main.py"]
    assert not ignored or (app / ".gitignore").read_text().splitlines()[0] == ignored.strip()


async def test_nothing_is_added_where_git_ignores_both_already(app):
    git("init")
    (app / ".gitignore").write_text("broker.*\n")
    await make("broker.db")
    assert (app / ".gitignore").read_text() == "broker.*\n"


async def test_a_folder_outside_the_project_gets_no_such_file(tmp_path):
    await make(tmp_path / "var" / "broker.db")
    assert not list(tmp_path.rglob(".gitignore"))
