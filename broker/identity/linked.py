"""Puts the credential that a person linked in place of the broker's token, in a request for the product."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from starlette.types import Scope

from broker.config.identity import Credentials, LinkSettings
from broker.core.actor import Actor
from broker.core.secret import Secret
from broker.product.forwarded import split_query

SWAP = "broker.swap"
"""The key in the ASGI scope under which a request that carries a linked credential has its Swap."""
VISITOR_LINK = "broker.visitor_link"
"""The key in the ASGI scope for the id of the link by which a visitor to the console signed in."""
VISITOR_LINK_OWNER = "broker.visitor_link_owner"
"""The key beside that for the actor that the product takes the linked credential for, who has its abilities."""
READS_BY_LINK = "broker.reads_by_link"
"""The key for that same id if the product knows the visitor in no other way, so that the console must read by it."""

_BROKER_TOKEN = re.compile(rb"tb[kr]_[\w-]{32}")


class Swap(NamedTuple):
    """What was put into a request, and the broker's token that was taken out of it, if it had one."""

    linked: Secret
    token: Secret | None


@dataclass(frozen=True)
class LinkedCredential:
    """One of the product's own tokens, and how the product takes it."""

    secret: Secret
    link: LinkSettings
    places: Credentials

    def put_in(self, scope: Scope, in_place_of: Secret | None = None) -> Scope:
        """Returns a copy of the request that carries this credential, and no other that the product could prefer."""
        headers = []
        for name, value in scope["headers"]:
            if name == b"cookie":
                value = self._without_listed_cookies(value)
                if value:
                    headers.append((name, value))
            # The answer is searched for the credential, so it must not be compressed.
            elif name != b"accept-encoding" and name.replace(b"_", b"-") not in self.places.header_spellings:
                headers.append((name, value))
        written = f"{self.link.prefix}{self.secret.value}"
        headers.append((self.link.header.lower().encode(), written.encode()))
        _, query = split_query(scope["query_string"].decode("latin-1"), self.places.query)
        return {
            **scope,
            "headers": headers,
            "query_string": query.encode("latin-1"),
            # The server's extensions would let an answer go round that search.
            "extensions": {},
            SWAP: Swap(self.secret, in_place_of),
        }

    def _without_listed_cookies(self, line: bytes) -> bytes:
        pairs = [pair.strip() for pair in line.split(b";")]
        listed = [name.encode() for name in self.places.cookies]
        return b"; ".join(pair for pair in pairs if pair.partition(b"=")[0].strip() not in listed)


@dataclass(frozen=True, init=False)
class LinkedActor(Actor):
    """A caller who presented the broker's `token`, and whose requests reach the product with `credential`."""

    credential: LinkedCredential = field(repr=False, compare=False)
    token: Secret | None = field(repr=False, compare=False)

    def __init__(self, *, credential: LinkedCredential, token: Secret | None, **fields: Any) -> None:
        Actor.__init__(self, **fields)
        vars(self).update(credential=credential, token=token)

    def swapped(self, scope: Scope) -> Scope:
        return self.credential.put_in(scope, in_place_of=self.token)


def count_broker_tokens(scope: Scope) -> int:
    """Counts the broker's own access and refresh tokens in a request's path, query and headers."""
    text = b"\n".join([scope.get("raw_path") or b"", scope["query_string"], *(value for _, value in scope["headers"])])
    return len(_BROKER_TOKEN.findall(unquote_to_bytes(text)))
