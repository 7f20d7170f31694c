"""What the clients were told in one run, and when its faults came."""

import time
from collections import Counter
from dataclasses import dataclass, field

from benchmarks.soak.checker import Job, Spell, Told

# A write may take the deadline, and its read-back as long again. So may the refresh of its linked credential.
_STALL = 40


@dataclass
class Log:
    calls: int = 0
    disturbed: bool = False
    """Whether every fault has come and gone."""
    faults: list[Spell] = field(default_factory=list)
    kills: list[Spell] = field(default_factory=list)
    """Those of the faults in which a replica was killed."""
    jobs: list[Job] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)
    """Answers that no fault excuses."""

    def note(self, way: str, told: Told) -> None:
        self.calls += 1
        self.counts[f"way {way}"] += 1
        self.counts[f"told {told.status or 'nothing'} {told.code}".removesuffix(" ok").strip()] += 1
        # Nobody's credential is ever revoked.
        if told.status == "garbled" or told.code == "unauthenticated":
            self.wrong.append(f"{way}: {told}")
        if time.time() - told.at > _STALL:
            self.wrong.append(f"stalled for over {_STALL} s: {told}")
