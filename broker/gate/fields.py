"""Lists the fields that a product might read from a request's query and body, as leniently as any parser would."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, unquote_plus

import pydantic_core
from starlette.types import Scope

from broker.core.accept import is_json
from broker.core.outcome import Refusal
from broker.core.reply import header, media_of

_MULTIPART_FIELD = re.compile(
    rb"""[;\s]name\*?\s*=\s*(?:utf-8'')?"?([^"\r\n;]{1,64})(?:"?\r?\n\r?\n([a-z]{3,7})\r?\n)?""", re.IGNORECASE
)


class SentField(NamedTuple):
    """`place` is `query` or `body`. Of a multipart field, `value` is given only if it is a short word."""

    place: str
    name: str
    value: Any
    is_json: bool = False


def fields_in(scope: Scope, body: bytes, words: Sequence[str]) -> list[SentField]:
    """Lists at least each top-level field whose name holds one of `words`, which are in lower case."""
    fields: list[SentField] = []
    if scope["query_string"]:
        fields += _form_fields(scope["query_string"], "query", words)
    if not body:
        return fields
    # With two types the product may prefer either, and with none some frameworks assume a form.
    types = {media_of(value.decode("latin-1")) for name, value in scope["headers"] if name == b"content-type"}
    for media in types or {""}:
        if is_json(media):
            fields += _json_fields(body, words)
        elif media.startswith("multipart/") or media in ("", "application/x-www-form-urlencoded"):
            if header(scope["headers"], b"content-encoding") not in (None, "identity") and media:
                raise Refusal("request_override", "A form must be sent without a Content-Encoding.", 400)
            fields += _multipart_fields(body) if media.startswith("multipart/") else _form_fields(body, "body", words)
    return fields


def query_fields(scope: Scope) -> Iterator[SentField]:
    return _pairs(scope["query_string"].decode("latin-1"), "query")


def _form_fields(form: bytes, place: str, words: Sequence[str]) -> Iterable[SentField]:
    text = form.decode("latin-1")
    if not _holds_any(unquote(text).lower(), words):
        return ()
    return _pairs(text, place)


def _holds_any(text: str, words: Sequence[str]) -> bool:
    return any(map(text.__contains__, words))


def _pairs(text: str, place: str) -> Iterator[SentField]:
    # Some parsers also split at a semicolon.
    for pair in re.split("[&;]", text):
        name, _, value = pair.partition("=")
        yield SentField(place, unquote_plus(name), unquote_plus(value))


def _multipart_fields(body: bytes) -> Iterator[SentField]:
    for found in _MULTIPART_FIELD.finditer(body):
        line = body[max(0, found.start() - 80) : found.start()].lower()
        if b"form-data" in line:
            yield SentField("body", unquote(found[1].decode("latin-1").replace("\\", "")), (found[2] or b"").decode())


def _json_fields(body: bytes, words: Sequence[str]) -> Iterable[SentField]:
    # An escape can spell a letter of a name.
    if b"\\u00" not in body and not _holds_any(body.lower().decode("latin-1"), words):
        return ()
    with suppress(ValueError):
        fields = pydantic_core.from_json(body)
        if isinstance(fields, dict):
            return [SentField("body", name, value, is_json=True) for name, value in fields.items()]
    return ()
