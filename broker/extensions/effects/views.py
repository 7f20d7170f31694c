"""The page and the API by which a person sees their destinations, and grants and withdraws permits."""

from functools import partial
from typing import Any

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from broker.config.files import explain
from broker.console.json_api import actor_of, json_response, read_json, timestamp
from broker.console.pages import wants_html
from broker.core.outcome import BadArguments
from broker.extension import Services
from broker.extensions.effects.destination import Destination
from broker.extensions.effects.executor import Effects
from broker.extensions.effects.permits import NewPermit
from broker.extensions.effects.store import leases
from broker.extensions.effects.store.permits import Permit
from broker.gate.builtin_routes import BuiltInRoute


def destination_routes(services: Services, effects: Effects) -> list[BuiltInRoute]:
    pages = services.pages

    def permit_fields(destination: Destination, permit: Permit) -> dict[str, Any]:
        return {
            "id": permit.id,
            "destination": permit.destination,
            "subject": permit.subject,
            "connection": permit.connection,
            "used": permit.used,
            "granted_by": permit.granted_by,
            "touches": permit.touches.split(),
            "count": permit.uses,
            "expires_at": timestamp(permit.expires_at),
            "state": permit.state_at(services.clock(), destination.revision),
        }

    async def listing(request: Request) -> Response:
        actor = actor_of(request)
        seen = await effects.permits.seen_by(actor)
        if wants_html(request):
            latest = await services.database.read(partial(leases.latest, actor=actor.key))
            return pages.render(request, "destinations.html", seen=seen, latest=latest)
        items = []
        for destination, held in seen:
            permits = [permit_fields(destination, permit) for permit in held]
            items.append(destination.shown() | {"touches": destination.touches, "permits": permits})
        return json_response({"items": items})

    async def grant(request: Request) -> Response:
        if not wants_html(request):
            permit = await effects.permits.grant(await read_json(request, NewPermit), by=actor_of(request))
            return json_response({"id": permit.id, "expires_at": timestamp(permit.expires_at)}, 201)
        form = await pages.form(request)
        fields = {name: str(value).strip() for name, value in form.items() if value}
        touches = fields.get("touches", "").replace(",", " ").split()
        try:
            new = NewPermit.model_validate(fields | {"touches": touches})
        except ValidationError as invalid:
            raise BadArguments(explain(invalid.errors()[0])[1]) from None
        await effects.permits.grant(new, by=actor_of(request))
        return pages.redirect(request, "/destinations")

    async def withdraw(request: Request) -> Response:
        await effects.permits.withdraw(request.path_params["id"], by=actor_of(request))
        if wants_html(request):
            return pages.redirect(request, "/destinations")
        return Response(status_code=204)

    return [
        pages.route("GET", "/destinations", listing),
        pages.route("POST", "/permits", grant),
        pages.route("POST", "/permits/{id}/withdraw", withdraw),
    ]
