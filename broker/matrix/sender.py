"""Sends one request as an actor, to the handler itself or through the gate, and returns what it did."""

import asyncio
import json
import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlalchemy.exc import DataError, IntegrityError

from broker.core.outcome import BadArguments
from broker.matrix.actors import CALLER
from broker.matrix.isolation import MatrixError
from broker.matrix.names import FOR_WANT_OF_A_RIGHT, is_id_name, is_time_name
from broker.matrix.observers import FunctionObserver, ObservedChange, call_hook
from broker.matrix.records import record_of
from broker.matrix.rows import Row, RowChange, is_the_same_value, row_changes, rows_of
from broker.matrix.scratch import update_rows
from broker.matrix.values import NoValue, mark_of
from broker.matrix.ways import HANDLER, REST, ClientReply, MatrixCall, Way

if TYPE_CHECKING:
    from broker.matrix.harness import Harness


_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SETTING = re.compile(r"(\w+)\.(\w+) *= *(.+)")
_LITERALS = {"true": True, "false": False, "null": None}
# A smaller number is a duration, and not the seconds since 1970.
_YEAR_2000 = 946_684_800


@dataclass(frozen=True)
class Ageing:
    """Each time in the row of the caller's object of this kind is put back to the year 2000."""

    kind: str
    table: str


@dataclass(frozen=True)
class Setting:
    """`column` is given `value` in each row of `table` whose columns have the values in `where`."""

    table: str
    column: str
    value: Any
    where: Row = field(default_factory=dict)
    is_a_guess: bool = True

    @classmethod
    def of(cls, written: str) -> "Setting | None":
        """Reads `runs.status=running`."""
        found = _SETTING.fullmatch(written)
        return cls(found[1], found[2], _LITERALS.get(found[3].lower(), found[3]), is_a_guess=False) if found else None


@dataclass(frozen=True)
class Choice:
    """`record` takes the place of the caller's usual object of this kind. Those `within` it are found or made anew."""

    kind: str
    record: Row
    within: tuple[str, ...]


def times_in(row: Row) -> Row:
    """Returns the columns that hold a time, each with a time of the same form in the year 2000."""
    found: Row = {}
    for column, value in row.items():
        if is_id_name(column) or not (is_time_name(column) or "expir" in column):
            continue
        if isinstance(value, str | date) and _DATE.match(str(value)):
            found[column] = "2000" + str(value)[4:]
        elif type(value) in (int, float) and value > _YEAR_2000:
            found[column] = _YEAR_2000
    return found


@dataclass(frozen=True)
class Attempted:
    """A request whose `$names` are still to be filled in with `owner`'s objects. `by` is None for no credential.

    `after` holds what happens first: other requests, changes to rows, and the names of the fixture's functions. If a
    request has `creates`, its new object takes the place of the owner's usual one of that kind, or is known as
    `holder`'s.
    """

    call: MatrixCall
    by: str | None = CALLER
    owner: str = CALLER
    way: Way = HANDLER
    after: "tuple[Earlier, ...]" = ()
    creates: str | None = None
    holder: str | None = None


Earlier = Attempted | Ageing | Setting | Choice | str


@dataclass(frozen=True)
class Answer:
    """`call` is the request as it was sent, and `request` the same as text."""

    call: MatrixCall
    request: str
    reply: ClientReply
    changes: list[ObservedChange] = field(default_factory=list)
    outside: frozenset[str] = frozenset()
    """The names of the observers that read no table or container of the product's own, such as a mailbox."""
    was_approved: bool = False

    @property
    def ok(self) -> bool:
        return self.reply.verdict == "ok"

    @cached_property
    def data(self) -> Any:
        """The reply's JSON, or None if it has none."""
        try:
            return json.loads(self.reply.text.partition("\n")[2])
        except (ValueError, RecursionError):
            return None

    @cached_property
    def rows(self) -> list[RowChange]:
        return row_changes(self.changes)


