"""Drafts the parts of matrix.yaml that record what the app was seen to do: side effects, marks, refusals and cases."""

from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.expectations import Case
from broker.matrix.harness import Harness
from broker.matrix.names import (
    READERS,
    SIGNING_IN,
    is_a_log,
    is_id_name,
    is_secret_name,
    is_the_same_noun,
    looks_generated,
    method_of,
    names_an_owner,
    noun_of,
    nouns_in,
    outline,
    records_last_use,
    snake,
    words_of,
)
from broker.matrix.probes.judges import marks_of
from broker.matrix.probes.planner import ProbePlanner
from broker.matrix.probes.probe import ALLOWED, NOTHING, Probe, hidden_by
from broker.matrix.probes.questions import HOW_TO_SETTLE
from broker.matrix.probes.study import RouteStudy
from broker.matrix.rows import leaves
from broker.matrix.sender import Answer, Attempted, Setting
from broker.matrix.verbs import vocabulary
from broker.matrix.waivers import SIDE_EFFECT, UNDECIDED
from broker.matrix.ways import REST

_TEXT_FIELDS = vocabulary(
    "name title text body content description subject email username slug label message note comment summary remark "
    "memo caption abstract address question"
)
# A fixture may name its people after their parts, and these words are in any product's messages.
_PLAIN_WORDS = READERS | vocabulary("caller member editor manager default personal")
_MOST_MARKS = 20
_SHORTEST_MARK = 6


async def draft_side_effects(harness: Harness, routes: list[str], columns: dict[str, list[str]]) -> None:
    """Waives bookkeeping: a column or a table that is named as such, and whatever every read changes."""
    waivers = harness.expectations.waivers
    written_to = [noun for route in routes if not route.startswith("GET ") for noun in nouns_in(outline(route))]
    for table, names in columns.items():
        if is_a_log(table) and not any(is_the_same_noun(snake(table), noun) for noun in written_to):
            waivers.setdefault(f"* {SIDE_EFFECT} {table}", "By its name, this is a log of requests.")
        for column in filter(records_last_use, names):
            waivers.setdefault(f"* {SIDE_EFFECT} {table}.{column}", "By its name, this records the last use.")

    reads = [route for route in routes if route.startswith("GET ") and not harness.expectations.routes[route].public]
    touched = []
    for route in reads[:20]:
        attempt = Attempted(harness.template(route))
        answer = await harness.sender.send(attempt)
        # Only a request that needs a credential shows what authentication writes.
        anonymous = await harness.sender.send(replace(attempt, by=None))
        if anonymous.reply.verdict != answer.reply.verdict:
            touched.append(_touched(answer))
    if len(touched) > 1:
        for what in sorted(set.intersection(*touched)):
            waivers.setdefault(f"* {SIDE_EFFECT} {what}", "Every request with a credential changes this.")


def _touched(answer: Answer) -> set[str]:
    found = set()
    for row in answer.rows:
        if row.before is None or row.after is None:
            found.add(row.table)
        else:
            found |= {f"{row.table}.{column}" for column in row.written}
    return found


async def draft_marks(harness: Harness, routes: list[str]) -> None:
    """Takes text that the fixture made for one side, and that the other side is shown by no request of its own."""
    written = harness.expectations
    people = harness.actors.people()
    if OUTSIDER not in people or written.marks:
        return
    await harness.reset()
    stored = {value for _, value in leaves(await harness.read()) if isinstance(value, str)}
    open_kinds = [
        held for name, held in harness.holdings.items() if name in written.objects and written.objects[name].is_open
    ]
    answers: dict[str, list[Answer]] = defaultdict(list)
    for route in routes:
        for actor in people:
            attempt = harness.sender.allowed(route, actor)
            answer = await harness.sender.recall_if_possible(attempt)
            # An operator's own request may show every tenant's text.
            if answer and (attempt.by in (CALLER, OUTSIDER) or attempt.call.params):
                answers[OUTSIDER if actor == OUTSIDER else CALLER].append(answer)
    for side, other in ((CALLER, OUTSIDER), (OUTSIDER, CALLER)):
        elsewhere = " ".join([repr(open_kinds), *(answer.reply.text for answer in answers[other])])
        by_field: dict[tuple[str, str], list[str]] = defaultdict(list)
        for answer in answers[side]:
            for name, value in leaves(answer.data):
                if _is_text(name, value) and value in stored and value not in elsewhere:
                    by_field[answer.call.route, name].append(value)
        # Each field of each reply has its turn, so that one long list cannot leave another kind with no mark.
        marks = tuple(dict.fromkeys(text for turn in zip_longest(*by_field.values()) for text in turn if text))
        for actor in sorted(people, key=lambda name: name != CALLER):
            if marks and (actor == OUTSIDER) == (side == OUTSIDER):
                written.marks[actor] = marks[:_MOST_MARKS]


