"""The pages that a person sees: sign-in, home and an issue."""

import re
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError

from broker import current_actor
from product_api.access import Caller, refuse_cross_site
from product_api.accounts import COOKIE
from product_api.fields import Number, Org, Paging
from product_api.routes.account import EmailAndPassword, get_me, sign_in, sign_out
from product_api.routes.comments import list_comments
from product_api.routes.issues import IssueFilter, get_issue, list_issues
from product_api.routes.organizations import list_organizations

router = APIRouter(include_in_schema=False, dependencies=[Depends(refuse_cross_site)])

_templates = Environment(loader=PackageLoader("product_api"), autoescape=True, undefined=StrictUndefined)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Browsers read a backslash as a slash and drop tabs and line breaks, so `/\host` and `/<tab>/host` leave the site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]{0,8000}")

FormField = Annotated[str, Form()]


def render(request: Request, template: str, status: int = 200, **values: object) -> Response:
    page = _templates.get_template(template).render(root=_root(request), **values)
    return HTMLResponse(page, status, _HEADERS)


def visitor(request: Request) -> Caller | None:
    """The person who is signed in, if any."""
    actor = current_actor(request)
    if actor is None or not actor.in_person:
        return None
    return Caller(request.app.state.engine, int(actor.subject))


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(_root(request) + path, 303)


def to_sign_in(request: Request) -> Response:
    """Sends a signed-out browser to sign in, and then back to this page."""
    root = _root(request)
    here = root + request.scope["path"].removeprefix(root)
    return redirect(request, "/login?" + urlencode({"next": quote(here)}))


def _root(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")


def _safe_next(request: Request, target: str) -> str:
    """Returns `target` if it is a path on this site, and otherwise the home page."""
    path = target.removeprefix(f"{request.url.scheme}://{request.url.netloc}")
    return path if _LOCAL_PATH.fullmatch(path) else _root(request) + "/"


@router.get("/")
def home(request: Request) -> Response:
    caller = visitor(request)
    if caller is None:
        return redirect(request, "/login")
    organizations = list_organizations(caller, Paging(per_page=100)).items
    newest = {org.slug: list_issues(caller, org.slug, IssueFilter(per_page=5)).items for org in organizations}
    links = request.app.state.links
    return render(request, "home.html", me=get_me(caller), organizations=organizations, newest=newest, links=links)


@router.get("/orgs/{org}/issues/{number}")
def issue_page(request: Request, org: Org, number: Number) -> Response:
    caller = visitor(request)
    if caller is None:
        return to_sign_in(request)
    try:
        issue = get_issue(caller, org, number, Response())
        comments = list_comments(caller, org, number, Paging(per_page=100))
    except HTTPException as refusal:
        return render(request, "missing.html", refusal.status_code, problem=refusal.detail)
    return render(request, "issue.html", org=org, issue=issue, comments=comments)


@router.get("/login")
def login_page(request: Request, next: str = "") -> Response:
    return render(request, "login.html", next=_safe_next(request, next), email="", problem="")


@router.post("/login")
def login(request: Request, email: FormField = "", password: FormField = "", next: FormField = "") -> Response:
    target = _safe_next(request, next)
    try:
        session = sign_in(request, EmailAndPassword(email=email.strip(), password=password))
    except ValidationError:
        return render(
            request, "login.html", 422, next=target, email="", problem="Enter your email address and password."
        )
    except HTTPException as refusal:
        return render(request, "login.html", refusal.status_code, next=target, email=email, problem=refusal.detail)
    response = RedirectResponse(target, 303)
    # Lax, because a person follows approval and consent links here from other sites.
    secure = request.app.state.https or request.url.scheme == "https"
    response.set_cookie(COOKIE, session.token, session.expires_in, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout")
def logout(request: Request) -> Response:
    sign_out(request)
    response = redirect(request, "/login")
    response.delete_cookie(COOKIE)
    return response
