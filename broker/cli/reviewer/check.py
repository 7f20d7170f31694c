"""`broker check` lists each route with its rule, and reports what is wrong with the policy."""

import asyncio
import shlex
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from broker.app import Broker
from broker.cli.loading import OptionalTarget, Policies, inspected
from broker.cli.reporting import (
    BaselineOption,
    FindingFiles,
    SarifOption,
    WriteBaselineOption,
    empty_report,
    refuse_one_file_twice,
    write_report,
)
from broker.cli.terminal import one_line
from broker.core.rules import Rule
from broker.matrix.baseline import BaselineVerdict
from broker.matrix.diff.authority import Authority, CheckReport
from broker.matrix.diff.recording import record_authority
from broker.matrix.finding import Finding
from broker.matrix.findings import findings, refused_user_tokens


def command(
    target: OptionalTarget = None,
    policies: Policies = None,
    start: Annotated[
        bool, typer.Option("--start", help="Run the app's start-up, if its handlers need that to be tried.")
    ] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Also list the broker's own routes for signing in and for people.")
    ] = False,
    json: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the findings and the authority, for broker diff.")
    ] = None,
    sarif: SarifOption = None,
    baseline: BaselineOption = None,
    write_baseline: WriteBaselineOption = None,
) -> None:
    """List each route with its rule and tools, and report what is wrong. Faults fail the command; notes do not."""
    refuse_one_file_twice(json, sarif, baseline, write_baseline)
    json_file = json.absolute() if json else None
    empty_report(json_file)
    files = FindingFiles("check", sarif, baseline, write_baseline)
    found, authority = asyncio.run(
        _check(target, policies, start=start or not target, record=json is not None, every=every)
    )
    again = _command_line(target, policies, start=start)
    verdict = files.finish([replace(finding, command=again) for finding in found])
    if json_file and authority:
        report = CheckReport(
            ok=verdict.ok, findings=_as_json(verdict), authority=authority, checksum=authority.checksum()
        )
        write_report(json_file, report.model_dump_json(indent=1) + "\n")
    shown = verdict.worse + verdict.new
    print()
    accepted_faults = [finding for finding in verdict.accepted if finding.level == "fault"]
    for finding in accepted_faults:
        print(f"accepted fault: {one_line(finding.text)}")
    for finding in shown:
        print(f"{finding.level}: {one_line(finding.text)}")
    files.print_baseline(verdict)
    faults = sum(finding.level == "fault" for finding in shown)
    counts = f"faults: {faults}, notes: {len(shown) - faults}"
    if verdict.accepted:
        accepted_notes = len(verdict.accepted) - len(accepted_faults)
        counts += f"; accepted by the baseline: faults: {len(accepted_faults)}, notes: {accepted_notes}"
    print(f"\n{'PASS' if verdict.ok else 'FAIL'}: {counts}")
    raise typer.Exit(0 if verdict.ok else 1)


def _as_json(verdict: BaselineVerdict) -> list[dict[str, Any]]:
    standings = {"worse": verdict.worse, "new": verdict.new, "accepted": verdict.accepted}
    return [
        asdict(finding) | {"evidence": sorted(finding.evidence), "standing": standing}
        for standing, group in standings.items()
        for finding in group
    ]


def _command_line(target: str | None, policies: Path | None, *, start: bool) -> str:
    words = ["broker", "check"]
    if target:
        words.append(target)
    if policies:
        words += ["--policies", str(policies)]
    if start:
        words.append("--start")
    return shlex.join(words)


async def _check(
    target: str | None, policies: Path | None, *, start: bool, record: bool, every: bool
) -> tuple[list[Finding], Authority | None]:
    async with inspected(target, policies) as broker:
        # This comes before any request is sent, so that the app is recorded in the state that `broker diff` sees.
        authority = record_authority(broker, target) if record else None
        _print_routes(broker, every=every)
        return await refused_user_tokens(broker, start=start) + findings(broker), authority


def _print_routes(broker: Broker, *, every: bool) -> None:
    rulebook = broker.services.rulebook()
    builtin = broker.services.builtin.routes
    tools = defaultdict(list)
    for tool in broker.services.tools.catalogue.tools.values():
        if tool.rule:
            tools[tool.rule.route].append(tool.name)
    table = Table("Route", "Rule", "Tools", box=None, pad_edge=False)
    ruled = [rule.route for rule in rulebook.every()]
    # A route that stands for all of an upstream's tools is shown through its rules.
    served = [route for route in rulebook.routes if not (route in builtin and builtin[route].resolve)]
    left_out = 0
    for route in dict.fromkeys(served + ruled):
        is_for_people = route in builtin and builtin[route].access != "actor" and route not in broker.policy.rules
        if is_for_people and not every:
            left_out += 1
            continue
        open_to_all = route in builtin and builtin[route].access == "anyone"
        rule = "sign-in or discovery" if open_to_all else _in_words(rulebook.rule_of(route))
        table.add_row(Text(route), Text(rule), Text(", ".join(tools[route])))
    Console(width=300).print(table)
    if left_out:
        print(f"The broker has {left_out} more routes of its own, for signing in and for people; --all lists them.")


def _in_words(rule: Rule | None) -> str:
    if rule is None:
        return "unlisted"
    if rule.spec.non_delegable:
        return "non-delegable"
    needs = " + ".join(dict.fromkeys([rule.base, *rule.spec.abilities])) if rule.needs else "no ability"
    keys = ("subjects", "pin", "accept", "check", "approval", "verify", "repeatable")
    return ", ".join([needs, *(key for key in keys if getattr(rule.spec, key) not in (None, False))])