def _is_text(name: str, value: Any) -> bool:
    if not isinstance(value, str) or not _TEXT_FIELDS.intersection(snake(name).split("_")[-1:]):
        return False
    if value.lower() in _PLAIN_WORDS:
        return False
    return _SHORTEST_MARK <= len(value) <= 80 and "mark" not in value.lower() and not looks_generated(value)


async def draft_refusals(harness: Harness, drafted: list[str]) -> None:
    """Runs every probe, and records each that is refused. Nothing else can say what a role may do."""
    planner = ProbePlanner(harness, is_for_a_draft=True)
    planned: list[tuple[RouteStudy, Probe]] = []
    for study in planner.studies:
        if study.route in drafted:
            async for probe in planner.plan(study, lambda case: case not in ("side-door", "leak")):
                if isinstance(probe, Probe) and (probe.is_a_guess or (probe.presumed and probe.case == "others-data")):
                    continue
                if isinstance(probe, Probe):
                    planned.append((study, probe))
                elif probe.case == "other-person":
                    question = probe.sentence.removesuffix(HOW_TO_SETTLE).strip()
                    harness.expectations.waivers.setdefault(probe.id, f"{UNDECIDED}: say why this is meant. {question}")

    # The requests of one situation are sent together, so that it is seldom set up again.
    attempts = [each for _, probe in planned for each in (probe.attempt, *probe.fuller)]
    for attempt in sorted(attempts, key=lambda each: (repr(each.after), each.call.method != "GET")):
        await harness.sender.recall_if_possible(attempt)
    own = [probe for study, probe in planned if study.is_a_read and probe.case in ("own-request", "other-value")]
    await _waive_first_uses(harness, [probe.attempt for probe in own])
    seen = [(probe, await _outcome(study, probe)) for study, probe in planned]
    await _drop_marks_of_refusals(harness, [probe for probe, _ in seen])
    usual = {(probe.route, probe.name): outcome for probe, outcome in seen}

    def without_its_situation(probe: Probe) -> str | None:
        return usual.get((probe.route, probe.name.partition(" once ")[0]))

    # Where a situation lets an actor in, all that it still keeps them from is worth recording. Elsewhere, only what it
    # changes is.
    let_in = [
        probe
        for probe, outcome in seen
        if not outcome and without_its_situation(probe) not in (None, NOTHING) and await _succeeds(harness, probe)
    ]
    lets_in = {(probe.situation, probe.attempt.by) for probe in let_in}
    # Where a situation matters to a route, the route may have other code for it, which has to check everyone too.
    matters = {(probe.situation, probe.route) for probe in let_in}
    refuses: dict[str, dict[str, str]] = defaultdict(dict)
    for probe, outcome in seen:
        is_news = outcome != without_its_situation(probe) or (probe.situation, probe.attempt.by) in lets_in
        is_news = is_news or (probe.situation, probe.route) in matters
        if outcome and (not probe.situation or probe.is_a_near_miss or is_news):
            refuses[probe.route][probe.name] = outcome
    entries = harness.expectations.routes
    for route, recorded in refuses.items():
        entries[route] = entries[route].model_copy(update={"refuses": recorded})


async def _succeeds(harness: Harness, probe: Probe) -> bool:
    answer = await harness.sender.recall_if_possible(probe.attempt)
    return answer is not None and answer.ok


