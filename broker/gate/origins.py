"""Which web pages may call the broker."""

from urllib.parse import urlsplit

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Scope

from broker.config.settings import Settings
from broker.core.outcome import Refusal
from broker.core.reply import header
from broker.gate.links import public_url

_EXPOSED = (
    *("WWW-Authenticate", "Retry-After", "Broker-Approval", "Broker-Operation"),
    *("Broker-Status", "Broker-Effects", "Broker-Replayed"),
)


def origin_of(url: str) -> str:
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix({'http': ':80', 'https': ':443'}.get(parts.scheme, ''))}"


def with_cors(app: ASGIApp, settings: Settings, *, cookies: bool = True) -> ASGIApp:
    if not settings.cors_origins:
        return app
    return CORSMiddleware(app, settings.cors_origins, ["*"], ["*"], allow_credentials=cookies, expose_headers=_EXPOSED)


def check_same_origin(settings: Settings, scope: Scope) -> None:
    """Refuse a change that another site could have made a browser send, with the person's cookie."""
    if scope["method"] in ("GET", "HEAD"):
        return
    headers = scope["headers"]
    origin, site = header(headers, b"origin"), header(headers, b"sec-fetch-site")
    if site == "same-origin" or origin in (origin_of(public_url(settings, scope)), *settings.cors_origins):
        return
    # No page can make a browser add a Bearer token, and a browser always says where a request came from.
    bearer = (header(headers, b"authorization") or "").lower().startswith("bearer ")
    if origin is None and site is None and (bearer or header(headers, b"cookie") is None):
        return
    raise Refusal("cross_site", "This request did not come from one of this site's own pages.")
