"""One small product as an ASGI app and as a WSGI app. Each answer names the process that gave it."""

import json
import os
import signal
import time
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from broker import Broker
from tests.support import Callers


def answer(method):
    """A write is kept in the file `written`. It waits while the file `hold` exists."""
    if method == "POST":
        Path("begun").touch()
        while Path("hold").exists():
            time.sleep(0.02)
        with Path("written").open("a") as file:
            file.write("a note\n")
    return {"process": os.getpid()}


asgi_app = Starlette(
    routes=[Route("/v1/notes", lambda request: JSONResponse(answer(request.method)), methods=["GET", "POST"])]
)


def wsgi_app(environ, start_response):
    start_response("200 OK", [("content-type", "application/json")])
    return [json.dumps(answer(environ["REQUEST_METHOD"])).encode()]


def brokered(app):
    """It waits while the file `slow` exists. It reads the files `variable` and `argument` as an app does a .env."""
    Path(f"worker-{os.getpid()}").touch()
    while Path("slow").exists():
        time.sleep(0.02)
    if Path("variable").exists():
        os.environ["BROKER_DATABASE"] = Path("variable").read_text()
    database = Path("argument").read_text() if Path("argument").exists() else None
    broker = Broker(app, authenticate=Callers(), database=database)
    signal.signal(signal.SIGUSR1, lambda *_: broker.reload())
    return broker


def asgi():
    if Path("new-release").exists():
        asgi_app.add_route("/v1/labels", lambda request: JSONResponse([]))
    return brokered(asgi_app)


def wsgi():
    return brokered(wsgi_app)


def sidecar():
    return brokered(None)