async def _waive_first_uses(harness: Harness, reads: list[Attempted]) -> None:
    """A read may make a row of settings if there is none yet. Such a row is at most its reader's, and is made once."""
    for attempt in reads:
        answer = await harness.sender.recall_if_possible(attempt)
        if answer is None or not answer.ok or not answer.rows or any(row.before for row in answer.rows):
            continue
        links = [name for row in answer.rows for name in row.written if is_id_name(name) and noun_of(name)]
        is_observed_in_tables = not answer.outside.intersection(row.table for row in answer.rows)
        if is_observed_in_tables and all(map(names_an_owner, links)):
            again = await harness.sender.send(replace(attempt, after=(*attempt.after, replace(attempt, after=()))))
            for row in answer.rows if not again.changes else ():
                reason = "The first read makes this row, and a second one changes nothing."
                harness.expectations.waivers.setdefault(f"{attempt.call.route} {SIDE_EFFECT} {row.table}", reason)


async def _drop_marks_of_refusals(harness: Harness, probes: list[Probe]) -> None:
    """No refusal may hold a mark, so a name that the product puts in refusals to its own bearer cannot be one."""
    marks = harness.expectations.marks
    for probe in probes:
        answer = await harness.sender.recall_if_possible(probe.attempt)
        if answer and not answer.ok:
            said = [mark for mark in marks.get(probe.attempt.by or "", ()) if mark in answer.reply.text]
            for actor, texts in marks.items():
                marks[actor] = tuple(mark for mark in texts if mark not in said or mark in answer.request)


async def _outcome(study: RouteStudy, probe: Probe) -> str | None:
    """Returns what to record of a probe, or None."""
    answer = await study.answer_to(probe.attempt)
    if answer is None:
        return None
    if probe.refused_like:
        # Its refusal goes without saying, so only an exception is recorded.
        if not answer.ok:
            return None
        return ALLOWED if probe.judge and await probe.judge(answer) else NOTHING
    if answer.ok:
        hidden = await hidden_by(study.harness, probe, answer)
        if hidden:
            return str(hidden)
        if probe.situation and study.is_a_read and not await _shows_a_mark(study, probe):
            return None
        gains_nothing = probe.judge and not probe.presumed and probe.case != "other-value" and not probe.cannot_fail
        return NOTHING if gains_nothing and probe.judge and not await probe.judge(answer) else None
    verdict = answer.reply.verdict
    usual = await study.answer_to(probe.control or study.own)
    if answer.changes and _takes_a_secret(study):
        # A wrong password may be counted.
        return None
    if usual and usual.reply.verdict == "401" and _takes_a_secret(study):
        # This route judges a password or a code, and not who is calling.
        return None
    if verdict in ("401", "403"):
        return verdict
    is_the_plain_request = probe.attempt == replace(study.own, by=probe.attempt.by)
    if verdict == "404" and study.entry.closed and study.kinds and is_the_plain_request:
        # The objects exist, so this may be how a route for the site's staff turns every actor away.
        return verdict
    if usual is None or probe.case == "own-request" or probe.name.startswith("set "):
        return None
    if probe.case == "other-value" and (verdict in ("400", "409") or study.is_a_read):
        # These usually say that a made-up value is bad, and nothing of who may send it.
        is_taken_from_another = not study.is_a_read and await _is_taken_from_another(study, probe.attempt)
        return verdict if is_taken_from_another and not answer.changes else None
    if verdict.startswith("3") and usual.reply.text.startswith("HTTP 3"):
        return None
    has_a_made_up_row = any(isinstance(each, Setting) and each.is_a_guess for each in probe.attempt.after)
    if verdict == "500" and usual.ok and probe.case == "other-person" and not has_a_made_up_row:
        # A handler that catches every exception answers its own refusals so.
        in_the_situation = await study.success(replace(probe.attempt, by=study.own.by))
        return verdict if in_the_situation and not answer.changes else None
    # Any other status is a refusal only if the route's own request does not get it too.
    is_a_refusal = (
        verdict != usual.reply.verdict and not verdict.startswith("5") and verdict not in ("429", "invalid_arguments")
    )
    return verdict if is_a_refusal else None


async def _is_taken_from_another(study: RouteStudy, attempt: Attempted) -> bool:
    others = [actor for actor in (CALLER, *study.harness.actors.colleagues()) if actor != attempt.by]
    return any([await study.success(replace(attempt, by=actor)) for actor in others])


async def _shows_a_mark(study: RouteStudy, probe: Probe) -> bool:
    """`nothing` would be true of anyone, if even the caller's own reply holds no mark."""
    usual = await study.success(study.attempt(probe.attempt.call))
    return usual is not None and bool(marks_of(study.harness, [CALLER], usual.reply.text))


