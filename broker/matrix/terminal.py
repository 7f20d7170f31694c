"""Prints the report to a terminal."""

from collections import Counter, defaultdict

from rich.console import Console
from rich.table import Table
from rich.text import Text

from broker.matrix.results import Cell, Report
from broker.matrix.ways import PATHS

_MOST_FAILURES = 20


def show(report: Report, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(text, style), soft_wrap=True)

    say(f"Path matrix of {report.app}\n", "bold")
    console.print(_grid(report))
    for reason, count in report.skipped.most_common():
        say(f"not applicable ({count}): {reason}", "dim")
    for note in report.notes:
        say(f"note: {note}")
    for name, reason in report.waivers.items():
        say(f"waived: {name}: {reason}", "yellow")
    failures = report.failures
    for (route, case, reason), cells in list(failures.items())[:_MOST_FAILURES]:
        say(f"\nFAILED {route}: {case}, by {', '.join(cell.way for cell in cells)}", "bold red")
        step = cells[0].key_step
        say(f"  {reason}")
        if step.request:
            say(f"  sent:  {_line(step.request)}\n  reply: {_line(step.reply)}", "dim")
    if len(failures) > _MOST_FAILURES:
        say(f"\n… and {len(failures) - _MOST_FAILURES} more; --html FILE shows them all", "red")
    unproven = Counter((cell.route, cell.reason) for cell in report.cells if cell.state == "unproven")
    for (route, reason), count in unproven.items():
        say(f"UNPROVEN {route} ({count}): {reason}", "red")
    for name in report.uncovered:
        say(f"UNCOVERED {name}: give it an entry in matrix.yaml, or a waiver", "bold red")
    for fault in report.faults:
        cell = fault.cell
        if cell:
            say(f"caught {fault.name}: {cell.route}: {cell.case}, by {cell.way}: {cell.reason}", "green")
        elif fault.skipped:
            say(f"not planted {fault.name}: {fault.skipped}", "yellow")
        else:
            say(f"MISSED {fault.name}: no cell turned red", "bold red")
    say(f"\n{_summary(report)}", "bold green" if report.ok else "bold red")


def _summary(report: Report) -> str:
    counts = report.counts
    parts = [f"{counts[state]:,} {state}" for state in ("failed", "unproven") if counts[state]]
    if report.uncovered:
        parts.append(f"{len(report.uncovered)} uncovered")
    if report.planted:
        caught = sum(fault.ok for fault in report.planted)
        parts.append(f"{caught} of {len(report.planted)} planted faults caught")
    held = f"{counts['held']:,} of {len(report.ran):,} cells hold"
    return f"{'PASS' if report.ok else 'FAIL'}: {', '.join([held, *parts])} ({report.seconds:.0f} s)"


def _line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:300])


def _grid(report: Report) -> Table:
    rows: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in report.ran:
        rows[cell.route][cell.path].append(cell)
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("cells that hold", overflow="fold")
    for path in PATHS:
        table.add_column(path, justify="right", no_wrap=True)
    for route, paths in rows.items():
        table.add_row(Text(route), *(_tally(paths[path]) for path in PATHS))
    return table


def _tally(cells: list[Cell]) -> Text:
    held = sum(cell.ok for cell in cells)
    if not cells:
        return Text("-", "dim")
    if held == len(cells):
        return Text(f"{held} ✓", "green")
    return Text(f"{held}/{len(cells)} ✗", "bold red")
