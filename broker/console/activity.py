"""The page on which a person sees what their assistants did, and were refused."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from broker.console.pages import Pages
from broker.console.wire import PAGE_SIZE, actor_of, cursor_of
from broker.console.wording import action_of
from broker.gate.pipeline import Gate
from broker.store import events

# The gate's own questions to the product, which looking at the console adds to.
_QUESTIONS = ("check", "terms", "verify")
_SCANNED = 10 * PAGE_SIZE


def serve_activity(gate: Gate, pages: Pages) -> None:
    async def activity(request: Request) -> Response:
        actor = actor_of(request)
        await gate.audit.save()
        find = partial(
            events.find, limit=_SCANNED, before=cursor_of(request), subject=actor.subject, tenant=actor.tenant
        )
        scanned = await gate.database.read(find)
        told = [event for event in scanned if event.way not in _QUESTIONS]
        older = told[PAGE_SIZE - 1].id if len(told) > PAGE_SIZE else len(scanned) == _SCANNED and scanned[-1].id
        rows = [(event, action_of(gate, event.route, event.tool)) for event in told[:PAGE_SIZE]]
        return pages.render(request, "activity.html", rows=rows, older=older)

    pages.link("Activity", "/activity")
    pages.page("GET", "/activity", activity)
