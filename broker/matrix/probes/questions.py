"""Names what no probe can judge: a right that looks too wide, and a check that nobody in the fixture can come to.

The draft records who is refused, so a role check that was missing even then would otherwise pass in silence.
"""

from collections.abc import AsyncIterator
from dataclasses import replace

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.names import FOR_WANT_OF_A_RIGHT, READERS, method_of, names_a_privilege, outline, rank_of, words_of
from broker.matrix.objects import PERSON
from broker.matrix.probes.judges import marks_of
from broker.matrix.probes.probe import ALLOWED
from broker.matrix.probes.shown import made_up_marks
from broker.matrix.probes.situations import Situation
from broker.matrix.probes.study import RouteStudy, as_text
from broker.matrix.references import grants_access
from broker.matrix.results import Gap
from broker.matrix.rows import is_the_same_value, rows_of
from broker.matrix.sender import Answer
from broker.matrix.verbs import vocabulary

HOW_TO_SETTLE = "If that is meant, waive this with the reason. If not, mend the handler, and record any new refusal."

# Someone who may only read is often let do these, each of which adds something of their own.
_FOR_READERS = vocabulary(
    "comment reply star like watch watcher follow subscribe subscription reaction vote rating bookmark favorite "
    "favourite pin read seen view export download preview report flag leave copy clone duplicate fork"
)
_FOR_STAFF = vocabulary("admin staff superuser internal moderation")


async def wide_rights(study: RouteStudy, studies: list[RouteStudy], situations: list[Situation]) -> AsyncIterator[Gap]:
    found = await _readers_who_write(study, situations) | await _open_to_anyone(study) | await _strangers_shown(study)
    for actor in study.harness.actors.colleagues() if not study.is_a_read else ():
        found |= await _gives_more_than_they_have(study, studies, actor)
        found |= await _deletes_another_way(study, studies, actor)
        found |= await _edits_another_way(study, studies, actor)
    for name, sentence in found.items():
        yield Gap(study.route, "other-person", name, f"{sentence} {HOW_TO_SETTLE}")


async def _readers_who_write(study: RouteStudy, situations: list[Situation]) -> dict[str, str]:
    if study.is_a_read or study.is_by_link or not set(study.kinds) - {PERSON}:
        return {}
    readers = sorted(READERS.intersection(study.harness.actors.colleagues()))
    attempts = {actor: replace(study.own, by=actor) for actor in readers}
    for actor in readers:
        for form in study.single_fields:
            name = f"{actor} with only {form.label}"
            # Any that the draft found refused is a probe.
            if study.is_for_a_draft or study.entry.refuses.get(name) == ALLOWED:
                attempts[name] = replace(study.own, call=form.call, by=actor)
    for each in situations:
        # A colleague may have other rights, but the outsider has only what they are given.
        if each.is_for_reading and each.actors == (OUTSIDER,) and each.bears_on(study):
            after = (*study.own.after, *each.after)
            attempts[f"{OUTSIDER} once {each.label}"] = replace(study.own, by=OUTSIDER, after=after)
    for name, attempt in attempts.items():
        answer = None if study.entry.refuses.get(name, ALLOWED) != ALLOWED else await study.success(attempt)
        if answer and _is_more_than_reading(study, answer):
            tables = ", ".join(change.name for change in answer.changes)
            return {name: f"The {name} may send the caller's request, which changes {tables}."}
    return {}


async def _gives_more_than_they_have(study: RouteStudy, studies: list[RouteStudy], actor: str) -> dict[str, str]:
    """Someone who is refused a route even for their own objects lacks the highest role, and should not give it."""
    for form in study.roles[:1] if grants_access(study.route) else ():
        is_high = form.place and rank_of(form.place.value_in(form.call)) > max(1, rank_of(actor))
        answer = await study.success(replace(study.own, call=form.call, by=actor)) if is_high else None
        for other in studies if answer and answer.changes else ():
            theirs = await other.answer_to(study.harness.sender.allowed(other.route, actor))
            if theirs and theirs.reply.verdict == "403" and await _is_refused(other, actor):
                sentence = f"The {actor} may send the request with {form.label}, and yet is refused {other.route}."
                return {f"{actor} gives {form.label}": sentence}
    return {}


async def _deletes_another_way(study: RouteStudy, studies: list[RouteStudy], actor: str) -> dict[str, str]:
    for form in study.forms if method_of(study.route) != "DELETE" else ():
        answer = await study.success(replace(study.own, call=form.call, by=actor))
        for other in studies if answer and _deleted_by(answer) else ():
            usual = await other.success(other.own) if method_of(other.route) == "DELETE" else None
            if answer and usual and _deleted_by(usual) == _deleted_by(answer) and await _is_refused(other, actor):
                how = " with ".join(filter(None, ("this route", form.label)))
                sentence = f"The {actor} is refused {other.route}, and yet may delete the same rows by {how}."
                return {f"{actor} deletes as {other.route}": sentence}
    return {}


async def _edits_another_way(study: RouteStudy, studies: list[RouteStudy], actor: str) -> dict[str, str]:
    """A check that lists the methods which write may lack PUT, or PATCH."""
    method, _, path = study.route.partition(" ")
    twin = {"PUT": f"PATCH {path}", "PATCH": f"PUT {path}"}.get(method)
    for other in (each for each in studies if each.route == twin):
        answer = await study.success(replace(study.own, by=actor))
        if answer and answer.changes and await _is_refused(other, actor):
            return {f"{actor} edits": f"The {actor} is refused {twin}, and yet may send the caller's {method}."}
    return {}


