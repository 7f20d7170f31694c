import os
import subprocess
from pathlib import Path

import pytest

from interop.node import installed
from tests.cli.running import running_demo

HERE = Path(__file__).parent
NODE = HERE.parents[1] / ".cache" / "node"


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Built from nothing, with a throwaway home. The Inspector and the conformance suite need a recent Node."""
    if not NODE.exists():
        subprocess.run(
            ["micromamba", "create", "--quiet", "--yes", "-p", NODE, "-c", "conda-forge", "nodejs=24"], check=True
        )
    path = os.pathsep.join(map(str, [installed(HERE), NODE / "bin", os.defpath]))
    return {"PATH": path, "HOME": str(tmp_path_factory.mktemp("home")), "NO_COLOR": "1"}


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo") / "data") as info:
        yield info
