"""`broker audit` prints audit events."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

import typer

from broker.cli import Failure
from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import Subject, stored
from broker.cli.terminal import one_line
from broker.console.json_api import timestamp
from broker.core.ids import id_floor
from broker.core.model import seconds
from broker.core.outcome import Status
from broker.extension import Services
from broker.store import events
from broker.store.events import Event

_BATCH = 1000

Moment = Annotated[str | None, typer.Option(metavar="TIME", help="An age, as in 15m, or an ISO 8601 time (UTC).")]


def command(
    subject: Subject = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    connection: Annotated[
        str | None, typer.Option(help="Only this connection's. `broker connections` has ids.")
    ] = None,
    way: Annotated[str | None, typer.Option(help="The way in, as in tool, call_api or rest.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only calls of this tool.")] = None,
    route: Annotated[str | None, typer.Option(help="A method and pattern, as in routes.yaml.")] = None,
    status: Annotated[Status | None, typer.Option(help="Only outcomes with this status, as in refused.")] = None,
    code: Annotated[str | None, typer.Option(help="Only outcomes with this code, as in rate_limited.")] = None,
    operation: Annotated[str | None, typer.Option(metavar="ID", help="Only this operation's.")] = None,
    approval: Annotated[str | None, typer.Option(metavar="ID", help="Only this approval's.")] = None,
    since: Moment = None,
    until: Moment = None,
    newest: Annotated[bool, typer.Option("--newest", help="Newest first.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines, with every field.")] = False,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Print the audit events that pass every filter, oldest first."""
    given = {"subject": subject, "tenant": tenant, "connection": connection, "way": way, "tool": tool, "route": route}
    given |= {"status": status, "code": code, "operation_id": operation, "approval_id": approval}
    equal: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    first = _bound("--since", since)
    last = _bound("--until", until)
    write = _json if as_json else _line

    async def stream(services: Services) -> None:
        after, before = first, last
        left = limit or float("inf")
        while left:
            size = int(min(left, _BATCH))
            find = partial(events.find, limit=size, after=after, before=before, newest=newest, **equal)
            batch = await services.database.read(find)
            if batch:
                print("\n".join(map(write, batch)))
            if len(batch) < size:
                return
            left -= size
            if newest:
                before = batch[-1].id
            else:
                after = batch[-1].id

    stored(stream, policies, database, data)


def _bound(option: str, text: str | None) -> str | None:
    if text is None:
        return None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return id_floor(events.KIND, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    with suppress(ValueError, OverflowError):
        return id_floor(events.KIND, time.time() - float(seconds(text)))
    raise Failure(f"{option} must be an age, such as 15m or 7d, or a time, such as 2027-01-31T09:00")


def _json(event: Event) -> str:
    """The line is all ASCII, so that it is as safe on a terminal as in a file."""
    at = datetime.fromtimestamp(event.at, UTC).isoformat(timespec="microseconds")
    return json.dumps(event._asdict() | {"at": at, "params": json.loads(event.params or "null")})


def _line(event: Event) -> str:
    outcome = f"{event.status}/{event.code}"
    if event.occurrences > 1:
        outcome += f" x{event.occurrences}"
    cells = (event.subject, event.client, event.way, event.tool, event.route, event.operation_id or event.approval_id)
    line = f"{timestamp(event.at)}  {outcome:<35} " + "  ".join(map(one_line, cells))
    return f"{line}  {one_line(event.params)}" if event.params else line
