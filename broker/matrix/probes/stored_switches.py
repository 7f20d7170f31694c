"""Finds the columns that may decide who gets in, and that no request of an actor's need be able to set."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import Column, Table

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.harness import Harness
from broker.matrix.names import (
    LEVELS,
    STATES,
    VISIBILITY,
    is_a_log,
    is_id_name,
    is_the_same_noun,
    is_time_name,
    noun_of,
    records_last_use,
    snake,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.probes.situations import Situation, with_those_below
from broker.matrix.probes.study import RouteStudy, as_text
from broker.matrix.records import is_the_person
from broker.matrix.rows import Row, is_the_same_value, rows_of
from broker.matrix.scratch import described_table, targets_of, type_of
from broker.matrix.sender import Setting
from broker.matrix.states import KnownStates
from broker.matrix.verbs import vocabulary

_TELLING = VISIBILITY | LEVELS | STATES | vocabulary("can allow allowed is has deleted revoked accepted approved")
_OUT_OF_SIGHT = VISIBILITY | vocabulary("deleted pending suspended")
_BOOKKEEPING = vocabulary("created updated modified changed joined added timestamp")
_MOST_FOR_AN_OBJECT = 12
_MOST_STATES = 4


@dataclass(frozen=True)
class Selection:
    """The rows of a table in which one column has one value."""

    table: Table
    key: str
    rows: list[Row]


class StoredSwitches:
    """A switch is a boolean, a state, or a time that may be empty: in an object's row, or in one that belongs to it."""

    def __init__(self, harness: Harness, studies: list[RouteStudy]) -> None:
        self._harness = harness
        self._studies = studies
        self._states = KnownStates(harness)
        self._tables: dict[str, list[Row]] = {}
        self._described: dict[str, Table] = {}

    async def situations(self, by_requests: list[Situation]) -> list[Situation]:
        """It leaves out what one of `by_requests` does too."""
        harness = self._harness
        await harness.reset()
        reading = await harness.read()
        self._tables = {name: rows_of(reading.get(name)) for name in harness.columns_of_tables() if not is_a_log(name)}
        own = {name: self._row_of(name, held.get(CALLER, {})) for name, held in harness.holdings.items()}
        of_kinds = {each.table.name for each in own.values() if each}
        found = []
        of_people: set[str] = set()
        for actor in (CALLER, *harness.actors.colleagues()[:1]):
            account = self._row_of(PERSON, harness.holdings.get(PERSON, {}).get(actor, {}))
            selections = [account, *self._belonging_to(account, of_kinds)] if account else []
            selections += [each for link in selections[1:] for each in self._joined_by(link)]
            of_people |= {each.table.name for each in selections}
            # What an account's own row decides is the same for all, while each role may have rows of its own.
            for label, setting in self._settings(selections if actor == CALLER else selections[1:]):
                found.append(Situation(f"their {label}", (setting,), (actor,)))
        actors = dict.fromkeys((CALLER, *harness.actors.colleagues()[-2:], OUTSIDER, None))
        everyone = tuple(each for each in actors if each is None or each in harness.stage.actors)
        labels = {each.label for each in by_requests}
        for name, selection in own.items():
            if selection and name != PERSON:
                kinds = with_those_below(name, self._studies)
                for label, setting in self._settings([selection, *self._belonging_to(selection, of_kinds | of_people)]):
                    if setting.table == selection.table.name and _label_of_a_request(name, setting) in labels:
                        continue
                    # One table may link to objects of two kinds.
                    whose = "" if setting.table == selection.table.name else f"the {name}'s "
                    found.append(Situation(whose + label, (setting,), everyone, kinds, plain=()))
        return found

    def _row_of(self, kind: str, record: Row) -> Selection | None:
        """Returns the row that has the most of the record's fields. Ids repeat, so one field alone does not tell."""
        best = (1, "", Row())
        for table, rows in self._tables.items():
            is_so_named = is_the_same_noun(snake(table), "user" if kind == PERSON else kind)
            for row in rows:
                common = [name for name in row if name in record and is_the_same_value(row[name], record[name])]
                if "id" in row and "id" in record and "id" not in common:
                    continue
                telling = [name for name in common if record[name] not in ("", 0) and not is_id_name(name)]
                is_theirs = "subject" in record and is_the_person(row, record["subject"])
                score = len(telling) + bool(common or is_theirs) * (1 + is_so_named) if telling or is_so_named else 0
                best = max(best, (score, table, row), key=lambda each: each[0])
        _, table, row = best
        keys = [column.name for column in self._table(table).primary_key] if table else []
        key = keys[0] if len(keys) == 1 else "id"
        return Selection(self._table(table), key, [row]) if key in row else None

    def _belonging_to(self, owner: Selection, left_out: set[str]) -> Iterator[Selection]:
        """Yields such as a user's profile and memberships, or a project's settings."""
        for name, rows in self._tables.items():
            for column in self._table(name).columns if rows and name not in left_out else ():
                links = [key for table, key in targets_of(column) if table == owner.table.name and key in owner.rows[0]]
                if not column.foreign_keys and is_id_name(column.name):
                    links = [owner.key] if is_the_same_noun(noun_of(column.name), snake(owner.table.name)) else []
                linked = [row for row in rows if links and is_the_same_value(row[column.name], owner.rows[0][links[0]])]
                if linked:
                    yield Selection(self._table(name), column.name, linked)
                    break

    def _joined_by(self, link: Selection) -> Iterator[Selection]:
        """A table that only joins people to teams says nothing of rights. The team's own row does."""
        others = [column for column in link.table.columns if column.name != link.key and targets_of(column)]
        if len(others) == 1 and all(column.primary_key or column.foreign_keys for column in link.table.columns):
            table, key = targets_of(others[0])[0]
            rows = [row for row in self._tables.get(table, ()) if row.get(key) == link.rows[0][others[0].name]]
            if rows:
                yield Selection(self._table(table), key, rows)

    def _settings(self, selections: list[Selection]) -> list[tuple[str, Setting]]:
        found = []
        for each in selections:
            for column in each.table.columns:
                if len(each.rows) > 2 and len({repr(row[column.name]) for row in each.rows}) > 2:
                    # It tells the rows apart.
                    continue
                is_fixed = (
                    column.primary_key or column.foreign_keys or column.computed is not None or is_id_name(column.name)
                )
                for said, value in () if is_fixed else self._other_values(column, each.rows[0][column.name]):
                    setting = Setting(each.table.name, column.name, value, {each.key: each.rows[0][each.key]})
                    found.append((f"{each.table.name}.{column.name} is {said}", setting))
        found.sort(key=lambda pair: not _TELLING.intersection(words_of(pair[1].column)))
        return found[:_MOST_FOR_AN_OBJECT]

    def _other_values(self, column: Column[Any], value: Any) -> Iterator[tuple[str, Any]]:
        """Yields each value with the words for it, which have to be the same in every run."""
        words = words_of(column.name)
        is_a_time = type_of(column) in (datetime, date) or words[-1:] in (("at",), ("until",))
        if type_of(column) is bool or (type(value) is int and value in (0, 1) and _reads_as_a_switch(words)):
            yield as_text(not value), not value
        elif is_a_time or (is_time_name(column.name) and VISIBILITY.intersection(words)):
            if not _BOOKKEEPING.intersection(words) and not records_last_use(column.name):
                yield from _other_times(column, value)
        elif isinstance(value, str) and (STATES | LEVELS | VISIBILITY).intersection(words[-1:]):
            others = self._states.other_than(value, column, self._tables[column.table.name])
            others.sort(key=lambda each: each.lower() not in _OUT_OF_SIGHT)
            yield from ((each, each) for each in others[:_MOST_STATES])

    def _table(self, name: str) -> Table:
        if name not in self._described:
            self._described[name] = described_table(self._harness.database_with(name), name)
        return self._described[name]


def _label_of_a_request(kind: str, setting: Setting) -> str:
    if "deleted" in words_of(setting.column) and setting.value:
        return f"the {kind} is deleted"
    return f"the {kind} has {setting.column}={str(setting.value).lower()}"


def _reads_as_a_switch(words: tuple[str, ...]) -> bool:
    return bool(_TELLING.intersection(words)) or any(word.endswith("ed") for word in words[-1:])


def _other_times(column: Column[Any], value: Any) -> Iterator[tuple[str, Any]]:
    if value is not None and column.nullable:
        yield "empty", None
    for said, year in (("past", 2000), ("still to come", 2099)):
        moment = datetime(year, 1, 1, tzinfo=UTC)
        if said != "past" and not {"publish", "start", "from"}.intersection(words_of(column.name)):
            continue
        if type_of(column) in (int, float):
            yield said, int(moment.timestamp())
        else:
            yield said, f"{moment:%Y-%m-%d}" if type_of(column) is date else f"{moment:%Y-%m-%d %H:%M:%S}"
