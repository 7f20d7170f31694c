"""Probes in which the outsider works only on what is their own, and the caller must lose nothing by it."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.names import is_a_log, method_of, nouns_in, outline, words_of
from broker.matrix.objects import PERSON
from broker.matrix.observers import changes
from broker.matrix.probes.judges import does_no_harm
from broker.matrix.probes.leaks import is_a_row_of
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.situations import Situation, naming_a_member
from broker.matrix.probes.study import RouteStudy, Variant
from broker.matrix.references import grants_access
from broker.matrix.rows import row_changes
from broker.matrix.sender import Answer, Attempted

CASE = "others-data"


async def bystanders(study: RouteStudy, studies: list[RouteStudy], situations: list[Situation]) -> AsyncIterator[Probe]:
    harness = study.harness
    if study.is_a_read or not study.kinds or study.own.by != CALLER or OUTSIDER not in harness.stage.actors:
        return
    usual = await study.success(study.own)
    theirs = harness.sender.allowed(study.route, OUTSIDER)
    answer = await study.success(theirs)
    objects = harness.expectations.objects
    is_shared = any(objects[kind].shared for kind in study.kinds if kind in objects)
    if usual and answer and _deleted(usual) and answer.call.path != usual.call.path and not is_shared:
        action = "The outsider sends the request for objects of their own"
        yield Probe(CASE, "deletes", action, theirs, partial(_deletes_other_rows, usual), presumed=True)
    call = naming_a_member(study, study.own.call, OUTSIDER)
    grants = [each for each in situations if each.grants in study.kinds and each.actors == (OUTSIDER,)]
    for form in (Variant("", study.own.call), *study.roles[:1]) if call and grants else ():
        attempt = replace(
            study.own, call=naming_a_member(study, form.call, OUTSIDER) or form.call, after=grants[0].after
        )
        name = " with ".join(filter(None, ("the outsider as a member", form.label)))
        action = "The caller lets the outsider in, and then sends the request for them"
        yield Probe(CASE, name, action, attempt, partial(_leaves_their_own, study, grants[0]), presumed=True)
    if method_of(study.route) == "DELETE":
        async for probe in _removal_of_a_common_member(study, studies):
            yield probe


def _deleted(answer: Answer) -> list[tuple[str, object]]:
    """Any request may sweep out old sessions, or empty a cache."""
    rows = [row for row in answer.rows if row.after is None and not is_a_log(row.table)]
    return [(row.table, row.before) for row in rows if not {"cache", "session"}.intersection(words_of(row.table))]


async def _deletes_other_rows(callers: Answer, answer: Answer) -> list[str]:
    """The two people share nothing, so no row is for both of them to delete. This needs no mark."""
    both = _deleted(callers)
    tables = dict.fromkeys(table for table, row in _deleted(answer) if (table, row) in both)
    return [f"it deleted the very rows in {table} that the caller's own request does" for table in tables]


async def _leaves_their_own(study: RouteStudy, grant: Situation, answer: Answer) -> list[str]:
    """The outsider's membership of their own tenant is in the table of the new one, and was there before it."""
    harness = study.harness
    granted = [await study.answer_to(each) for each in grant.after if isinstance(each, Attempted)]
    tables = {row.table for each in granted if each for row in each.rows if row.before is None}
    subject = await harness.actors.subject(OUTSIDER)
    await harness.reset()
    clean = [row.after for row in row_changes(changes({}, await harness.read())) if row.table in tables]
    for row in answer.rows:
        is_altered = row.before and row.table in tables and (row.after is None or row.meant)
        if is_altered and row.before in clean and is_a_row_of(harness, OUTSIDER, subject, row.before or {}):
            return [f"it changed a row of the outsider's in {row.table} that is of their own tenant"]
    return []


async def _removal_of_a_common_member(study: RouteStudy, studies: list[RouteStudy]) -> AsyncIterator[Probe]:
    """The outsider lets a colleague in and out again, while the caller's objects name that colleague."""
    for colleague in study.harness.actors.colleagues()[:1]:
        removal = naming_a_member(study, study.own.call, colleague)
        for other in studies if removal else ():
            is_its_opposite = nouns_in(outline(other.route)) == nouns_in(outline(study.route))
            if other.is_a_read or method_of(other.route) == "DELETE" or not is_its_opposite:
                continue
            grant = naming_a_member(other, other.own.call, colleague)
            if removal and grant:
                after = (*await _naming(colleague, studies), Attempted(grant, OUTSIDER, OUTSIDER))
                attempt = Attempted(removal, OUTSIDER, OUTSIDER, after=after)
                action = f"The outsider lets the {colleague} in, and removes them again"
                judge = partial(_keeps_to_the_outsiders, study, await study.answer_to(study.attempt(removal)))
                yield Probe(CASE, "a member of both", action, attempt, judge, presumed=True)


async def _keeps_to_the_outsiders(study: RouteStudy, callers: Answer | None, answer: Answer) -> list[str]:
    # The reply may well name the member, whom the outsider has come to know.
    problems = await does_no_harm(study, None, replace(answer, reply=replace(answer.reply, text="")))
    return problems + (await _deletes_other_rows(callers, answer) if callers else [])


async def _naming(colleague: str, studies: list[RouteStudy]) -> list[Attempted]:
    """Returns the caller's requests that put the colleague in a field such as `assignee`."""
    found = []
    for study in studies:
        for place, reference in study.references.items():
            if reference.kind == PERSON and place.location == "body" and not grants_access(study.route):
                attempt = study.attempt_with(place, str(replace(reference, actor=colleague)))
                if not study.is_a_read and await study.success(attempt):
                    found.append(replace(attempt, after=()))
    return found