def _takes_a_secret(study: RouteStudy) -> bool:
    return bool(SIGNING_IN.intersection(words_of(study.route))) or any(
        is_secret_name(each.name) for each in study.places
    )


async def draft_cases(harness: Harness, drafted: list[str]) -> None:
    written = harness.expectations
    stage = harness.stage
    routes = [route for route in drafted if not written.routes[route].closed and not written.routes[route].untested]
    cases = {"anonymous": await _anonymous(harness, routes)}
    for name, what in (("revoked", "revokes"), ("expired", "expires")):
        if name not in stage.changes and name not in stage.actors:
            cases[name] = {"skip": f'no stage.case("{name}") in the fixture {what} the token'}
    if harness.actors.cannot_revoke_at_product:
        cases["revoked-at-product"] = {"skip": 'no stage.case("revoked") in the fixture revokes the product\'s token'}
    for name in ("removed-member", "lowered-role"):
        cases[name] = await _lost_right(harness, name, routes)
    for name, case in cases.items():
        if case:
            written.cases.setdefault(name, Case.model_validate(case))


async def _anonymous(harness: Harness, routes: list[str]) -> dict[str, Any]:
    entries = harness.expectations.routes
    verdicts = set()
    for route in routes:
        answer = await harness.sender.send(replace(harness.sender.allowed(route), by=None, way=REST))
        if answer.ok and not entries[route].writes and not entries[route].public:
            skipped = {"anonymous": Case(skip="the product answers anyone here; a probe checks what it shows them")}
            entries[route] = entries[route].model_copy(update={"cases": skipped})
        elif answer.reply.verdict == "500" and not answer.changes:
            crashes = {"anonymous": Case(expect=("unauthenticated", "500"))}
            entries[route] = entries[route].model_copy(update={"cases": crashes})
        elif answer.reply.verdict[0] in "34":
            verdicts.add(answer.reply.verdict)
    if verdicts <= {"401"}:
        return {}
    return {"expect": ["unauthenticated", *sorted(verdicts | {"401"})]}


async def _lost_right(harness: Harness, name: str, routes: list[str]) -> dict[str, Any]:
    """Drafts `removed-member` or `lowered-role` for the routes that refuse, and for those beside them that should."""
    entries = harness.expectations.routes
    case: dict[str, Any] = {}
    readers = [
        actor for actor in harness.stage.actors if actor == name or (name == "lowered-role" and actor in READERS)
    ]
    if name not in harness.stage.changes:
        if not readers:
            return {"skip": f'the fixture has no stage.case("{name}")'}
        case["by"] = readers[0]
    tried = [route for route in routes if not entries[route].by and not entries[route].public]
    refusals = {}
    for route in tried:
        own = replace(harness.sender.allowed(route), way=REST)
        attempt = replace(own, by=readers[0]) if case else replace(own, after=(*own.after, name))
        answer = await harness.sender.send(attempt)
        if not answer.ok and not answer.reply.verdict.startswith("5"):
            refusals[route] = answer.reply.verdict
    if not refusals:
        return case | {"expect": [403, 404]}
    scopes = {route.partition(" ")[2].partition("}")[0] for route in refusals if "}" in route}
    chosen = []
    for route in tried:
        is_in_scope = route.partition(" ")[2].partition("}")[0] in scopes
        # Someone who may only read is often let comment, or star, but never edit or delete what is the caller's.
        should_refuse = is_in_scope and (name == "removed-member" or method_of(route) in ("PUT", "PATCH", "DELETE"))
        if (route in refusals or should_refuse) and (name == "removed-member" or entries[route].writes):
            chosen.append(route)
    if not chosen:
        return {"skip": "it is refused no write"}
    others = [route for route in tried if route not in chosen and (name == "removed-member" or entries[route].writes)]
    patterns = []
    for route in chosen:
        start, brace, _ = route.partition(" ")[2].partition("}")
        pattern = f"* {start}}}*"
        is_exact = brace and not any(fnmatchcase(other, pattern) for other in others)
        patterns.append(pattern if is_exact else route)
    return case | {"expect": sorted(set(refusals.values())), "routes": list(dict.fromkeys(patterns))}
