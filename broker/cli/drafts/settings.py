"""A first broker.yaml: the API's root, and a guess at how callers are recognized."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from broker.cli.drafts.routes import ROOT_SEGMENT, Draft
from broker.cli.drafts.text import scalar
from broker.signatures import Unsupported
from broker.signatures.dialect import follow

_WHOAMI = re.compile(r"[^{]*/(me|who-?_?am-?_?i|userinfo|current[-_]?user|users?/current|self|user|profile)/?", re.I)
_SUBJECTS = ("id", "sub", "user_id", "userId", "uuid", "username", "login", "email")
_PLACES = {"header": "headers", "cookie": "cookies", "query": "query"}

_GOVERNS = """\
## Every credential that comes through MCP counts as delegated, and the product's own REST is left alone.
## If a person's sign-in can be told from an assistant's token, give `identity` an `interactive` expression
## and remove this line: delegated tokens are then governed on every path."""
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


def whoami_of(drafts: list[Draft]) -> Draft | None:
    found = [each for each in drafts if each.route.method == "GET" and _WHOAMI.fullmatch(each.route.pattern)]
    return min(
        found, key=lambda each: ("me" not in each.route.pattern.split("/"), len(each.route.pattern)), default=None
    )


def api_root_of(drafts: list[Draft]) -> str:
    """Such as /api/v1, if all that assistants might be given lies under it."""
    offered = [each for each in drafts if not (each.guarded or each.is_health)]
    offered = [each for each in offered if each.summary] or offered
    root = ""
    for segments in zip(*(each.route.pattern.split("/")[1:] for each in offered), strict=False):
        if len(set(segments)) > 1 or not ROOT_SEGMENT.fullmatch(segments[0]):
            break
        root += "/" + segments[0]
    return root


def settings_lines(drafts: list[Draft], openapi: Mapping[str, Any]) -> Iterator[str]:
    if isinstance(info := openapi.get("info"), dict) and (title := info.get("title")):
        yield f"name: {scalar(str(title))}"
    yield f"api_root: {api_root_of(drafts) or '/'}"
    yield from ("## Without its public address, MCP is served on loopback only.", "# url: https://app.example.com", "")
    if whoami := whoami_of(drafts):
        yield "## The product is asked who is calling on every request. `subject` picks the id from its answer."
        yield from ("identity:", "  whoami:", f"    route: {scalar(whoami.route.name)}")
        yield f"    subject: {_subject(openapi, whoami.route.pattern)}"
        yield from _credentials(openapi)
    else:
        yield "## No who-am-I route was found. Fill in `whoami` or `jwt`, or pass `authenticate` to Broker(…)."
        yield from ("# identity:", "#   whoami: {route: GET /users/me, subject: id}", *_JWT.splitlines())
        yield from (f"# {line}" for line in _credentials(openapi))
    yield from ("", *_GOVERNS.splitlines(), f"{'' if whoami else '# '}governs: mcp-only")
    if any(each.route.opaque for each in drafts):
        yield from _PATTERNS.splitlines()


def _subject(openapi: Mapping[str, Any], pattern: str) -> str:
    with suppress(KeyError, TypeError, StopIteration, Unsupported):
        answer = openapi["paths"][pattern]["get"]["responses"]["200"]
        fields = follow(openapi, follow(openapi, answer)["content"]["application/json"]["schema"])["properties"]
        return next(name for name in _SUBJECTS if name in fields)
    return " || ".join(_SUBJECTS)


def _credentials(openapi: Mapping[str, Any]) -> Iterator[str]:
    keys = set(_api_keys(openapi))
    places = {key: sorted(name for at, name in keys if at == place) for place, key in _PLACES.items()}
    if keys:
        yield "  credentials:"
        yield from (f"    {key}: [{', '.join(map(scalar, names))}]" for key, names in places.items() if names)


def _api_keys(openapi: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    match openapi:
        case {"components": {"securitySchemes": dict(schemes)}}:
            for scheme in schemes.values():
                match scheme:
                    case {"type": "apiKey", "in": str(place), "name": str(name)} if name.lower() != "authorization":
                        yield place, name
