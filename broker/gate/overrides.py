"""Refuses a request that asks the product to treat it as having another method or URL.

Many frameworks honour such a request, and the rule would then have been chosen for a route that does not run.
"""

import re
from urllib.parse import unquote, urlsplit

from starlette.types import Scope

from broker.core.outcome import Refusal
from broker.gate.fields import SentField

_METHOD_HEADERS = (b"x-http-method-override", b"x-http-method", b"x-method-override", b"x-forwarded-method")
_URL_HEADERS = (b"x-original-url", b"x-original-uri", b"x-rewrite-url", b"x-forwarded-uri")
# A WSGI product reads a header with underscores as the one with hyphens.
_HEADER_SPELLING = bytes.maketrans(b"_", b"-")

# A plain `method` or `http_method` is an ordinary field. PHP reads a leading dot or space as an underscore.
_OVERRIDE_FIELD = re.compile(
    r"([_. $]+(http)?_?method_*|_*(x[-_])?(http[-_]?)?method[-_]?override_*|x[-_]http[-_]method)(\[.*)?", re.IGNORECASE
)
OVERRIDE_WORDS = ("method",)
"""Each name of such a field holds one of these."""


def refuse_override_headers(scope: Scope) -> None:
    """An override that only repeats the request's own method or URL, as some proxies send, changes nothing."""
    for name, value in scope["headers"]:
        spelling = name.translate(_HEADER_SPELLING)
        if spelling in _METHOD_HEADERS and value.decode("latin-1").strip().upper() != scope["method"]:
            raise _refusal(f"The header `{name.decode()}`", "method")
        if spelling in _URL_HEADERS and not _is_own_url(value.decode("latin-1"), scope):
            raise _refusal(f"The header `{name.decode()}`", "URL")


def refuse_override_fields(fields: list[SentField], method: str) -> None:
    for field in fields:
        if isinstance(field.value, str) and _OVERRIDE_FIELD.fullmatch(field.name) and field.value.upper() != method:
            raise _refusal(f"`{field.name[:64]}` in the {field.place}", "method")


def _is_own_url(url: str, scope: Scope) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return unquote(parts.path) == scope["path"] and parts.query in ("", scope["query_string"].decode("latin-1"))


def _refusal(what: str, part: str) -> Refusal:
    detail = f"{what} would override the request's {part}. Remove it, and call the route that you mean."
    return Refusal("request_override", detail, 400)
