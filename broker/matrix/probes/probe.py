"""Defines a probe, and runs one as a cell."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from broker.matrix.case_run import effect_in_words
from broker.matrix.harness import Harness
from broker.matrix.names import FOR_WANT_OF_A_RIGHT, SIGNING_IN, words_of
from broker.matrix.probes.shown import HIDES, Hidden
from broker.matrix.redaction import codes_in, without_secrets
from broker.matrix.results import Cell, State, Step
from broker.matrix.sender import Ageing, Answer, Attempted, Choice, Earlier, Setting
from broker.matrix.verbs import vocabulary

NOTHING = "nothing"
"""In `refuses`: the request is answered, but it shows and changes nothing of the other person's."""
ALLOWED = "allowed"
"""In `refuses`: someone who is refused the route's request may send this form of it."""

_RECORDS = vocabulary("event history log attempt audit activity request")
_EXPECTED = {
    "side-door": "nothing that a guarded route does",
    "mass-assignment": "the value is not stored",
    "leak": "no secret and no hidden field",
}

Judge = Callable[[Answer], Awaitable[list[str]]]
"""Returns what is wrong with an answer."""
Trespass = Callable[["Probe", Answer, bool], Awaitable[list[str]]]
"""Returns what a probe has reached of a stranger's. The last argument says whether it has failed already."""


@dataclass(frozen=True)
class Probe:
    """One request that nobody wrote. `name` tells it from the route's others, and is its key in `refuses`.

    If it is `presumed`, the judge holds in any product. Otherwise only `refuses` can say what should happen, as with a
    role, and the probe runs only if it is there. `situation` names what happened first, if anything did.
    """

    case: str
    name: str
    action: str
    """What is done, as the first half of a sentence."""
    attempt: Attempted
    judge: Judge | None = None
    presumed: bool = False
    situation: str = ""
    fuller: tuple[Attempted, ...] = ()
    """The requests whose replies show what this one's may hide."""
    is_a_near_miss: bool = False
    """Its refusal is worth recording even if it is the same as without the situation."""
    is_a_guess: bool = False
    """It sends an input that the route may not have, so its refusal says nothing."""
    hides: Callable[[Answer], Awaitable[Hidden]] | None = None
    """Says what the answer lacks, where no `fuller` request could show it."""
    always_runs: bool = False
    """It runs even if `refuses` lacks it, so that its reply is searched for a stranger's marks."""
    refused_like: str = ""
    """The probe whose entry in `refuses` holds for this one too, unless this one has its own."""
    control: Attempted | None = None
    """The like request that succeeds. If this one is refused, and `refuses` does not say so, the route is uncovered."""
    cannot_fail: str = ""
    """Why it proves nothing if it finds nothing. Its cell is then not applicable."""

    @property
    def route(self) -> str:
        return self.attempt.call.route

    def runs_under(self, refuses: Mapping[str, str]) -> bool:
        return self.presumed or self.always_runs or self.name in refuses or self.inherits_a_refusal(refuses)

    def inherits_a_refusal(self, refuses: Mapping[str, str]) -> bool:
        return self.name not in refuses and refuses.get(self.refused_like, "").startswith("4")


