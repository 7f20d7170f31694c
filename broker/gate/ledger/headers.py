"""Sorts a request's headers by what they mean for approvals, keys and duplicates."""

from collections.abc import Collection
from typing import NamedTuple

from starlette.types import Scope

from broker.config.settings import Settings
from broker.core.reply import header, media_of
from broker.product.forwarded import COOKIE, MARKER_HEADER, split_query

# These differ between two sendings of one request, and say nothing of what it does. A star stands for any rest.
_TRANSPORT = (
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "content-length", "expect", "upgrade"),
    *("http2-settings", "accept-encoding", "cache-control", "pragma", "priority", "date", "via", "forwarded"),
    *("x-forwarded-for", "x-forwarded-proto", "x-forwarded-port", "x-real-ip", "cdn-loop", "cf-*", "x-envoy-*"),
)
_TRACING = (
    *("traceparent", "tracestate", "baggage", "b3", "x-b3-*", "sentry-trace", "x-datadog-*", "x-amzn-trace-id"),
    *("x-cloud-trace-context", "x-request-id", "x-correlation-id", "x-request-start"),
)
_USER_AGENT = ("user-agent", "accept-language", "origin", "referer", "sec-*", "dnt", "x-stainless-*")
_CREDENTIAL = ("authorization", "proxy-authorization")
# The broker's own, and those that a request's intent holds in fields of their own.
_HELD_ELSEWHERE = ("broker-*", "idempotency-key", "host", "content-type")
# What clients accept unless they are told otherwise. Any other Accept can choose a version of the API.
_ANY_ANSWER = frozenset(("*/*", "application/json", "application/problem+json", "text/plain"))


class Bound(NamedTuple):
    """The headers and the query that approvals and idempotency keys bind. None of it is a credential."""

    declared: dict[str, str]
    undeclared: dict[str, str]
    query: str


class BoundHeaders:
    """Every header is bound but the credentials, and those that are known not to change what a request does."""

    def __init__(self, settings: Settings) -> None:
        credentials = settings.identity.credentials
        self._query_keys, self._cookies = credentials.query, credentials.cookies
        self._credentials = frozenset((*_CREDENTIAL, *map(str.lower, credentials.headers)))
        self._in_settings = frozenset(map(str.lower, settings.headers.request.values()))
        unbound = (*_TRANSPORT, *_TRACING, *_USER_AGENT, *_HELD_ELSEWHERE, *map(str.lower, settings.headers.unbound))
        self._unbound = frozenset(unbound)
        self._unbound_prefixes = tuple(name.removesuffix("*") for name in unbound if name.endswith("*"))
        # Most of a tool's requests have no other headers than these.
        usual = {"host", "authorization", "content-type", "content-length", "traceparent", MARKER_HEADER.decode()}
        self._never_bound = frozenset(name.encode() for name in usual - self._in_settings)

    def split(self, scope: Scope, supplied: Collection[str], documented: Collection[str]) -> Bound:
        """Sorts the bound headers into those that something declares, and those that nothing does.

        `supplied` are the names that a tool wrote, and `documented` those in the route's OpenAPI, in lower case.
        """
        _, query = split_query(scope["query_string"].decode("latin-1"), self._query_keys)
        if not supplied and self._never_bound.issuperset(dict(scope["headers"])):
            return Bound({}, {}, query)
        declared: dict[str, str] = {}
        undeclared: dict[str, str] = {}
        for raw_name, raw_value in scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
            if name in self._credentials or name == "idempotency-key":
                continue
            if name == "cookie":
                self._add_cookies(value, declared if name in supplied else None, undeclared)
            elif name in supplied or name in self._in_settings:
                _add(declared, name, value)
            elif not self._is_unbound(name) and not _says_nothing(name, value, scope):
                _add(declared if name in documented else undeclared, name, value)
        return Bound(dict(sorted(declared.items())), dict(sorted(undeclared.items())), query)

    def _add_cookies(self, line: str, declared: dict[str, str] | None, undeclared: dict[str, str]) -> None:
        pairs = [pair.strip() for pair in line.split(";") if pair.strip()]
        pairs = [pair for pair in pairs if pair.partition("=")[0].strip() not in self._cookies]
        if declared is not None:
            declared["cookie"] = "; ".join(pairs)
            return
        for pair in pairs:
            name = COOKIE + pair.partition("=")[0]
            if not self._is_unbound(name.lower()) and not self._is_unbound("cookie"):
                _add(undeclared, name, pair, "; ")

    def _is_unbound(self, name: str) -> bool:
        return name in self._unbound or name.startswith(self._unbound_prefixes)


def _says_nothing(name: str, value: str, scope: Scope) -> bool:
    if name == "accept":
        return _ANY_ANSWER.issuperset(map(media_of, value.split(",")))
    return name == "x-forwarded-host" and value == header(scope["headers"], b"host")


def _add(headers: dict[str, str], name: str, value: str, separator: str = ", ") -> None:
    headers[name] = headers[name] + separator + value if name in headers else value
