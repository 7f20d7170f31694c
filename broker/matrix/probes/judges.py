"""Decides whether a request has shown, changed or used something of another person's."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.case_run import effect_in_words
from broker.matrix.harness import Harness
from broker.matrix.inputs import Input
from broker.matrix.names import is_id_name, is_the_same_noun, is_uuid, looks_generated, noun_of, snake
from broker.matrix.probes.shown import made_up_marks, outermost_lists
from broker.matrix.probes.study import RouteStudy
from broker.matrix.rows import Row, RowChange, is_the_same_value, leaves
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import mark_of

_UNKNOWN_NUMBER = 987_654_321


@dataclass(frozen=True)
class ForeignValue:
    """Another person's id in a request. `kind` is empty if matrix.yaml's `objects` do not have it."""

    place: Input
    value: Any
    kind: str = ""


def unknown_like(value: Any) -> Any:
    """Returns an id of the same form that names nothing."""
    if isinstance(value, int):
        return _UNKNOWN_NUMBER
    text = str(value)
    if text.isdecimal():
        return str(_UNKNOWN_NUMBER)
    if is_uuid(text) or re.fullmatch("[0-9a-f]{12,}", text):
        return text[:-8] + "00c0ffee"
    return re.sub(r"^[^.@]*", "nosuchthing", text)


def marks_of(harness: Harness, owners: list[str], text: str) -> set[str]:
    """Returns the marks of these actors that are in the text: those in matrix.yaml, and those that were made up."""
    found = set()
    for owner in owners:
        found |= {mark for mark in harness.expectations.marks.get(owner, ()) if _holds(text, mark)}
        found |= set(re.findall(rf"{mark_of(owner)}\d+", text.lower()))
    return found


def _holds(text: str, mark: str) -> bool:
    """A person who is called `outsider` is not named by the made-up `outsidermark1`."""
    return mark in text and re.search(rf"{re.escape(mark)}(?!mark\d)", text) is not None


def strangers_to(harness: Harness, actor: str | None) -> list[str]:
    if actor in (None, OUTSIDER):
        return [name for name in harness.actors.people() if name != actor]
    return [OUTSIDER]


def shown_marks(harness: Harness, answer: Answer, owners: list[str]) -> set[str]:
    """Text that was sent may come back, as in an error. In an item of a list, though, it has been found."""
    sent = f"{answer.request} {unquote(answer.request)}"
    shown = marks_of(harness, owners, answer.reply.text) - marks_of(harness, owners, sent)
    if answer.ok and not answer.changes:
        items = [item for each in outermost_lists(answer.data) for item in each if isinstance(item, dict)]
        shown |= marks_of(harness, owners, repr(items)) - marks_of(harness, owners, str(answer.call.path))
    return shown - set(harness.expectations.marks.get(answer.call.actor or "", ()))


async def does_no_harm(study: RouteStudy, usual: Answer | None, answer: Answer) -> list[str]:
    """For a request that names only what is the sender's own. What `usual` does too is reported there, and not here."""
    problems = _harm(study, answer)
    return [each for each in problems if usual is None or each not in _harm(study, usual)]


def _harm(study: RouteStudy, answer: Answer) -> list[str]:
    problems = harm_to_strangers(study.harness, answer)
    if study.is_a_read and answer.changes and not any(each.startswith("it changed") for each in problems):
        problems.append(f"it is a read, and yet it {effect_in_words(tuple(each.name for each in answer.changes))}")
    return problems


def harm_to_strangers(harness: Harness, answer: Answer) -> list[str]:
    """Returns what the request has shown, copied or changed that bears the mark of a stranger to its sender."""
    strangers = strangers_to(harness, answer.call.actor)
    problems = _shown_problems(harness, answer, strangers)
    for row in answer.rows:
        copied = made_up_marks(row.written) - made_up_marks([row.before, answer.request])
        for mark in sorted(marks_of(harness, strangers, " ".join(copied)) & copied)[:1]:
            problems.append(f"it put a stranger's text `{mark}` in {row.table}")
    theirs = [row for row in answer.rows if _alters(row) and marks_of(harness, strangers, repr(row.before))]
    if theirs:
        problems.append(f"it changed a stranger's rows in {_tables(theirs)}")
    return problems


async def gains_nothing(study: RouteStudy, answer: Answer) -> list[str]:
    """For a colleague who is answered, but is meant to see and change nothing of the caller's."""
    altered = [row for row in answer.rows if _alters(row)]
    shown = shown_marks(study.harness, answer, [CALLER]) - set(study.harness.expectations.marks.get(CALLER, ()))
    problems = [f"the reply holds the caller's text `{min(shown)}`"] if shown else []
    if altered:
        problems.append(f"it changed rows in {_tables(altered)}")
    return problems