class Sender:
    def __init__(self, harness: "Harness") -> None:
        self._harness = harness
        self._answers: dict[str, Answer] = {}
        self.set_up_for: tuple[Earlier, ...] = ()
        """What has happened since the clean state, if that is known."""

    def allowed(self, route: str, owner: str = CALLER) -> Attempted:
        """Returns the route's own request, as matrix.yaml has it."""
        harness = self._harness
        entry = harness.expectations.routes[route]
        by = entry.by if owner == CALLER and entry.by else owner
        return Attempted(
            harness.template(route), by, owner, after=tuple(self.earlier(each, owner) for each in entry.given)
        )

    def earlier(self, given: str, owner: str = CALLER) -> Earlier:
        """Returns what an item of a route's `given` stands for."""
        if given in self._harness.stage.changes:
            return given
        return Setting.of(given) or replace(self.allowed(given, owner), after=())

    def forget(self) -> None:
        """Call this when the clean state has changed."""
        self._answers.clear()

    async def recall(self, attempt: Attempted) -> Answer:
        """As `send`, for a request that many probes compare theirs with. It is sent only once."""
        key = repr(attempt)
        if key not in self._answers:
            self._answers[key] = await self.send(attempt)
        return self._answers[key]

    async def recall_if_possible(self, attempt: Attempted) -> Answer | None:
        """Returns None if the request names an object that its owner lacks."""
        try:
            return await self.recall(attempt)
        except NoValue:
            return None

    async def send(self, attempt: Attempted) -> Answer:
        """Starts from clean state. Raises NoValue if the request names an object that its owner lacks."""
        if attempt.after and repr(attempt.after) == repr(self.set_up_for):
            self._harness.refill_limits()
        else:
            await self._harness.reset()
            await self.set_up(attempt)
        answer = await self.send_now(attempt)
        # Most probes of a situation are refused or only read, so the next one can start where this one did.
        is_idle = answer.call.method == "GET" or answer.reply.verdict in FOR_WANT_OF_A_RIGHT
        if is_idle and attempt.way == HANDLER and not answer.changes:
            self.set_up_for = attempt.after
        return answer

    async def set_up(self, attempt: Attempted) -> None:
        # What the route is `given` has to happen to the chosen object.
        for earlier in sorted(attempt.after, key=lambda each: not isinstance(each, Choice)):
            match earlier:
                case str():
                    await call_hook(self._harness.stage.changes[earlier])
                case Ageing():
                    await self._age(earlier)
                case Setting():
                    self._set(earlier)
                case Choice():
                    await self._harness.furnisher.choose(earlier)
                case Attempted():
                    await self._send_first(earlier)

    async def _send_first(self, earlier: Attempted) -> None:
        answer = await self.send_now(earlier, mark_of(earlier.owner, 1))
        for name, kind in self._harness.expectations.objects.items():
            if kind.memberships and any(row.before is None for row in answer.rows):
                await self._harness.furnisher.note_memberships(name, kind, earlier.owner)
        holdings = self._harness.holdings
        if earlier.creates and answer.ok:
            record = record_of(earlier.creates, answer.call, answer.data, answer.rows)
            holdings[earlier.creates] = {**holdings.get(earlier.creates, {}), earlier.holder or earlier.owner: record}

    def _set(self, setting: Setting) -> None:
        database = self._harness.database_with(setting.table)
        try:
            update_rows(database, setting.table, setting.where, {setting.column: setting.value})
        except (IntegrityError, DataError) as error:
            # If a probe's value is ruled out, its request meets the clean state. A `given` has to hold.
            if not setting.is_a_guess:
                written = f"{setting.table}.{setting.column}={setting.value}"
                raise MatrixError(f"`given`: the database refuses {written}: {error.orig}") from None

    async def _age(self, ageing: Ageing) -> None:
        id = self._harness.holdings[ageing.kind][CALLER].get("id")
        for row in rows_of((await self._harness.read()).get(ageing.table)):
            if is_the_same_value(row["id"], id) and times_in(row):
                update_rows(self._harness.database_with(ageing.table), ageing.table, {"id": row["id"]}, times_in(row))

    async def send_now(self, attempt: Attempted, mark: str = "") -> Answer:
        harness = self._harness
        self.set_up_for = ()
        call = await harness.filler(attempt.owner, mark or mark_of(attempt.by or "nobody", 0)).call(attempt.call)
        call = replace(call, actor=attempt.by)
        if attempt.by and attempt.way == HANDLER:
            call = replace(call, token=harness.actors.own_credential(attempt.by))
        elif attempt.by:
            call = replace(call, token=harness.actors.token(attempt.by))
        try:
            request = harness.ways.write(attempt.way, call)
            before = await harness.read(kept=attempt.way == HANDLER)
            running = asyncio.all_tasks()
            with harness.network.closed():
                reply, was_approved = await self.reply(attempt.way, call)
                await harness.settle(running)
        except BadArguments as error:
            return Answer(call, f"{call.method} {call.path}", ClientReply("invalid_arguments", str(error)))
        outside = frozenset(each.name for each in harness.stage.observers if isinstance(each, FunctionObserver))
        changes = await harness.changes_since(before, call.route, kept=attempt.way == HANDLER)
        return Answer(call, request, reply, changes, outside, was_approved)

    async def reply(self, way: Way, call: MatrixCall) -> tuple[ClientReply, bool]:
        """Returns the reply, and whether the gate asked for an approval. An operator gives that."""
        harness = self._harness
        if way == HANDLER and call.route in harness.broker.services.builtin.routes:
            return await harness.ways.send(REST, call), False
        if way == HANDLER:
            return await harness.ways.send_past_the_gate(call, harness.actors.known_as(call.token)), False
        reply = await harness.ways.send(way, call)
        if reply.verdict == "approval_required" and reply.approval_id:
            await harness.broker.services.approvals.decide(reply.approval_id, "approved", None)
            return await harness.ways.send(way, replace(call, approval_id=reply.approval_id)), True
        return reply, False
