"""Counts a flood of refusals in bounded space, so that it costs neither a row nor a log line for each."""

from collections.abc import Hashable

from broker.store.events import Event

WINDOW = 60
# An actor's refusals are evidence, so this many of a kind in a window keep an event each.
_KEPT_SINGLY = 100
_KINDS = 10_000
_ANONYMOUS_KINDS = 100
_SHED = ("rate_limited", "too_many_calls", "overloaded")


def is_countable(event: Event) -> bool:
    """An event may be counted in place of being kept if nothing ran, and no record points at it."""
    turned_away = event.effects == "not_started" and event.status in ("refused", "unavailable")
    return turned_away and not event.operation_id and not event.approval_id


def _kind(event: Event) -> Hashable:
    return event._replace(id="", at=0, duration_ms=0, occurrences=1)


def _add(totals: dict[Hashable, Event], kind: Hashable, event: Event) -> Event:
    """Adds an event to the count that the first event of its kind carries."""
    first = totals.get(kind)
    if first:
        event = first._replace(occurrences=first.occurrences + event.occurrences)
    totals[kind] = event
    return event


class Counts:
    """One row stands for a kind in a window, and its count is raised each time that it is saved."""

    def __init__(self) -> None:
        self._opened_at = 0.0
        self._seen: dict[Hashable, int] = {}
        self._anonymous: set[Hashable] = set()
        self._rows: dict[Hashable, Event] = {}
        self._unsaved: dict[str, Event] = {}
        self._undelivered: dict[Hashable, Event] = {}

    def add(self, event: Event, *, has_listeners: bool) -> bool:
        """False if the event is not counted, and needs a row of its own."""
        self._open_window(event.at)
        kind = _kind(event)
        if not event.subject:
            if kind not in self._anonymous and len(self._anonymous) >= _ANONYMOUS_KINDS:
                event = event._replace(tool=None, route=None)
                kind = _kind(event)
            self._anonymous.add(kind)
        elif not self._is_flood(kind, event):
            return False
        row = _add(self._rows, kind, event)
        self._unsaved[row.id] = row
        if has_listeners and (kind in self._undelivered or len(self._undelivered) < 2 * _KINDS):
            _add(self._undelivered, kind, event)
        return True

    def unsaved(self) -> list[Event]:
        return list(self._unsaved.values())

    def saved(self, row: Event) -> None:
        """A row whose count has risen since is still to be saved."""
        if self._unsaved.get(row.id) == row:
            del self._unsaved[row.id]

    def take_undelivered(self, most: int) -> list[Event]:
        """Gives one event of each kind, whose count is of those that came since the listeners were last told."""
        return [self._undelivered.pop(kind) for kind in list(self._undelivered)[:most]]

    def _open_window(self, now: float) -> None:
        # In a long outage the window stays open, so that the rows which wait for the store stop growing in number.
        if abs(now - self._opened_at) >= WINDOW and len(self._unsaved) < _KINDS:
            self._opened_at = now
            self._seen, self._anonymous, self._rows = {}, set(), {}

    def _is_flood(self, kind: Hashable, event: Event) -> bool:
        if kind not in self._seen and len(self._seen) >= _KINDS:
            return False
        self._seen[kind] = self._seen.get(kind, 0) + 1
        return event.code in _SHED or self._seen[kind] > _KEPT_SINGLY