def _deleted_by(answer: Answer) -> set[str]:
    return {repr((row.table, row.before)) for row in answer.rows if row.after is None}


async def _is_refused(study: RouteStudy, actor: str) -> bool:
    answer = await study.answer_to(replace(study.own, by=actor)) if await study.success(study.own) else None
    return answer is not None and answer.reply.verdict == "403"


async def _open_to_anyone(study: RouteStudy) -> dict[str, str]:
    is_for_staff = _FOR_STAFF.intersection(outline(study.route)) and not set(study.kinds) - {PERSON}
    if not is_for_staff or study.own.by != CALLER or study.entry.public or OUTSIDER not in study.harness.stage.actors:
        return {}
    theirs = await study.success(study.harness.sender.allowed(study.route, OUTSIDER))
    # An answer that is not JSON, and that changes nothing, is probably a page to sign in at.
    if theirs and (theirs.data is not None or theirs.changes) and await study.success(study.own):
        return {"anyone": "By its path this is for staff, and yet both the caller and the outsider may use it."}
    return {}


async def _strangers_shown(study: RouteStudy) -> dict[str, str]:
    """The draft takes no text for a mark if the other side is shown it, so a leak that it met would hide itself."""
    written = study.harness.expectations
    address = study.harness.holdings.get(PERSON, {}).get(OUTSIDER, {}).get("email")
    if not address or written.objects[PERSON].is_open or address in written.marks.get(OUTSIDER, ()):
        return {}
    usual = await study.success(study.own) if study.is_a_read and study.own.by == CALLER else None
    if usual and address in usual.reply.text and address not in usual.request:
        return {"shows the outsider": "The reply to the caller holds the outsider's email address."}
    return {}


def _is_more_than_reading(study: RouteStudy, answer: Answer) -> bool:
    if any(row.before and (row.after is None or row.meant) for row in answer.rows):
        is_their_own = study.own.call.method == "POST" and _is_for_readers(study)
        return not is_their_own
    return any(row.before is None for row in answer.rows) and not _is_for_readers(study)


def _is_for_readers(study: RouteStudy) -> bool:
    literal = [each for each in outline(study.route) if "{" not in each]
    return bool(literal and _FOR_READERS.intersection(words_of(literal[-1])))


async def unreached_checks(study: RouteStudy) -> AsyncIterator[Gap]:
    usual = await study.success(study.own)
    if study.is_a_read or usual is None:
        return
    if method_of(study.route) == "DELETE" and not usual.changes and not study.entry.closed:
        sentence = (
            "The request deletes nothing that is observed, so nothing shows whose objects it can delete. Mend it."
        )
        yield Gap(study.route, "other-value", "no effect", sentence)
    stopped: dict[str, list[str]] = {}
    for form in study.forms[1:]:
        answer = await study.answer_to(study.attempt(form.call))
        if answer and not answer.ok and answer.reply.verdict not in ("401", "403"):
            name, _, value = form.label.partition("=")
            stopped.setdefault(name, []).append(f"{value or name} gets {answer.reply.verdict}")
    for name, said in stopped.items():
        sentence = (
            f"Some forms of the request may not come to their own checks: {', '.join(said)}. "
            "Write a case for each that can succeed, and waive this."
        )
        yield Gap(study.route, "other-value", name, sentence)
    if PERSON in study.kinds:
        async for gap in _roles_that_nobody_has(study, usual):
            yield gap


async def _roles_that_nobody_has(study: RouteStudy, usual: Answer) -> AsyncIterator[Gap]:
    """Where two roles are above every actor, nobody has tried whether the lower can take the higher."""
    await study.harness.reset()
    reading = await study.harness.read()
    rows = [row for change in usual.changes for row in rows_of(reading.get(change.name))]
    for place in study.places:
        unheld = []
        for value in study.inputs.choices(place) if names_a_privilege(place.name) and rows else ():
            answer = await study.answer_to(study.attempt_with(place, value))
            is_held = any(is_the_same_value(row.get(place.name, value), value) for row in rows)
            if answer and answer.reply.verdict in FOR_WANT_OF_A_RIGHT and not is_held:
                unheld.append(as_text(value))
        if len(unheld) > 1:
            sentence = f"No actor is {' or '.join(unheld)}, so what each may give is not tried. Add one of each."
            yield Gap(study.route, "other-value", str(place), sentence)


async def colleagues_let_through(study: RouteStudy) -> list[str]:
    """Returns the colleagues who may read or change the caller's objects by this route."""
    found = []
    for actor in study.harness.actors.colleagues() if study.kinds or study.is_a_read else ():
        answer = await study.success(replace(study.own, by=actor))
        if answer is None or study.is_by_link:
            continue
        shows_them = study.kinds or marks_of(study.harness, [CALLER], repr(made_up_marks(answer.reply.text)))
        if answer.changes or (study.is_a_read and shows_them):
            found.append(actor)
    return found


async def rights_of_colleagues(studies: list[RouteStudy]) -> list[str]:
    """Returns a sentence for each colleague, which says what they may do to the caller's objects."""
    allowed: dict[str, list[str]] = {}
    for study in studies:
        for actor in await colleagues_let_through(study):
            allowed.setdefault(actor, []).append(study.route)
    return [
        f"The {actor} may send these for the caller's objects: {', '.join(each)}." for actor, each in allowed.items()
    ]
