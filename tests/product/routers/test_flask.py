"""The broker on Flask."""

import asyncio
import threading

import pytest

pytest.importorskip("flask")

import flask_smorest
import marshmallow
from asgiref.wsgi import WsgiToAsgi
from flask import Blueprint, Flask, abort, current_app, request
from flask.views import MethodView
from starlette.applications import Starlette
from starlette.routing import Mount
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import BaseConverter, Rule

from broker import Refusal, current_actor, current_grant, is_dispatch
from broker.product.product import Product
from tests.support import bearer, in_process
from tests.tasks import SHORT_DEADLINE, TaskClient

DONE = ("accepted", "completed", "ok")
UNLISTED = ("refused", "not_started", "unlisted_route")


@pytest.fixture
def ran():
    return []


def add(app, ran, rule, name, **options):
    def view(**values):
        ran.append(name)
        return {}

    app.add_url_rule(rule, name, view, **{"methods": ["GET", "POST", "DELETE"], **options})


class Note(MethodView):
    def get(self, id):
        return {}

    def put(self, id):
        return {}


class Probed(Note):
    def head(self, id):
        return {}


class Looked(BaseConverter):
    def to_python(self, value):
        """This needs the app's context, as a query would."""
        return current_app.name, value


def many_routes():
    app = Flask(__name__, subdomain_matching=True)
    app.config["SERVER_NAME"] = "example.com"
    app.url_map.converters["looked"] = Looked
    blueprint = Blueprint("notes", __name__, url_prefix="/orgs/<org>")
    blueprint.add_url_rule("/notes/<int(min=1):id>", view_func=Note.as_view("note"))
    app.register_blueprint(blueprint)
    app.add_url_rule("/probed/<id>", view_func=Probed.as_view("probed"))
    add(app, [], "/pages/", "pages", defaults={"page": 1})
    app.add_url_rule("/pages/<int:page>", "pages")
    add(app, [], "/loose/", "loose", strict_slashes=False)
    add(app, [], "/users/<looked:user>", "user")
    add(app, [], "/home", "tenant", subdomain="<tenant>")
    add(app, [], "/both", "here")
    add(app, [], "/both", "there", subdomain="admin")
    return app


@pytest.mark.parametrize(
    ("asked", "route", "params"),
    [
        ("PUT example.com/orgs/a/notes/07", "PUT /orgs/{org}/notes/{id}", {"org": "a", "id": "7"}),
        ("HEAD example.com/orgs/a/notes/7", "GET /orgs/{org}/notes/{id}", {"org": "a", "id": "7"}),
        ("HEAD example.com/probed/7", "HEAD /probed/{id}", {"id": "7"}),
        ("OPTIONS example.com/orgs/a/notes/7", "OPTIONS /orgs/{org}/notes/{id}", {"org": "a", "id": "7"}),
        ("DELETE example.com/orgs/a/notes/7", None, None),
        ("GET example.com/orgs/a/notes/0", None, None),
        ("GET example.com/orgs/a//notes/7", None, None),
        ("GET example.com/pages/", "GET /pages/", {}),
        ("GET example.com/pages", None, None),
        ("GET example.com/pages/1", None, None),
        ("GET example.com/pages/2", "GET /pages/{page}", {"page": "2"}),
        ("GET example.com/loose", "GET /loose/", {}),
        ("GET example.com/users/zoë", "GET /users/{user}", {"user": "zoë"}),
        ("GET acme.example.com/home", "GET /home", {}),
        ("GET example.com/home", None, None),
        ("GET admin.example.com/both", None, None),
    ],
)
def test_a_request_is_given_the_route_that_a_rule_would_name(asked, route, params):
    table = Product(many_routes()).table
    method, address = asked.split()
    host, _, rest = address.partition("/")
    found = table.find({"type": "http", "method": method, "path": f"/{rest}", "headers": [(b"host", host.encode())]})
    assert (found and found.route, found and found.params) == (route, params)
    assert route is None or route in table.routes()


async def test_a_smorest_route_has_the_arguments_of_its_document(mount, ran):
    class NewNote(marshmallow.Schema):
        text = marshmallow.fields.String(required=True)

    app = Flask(__name__)
    app.config |= {"API_TITLE": "Notes", "API_VERSION": "1", "OPENAPI_VERSION": "3.0.3"}
    blueprint = flask_smorest.Blueprint("notes", __name__, url_prefix="/v1/notes")

    @blueprint.post("/<int:id>")
    @blueprint.arguments(NewNote)
    def write(note, id):
        ran.append((id, note["text"]))
        return {}

    flask_smorest.Api(app).register_blueprint(blueprint)
    wire = await mount(app, "POST /v1/notes/{id}: {}", "write:\n  route: POST /v1/notes/{id}")
    assert (await wire.tools())["write"]["inputSchema"]["required"] == ["id", "text"]
    assert ((await wire.call("write", {"id": 7, "text": "milk"})).verdict, ran) == (DONE, [(7, "milk")])


