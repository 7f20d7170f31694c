"""Drafts broker.yaml, with the API's root and a guess at how callers are recognized."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from broker.cli.engineer.drafts.headers import header_lines
from broker.cli.engineer.drafts.link import link_lines, name_expression
from broker.cli.engineer.drafts.routes import RouteDraft
from broker.cli.engineer.drafts.sidecar import product_lines
from broker.cli.engineer.drafts.text import scalar
from broker.cli.engineer.drafts.whoami import document_of, whoami_of
from broker.config.product import ProductSettings
from broker.gate.collisions import free_mcp_path, route_at, route_under
from broker.openapi.impersonation import impersonates
from broker.openapi.security import security_schemes
from broker.product.product import Product
from broker.tools.ranking.words import ROOT_SEGMENT

_PLACES = {"header": "headers", "cookie": "cookies", "query": "query"}
_SECOND_FACTOR = re.compile(r"otp|2fa|mfa", re.IGNORECASE)
# A library gives its document one of these titles if the product gives none.
_DEFAULT_TITLES = ("NinjaAPI", "FastAPI", "Litestar API", "APIFlask", "API", "OpenAPI", "A swagger API")

_GOVERNS = """\
## A credential that MCP has accepted is an assistant's from then on, and is governed on direct REST too, so give
## assistants tokens of their own. All other traffic is untouched.
## If a person's sign-in can be told from an assistant's token, give `identity` an `interactive` expression
## and remove this line: delegated tokens are then governed from their first request."""
_ONLY_AS_A_PROXY = "## A sidecar sees direct REST only if it is the product's proxy, with `product.proxy`. Then:"
_NO_WHOAMI = """\
## No route was found that plainly gives the caller's own id. Fill in `whoami` or `jwt`, or pass `authenticate` to
## Broker(…). `subject` must differ for each person: with a company's or a team's id, they would share one ledger."""
_JWT = """\
#   jwt:
#     issuer: https://id.example.com
#     audience: https://app.example.com
#     jwks_url: https://id.example.com/.well-known/jwks.json"""
_PATTERNS = """\

## The broker cannot see all of this app's routes. Name its OpenAPI or declare them, then run `broker init` again.
# product:
#   openapi: GET /openapi.json
#   patterns:
#     GET /items/{id}:
#       description: Read an item.
#       arguments: {id: {type: integer}}"""


def api_root_of(drafts: list[RouteDraft]) -> str:
    """Returns a root such as /api/v1, if every route that assistants might be given lies under it."""
    offered = [each for each in drafts if not (each.refused or each.is_health)]
    offered = [each for each in offered if each.summary] or offered
    root = ""
    for segments in zip(*(each.route.pattern.split("/")[1:] for each in offered), strict=False):
        if len(set(segments)) > 1 or not ROOT_SEGMENT.fullmatch(segments[0]):
            break
        root += "/" + segments[0]
    # The built-in routes go under the root. If the product already has those paths, a shorter root avoids them.
    while root and route_under(f"{root}/broker", (each.route for each in drafts)):
        root = root.rpartition("/")[0]
    return root


def settings_lines(drafts: list[RouteDraft], product: Product, settings: ProductSettings) -> Iterator[str]:
    documents = product.documents.roots()
    for document in documents:
        info = document.get("info")
        if isinstance(info, dict) and info.get("title") and info["title"] not in _DEFAULT_TITLES:
            yield f"name: {scalar(str(info['title']))}"
            break
    api_root = api_root_of(drafts)
    routes = [each.route for each in drafts]
    yield f"api_root: {api_root or '/'}"
    if route_at(f"{api_root}/mcp", routes):
        yield f"## The app has {api_root}/mcp itself, so the broker serves MCP here."
        yield f"mcp_path: {free_mcp_path(api_root, routes)}"
    yield from ("## Without its public address, MCP is served on loopback only.", "# url: https://app.example.com", "")
    about_governs = f"{_ONLY_AS_A_PROXY}\n{_GOVERNS}" if settings.url else _GOVERNS
    whoami = whoami_of(routes, documents)
    if whoami and whoami.subject:
        yield "## The product is asked who is calling on every request. `subject` picks the id from its answer."
        yield from ("identity:", "  whoami:", f"    route: {scalar(whoami.route)}")
        yield f"    subject: {whoami.subject}"
        yield f"    name: {name_expression(whoami.subject)}"
        yield from _credentials(documents)
        key_headers = [name for place, name in _callers_keys(documents) if place == "header"]
        openapi = document_of(whoami.route.removeprefix("GET "), documents)
        yield from link_lines(openapi, key_headers, is_sidecar=settings.url is not None)
        yield from ("", *about_governs.splitlines(), "governs: mcp-only")
    else:
        yield from _NO_WHOAMI.splitlines()
        route = whoami.route if whoami else "GET /users/me"
        yield from ("# identity:", f"#   whoami: {{route: {scalar(route)}, subject: FIELD}}", *_JWT.splitlines())
        yield from (f"# {line}" for line in _credentials(documents))
        yield from ("", *about_governs.splitlines(), "# governs: mcp-only")
    yield from header_lines(drafts, product, [name for place, name in _api_keys(documents) if place == "header"])
    if settings.url:
        yield from product_lines(settings, product)
    elif any(each.route.opaque for each in drafts):
        yield from _PATTERNS.splitlines()


def _callers_keys(documents: list[Mapping[str, Any]]) -> set[tuple[str, str]]:
    """A key that names someone else to act as, or adds a second factor, is no credential of the caller."""
    keys = _api_keys(documents)
    # Only a header's name may start with a vendor's. Here each is read so, since a doubtful key is best left out.
    return {(place, name) for place, name in keys if not (impersonates("header", name) or _SECOND_FACTOR.search(name))}


def _credentials(documents: list[Mapping[str, Any]]) -> Iterator[str]:
    keys = _callers_keys(documents)
    places = {key: sorted(name for at, name in keys if at == place) for place, key in _PLACES.items()}
    if keys:
        yield "  credentials:"
        yield from (f"    {key}: [{', '.join(map(scalar, names))}]" for key, names in places.items() if names)


def _api_keys(documents: list[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    for openapi in documents:
        for scheme in security_schemes(openapi).values():
            match scheme:
                case {"type": "apiKey", "in": str(place), "name": str(name)} if name.lower() != "authorization":
                    yield place, name
