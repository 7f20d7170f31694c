"""The resource server's side: its metadata, and the challenges that lead clients there."""

from contextlib import suppress
from functools import partial
from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from broker.config.settings import Settings
from broker.console.json_api import json_response
from broker.core.actor import Actor
from broker.core.outcome import Outcome
from broker.core.reply import header
from broker.extension import Services
from broker.extensions.oauth import store as oauth
from broker.extensions.oauth.protocol import OAuthError, base_url
from broker.extensions.oauth.settings import OAuthSettings
from broker.gate.origins import origin_of, public_url
from broker.identity.tokens import PREFIX, UserTokens
from broker.store.database import StoreDown

WELL_KNOWN = "/.well-known/oauth-protected-resource"


def outside_issuer(settings: Settings) -> str | None:
    """An issuer that is only a name has nowhere for a client to go."""
    jwt = settings.identity.jwt
    return jwt.issuer if jwt and jwt.issuer.startswith(("https://", "http://")) else None


class Resource:
    def __init__(self, services: Services, tokens: UserTokens) -> None:
        self._services, self._settings, self.abilities = services, services.settings, tokens.abilities
        self._oauth = services.settings.section("oauth", OAuthSettings)
        jwt = services.settings.identity.jwt
        # Abilities that come from roles, say, do not grow when a client asks for more scope.
        self._outside_scopes = bool(
            outside_issuer(services.settings) and jwt and jwt.abilities and jwt.abilities.text in ("scope", "scp")
        )

    def first_scopes(self) -> list[str]:
        """What a client should ask for when it has nothing yet."""
        if self._oauth.scopes:
            return list(self._oauth.scopes)
        return sorted(self.abilities()) if self._oauth.enabled or self._outside_scopes else []

    async def metadata(self, request: Request) -> Response:
        """RFC 9728. A client compares `resource` with the URL that it was given, last slash and all."""
        url, scopes = base_url(self._settings, request), self.first_scopes()
        issuers = (url if self._oauth.enabled else None, outside_issuer(self._settings))
        return json_response(
            {
                "resource": url
                + self._services.builtin.mcp_path
                + ("/" if request.scope["path"].endswith("/") else ""),
                "resource_name": self._settings.name,
                "authorization_servers": [issuer for issuer in issuers if issuer],
                "bearer_methods_supported": ["header"],
                **({"scopes_supported": scopes} if scopes else {}),
            }
        )

    def check(self, request: Request, resource: str | None) -> None:
        """RFC 8707. There is one resource, so clients from before the parameter get that."""
        url = base_url(self._settings, request)
        mcp = url + self._services.builtin.mcp_path
        with suppress(ValueError):
            if resource is None or _canonical(resource) in (_canonical(mcp), _canonical(url)):
                return
        raise OAuthError("invalid_target", f"The only resource here is {mcp}.")

    async def challenge(self, scope: Scope, actor: Actor | None, outcome: Outcome) -> str:
        authorization = header(scope["headers"], b"authorization")
        if outcome.http_status == 401:
            error, scopes = "invalid_token" if authorization else "", self.first_scopes()
        elif actor and outcome.missing and await self._could_get(actor, outcome.missing, authorization or ""):
            # With those that it has, since clients of the handshake era ask for exactly this.
            error, scopes = "insufficient_scope", sorted(outcome.missing | (actor.abilities & self.abilities()))
        else:
            return "Bearer"
        slash = "/" if self._services.rulebook().path_of(scope) == self._services.builtin.mcp_path + "/" else ""
        # Inside any path prefix, where every proxy forwards it.
        where = public_url(self._settings, scope) + WELL_KNOWN + self._services.builtin.mcp_path + slash
        fields = {"error": error, "resource_metadata": quote(where, safe=":/[]%"), "scope": " ".join(scopes)}
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)

    async def _could_get(self, actor: Actor, missing: frozenset[str], authorization: str) -> bool:
        if not authorization.partition(" ")[2].strip().startswith(PREFIX):
            return self._outside_scopes and authorization.count(".") == 2
        with suppress(StoreDown):
            consent = await self._services.database.lookup(partial(oauth.by_connection, id=actor.connection))
            return self._oauth.enabled and consent is not None and missing.isdisjoint(consent.declined.split())
        return False


def _canonical(url: str) -> tuple[str, ...]:
    parts = urlsplit(url)
    return origin_of(url), parts.path.removesuffix("/"), parts.query, parts.fragment