async def test_a_rule_that_is_added_later_counts_at_once(mount, ran):
    app = Flask(__name__)
    add(app, ran, "/v1/<name>", "open")
    wire = await mount(app, "POST /v1/{name}: {}")
    app.url_map.add(Rule("/v1/late", endpoint="open"))
    assert ((await wire.api("POST", "/v1/late")).verdict, ran) == (UNLISTED, [])
    assert "POST /v1/late" in wire.broker.services.product.table.routes()


async def test_the_apps_folder_is_not_taken_for_a_proxys_prefix(mount, ran):
    app = Flask(__name__, root_path="/v1")
    add(app, ran, "/v1/notes", "notes")
    wire = await mount(app, "POST /v1/notes: {}")
    async with in_process(wire.broker, "http://localhost/shop", root_path="/shop") as behind_proxy:
        await behind_proxy.post("/v1/notes", headers=bearer("alice"))
    assert ((await wire.api("POST", "/v1/notes", query={"again": "yes"})).verdict, ran) == (DONE, ["notes", "notes"])


class Changing:
    """WSGI middleware that makes a fresh environ, with the changes that it was given."""

    def __init__(self, app, changes):
        self.app, self.changes = app, changes

    def __call__(self, environ, start_response):
        standard = {key: value for key, value in environ.items() if key.isupper() or key.startswith("wsgi.")}
        return self.app(standard | self.changes, start_response)


def opaque(ran):
    def app(environ, start_response):
        ran.append("opaque")
        start_response("200 OK", [])
        return [b"{}"]

    return app


ADAPTERS = {
    "the broker's": lambda app: app,
    "asgiref's": lambda app: Starlette(routes=[Mount("/", WsgiToAsgi(app))]),
}


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize(
    ("changes", "moved_to"),
    [
        ({"PATH_INFO": "/v1/closed"}, "closed"),
        ({"PATH_INFO": "/v1/open/2"}, "open"),
        ({"PATH_INFO": "/other/v1/open/1"}, "other"),
        ({"PATH_INFO": "/metrics/all"}, "opaque"),
        ({"REQUEST_METHOD": "DELETE"}, "open"),
        ({"HTTP_HOST": "admin.localhost"}, "admin"),
    ],
    ids=str,
)
async def test_middleware_moves_a_persons_request_but_not_a_governed_one(mount, ran, adapter, changes, moved_to):
    app, other = Flask(__name__, subdomain_matching=True), Flask("other")
    app.config["SERVER_NAME"] = "localhost"
    add(app, ran, "/v1/open/<int:id>", "open")
    add(app, ran, "/v1/closed", "closed")
    add(app, ran, "/v1/open/<int:number>", "admin", subdomain="admin")
    add(other, ran, "/v1/open/<int:id>", "other")
    app.wsgi_app = Changing(DispatcherMiddleware(app.wsgi_app, {"/other": other, "/metrics": opaque(ran)}), changes)
    wire = await mount(ADAPTERS[adapter](app), "POST /v1/open/{id}: {}")
    assert ((await wire.api("POST", "/v1/open/1")).verdict, ran) == (UNLISTED, [])
    await wire.http.post("/v1/open/1", headers=bearer("alice_in_person"))
    assert ran == [moved_to]


@pytest.mark.parametrize("part", ["method", "url_rule"])
async def test_a_hook_cannot_move_a_governed_request(mount, ran, part):
    app = Flask(__name__)
    add(app, ran, "/v1/open", "open")
    add(app, ran, "/v1/closed", "closed")
    changes = {"method": "DELETE", "url_rule": next(app.url_map.iter_rules("closed"))}
    app.before_request(lambda: setattr(request, part, changes[part]))
    wire = await mount(app, "POST /v1/open: {}")
    assert ((await wire.api("POST", "/v1/open")).verdict, ran) == (UNLISTED, [])


async def test_each_app_of_a_dispatcher_is_read_or_else_is_one_pattern(mount, ran):
    inner = Flask(__name__)
    add(inner, ran, "/notes", "notes")
    app = ProxyFix(DispatcherMiddleware(Flask("outer"), {"/v1/inner": inner, "/v1/metrics": opaque(ran)}))
    wire = await mount(app, "POST /v1/inner/notes: {}\nPOST /v1/metrics/{path}: {}")
    for where in ("/v1/inner/notes", "/v1/metrics/a/b"):
        assert (await wire.api("POST", where)).verdict == DONE
    assert ran == ["notes", "opaque"]


