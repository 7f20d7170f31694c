"""RDMO, with the broker on it. A token is an assistant's, and a password is the person's own sign-in."""

import os

from django.core.asgi import get_asgi_application
from django.core.management import call_command
from django.http import HttpRequest
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from broker import Actor, Broker

os.environ["DJANGO_SETTINGS_MODULE"] = "site_settings"
# The matrix imports the app on its event loop, where Django would refuse to make the tables.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
rdmo = get_asgi_application()
call_command("migrate", run_syncdb=True, verbosity=0)

from rest_framework.authentication import BasicAuthentication, TokenAuthentication  # noqa: E402
from rest_framework.exceptions import AuthenticationFailed  # noqa: E402


def _actor(authorization: str) -> Actor | None:
    request = HttpRequest()
    request.META["HTTP_AUTHORIZATION"] = authorization
    for scheme, delegated in ((TokenAuthentication, True), (BasicAuthentication, False)):
        try:
            found = scheme().authenticate(request)
        except AuthenticationFailed:
            return None
        if found:
            return Actor(subject=found[0].pk, abilities=["*"], delegated=delegated)
    return None


async def authenticate(request: HTTPConnection) -> Actor | None:
    return await run_in_threadpool(_actor, request.headers.get("authorization", ""))


def create_app() -> Broker:
    return Broker(rdmo, policies=os.environ["PRODUCT_POLICIES"], authenticate=authenticate)
