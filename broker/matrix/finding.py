"""Defines a finding of `broker check` or `broker matrix`, in the form that SARIF and baselines are made from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Level = Literal["fault", "note"]

OWASP_CATEGORIES = {
    "API1": "Broken Object Level Authorization",
    "API2": "Broken Authentication",
    "API3": "Broken Object Property Level Authorization",
    "API4": "Unrestricted Resource Consumption",
    "API5": "Broken Function Level Authorization",
    "API6": "Unrestricted Access to Sensitive Business Flows",
    "API7": "Server Side Request Forgery",
    "API8": "Security Misconfiguration",
    "API9": "Improper Inventory Management",
    "API10": "Unsafe Consumption of APIs",
}
"""The OWASP API Security Top 10 of 2023."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A fault fails the command. A note is for a reviewer to weigh."""

    id: str
    """Names this finding in every run, so it holds no line number, time or generated value."""
    rule_id: str
    """The kind of finding, such as `public-write`."""
    level: Level
    sentence: str
    file: Path
    """The file to mend. A relative path starts at the folder that the command was run in."""
    line: int = 1
    handler: tuple[Path, int] | None = None
    """The file and line of the product's handler, if the fault is in that. `file` then says what was expected."""
    owasp: str | None = None
    """A key of OWASP_CATEGORIES."""
    command: str = ""
    """The shell command that shows the finding again."""
    evidence: frozenset[str] = frozenset()
    """Each thing that is wrong, such as a way in that failed or a column that changed. More of them is worse."""

    @property
    def text(self) -> str:
        return f"{self.file}:{self.line}: {self.sentence}"

    @property
    def category(self) -> str | None:
        """The OWASP category in full, such as `API2:2023 Broken Authentication`."""
        if self.owasp is None:
            return None
        return f"{self.owasp}:2023 {OWASP_CATEGORIES[self.owasp]}"


def file_and_line(origin: str, default: Path) -> tuple[Path, int]:
    """Splits a `file:line`. An origin that names no line, such as `built in`, gives the top of `default`."""
    file, _, line = origin.rpartition(":")
    if file and line.isdecimal():
        return Path(file), int(line)
    return default, 1
