"""A baseline lists the findings that a team has accepted, so that only new and worse ones fail a command."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from broker.config.files import PolicyError
from broker.core.model import Model
from broker.matrix.finding import Finding, Level
from broker.matrix.json_file import read_json_file

Standing = Literal["new", "worse", "accepted"]


class AcceptedFinding(Model):
    level: Level
    evidence: frozenset[str] = frozenset()
    sentence: str = ""
    """For whoever reviews the file. It is not compared."""
    reason: str = ""
    """Why the finding is accepted. A person writes it, and it is kept when the file is written again."""


class Baseline(Model):
    command: Annotated[str, Field(pattern="^(check|matrix)$")]
    findings: dict[str, AcceptedFinding]
    """By id."""

    def standing_of(self, finding: Finding) -> Standing:
        accepted = self.findings.get(finding.id)
        if accepted is None:
            return "new"
        has_become_a_fault = finding.level == "fault" and accepted.level == "note"
        if has_become_a_fault or not finding.evidence <= accepted.evidence:
            return "worse"
        return "accepted"

    def beyond(self, finding: Finding) -> list[str]:
        """Returns what is wrong with a worse finding, beyond what its entry accepts."""
        return sorted(finding.evidence - self.findings[finding.id].evidence) or ["it is now a fault"]

    def stale(self, findings: Sequence[Finding]) -> list[str]:
        """Returns the ids of the entries that accept more than a whole run found.

        Such an entry would hide its finding if that came back.
        """
        evidence: dict[str, frozenset[str]] = {}
        faults = {finding.id for finding in findings if finding.level == "fault"}
        for finding in findings:
            evidence[finding.id] = finding.evidence.union(evidence.get(finding.id, ()))
        stale = []
        for name, accepted in self.findings.items():
            is_no_longer_a_fault = accepted.level == "fault" and name not in faults
            if name not in evidence or is_no_longer_a_fault or accepted.evidence > evidence[name]:
                stale.append(name)
        return stale


@dataclass(frozen=True)
class BaselineVerdict:
    """A run's findings, sorted by a baseline. With no baseline, each is new."""

    new: list[Finding]
    worse: list[Finding]
    accepted: list[Finding]
    stale: list[str]
    reasons: dict[str, str] = field(default_factory=dict)
    """The reason for each accepted id. Findings may share an id, which is here only if all of them are accepted."""

    @property
    def ok(self) -> bool:
        return not any(finding.level == "fault" for finding in self.new + self.worse)


def apply_baseline(baseline: Baseline | None, findings: Sequence[Finding], *, partial: bool = False) -> BaselineVerdict:
    """A `partial` run did not look for every finding, so it calls no entry stale."""
    if baseline is None:
        return BaselineVerdict(list(findings), [], [], [])
    sorted_out: dict[Standing, list[Finding]] = {"new": [], "worse": [], "accepted": []}
    for finding in findings:
        sorted_out[baseline.standing_of(finding)].append(finding)
    stale = [] if partial else baseline.stale(findings)
    worse = {finding.id for finding in sorted_out["worse"]}
    reasons = {each.id: baseline.findings[each.id].reason for each in sorted_out["accepted"] if each.id not in worse}
    return BaselineVerdict(sorted_out["new"], sorted_out["worse"], sorted_out["accepted"], stale, reasons)


def read_baseline(path: Path, command: str) -> Baseline:
    baseline = read_json_file(path, Baseline, f"`broker {command} --write-baseline FILE` writes a baseline")
    if baseline.command != command:
        cause = f"this is a baseline of `broker {baseline.command}`; give `broker {command}` a file of its own"
        raise PolicyError(str(path), cause)
    return baseline


def baseline_of(findings: Sequence[Finding], command: str, earlier: Baseline | None = None) -> Baseline:
    """Accepts all the findings. The reasons in an `earlier` baseline are kept for those that are no worse."""
    entries: dict[str, AcceptedFinding] = {}
    # Findings may share an id. The faults come last, so that the entry has the higher level.
    for finding in sorted(findings, key=lambda finding: (finding.id, finding.level == "fault")):
        evidence = finding.evidence
        if finding.id in entries:
            evidence |= entries[finding.id].evidence
        reason = ""
        if earlier and earlier.standing_of(finding) == "accepted":
            reason = earlier.findings[finding.id].reason
        entries[finding.id] = AcceptedFinding(
            level=finding.level, evidence=evidence, sentence=finding.sentence, reason=reason
        )
    return Baseline(command=command, findings=entries)


def as_baseline_file(baseline: Baseline) -> str:
    # The order is fixed, so that the file changes only when its findings do.
    entries = {
        name: accepted.model_dump() | {"evidence": sorted(accepted.evidence)}
        for name, accepted in baseline.findings.items()
    }
    return json.dumps({"command": baseline.command, "findings": entries}, indent=1) + "\n"
