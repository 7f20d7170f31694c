"""A request as it is approved, recorded and recognized when it comes again."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple
from urllib.parse import parse_qsl

import orjson
from starlette.types import Scope

from broker.core.accept import exact_json, is_json
from broker.core.ids import digest
from broker.core.reply import header, media_of
from broker.gate.ledger.headers import Bound
from broker.product.forwarded import COOKIE


class Intent(NamedTuple):
    """`headers` are those that a tool, the settings or OpenAPI declare. Of the others, only digests are stored."""

    host: str
    method: str
    path: str
    params: dict[str, str]
    query: str
    headers: dict[str, str]
    content_type: str
    undeclared_digests: dict[str, str] | None = None
    """None in a record from a release that did not bind such headers."""
    undeclared: Mapping[str, str] = MappingProxyType({})
    """The values behind the digests, while the request is at hand."""

    @classmethod
    def of(cls, scope: Scope, path: str, params: Mapping[str, str], bound: Bound, *, has_body: bool) -> "Intent":
        content_type = header(scope["headers"], b"content-type") if has_body else None
        return cls(
            host=(header(scope["headers"], b"host") or "").lower(),
            method=scope["method"],
            path=path,
            params=dict(params),
            query=bound.query,
            headers=bound.declared,
            content_type=content_type or "",
            undeclared_digests=header_digests(bound.undeclared),
            undeclared=bound.undeclared,
        )

    @classmethod
    def load(cls, stored: str) -> "Intent":
        return cls(**orjson.loads(stored))

    def dump(self) -> str:
        fields = self._asdict()
        del fields["undeclared"]
        return orjson.dumps(fields).decode()

    def fingerprint(self, actor: tuple[str, str], body: bytes) -> str:
        """A digest that is the same for two spellings of one request. Undeclared headers are compared apart."""
        content_type, content = self.content_type, body
        media = media_of(content_type)
        if is_json(media):
            # JSON that parsers could read differently stays as its bytes.
            with suppress(ValueError, ArithmeticError, RecursionError):
                content_type, content = f"parsed {media}", ascii(exact_json(body.decode())).encode()
        head = [actor, self.host, self.method, self.path, _sorted_query(self.query), self.headers]
        return hashlib.sha256(orjson.dumps([*head, content_type]) + content).hexdigest()

    def header_differences(self, stored: "Intent") -> list[str]:
        """The headers and cookies in which this differs from a stored request, in words."""
        names = _differing(self.headers, stored.headers)
        if stored.undeclared_digests is not None:
            names |= _differing(self.undeclared_digests or {}, stored.undeclared_digests)
        return [_in_words(name) for name in sorted(names)]

    def differences(self, stored: "Intent") -> str:
        """What sets this apart from a stored request that is known not to be the same one."""
        parts = {
            "the host": self.host != stored.host,
            "the method": self.method != stored.method,
            "the path": self.path != stored.path,
            "the query": _sorted_query(self.query) != _sorted_query(stored.query),
        }
        named = [part for part, differs in parts.items() if differs] + self.header_differences(stored)
        return ", ".join(named[:8]) or "the body, or a secret value"


def header_digests(undeclared: Mapping[str, str]) -> dict[str, str]:
    return {name: digest(name, value)[:32] for name, value in undeclared.items()}


def _sorted_query(query: str) -> list[tuple[str, str]]:
    if not query:
        return []
    return sorted(parse_qsl(query, keep_blank_values=True, encoding="latin-1"), key=lambda pair: pair[0])


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    return {name for name in one.keys() | other.keys() if one.get(name) != other.get(name)}


def _in_words(name: str) -> str:
    if name.startswith(COOKIE):
        return f"the cookie `{name.removeprefix(COOKIE)[:64]}`"
    return f"the header `{name[:64]}`"
