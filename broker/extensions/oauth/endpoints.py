"""What clients call by themselves: the server's metadata, and the token and revocation endpoints."""

from starlette.requests import Request
from starlette.responses import Response

from broker.console.json_api import json_response
from broker.extension import Services
from broker.extensions.oauth.clients import AUTH_METHODS, GRANT_TYPES, Clients
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.protocol import OAuthError, address_of, base_url, body_of, parameters
from broker.extensions.oauth.resource import Resource
from broker.extensions.oauth.settings import OAuthSettings


class Endpoints:
    def __init__(self, services: Services, resource: Resource, clients: Clients, connections: Connections) -> None:
        self._services, self._resource, self._clients, self._connections = services, resource, clients, connections

    async def metadata(self, request: Request) -> Response:
        """RFC 8414."""
        settings, issuer = (
            self._services.settings.section("oauth", OAuthSettings),
            base_url(self._services.settings, request),
        )
        root = f"{issuer}{self._services.builtin.prefix}/oauth"
        return json_response(
            {
                "issuer": issuer,
                "authorization_endpoint": f"{root}/authorize",
                "token_endpoint": f"{root}/token",
                "revocation_endpoint": f"{root}/revoke",
                **({"registration_endpoint": f"{root}/register"} if settings.registration else {}),
                "scopes_supported": sorted(self._resource.abilities()),
                "response_types_supported": ["code"],
                "response_modes_supported": ["query"],
                "grant_types_supported": GRANT_TYPES,
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": AUTH_METHODS,
                "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
                "client_id_metadata_document_supported": settings.metadata_documents,
                "authorization_response_iss_parameter_supported": True,
            }
        )

    async def token(self, request: Request) -> Response:
        # The SDK is slow to import, and commands that serve nothing do without it.
        from broker.extensions.oauth.exchange import Exchange

        client_id, form = await self._read(request)
        self._resource.check(request, form.get("resource"))
        return await Exchange(self._connections, client_id, form).answer()

    async def revoke(self, request: Request) -> Response:
        """RFC 7009. A token that is unknown gets the same answer as one that was revoked."""
        client_id, form = await self._read(request)
        if "token" not in form:
            raise OAuthError("invalid_request", "The token parameter is missing.")
        await self._connections.revoke(client_id, form["token"])
        return Response(headers={"cache-control": "no-store"})

    async def _read(self, request: Request) -> tuple[str, dict[str, str]]:
        self._services.limiters.spend(("oauth", "token", address_of(request)))
        if not request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded"):
            raise OAuthError("invalid_request", "The body must be application/x-www-form-urlencoded.")
        form = parameters(await body_of(request))
        return await self._clients.authenticate(request, form), form
