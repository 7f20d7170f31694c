"""A product under test: its folder, and the Python environment in which it runs."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.mutation.mutants import Mutant, MutantsFile, MutationError

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def product_names() -> list[str]:
    return sorted(path.parent.name for path in HERE.glob("*/mutants.yaml"))


@dataclass(frozen=True)
class Product:
    folder: Path
    python: Path
    listing: MutantsFile

    @property
    def name(self) -> str:
        return self.folder.name

    def choose(self, names: list[str]) -> list[Mutant]:
        """Returns the named mutants, or all of them if there are no names."""
        return [mutant for mutant in self.listing.mutants if not names or mutant.name in names]

    def run(self, *arguments: str, timeout: float) -> subprocess.CompletedProcess[str]:
        """Runs the product's Python in a throwaway folder, which is also where the product keeps its data."""
        with TemporaryDirectory(prefix="mutation-") as data:
            return subprocess.run(
                [self.python, *arguments],
                cwd=data,
                env=self._variables | {"PRODUCT_DATA": data},
                capture_output=True,
                text=True,
                timeout=timeout,
            )

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        """Starts the product's Python, with pipes to it."""
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [self.python, "-P", *arguments], env=self._variables, stdin=pipe, stdout=pipe, text=True
        )

    @property
    def _variables(self) -> dict[str, str]:
        return {**os.environ, "PYTHONPATH": os.pathsep.join([str(self.folder), str(ROOT)])}

    def copy_policies(self, target: Path) -> None:
        """The reference product has no rules here: it uses its real ones, without their hand-written cases."""
        if not (self.folder / "policies/routes.yaml").exists():
            shutil.copytree(ROOT / "policies", target, ignore=shutil.ignore_patterns("matrix*"))
        shutil.copytree(self.folder / "policies", target, dirs_exist_ok=True)


def open_product(folder: Path, environments: Path) -> Product:
    """A product with a requirements.txt gets an environment of its own, which is made at its first use."""
    python = Path(sys.executable)
    if (folder / "requirements.txt").exists():
        python = _environment(folder / "requirements.txt", environments.absolute() / folder.name)
    return Product(folder, python, MutantsFile.read(folder))


def _environment(requirements: Path, home: Path) -> Path:
    python = home / "bin/python"
    stamp = home / "installed.txt"
    wanted = requirements.read_text() + (ROOT / "pyproject.toml").read_text()
    if stamp.exists() and stamp.read_text() == wanted:
        return python
    print(f"Installing {requirements} into {home}", file=sys.stderr)
    uv = [sys.executable, "-m", "uv", "--quiet"]
    try:
        if not python.exists():
            subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
        packages = ["--requirements", requirements, "--editable", f"{ROOT}[wsgi]"]
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True)
    except subprocess.CalledProcessError:
        raise MutationError(f"uv could not install {requirements}; its message is above") from None
    stamp.write_text(wanted)
    return python
