"""Drafts `identity.link`, with a guess at how the product takes a token."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from broker.cli.engineer.drafts.text import scalar
from broker.openapi.security import security_schemes

_NAMES = ("login", "username", "email", "name")
_ABOUT_LINKING = """\
  ## A client connects by URL. The person pastes one of the product's tokens in the browser. The client never has it.
  ## If the product is an OAuth provider, they can sign in there: `link: {oauth: {issuer: …, client_id: …}}`."""
_ABOUT_DIRECT = "  ## A client that had one of the product's own tokens could go round a sidecar, so MCP refuses those."
# Django REST framework and Gitea say only in prose which word goes before the token.
_SCHEME_IN_PROSE = re.compile(r"(?:prefix|prepended with) [\"'`]([A-Za-z-]{1,20}) ?[\"'`]")


def name_expression(subject: str) -> str:
    """What pages should call the person. It is looked for beside their id."""
    parent = "user." if subject.startswith("user.") else ""
    return " || ".join(parent + name for name in _NAMES)


def link_lines(openapi: Mapping[str, Any], key_headers: Collection[str], *, is_sidecar: bool) -> Iterator[str]:
    """`key_headers` are the headers, other than Authorization, in which the product takes a caller's key."""
    scheme = _authorization_scheme(openapi)
    yield from _ABOUT_LINKING.splitlines()
    if scheme is None and key_headers:
        yield f"  link: {{header: {scalar(min(key_headers))}}}"
    else:
        yield f"  link: {{scheme: {scalar(scheme or 'Bearer')}}}"
    if is_sidecar:
        yield from (_ABOUT_DIRECT, "  direct: false")


def _authorization_scheme(openapi: Mapping[str, Any]) -> str | None:
    """The word before a token in the Authorization header, if the document says that one can go there."""
    found = [_word_of(scheme) for scheme in security_schemes(openapi).values()]
    # A word of the product's own is for its API keys, which outlast a Bearer token from a sign-in.
    return min(filter(None, found), key=lambda word: word == "Bearer", default=None)


def _word_of(scheme: Any) -> str | None:
    match scheme:
        case {"type": "apiKey", "in": "header", "name": str(name)} if name.lower() == "authorization":
            said = _SCHEME_IN_PROSE.search(str(scheme.get("description")))
            return said[1] if said else "Bearer"
        case {"type": "http", "scheme": str(name)} if name.lower() == "bearer":
            return "Bearer"
        case {"type": "oauth2" | "openIdConnect"}:
            return "Bearer"
    return None
