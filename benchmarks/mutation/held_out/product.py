"""A part of Fractal's API, with the broker on it. Its database is in the folder PRODUCT_DATA."""

import os
import secrets
import time
from pathlib import Path

import jwt
from fastapi import FastAPI
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from broker import Actor, Broker

DATA = Path(os.environ["PRODUCT_DATA"])
_SECRET = secrets.token_hex(32)
_AUDIENCE = "fastapi-users:auth"
# Fractal reads its settings when it is imported. It requires the name of a PostgreSQL database, which is never opened.
os.environ["JWT_SECRET_KEY"] = _SECRET
os.environ["POSTGRES_DB"] = "unused"

from fractal_server.app.models import UserOAuth  # noqa: E402
from fractal_server.app.routes.api import v2  # noqa: E402
from fractal_server.app.routes.auth import cookie_transport, current_user  # noqa: E402
from on_sqlite import open_database  # noqa: E402

database = open_database(DATA / "fractal.db")

fractal = FastAPI(title="Fractal")
# The order is Fractal's own: the list of invitations must come before the route that reads a project by its id.
for tag, prefix, router in (
    ("Datasets", "", v2.dataset_router),
    ("Datasets", "", v2.images_routes),
    ("Sharing", "", v2.sharing_router),
    ("Projects", "", v2.project_router),
    ("Tasks", "/task", v2.task_router),
    ("Tasks", "/task-group", v2.task_group_router),
    ("Workflows", "", v2.workflow_router),
    ("Workflows", "", v2.workflow_import_router),
    ("Workflows", "", v2.workflowtask_router),
):
    fractal.include_router(router, prefix=f"/api/v2{prefix}", tags=[tag])
fractal.include_router(current_user.router_current_user, prefix="/auth", tags=["Account"])


def issue_token(user_id: int, *, delegated: bool) -> str:
    """Returns a JWT that Fractal accepts. Only the broker reads the claim `delegated`."""
    claims = {"sub": str(user_id), "aud": _AUDIENCE, "exp": int(time.time()) + 86400, "delegated": delegated}
    return jwt.encode(claims, _SECRET, "HS256")


def _actor(token: str) -> Actor | None:
    try:
        claims = jwt.decode(token, _SECRET, ["HS256"], audience=_AUDIENCE)
    except jwt.InvalidTokenError:
        return None
    with Session(database) as session:
        user = session.get(UserOAuth, int(claims["sub"]))
    if user is None or not user.is_active:
        return None
    return Actor(subject=claims["sub"], abilities=["*"], delegated=claims["delegated"])


async def authenticate(request: HTTPConnection) -> Actor | None:
    """Like Fractal, this tries the Bearer token first and then the cookie."""
    bearer = request.headers.get("authorization", "").partition(" ")[2].strip()
    cookie = request.cookies.get(cookie_transport.cookie_name, "")
    return await run_in_threadpool(lambda: _actor(bearer) or _actor(cookie))


def create_app() -> Broker:
    return Broker(fractal, policies=os.environ["PRODUCT_POLICIES"], authenticate=authenticate)
