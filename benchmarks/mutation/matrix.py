"""All that the mutation run knows of `broker matrix`: its commands, and the JSON that it writes."""

import json
import re
import subprocess
import threading
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from benchmarks.mutation.mutants import Mutant, MutationError
from benchmarks.mutation.mutated import NOT_APPLIED
from benchmarks.mutation.products import Product

Verdict = Literal["red", "uncovered", "missed", "error", "excluded"]

_TIMEOUT = 1800


@dataclass(frozen=True)
class MatrixRun:
    ok: bool
    cells: int
    reds: dict[str, str]
    """The reason of each red cell, by the cell's id and its way in."""
    uncovered: list[str]
    routes: list[str]
    """The routes that have a cell."""
    seconds: float = 0

    @classmethod
    def of(cls, report: dict[str, Any], seconds: float = 0) -> Self:
        # A cell is only unproven because another has failed, so the failed ones come first.
        cells = sorted(report["cells"], key=lambda cell: cell["state"] != "failed")
        reds = {_name(cell): cell["reason"] for cell in cells if cell["state"] in ("failed", "unproven")}
        routes = sorted({cell["route"] for cell in cells})
        return cls(report["ok"], len(cells), reds, report["uncovered"], routes, seconds)


def _name(cell: dict[str, Any]) -> str:
    way = " ".join(dict.fromkeys(filter(None, [cell["path"], cell["tool"]])))
    return f"{cell['id']}, by {way}"


def draft(product: Product, policies: Path) -> None:
    """Copies the product's rules and fixture to `policies`, and has the unchanged product's matrix drafted there."""
    product.copy_policies(policies)
    done = _matrix(product, policies, None, "--init")
    if done.returncode != 0:
        raise MutationError(f"the draft of {product.name} failed:\n{done.stderr[-2000:]}")


def run(product: Product, policies: Path, report: Path, mutant: Mutant | None, *options: str) -> MatrixRun:
    report.unlink(missing_ok=True)
    began = time.monotonic()
    done = _matrix(product, policies, mutant, "--json", str(report), *options)
    if done.returncode == NOT_APPLIED or not report.exists() or not report.stat().st_size:
        raise MutationError(f"the matrix of {product.name} gave no result:\n{done.stderr[-2000:]}")
    return MatrixRun.of(json.loads(report.read_text()), time.monotonic() - began)


def _matrix(product: Product, policies: Path, mutant: Mutant | None, *options: str) -> subprocess.CompletedProcess[str]:
    command = ["-m", "broker"]
    if mutant:
        command = ["-m", "benchmarks.mutation.mutated", mutant.model_dump_json()]
    command += ["matrix", product.listing.app, "--policies", str(policies), *options]
    try:
        return product.run(*command, timeout=_TIMEOUT, PRODUCT_POLICIES=str(policies))
    except subprocess.TimeoutExpired:
        raise MutationError(f"the matrix of {product.name} did not end within {_TIMEOUT} seconds") from None


class Trials:
    """Runs the drafted matrix of one product, and no more of it than a mutant's verdict needs."""

    def __init__(self, product: Product, policies: Path, output: Path) -> None:
        self._run = partial(run, product, policies)
        self._output = output
        self._alone: dict[str, MatrixRun] = {}
        self._lock = threading.Lock()
        self.unchanged = self._run(output / "unchanged.json", None)

    def judge(self, mutant: Mutant) -> tuple[Verdict, list[str]]:
        report = self._output / "mutants" / f"{mutant.name}.json"
        found = self._reds_on_its_route(mutant, report)
        if found:
            return "red", found
        # A run that stopped at a cell which is red anyway would say nothing of the mutant.
        options = [] if self.unchanged.reds else ["--fail-fast"]
        return classify(mutant, self.unchanged, self._run(report, mutant, *options))

    def _reds_on_its_route(self, mutant: Mutant, report: Path) -> list[str]:
        """A cell counts only if it holds without the mutant, both in the whole run and in a run of this one route."""
        if mutant.route not in self.unchanged.routes:
            return []
        mutated = self._run(report, mutant, "--route", mutant.route)
        if mutated.reds.keys() <= self.unchanged.reds.keys():
            return []
        with self._lock:
            if mutant.route not in self._alone:
                self._alone[mutant.route] = self._run(self._output / "route.json", None, "--route", mutant.route)
        red_anyway = replace(self.unchanged, reds=self.unchanged.reds | self._alone[mutant.route].reds)
        verdict, evidence = classify(mutant, red_anyway, mutated)
        return evidence if verdict == "red" else []


def classify(mutant: Mutant, unchanged: MatrixRun, mutated: MatrixRun) -> tuple[Verdict, list[str]]:
    """Returns the verdict, with the red cells or uncovered entries on which it rests."""
    new = [name for name in mutated.reds if name not in unchanged.reds]
    if new:
        new.sort(key=lambda name: not name.startswith(f"{mutant.route} "))
        return "red", [f"{name}: {mutated.reds[name]}" for name in new]
    named = [entry for entry in mutated.uncovered if _names(entry, mutant)]
    if named:
        return "uncovered", named
    return "missed", []


def _names(entry: str, mutant: Mutant) -> bool:
    """An entry that names only some other input of the mutant's route does not warn of the mutant."""
    if entry == mutant.route:
        return True
    if not entry.startswith((f"{mutant.route} ", f"{mutant.route}:")):
        return False
    inputs = [mutant.input] if mutant.input else re.findall(r"\{(\w+)", mutant.route)
    words = re.findall(r"\w+", entry.removeprefix(mutant.route))
    return any(name in words for name in inputs)
