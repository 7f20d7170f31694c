"""Reads the filters of an activity page, and finds one page of the events that pass them."""

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, case, false, func, literal, or_
from starlette.requests import Request

from broker.console import badges
from broker.console.json_api import PAGE_SIZE
from broker.console.reasons import EVENT_WORDS, REPLAY_WORDS, statuses_worded_with
from broker.core.ids import id_floor
from broker.core.text import storable
from broker.store import events
from broker.store.database import Database
from broker.store.events import Event

SEARCH_SECONDS = 1.0
"""A search that has taken this long gives what it has found, and a link that looks further back."""

_c = events.table.c
_FIRST_WINDOW = 1000
_LARGEST_WINDOW = 64_000
_TEXT_CHARACTERS = 200
_WORDS = 8
_OFFSETS = re.compile(r"(-?[0-9]{1,3}),(-?[0-9]{1,3})")


def among(column: ColumnElement[Any], values: Iterable[str | int]) -> ColumnElement[bool]:
    """Unlike `one_of`, this takes more values than SQLite lets an expression nest."""
    listed = [literal(value) for value in values]
    return column.in_(listed) if listed else false()


_KINDS = {
    "changes": or_(_c.operation_id.is_not(None), _c.approval_id.is_not(None), _c.effects == "completed"),
    "refusals": or_(
        _c.status == "refused", _c.code == "approval_denied", (_c.code == "approval_withdrawn") & (_c.way == "notice")
    ),
}
# This is `badge_of`, as an expression.
_LABELS = [
    (events.IS_REPLAY, badges.REPLAY.label),
    *((_c.code == code, badge.label) for code, badge in badges.BY_CODE.items()),
    *(
        ((_c.status == "accepted") & (_c.effects == effects), badge.label)
        for effects, badge in badges.ACCEPTED_BY_EFFECTS.items()
    ),
    *((_c.status == status, badge.label) for status, badge in badges.BY_STATUS.items()),
]
# Looking at the console makes more of the gate's own reads, so they are left out.
_NOT_A_SUBREQUEST = ~among(_c.way, ("check", "terms", "verify"))
_NOT_ASKED_AGAIN = ~events.ASKS_AGAIN


@dataclass(frozen=True)
class EventFilter:
    """The fields of the form. `offsets` has the reader's minutes ahead of UTC as `day` starts and as it ends."""

    show: str
    client: str
    day: str
    offsets: str
    text: str

    @classmethod
    def of(cls, request: Request) -> Self:
        names = ("show", "client", "day", "offsets", "text")
        return cls(*(storable(request.query_params.get(name, "")) for name in names))

    @property
    def is_set(self) -> bool:
        return bool(self.show or self.client or self.day or self.text.strip())

    def errors(self) -> dict[str, str]:
        errors = {}
        if self.show and self.show not in _KINDS:
            errors["show"] = "Choose changes or refusals."
        if len(self.text) > _TEXT_CHARACTERS or len(self.text.split()) > _WORDS:
            errors["text"] = f"Give at most {_WORDS} words, and {_TEXT_CHARACTERS} characters."
        try:
            self.span()
        except ValueError:
            errors["day"] = "Give a day such as 2027-01-31."
        return errors

    def span(self) -> tuple[str | None, str | None]:
        """The ids between which the day's events lie."""
        if not self.day:
            return None, None
        midnight = datetime.combine(date.fromisoformat(self.day), datetime.min.time(), UTC).timestamp()
        offsets = _OFFSETS.fullmatch(self.offsets)
        at_start, at_end = map(int, offsets.groups()) if offsets else (0, 0)
        # An id has room for a time up to the year 4253.
        start, end = (min(at, 2**56 // 10**6) for at in (midnight - at_start * 60, midnight + 86400 - at_end * 60))
        return id_floor(events.KIND, start), id_floor(events.KIND, end)

    def conditions(self, titles: Mapping[str, str], *, with_params: bool) -> list[ColumnElement[bool]]:
        """`titles` has the title of each route. A reader who is not shown `params` must not search them either."""
        conditions = [_has(word, titles, with_params) for word in self.text.split()]
        if self.show:
            conditions.append(_KINDS[self.show])
        if self.client:
            conditions.append(_c.client == self.client)
        return conditions


def _has(word: str, titles: Mapping[str, str], with_params: bool) -> ColumnElement[bool]:
    """Looks where a row's words come from. Titles and reasons are not stored, so they stand as routes and codes."""
    routes = [route for route, title in titles.items() if word.casefold() in title.casefold()]
    codes = [code for code, words in EVENT_WORDS.items() if word.casefold() in f"{code} {words}".casefold()]
    # A destination or a suspension stands in the place of a route. A pattern is not searched: `1` is in every `/v1`.
    is_named = among(_c.stage, ("effect", "suspension"))
    stored = _c.client + " " + func.coalesce(_c.tool, "") + " " + case((is_named, _c.route), else_="")
    if with_params:
        stored += " " + func.coalesce(_c.params, "")
    places = [among(_c.route, routes), among(_c.code, codes), stored.icontains(word, autoescape=True)]
    for code, statuses in statuses_worded_with(word).items():
        if statuses:
            places.append((_c.code == code) & among(_c.http_status, statuses))
    labels = [label for _, label in _LABELS if word.casefold() in label.casefold()]
    if labels:
        places.append(among(case(*_LABELS), labels))
    if word.casefold() in REPLAY_WORDS.casefold():
        places.append(events.IS_REPLAY)
    return or_(*places)


class EventPage(NamedTuple):
    """`older` is the next page's cursor. If time ran out before the page was full, the search got to `searched_to`."""

    events: list[Event]
    older: str | None = None
    searched_to: float | None = None


async def page_of_events(
    database: Database,
    whose: Mapping[str, str],
    conditions: Iterable[ColumnElement[bool]],
    span: tuple[str | None, str | None],
    cursor: str | None,
) -> EventPage:
    """Newest first. It reads a window at a time, so that no query is long however rare a match is."""
    after, end = span
    before = min(filter(None, (end, cursor)), default=None)
    wanted = [_NOT_A_SUBREQUEST, *conditions, _NOT_ASKED_AGAIN]
    search = partial(events.search, equal=whose, conditions=wanted, after=after)
    found: list[Event] = []
    window, stop_at = _FIRST_WINDOW, time.monotonic() + SEARCH_SECONDS
    while True:
        more, before = await database.read(partial(search, before=before, limit=PAGE_SIZE + 1, among=window))
        found += more
        if len(found) > PAGE_SIZE:
            return EventPage(found[:PAGE_SIZE], found[PAGE_SIZE - 1].id)
        if before is None:
            return EventPage(found)
        if time.monotonic() >= stop_at:
            return EventPage(found, before, events.time_of(before))
        window = min(window * 4, _LARGEST_WINDOW)
