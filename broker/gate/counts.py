"""Counts a flood of refusals in bounded space, so that it costs neither a row nor a log line for each."""

from collections.abc import Hashable

from broker.store.events import Event

WINDOW = 60
# An actor's refusals are evidence, so this many of a kind in a window keep an event each.
_SPARED = 100
_KINDS = 10_000
_ANONYMOUS_KINDS = 100
_SHED = ("rate_limited", "too_many_calls", "overloaded")


def is_countable(event: Event) -> bool:
    """Nothing ran, and no record points at the event."""
    turned_away = event.effects == "not_started" and event.status in ("refused", "unavailable")
    return turned_away and not event.operation_id and not event.approval_id


def _kind(event: Event) -> Hashable:
    return event._replace(id="", at=0, duration_ms=0, occurrences=1)


def _add(totals: dict[Hashable, Event], kind: Hashable, event: Event) -> Event:
    """The first event of a kind stands for them all."""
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
        self._unheard: dict[Hashable, Event] = {}

    def add(self, event: Event, *, heard: bool) -> bool:
        """False if the event is not counted, and needs a row of its own. `heard` says that listeners want it too."""
        self._roll(event.at)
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
        if heard and (kind in self._unheard or len(self._unheard) < 2 * _KINDS):
            _add(self._unheard, kind, event)
        return True

    def unsaved(self) -> list[Event]:
        return list(self._unsaved.values())

    def saved(self, row: Event) -> None:
        """A row whose count has risen since is still to be saved."""
        if self._unsaved.get(row.id) == row:
            del self._unsaved[row.id]

    def take_unheard(self, most: int) -> list[Event]:
        """Each stands for those of its kind since it was last taken."""
        return [self._unheard.pop(kind) for kind in list(self._unheard)[:most]]

    def _roll(self, now: float) -> None:
        # In a long outage the window stays open, so that the rows which wait for the store stop growing in number.
        if abs(now - self._opened_at) >= WINDOW and len(self._unsaved) < _KINDS:
            self._opened_at = now
            self._seen, self._anonymous, self._rows = {}, set(), {}

    def _is_flood(self, kind: Hashable, event: Event) -> bool:
        if kind not in self._seen and len(self._seen) >= _KINDS:
            return False
        self._seen[kind] = self._seen.get(kind, 0) + 1
        return event.code in _SHED or self._seen[kind] > _SPARED
