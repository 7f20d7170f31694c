"""The options that `broker check` and `broker matrix` share: SARIF and baselines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from broker.cli import Failure
from broker.console.visible import visible
from broker.matrix.baseline import (
    Baseline,
    BaselineVerdict,
    apply_baseline,
    as_baseline_file,
    baseline_of,
    read_baseline,
)
from broker.matrix.finding import Finding
from broker.matrix.sarif import as_sarif

SarifOption = Annotated[
    Path | None, typer.Option("--sarif", metavar="FILE", help="Write the findings as SARIF, for code scanning.")
]
BaselineOption = Annotated[
    Path | None, typer.Option("--baseline", metavar="FILE", help="Fail only for what is new or worse than in FILE.")
]
WriteBaselineOption = Annotated[
    Path | None, typer.Option("--write-baseline", metavar="FILE", help="Accept today's findings, by writing FILE.")
]


class FindingFiles:
    """The files that those options name. Make it before the run, which may change the current folder or stop.

    A `partial` run is one that does not look for every finding.
    """

    def __init__(
        self,
        command: str,
        sarif: Path | None,
        baseline: Path | None,
        write_baseline: Path | None,
        *,
        partial: bool = False,
    ) -> None:
        if baseline and write_baseline:
            raise Failure("--write-baseline accepts every finding, so --baseline would have no effect; give one")
        if partial and write_baseline:
            raise Failure("a baseline is written from a whole run; leave out the options that choose a part")
        self._command = command
        self._folder = Path.cwd()
        self._sarif = sarif
        self._write_baseline = write_baseline
        self._partial = partial
        refuse_one_file_twice(sarif, baseline, write_baseline)
        empty_report(sarif)
        self._baseline: Baseline | None = None
        if baseline:
            self._baseline = read_baseline(baseline, command)
        elif write_baseline and write_baseline.is_file() and write_baseline.stat().st_size:
            # The file's reasons are kept, and a file that is no baseline is not written over.
            self._baseline = read_baseline(write_baseline, command)

    def finish(self, findings: Sequence[Finding]) -> BaselineVerdict:
        """Writes the files, and sorts the findings by the baseline. The command fails unless the verdict is `ok`."""
        baseline = self._baseline
        if self._write_baseline:
            baseline = baseline_of(findings, self._command, earlier=baseline)
            write_report(self._folder / self._write_baseline, as_baseline_file(baseline))
        if self._sarif:
            write_report(self._folder / self._sarif, as_sarif(findings, self._command, self._folder, baseline))
        return apply_baseline(baseline, findings, partial=self._partial)

    def print_baseline(self, verdict: BaselineVerdict) -> None:
        """Says what the baseline did. It prints nothing if there is none."""
        if self._write_baseline:
            print(f"baseline: wrote {self._write_baseline}; accepted: {len(verdict.accepted)}")
            return
        if self._baseline is None:
            return
        for finding in verdict.worse:
            beyond = "; ".join(self._baseline.beyond(finding))
            print(visible(f"worse than in the baseline: {finding.id}: {beyond}", keep=""))
        for name in verdict.stale:
            print(visible(f"stale in the baseline: {name}", keep=""))
        notes = sum(finding.level == "note" for finding in verdict.new)
        harmless = f" (of which {notes} would not fail the run)" if notes else ""
        counts = f"new: {len(verdict.new)}{harmless}, worse: {len(verdict.worse)}, stale: {len(verdict.stale)}"
        print(f"baseline: accepted: {len(verdict.accepted)}, {counts}")
        if verdict.stale:
            print("A stale entry would hide its finding if that came back. Remove it, or use --write-baseline.")


def refuse_one_file_twice(*paths: Path | None) -> None:
    files = [path.resolve() for path in paths if path]
    for file in files:
        if files.count(file) > 1:
            raise Failure(f"two options name {file}; give each a file of its own")


def empty_report(path: Path | None) -> None:
    """If a run stops with an error, an earlier run's report must not be mistaken for its result."""
    if path and path.is_file():
        write_report(path, "")


def write_report(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None