async def run_probe(harness: Harness, probe: Probe, trespass: Trespass) -> Cell | None:
    """Returns None if the probe names an object that its owner lacks, or meets a rate limit of the product's."""
    refuses = harness.expectations.routes[probe.route].refuses
    recorded = refuses.get(probe.name)
    answer = await harness.sender.recall_if_possible(probe.attempt)
    if answer is None or answer.reply.verdict == "429":
        return None
    verdict = answer.reply.verdict
    problems = []
    cannot_fail = probe.cannot_fail
    expected = _EXPECTED.get(probe.case, "nothing of another person's")
    if recorded and recorded.startswith(HIDES):
        expected = recorded
        hidden = await hidden_by(harness, probe, answer)
        if hidden is not None:
            problems += Hidden.read(recorded).problems_with(hidden)
    elif recorded and recorded not in (NOTHING, ALLOWED):
        expected, cannot_fail = recorded, ""
        # A handler that is mended to refuse with 403, where it used to crash, is none the worse.
        if verdict != recorded and (answer.ok or not recorded.startswith("5")):
            problems.append(f"it answered {verdict}, where matrix.yaml says that it refuses with {recorded}")
    elif probe.inherits_a_refusal(refuses):
        expected = refuses[probe.refused_like]
        if answer.ok:
            problems.append(f"it answered ok, where matrix.yaml says that it refuses them with {expected}")
        elif verdict not in FOR_WANT_OF_A_RIGHT:
            cannot_fail = "the request is refused for its values, so it may not have come to the check of the role"
    if verdict.startswith("4"):
        done = await _done_all_the_same(harness, probe, answer)
        problems += [f"it refused, and yet {effect_in_words(done)}"] if done else []
    if probe.judge and (probe.presumed or recorded == NOTHING):
        problems = await probe.judge(answer) + problems
    if not probe.presumed:
        problems = list(dict.fromkeys(await trespass(probe, answer, bool(problems)) + problems))
    steps = [_earlier_step(each) for each in probe.attempt.after]
    steps.append(
        Step(
            probe.action,
            actor=probe.attempt.by or "nobody",
            request=without_secrets(answer.request, codes_in([answer.call.params, answer.call.query])),
            reply=answer.reply.text,
            expected=expected,
            observed=f"{verdict}; {effect_in_words(_names(answer))}",
            changes=answer.changes,
            problems=problems,
        )
    )
    state: State = "failed" if problems else "held"
    if cannot_fail and not problems:
        state, problems = "not_applicable", [cannot_fail]
    way = probe.attempt.way
    return Cell(probe.route, way.path, way.tool, probe.case, state, "; ".join(problems), steps, probe.name)


async def unrecorded_refusal(harness: Harness, probe: Probe) -> str | None:
    """Returns the line that `refuses` lacks for this probe, as it does if the request was written after the draft."""
    if probe.control is None or probe.presumed or probe.name in harness.expectations.routes[probe.route].refuses:
        return None
    control = await harness.sender.recall_if_possible(probe.control)
    answer = await harness.sender.recall_if_possible(probe.attempt) if control and control.ok else None
    if answer is None or answer.changes or answer.reply.verdict not in (*FOR_WANT_OF_A_RIGHT, "410"):
        return None
    return f"{probe.name}: {answer.reply.verdict}"


async def hidden_by(harness: Harness, probe: Probe, answer: Answer) -> Hidden | None:
    """Returns None if the request is refused, and so shows nothing at all."""
    if not answer.ok:
        return None
    if probe.hides:
        return await probe.hides(answer)
    fuller = []
    peers = []
    for attempt in probe.fuller:
        other = await harness.sender.recall_if_possible(attempt)
        if other and other.ok:
            fuller.append(other)
            peers += [other] if attempt.after == probe.attempt.after else []
    return Hidden.by(answer, fuller, peers)


async def _done_all_the_same(harness: Harness, probe: Probe, answer: Answer) -> tuple[str, ...]:
    """Returns what a refused request has changed of what the route is for. A product may keep a record of refusals."""
    if not answer.changes or SIGNING_IN.intersection(words_of(probe.route)):
        return ()
    usual = await harness.sender.recall_if_possible(harness.sender.allowed(probe.route))
    its_own = _names(usual) if usual and usual.ok else ()
    records = _RECORDS.difference(words_of(probe.route))
    rows = [row for row in answer.rows if row.after is None or row.meant]
    done = [row for row in rows if row.before or (row.table in its_own and not records & set(words_of(row.table)))]
    return tuple(dict.fromkeys(row.table for row in done))


def _names(answer: Answer) -> tuple[str, ...]:
    return tuple(change.name for change in answer.changes)


def _earlier_step(earlier: Earlier) -> Step:
    if isinstance(earlier, str):
        return Step(f"One fact changes: {earlier}")
    if isinstance(earlier, Ageing):
        return Step(f"First, each time in the {earlier.kind}'s row of {earlier.table} is put back to the year 2000")
    if isinstance(earlier, Choice):
        return Step(f"The request names another {earlier.kind} of the fixture's")
    if isinstance(earlier, Setting):
        where = "".join(f" where {column} is {value}" for column, value in earlier.where.items())
        return Step(f"First, {earlier.table}.{earlier.column} is set to {earlier.value}{where}")
    return Step(f"First, the {earlier.by} sends {earlier.call.route}")
