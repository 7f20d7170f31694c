"""Probes of a share link or an invitation: what it shows, and whether it still works once withdrawn or expired."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.names import is_the_same_noun, method_of, nouns_in, outline, table_called, words_of
from broker.matrix.probes.invitations import invitation_for, stays_out
from broker.matrix.probes.judges import shown_marks
from broker.matrix.probes.other_people import ANONYMOUS
from broker.matrix.probes.probe import Judge, Probe
from broker.matrix.probes.shown import is_the_same_item
from broker.matrix.probes.study import RouteStudy
from broker.matrix.rows import is_the_same_value, rows_of
from broker.matrix.sender import Ageing, Answer, Attempted, times_in
from broker.matrix.verbs import vocabulary

CASE = "other-person"
_WITHDRAWING = vocabulary("revoke cancel disable deactivate unshare withdraw expire")
_EXPIRIES = vocabulary("expire expiry expiration until")


@dataclass(frozen=True)
class Withdrawal:
    """`label` follows "the link that". It `is_certain` if no product would let the link work afterwards."""

    label: str
    step: Attempted | Ageing
    is_certain: bool = True


async def links(study: RouteStudy, studies: list[RouteStudy]) -> AsyncIterator[Probe]:
    invitation = await invitation_for(study, studies)
    judge: Judge
    if invitation:
        kind, use, judge = invitation.kind, invitation.use, stays_out
    elif study.is_by_link and study.is_a_read and study.kinds and OUTSIDER in study.harness.stage.actors:
        kind, use = study.kinds[-1], replace(study.own, by=None if study.entry.public else OUTSIDER)
        judge = partial(_shows_nothing, study)
    else:
        return
    usual = await study.success(use)
    if usual is None:
        return
    sender = use.by or ANONYMOUS
    # The preview of an invitation may go on answering, to say that it was withdrawn.
    is_a_preview = study.is_a_read and "invit" in kind
    async for each in _withdrawals(study, studies, kind, use):
        attempt = replace(use, after=(*use.after, each.step))
        name = f"{sender} with the {kind} that {each.label}"
        action = f"A stranger uses the caller's {kind}, which {each.label}"
        if each.is_certain and not is_a_preview:
            yield Probe(CASE, name, action, attempt, judge, presumed=True)
        else:
            yield Probe(CASE, name, action, attempt)
    fuller = [other.own for other in studies if study.is_a_read and await _shows_the_same(other, usual)]
    if fuller:
        yield Probe(CASE, f"{sender} by the {kind}", f"A stranger reads by the {kind}", use, fuller=tuple(fuller))


async def _withdrawals(
    study: RouteStudy, studies: list[RouteStudy], kind: str, use: Attempted
) -> AsyncIterator[Withdrawal]:
    for other in studies:
        segments = outline(other.route)
        if method_of(other.route) == "DELETE":
            withdraws = any(is_the_same_noun(noun, kind) for noun in nouns_in(segments)[:1])
        else:
            withdraws = other.kinds[-1:] == [kind] and not other.is_a_read and bool(_WITHDRAWING & {*segments[-1:]})
        answer = await other.success(replace(other.own, after=use.after)) if withdraws else None
        if answer and answer.changes:
            yield Withdrawal(f"has had {other.route}", replace(other.own, after=()))

    harness = study.harness
    table = table_called(kind, harness.columns_of_tables())
    await harness.reset()
    id = harness.holdings[kind].get(CALLER, {}).get("id")
    rows = rows_of((await harness.read()).get(table or ""))
    times = {column for row in rows if id and is_the_same_value(row.get("id"), id) for column in times_in(row)}
    if table and times:
        # Without a column for its expiry, a link may be meant to work for ever.
        expires = any(_EXPIRIES.intersection(words_of(column)) for column in times)
        yield Withdrawal("has expired" if expires else "is old", Ageing(kind, table), is_certain=expires)


async def _shows_nothing(study: RouteStudy, answer: Answer) -> list[str]:
    shown = shown_marks(study.harness, answer, [CALLER]) if answer.ok else set()
    return [f"the reply holds the caller's text `{each}`" for each in sorted(shown)[:1]]


async def _shows_the_same(other: RouteStudy, shared: Answer) -> bool:
    answer = await other.success(other.own) if other.is_a_read and not other.is_by_link else None
    return answer is not None and is_the_same_item(answer.data, shared.data)
