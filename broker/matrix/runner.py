"""Runs the planned cells, and finds what none of them covers."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from broker.core.model import did_you_mean
from broker.matrix.case_run import CaseRun, Failed, NotApplicable
from broker.matrix.features.planner import FeaturePlanner
from broker.matrix.findings import ungoverned
from broker.matrix.harness import Harness
from broker.matrix.names import SIGNING_IN, words_of
from broker.matrix.plan import ALLOWED, PlannedCell, plan
from broker.matrix.probes.invitations import invitation_for
from broker.matrix.probes.leaks import secrets_in_tables
from broker.matrix.probes.planner import ProbePlanner, products_routes
from broker.matrix.probes.probe import run_probe, unrecorded_refusal
from broker.matrix.probes.questions import rights_of_colleagues
from broker.matrix.probes.study import RouteStudy
from broker.matrix.probes.trespass import TrespassJudge
from broker.matrix.redaction import codes_in, redacted, without_secrets
from broker.matrix.results import Cell, Gap, Report, Side, State
from broker.matrix.sentences import describe_actors, describe_facts, findings_of
from broker.matrix.stage import MatrixError
from broker.matrix.waivers import PROBE_CASES, SIDE_EFFECT, UNDECIDED, is_for_a_finding
from broker.matrix.ways import Way

Track = Callable[[Sequence[str]], Iterable[str]]


@dataclass(frozen=True)
class CellFilter:
    """The routes and cases to run. A route is given as `GET /path` or as `/path`, and `*` matches any text."""

    routes: Sequence[str] = ()
    cases: Sequence[str] = ()
    fail_fast: bool = False

    def has_route(self, route: str) -> bool:
        names = (route, route.partition(" ")[2])
        return not self.routes or any(fnmatchcase(name, wanted) for name in names for wanted in self.routes)

    def has_case(self, case: str) -> bool:
        return not self.cases or case in self.cases

    def choose(self, planned: list[PlannedCell], others: list[str]) -> list[PlannedCell]:
        """Returns the chosen cells, with the `allowed` cell of each way in, since they prove nothing without it."""
        routes = {each.route for each in planned}.union(others)
        cases = {each.case for each in planned}.union(PROBE_CASES)
        for wanted in self.routes:
            if not any(CellFilter([wanted]).has_route(route) for route in routes):
                raise MatrixError(f"the matrix has no route {wanted}{did_you_mean(wanted, routes)}")
        for wanted in self.cases:
            if wanted not in cases:
                raise MatrixError(f"the matrix has no case `{wanted}`{did_you_mean(wanted, cases)}")
        chosen = {(each.route, each.way) for each in planned if self.has_route(each.route) and self.has_case(each.case)}
        if self.cases and not chosen and not set(PROBE_CASES).intersection(self.cases):
            raise MatrixError(f"no chosen route has the case `{'` or `'.join(self.cases)}`")
        wanted_cases = {*self.cases, ALLOWED} if self.cases else cases
        return [each for each in planned if (each.route, each.way) in chosen and each.case in wanted_cases]


async def run_matrix(
    harness: Harness, cell_filter: CellFilter, track: Track = iter, command: Sequence[str] = ("broker", "matrix")
) -> Report:
    """`command` starts the command line that runs a finding again."""
    began = time.monotonic()
    run = _MatrixRun(harness, cell_filter)
    report = await run.run(track)
    report.findings = findings_of(report, harness.expectations, harness.stage.policies, command)
    report.seconds = time.monotonic() - began
    return report


class _MatrixRun:
    def __init__(self, harness: Harness, cell_filter: CellFilter) -> None:
        self._harness = harness
        self._filter = cell_filter
        self._features = FeaturePlanner(harness)
        self._planned = plan(harness, self._features)
        self._probes = ProbePlanner(harness)
        self._trespass = TrespassJudge(harness, self._probes.studies)
        self._secrets = harness.actors.secrets()
        self._report = Report(
            app=harness.broker.settings.name,
            policy_digest=_digest(harness.stage.policies),
            started=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            notes=ungoverned(harness.broker),
            waivers={key: why for key, why in harness.expectations.waivers.items() if not why.startswith(UNDECIDED)},
            sides=_sides(harness),
        )

    async def run(self, track: Track) -> Report:
        harness, report = self._harness, self._report
        await harness.reset()
        report.actors = await describe_actors(harness)
        report.facts = describe_facts(harness)
        report.notes += await _unplanted_marks(harness)
        self._secrets |= {each.value for each in await secrets_in_tables(harness)}
        self._secrets |= codes_in([await harness.read(), harness.holdings])
        gaps = _uncovered(harness, self._planned)
        chosen = self._filter.choose(self._planned, [*report.sides, *(gap.route for gap in gaps)])
        for gap in gaps:
            if self._filter.has_route(gap.route):
                self._add_gap(gap)

        # The probes come first, since they find the most in the least time.
        work: dict[str, Callable[[], Awaitable[None]]] = {}
        for study in self._probes.studies:
            if self._filter.has_route(study.route):
                work[f"probes of {study.route}"] = partial(self._run_probes, study)
        by_route = defaultdict(list)
        for each in chosen:
            by_route[each.route].append(each)
        work |= {route: partial(self._run_cells, cells) for route, cells in by_route.items()}
        done = set()
        for name in track(list(work)):
            await work[name]()
            if self._must_stop():
                break
            done.add(name)

        unfinished = {name.removeprefix("probes of ") for name in work.keys() - done}
        report.left_out = [route for route in report.sides if route in unfinished or not self._filter.has_route(route)]
        report.whole = not (report.left_out or self._filter.cases)
        self._add_notes(is_stopped=bool(unfinished))
        if report.whole:
            report.notes += await rights_of_colleagues(self._probes.studies)
        return report

    def _must_stop(self) -> bool:
        return self._filter.fail_fast and any(cell.red for cell in self._report.cells)

    async def _run_cells(self, planned: list[PlannedCell]) -> None:
        standard = {each.case for each in planned if callable(each.script) and not each.redefined}
        for gap in await self._features.gaps(planned[0].route, standard):
            self._add_gap(gap)
        failed: defaultdict[Way, list[Cell]] = defaultdict(list)
        for each in planned:
            cell = _unproven_if_baseline_failed(await run_cell(self._harness, each, self._secrets), failed[each.way])
            if cell.state == "failed":
                failed[each.way].append(cell)
            if cell.red or self._filter.has_case(each.case):
                self._report.cells.append(cell)
            if cell.red and self._filter.fail_fast:
                return

    async def _run_probes(self, study: RouteStudy) -> None:
        waiting = dict(study.entry.refuses)
        unrecorded = []
        async for each in self._probes.plan(study, self._filter.has_case):
            if isinstance(each, Gap):
                self._add_gap(each)
                continue
            unrecorded.append(await unrecorded_refusal(self._harness, each))
            if each.runs_under(study.entry.refuses):
                cell = await run_probe(self._harness, each, self._trespass)
                if cell:
                    waiting.pop(each.name, None)
                    self._add_probed(cell)
                    if cell.red and self._must_stop():
                        return
        # A file with no objects was written by hand, and says in its cases who is refused.
        if any(unrecorded) and self._harness.expectations.objects:
            lines = ", ".join(filter(None, unrecorded))
            sentence = (
                "`refuses` lacks some who are refused today, so no cell would turn red if they were let through. "
                f"If that is what you intend, add {{{lines}}} to it."
            )
            self._add_gap(Gap(study.route, "other-person", "refuses", sentence))
        if not self._filter.cases:
            for name in waiting:
                sentence = (
                    f"`refuses` names the probe `{name}`, which cannot be made now. A failure elsewhere can cause "
                    "that, so mend any first. Otherwise mend its name or its objects."
                )
                self._add_gap(Gap(study.route, "other-person", name, sentence))
            if study.entry.closed and not await study.success(study.own):
                # The caller is in already, so it may be only the outsider who can use an invitation.
                invitation = await invitation_for(study, self._probes.studies)
                if invitation is None or not await study.success(invitation.use):
                    await self._add_untested_handler(study)

    async def _add_untested_handler(self, study: RouteStudy) -> None:
        """A write that fails for its arguments may never have come to its checks. Signing in has none to come to."""
        self._report.untested_handlers.append(study.route)
        answer = await study.answer_to(study.own)
        is_refused = answer is not None and answer.reply.verdict in ("401", "403")
        is_for_signing_in = SIGNING_IN.intersection(words_of(study.route))
        if not (study.is_a_read or is_refused or is_for_signing_in):
            said = " ".join(without_secrets(answer.reply.text, self._secrets).split())[:160] if answer else "no answer"
            sentence = f"Its request gets {said}, so its own checks were not tested. Give it one that succeeds."
            self._add_gap(Gap(study.route, "", "", sentence))

    def _add_probed(self, cell: Cell) -> None:
        reason = self._harness.waivers.reason_for(cell.id) if cell.red else None
        if reason:
            cell = replace(cell, state="waived", reason=reason)
        self._report.cells.append(redacted(cell, self._secrets))

    def _add_gap(self, gap: Gap) -> None:
        if not self._harness.waivers.reason_for(gap.id):
            self._report.gaps.append(gap)

    def _add_notes(self, *, is_stopped: bool) -> None:
        harness, report = self._harness, self._report
        if self._filter.routes or self._filter.cases:
            report.notes.append(
                f"This is a part of the matrix: {', '.join([*self._filter.routes, *self._filter.cases])}."
            )
        if self._filter.cases:
            others = {each.case for each in self._planned}.union(PROBE_CASES).difference(self._filter.cases)
            report.notes.append(f"It leaves out these cases: {', '.join(sorted(others))}.")
        unprobed = [
            route for route in products_routes(harness) if route not in report.sides and self._filter.has_route(route)
        ]
        report.untested_handlers += [route for route in unprobed if route not in report.waivers]
        if harness.actors.linked_credentials and harness.broker.settings.identity.direct:
            report.notes.append("The actors are linked. MCP also takes the product's own tokens, which is not tried.")
        for actor in self._trespass.operators:
            report.notes.append(
                f"The {actor} can read most of the outsider's objects, and so is taken for an operator. "
                "What they are shown of the outsider's is not counted as a leak."
            )
        if is_stopped:
            report.notes.append("The run stopped at its first red cell.")
        for route, entry in harness.expectations.routes.items():
            if "handler" in entry.skip and self._filter.has_route(route):
                report.notes.append(f"The handler of {route} was not probed: {entry.skip['handler']}")
        for name, kind in harness.expectations.objects.items():
            reason = kind.shared or kind.readable
            if reason and not reason.startswith(UNDECIDED):
                report.notes.append(f"A stranger may {'use' if kind.shared else 'read'} any {name}: {reason}")
        if report.whole:
            for key in filter(is_for_a_finding, report.waivers):
                if key not in harness.waivers.used and f" {SIDE_EFFECT} " not in key:
                    report.notes.append(f"The waiver `{key}` matches no finding. It would hide one that came back.")


def _unproven_if_baseline_failed(cell: Cell, failed: list[Cell]) -> Cell:
    """Marks a cell as unproven if the same call fails even without the cell's change."""
    for earlier in failed:
        repeats = cell.case == "forged-headers" and cell.reason == earlier.reason
        if repeats or (cell.ok and earlier.case == ALLOWED):
            return replace(cell, state="unproven", reason=f"the {earlier.case} case fails, so this proves nothing")
    return cell


