"""The console's own sign-in. Its cookie is read only on routes for a person, so it is no credential anywhere else."""

import re
import secrets
from functools import partial
from urllib.parse import quote, unquote

from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Scope

from broker.config.identity import Claims
from broker.console.pages import Pages
from broker.core.actor import Actor
from broker.core.outcome import Refusal
from broker.egress import Egress
from broker.extension import Services
from broker.extensions.oauth import store as oauth
from broker.extensions.oauth.protocol import address_of, base_url, body_of, parameters, see_other
from broker.extensions.oauth.provider import FAILED, Attempt, Provider
from broker.extensions.oauth.settings import Oidc
from broker.identity.claims import actor_of
from broker.identity.tokens import hash_of

_RATE = "300/m"
_ATTEMPT_LIFE = 900
# Browsers read a backslash as a slash, so `/\host` would leave the site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_COOKIE_ROOM = 3900


class SignIn:
    def __init__(self, services: Services, pages: Pages, settings: Oidc, egress: Egress) -> None:
        self._services, self._pages, self._settings = services, pages, settings
        self._provider = Provider(settings, egress, services.clock)
        self._claims = Claims.model_construct(subject=settings.subject, tenant=settings.tenant)
        self._secure = (services.settings.url or "").startswith("https:")
        # With this prefix, no other subdomain can plant the cookie.
        self._prefix = "__Host-broker-" if self._secure else "broker-"

    async def person(self, scope: Scope) -> Actor | None:
        if not (secret := self._cookie(HTTPConnection(scope), "session")):
            return None
        row = await self._services.database.lookup(
            partial(oauth.sign_in, hash=hash_of(secret), now=self._services.clock())
        )
        return Actor(subject=row.subject, tenant=row.tenant, delegated=False) if row else None

    async def begin(self, request: Request) -> Response:
        self._services.limiters.spend(("oauth", "sign-in", address_of(request)), _RATE)
        verifier = secrets.token_urlsafe(32)
        response = see_other(await self._provider.address(self._attempt(request, verifier)))
        return self._set(response, "attempt", f"{verifier}.{request.query_params.get('next', '')}", _ATTEMPT_LIFE)

    async def callback(self, request: Request) -> Response:
        """A form posted from the provider's site brings no cookies, so its answer is carried to a GET, which does."""
        encoded = await body_of(request) if request.method == "POST" else request.scope["query_string"]
        # The server writes its access log from this scope, after the answer.
        request.scope["query_string"] = b""
        values = parameters(encoded)
        if "code" not in values or values.get("iss", self._settings.issuer) != self._settings.issuer:
            raise Refusal("sign_in_failed", FAILED, 400)
        answer = f"{values.get('state')}.{values['code']}"
        return self._set(self._pages.redirect(request, "/sign-in/finish"), "answer", answer, 60)

    async def finish(self, request: Request) -> Response:
        self._services.limiters.spend(("oauth", "sign-in", address_of(request)), _RATE)
        verifier, _, back = self._cookie(request, "attempt").partition(".")
        state, _, code = self._cookie(request, "answer").partition(".")
        attempt = self._attempt(request, verifier)
        if not verifier or not secrets.compare_digest(state.encode(), attempt.state.encode()):
            raise Refusal("sign_in_failed", FAILED, 400)
        person = actor_of(self._claims, await self._provider.claims(attempt, code), connection="")
        if person is None:
            raise Refusal("sign_in_failed", "That account is not one that can be used here.")
        secret, now, life = secrets.token_urlsafe(32), self._services.clock(), self._settings.expires
        row = oauth.SignIn(hash_of(secret), *person.key, now + life)
        await self._services.database.write(partial(oauth.add_sign_in, sign_in=row, now=now))
        response = see_other(back if _LOCAL_PATH.fullmatch(back) else self._pages.path(request, "/"))
        self._set(response, "attempt", "", 0)
        self._set(response, "answer", "", 0)
        return self._set(response, "session", secret, life)

    async def sign_out(self, request: Request) -> Response:
        if request.method != "POST":
            return self._pages.render(request, "sign_out.html", done=False)
        await self._services.database.write(partial(oauth.sign_out, hash=hash_of(self._cookie(request, "session"))))
        return self._set(self._pages.render(request, "sign_out.html", done=True, actor=None), "session", "", 0)

    def _attempt(self, request: Request, verifier: str) -> Attempt:
        return Attempt(
            verifier, f"{base_url(self._services.settings, request)}{self._services.builtin.prefix}/sign-in/callback"
        )

    def _cookie(self, request: HTTPConnection, name: str) -> str:
        return unquote(request.cookies.get(self._prefix + name, ""))

    def _set(self, response: Response, name: str, value: str, life: float) -> Response:
        if len(value := quote(value, safe="")) > _COOKIE_ROOM:
            raise Refusal("too_large", "This link is too long to keep through a sign-in. Sign in, then follow it.", 400)
        response.set_cookie(self._prefix + name, value, int(life), secure=self._secure, httponly=True, samesite="lax")
        return response