@pytest.mark.parametrize("adapter", ADAPTERS)
async def test_a_view_knows_its_caller_and_has_its_grant(mount, adapter):
    app = Flask(__name__)
    app.get("/v1/inner")(lambda: "inner")

    @app.post("/v1/act")
    def act():
        own_request = app.test_client().get("/v1/inner").text
        return [current_actor(request).subject, is_dispatch(request), bool(current_grant(request)), own_request]

    wire = await mount(ADAPTERS[adapter](app), "POST /v1/act: {approval: true}")
    approval = (await wire.api("POST", "/v1/act")).outcome["approval_id"]
    await wire.http.post(f"/v1/broker/approvals/{approval}/approve", headers=bearer("alice_in_person"))
    assert (await wire.api("POST", "/v1/act", approval_id=approval)).json() == ["alice", True, True, "inner"]
    assert (await wire.http.post("/v1/act", headers=bearer("bob_in_person"))).json() == ["bob", False, False, "inner"]


def fail(error):
    raise error


def forbid(response):
    response.status_code = 403
    return response


@pytest.mark.parametrize(
    ("view", "hook", "verdict"),
    [
        (lambda: fail(Refusal("over_quota", "No.")), None, ("refused", "not_started", "over_quota")),
        (dict, ("before_request", lambda: fail(Refusal("closed", "No."))), ("refused", "not_started", "closed")),
        (lambda: abort(404), None, ("refused", "none", "route_refused")),
        (lambda: fail(KeyError()), None, ("unknown", "unknown", "route_raised")),
        (dict, ("after_request", forbid), ("unknown", "unknown", "answer_replaced")),
        (dict, ("teardown_request", lambda error: fail(OSError())), ("unknown", "unknown", "route_raised")),
    ],
)
async def test_an_outcome_claims_only_what_the_view_showed(mount, view, hook, verdict):
    app = Flask(__name__)
    app.add_url_rule("/v1/act", "act", lambda: view(), methods=["POST"])
    app.register_error_handler(Exception, lambda error: ({}, getattr(error, "code", 200)))
    if hook:
        getattr(app, hook[0])(hook[1])
    wire = await mount(app, "POST /v1/act: {}", settings="product: {openapi: false}")
    assert (await wire.api("POST", "/v1/act")).verdict == verdict


@pytest.mark.parametrize("config", [{"TRUSTED_HOSTS": [".example.com"]}, {"SERVER_NAME": "example.com"}], ids=str)
async def test_the_brokers_own_requests_get_a_host_that_the_app_serves(mount, ran, config):
    app = Flask(__name__, subdomain_matching="SERVER_NAME" in config)
    app.config |= config
    add(app, ran, "/v1/notes", "notes")
    wire = await mount(app, "POST /v1/notes: {}")
    assert (await wire.api("POST", "/v1/notes")).verdict == DONE
    assert (await wire.http.post("/v1/notes", headers=bearer("alice"))).is_client_error
    assert ran == ["notes"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_slow_view_is_a_task(mount, method):
    app, go = Flask(__name__), threading.Event()
    app.add_url_rule("/v1/slow", "slow", lambda: {"done": go.wait(30)}, methods=[method])
    client = TaskClient(await mount(app, f"{method} /v1/slow: {{}}", "", SHORT_DEADLINE))
    id = await client.start("call_api", {"method": method, "path": "/slow"})
    go.set()
    assert (await client.ended(id)).json() == {"done": True}


@pytest.mark.parametrize("next_path", ["/me", "/other"])
async def test_the_next_request_on_a_connection_is_not_taken_for_the_last_callers(mount, next_path):
    app, seen = Flask(__name__), []

    @app.get("/me")
    @app.get("/other")
    def me():
        actor = current_actor(request)
        seen.append(actor and actor.subject)
        return {}

    wire = await mount(app, "GET /me: {abilities: [notes]}", settings="governs: mcp-only", tcp=True)
    await wire.post("tools/list")
    reader, writer = await asyncio.open_connection("127.0.0.1", wire.http.base_url.port)
    # The server starts the second request from within the first one's last `send`, and so in a copy of its context.
    writer.write(
        b"GET /me HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer alice\r\n\r\n"
        b"GET %b HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n" % next_path.encode()
    )
    replies = await reader.read()
    writer.close()
    assert replies.count(b"HTTP/1.1 200") == 2
    assert seen == ["alice", None]
