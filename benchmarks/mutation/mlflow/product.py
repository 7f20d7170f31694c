"""MLflow's tracking server with its permissions, and the broker on it. Its two databases are in PRODUCT_DATA."""

import os
import secrets
from pathlib import Path
from typing import Any

import flask
from served import is_served
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from werkzeug.datastructures import Authorization

from broker import Actor, Broker

DATA = Path(os.environ["PRODUCT_DATA"])
_SETTINGS = f"""[mlflow]
default_permission = NO_PERMISSIONS
database_uri = sqlite:///{DATA / "permissions.db"}
admin_username = operator
admin_password = {secrets.token_hex(16)}
authorization_function = product:sign_in
"""
# MLflow reads its settings when it is imported.
(DATA / "auth.ini").write_text(_SETTINGS)
os.environ["MLFLOW_AUTH_CONFIG_PATH"] = str(DATA / "auth.ini")
os.environ["MLFLOW_FLASK_SERVER_SECRET_KEY"] = secrets.token_hex(32)

from mlflow.server import auth, handlers  # noqa: E402

_ACTORS: dict[str, Actor] = {}


class ServedPart(flask.Flask):
    """Takes only the routes that are served."""

    def add_url_rule(self, rule: str, *arguments: Any, **options: Any) -> None:
        if is_served(rule):
            super().add_url_rule(rule, *arguments, **options)


def issue_token(username: str, *, delegated: bool) -> str:
    token = secrets.token_hex(16)
    _ACTORS[token] = Actor(subject=username, abilities=["*"], delegated=delegated)
    return token


def _actor(header: str) -> Actor | None:
    actor = _ACTORS.get(header.removeprefix("Bearer "))
    return actor if actor and auth.store.has_user(actor.subject) else None


def sign_in() -> Authorization | flask.Response:
    """MLflow asks this function who is calling. Its own reads only a password, and MCP clients send a Bearer token."""
    actor = _actor(flask.request.headers.get("authorization", ""))
    if actor is None:
        return auth.make_basic_auth_response()
    return Authorization("basic", {"username": actor.subject})


async def authenticate(request: HTTPConnection) -> Actor | None:
    return await run_in_threadpool(_actor, request.headers.get("authorization", ""))


tracking = handlers._get_tracking_store(f"sqlite:///{DATA / 'tracking.db'}", str(DATA / "artifacts"))
server = ServedPart("mlflow", static_folder=None)
for path, view, methods in handlers.get_endpoints():
    server.add_url_rule(path, view_func=view, methods=methods)
auth.create_app(server)


def create_app() -> Broker:
    return Broker(server, policies=os.environ["PRODUCT_POLICIES"], authenticate=authenticate)
