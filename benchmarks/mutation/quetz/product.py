"""Quetz, with the broker on it. Its database and its package store are in the folder PRODUCT_DATA."""

import os
from pathlib import Path

import requests
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from broker import Actor, Broker

DATA = Path(os.environ["PRODUCT_DATA"])
# Quetz keeps its packages under the current folder, and reads its settings when it is imported.
os.chdir(DATA)
os.environ["QUETZ_SQLALCHEMY_DATABASE_URL"] = f"sqlite:///{DATA / 'quetz.db'}"
os.environ["QUETZ_SESSION_SECRET"] = os.urandom(32).hex()

from quetz import authorization, database, db_models, deps, main  # noqa: E402


class BearerAsApiKey:
    """MCP clients send a Bearer token, and Quetz reads only X-API-Key."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["headers"] = [*scope["headers"], (b"x-api-key", _key(HTTPConnection(scope)).encode())]
        await self.app(scope, receive, send)


class OfflineMirror(requests.adapters.BaseAdapter):
    """Quetz fetches the URLs that some requests name. This answers as a mirror would, so nothing leaves the process."""

    def send(self, request: requests.PreparedRequest, **options: object) -> requests.Response:
        response = requests.Response()
        response.status_code = 200
        response._content = b'{"mirror_channel_url": "https://conda.example.com"}'
        return response

    def close(self) -> None:
        """There is no connection to close."""


def _offline_session() -> requests.Session:
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, OfflineMirror())
    return session


def _key(request: HTTPConnection) -> str:
    return request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")


def _actor(key: str) -> Actor | None:
    with database.get_db_manager() as db:
        found = authorization.Rules(key, {}, db).get_valid_api_key()
        if found is None:
            return None
        # People sign in to Quetz through an outside provider, so a key of this name stands for their sign-in.
        return Actor(subject=found.owner_id.hex(), abilities=["*"], delegated=found.description != "sign-in")


async def authenticate(request: HTTPConnection) -> Actor | None:
    return await run_in_threadpool(_actor, _key(request))


quetz = main.app
quetz.add_middleware(BearerAsApiKey)
quetz.dependency_overrides[deps.get_remote_session] = _offline_session
db_models.Base.metadata.create_all(database.get_engine(os.environ["QUETZ_SQLALCHEMY_DATABASE_URL"]))


def create_app() -> Broker:
    return Broker(quetz, policies=os.environ["PRODUCT_POLICIES"], authenticate=authenticate)
