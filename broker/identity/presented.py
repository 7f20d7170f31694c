"""Reads the credentials of a request from each place where the product takes one."""

import base64
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

from starlette.datastructures import QueryParams
from starlette.requests import cookie_parser
from starlette.types import Scope

from broker.config.identity import Credentials
from broker.core.reply import header
from broker.identity.linked import SWAP

# Products that take a key as Basic's user name ask for one of these as the password.
_NO_PASSWORD = ("", "x", "X", "x-oauth-basic", "api_token")
_PLAIN_BEARER = re.compile(rb"Bearer ([\w.~+/=|-]+)")
_PASSWORD_NAME = re.compile(r"passw|passphrase|pwd|pass$", re.IGNORECASE)


class Presented(NamedTuple):
    """A credential as the request carries it. `value` still starts with its scheme, such as `Bearer`, if it has one."""

    place: Literal["header", "cookie", "query"]
    name: str
    value: str


def credential_lines(scope: Scope, places: Credentials) -> list[tuple[bytes, bytes]]:
    """Returns every header that the product might read a credential from.

    That includes repeated headers, and spellings with underscores, which WSGI does not tell from dashes.
    """
    names = places.header_spellings
    if len(names) == 1 and not places.cookies:
        return [line for line in scope["headers"] if line[0] == b"authorization"]
    return [
        (name, value)
        for name, value in scope["headers"]
        if name.replace(b"_", b"-") in names
        or (name == b"cookie" and any(cookie.encode() in value for cookie in places.cookies))
    ]


def presented_in(scope: Scope, places: Credentials) -> Iterator[Presented]:
    for name, value in credential_lines(scope, places):
        if name != b"cookie":
            yield Presented("header", name.decode("latin-1"), value.decode("latin-1"))
            continue
        for pair in value.decode("latin-1").split(";"):
            for cookie, text in cookie_parser(pair).items():
                if cookie in places.cookies:
                    yield Presented("cookie", cookie, text)
    if places.query:
        for key, text in QueryParams(scope["query_string"]).multi_items():
            if key in places.query:
                yield Presented("query", key, text)


def presented(scope: Scope, places: Credentials) -> list[str]:
    """Returns the value of each credential, still with its scheme, such as `Bearer`."""
    return [each.value for each in presented_in(scope, places)]


def sole_bearer_token(scope: Scope, places: Credentials) -> str | None:
    """Returns the token if a plain Bearer token is the request's only credential.

    Most requests are like that, and need no more parsing.
    """
    lines = credential_lines(scope, places)
    if len(lines) != 1 or lines[0][0] != b"authorization" or (places.query and scope["query_string"]):
        return None
    return _plain_bearer_token(lines[0][1])


# A call reads its one token four times, and then that token is soon forgotten.
@lru_cache(maxsize=8)
def _plain_bearer_token(line: bytes) -> str | None:
    bearer = _PLAIN_BEARER.fullmatch(line)
    return bearer[1].decode() if bearer else None


def is_password(each: Presented) -> bool:
    """Whether the value is a password or is made from one. Such a value could be guessed from its digest."""
    return scheme_of(each.value) in ("basic", "digest") or _PASSWORD_NAME.search(each.name) is not None


def token_in(value: str) -> str:
    """Returns the last word of a value, which is the token without its scheme."""
    return "".join(value.split()[-1:])


def has_bearer(scope: Scope) -> bool:
    return scheme_of(header(scope["headers"], b"authorization") or "").startswith("bearer")


def scheme_of(value: str) -> str:
    return "".join(value.split(None, 1)[:1]).lower()


def basic_pair(value: str) -> tuple[str, str] | None:
    """Returns the user name and the password, if the value is a Basic credential that can be decoded."""
    if scheme_of(value) != "basic":
        return None
    try:
        decoded = base64.b64decode(token_in(value) + "==")
    except ValueError:
        return None
    user, _, password = decoded.decode(errors="replace").partition(":")
    return user, password


def basic_key(value: str) -> str | None:
    """Returns the key of a Basic credential that has no real password."""
    pair = basic_pair(value)
    if pair and pair[1] in _NO_PASSWORD:
        return pair[0]
    return None


def credential_values(scope: Scope, places: Credentials) -> list[str]:
    """Returns the secret texts of a request, which are each token without its scheme, and what it decodes to."""
    if SWAP in scope:
        return [secret.value for secret in scope[SWAP] if secret]
    token = sole_bearer_token(scope, places)
    if token:
        return [token]
    secrets = []
    for value in presented(scope, places):
        token = token_in(value)
        secrets += [token, unquote(token)]
        pair = basic_pair(value)
        if pair:
            secrets.append(basic_key(value) or pair[1])
    return [secret for secret in dict.fromkeys(secrets) if secret]
