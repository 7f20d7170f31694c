"""Holds what the clients were told against what the destinations have. It reads nothing of the broker's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

FAULTS = DUPLICATE, UNAPPROVED, LOST, CONTRADICTED, GROWTH = (
    "duplicate effect",
    "unapproved effect",
    "acknowledged write lost",
    "outcome contradicted",
    "growth in memory",
)
# Allocators and connection pools move a process's size by about this much.
SLACK_MB = 4
_DUPLICATE_CODE = "possible_duplicate"
_ENDED = ("completed", "none", "not_started")


class Effect(NamedTuple):
    job: str
    value: str
    at: float


class Told(NamedTuple):
    """The answer to a call that was sent `at` a time. `status` and `effects` are empty if none came."""

    at: float
    status: str = ""
    effects: str = ""
    code: str = ""
    operation_id: str = ""
    approval_id: str = ""


@dataclass
class Job:
    """One write that a client wants made once, and all that it heard of it."""

    id: str
    value: str
    needs_approval: bool = False
    approved_at: float | None = None
    told: list[Told] = field(default_factory=list)

    def open_operations(self) -> set[str]:
        """Those whose end the client has not heard. `possible_duplicate` names one, and vouches for nothing."""
        named = {told.operation_id for told in self.told if told.effects == "unknown" or told.code == _DUPLICATE_CODE}
        ended = {told.operation_id for told in self.told if told.effects in _ENDED and told.code != _DUPLICATE_CODE}
        return named - ended - {""}


def check(jobs: Iterable[Job], effects: Iterable[Effect], memory: Sequence[float]) -> Iterator[tuple[str, str]]:
    """Each fault, with its evidence. `memory` is one process's size in MB, sampled evenly over its calls."""
    found = defaultdict(list)
    for effect in effects:
        found[effect.job].append(effect)
    for job in jobs:
        its = found.pop(job.id, [])
        yield from ((fault, f"{job} and {its}") for fault in _faults(job, its))
    yield from ((UNAPPROVED, f"nobody asked for {strays}") for strays in found.values())
    if (grown := growth(memory)) > SLACK_MB:
        yield GROWTH, f"{grown:.1f} MB"


def _faults(job: Job, effects: list[Effect]) -> Iterator[str]:
    if len(effects) > 1:
        yield DUPLICATE
    if not all(_allowed(job, effect) for effect in effects):
        yield UNAPPROVED
    if not effects and any(told.effects == "completed" for told in job.told):
        yield LOST
    if not all(_owned(job, effect) for effect in effects):
        yield CONTRADICTED


def _allowed(job: Job, effect: Effect) -> bool:
    approved = job.approved_at is not None and job.approved_at <= effect.at
    return effect.value == job.value and (approved or not job.needs_approval)


def _owned(job: Job, effect: Effect) -> bool:
    """Some call that was sent before the effect must be left that could have made it."""
    denied = {told.operation_id for told in job.told if told.operation_id and told.effects == "none"}
    if denied and not any(told.effects == "completed" and told.operation_id not in denied for told in job.told):
        return False
    return any(told.at <= effect.at and told.effects not in ("not_started", "none") for told in job.told)


def growth(memory: Sequence[float]) -> float:
    """From the second fifth of a life, when it has warmed up, to the last."""
    fifth = len(memory) // 5
    return median(memory[-fifth:]) - median(memory[fifth : 2 * fifth]) if fifth else 0