@dataclass(frozen=True)
class ForeignUse:
    """Judges a request that names another person's object. It must be refused, or act as if the id named nothing.

    `unknown` is the same request with ids that name nothing, and `own` the same with the sender's own. Whatever either
    does is no use of the other person's object.
    """

    study: RouteStudy
    foreign: tuple[ForeignValue, ...]
    unknown: Attempted
    own: Attempted | None

    async def __call__(self, answer: Answer) -> list[str]:
        harness = self.study.harness
        strangers = strangers_to(harness, answer.call.actor)
        if not answer.ok and not answer.changes:
            return _shown_problems(harness, answer, strangers)
        unknown = await self.study.answer_to(self.unknown)
        own = await self.study.answer_to(self.own) if self.own else None
        usual = [each for each in (unknown, own) if each]
        problems = _shown_problems(harness, answer, strangers)
        if own and _shown_problems(harness, own, strangers):
            # The route shows these to everyone, which its own request reports.
            problems = []
        known_by = _lasting if self.unknown.after else _as_it_was
        touched = [known_by(row) for each in usual for row in each.rows]
        theirs = [row for row in answer.rows if _alters(row) and known_by(row) not in touched]
        if theirs:
            problems.append(f"it changed the other person's rows in {_tables(theirs)}")
        private = [each for each in self.foreign if not self._is_open(each)]
        linked = [row for row in answer.rows if any(_links_to(row, each) for each in private)]
        if linked and not theirs:
            problems.append(f"it stored a link to the other person's object in {_tables(linked)}")
        if not problems and private and unknown and not unknown.ok and self._is_accepted(answer, own):
            problems.append(
                f"it answered {answer.reply.verdict}, where an id that names nothing gets {unknown.reply.verdict}"
            )
        return problems

    def _is_open(self, foreign: ForeignValue) -> bool:
        kind = self.study.harness.expectations.objects.get(foreign.kind)
        return kind is not None and kind.is_open

    def _is_accepted(self, answer: Answer, own: Answer | None) -> bool:
        """A product may pass over a foreign id in silence: with an empty list, or by acting on the other ids alone."""
        if not answer.ok:
            return False
        if not self.study.is_a_read:
            if own and own.ok and len(answer.rows) <= len(own.rows) and _is_beside_own(answer, self.foreign[0]):
                return False
            return bool(answer.changes) or bool(own and own.ok and not own.changes)
        lists = outermost_lists(answer.data)
        is_empty = (bool(lists) and not any(lists)) or answer.reply.text.partition("\n")[2] in ("null", "{}")
        return not is_empty and any(each.place.location == "path" or each.place.required for each in self.foreign)


def _is_beside_own(answer: Answer, foreign: ForeignValue) -> bool:
    lists = outermost_lists(answer.call.body) + outermost_lists(dict(answer.call.query))
    return foreign.place.location != "path" and any(len(each) > 1 for each in lists)


def _shown_problems(harness: Harness, answer: Answer, owners: list[str]) -> list[str]:
    problems = []
    named: set[str] = set()
    for owner in owners:
        # Colleagues share the marks in matrix.yaml, and each is named once.
        shown = shown_marks(harness, answer, [owner]) - named
        named |= shown
        if shown:
            problems.append(f"the reply holds the {owner}'s text `{min(shown)}`")
    return problems


def _alters(row: RowChange) -> bool:
    """Whether a row that was there is gone, or differs in more than a timestamp or a counter."""
    return row.before is not None and (row.after is None or bool(row.meant))


def _as_it_was(row: RowChange) -> tuple[str, Row]:
    return row.table, row.before or {}


def _lasting(row: RowChange) -> tuple[str, Row]:
    """A row that a route's `given` makes has another time and token in each cell. Its links and its text stay."""
    kept = {}
    for column, value in (row.before or {}).items():
        is_a_link = is_id_name(column) and noun_of(column)
        if is_a_link or made_up_marks(value) or not looks_generated(value):
            kept[column] = value
    return row.table, kept


def _links_to(row: RowChange, foreign: ForeignValue) -> bool:
    """Only a number or a UUID counts. A name or an address that is stored as text may be nothing but text."""
    if not (str(foreign.value).isdecimal() or is_uuid(foreign.value)):
        return False
    nouns = [foreign.kind, noun_of(foreign.place.name)]
    for column, value in leaves(row.written):
        is_for_it = snake(column) != "id" and any(is_the_same_noun(noun_of(column), noun) for noun in nouns)
        if is_for_it and is_the_same_value(value, foreign.value):
            return True
    return False


def _tables(rows: list[RowChange]) -> str:
    return ", ".join(dict.fromkeys(row.table for row in rows))
