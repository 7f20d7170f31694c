"""Defines a probe, and runs one as a cell."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from broker.matrix.case_run import effect_in_words
from broker.matrix.harness import Harness
from broker.matrix.names import SIGNING_IN, words_of
from broker.matrix.probes.shown import HIDES, Hidden
from broker.matrix.results import Cell, State, Step
from broker.matrix.sender import Answer, Attempted
from broker.matrix.verbs import vocabulary

NOTHING = "nothing"
"""In `refuses`: the request is answered, but it shows and changes nothing of the other person's."""

_RECORDS = vocabulary("event history log attempt audit activity request")
_EXPECTED = {
    "side-door": "nothing that a guarded route does",
    "mass-assignment": "the value is not stored",
    "leak": "no secret and no hidden field",
}

Judge = Callable[[Answer], Awaitable[list[str]]]
"""Returns what is wrong with an answer."""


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

    @property
    def route(self) -> str:
        return self.attempt.call.route


async def run_probe(harness: Harness, probe: Probe) -> Cell | None:
    """Returns None if the probe names an object that its owner lacks, or meets a rate limit of the product's."""
    recorded = harness.expectations.routes[probe.route].refuses.get(probe.name)
    answer = await harness.sender.recall_if_possible(probe.attempt)
    if answer is None or answer.reply.verdict == "429":
        return None
    verdict = answer.reply.verdict
    problems = []
    expected = _EXPECTED.get(probe.case, "nothing of another person's")
    if recorded and recorded.startswith(HIDES):
        expected = recorded
        hidden = await hidden_by(harness, probe, answer)
        if hidden is not None:
            problems += Hidden.read(recorded).problems_with(hidden)
    elif recorded and recorded != NOTHING:
        expected = recorded
        if verdict != recorded:
            problems.append(f"it answered {verdict}, where matrix.yaml says that it refuses with {recorded}")
    if verdict.startswith("4"):
        done = await _done_all_the_same(harness, probe, answer)
        problems += [f"it refused, and yet {effect_in_words(done)}"] if done else []
    if probe.judge and (probe.presumed or recorded == NOTHING):
        problems = await probe.judge(answer) + problems
    steps = [_earlier_step(each) for each in probe.attempt.after]
    steps.append(
        Step(
            probe.action,
            actor=probe.attempt.by or "nobody",
            request=answer.request,
            reply=answer.reply.text,
            expected=expected,
            observed=f"{verdict}; {effect_in_words(_names(answer))}",
            changes=answer.changes,
            problems=problems,
        )
    )
    state: State = "failed" if problems else "held"
    way = probe.attempt.way
    return Cell(probe.route, way.path, way.tool, probe.case, state, "; ".join(problems), steps, probe.name)


async def hidden_by(harness: Harness, probe: Probe, answer: Answer) -> Hidden | None:
    """Returns None if the request is refused, and so shows nothing at all."""
    if not answer.ok:
        return None
    fuller = [await harness.sender.recall_if_possible(each) for each in probe.fuller]
    return Hidden.by(answer, [each for each in fuller if each and each.ok])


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


def _earlier_step(earlier: Attempted | str) -> Step:
    if isinstance(earlier, str):
        return Step(f"One fact changes: {earlier}")
    return Step(f"First, the {earlier.by} sends {earlier.call.route}")
