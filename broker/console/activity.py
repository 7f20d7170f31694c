"""The page on which a person sees what their assistants did, and what they were refused."""

from dataclasses import dataclass
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from broker.console.json_api import PAGE_SIZE, actor_of, cursor_of
from broker.console.pages import Pages
from broker.console.wording import Wording
from broker.gate.audit import Audit
from broker.gate.builtin_routes import BuiltInRoute
from broker.store import events
from broker.store.database import Database

# The gate's subrequests are left out, because looking at the console makes more of them.
_SUBREQUESTS = ("check", "terms", "verify")
_SCANNED = 10 * PAGE_SIZE


@dataclass(frozen=True)
class ActivityView:
    database: Database
    audit: Audit
    pages: Pages
    wording: Wording

    def route(self) -> BuiltInRoute:
        return self.pages.route("GET", "/activity", self.show)

    async def show(self, request: Request) -> Response:
        actor = actor_of(request)
        await self.audit.flush()
        find = partial(
            events.find, limit=_SCANNED, before=cursor_of(request), subject=actor.subject, tenant=actor.tenant
        )
        scanned = await self.database.read(find)
        shown = [event for event in scanned if event.way not in _SUBREQUESTS]
        older = None
        if len(shown) > PAGE_SIZE:
            older = shown[PAGE_SIZE - 1].id
        elif len(scanned) == _SCANNED:
            older = scanned[-1].id
        rows = [(event, self.wording.action(event.route, event.tool)) for event in shown[:PAGE_SIZE]]
        return self.pages.render(request, "activity.html", rows=rows, older=older)
