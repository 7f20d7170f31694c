"""Refuses a request that asks the product to treat it as having another method or URL.

Many frameworks honour such a request, and the rule would then have been chosen for a route that does not run.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, unquote_plus, urlsplit

import pydantic_core
from starlette.types import Scope

from broker.core.accept import is_json
from broker.core.outcome import Refusal
from broker.core.reply import header, media_of

_METHOD_HEADERS = (b"x-http-method-override", b"x-http-method", b"x-method-override", b"x-forwarded-method")
_URL_HEADERS = (b"x-original-url", b"x-original-uri", b"x-rewrite-url", b"x-forwarded-uri")
# A WSGI product reads a header with underscores as the one with hyphens.
_HEADER_SPELLING = bytes.maketrans(b"_", b"-")

# A plain `method` or `http_method` is an ordinary field. PHP reads a leading dot or space as an underscore.
_OVERRIDE_FIELD = re.compile(
    r"([_. $]+(http)?_?method_*|_*(x[-_])?(http[-_]?)?method[-_]?override_*|x[-_]http[-_]method)(\[.*)?", re.IGNORECASE
)
_MULTIPART_FIELD = re.compile(
    rb"""[;\s]name\*?\s*=\s*(?:utf-8'')?"?([^"\r\n;]{1,64})(?:"?\r?\n\r?\n([a-z]{3,7})\r?\n)?""", re.IGNORECASE
)


def refuse_overrides(scope: Scope, body: bytes) -> None:
    """An override that only repeats the request's own method or URL, as some proxies send, changes nothing."""
    method = scope["method"]
    for name, value in scope["headers"]:
        spelling = name.translate(_HEADER_SPELLING)
        if spelling in _METHOD_HEADERS and value.decode("latin-1").strip().upper() != method:
            raise _refusal(f"The header `{name.decode()}`", "method")
        if spelling in _URL_HEADERS and not _is_own_url(value.decode("latin-1"), scope):
            raise _refusal(f"The header `{name.decode()}`", "URL")
    if scope["query_string"]:
        _refuse_override_fields(_form_fields(scope["query_string"]), "query", method)
    if body:
        _refuse_override_fields(_body_fields(scope, body), "body", method)


def _refuse_override_fields(fields: Iterator[tuple[str, str]], place: str, method: str) -> None:
    for field, text in fields:
        if _OVERRIDE_FIELD.fullmatch(field) and text.upper() != method:
            raise _refusal(f"`{field[:64]}` in the {place}", "method")


def _is_own_url(url: str, scope: Scope) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return unquote(parts.path) == scope["path"] and parts.query in ("", scope["query_string"].decode("latin-1"))


def _body_fields(scope: Scope, body: bytes) -> Iterator[tuple[str, str]]:
    # With two types the product may prefer either, and with none some frameworks assume a form.
    types = {media_of(value.decode("latin-1")) for name, value in scope["headers"] if name == b"content-type"}
    for media in types or {""}:
        if is_json(media):
            yield from _json_fields(body)
        elif media.startswith("multipart/") or media in ("", "application/x-www-form-urlencoded"):
            if header(scope["headers"], b"content-encoding") not in (None, "identity") and media:
                raise Refusal("request_override", "A form must be sent without a Content-Encoding.", 400)
            yield from _multipart_fields(body) if media.startswith("multipart/") else _form_fields(body)


def _form_fields(form: bytes) -> Iterator[tuple[str, str]]:
    text = form.decode("latin-1")
    if "method" not in unquote(text).lower():
        return
    # Some parsers also split at a semicolon.
    for pair in re.split("[&;]", text):
        name, _, value = pair.partition("=")
        yield unquote_plus(name), unquote_plus(value)


def _multipart_fields(body: bytes) -> Iterator[tuple[str, str]]:
    for found in _MULTIPART_FIELD.finditer(body):
        line = body[max(0, found.start() - 80) : found.start()].lower()
        if b"form-data" in line:
            yield unquote(found[1].decode("latin-1").replace("\\", "")), (found[2] or b"").decode()


def _json_fields(body: bytes) -> Iterator[tuple[str, str]]:
    if b"method" not in body.lower() and b"\\u00" not in body:
        return
    with suppress(ValueError):
        fields = pydantic_core.from_json(body)
        if isinstance(fields, dict):
            yield from ((name, value) for name, value in fields.items() if isinstance(value, str))


def _refusal(what: str, part: str) -> Refusal:
    detail = f"{what} would override the request's {part}. Remove it, and call the route that you mean."
    return Refusal("request_override", detail, 400)
