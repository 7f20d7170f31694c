"""Writes findings as SARIF 2.1.0, with the properties that GitHub code scanning needs."""

import json
import os
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from broker.core.ids import digest
from broker.core.text import storable
from broker.matrix.baseline import Baseline
from broker.matrix.finding import Finding

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"fault": "error", "note": "note"}
_BASELINE_STATES = {"new": "new", "worse": "updated", "accepted": "unchanged"}
# GitHub ranks a security alert by this score, on which 7.0 to 8.9 is high.
_SEVERITY_OF_A_FAULT = "8.0"


def as_sarif(findings: Sequence[Finding], command: str, folder: Path, baseline: Baseline | None = None) -> str:
    """`command` is `check` or `matrix`, and `folder` is where it was run."""
    kinds: dict[str, list[Finding]] = {}
    for finding in findings:
        kinds.setdefault(finding.rule_id, []).append(finding)
    locator = _Locator(folder)
    driver = {
        # GitHub keeps one set of alerts for each tool, so the two commands must not share a name.
        "name": f"broker {command}",
        "version": version("tool-broker"),
        "rules": [_rule(kinds[rule_id], command) for rule_id in sorted(kinds)],
    }
    results = [_result(each, locator, baseline) for each in findings]
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]}
    return json.dumps(log, indent=1) + "\n"


class _Locator:
    """Names lines from the root of the repository. Each file is read once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._root = _repository_root(folder.resolve())
        self._widths = cache(_line_widths)

    def is_in_the_repository(self, file: Path) -> bool:
        return (self._folder / file).resolve().is_relative_to(self._root)

    def location(self, file: Path, line: int) -> dict[str, Any]:
        path = (self._folder / file).resolve()
        width = self._widths(path).get(line, 0)
        whole_line = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": width + 1}
        return {"physicalLocation": {"artifactLocation": {"uri": _uri(path, self._root)}, "region": whole_line}}


def _rule(findings: list[Finding], command: str) -> dict[str, Any]:
    """Describes the kind of finding that these share."""
    rule_id = findings[0].rule_id
    title = rule_id.replace("-", " ").capitalize()
    categories = sorted({finding.category for finding in findings if finding.category})
    description = " ".join([f"{title}, found by broker {command}.", *(f"OWASP {each}." for each in categories)])
    properties: dict[str, Any] = {"tags": ["security", *categories]}
    level = "note"
    if any(finding.level == "fault" for finding in findings):
        level = "error"
        properties["security-severity"] = _SEVERITY_OF_A_FAULT
    return {
        "id": rule_id,
        "shortDescription": {"text": title},
        "fullDescription": {"text": description},
        "help": {"text": f"{description} Each result says what is wrong, and gives the command that shows it again."},
        "defaultConfiguration": {"level": level},
        "properties": properties,
    }


def _result(finding: Finding, locator: _Locator, baseline: Baseline | None) -> dict[str, Any]:
    message = finding.sentence
    if finding.command:
        message += f"\nTo see it again: {finding.command}"
    in_the_policy = locator.location(finding.file, finding.line)
    result: dict[str, Any] = {
        "ruleId": finding.rule_id,
        "level": _LEVELS[finding.level],
        "message": {"text": _literal(message)},
        "locations": [in_the_policy],
        # GitHub reads no other fingerprint. The hash of the line would give all of one rule's findings the same value.
        "partialFingerprints": {"primaryLocationLineHash": f"{digest(finding.id)[:16]}:1"},
        "properties": {"id": finding.id, "owasp": finding.category, "command": finding.command},
    }
    if finding.handler and locator.is_in_the_repository(finding.handler[0]):
        result["locations"] = [locator.location(*finding.handler)]
        result["relatedLocations"] = [in_the_policy | {"id": 1, "message": {"text": "What the matrix expects."}}]
    if baseline:
        standing = baseline.standing_of(finding)
        result["baselineState"] = _BASELINE_STATES[standing]
        result["suppressions"] = []
        if standing == "accepted":
            reason = baseline.findings[finding.id].reason or "It is in the baseline."
            result["suppressions"] = [{"kind": "external", "justification": reason}]
    return result


def _literal(text: str) -> str:
    """In a SARIF message, braces make a placeholder, and `[text](target)` makes a link."""
    text = storable(text).replace("{", "{{").replace("}", "}}")
    if "](" in text:
        return text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return text


def _line_widths(file: Path) -> dict[int, int]:
    try:
        lines = file.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError:
        return {}
    return {number: len(line) for number, line in enumerate(lines, start=1)}


def _repository_root(folder: Path) -> Path:
    """Outside a repository, the folder stands for its root."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return folder


def _uri(file: Path, root: Path) -> str:
    if file.is_relative_to(root):
        return quote(os.fsencode(file.relative_to(root).as_posix()))
    return file.as_uri()
