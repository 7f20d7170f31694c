"""The credentials that a request carries, in each place where the product takes one."""

from collections.abc import Iterator

from starlette.datastructures import QueryParams
from starlette.requests import cookie_parser
from starlette.types import Scope

from broker.config.identity import Credentials


def credential_lines(scope: Scope, places: Credentials) -> list[tuple[bytes, bytes]]:
    """Every header that the product might read one from: repeats, and spellings that WSGI takes for the same."""
    names = {name.replace(b"_", b"-") for name in (b"authorization", *places.header_names)}
    return [
        (name, value)
        for name, value in scope["headers"]
        if name.replace(b"_", b"-") in names
        or (name == b"cookie" and any(cookie.encode() in value for cookie in places.cookies))
    ]


def presented(scope: Scope, places: Credentials) -> Iterator[str]:
    """Each value, with any scheme such as `Bearer` still before it."""
    for name, value in credential_lines(scope, places):
        if name != b"cookie":
            yield value.decode("latin-1")
            continue
        for pair in value.decode("latin-1").split(";"):
            yield from (text for cookie, text in cookie_parser(pair).items() if cookie in places.cookies)
    if places.query:
        yield from (value for key, value in QueryParams(scope["query_string"]).multi_items() if key in places.query)


def token_in(value: str) -> str:
    return "".join(value.split()[-1:])
