"""The results of a run: its cells, their steps, and the self-test's faults."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from broker.matrix.observers import Change

State = Literal["held", "failed", "unproven", "not_applicable"]


@dataclass(frozen=True)
class Step:
    """One call, or a change of one fact if there is no `request`. `problems` say what was not as expected."""

    label: str
    actor: str = ""
    request: str = ""
    reply: str = ""
    expected: str = ""
    observed: str = ""
    changes: list[Change] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cell:
    """`reason` says why a cell did not hold, or does not apply."""

    route: str
    path: str
    tool: str | None
    case: str
    state: State
    reason: str = ""
    steps: list[Step] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.state == "held"

    @property
    def red(self) -> bool:
        return self.state in ("failed", "unproven")

    @property
    def way(self) -> str:
        return self.path if self.tool in (None, self.path) else f"{self.path} {self.tool}"

    @property
    def key_step(self) -> Step:
        """The step that failed, or else the last."""
        for step in self.steps:
            if step.problems:
                return step
        return self.steps[-1] if self.steps else Step("")


@dataclass(frozen=True)
class PlantedFault:
    """A fault of the self-test: the cell that it turned red, or why it could not be planted."""

    name: str
    cell: Cell | None = None
    skipped: str = ""

    @property
    def ok(self) -> bool:
        return bool(self.cell or self.skipped)


@dataclass
class Report:
    """`notes` say what the run leaves out. `policy_digest` names the files that were tested."""

    app: str
    policy_digest: str
    started: str
    seconds: float = 0
    whole: bool = True
    cells: list[Cell] = field(default_factory=list)
    uncovered: list[str] = field(default_factory=list)
    waivers: dict[str, str] = field(default_factory=dict)
    faults: list[PlantedFault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ran(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.state != "not_applicable"]

    @property
    def counts(self) -> Counter[State]:
        return Counter(cell.state for cell in self.cells)

    @property
    def planted(self) -> list[PlantedFault]:
        return [fault for fault in self.faults if not fault.skipped]

    @property
    def skipped(self) -> Counter[str]:
        """How many cells do not apply, for each reason."""
        return Counter(cell.reason for cell in self.cells if cell.state == "not_applicable")

    @property
    def failures(self) -> dict[tuple[str, str, str], list[Cell]]:
        """The failed cells, grouped by route, case and reason."""
        grouped: dict[tuple[str, str, str], list[Cell]] = {}
        for cell in self.cells:
            if cell.state == "failed":
                grouped.setdefault((cell.route, cell.case, cell.reason), []).append(cell)
        return grouped

    @property
    def ok(self) -> bool:
        ran = self.ran
        return bool(ran) and all(each.ok for each in ran) and all(f.ok for f in self.faults) and not self.uncovered
