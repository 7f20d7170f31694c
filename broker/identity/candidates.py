"""Finds the values in a request that may be tokens, and builds a request that presents one of them alone."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlencode

from starlette.types import Scope

from broker.config.identity import Credentials
from broker.core.request import ApiRequest
from broker.identity.presented import Presented, basic_key, basic_pair, is_password, presented_in, token_in
from broker.product.forwarded import ForwardedContext

_TOKEN = re.compile(r'((?:[A-Za-z-]{1,20}\s+)?(?:token=)?"?)([^\s"]+)')


@dataclass(frozen=True)
class Candidate:
    """A value that may be a credential.

    To be tested, `token` is sent where `source` was found. It follows `prefix`, or it is the user name of a Basic
    credential if `basic_password` is set.
    """

    token: str = field(repr=False)
    source: Presented = field(repr=False)
    prefix: str = ""
    basic_password: str | None = None

    def alone(self, scope: Scope, places: Credentials, token: str) -> Scope:
        """Returns a request with `token` in this candidate's place, and nothing else that could identify a caller."""
        forwarded = ForwardedContext.of(scope, places)
        headers = {name: value for name, value in forwarded.headers.items() if name == b"host"}
        forwarded = replace(forwarded, headers=headers, cookies=[], query="")
        name = self.source.name
        value = self._written(token)
        if self.source.place == "header":
            headers[name.encode("latin-1")] = value.encode("latin-1", "replace")
        elif self.source.place == "cookie":
            forwarded.cookies.append(f"{name}={value}".encode("latin-1", "replace"))
        else:
            forwarded.query = urlencode({name: value})
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        return forwarded.scope(ApiRequest("POST", quote(path)))

    def _written(self, token: str) -> str:
        if self.basic_password is not None:
            return "Basic " + base64.b64encode(f"{token}:{self.basic_password}".encode()).decode()
        if self.prefix.endswith('"'):
            return f'{self.prefix}{token}"'
        return self.prefix + token


def candidates_in(scope: Scope, places: Credentials) -> Iterator[Candidate]:
    """Yields the candidates in the headers first, then those in the query, and then those in cookies."""
    for source in sorted(presented_in(scope, places), key=lambda each: ("header", "query", "cookie").index(each.place)):
        pair = basic_pair(source.value)
        match = _TOKEN.match(source.value.strip())
        if pair and basic_key(source.value):
            yield Candidate(pair[0], source, basic_password=pair[1])
        elif pair:
            # Only the product can tell a token from a password here, by taking it as a Bearer token too.
            yield from (Candidate(part, source, "Bearer ") for part in reversed(pair) if _is_one_word(part))
        elif match and not is_password(source):
            prefix, first_word = match.groups()
            # Of several words, some products read the first after the scheme, and others the last.
            yield Candidate(first_word, source, prefix)
            if len(source.value.split()) > 2:
                yield Candidate(token_in(source.value), source, prefix)
            # A value such as JSON has quotes inside it, and means something only as a whole.
            if '"' in source.value and not prefix.endswith('"'):
                yield Candidate(source.value.strip().removeprefix(prefix), source, prefix)


def _is_one_word(text: str) -> bool:
    return text.isascii() and text.isprintable() and text.split() == [text]
