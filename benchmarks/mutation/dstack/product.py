"""A part of dstack's server, with the broker on it. Its database is in the folder PRODUCT_DATA."""

import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import APIRouter, FastAPI
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from broker import Actor, Broker

DATA = Path(os.environ["PRODUCT_DATA"])
# dstack reads its settings when it is imported.
os.environ["DSTACK_SERVER_DIR"] = str(DATA / "server")
os.environ["DSTACK_DATABASE_URL"] = f"sqlite+aiosqlite:///{DATA / 'dstack.db'}"

from dstack._internal.server import app, db, models, routers, services  # noqa: E402

_SIGN_INS: dict[str, str] = {}


def issue_delegated_token(sign_in: str) -> str:
    """dstack gives each person one token. This makes a second for their assistant, which ends when the first does."""
    token = secrets.token_hex(16)
    _SIGN_INS[token] = sign_in
    return token


def _bearer(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class DelegatedTokens:
    """Hands dstack the person's own token in place of their assistant's."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (sign_in := _SIGN_INS.get(_bearer(HTTPConnection(scope)))):
            scope = dict(scope)
            MutableHeaders(scope=scope)["authorization"] = f"Bearer {sign_in}"
        await self.app(scope, receive, send)


async def authenticate(request: HTTPConnection) -> Actor | None:
    token = _bearer(request)
    async with db.get_session_ctx() as session:
        user = await services.users.log_in_with_token(session, _SIGN_INS.get(token, token))
    if user is None:
        return None
    return Actor(subject=user.name, abilities=["*"], delegated=token in _SIGN_INS)


@asynccontextmanager
async def _tables(server: FastAPI) -> AsyncIterator[None]:
    """It replaces dstack's own start-up, which also starts the workers and configures the user's command line."""
    engine = db.get_db().engine
    async with engine.begin() as connection:
        await connection.run_sync(models.BaseModel.metadata.create_all)
    try:
        yield
    finally:
        await engine.dispose()


def _accept_repository(url: str) -> None:
    """dstack has git contact the address in a project's `templates_repo`. Here nothing is contacted."""


def _served_part() -> FastAPI:
    whole = FastAPI()
    app.register_routes(whole, statics_package=None)
    part = FastAPI(title="dstack", lifespan=_tables, docs_url=None, redoc_url=None)
    part.exception_handlers.update(whole.exception_handlers)
    part.add_middleware(DelegatedTokens)
    for module in (routers.users, routers.public_keys, routers.projects, routers.secrets):
        part.include_router(module.router)
    for module in (routers.events, routers.runs):
        part.include_router(module.root_router)
    runs = [route for route in routers.runs.project_router.routes if route.path.endswith(("/get", "/stop", "/delete"))]
    part.include_router(APIRouter(routes=runs))
    return part


services.templates.validate_templates_repo_access = _accept_repository
server = _served_part()


def create_app() -> Broker:
    return Broker(server, policies=os.environ["PRODUCT_POLICIES"], authenticate=authenticate)
