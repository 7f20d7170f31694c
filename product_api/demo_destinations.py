"""The demo's own destinations, on one loopback port: a git remote, a package index and a deploy target."""

import asyncio
import base64
import hashlib
import hmac
import os
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.server import ServerState

from broker import Broker, Destination
from product_api.mailroom import listen

ACCOUNT = "acme"
_DEPLOYMENT = "/accounts/{account}/environments/{environment}/deployments/{id}"
_FIRST_COMMIT = b"""commit refs/heads/main
committer Acme <owner@example.com> 1700000000 +0000
data 5
Start
M 644 inline README.md
data 14
Acme's export
"""


class DemoDestinations:
    """An ASGI app that requires `secret`. It keeps the repository in `folder`, and the rest in memory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.secret = secrets.token_urlsafe(24)
        self.url = ""
        self.packages: dict[str, str] = {}
        """The SHA-256 of each published file."""
        self.deployments: dict[str, dict[str, Any]] = {}
        self.app: ASGIApp = Starlette(
            routes=[
                Route("/git/{path:path}", self._backend, methods=["GET", "POST"]),
                Route("/index/", self._publish, methods=["POST"]),
                Route("/index/simple/{package}/", self._simple),
                Route(_DEPLOYMENT, self._deployment, methods=["GET", "PUT"]),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "").encode()
        bearer = f"Bearer {self.secret}".encode()
        basic = b"Basic " + base64.b64encode(f"{ACCOUNT}:{self.secret}".encode())
        if hmac.compare_digest(given, bearer) or hmac.compare_digest(given, basic):
            await self.app(scope, receive, send)
        else:
            refusal = Response(status_code=401, headers={"www-authenticate": "Basic"})
            await refusal(scope, receive, send)

    async def git(self, *arguments: str, given: bytes = b"", **variables: str) -> bytes:
        environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", **variables}
        process = await asyncio.create_subprocess_exec(
            "git", *arguments, cwd=self.folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )
        return (await process.communicate(given))[0]

    async def _backend(self, request: Request) -> Response:
        passed = ("content-encoding", "git-protocol")
        output = await self.git(
            "-c",
            "receive.autoGC=false",
            "http-backend",
            given=await request.body(),
            GIT_PROJECT_ROOT=str(self.folder),
            GIT_HTTP_EXPORT_ALL="1",
            REMOTE_USER=ACCOUNT,
            REQUEST_METHOD=request.method,
            PATH_INFO="/" + request.path_params["path"],
            QUERY_STRING=request.url.query,
            CONTENT_TYPE=request.headers.get("content-type", ""),
            **{"HTTP_" + name.upper().replace("-", "_"): request.headers.get(name, "") for name in passed},
        )
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response(body, int(headers.pop("Status", "200")[:3]), headers)

    async def _publish(self, request: Request) -> Response:
        async with request.form() as form:
            file = form.get("content")
            if not isinstance(file, UploadFile) or not file.filename:
                return Response(status_code=400)
            sha256 = hashlib.sha256(await file.read()).hexdigest()
        if file.filename in self.packages:
            return Response(status_code=409)
        self.packages[file.filename] = sha256
        return Response()

    async def _simple(self, request: Request) -> Response:
        prefix = request.path_params["package"].replace("-", "_") + "-"
        files = [(name, sha256) for name, sha256 in self.packages.items() if name.startswith(prefix)]
        links = "".join(f'<a href="/files/{name}#sha256={sha256}">{name}</a>\n' for name, sha256 in files)
        return HTMLResponse(links, 200 if files else 404)

    async def _deployment(self, request: Request) -> Response:
        id = request.path_params["id"]
        place = {name: request.path_params[name] for name in ("account", "environment")}
        if request.method == "PUT":
            fence = int(request.headers["broker-fence"])
            sha256 = hashlib.sha256(await request.body()).hexdigest()
            # A request that a later deployment to the same place has overtaken must not undo that deployment.
            if any(place.items() <= each.items() and each["fence"] > fence for each in self.deployments.values()):
                return Response(status_code=412)
            self.deployments.setdefault(id, place | {"sha256": sha256, "fence": fence})
        return JSONResponse(self.deployments.get(id), 200 if id in self.deployments else 404)

    async def name_destinations(self, app: Broker, owner: str) -> None:
        wanted = {
            "acme/code": ("git", "/git/code.git", ("fix/*",)),
            "acme/index": ("publish", "/index", ("acme-*",)),
            "acme/hosting": ("deploy", "", ("staging", "production")),
        }
        for name, (kind, path, touches) in wanted.items():
            url = self.url + path
            new = Destination(name=name, kind=kind, url=url, account=ACCOUNT, touches=touches, owners=(owner,))
            await app.effects.destinations.put(new, by=None, secret=self.secret)


@asynccontextmanager
async def run_destinations(data: Path) -> AsyncIterator[DemoDestinations]:
    """Serves the destinations on the current event loop. Without git, the index and the deploy target still work."""
    destinations = DemoDestinations(data / "yard")
    destinations.folder.mkdir(exist_ok=True)
    if shutil.which("git") and not (destinations.folder / "code.git").exists():
        await destinations.git("init", "--bare", "--template=", "--initial-branch=main", "code.git")
        await destinations.git("--git-dir=code.git", "fast-import", given=_FIRST_COMMIT)
    config = uvicorn.Config(destinations, log_config=None, lifespan="off", ws="none")
    state = ServerState()
    config.load()
    protocol: Any = config.http_protocol_class
    listener = listen(destinations.folder / "port")
    destinations.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    # A whole uvicorn server would take over the process's signals.
    server = await asyncio.get_running_loop().create_server(lambda: protocol(config, state, {}), sock=listener)
    try:
        yield destinations
    finally:
        server.close()
        for connection in list(state.connections):
            connection.shutdown()
