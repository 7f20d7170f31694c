"""The API by which a person mints, lists and revokes their tokens."""

from datetime import timedelta

from starlette.requests import Request
from starlette.responses import Response

from broker.console.json_api import actor_of, json_response, read_json, timestamp
from broker.console.permissions import open_to_token_holders
from broker.core.model import Duration, Model
from broker.core.outcome import Refusal
from broker.gate.builtin_routes import BuiltInRoute
from broker.identity.linked import VISITOR_LINK
from broker.identity.tokens import UserTokens


class NewToken(Model):
    name: str
    abilities: tuple[str, ...]
    expires: Duration | None = None


def token_routes(tokens: UserTokens) -> list[BuiltInRoute]:
    async def mint(request: Request) -> Response:
        new = await read_json(request, NewToken)
        expires = timedelta(seconds=new.expires) if new.expires else None
        link = request.scope.get(VISITOR_LINK)
        minted = await tokens.mint(
            actor_of(request), name=new.name, abilities=new.abilities, expires=expires, link=link
        )
        return json_response({"id": minted.id, "token": minted.token, "expires_at": timestamp(minted.expires_at)}, 201)

    async def listing(request: Request) -> Response:
        person = actor_of(request)
        items = [
            {
                "id": token.connection,
                "name": token.name,
                "abilities": token.abilities.split(),
                "created_at": timestamp(token.created_at),
                "expires_at": timestamp(token.expires_at),
                "revoked_at": timestamp(token.revoked_at),
                "last_used_at": timestamp(token.used_at),
                "last_used_address": token.used_from,
                "last_used_user_agent": token.used_by,
            }
            for token in await tokens.of(person)
            if person.sees(token.connection)
        ]
        return json_response({"items": items})

    async def revoke(request: Request) -> Response:
        person = actor_of(request)
        id = request.path_params["id"]
        if not person.sees(id) or not await tokens.revoke(person, id):
            raise Refusal("not_found", "You have no live token with this id.", 404)
        return Response(status_code=204)

    routes = [
        BuiltInRoute("POST", "/tokens", mint, "person"),
        BuiltInRoute("GET", "/tokens", listing, "person"),
        BuiltInRoute("DELETE", "/tokens/{id}", revoke, "person"),
    ]
    return [open_to_token_holders(route) for route in routes]
