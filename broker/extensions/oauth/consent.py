"""The authorization endpoint: shows a signed-in person what a client asks for, and sends back their answer."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from broker.config.settings import Settings
from broker.console.json_api import actor_of
from broker.console.pages import Pages
from broker.core.outcome import Refusal
from broker.extensions.oauth.clients import Client, Clients, destination_of, is_local
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.protocol import OAuthError, base_url, parameters, see_other, with_query
from broker.extensions.oauth.resource import Resource
from broker.extensions.oauth.settings import LOOPBACK
from broker.gate.limits import Limiters

_RATE = "60/m"
_S256 = re.compile(r"[A-Za-z0-9_-]{43}")


def in_words(settings: Settings, abilities: set[str] | frozenset[str]) -> dict[str, str]:
    """Describes each ability for a person to read. `read` and `write` come first, then those in the settings."""
    descriptions = {"read": "See what you can see", "write": "Make changes as you", **settings.abilities}
    in_order = [name for name in [*descriptions, *sorted(abilities)] if name in abilities]
    return {name: descriptions.get(name, f"Work with {name}") for name in in_order}


@dataclass(frozen=True)
class AuthorizationRequest:
    """A request whose client and redirect URI belong together, so that an answer may be sent there."""

    client: Client
    redirect_uri: str
    issuer: str
    values: dict[str, str]

    def answer(self, **fields: str) -> str:
        """The URL that takes `fields` back to the client."""
        return with_query(self.redirect_uri, **fields, state=self.values.get("state"), iss=self.issuer)


@dataclass(frozen=True, kw_only=True)
class ConsentPage:
    """The form posts to the page's own URL, so nothing is stored until the person has answered."""

    settings: Settings
    pages: Pages
    limiters: Limiters
    resource: Resource
    clients: Clients
    connections: Connections

    async def authorize(self, request: Request) -> Response:
        person = actor_of(request)
        self.limiters.spend(("oauth", "authorize", person.key), _RATE)
        authorization = await self._read(request)
        try:
            asked = self._asked(request, authorization.values)
        except OAuthError as error:
            return self._send_back(request, authorization, error)
        if request.method != "POST":
            declined = await self.connections.declined(person, authorization.client)
            return self._show(request, authorization, asked, ticked=asked - declined)

        form = await self.pages.form(request)
        if form.get("decision") != "allow":
            await self.connections.deny(person, authorization.client, asked)
            return see_other(authorization.answer(error="access_denied"))
        allowed = asked.intersection(form.getlist("ability"))
        if not allowed:
            return self._show(
                request, authorization, asked, ticked=set(), problem="Tick at least one ability, or choose Deny."
            )
        code = await self.connections.allow(
            person,
            authorization.client,
            redirect_uri=authorization.redirect_uri,
            challenge=authorization.values["code_challenge"],
            asked=asked,
            allowed=allowed,
        )
        return see_other(authorization.answer(code=code))

    async def _read(self, request: Request) -> AuthorizationRequest:
        issuer = base_url(self.settings, request)
        values = parameters(request.scope["query_string"])
        try:
            client = await self.clients.describe(values.get("client_id", ""))
        except OAuthError as error:
            raise Refusal(error.outcome.code, error.outcome.detail, 400) from None
        # A client that registered only one redirect URI need not name it.
        only_uri = client.redirect_uris[0] if len(client.redirect_uris) == 1 else ""
        uri = values.get("redirect_uri", only_uri)
        if not client.redirects_to(uri):
            raise OAuthError(
                "invalid_redirect_uri", "The client asked to send you to an address that it did not register."
            )
        return AuthorizationRequest(client=client, redirect_uri=uri, issuer=issuer, values=values)

    def _asked(self, request: Request, values: dict[str, str]) -> set[str]:
        """Checks the rest of the request, and returns the abilities that it asks for."""
        if values.get("response_type") != "code":
            code = "unsupported_response_type" if "response_type" in values else "invalid_request"
            raise OAuthError(code, "The response_type must be code.")
        if values.get("code_challenge_method") != "S256" or not _S256.fullmatch(values.get("code_challenge", "")):
            raise OAuthError("invalid_request", "PKCE is required, with the code_challenge_method S256.")
        self.resource.check(request, values.get("resource"))
        # Clients add scopes of their own, such as offline_access, which are ignored. The token's `scope` tells the
        # client what it was granted.
        known = self.resource.abilities()
        asked = known.intersection(values.get("scope", "").split())
        if not asked:
            asked = known.intersection(self.resource.first_scopes())
        return set(asked)

    def _send_back(self, request: Request, authorization: AuthorizationRequest, error: OAuthError) -> Response:
        """Returns an error to the client. Anybody can register a web address, so the person gets a link to one."""
        back = authorization.answer(error=error.outcome.code, error_description=error.outcome.detail)
        destination = destination_of(authorization.redirect_uri)
        if authorization.client.source == "settings" or destination in LOOPBACK:
            return see_other(back)
        return self.pages.render(
            request, "bad_client.html", 400, outcome=error.outcome, back=back, destination=destination
        )

    def _show(
        self,
        request: Request,
        authorization: AuthorizationRequest,
        asked: set[str],
        *,
        ticked: set[str],
        problem: str = "",
    ) -> Response:
        client = authorization.client
        page = self.pages.render(
            request,
            "consent.html",
            400 if problem else 200,
            client=client,
            publisher=urlsplit(client.id).hostname,
            redirect_uri=authorization.redirect_uri,
            destination=destination_of(authorization.redirect_uri),
            local=is_local(authorization.redirect_uri),
            abilities=in_words(self.settings, asked),
            ticked=ticked,
            problem=problem,
        )
        # Chromium applies form-action to every redirect that follows the form. A client's callback may redirect to
        # any site or app, so this page cannot have that directive.
        policy = page.headers["content-security-policy"]
        page.headers["content-security-policy"] = re.sub(r"form-action [^;]*; ", "", policy)
        return page
