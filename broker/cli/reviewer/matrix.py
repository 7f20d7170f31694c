"""`broker matrix` runs the path matrix and writes its reports."""

import asyncio
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, TextIO

import typer
from rich.console import Console
from rich.progress import Progress

from broker.cli import Failure
from broker.cli.loading import Policies, inspected, is_sidecar, load, reference_policies, refuse_another_apps_policies
from broker.cli.reporting import (
    BaselineOption,
    FindingFiles,
    SarifOption,
    WriteBaselineOption,
    empty_report,
    refuse_one_file_twice,
    write_report,
)
from broker.matrix import MatrixError, files, terminal
from broker.matrix.app_log import app_output_to
from broker.matrix.drafting.draft import draft_expectations, draft_fixture
from broker.matrix.faults import plant_faults
from broker.matrix.finding_details import with_details
from broker.matrix.harness import Load, fixture_files, open_harness
from broker.matrix.results import Report
from broker.matrix.runner import CellFilter, run_matrix

App = Annotated[
    str | None,
    typer.Argument(
        metavar="[MODULE:APP]", help="A Broker or a bare app. By default, the sidecar or the reference product."
    ),
]


@dataclass(frozen=True)
class TestedApp:
    """`command` is the command line that names this app."""

    target: str | None
    policies: Path
    command: list[str]
    is_named: bool
    """False for the reference product."""

    @property
    def load(self) -> Load | None:
        return partial(load, self.target, self.policies) if self.target else None


def command(
    target: App = None,
    policies: Policies = None,
    route: Annotated[list[str] | None, typer.Option(help="Only this route; `*` matches any text.")] = None,
    case: Annotated[list[str] | None, typer.Option(help="Only this case.")] = None,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first red cell.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as one page.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as JUnit XML.")] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as JSON.")] = None,
    sarif: SarifOption = None,
    baseline: BaselineOption = None,
    write_baseline: WriteBaselineOption = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep what the app prints and logs.")] = None,
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Then plant faults, and see that each is caught.")
    ] = False,
    init: Annotated[bool, typer.Option("--init", help="Draft a fixture or, once there is one, matrix.yaml.")] = False,
) -> None:
    """Try each route by each way in, changing one fact at a time, and compare reply and effect with matrix.yaml."""
    app = _tested_app(target, policies)
    if fail_fast and baseline:
        raise Failure("--fail-fast could stop at a finding that the baseline accepts, and miss a new one; give one")
    refuse_one_file_twice(html, junit, json, sarif, baseline, write_baseline, log)
    wanted = ((html, files.as_html), (junit, files.as_junit), (json, files.as_json))
    # The fixture may change the current folder.
    outputs = [(path.absolute(), write) for path, write in wanted if path]
    if log:
        write_report(log, "")
    try:
        if init:
            return _init(app, log)
        finding_files = FindingFiles(
            "matrix", sarif, baseline, write_baseline, partial=bool(route or case or fail_fast)
        )
        for path, _ in outputs:
            empty_report(path)
        cell_filter = CellFilter(routes=route or (), cases=case or (), fail_fast=fail_fast)
        with app_output_to(log) as stderr:
            report = asyncio.run(_run(app, cell_filter, stderr, self_test=self_test))
    except MatrixError as error:
        raise Failure(str(error)) from None
    verdict = finding_files.finish(report.findings)
    report.accepted = verdict.reasons
    console = Console()
    terminal.show(report, console if console.is_terminal else Console(width=160))
    finding_files.print_baseline(verdict)
    for path, write in outputs:
        write_report(path, write(report))
    raise typer.Exit(0 if report.ok else 1)


def _tested_app(target: str | None, policies: Path | None) -> TestedApp:
    words = ["broker", "matrix"]
    if target:
        words.append(target)
    if policies:
        words += ["--policies", str(policies)]
    is_named = bool(target or policies) or is_sidecar(None)
    if is_named:
        # A fixture imports the app's modules from the current folder, where MODULE:APP is found too.
        sys.path.insert(0, str(Path.cwd()))
    else:
        refuse_another_apps_policies(None)
    folder = policies or (Path("policies") if is_named else reference_policies())
    return TestedApp(target, folder.absolute(), words, is_named)


def _init(app: TestedApp, log: Path | None) -> None:
    again = shlex.join(app.command)
    expected = app.policies / "matrix.yaml"
    if not app.is_named:
        raise Failure("--init drafts from an app's routes; name it: broker matrix MODULE:APP --init")
    if not fixture_files(app.policies):
        fixture = app.policies / "matrix" / "fixture.py"
        write_report(fixture, asyncio.run(_draft_fixture(app)))
        step = again if expected.exists() else f"{again} --init"
        print(f"wrote {fixture}\nFill in each TODO, then run: {step}")
        return
    if expected.exists():
        raise Failure(f"{expected} and a fixture are there already; delete one to draft it again")
    with app_output_to(log):
        text = asyncio.run(_draft_expectations(app))
    write_report(expected, text)
    print(f"wrote {expected}\nCheck that it says what you intend, settle any TODO, then run: {again}")


async def _draft_fixture(app: TestedApp) -> str:
    if app.target is None:
        return draft_fixture(None, is_sidecar=is_sidecar(app.policies))
    async with inspected(app.target, app.policies) as broker:
        return draft_fixture(broker)


async def _draft_expectations(app: TestedApp) -> str:
    async with open_harness(app.policies, app.load, drafting=True) as harness:
        return await draft_expectations(harness)


async def _run(app: TestedApp, cell_filter: CellFilter, stderr: TextIO, *, self_test: bool) -> Report:
    async with open_harness(app.policies, app.load) as harness:
        report = await run_matrix(harness, cell_filter, partial(_progress, stderr), app.command)
        report.findings = with_details(report.findings, harness)
        report.app = app.target or report.app
        if self_test:
            report.faults = await plant_faults(harness, report)
        return report


def _progress(stderr: TextIO, routes: Sequence[str]) -> Iterable[str]:
    console = Console(file=stderr)
    with Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False, disable=not console.is_terminal
    ) as progress:
        yield from progress.track(routes, description="Routes")
