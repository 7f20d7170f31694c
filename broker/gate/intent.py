"""A request as it is approved, recorded and recognized when it comes again. It holds no credential."""

import hashlib
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl

import orjson

from broker.config.settings import Settings
from broker.core.accept import exact_json, is_json
from broker.core.reply import header, media_of
from broker.dispatch.caller import split_query
from broker.gate.passage import Admitted


class Intent(NamedTuple):
    host: str
    method: str
    path: str
    params: dict[str, str]
    query: str
    headers: dict[str, str]
    content_type: str

    @classmethod
    def of(cls, admitted: Admitted, settings: Settings) -> "Intent":
        passage, scope = admitted.passage, admitted.passage.scope
        bound = {name.lower() for name in (*passage.supplied, *settings.headers.request.values())}
        bound -= {"authorization", "idempotency-key", *map(str.lower, settings.identity.credentials.headers)}
        headers = {
            name: ", ".join(values)
            for name in sorted(bound)
            if (values := [value.decode("latin-1") for key, value in scope["headers"] if key == name.encode()])
        }
        if "cookie" in headers:
            theirs = {pair.decode("latin-1") for pair in passage.caller.cookies}
            headers["cookie"] = "; ".join(pair for pair in headers["cookie"].split("; ") if pair not in theirs)
        return cls(
            host=(header(scope["headers"], b"host") or "").lower(),
            method=scope["method"],
            path=admitted.found.path,
            params=admitted.found.params,
            query=split_query(scope["query_string"].decode("latin-1"), settings.identity.credentials.query)[1],
            headers=headers,
            content_type=(header(scope["headers"], b"content-type") or "") if passage.body else "",
        )

    @classmethod
    def load(cls, stored: str) -> "Intent":
        return cls(**orjson.loads(stored))

    def dump(self) -> str:
        return orjson.dumps(self._asdict()).decode()

    def fingerprint(self, actor: tuple[str, str], body: bytes) -> str:
        """The same for two spellings of one request, whichever way each came in."""
        content_type, content = self.content_type, body
        if is_json(media := media_of(content_type)):
            # JSON that parsers could read differently stays as its bytes.
            with suppress(ValueError, ArithmeticError, RecursionError):
                content_type, content = f"parsed {media}", ascii(exact_json(body.decode())).encode()
        query = self.query and parse_qsl(self.query, keep_blank_values=True, encoding="latin-1")
        head = [actor, self.host, self.method, self.path, sorted(query, key=lambda pair: pair[0]), self.headers]
        return hashlib.sha256(orjson.dumps([*head, content_type]) + content).hexdigest()
