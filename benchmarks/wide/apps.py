"""Serves one small API, written for each framework: `python -m benchmarks.wide.apps KIND ROUTES FOLDER DATABASE WAY`.

KIND is a key of FRAMEWORKS. WAY is `bare`, a key of WAYS, or the address of a product for which this is the sidecar.
"""

import asyncio
import itertools
import json
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks import product
from benchmarks.product import ISSUE, USERS, WHOAMI
from benchmarks.servers import serve
from benchmarks.wide.watched import Watched

CALLERS = range(64)
WAYS: dict[str, dict[str, Any]] = {
    "mounted": {},
    "linked": {"identity": WHOAMI | {"link": {"rate": "1000/m"}}},
    "federated": {},
    "hurried": {"limits": {"deadline": 0.25}},
}
_numbers = itertools.count(2)


def fastapi(routes: int) -> Any:
    """The peers' app, with a read that waits until it is released."""
    app, released = product.create(routes), asyncio.Event()
    product.add_whoami(app)

    @app.get("/v1/report")
    async def report() -> dict[str, Any]:
        await released.wait()
        return ISSUE

    @app.post("/v1/release")
    async def release() -> str:
        released.set()
        released.clear()
        return "released"

    return app


def flask(routes: int) -> Any:
    from flask import Flask, abort, request

    app = Flask(__name__)

    def issue(org: str, number: int = 0) -> Any:
        if request.headers.get("authorization") not in USERS:
            abort(401)
        if request.method == "POST":
            return {**ISSUE, **request.get_json(), "number": next(_numbers)}, 201
        return ISSUE

    for n in range(routes - 3):
        app.add_url_rule(f"/v1/orgs/<org>/things{n}/<int:id>", f"thing_{n}", lambda org, id: {})
    app.add_url_rule("/v1/orgs/<org>/issues/<int:number>", "get_issue", issue)
    app.add_url_rule("/v1/orgs/<org>/issues", "create_issue", issue, methods=["POST"])
    return app


def django_wsgi(routes: int) -> Any:
    from django.core.wsgi import get_wsgi_application

    _configure_django(routes)
    return get_wsgi_application()


def django_asgi(routes: int) -> Any:
    from django.core.asgi import get_asgi_application

    _configure_django(routes)
    return get_asgi_application()


urlpatterns: list[Any] = []


def _configure_django(routes: int) -> None:
    from django.conf import settings
    from django.http import JsonResponse
    from django.urls import path

    middleware = ["django.middleware.common.CommonMiddleware"]
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="unused", MIDDLEWARE=middleware)

    def issue(request: Any, org: str, number: int = 0) -> Any:
        if request.headers.get("authorization") not in USERS:
            return JsonResponse({}, status=401)
        if request.method == "POST":
            return JsonResponse({**ISSUE, **json.loads(request.body), "number": next(_numbers)}, status=201)
        return JsonResponse(ISSUE)

    for n in range(routes - 3):
        urlpatterns.append(path(f"v1/orgs/<org>/things{n}/<int:id>", lambda request, org, id: JsonResponse({})))
    urlpatterns.append(path("v1/orgs/<org>/issues/<int:number>", issue))
    urlpatterns.append(path("v1/orgs/<org>/issues", issue))


FRAMEWORKS = {"FastAPI": fastapi, "Flask": flask, "Django on WSGI": django_wsgi, "Django on ASGI": django_asgi}


def build(kind: str, routes: int, folder: Path, database: str, way: str) -> Any:
    # A token that MCP has accepted is an assistant's from then on, so each use has tokens of its own.
    for use, n in itertools.product(("session", "linked", "sidecar"), CALLERS):
        USERS[f"Bearer {use}-{n}"] = f"user-{n}"
    if way == "bare":
        return _bare(FRAMEWORKS[kind](routes))

    from broker import Actor, Broker

    async def authenticate(request: Any) -> Actor | None:
        credential = request.headers.get("authorization", "")
        if credential not in USERS:
            return None
        return Actor(subject=USERS[credential], abilities=["read", "write"], delegated="session" not in credential)

    listed = [f"GET /v1/orgs/{{org}}/things{n}/{{id}}" for n in range(routes - 3)]
    listed += ["GET /v1/orgs/{org}/issues/{number}", "POST /v1/orgs/{org}/issues"]
    if way == "hurried":
        listed.append("GET /v1/report")
    remote = {"url": way, "openapi": "GET /openapi.json", "proxy": True}
    settings = WAYS.get(way, {"product": remote, "identity": WHOAMI, "governs": "mcp-only"})
    rules = dict.fromkeys(listed, "{}")
    if way == "federated":
        settings = {"upstreams": {"hub": {"url": f"{os.environ['HUB']}/mcp"}}}
        rules["POST /v1/broker/tools/hub/*"] = "{subjects: all}"
    (folder / "broker.yaml").write_text(json.dumps({"api_root": "/v1"} | settings))
    (folder / "routes.yaml").write_text("".join(f"{route}: {rule}\n" for route, rule in rules.items()))
    if way not in WAYS:
        return Broker(policies=folder, database=database)
    if "identity" in settings:
        return Broker(FRAMEWORKS[kind](routes), policies=folder, database=database)
    return Broker(FRAMEWORKS[kind](routes), policies=folder, database=database, authenticate=authenticate)


def _bare(app: Any) -> Any:
    """Without the broker, a WSGI app is served through a2wsgi as it comes."""
    from a2wsgi import WSGIMiddleware

    from broker.product.wsgi import is_wsgi

    if is_wsgi(app):
        return WSGIMiddleware(app)
    return app


if __name__ == "__main__":
    kind, routes, folder, database, way = sys.argv[1:]
    serve(Watched(build(kind, int(routes), Path(folder), database, way)))
