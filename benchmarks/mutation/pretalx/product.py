"""pretalx, with the broker on it. Its API takes only tokens, so a token's name says whether it is the person's own."""

import os

from django.core.wsgi import get_wsgi_application
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from broker import Actor, Broker

OWN_SIGN_IN = "Own sign-in"

os.environ["DJANGO_SETTINGS_MODULE"] = "site_settings"
site = get_wsgi_application()

from pretalx.person.models import UserApiToken  # noqa: E402


def _actor(authorization: str) -> Actor | None:
    scheme, _, secret = authorization.partition(" ")
    token = UserApiToken.objects.active().select_related("user").filter(token=secret).first()
    if scheme.lower() != "token" or token is None:
        return None
    return Actor(subject=token.user.code, abilities=["*"], delegated=token.name != OWN_SIGN_IN)


async def authenticate(request: HTTPConnection) -> Actor | None:
    return await run_in_threadpool(_actor, request.headers.get("authorization", ""))


def create_app() -> Broker:
    return Broker(site, policies=os.environ["PRODUCT_POLICIES"], authenticate=authenticate)
