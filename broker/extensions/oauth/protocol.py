"""Reads parameters, and writes errors and redirects, in the forms that OAuth prescribes."""

import base64
import hashlib
import os
import re
from ipaddress import IPv6Address, ip_address
from urllib.parse import parse_qsl, urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import Response

from broker.config.address import LOOPBACK
from broker.config.files import PolicyError
from broker.config.settings import Settings
from broker.console.json_api import json_response
from broker.core.outcome import Abort, Refusal
from broker.core.sizes import read_body
from broker.gate.builtin_routes import Endpoint
from broker.gate.origins import public_url

BODY_BYTES = 16 * 2**10
_CODES = {"too_large": "invalid_request", "rate_limited": "temporarily_unavailable"}


class OAuthError(Refusal):
    """A refusal whose `code` is one of the error codes that OAuth defines."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail, 401 if code == "invalid_client" else 400)


def as_protocol(endpoint: Endpoint) -> Endpoint:
    """Wraps an endpoint so that its refusals are answered in the form of RFC 6749 §5.2."""

    async def answer(request: Request) -> Response:
        try:
            return await endpoint(request)
        except Abort as abort:
            why = abort.outcome
        error = {"error": _CODES.get(why.code, why.code), "error_description": why.detail}
        response = json_response(error, why.http_status)
        if why.http_status == 401:
            response.headers["www-authenticate"] = 'Basic realm="oauth"'
        if why.retry_after:
            response.headers["retry-after"] = str(why.retry_after)
        return response

    return answer


def base_url(settings: Settings, request: Request) -> str:
    """The broker's URL as an issuer. Without `url` it comes from the Host header, so only loopback is served."""
    url = public_url(settings, request.scope)
    if settings.url is None and request.url.hostname not in LOOPBACK:
        raise Refusal("invalid_request", "OAuth is served on loopback only, until `url` is set in broker.yaml.", 421)
    return url


def parameters(encoded: bytes) -> dict[str, str]:
    """Parses a query or a form. An empty value counts as absent, and no name may come twice (RFC 6749 §3.1).

    The exception is `resource` (RFC 8707), whose values are joined by spaces.
    """
    try:
        pairs = parse_qsl(encoded.decode(), errors="strict", max_num_fields=100)
    except ValueError:
        raise OAuthError("invalid_request", "The parameters are not UTF-8, or there are over 100.") from None
    found: dict[str, str] = {}
    for name, value in pairs:
        if name not in found:
            found[name] = value
        elif name == "resource":
            found[name] += f" {value}"
        else:
            raise OAuthError("invalid_request", "A parameter was sent twice.")
    if not all(map(str.isprintable, found.values())):
        raise OAuthError("invalid_request", "A parameter holds a control character.")
    return found


async def body_of(request: Request) -> bytes:
    return await read_body(request.scope["headers"], request.receive, BODY_BYTES)


def address_of(request: Request) -> str:
    """The address that a rate limit counts against. One IPv6 host has a whole /64 to choose from."""
    host = request.client.host if request.client else ""
    try:
        address = ip_address(host)
    except ValueError:
        return host
    if isinstance(address, IPv6Address) and not address.ipv4_mapped:
        return address.packed[:8].hex()
    return host


def with_query(url: str, /, **values: str | None) -> str:
    query = urlencode({name: value for name, value in values.items() if value is not None})
    if urlsplit(url).query:
        return f"{url}&{query}"
    if url.endswith("?"):
        return url + query
    return f"{url}?{query}"


def see_other(url: str) -> Response:
    return Response(None, 303, {"location": url, "cache-control": "no-store", "referrer-policy": "no-referrer"})


def may_lead_anywhere(page: Response) -> Response:
    """Lets the answer to a page's form redirect to any site or app, as a client's callback may.

    Chromium applies form-action to every redirect that follows a form, so the page cannot have that directive.
    """
    policy = page.headers["content-security-policy"]
    page.headers["content-security-policy"] = re.sub(r"form-action [^;]*; ", "", policy)
    return page


def s256(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()


def secret_from(variable: str | None, setting: str) -> str | None:
    if not variable:
        return None
    secret = os.environ.get(variable)
    if not secret:
        raise PolicyError(f"{setting}.secret_env", f"the environment variable {variable} is not set")
    return secret