async def run_cell(harness: Harness, planned: PlannedCell, secrets: Iterable[str] = ()) -> Cell:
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
    secrets = harness.actors.secrets().union(secrets)
    if "Broker-Dispatch" in run.forged:
        secrets.add(run.forged["Broker-Dispatch"])
    return redacted(replace(cell, steps=run.steps), secrets)


async def _unplanted_marks(harness: Harness) -> list[str]:
    held = str(await harness.read()).replace("\\'", "'")
    marks = dict.fromkeys(mark for texts in harness.expectations.marks.values() for mark in texts)
    advice = "so its absence from replies may prove nothing"
    return [f"No observer holds the mark `{mark}`, {advice}." for mark in marks if mark not in held]


def _uncovered(harness: Harness, planned: list[PlannedCell]) -> list[Gap]:
    """Returns the routes and tools that have neither a cell nor a waiver, and what the draft left undecided."""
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
    gaps = []
    for name in names:
        entry = harness.expectations.routes.get(name)
        sentence = "No cell covers this. Give it an entry in matrix.yaml, or a waiver."
        if entry and entry.untested:
            sentence = f"No request is known to succeed: {entry.untested} Give the route one, and remove `untested`."
        if name not in covered and name not in waivers:
            gaps.append(Gap(name, "", "", sentence))
    # A file that was written by hand, with no objects, lists only the closed routes that its author chose.
    for route in products_routes(harness) if harness.expectations.objects else ():
        is_known = route in harness.expectations.routes or route in waivers or route in names
        if not is_known and not rulebook.family_of(route):
            sentence = "It has no entry in matrix.yaml, so its handler is not probed. Give it one with `closed`."
            gaps.append(Gap(route, "", "", sentence))
    for name, kind in harness.expectations.objects.items():
        if (kind.readable or "").startswith(UNDECIDED):
            sentence = (
                f"The outsider can list and read the caller's {name}, so no leak of one is looked for. If that is "
                "meant, give the reason as its `readable`. If it is not, remove `readable`."
            )
            gaps.append(Gap(kind.find or kind.create or name, "other-person", f"reads any {name}", sentence))
    return gaps


def _sides(harness: Harness) -> dict[str, Side]:
    builtin = harness.broker.services.builtin
    sides: dict[str, Side] = {}
    for route, entry in harness.expectations.routes.items():
        sides[route] = "closed" if entry.closed else "open"
        if builtin.serves(route.partition(" ")[2]):
            sides[route] = "broker"
    return sides


def _digest(policies: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(path for path in policies.rglob("*") if path.suffix in (".yaml", ".yml", ".py")):
        whole.update(f"{path.relative_to(policies).as_posix()}\0".encode() + path.read_bytes() + b"\0")
    return whole.hexdigest()[:16]
