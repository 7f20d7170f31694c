"""Runs the planned cells, and finds what none of them covers."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from broker.core.model import did_you_mean
from broker.matrix.case_run import CaseRun, Failed, NotApplicable
from broker.matrix.findings import ungoverned
from broker.matrix.harness import Harness
from broker.matrix.plan import ALLOWED, PlannedCell, plan
from broker.matrix.redaction import redacted
from broker.matrix.results import Cell, Report, State
from broker.matrix.stage import MatrixError
from broker.matrix.ways import Way

Track = Callable[[Sequence[PlannedCell]], Iterable[PlannedCell]]


@dataclass(frozen=True)
class CellFilter:
    """The routes and cases to run. A route is given as `GET /path` or as `/path`, and `*` matches any text."""

    routes: Sequence[str] = ()
    cases: Sequence[str] = ()

    def has_route(self, route: str) -> bool:
        names = (route, route.partition(" ")[2])
        return not self.routes or any(fnmatchcase(name, wanted) for name in names for wanted in self.routes)

    def has_case(self, case: str) -> bool:
        return not self.cases or case in self.cases

    def choose(self, planned: list[PlannedCell], uncovered: list[str]) -> list[PlannedCell]:
        """Returns the chosen cells, with the `allowed` cell of each way in, since they prove nothing without it."""
        routes = {each.route for each in planned}.union(uncovered)
        cases = {each.case for each in planned}
        for wanted in self.routes:
            if not any(CellFilter([wanted]).has_route(route) for route in routes):
                raise MatrixError(f"the matrix has no route {wanted}{did_you_mean(wanted, routes)}")
        for wanted in self.cases:
            if wanted not in cases:
                raise MatrixError(f"the matrix has no case `{wanted}`{did_you_mean(wanted, cases)}")
        chosen = {(each.route, each.way) for each in planned if self.has_route(each.route) and self.has_case(each.case)}
        if self.cases and not chosen:
            raise MatrixError(f"no chosen route has the case `{'` or `'.join(self.cases)}`")
        wanted_cases = {*self.cases, ALLOWED} if self.cases else cases
        return [each for each in planned if (each.route, each.way) in chosen and each.case in wanted_cases]


async def run_matrix(harness: Harness, cell_filter: CellFilter, track: Track = iter) -> Report:
    began = time.monotonic()
    planned = plan(harness)
    broker = harness.broker
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    report = Report(
        app=broker.settings.name, policy_digest=_digest(harness.stage.policies), started=now, notes=ungoverned(broker)
    )
    report.notes += await _unplanted_marks(harness)
    uncovered = _uncovered(harness, planned)
    report.uncovered = [name for name in uncovered if cell_filter.has_route(name)]
    report.waivers = harness.expectations.waivers
    if cell_filter.routes or cell_filter.cases:
        report.whole = False
        chosen = ", ".join([*cell_filter.routes, *cell_filter.cases])
        report.notes.append(f"This is a part of the matrix: {chosen}.")
    failed: defaultdict[tuple[str, Way], list[Cell]] = defaultdict(list)
    for each in track(cell_filter.choose(planned, uncovered)):
        cell = _unproven_if_baseline_failed(await run_cell(harness, each), failed[each.route, each.way])
        if cell.state == "failed":
            failed[each.route, each.way].append(cell)
        if cell.red or cell_filter.has_case(each.case):
            report.cells.append(cell)
    report.seconds = time.monotonic() - began
    return report


def _unproven_if_baseline_failed(cell: Cell, failed: list[Cell]) -> Cell:
    """Marks a cell as unproven if the same call fails even without the cell's change."""
    for earlier in failed:
        repeats = cell.case == "forged-headers" and cell.reason == earlier.reason
        if repeats or (cell.ok and earlier.case == ALLOWED):
            return replace(cell, state="unproven", reason=f"the {earlier.case} case fails, so this proves nothing")
    return cell


async def run_cell(harness: Harness, planned: PlannedCell) -> Cell:
    run = CaseRun(harness, planned.route, planned.way)
    state: State = "held"
    reason = ""
    try:
        if isinstance(planned.script, str):
            raise NotApplicable(planned.script)
        await planned.script(run)
    except Failed as failure:
        state, reason = "failed", str(failure)
    except NotApplicable as skip_reason:
        state, reason = "not_applicable", str(skip_reason)
    cell = Cell(
        route=planned.route, path=planned.way.path, tool=planned.way.tool, case=planned.case, state=state, reason=reason
    )
    if state == "not_applicable":
        return cell
    secrets = harness.actors.secrets()
    if "Broker-Dispatch" in run.forged:
        secrets.add(run.forged["Broker-Dispatch"])
    return redacted(replace(cell, steps=run.steps), secrets)


async def _unplanted_marks(harness: Harness) -> list[str]:
    held = str(await harness.read()).replace("\\'", "'")
    marks = dict.fromkeys(mark for texts in harness.expectations.marks.values() for mark in texts)
    advice = "so its absence from replies may prove nothing"
    return [f"No observer holds the mark `{mark}`, {advice}." for mark in marks if mark not in held]


def _uncovered(harness: Harness, planned: list[PlannedCell]) -> list[str]:
    """Returns the delegable routes and the tools that have neither a cell nor a waiver."""
    rulebook = harness.broker.services.rulebook()
    waivers = harness.expectations.waivers
    # `read_api` refuses every write, so that case does not count as covering the route.
    runs = [each for each in planned if callable(each.script) and each.case != "write-as-read"]
    covered = {name for each in runs for name in (each.route, each.way.tool)}
    delegable = [rule.route for rule in rulebook.every() if not rule.spec.non_delegable]
    # A rule for all of an upstream's tools is covered by any one of them.
    covered |= {name.rpartition("/")[0] + "/*" for name in covered if name}
    tools = harness.broker.services.tools.catalogue.tools.values()
    named = [tool.name for tool in tools if not (tool.rule and tool.rule.route in waivers)]
    names = dict.fromkeys([*delegable, *sorted(harness.stage.discovered), *named])
    return [name for name in names if name not in covered and name not in waivers]


def _digest(policies: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(path for path in policies.rglob("*") if path.suffix in (".yaml", ".yml", ".py")):
        whole.update(f"{path.relative_to(policies).as_posix()}\0".encode() + path.read_bytes() + b"\0")
    return whole.hexdigest()[:16]
