"""The endpoints that a client calls with no person present: the server's metadata, tokens, and revocation."""

import asyncio
from dataclasses import dataclass
from importlib import import_module

from starlette.requests import Request
from starlette.responses import Response

from broker.config.settings import Settings
from broker.console.json_api import json_response
from broker.extensions.oauth.clients import AUTH_METHODS, GRANT_TYPES, Clients
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.protocol import OAuthError, address_of, base_url, body_of, parameters
from broker.extensions.oauth.resource import Resource
from broker.extensions.oauth.settings import OAuthSettings
from broker.gate.limits import Limiters


@dataclass(frozen=True, kw_only=True)
class Endpoints:
    settings: Settings
    oauth: OAuthSettings
    prefix: str
    """The path under which the built-in routes are served."""
    limiters: Limiters
    resource: Resource
    clients: Clients
    connections: Connections

    async def metadata(self, request: Request) -> Response:
        """The authorization server's metadata (RFC 8414)."""
        return json_response(self._metadata(request))

    async def openid_metadata(self, request: Request) -> Response:
        """The same, at the one address that clients try inside an issuer's path. They expect OpenID's fields there."""
        metadata = self._metadata(request)
        keys = f"{base_url(self.settings, request)}{self.prefix}/oauth/keys"
        fields = {"subject_types_supported": ["public"], "id_token_signing_alg_values_supported": ["RS256"]}
        return json_response(metadata | fields | {"jwks_uri": keys})

    async def keys(self, request: Request) -> Response:
        """The broker signs nothing, since its tokens are opaque and it issues no ID token."""
        return json_response({"keys": []})

    def _metadata(self, request: Request) -> dict[str, object]:
        root = f"{base_url(self.settings, request)}{self.prefix}/oauth"
        addresses = {
            "issuer": self.resource.issuer(request),
            "authorization_endpoint": f"{root}/authorize",
            "token_endpoint": f"{root}/token",
            "revocation_endpoint": f"{root}/revoke",
        }
        if self.oauth.registration:
            addresses["registration_endpoint"] = f"{root}/register"
        features = {
            "scopes_supported": sorted(self.resource.abilities()),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "client_id_metadata_document_supported": self.oauth.metadata_documents,
            "authorization_response_iss_parameter_supported": True,
        }
        return {**addresses, **features}

    async def token(self, request: Request) -> Response:
        # The SDK takes a few tenths of a second to import, and other requests must not wait for it.
        await asyncio.to_thread(import_module, "mcp")
        from broker.extensions.oauth.exchange import TokenExchange

        client_id, form = await self._read(request)
        self.resource.check(request, form.get("resource"))
        return await TokenExchange(self.connections, self.resource.abilities(), client_id, form).answer()

    async def revoke(self, request: Request) -> Response:
        """Token revocation (RFC 7009). An unknown token gets the same answer as one that was revoked."""
        client_id, form = await self._read(request)
        if "token" not in form:
            raise OAuthError("invalid_request", "The token parameter is missing.")
        await self.connections.revoke(client_id, form["token"])
        return Response(headers={"cache-control": "no-store"})

    async def _read(self, request: Request) -> tuple[str, dict[str, str]]:
        """Authenticates the client, and returns its id and the form that it sent."""
        self.limiters.spend(("oauth", "token", address_of(request)))
        if not request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded"):
            raise OAuthError("invalid_request", "The body must be application/x-www-form-urlencoded.")
        form = parameters(await body_of(request))
        return await self.clients.authenticate(request, form), form
