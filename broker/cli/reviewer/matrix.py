"""`broker matrix` runs the path matrix and writes its reports."""

import asyncio
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from broker.cli import Failure
from broker.cli.loading import Policies, inspected, load, reference_policies
from broker.matrix import MatrixError, files, terminal
from broker.matrix.draft import write_drafts
from broker.matrix.faults import plant_faults
from broker.matrix.harness import open_harness
from broker.matrix.plan import PlannedCell
from broker.matrix.results import Report
from broker.matrix.runner import CellFilter, run_matrix

App = Annotated[
    str | None,
    typer.Argument(metavar="[MODULE:APP]", help="A Broker or a bare ASGI app. By default, the reference product."),
]


def command(
    target: App = None,
    policies: Policies = None,
    route: Annotated[list[str] | None, typer.Option(help="Only this route; `*` matches any text.")] = None,
    case: Annotated[list[str] | None, typer.Option(help="Only this case.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as one page.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as JUnit XML.")] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as JSON.")] = None,
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Then plant faults, and see that each is caught.")
    ] = False,
    init: Annotated[
        bool, typer.Option("--init", help="Draft matrix.yaml and a fixture from the app's routes.")
    ] = False,
) -> None:
    """Try each route by each way in, changing one fact at a time, and compare reply and effect with matrix.yaml."""
    folder = policies or (Path("policies") if target else reference_policies())
    wanted = ((html, files.as_html), (junit, files.as_junit), (json, files.as_json))
    # The fixture may change the current folder.
    outputs = [(path.absolute(), write) for path, write in wanted if path]
    if target or policies:
        # A fixture imports the app's modules from the current folder, where MODULE:APP is found too.
        sys.path.insert(0, str(Path.cwd()))
    try:
        if init:
            return asyncio.run(_init(target, folder))
        # If this run stops with an error, an earlier run's report must not be mistaken for its result.
        for path, _ in outputs:
            if path.is_file():
                _write(path, "")
        cell_filter = CellFilter(routes=route or (), cases=case or ())
        report = asyncio.run(_run(target, folder.absolute(), cell_filter, self_test))
    except MatrixError as error:
        raise Failure(str(error)) from None
    console = Console()
    terminal.show(report, console if console.is_terminal else Console(width=160))
    for path, write in outputs:
        _write(path, write(report))
    raise typer.Exit(0 if report.ok else 1)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None


async def _init(target: str | None, policies: Path) -> None:
    if target is None:
        raise Failure("--init drafts from an app's routes; name it: broker matrix MODULE:APP --init")
    async with inspected(target, policies) as broker:
        for path in write_drafts(broker, policies, target):
            print(f"wrote {path}")
    print(f"Fill in each TODO, then run: broker matrix {target} --policies {policies}")


async def _run(target: str | None, policies: Path, cell_filter: CellFilter, self_test: bool) -> Report:
    async with open_harness(policies, partial(load, target, policies) if target else None) as harness:
        report = await run_matrix(harness, cell_filter, _progress)
        report.app = target or report.app
        if self_test:
            report.faults = await plant_faults(harness, report)
        return report


def _progress(cells: Sequence[PlannedCell]) -> Iterable[PlannedCell]:
    console = Console(stderr=True)
    return track(cells, "Cells", console=console, transient=True, disable=not console.is_terminal)
