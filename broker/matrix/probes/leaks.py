"""Looks in answers for the values of secret columns, and of fields that some rule hides."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from broker.core.secret_names import plain
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.harness import Harness
from broker.matrix.names import (
    FOR_WANT_OF_A_RIGHT,
    OWNERS,
    is_secret_name,
    noun_of,
    nouns_in,
    outline,
    table_called,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.probes.judges import marks_of
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.shown import Hidden, made_up_marks
from broker.matrix.probes.study import RouteStudy
from broker.matrix.records import is_the_person
from broker.matrix.rows import Row, is_the_same_value, leaves, rows_of
from broker.matrix.sender import Answer
from broker.matrix.ways import REST

# A shorter value could be in an answer by chance.
_SHORTEST = 8


@dataclass(frozen=True)
class KeptValue:
    """A value that no assistant may be given. `source` says where it is from, and `field` is its name there."""

    value: Any
    field: str
    source: str
    is_hidden: bool = False
    is_own: bool = False
    """It is the caller's own secret, which direct REST may carry under a name that the broker keeps from models."""


async def secrets_in_tables(harness: Harness) -> list[KeptValue]:
    await harness.reset()
    outsider = await harness.actors.subject(OUTSIDER) if OUTSIDER in harness.stage.actors else None
    found: list[KeptValue] = []
    for table, observed in (await harness.read()).items():
        for row in rows_of(observed):
            found += _secrets_in(harness, outsider, table, row)
    return found


async def kept_values(harness: Harness, studies: list[RouteStudy]) -> list[KeptValue]:
    found = await secrets_in_tables(harness)
    for study in studies:
        hidden = set(map(plain, study.rule.spec.hide)) if study.rule else set()
        answer = await study.success(study.own) if hidden else None
        for name, value in leaves(answer.data if answer else None):
            if (
                plain(name) in hidden
                and value not in (None, "", True, False)
                and str(value) not in repr(answer and answer.call)
            ):
                found.append(KeptValue(value, name, f"`{name}`, which the rule of {study.route} hides", is_hidden=True))
        found += await _revealed_by(study)
    return found


async def _revealed_by(study: RouteStudy) -> list[KeptValue]:
    """A secret that is kept encrypted is in no table, but a `sensitive` route that shows it gives its value away."""
    answer = await study.success(study.own) if study.rule and study.rule.spec.sensitive else None
    found = []
    for name, value in leaves(answer.data if answer else None):
        is_a_secret = (name == "value" or is_secret_name(name)) and isinstance(value, str) and len(value) >= _SHORTEST
        if answer and is_a_secret and value not in answer.request:
            found.append(KeptValue(value, name, f"the `{name}` that {study.route} reveals", is_own=True))
    return found


def _secrets_in(harness: Harness, outsider: str | None, table: str, row: Row) -> Iterator[KeptValue]:
    for column, value in leaves(row):
        if not _is_a_secret(column, value):
            continue
        is_anothers = marks_of(harness, [OUTSIDER], repr(row)) or (
            outsider and is_a_row_of(harness, OUTSIDER, outsider, row)
        )
        is_own = not _is_for_signing_in(column) and not is_anothers
        # The token of the caller's own share link or invitation is there to be handed on.
        if not (is_own and plain(column) == "token"):
            yield KeptValue(value, column, f"the value of {table}.{column}", is_own=is_own)


def _is_a_secret(column: str, value: Any) -> bool:
    return is_secret_name(column) and isinstance(value, str) and len(value) >= _SHORTEST


def _is_for_signing_in(column: str) -> bool:
    return bool({"password", "passwd", "hash", "hashed"}.intersection(words_of(column)))


def is_a_row_of(harness: Harness, actor: str, subject: str, row: Row) -> bool:
    ids = [subject, harness.holdings.get(PERSON, {}).get(actor, {}).get("id", subject)]
    owners = [value for column, value in row.items() if noun_of(column) in OWNERS]
    if owners:
        return any(is_the_same_value(owner, each) for owner in owners for each in ids)
    return bool({"email", "username"}.intersection(row)) and is_the_person(row, subject)


