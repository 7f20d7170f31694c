"""All that the mutation run knows of `broker matrix`: its commands, and the JSON that it writes."""

import glob
import json
import re
import shutil
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any, Literal, Self

from ruamel.yaml import YAML

from benchmarks.mutation.mutants import Mutant, MutationError
from benchmarks.mutation.mutated import NOT_APPLIED, Job
from benchmarks.mutation.products import Product
from broker.matrix.waivers import PROBE_CASES

Verdict = Literal["red", "uncovered", "missed", "error", "excluded"]


@dataclass(frozen=True)
class MatrixRun:
    ok: bool
    cells: int
    reds: dict[str, str]
    """The reason of each red cell, by the cell's id and its way in."""
    uncovered: list[str]
    routes: list[str]
    """The routes that have a cell."""
    red_cases: list[str]
    unproven: list[str]
    """The red cells that only follow from another's failure."""
    seconds: float = 0

    @classmethod
    def of(cls, report: dict[str, Any], seconds: float = 0) -> Self:
        # A cell is only unproven because another has failed, so the failed ones come first.
        cells = sorted(report["cells"], key=lambda cell: cell["state"] != "failed")
        reds = {_name(cell): cell["reason"] for cell in cells if cell["state"] in ("failed", "unproven")}
        routes = sorted({cell["route"] for cell in cells})
        red_cases = sorted({cell["case"] for cell in cells if _name(cell) in reds})
        unproven = [_name(cell) for cell in cells if cell["state"] == "unproven"]
        return cls(report["ok"], len(cells), reds, report["uncovered"], routes, red_cases, unproven, seconds)


def _name(cell: dict[str, Any]) -> str:
    way = " ".join(dict.fromkeys(filter(None, [cell["path"], cell["tool"]])))
    return f"{cell['id']}, by {way}"


class Trials:
    """Drafts one product's matrix in `output`, and runs no more of it than each mutant's verdict needs."""

    def __init__(self, product: Product, output: Path, stack: ExitStack) -> None:
        self._product = product
        self._output = output
        self._policies = output / "policies"
        self._stack = stack
        self._local = threading.local()
        self._alone: dict[tuple[str, ...], MatrixRun] = {}
        self._lock = threading.Lock()
        self._draft()
        self.unchanged = self._run(output / "unchanged.json", None)
        self._waive_what_is_red_anyway()

    def judge(self, mutant: Mutant) -> tuple[Verdict, list[str]]:
        report = self._output / "mutants" / f"{mutant.name}.json"
        found = self._reds_on_its_route(mutant, report)
        if found:
            return "red", found
        return classify(mutant, self.unchanged, self._run_until_a_new_red(report, mutant))

    def _reds_on_its_route(self, mutant: Mutant, report: Path) -> list[str]:
        """A cell counts only if it holds without the mutant, both in the whole run and in a run of this one route."""
        if mutant.route not in self.unchanged.routes:
            return []
        option = ("--route", glob.escape(mutant.route))
        mutated = self._run_until_a_new_red(report, mutant, *option)
        if mutated.reds.keys() <= self.unchanged.reds.keys():
            return []
        cases = [word for case in mutated.red_cases for word in ("--case", case)]
        part = (*option, *cases)
        with self._lock:
            if part not in self._alone:
                self._alone[part] = self._run(self._output / "route.json", None, *part)
        red_anyway = replace(self.unchanged, reds=self.unchanged.reds | self._alone[part].reds)
        verdict, evidence = classify(mutant, red_anyway, mutated)
        return evidence if verdict == "red" else []

    def _run_until_a_new_red(self, report: Path, mutant: Mutant, *options: str) -> MatrixRun:
        """Only a probe can be waived, so a run may still stop at a cell that is red anyway. It is then run in full."""
        mutated = self._run(report, mutant, *options, "--fail-fast")
        if mutated.reds and mutated.reds.keys() <= self.unchanged.reds.keys():
            return self._run(report, mutant, *options)
        return mutated

    def _draft(self) -> None:
        shutil.rmtree(self._policies, ignore_errors=True)
        self._product.copy_policies(self._policies)
        status, said = self._matrix(None, "--init")
        if status != 0:
            raise MutationError(f"the draft of {self._product.name} failed:\n{said}")

    def _waive_what_is_red_anyway(self) -> None:
        ids = {id_of(name) for name in self.unchanged.reds if set(PROBE_CASES).intersection(name.split())}
        written = YAML(typ="safe").load(self._policies / "matrix.yaml")
        waivers = dict.fromkeys(ids - set(written["waivers"] or ()), "It is red in the unchanged product.")
        # The YAML library would break a long key over two lines, which it then cannot read. JSON is YAML too.
        (self._policies / "matrix/unchanged.yaml").write_text(json.dumps({"waivers": waivers}))

    def _run(self, report: Path, mutant: Mutant | None, *options: str) -> MatrixRun:
        report.unlink(missing_ok=True)
        began = time.monotonic()
        status, said = self._matrix(mutant, "--json", str(report), *options)
        if status == NOT_APPLIED or not report.exists() or not report.stat().st_size:
            raise MutationError(f"the matrix of {self._product.name} gave no result, and status {status}:\n{said}")
        return MatrixRun.of(json.loads(report.read_text()), time.monotonic() - began)

    def _matrix(self, mutant: Mutant | None, *options: str) -> tuple[int, str]:
        """Returns the exit status, and the end of the output."""
        if not hasattr(self._local, "server"):
            self._local.server = self._stack.enter_context(self._product.start("-m", "benchmarks.mutation.mutated"))
        server = self._local.server
        with TemporaryDirectory(prefix="mutation-") as data, NamedTemporaryFile("r") as log:
            job = Job(
                arguments=["matrix", self._product.listing.app, "--policies", str(self._policies), *options],
                mutant=mutant,
                variables={"PRODUCT_DATA": data, "PRODUCT_POLICIES": str(self._policies)},
                folder=Path(data),
                log=Path(log.name),
            )
            print(job.model_dump_json(), file=server.stdin, flush=True)
            status = server.stdout.readline()
            if not status:
                raise MutationError(f"the Python of {self._product.name} has ended; its message is above")
            return int(status), log.read()[-2000:]


def id_of(name: str) -> str:
    """Returns a cell's id, which is its name without the way in."""
    return name.rpartition(", by ")[0]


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
