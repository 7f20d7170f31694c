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
from broker.extension import Services
from broker.extensions.oauth.clients import Client, Clients, destination_of, is_local
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.protocol import OAuthError, base_url, parameters, see_other, with_query
from broker.extensions.oauth.resource import Resource
from broker.extensions.oauth.settings import LOOPBACK

_RATE = "60/m"
_S256 = re.compile(r"[A-Za-z0-9_-]{43}")


def in_words(settings: Settings, abilities: set[str] | frozenset[str]) -> dict[str, str]:
    """Each ability as a person reads it, the two base ones first."""
    words = {"read": "See what you can see", "write": "Make changes as you", **settings.abilities}
    return {name: words.get(name, f"Work with {name}") for name in [*words, *sorted(abilities)] if name in abilities}


@dataclass(frozen=True)
class Asking:
    """A request whose client and redirect URI belong together, so that an answer may be sent there."""

    client: Client
    redirect_uri: str
    issuer: str
    values: dict[str, str]

    def answer(self, **fields: str) -> str:
        return with_query(self.redirect_uri, **fields, state=self.values.get("state"), iss=self.issuer)


class Consents:
    """The form posts to the page's own URL, so nothing is stored until the person has answered."""

    def __init__(
        self, services: Services, pages: Pages, resource: Resource, clients: Clients, connections: Connections
    ) -> None:
        self._services, self._pages, self._resource = services, pages, resource
        self._clients, self._connections = clients, connections

    async def authorize(self, request: Request) -> Response:
        person = actor_of(request)
        self._services.limiters.spend(("oauth", "authorize", person.key), _RATE)
        asking = await self._read(request)
        try:
            asked = self._asked(request, asking.values)
        except OAuthError as error:
            return self._send_back(request, asking, error)
        if request.method != "POST":
            return self._show(request, asking, asked, asked - await self._connections.declined(person, asking.client))
        form = await self._pages.form(request)
        if form.get("decision") != "allow":
            await self._connections.deny(person, asking.client, asked)
            return see_other(asking.answer(error="access_denied"))
        if not (allowed := asked.intersection(form.getlist("ability"))):
            return self._show(request, asking, asked, allowed, "Tick at least one ability, or choose Deny.")
        challenge = asking.values["code_challenge"]
        code = await self._connections.allow(person, asking.client, asking.redirect_uri, challenge, asked, allowed)
        return see_other(asking.answer(code=code))

    async def _read(self, request: Request) -> Asking:
        issuer, values = base_url(self._services.settings, request), parameters(request.scope["query_string"])
        try:
            client = await self._clients.describe(values.get("client_id", ""))
        except OAuthError as error:
            raise Refusal(error.outcome.code, error.outcome.detail, 400) from None
        uri = values.get("redirect_uri", client.redirect_uris[0] if len(client.redirect_uris) == 1 else "")
        if not client.redirects_to(uri):
            raise OAuthError(
                "invalid_redirect_uri", "The client asked to send you to an address that it did not register."
            )
        return Asking(client, uri, issuer, values)

    def _asked(self, request: Request, values: dict[str, str]) -> set[str]:
        if values.get("response_type") != "code":
            code = "unsupported_response_type" if "response_type" in values else "invalid_request"
            raise OAuthError(code, "The response_type must be code.")
        if values.get("code_challenge_method") != "S256" or not _S256.fullmatch(values.get("code_challenge", "")):
            raise OAuthError("invalid_request", "PKCE is required, with the code_challenge_method S256.")
        self._resource.check(request, values.get("resource"))
        # Clients add scopes of their own, such as offline_access. The token's `scope` says what they got.
        known = self._resource.abilities()
        return set(
            known.intersection(values.get("scope", "").split()) or known.intersection(self._resource.first_scopes())
        )

    def _send_back(self, request: Request, asking: Asking, error: OAuthError) -> Response:
        """Anybody can register a web address, so the browser goes to one only when the person says so."""
        back = asking.answer(error=error.outcome.code, error_description=error.outcome.detail)
        if asking.client.source == "settings" or destination_of(asking.redirect_uri) in LOOPBACK:
            return see_other(back)
        destination = destination_of(asking.redirect_uri)
        return self._pages.render(
            request, "bad_client.html", 400, outcome=error.outcome, back=back, destination=destination
        )

    def _show(self, request: Request, asking: Asking, asked: set[str], ticked: set[str], problem: str = "") -> Response:
        client = asking.client
        page = self._pages.render(
            request,
            "consent.html",
            400 if problem else 200,
            client=client,
            publisher=urlsplit(client.id).hostname,
            redirect_uri=asking.redirect_uri,
            destination=destination_of(asking.redirect_uri),
            local=is_local(asking.redirect_uri),
            abilities=in_words(self._services.settings, asked),
            ticked=ticked,
            problem=problem,
        )
        # Chromium holds every later redirect to form-action, and clients' callbacks pass on to sites and apps unknown.
        policy = page.headers["content-security-policy"]
        page.headers["content-security-policy"] = re.sub(r"form-action [^;]*; ", "", policy)
        return page
