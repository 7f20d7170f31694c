"""Prints the report to a terminal."""

from collections import Counter, defaultdict

from rich.console import Console
from rich.table import Table
from rich.text import Text

from broker.matrix.results import Cell, MatrixFinding, Report
from broker.matrix.sentences import SIDES, verdict_of
from broker.matrix.ways import PATHS

_MOST_FINDINGS = 20
_MOST_NAMES = 10


def show(report: Report, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(_printable(text), style), soft_wrap=True)

    say(f"Path matrix of {report.app}\n", "bold")
    console.print(_grid(report))
    say("")
    for name, who in report.actors.items():
        say(f"{name}: {who}", "dim")
    for reason, count in report.skipped.most_common():
        say(f"not applicable ({count}): {reason}", "dim")
    for note in report.notes:
        say(f"note: {note}")
    if report.untested_handlers:
        routes = _some(report.untested_handlers)
        say(f"note: With no request that succeeds, these closed handlers were not tested in full: {routes}.")
    if report.left_out:
        say(f"left out: {_some(report.left_out)}")
    for name, reason in report.waivers.items():
        say(f"waived: {name}: {reason}", "yellow")

    if report.accepted:
        say(f"\nThe baseline accepts {_count_accepted(report)}:", "bold yellow")
    for finding in report.accepted_findings:
        say(f"ACCEPTED {finding.id} ({finding.state})", "yellow")
        say(f"  {finding.sentence.removeprefix(finding.route + ': ')}")
        say(f"  reason: {report.accepted[finding.id] or 'none is given'}", "dim")

    for state, style in (("uncovered", "yellow"), ("failed", "red")):
        findings = [each for each in report.to_fix if each.state == state]
        for finding in findings[:_MOST_FINDINGS]:
            say(f"\n{_heading(finding)}", f"bold {style}")
            say(f"  {finding.sentence.removeprefix(finding.route + ': ')}")
            say("\n".join(_details(finding)), "dim")
        if len(findings) > _MOST_FINDINGS:
            say(f"\n… and {len(findings) - _MOST_FINDINGS} more {state}; --html FILE shows them all", style)
    unproven = Counter((cell.route, cell.reason) for cell in report.cells if cell.state == "unproven")
    for (route, reason), count in unproven.items():
        say(f"UNPROVEN {route} ({count}): {reason}", "red")
    for fault in report.faults:
        cell = fault.cell
        if cell:
            say(f"caught {fault.name}: {cell.route}: {cell.case}, by {cell.way}: {cell.reason}", "green")
        elif fault.skipped:
            say(f"not planted {fault.name}: {fault.skipped}", "yellow")
        else:
            say(f"MISSED {fault.name}: no cell turned red", "bold red")

    say("")
    for side, title in SIDES.items():
        tally = report.tally(side)
        if tally.routes:
            cells = f"{tally.held:,} of {tally.cells:,} cells hold"
            say(f"{title}: {tally.sound} of {tally.routes} with no finding; {cells}")
    say(_summary(report), "bold green" if report.ok else "bold red")


def _heading(finding: MatrixFinding) -> str:
    if not finding.cells:
        return f"UNCOVERED {finding.id}"
    what = finding.id.removeprefix(f"{finding.route} ")
    return f"FAILED {finding.route}: {what}, by {', '.join(cell.way for cell in finding.cells)}"


def _details(finding: MatrixFinding) -> list[str]:
    lines = []
    if finding.cells:
        step = finding.cells[0].key_step
        lines.append(f"  OWASP: {finding.category}")
        if step.request:
            lines += [f"  sent:  {_line(step.request)}", f"  reply: {_line(step.reply)}"]
    return [*lines, f"  again: {finding.command}"]


def _summary(report: Report) -> str:
    states = Counter(each.state for each in report.to_fix)
    parts = [f"{states[state]:,} {state}" for state in ("failed", "uncovered") if states[state]]
    if not report.ran:
        parts.append("no cell applies")
    if report.accepted:
        parts = parts or ["nothing is new or worse"]
        parts.append(f"and the baseline accepts {_count_accepted(report)}")
    if not parts:
        parts.append("nothing failed, and nothing is uncovered")
    if report.left_out:
        parts.append(f"{len(report.left_out)} routes left out")
    if report.planted:
        caught = sum(fault.ok for fault in report.planted)
        parts.append(f"{caught} of {len(report.planted)} planted faults caught")
    return f"{verdict_of(report).upper()}: {', '.join(parts)} ({report.seconds:.0f} s)"


def _count_accepted(report: Report) -> str:
    states = Counter(each.state for each in report.accepted_findings)
    each_state = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
    return f"{states.total():,} finding{'' if states.total() == 1 else 's'} ({each_state})"


def _some(names: list[str]) -> str:
    more = f", and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def _line(text: str) -> str:
    return text[:300].replace("\n", " ")


def _grid(report: Report) -> Table:
    rows: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in report.ran:
        rows[cell.route][cell.path].append(cell)
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("cells that hold", overflow="fold")
    for path in PATHS:
        table.add_column(path, justify="right", no_wrap=True)
    for side, title in SIDES.items():
        routes = [route for route in report.sides if route in rows and report.sides[route] == side]
        if routes:
            table.add_row(Text(title, "bold"))
        for route in routes:
            table.add_row(Text(f"  {route}"), *(_tally(rows[route][path]) for path in PATHS))
    return table


def _tally(cells: list[Cell]) -> Text:
    held = sum(cell.ok for cell in cells)
    if not cells:
        return Text("-", "dim")
    if held == len(cells):
        return Text(f"{held} ✓", "green")
    return Text(f"{held}/{len(cells)} ✗", "bold red")
