"""Serves the console's pages to a person: templates, headers, forms, navigation and refusals."""

import base64
import hashlib
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from markupsafe import Markup
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import compile_path

from broker.config.settings import Settings
from broker.console.badges import badge_of
from broker.console.forms import account_of, check_account
from broker.console.json_api import BODY_BYTES, M, checked, read_json, timestamp
from broker.console.visible import visible
from broker.core.actor import Actor
from broker.core.context import current_actor
from broker.core.ids import new_id
from broker.core.outcome import Abort, BadArguments, Outcome
from broker.core.problem import Problem
from broker.core.reply import media_of
from broker.core.sizes import read_body
from broker.gate.builtin_routes import STORE_DOWN, Access, BuiltInRoute, Endpoint
from broker.gate.origins import public_url
from broker.gate.rulebook import Rulebook
from broker.store.database import StoreDown

if TYPE_CHECKING:
    from jinja2 import Environment
    from jinja2.runtime import Context

_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_FORM_FIELDS = 1000
_TEMPLATES = Path(__file__).with_name("templates")


class OwnSignIn(NamedTuple):
    """Finds and ends the sign-ins that the console keeps itself, which a product's session is not."""

    is_open: Callable[[Request], Awaitable[bool]]
    end: Callable[[Request, Response], Awaitable[None]]


def wants_html(request: Request) -> bool:
    """True for a browser that follows a link or sends a form, and false for a script or a page's own `fetch`."""
    return "text/html" in request.headers.get("accept", "")


class Pages:
    """Templates extend layout.html, and are given `root` (the app's path prefix), `console`, `actor` and `now`.

    All text is escaped, with its invisible characters spelt out. A value that must come back unchanged, as in a
    hidden field, is written `{{ value|e }}`. The filters `when` and `relative` write a time. forms.html has the
    macros for a form's key and errors.
    """

    def __init__(
        self, settings: Settings, prefix: str, rulebook: Callable[[], Rulebook], clock: Callable[[], float]
    ) -> None:
        self._settings = settings
        self._prefix = prefix
        self._rulebook = rulebook
        self._clock = clock
        self.sign_in_url = settings.login_url
        """Where a signed-out browser is sent, with `next`: an address, or a path from the app's root."""
        self.links: dict[str, str] = {}
        """The navigation: titles, and their paths under `{api_root}/broker`."""
        self.only_for: dict[str, Callable[[Actor], bool]] = {}
        """For titles in the navigation that not everyone is shown, who is."""
        self.on_visit: Callable[[Actor], Awaitable[None]] | None = None
        self.own_sign_in: OwnSignIn | None = None
        self._folders = [_TEMPLATES]
        self._environment: Environment | None = None

    def add_templates(self, folder: Path) -> None:
        self._folders.append(folder)
        self._environment = None

    def _templates(self) -> "Environment":
        if self._environment is None:
            self._environment = _environment_for(self._folders)
        return self._environment

    def route(
        self, method: str, path: str, endpoint: Endpoint, access: Access = "person", *, sent_from: str = "/"
    ) -> BuiltInRoute:
        """A route that shows a browser its refusals as pages.

        For a form, `sent_from` is the path of the page that has it, and may use the placeholders of `path`. A person
        comes back there after a refusal, or after signing in again.
        """
        pattern = compile_path(self._prefix + path)[0]

        def turn_away(request: Request, outcome: Outcome) -> Response:
            found = pattern.match(self._rulebook().path_of(request.scope))
            page = sent_from.format_map(found.groupdict()) if found else "/"
            return self.turn_away(request, outcome, quote(page))

        async def serve(request: Request) -> Response:
            visitor = current_actor(request)
            if visitor and self.on_visit:
                await self.on_visit(visitor)
            try:
                return await endpoint(request)
            except Abort as abort:
                return turn_away(request, abort.outcome)
            except StoreDown:
                return turn_away(request, STORE_DOWN)

        return BuiltInRoute(method, path, serve, access, turn_away=turn_away)

    def render(
        self, request: Request, template: str, status: int = 200, *, form_action: Iterable[str] = (), **values: Any
    ) -> Response:
        """`form_action` holds the addresses on other sites to which the answer to this page's form may redirect."""
        nonce = secrets.token_urlsafe(16)
        actor = current_actor(request)
        hidden = {title for title, is_for in self.only_for.items() if not (actor and is_for(actor))}
        links = [(title, self.path(request, path)) for title, path in self.links.items() if title not in hidden]
        here = self._here(request)
        links_above = [href for _, href in links if here.startswith(href)]
        standard: dict[str, Any] = {
            "nonce": nonce,
            "name": self._settings.name,
            "root": self.root(request),
            "console": self.path(request, ""),
            "home": self.home(request),
            "script": _script(),
            "actor": actor,
            "account": account_of(request),
            "form_key": new_id("form", self._clock()),
            "errors": {},
            "typed": FormData(),
            "now": self._clock(),
            "links": links,
            "current": max(links_above, key=len, default=None),
        }
        targets = " ".join(["'self'", *map(_source, form_action)])
        sources = f"default-src 'none'; script-src '{_script_hash()}'; style-src 'nonce-{nonce}'"
        policy = f"{sources}; form-action {targets}; frame-ancestors 'none'"
        headers = _HEADERS | {"content-security-policy": f"{policy}; base-uri 'none'"}
        return HTMLResponse(self._templates().get_template(template).render(standard | values), status, headers)

    def path(self, request: Request, path: str) -> str:
        """The path at which this browser reaches `path`, which is relative to `{api_root}/broker`."""
        return self.root(request) + self._prefix + path

    def redirect(self, request: Request, path: str) -> Response:
        """Send the browser to `path`, under `{api_root}/broker`."""
        return RedirectResponse(self.path(request, path), 303, _HEADERS)

    def turn_away(self, request: Request, outcome: Outcome, sent_from: str = "/") -> Response:
        """Answers a refused request. A browser gets a page, or is sent to sign in; any other caller gets JSON."""
        if not wants_html(request):
            return Problem(outcome)
        signed_out = outcome.code == "unauthenticated"
        # A form cannot be sent again by a link, so its sender comes back to the page that had it.
        back = self._here_with_query(request) if request.method == "GET" else self.path(request, sent_from)
        sign_in = None
        if signed_out or outcome.code == "non_delegable":
            sign_in = self.sign_in_link(request, back)
        if sign_in and signed_out and request.method == "GET":
            return RedirectResponse(sign_in, 303, _HEADERS)
        return self.render(
            request,
            "refusal.html",
            outcome.http_status,
            outcome=outcome,
            sign_in=sign_in,
            back=None if request.method == "GET" else back,
        )

    def not_found(self, request: Request, outcome: Outcome) -> Response:
        """For a path that no route has. A slash at the end of a page's address is a common slip."""
        if not wants_html(request):
            return Problem(outcome)
        here = self._here(request)
        if request.method == "GET" and here.endswith("/"):
            query = request.scope["query_string"].decode("latin-1")
            return RedirectResponse(here.rstrip("/") + (f"?{query}" if query else ""), 303, _HEADERS)
        missing = replace(outcome, detail="There is no page at this address.")
        return self.render(request, "refusal.html", outcome.http_status, outcome=missing, sign_in=None)

    async def sent(self, request: Request, model: type[M]) -> M:
        """The values of a page's form, or of a script's JSON."""
        if media_of(request.headers.get("content-type", "")) != "application/x-www-form-urlencoded":
            return await read_json(request, model)
        fields = await self.form(request)
        return checked({name: fields[name] for name in model.model_fields if name in fields}, model)

    async def form(self, request: Request) -> FormData:
        """The fields of a URL-encoded form. Every value is a string. Refuses one that was for another account."""
        body = await read_body(request.scope["headers"], request.receive, BODY_BYTES)
        try:
            fields = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_FORM_FIELDS)
        except ValueError:
            raise BadArguments(f"A form must be UTF-8, with at most {_FORM_FIELDS} fields.") from None
        form = FormData([*fields])
        check_account(request, form)
        return form

    def root(self, request: Request) -> str:
        """The app's path prefix."""
        return urlsplit(public_url(self._settings, request.scope)).path.rstrip("/")

    def address(self, request: Request, url: str) -> str:
        """Where a browser finds a page that the settings name, by its address or by a path from the app's root."""
        return self.root(request) + url if url.startswith("/") else url

    def home(self, request: Request) -> str | None:
        """The product's first page. A sidecar that is no proxy for the product may not know of one."""
        settings = self._settings
        if settings.home_url:
            return self.address(request, settings.home_url)
        if settings.product.url and not settings.product.proxy:
            return None
        return self.address(request, "/")

    def _here(self, request: Request) -> str:
        return self.root(request) + quote(self._rulebook().path_of(request.scope))

    def _here_with_query(self, request: Request) -> str:
        query = request.scope["query_string"].decode("latin-1")
        return f"{self._here(request)}?{query}" if query else self._here(request)

    def sign_in_link(self, request: Request, back: str) -> str | None:
        """The URL of the sign-in page, with `next` set so that the person comes to the path `back`."""
        url = self.sign_in_url
        if url is None:
            return None
        if url.startswith("/"):
            url = self.root(request) + url
        else:
            public = urlsplit(public_url(self._settings, request.scope))
            back = f"{public.scheme}://{public.netloc}{back}"
        separator = "&" if "?" in url else "?"
        return url + separator + urlencode({"next": back})


