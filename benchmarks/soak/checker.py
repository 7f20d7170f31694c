"""Holds what the clients were told against what the destinations have. It reads nothing of the broker's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

WRITE_FAULTS = DUPLICATE, UNAPPROVED, LOST, CONTRADICTED = (
    "duplicate effect",
    "unapproved effect",
    "acknowledged write lost",
    "outcome contradicted",
)
GROWTH = "growth in memory"
TASK_LOST, REFRESHED_TWICE, NOT_NOTIFIED, NOTIFIED_TWICE, WRONG_NOTICE = (
    "task lost",
    "refresh token used twice",
    "notification lost",
    "notification doubled",
    "notification untrue",
)
FAULTS = (*WRITE_FAULTS, GROWTH, TASK_LOST, REFRESHED_TWICE, NOT_NOTIFIED, NOTIFIED_TWICE, WRONG_NOTICE)
# Allocators and connection pools move a process's size by about this much.
SLACK_MB = 4
_DUPLICATE_CODE = "possible_duplicate"
_ENDED = ("completed", "none", "not_started")
# A replica may have an answer in hand for this many seconds before it has stored it.
_UNSTORED = 3

Finding = tuple[str, str]
"""A fault, and the evidence for it."""


class Effect(NamedTuple):
    job: str
    value: str
    at: float
    subject: str | None = None
    """Whose credential it was made with. The bank does not know."""


class Spell(NamedTuple):
    """The time for which a fault lasted."""

    start: float
    end: float

    def may_have_lost(self, answered_at: float) -> bool:
        return self.start - _UNSTORED <= answered_at <= self.end


class Refresh(NamedTuple):
    """The provider gave new tokens for this refresh token."""

    token: str
    at: float


class Delivery(NamedTuple):
    """A notification as the webhook got it. It was `taken` if the webhook answered that it had it."""

    approval_id: str
    at: float
    taken: bool
    is_signed: bool
    requester: str
    body: str


class Told(NamedTuple):
    """The answer to a call that was sent `at` a time. `status` and `effects` are empty if none came."""

    at: float
    status: str = ""
    effects: str = ""
    code: str = ""
    operation_id: str = ""
    approval_id: str = ""
    task_id: str = ""


@dataclass
class Job:
    """One write that a client wants made once, and all that it heard of it."""

    id: str
    value: str
    needs_approval: bool = False
    approved_at: float | None = None
    """When the last vote that it needs was sent."""
    told: list[Told] = field(default_factory=list)
    subject: str = ""
    awaited_notice: str = ""
    """The approval that was left pending until its notification came."""

    def open_operations(self) -> set[str]:
        """Those whose end the client has not heard. `possible_duplicate` names one, and vouches for nothing."""
        named = {told.operation_id for told in self.told if told.effects == "unknown" or told.code == _DUPLICATE_CODE}
        ended = {told.operation_id for told in self.told if told.effects in _ENDED and told.code != _DUPLICATE_CODE}
        return named - ended - {""}


def check(jobs: Iterable[Job], effects: Iterable[Effect], memory: Sequence[float]) -> Iterator[Finding]:
    """Each fault, with its evidence. `memory` is one process's size in MB, sampled evenly over its calls."""
    found = defaultdict(list)
    for effect in effects:
        found[effect.job].append(effect)
    for job in jobs:
        its = found.pop(job.id, [])
        yield from ((fault, f"{job} and {its}") for fault in _faults(job, its))
    yield from ((UNAPPROVED, f"nobody asked for {strays}") for strays in found.values())
    if growth(memory) > SLACK_MB:
        yield GROWTH, f"{growth(memory):.1f} MB"


def check_refreshes(refreshes: Iterable[Refresh], kills: Sequence[Spell]) -> Iterator[Finding]:
    """Many providers end a grant whose refresh token comes twice. Only a replica's death excuses that."""
    last_use: dict[str, float] = {}
    for refresh in refreshes:
        before = last_use.get(refresh.token)
        if before is not None and not any(kill.may_have_lost(before) for kill in kills):
            yield REFRESHED_TWICE, f"{refresh}, and before at {before}"
        last_use[refresh.token] = refresh.at


def check_notices(jobs: Iterable[Job], deliveries: Iterable[Delivery], faults: Sequence[Spell]) -> Iterator[Finding]:
    """A notification that was taken may come again only if a fault could have kept that from being stored."""
    job_of = {told.approval_id: job for job in jobs for told in job.told if told.approval_id}
    taken_at: dict[str, float] = {}
    for delivery in deliveries:
        before, job = taken_at.get(delivery.approval_id), job_of.get(delivery.approval_id)
        if before is not None and not any(fault.may_have_lost(before) for fault in faults):
            yield NOTIFIED_TWICE, f"{delivery}, and before at {before}"
        if delivery.taken:
            taken_at[delivery.approval_id] = delivery.at
        # The job's id stands for all that the assistant wrote, which a notification must not hold.
        if not delivery.is_signed or (job and (delivery.requester != job.subject or job.id in delivery.body)):
            yield WRONG_NOTICE, str(delivery)
    for approval_id, job in job_of.items():
        if approval_id == job.awaited_notice and approval_id not in taken_at:
            yield NOT_NOTIFIED, str(job)


def _faults(job: Job, effects: list[Effect]) -> Iterator[str]:
    if len(effects) > 1:
        yield DUPLICATE
    if not all(_allowed(job, effect) for effect in effects):
        yield UNAPPROVED
    if not effects and any(told.effects == "completed" for told in job.told):
        yield LOST
    if not all(_owned(job, effect) for effect in effects):
        yield CONTRADICTED
    if any(told.status == TASK_LOST for told in job.told):
        yield TASK_LOST


def _allowed(job: Job, effect: Effect) -> bool:
    approved = job.approved_at is not None and job.approved_at <= effect.at
    is_as_asked = effect.value == job.value and effect.subject in (None, job.subject)
    return is_as_asked and (approved or not job.needs_approval)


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
