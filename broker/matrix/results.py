"""The results of a run: its cells, their steps, what is uncovered, the findings, and the self-test's faults."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from broker.matrix.evidence import evidence_of
from broker.matrix.finding import Finding
from broker.matrix.observers import ObservedChange

State = Literal["held", "failed", "unproven", "waived", "not_applicable"]
Side = Literal["open", "closed", "broker"]
"""The product's routes that are open to assistants, those that are closed, and the broker's own."""


@dataclass(frozen=True)
class Step:
    """One call, or a change of one fact if there is no `request`. `problems` say what was not as expected."""

    label: str
    actor: str = ""
    request: str = ""
    reply: str = ""
    expected: str = ""
    observed: str = ""
    changes: list[ObservedChange] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    evidence: tuple[str, ...] | None = None
    """What a step with problems changed and showed. It is worked out at once, before a long reply is cut."""

    def __post_init__(self) -> None:
        if self.problems and self.evidence is None:
            object.__setattr__(self, "evidence", evidence_of(self.actor, self.reply, self.changes))


@dataclass(frozen=True)
class Cell:
    """`reason` says why a cell did not hold, or does not apply. `name` tells a probe from others of its case."""

    route: str
    path: str
    tool: str | None
    case: str
    state: State
    reason: str = ""
    steps: list[Step] = field(default_factory=list)
    name: str = ""

    @property
    def id(self) -> str:
        """The id of its finding, which the cells of the other ways in share."""
        return finding_id(self.route, self.case, self.name)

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
class Gap:
    """Something that was not tried: an input, or with no `case` a whole route or tool."""

    route: str
    case: str
    name: str
    sentence: str

    @property
    def id(self) -> str:
        return finding_id(self.route, self.case, self.name)


def finding_id(route: str, case: str, name: str) -> str:
    return " ".join(filter(None, (route, case, name)))


@dataclass(frozen=True, kw_only=True)
class MatrixFinding(Finding):
    """The red cells that share an id, or else one gap."""

    state: Literal["failed", "unproven", "uncovered"]
    route: str
    case: str
    cells: tuple[Cell, ...] = ()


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
    """`notes` and `left_out` say what the run leaves out. `policy_digest` names the files that were tested."""

    app: str
    policy_digest: str
    started: str
    seconds: float = 0
    whole: bool = True
    cells: list[Cell] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    findings: list[MatrixFinding] = field(default_factory=list)
    accepted: dict[str, str] = field(default_factory=dict)
    """The reason that a baseline gives for each finding that it accepts, by id. A reason may be empty."""
    actors: dict[str, str] = field(default_factory=dict)
    """Who each actor is, in words."""
    facts: dict[str, str] = field(default_factory=dict)
    """The first line of the docstring of each of the fixture's functions that has one."""
    sides: dict[str, Side] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """The routes that a partial run did not finish."""
    untested_handlers: list[str] = field(default_factory=list)
    """The closed routes whose handler let no request through, so that its own checks were not tested in full."""
    waivers: dict[str, str] = field(default_factory=dict)
    faults: list[PlantedFault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ran(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.state not in ("not_applicable", "waived")]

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
    def to_fix(self) -> list[MatrixFinding]:
        """The findings that fail the run. An unproven cell only follows from one of them."""
        return [each for each in self.findings if each.level == "fault" and each.id not in self.accepted]

    @property
    def accepted_findings(self) -> list[MatrixFinding]:
        return [each for each in self.findings if each.id in self.accepted]

    def tally(self, side: Side) -> "SideTally":
        cells = [cell for cell in self.ran if self.sides.get(cell.route) == side]
        routes = {cell.route for cell in cells} | {gap.route for gap in self.gaps if self.sides.get(gap.route) == side}
        faulty = {each.route for each in self.findings}
        return SideTally(len(routes), len(routes - faulty), len(cells), sum(cell.ok for cell in cells))

    @property
    def ok(self) -> bool:
        return bool(self.ran) and not self.to_fix and all(fault.ok for fault in self.faults)


@dataclass(frozen=True)
class SideTally:
    """A route is `sound` if it has no finding."""

    routes: int
    sound: int
    cells: int
    held: int
