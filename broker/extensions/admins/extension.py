"""The pages and the API for admins. They show who did what and how it ended, and never a path, a body or terms."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import Response

from broker.config.files import PolicyError
from broker.console import connections
from broker.console.event_search import EventFilter, EventPage, page_of_events
from broker.console.json_api import PAGE_SIZE, actor_of, cursor_of, json_response, timestamp
from broker.console.pages import wants_html
from broker.console.reasons import EVENT_WORDS, reason_of_event
from broker.console.wording import Wording
from broker.core.actor import Actor
from broker.core.model import Model
from broker.core.outcome import BadArguments, Refusal
from broker.core.rules import People
from broker.core.text import storable
from broker.extension import Extension, Services
from broker.gate.approvers import REASON_CHARACTERS, checked_reason, sign_in_fault
from broker.gate.builtin_routes import BuiltInRoute
from broker.store import events, operations, people
from broker.store.suspensions import Suspension

_OF_AN_OPERATION = ("id", "subject", "connection", "client", "tool", "route", "code")
# A refusal of someone unknown has no tenant, and so may have been meant for any.
_IS_SOMEONES = (events.table.c.subject != "") | (events.table.c.stage == "suspension")
# The approver's own event says the same as the notice to the requester, and says who decided.
_NOT_A_NOTICE = events.table.c.way != "notice"


class NewSuspension(Model):
    kind: Literal["connection", "person", "writes"]
    subject: str = ""
    connection: str = ""
    reason: str = ""


def install(services: Services) -> Extension:
    admins = services.settings.section("admins", People)

    def prepare() -> None:
        if not admins.roles and not admins.subjects:
            raise PolicyError("admins", "it names nobody; give it `roles` or `subjects`")
        fault = sign_in_fault(admins, services.settings, services.authentication)
        if fault:
            raise PolicyError("admins", f"it {fault}")

    services.pages.only_for["Oversight"] = admins.includes
    oversight = Oversight(services, admins, Wording(services.product, services.builtin))
    return Extension(routes=oversight.routes(), links={"Oversight": "/oversight"}, prepare=prepare)


@dataclass(frozen=True)
class Oversight:
    services: Services
    admins: People
    wording: Wording

    def routes(self) -> list[BuiltInRoute]:
        return [
            self._route("GET", "", self.overview),
            self._route("GET", "/activity", self.activity),
            self._route("GET", "/operations", self.unknown_operations),
            self._route("POST", "/suspensions", self.suspend),
            self._route("POST", "/suspensions/{id}/lift", self.lift),
        ]

    def _route(self, method: str, path: str, view: Callable[[Request, Actor], Awaitable[Response]]) -> BuiltInRoute:
        async def for_admins(request: Request) -> Response:
            actor = actor_of(request)
            if not self.admins.includes(actor):
                raise Refusal("admins_only", "Only an admin, signed in, can do this.")
            return await view(request, actor)

        return self.services.pages.route(method, f"/oversight{path}", for_admins, sent_from="/oversight")

    async def overview(self, request: Request, admin: Actor, **refused_form: Any) -> Response:
        """`refused_form` has the `errors` and what was `typed`, if the page is shown again for them."""
        services, subject = self.services, _subject_in(request)
        await services.audit.flush()
        suspensions = await services.suspensions.listing(admin)
        find = partial(connections.of_tenant, tenant=admin.tenant, subject=subject, now=services.clock())
        found = await services.database.read(find)
        known, has_more = found[: connections.MOST], len(found) > connections.MOST
        if not wants_html(request):
            listed = [each._asdict() | {"used_at": timestamp(each.used_at)} for each in known]
            return json_response({"suspensions": [*map(_fields, suspensions)], "connections": listed, "more": has_more})
        by_person: dict[str, list[connections.KnownConnection]] = {subject: []} if subject else {}
        for each in known:
            by_person.setdefault(each.subject, []).append(each)
        return await self._page(
            request,
            "oversight.html",
            {*by_person, *(each.subject for each in suspensions)},
            suspensions=suspensions,
            stopped={(each.subject, each.connection) for each in suspensions},
            people=by_person,
            clients={(each.subject, each.connection): each.client for each in known},
            has_more=has_more,
            reason_characters=REASON_CHARACTERS,
            **refused_form,
        )

    async def activity(self, request: Request, admin: Actor) -> Response:
        services, whose, wanted = self.services, _whose(request, admin), EventFilter.of(request)
        await services.audit.flush()
        errors, page = wanted.errors(), EventPage([])
        if not errors:
            titles = self.wording.titles(services.rulebook()) if wanted.text else {}
            conditions = [_IS_SOMEONES, *wanted.conditions(titles, with_params=False)]
            if "subject" not in whose:
                conditions.append(_NOT_A_NOTICE)
            page = await page_of_events(services.database, whose, conditions, wanted.span(), cursor_of(request))
        if not wants_html(request):
            if errors:
                raise BadArguments(" ".join(f"`{name}`: {words}" for name, words in errors.items()))
            return json_response({"items": [*map(_event_fields, page.events)], "older": page.older})
        return await self._page(
            request,
            "oversight_activity.html",
            {each.subject for each in page.events},
            rows=[(each, self.wording.title_of(each), reason_of_event(each)) for each in page.events],
            page=page,
            wanted=wanted,
            errors=errors,
            clients=await services.database.read(partial(connections.client_names, whose=whose, sees=admin.sees)),
        )

    async def unknown_operations(self, request: Request, admin: Actor) -> Response:
        before, whose = cursor_of(request), _whose(request, admin)
        found = await self.services.database.read(
            lambda tx: operations.find(tx, limit=PAGE_SIZE + 1, before=before, state="unknown", **whose)
        )
        older = found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
        outlines: list[dict[str, Any]] = [
            {name: getattr(each, name) for name in _OF_AN_OPERATION} | {"created_at": each.created_at}
            for each in found[:PAGE_SIZE]
        ]
        if not wants_html(request):
            items = [each | {"created_at": timestamp(each["created_at"])} for each in outlines]
            return json_response({"items": items, "older": older})
        rows = [
            (each, self.wording.action(each["route"], each["tool"]), EVENT_WORDS.get(each["code"])) for each in outlines
        ]
        subjects = {each["subject"] for each in outlines}
        return await self._page(request, "oversight_operations.html", subjects, rows=rows, older=older)

    async def suspend(self, request: Request, admin: Actor) -> Response:
        new = await self.services.pages.sent(request, NewSuspension)
        if (bool(new.subject), bool(new.connection)) != (new.kind != "writes", new.kind == "connection"):
            raise BadArguments(
                "`connection` takes a subject and a connection, `person` a subject, and `writes` neither."
            )
        try:
            checked_reason(new.reason)
        except BadArguments as bad:
            if not wants_html(request):
                raise
            return await self.overview(request, admin, errors={"reason": bad.outcome.detail}, typed=new.model_dump())
        made = await self.services.suspensions.suspend(
            admin, tenant=admin.tenant, subject=new.subject, connection=new.connection, reason=new.reason
        )
        return self._done(request, made)

    async def lift(self, request: Request, admin: Actor) -> Response:
        try:
            return self._done(request, await self.services.suspensions.lift(request.path_params["id"], admin))
        except Refusal as refusal:
            if refusal.outcome.code != "not_found" or not wants_html(request):
                raise
            # After a second click, or another admin's, the page shows that it is gone.
            return self.services.pages.redirect(request, "/oversight")

    def _done(self, request: Request, suspension: Suspension) -> Response:
        if wants_html(request):
            return self.services.pages.redirect(request, "/oversight")
        return json_response(_fields(suspension))

    async def _page(self, request: Request, template: str, subjects: set[str], **values: Any) -> Response:
        find = partial(people.names_of, tenant=actor_of(request).tenant, subjects=subjects)
        names = await self.services.database.read(find)
        status = 400 if values.get("errors") else 200
        return self.services.pages.render(
            request, template, status, names=names, subject=_subject_in(request), **values
        )


def _subject_in(request: Request) -> str | None:
    return storable(request.query_params.get("subject", "").strip()) or None


def _whose(request: Request, admin: Actor) -> dict[str, str]:
    subject = _subject_in(request)
    return {"tenant": admin.tenant} | ({"subject": subject} if subject else {})


def _event_fields(event: events.Event) -> dict[str, Any]:
    fields = event._asdict() | {"at": timestamp(event.at)}
    del fields["params"]
    return fields


def _fields(suspension: Suspension) -> dict[str, Any]:
    return suspension._asdict() | {"created_at": timestamp(suspension.created_at)}
