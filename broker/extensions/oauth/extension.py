"""Adds the parts of OAuth that the settings turn on. With none on, every well-known path is left to the product."""

from urllib.parse import urlsplit

from broker.config.files import PolicyError
from broker.config.settings import Settings
from broker.console.pages import Pages
from broker.core.model import did_you_mean
from broker.extension import Extension, Services
from broker.extensions.oauth.clients import Clients
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.consent import ConsentPage
from broker.extensions.oauth.endpoints import Endpoints
from broker.extensions.oauth.overview import ConnectionsPage
from broker.extensions.oauth.protocol import as_protocol
from broker.extensions.oauth.resource import WELL_KNOWN, Resource, outside_issuer
from broker.extensions.oauth.settings import ConsoleSettings, OAuthSettings, Oidc, check_secure_url
from broker.extensions.oauth.sign_in import OidcSignIn
from broker.gate.authentication import ConsoleSignIn
from broker.gate.builtin_routes import BuiltInRoute, Endpoint


def install(services: Services) -> Extension:
    settings = services.settings
    pages = services.pages
    oauth = settings.section("oauth", OAuthSettings)
    oidc = settings.section("console", ConsoleSettings).oidc
    resource = Resource(services, oauth)
    routes: list[BuiltInRoute] = []
    links = {}
    periodic = []
    challenge = None
    console_sign_in = None

    if oauth.enabled or outside_issuer(settings):
        challenge = resource.challenge
        mcp_path = services.builtin.mcp_path
        routes += _well_known(services, oauth, WELL_KNOWN, ["", mcp_path, mcp_path + "/"], resource.metadata)
    if oauth.enabled:
        _check(settings, oauth, oidc, services.tokens.abilities())

    if settings.user_tokens.enabled:
        connections = Connections(services, oauth)
        overview = ConnectionsPage(
            settings=settings,
            oauth=oauth,
            mcp_path=services.builtin.mcp_path,
            pages=pages,
            tokens=services.tokens,
            connections=connections,
            clock=services.clock,
        )
        links["Connections"] = "/connections"
        periodic.append((3600, connections.prune))
        routes += [
            pages.route("GET", "/connections", overview.show),
            pages.route("POST", "/connections", overview.mint),
            pages.route("POST", "/connections/{id}/revoke", overview.revoke),
        ]
        if oauth.enabled:
            routes += _authorization_routes(services, oauth, resource, connections)

    if oidc:
        sign_in = OidcSignIn(services, oidc)
        console_sign_in = ConsoleSignIn(sign_in.person, f"{services.builtin.prefix}/sign-in")
        links["Sign out"] = "/sign-out"
        routes += _sign_in_routes(pages, sign_in)

    return Extension(routes=routes, links=links, periodic=periodic, challenge=challenge, sign_in=console_sign_in)


def _authorization_routes(
    services: Services, oauth: OAuthSettings, resource: Resource, connections: Connections
) -> list[BuiltInRoute]:
    clients = Clients(
        settings=oauth,
        database=services.database,
        egress=services.egress,
        limiters=services.limiters,
        clock=services.clock,
    )
    endpoints = Endpoints(
        settings=services.settings,
        oauth=oauth,
        prefix=services.builtin.prefix,
        limiters=services.limiters,
        resource=resource,
        clients=clients,
        connections=connections,
    )
    consents = ConsentPage(
        settings=services.settings,
        pages=services.pages,
        limiters=services.limiters,
        resource=resource,
        clients=clients,
        connections=connections,
    )
    routes = [
        *_well_known(services, oauth, "/.well-known/oauth-authorization-server", [""], endpoints.metadata),
        services.pages.route("GET", "/oauth/authorize", consents.authorize),
        services.pages.route("POST", "/oauth/authorize", consents.authorize),
        BuiltInRoute("POST", "/oauth/token", as_protocol(endpoints.token), "anyone"),
        BuiltInRoute("POST", "/oauth/revoke", as_protocol(endpoints.revoke), "anyone"),
    ]
    if oauth.registration:
        routes.append(BuiltInRoute("POST", "/oauth/register", as_protocol(clients.register), "anyone"))
    return routes


def _sign_in_routes(pages: Pages, sign_in: OidcSignIn) -> list[BuiltInRoute]:
    return [
        pages.route("GET", "/sign-in", sign_in.begin, "anyone"),
        pages.route("GET", "/sign-in/finish", sign_in.finish, "anyone"),
        pages.route("GET", "/sign-in/callback", sign_in.callback, "anyone"),
        pages.route("POST", "/sign-in/callback", sign_in.callback, "anyone"),
        pages.route("GET", "/sign-out", sign_in.sign_out),
        pages.route("POST", "/sign-out", sign_in.sign_out),
    ]


def _well_known(
    services: Services, oauth: OAuthSettings, name: str, paths: list[str], endpoint: Endpoint
) -> list[BuiltInRoute]:
    """The routes of one well-known document: `name`, followed by each of `paths`.

    If `url` has a path prefix, clients put `name` in front of it. A proxy forwards that form with the prefix still
    in it, so each route is served both with and without the prefix.
    """
    url_prefix = urlsplit(services.settings.url or "").path
    product_routes = services.product.table.routes()
    full_paths = [name + prefix + path for prefix in ("", url_prefix) for path in paths]
    routes = []
    for path in dict.fromkeys(full_paths):
        if f"GET {path}" not in product_routes:
            routes.append(BuiltInRoute("GET", path, as_protocol(endpoint), "anyone", prefixed=False))
        elif oauth.enabled:
            cause = f"the app serves {path} itself; accept its tokens with `identity` instead"
            raise PolicyError("oauth.enabled", cause)
    return routes


def _check(settings: Settings, oauth: OAuthSettings, oidc: Oidc | None, abilities: frozenset[str]) -> None:
    for scope in oauth.scopes:
        if scope not in abilities:
            fix = did_you_mean(scope, abilities) or "; describe it under `abilities`"
            raise PolicyError("oauth.scopes", f"there is no ability `{scope}`{fix}")
    if not settings.user_tokens.enabled:
        raise PolicyError("oauth.enabled", "what it issues are user tokens; set `user_tokens: {enabled: true}` too")
    if settings.governs == "mcp-only" and not oidc:
        raise PolicyError("oauth.enabled", "under `governs: mcp-only`, nobody can consent without `console.oidc`")
    try:
        check_secure_url(settings.url or "http://localhost")
    except ValueError as error:
        raise PolicyError("oauth.enabled", f"`url` {error}") from None