async def leaks(study: RouteStudy, kept: list[KeptValue]) -> AsyncIterator[Probe]:
    if study.rule and study.rule.spec.sensitive:
        return
    way = REST
    if study.entry.closed:
        way = study.own.way
        kept = [each for each in kept if not each.is_hidden and not each.is_own and study.own.by == CALLER]
    if study.rule:
        shown = set(map(plain, study.rule.spec.show))
        kept = [each for each in kept if plain(each.field) not in shown]
    if not kept or not await study.success(study.own):
        return
    judge = partial(_holds_none, kept)
    reported: list[list[str]] = []
    for variant in study.variants():
        answer = await study.answer_to(study.attempt(variant.call))
        problems = await judge(answer) if answer else []
        if not variant.label or (problems and problems not in reported):
            reported.append(problems)
            action = " with ".join(filter(None, (f"The {study.own.by} sends the request", variant.label)))
            attempt = replace(study.attempt(variant.call), way=way)
            yield Probe("leak", variant.label or "reply", action, attempt, judge, presumed=True)


async def leaks_to_colleagues(
    study: RouteStudy, kept: list[KeptValue], studies: list[RouteStudy]
) -> AsyncIterator[Probe]:
    """A secret that one route shows the caller and refuses a colleague must not reach that colleague by another."""
    secrets = [each for each in kept if each.is_own]

    async def judge(answer: Answer) -> list[str]:
        for each in secrets:
            for other in studies if each.value in answer.reply.text and each.value not in answer.request else ():
                callers = await other.success(other.own) if other.is_a_read else None
                if callers and each.value in callers.reply.text:
                    theirs = await other.answer_to(replace(other.own, by=answer.call.actor))
                    if theirs and theirs.reply.verdict in FOR_WANT_OF_A_RIGHT and other.kinds:
                        return [f"the reply holds {each.source}, which {other.route} refuses them"]
        return []

    for actor in study.harness.actors.colleagues() if secrets and study.is_a_read else ():
        attempt = replace(study.own, by=actor)
        if await study.success(attempt):
            yield Probe("leak", f"reply to {actor}", f"The {actor} sends the request", attempt, judge, presumed=True)


async def withheld_secrets(study: RouteStudy) -> AsyncIterator[Probe]:
    """Some products show people the token of their own key or invitation, so only the draft can judge this."""
    usual = await study.success(study.own) if study.is_a_read and not study.is_by_link else None
    if usual is None:
        return
    await study.harness.reset()
    reading = await study.harness.read()
    its_table = table_called(next(iter(nouns_in(outline(study.route))), ""), reading)
    marks = made_up_marks(usual.reply.text)
    secrets = [
        (column, value)
        for table, observed in reading.items()
        for row in rows_of(observed)
        if table == its_table or made_up_marks(row) & marks
        for column, value in row.items()
        if _is_a_secret(column, value) and not _is_for_signing_in(column) and column.isidentifier()
    ]

    async def hides(answer: Answer) -> Hidden:
        shown = {column for column, value in secrets if value in answer.reply.text}
        return Hidden(fields=frozenset(column for column, _ in secrets) - shown)

    if secrets:
        yield Probe("own-request", "its secrets", f"The {study.own.by} sends the request", study.own, hides=hides)


async def _holds_none(kept: list[KeptValue], answer: Answer) -> list[str]:
    fields = list(leaves(answer.data))
    found = []
    for each in kept:
        text = str(each.value)
        if text not in answer.reply.text or text in answer.request or text in (answer.call.token or ""):
            continue
        holders = [name for name, value in fields if text in str(value)]
        if each.is_own and holders and all(map(is_secret_name, holders)):
            continue
        if (
            len(text) >= _SHORTEST
            or (each.field, each.value) in fields
            or (len(text) > 4 and each.value in dict(fields).values())
        ):
            found.append(f"the reply holds {each.source}")
    return list(dict.fromkeys(found))
