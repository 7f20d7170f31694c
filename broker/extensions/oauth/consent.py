"""The authorization endpoint: shows a signed-in person what a client asks for, and sends back their answer."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from broker.config.address import LOOPBACK
from broker.config.settings import Settings
from broker.console.forms import account_of
from broker.console.json_api import actor_of
from broker.console.pages import Pages
from broker.console.permissions import open_to_token_holders
from broker.core.outcome import BadArguments, Outcome, Refusal, refused
from broker.extensions.oauth.choices import Choices
from broker.extensions.oauth.clients import Client, Clients, destination_of, is_local
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.protocol import OAuthError, base_url, may_lead_anywhere, parameters, see_other, with_query
from broker.extensions.oauth.resource import Resource
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.limits import Limiters
from broker.gate.origins import origin_of
from broker.gate.rulebook import Rulebook
from broker.identity.linked import VISITOR_LINK, VISITOR_LINK_OWNER

_PATH = "/oauth/authorize"
_RATE = "60/m"
_ANOTHER_ACCOUNT = refused(
    "wrong_account", "Your sign-in changed after this page was shown, so nothing was connected. Check the account.", 409
)
_S256 = re.compile(r"[A-Za-z0-9_-]{43}")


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
    rulebook: Callable[[], Rulebook]
    resource: Resource
    clients: Clients
    connections: Connections

    def routes(self) -> list[BuiltInRoute]:
        show = self.pages.route("GET", _PATH, self.authorize)
        answer = replace(self.pages.route("POST", _PATH, self.authorize), turn_away=self._turn_away_answer)
        # A holder's consent links the client to the very token that they pasted.
        return [open_to_token_holders(show), open_to_token_holders(answer)]

    async def authorize(self, request: Request) -> Response:
        person = actor_of(request)
        self.limiters.spend(("oauth", "authorize", person.key), _RATE)
        authorization = await self._read(request)
        try:
            asked = self._asked(request, authorization.values)
        except OAuthError as error:
            return self._send_back(request, authorization, error)
        link = request.scope.get(VISITOR_LINK)
        if self.settings.identity.link and link is None:
            return see_other(with_query(self.pages.path(request, "/link"), next=self._here(request)))
        choices = Choices.among(asked, self.settings, self.rulebook(), request.scope.get(VISITOR_LINK_OWNER))
        if request.method != "POST":
            declined = await self.connections.declined(person, authorization.client)
            return self._show(request, authorization, choices, asked - declined)

        form = await self.pages.form(request)
        ticked = form.getlist("ability")
        if form.get("account", account_of(request)) != account_of(request):
            return self._show(request, authorization, choices, ticked, _ANOTHER_ACCOUNT)
        if form.get("decision") != "allow":
            await self.connections.deny(person, authorization.client, asked)
            return see_other(authorization.answer(error="access_denied"))
        try:
            allowed = choices.granted(ticked)
        except BadArguments as bad:
            return self._show(request, authorization, choices, ticked, bad.outcome)
        code = await self.connections.allow(
            person,
            authorization.client,
            redirect_uri=authorization.redirect_uri,
            challenge=authorization.values["code_challenge"],
            asked=asked,
            allowed=allowed,
            link=link,
        )
        return see_other(authorization.answer(code=code))

    def _turn_away_answer(self, request: Request, outcome: Outcome) -> Response:
        """Someone whose sign-in ended while they read the page signs in, and is then shown the request again."""
        if outcome.code == "unauthenticated":
            request = Request({**request.scope, "method": "GET"})
        return self.pages.turn_away(request, outcome)

    def _here(self, request: Request) -> str:
        return f"{self.pages.path(request, _PATH)}?{request.scope['query_string'].decode('latin-1')}"

    def _switch_url(self, request: Request) -> str | None:
        """Where the person signs in as someone else, and from where they come back to this request."""
        url = self.pages.sign_in_url
        if url is None:
            return None
        root = base_url(self.settings, request)
        if url.startswith("/"):
            return with_query(urlsplit(root).path + url, next=self._here(request), switch="1")
        return with_query(url, next=origin_of(root) + self._here(request), switch="1")

    async def _read(self, request: Request) -> AuthorizationRequest:
        issuer = self.resource.issuer(request)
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
        if asked.isdisjoint(("read", "write")):
            # Every route needs one of the two, so an area alone would open nothing.
            asked |= known & {"read"}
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
        choices: Choices,
        ticked: Collection[object],
        problem: Outcome | None = None,
    ) -> Response:
        client = authorization.client
        page = self.pages.render(
            request,
            "consent.html",
            problem.http_status if problem else 200,
            client=client,
            publisher=urlsplit(client.id).hostname,
            redirect_uri=authorization.redirect_uri,
            destination=destination_of(authorization.redirect_uri),
            local=is_local(authorization.redirect_uri),
            switch_url=self._switch_url(request),
            relink_url=with_query(self.pages.path(request, "/link"), next=self._here(request), switch="1"),
            choices=choices,
            ticked=ticked,
            problem=problem.detail if problem else "",
        )
        return may_lead_anywhere(page)