@cache
def _script() -> Markup:
    return Markup((_TEMPLATES / "script.js").read_text(encoding="utf-8"))


@cache
def _script_hash() -> str:
    """The policy names the one script by its hash, so that no other can run, whatever gets into a page."""
    return "sha256-" + base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()


def _environment_for(folders: list[Path]) -> "Environment":
    # Jinja is imported for the first page, so that a broker that shows none saves its memory.
    from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context

    environment = Environment(
        loader=FileSystemLoader(folders),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"badge": badge_of, "visible": visible, "when": _when, "relative": pass_context(_relative)}
    return environment


def _shown(value: object) -> object:
    """Jinja passes every value that a template prints through this, before it escapes it."""
    if isinstance(value, Markup):
        return value
    if value is None:
        return ""
    return visible(str(value))


def _source(url: str) -> str:
    """The origin of `url` for a Content-Security-Policy, or only its scheme if the policy cannot name its host."""
    parts = urlsplit(url)
    nameable = parts.scheme in ("http", "https") and parts.netloc and quote(parts.netloc, safe=":") == parts.netloc
    return f"{parts.scheme}://{parts.netloc}" if nameable else f"{parts.scheme}:"


def _when(at: float) -> Markup:
    moment = datetime.fromtimestamp(at, UTC)
    return Markup(f'<time datetime="{timestamp(at)}">{moment.day} {moment:%b %Y, %H:%M} UTC</time>')


def _relative(context: "Context", at: float) -> str:
    span = _span(abs(at - context["now"]))
    if at > context["now"]:
        return f"in {span}"
    return f"{span} ago"


def _span(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            count = round(seconds / size)
            return f"1 {unit}" if count == 1 else f"{count} {unit}s"
    return "less than a minute"
