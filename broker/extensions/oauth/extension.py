"""Serves as much of OAuth as the settings ask for. With none of them, every well-known path stays the product's."""

from urllib.parse import urlsplit

from broker.config.files import PolicyError
from broker.config.settings import Settings
from broker.console.pages import Pages
from broker.core.model import did_you_mean
from broker.egress import Egress
from broker.extensions.oauth.clients import Clients
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.consent import Consents
from broker.extensions.oauth.endpoints import Endpoints
from broker.extensions.oauth.overview import Overview
from broker.extensions.oauth.resource import WELL_KNOWN, Resource, outside_issuer
from broker.extensions.oauth.settings import Oidc, check_secure_url
from broker.extensions.oauth.sign_in import SignIn
from broker.extensions.oauth.wire import as_protocol
from broker.gate.builtin_routes import Endpoint
from broker.gate.pipeline import Gate
from broker.gate.rest import Rest
from broker.identity.tokens import UserTokens


def serve_oauth(gate: Gate, rest: Rest, tokens: UserTokens, pages: Pages, egress: Egress) -> None:
    settings, resource = gate.settings, Resource(gate, tokens)
    if settings.oauth.enabled or outside_issuer(settings):
        rest.challenge, mcp = resource.challenge, gate.builtin.mcp_path
        _serve_well_known(gate, WELL_KNOWN, ["", mcp, mcp + "/"], resource.metadata)
    if settings.oauth.enabled:
        _check(settings, tokens.abilities())
    if settings.user_tokens.enabled:
        connections = Connections(gate, tokens)
        overview = Overview(gate, pages, tokens, connections)
        pages.link("Connections", "/connections")
        pages.page("GET", "/connections", overview.show)
        pages.page("POST", "/connections", overview.mint)
        pages.page("POST", "/connections/{id}/revoke", overview.revoke)
        if settings.oauth.enabled:
            _serve_authorization(gate, pages, resource, Clients(gate, egress), connections)
    if settings.console.oidc:
        _serve_sign_in(gate, rest, pages, settings.console.oidc, egress)


def _serve_authorization(
    gate: Gate, pages: Pages, resource: Resource, clients: Clients, connections: Connections
) -> None:
    endpoints = Endpoints(gate, resource, clients, connections)
    consents = Consents(gate, pages, resource, clients, connections)
    _serve_well_known(gate, "/.well-known/oauth-authorization-server", [""], endpoints.metadata)
    for method in "GET", "POST":
        pages.page(method, "/oauth/authorize", consents.authorize)
    gate.builtin.add("POST", "/oauth/token", as_protocol(endpoints.token), "anyone")
    gate.builtin.add("POST", "/oauth/revoke", as_protocol(endpoints.revoke), "anyone")
    if gate.settings.oauth.registration:
        gate.builtin.add("POST", "/oauth/register", as_protocol(clients.register), "anyone")


def _serve_sign_in(gate: Gate, rest: Rest, pages: Pages, settings: Oidc, egress: Egress) -> None:
    sign_in = SignIn(gate, pages, settings, egress)
    rest.signed_in, pages.sign_in_url = sign_in.person, f"{gate.builtin.prefix}/sign-in"
    pages.page("GET", "/sign-in", sign_in.begin, "anyone")
    pages.page("GET", "/sign-in/finish", sign_in.finish, "anyone")
    for method in "GET", "POST":
        pages.page(method, "/sign-in/callback", sign_in.callback, "anyone")
        pages.page(method, "/sign-out", sign_in.sign_out)
    pages.link("Sign out", "/sign-out")


def _serve_well_known(gate: Gate, name: str, paths: list[str], endpoint: Endpoint) -> None:
    """Clients put the name in front of a path prefix, so a proxy hands on that form with the prefix still in it."""
    prefix, products = urlsplit(gate.settings.url or "").path, gate.product.table.routes()
    for path in dict.fromkeys(name + before + path for before in ("", prefix) for path in paths):
        if f"GET {path}" not in products:
            gate.builtin.add("GET", path, as_protocol(endpoint), "anyone", prefixed=False)
        elif gate.settings.oauth.enabled:
            raise PolicyError(
                "oauth.enabled", f"the app serves {path} itself; accept its tokens with `identity` instead"
            )


def _check(settings: Settings, abilities: frozenset[str]) -> None:
    for scope in settings.oauth.scopes:
        if scope not in abilities:
            fix = did_you_mean(scope, abilities) or "; describe it under `abilities`"
            raise PolicyError("oauth.scopes", f"there is no ability `{scope}`{fix}")
    if not settings.user_tokens.enabled:
        raise PolicyError("oauth.enabled", "what it issues are user tokens; set `user_tokens: {enabled: true}` too")
    if settings.governs == "mcp-only" and not settings.console.oidc:
        raise PolicyError("oauth.enabled", "under `governs: mcp-only`, nobody can consent without `console.oidc`")
    try:
        check_secure_url(settings.url or "http://localhost")
    except ValueError as error:
        raise PolicyError("oauth.enabled", f"`url` {error}") from None
