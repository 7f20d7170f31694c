"""Installed outside the checkout, with no extras, the package runs its demo."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import broker, running_demo

ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")


def uv(*arguments):
    subprocess.run([UV, "--quiet", *arguments], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_does_the_job(tmp_path, source):
    package = f"tool-broker @ git+{ROOT.as_uri()}"
    if source == "wheel":
        # By way of the source distribution, so that both are tried.
        uv("build", ROOT, "--out-dir", tmp_path / "dist")
        [package] = (tmp_path / "dist").glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env/bin/python", package)
    command = [tmp_path / "env/bin/broker"]
    with running_demo(tmp_path / ".demo", command):
        created = broker("call", "create_issue", '{"org": "acme", "title": "Installed"}', command=command, cwd=tmp_path)
        assert created.returncode == 0, created.stderr
        assert "Installed" in broker("call", "list_issues", '{"org": "acme"}', command=command, cwd=tmp_path).stdout
    assert not list((tmp_path / "env").glob("lib/*/site-packages/alembic/broker"))
