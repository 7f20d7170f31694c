"""The broker's own addresses, and which web pages may call it."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from broker.config.settings import Settings
from broker.core.outcome import Refusal
from broker.core.reply import header


def public_url(settings: Settings, scope: Mapping[str, Any]) -> str:
    """The app's root, as configured or else as this request reached it."""
    if settings.url:
        return settings.url
    root = scope.get("root_path", "")
    return f"{scope.get('scheme', 'http')}://{_host_of(scope)}{quote(root)}"


def _host_of(scope: Mapping[str, Any]) -> str:
    """A Host header of which no address can be made counts as none."""
    host = header(scope["headers"], b"host") or "localhost"
    try:
        urlsplit(f"//{host}")
    except ValueError:
        return "localhost"
    return host


def approval_link(settings: Settings, scope: Mapping[str, Any], id: str) -> str:
    page = (settings.approval_url or f"{settings.api_root}/broker/approvals/{{id}}").replace("{id}", id)
    return public_url(settings, scope) + page if page.startswith("/") else page


_EXPOSED = (
    *("WWW-Authenticate", "Retry-After", "Broker-Approval", "Broker-Operation"),
    *("Broker-Status", "Broker-Effects", "Broker-Replayed", "Broker-Withheld"),
)


def origin_of(url: str) -> str:
    parts = urlsplit(url.lower())
    default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    return f"{parts.scheme}://{parts.netloc.removesuffix(default_port)}"


def _front_end(settings: Settings) -> list[str]:
    """The origin of the host's own approval page, which is the one other site that may act with a person's cookie."""
    if settings.approval_url and "://" in settings.approval_url:
        return [origin_of(settings.approval_url)]
    return []


def _cors(app: ASGIApp, origins: Sequence[str], *, cookies: bool) -> ASGIApp:
    if not origins:
        return app
    return CORSMiddleware(app, origins, ["*"], ["*"], allow_credentials=cookies, expose_headers=_EXPOSED)


def with_cors(app: ASGIApp, settings: Settings, *, cookies: bool = True) -> ASGIApp:
    return _cors(app, settings.cors_origins, cookies=cookies)


def with_console_cors(app: ASGIApp, settings: Settings) -> ASGIApp:
    """Only the host's approval page may send cookies. `cors_origins` include clients, which are not the person."""
    trusted = _front_end(settings)
    for_front_end, for_others = _cors(app, trusted, cookies=True), with_cors(app, settings, cookies=False)

    async def either(scope: Scope, receive: Receive, send: Send) -> None:
        chosen = for_front_end if header(scope["headers"], b"origin") in trusted else for_others
        await chosen(scope, receive, send)

    return either


def check_same_origin(settings: Settings, scope: Scope) -> None:
    """Refuses a change that another site could have made a browser send, with the person's cookie."""
    if scope["method"] in ("GET", "HEAD"):
        return
    headers = scope["headers"]
    origin, site = header(headers, b"origin"), header(headers, b"sec-fetch-site")
    if site == "same-origin" or origin in (origin_of(public_url(settings, scope)), *_front_end(settings)):
        return
    # No page can make a browser add a Bearer token, and a browser always says where a request came from.
    bearer = (header(headers, b"authorization") or "").lower().startswith("bearer ")
    if bearer and origin in settings.cors_origins and header(headers, b"cookie") is None:
        return
    if origin is None and site is None and (bearer or header(headers, b"cookie") is None):
        return
    detail = "This request did not come from one of this site's own pages."
    if origin is None and site is None:
        own = origin_of(public_url(settings, scope))
        detail = f"This request has a cookie, and does not say where it came from. A script must add `Origin: {own}`."
    raise Refusal("cross_site", detail)
