"""The pattern that the gate authorizes belongs to the handler that runs."""

import asyncio
import itertools

import pytest
from fastapi import APIRouter, FastAPI, Request
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Host, Match, Mount, Route, Router

from broker import PolicyError
from broker.core.model import route_name
from broker.product.product import Product
from tests.support import bearer

words = st.sampled_from(["a", "b", "1", "a.json", "*"])
pieces = st.lists(words | st.sampled_from(["{}", "{:int}", "{}.json", "{:path}"]), min_size=1, max_size=3)
leaves = st.tuples(st.just("route"), pieces, st.sampled_from(["GET", "POST", "HEAD"]))
trees = st.recursive(
    leaves | st.tuples(st.just("opaque"), st.lists(words, min_size=1, max_size=1), st.none()),
    lambda inner: st.tuples(
        st.sampled_from(["include", "mount"]),
        st.lists(words | st.just("{}"), max_size=1),
        st.lists(inner, min_size=1, max_size=4),
    ),
    max_leaves=8,
)
PATHS = ["/" + "/".join(p) for n in (1, 2, 3) for p in itertools.product(["a", "b", "1", "a.json", ""], repeat=n)]


def fill(router, nodes, prefix, ran, names, fastapi):
    for kind, parts, detail in nodes:
        path = "".join("/" + part.replace("{", f"{{p{next(names)}") for part in parts)
        if kind == "route":

            def handler_of(pattern):
                async def handler(request: Request):
                    ran.append(pattern)
                    return Response()

                return handler

            add = router.add_api_route if fastapi else router.add_route
            add(path, handler_of(route_name(f"{detail} {prefix}{path}")), methods=[detail])
        elif kind == "opaque":

            async def opaque(scope, receive, send, pattern=f"{prefix}{path}/{{path}}"):
                ran.append(f"{scope['method'].replace('HEAD', 'GET')} {pattern}")

            router.mount(path, opaque)
        elif kind == "include" and fastapi and (path or all(node[1] for node in detail)):
            fill(inner := APIRouter(), detail, prefix + path, ran, names, fastapi)
            router.include_router(inner, prefix=path)
        else:
            app = FastAPI(openapi_url=None) if fastapi else Starlette()
            fill(app.router, detail, prefix + path, ran, names, fastapi)
            router.mount(path, app)


async def compare(app, product, ran, root):
    async def ignore(*_):
        return {"type": "http.request"}

    for method, path in itertools.product(["GET", "POST", "HEAD"], PATHS):
        scope = {"type": "http", "method": method, "path": root + path, "root_path": root}
        scope |= {"headers": [(b"host", b"localhost")], "query_string": b""}
        found = product.table.find(dict(scope))
        ran.clear()
        await app(scope, ignore, ignore)
        if ran and ran[0] not in product.table.ambiguous():
            assert found and found.route == ran[0], (method, path)
        elif found:
            # Older FastAPI answers 405 to HEAD on a GET route.
            assert method == "HEAD" and not ran, (method, path)


@pytest.mark.parametrize("fastapi", [False, True], ids=["starlette", "fastapi"])
@settings(max_examples=30)
@given(st.lists(trees, min_size=1, max_size=5), st.lists(trees, max_size=2), st.sampled_from(["", "/a"]))
def test_the_matched_pattern_is_the_handler_that_runs(fastapi, early, late, root):
    app, ran, names = FastAPI(openapi_url=None) if fastapi else Starlette(), [], itertools.count()
    fill(app.router, early, "", ran, names, fastapi)
    product = Product(app)
    product.table.routes()
    fill(app.router, late, "", ran, names, fastapi)
    app.router.routes.reverse()
    asyncio.run(compare(app, product, ran, root))


def recording(ran, name):
    async def handler(request):
        ran.append(name)
        return Response(name)

    return handler


class Rewriting:
    def __init__(self, app, changes):
        self.app, self.changes = app, changes

    async def __call__(self, scope, receive, send):
        await self.app({**scope, **self.changes} if scope["type"] == "http" else scope, receive, send)


async def test_router_middleware_that_cannot_be_checked_inside_stops_the_start(mount):
    router = Router(middleware=[Middleware(lambda app: lambda *call: app(*call))])
    with pytest.raises(PolicyError, match="cannot check requests inside"):
        await mount(router)


@pytest.mark.parametrize("place", ["app", "router", "mount"])
@pytest.mark.parametrize("change", [{"path": "/v1/secret"}, {"method": "DELETE"}, {"headers": [(b"host", b"admin")]}])
async def test_a_request_that_middleware_changes_is_refused(mount, place, change):
    ran = []
    middleware = {place: [Middleware(Rewriting, change)]}
    routes = [Host("admin", Router([Route("/{any}", recording(ran, "admin"))])), Route("/open", recording(ran, "open"))]
    routes += [Route("/secret", recording(ran, "secret")), Route("/open", recording(ran, "delete"), methods=["DELETE"])]
    inner = Router(routes, middleware=middleware.get("router"))
    app = Starlette(routes=[Mount("/v1", inner, middleware=middleware.get("mount"))], middleware=middleware.get("app"))
    wire = await mount(app, "GET /v1/open: {}")
    assert (await wire.api("GET", "/open")).verdict == ("refused", "not_started", "unlisted_route")
    assert (await wire.http.get("/v1/open", headers=bearer("alice"))).status_code == 403
    assert ran == []
    await wire.http.get("/v1/open", headers=bearer("alice_in_person"))
    assert len(ran) == 1 and ran != ["open"]


async def test_middleware_that_answers_by_itself_is_not_reached_on_an_unlisted_path(mount):
    ran = []
    app = FastAPI()

    @app.middleware("http")
    async def admin(request, call_next):
        return await recording(ran, "admin")(request)

    wire = await mount(app)
    assert (await wire.http.get("/v1/admin", headers=bearer("alice"))).json()["code"] == "unlisted_route"
    assert ran == []


async def test_a_route_added_in_front_of_a_listed_one_does_not_inherit_its_rule(mount):
    ran = []
    app = Starlette(routes=[Route("/v1/{name}", recording(ran, "listed"))])
    wire = await mount(app, "GET /v1/{name}: {}", "read: {route: 'GET /v1/{name}'}")
    assert (await wire.call("read", {"name": "keys"})).text == "listed"
    app.router.routes.insert(0, Route("/v1/keys", recording(ran, "keys")))
    assert (await wire.api("GET", "/keys")).outcome["code"] == "unlisted_route"
    assert (await wire.call("read", {"name": "keys"})).outcome["code"] == "invalid_arguments"
    assert ran == ["listed"]


async def test_a_route_that_matches_in_its_own_way_is_asked(mount):
    class Caseless(Route):
        def matches(self, scope):
            return (Match.FULL, {}) if scope["path"].lower() == self.path else (Match.NONE, {})

    ran = []
    app = Starlette(routes=[Caseless("/v1/keys", recording(ran, "keys")), Route("/v1/{name}", recording(ran, "any"))])
    wire = await mount(app, "GET /v1/{name}: {}")
    assert (await wire.api("GET", "/KEYS")).outcome["code"] == "unlisted_route"
    assert ran == []


async def test_a_rule_that_matches_two_routes_stops_the_start(mount):
    app = Starlette(routes=[Route("/v1/{n:int}", recording([], "int")), Route("/v1/{n}", recording([], "text"))])
    with pytest.raises(PolicyError, match=r"routes.yaml:1: two routes are GET /v1/\{n\}"):
        await mount(app, "GET /v1/{n}: {}")


@pytest.mark.filterwarnings("ignore:The `root_path`")
async def test_the_apps_own_root_path_is_used(mount):
    app, ran = FastAPI(root_path="/api"), []
    app.add_route("/v1/secret", recording(ran, "secret"))
    app.add_route("/{anything:path}", recording(ran, "any"))
    wire = await mount(app, "GET /{anything}: {}")
    assert (await wire.http.get("/api/v1/secret", headers=bearer("alice"))).json()["code"] == "unlisted_route"
    assert ran == []


async def test_a_header_that_middleware_adds_cannot_turn_a_request_to_another_route(mount):
    class Versioned(Route):
        def matches(self, scope):
            return super().matches(scope) if (b"version", b"2") in scope["headers"] else (Match.NONE, {})

    ran, change = [], {"headers": [(b"host", b"localhost"), (b"version", b"2")]}
    routes = [Versioned("/v1/{any}", recording(ran, "unlisted")), Route("/v1/open", recording(ran, "open"))]
    wire = await mount(Starlette(routes=routes, middleware=[Middleware(Rewriting, change)]), "GET /v1/open: {}")
    await wire.api("GET", "/open")
    await wire.http.get("/v1/open", headers=bearer("alice_in_person"))
    assert ran == ["open", "unlisted"]


async def test_a_governed_handler_can_name_every_route_and_answer_head(mount):
    app, inner = FastAPI(), APIRouter(prefix="/v1")

    @inner.get("/here")
    def here(request: Request):
        return request.url_for("elsewhere").path

    app.include_router(inner)
    app.add_route("/elsewhere", recording([], ""), name="elsewhere")
    wire = await mount(app, "GET /v1/here: {}")
    assert (await wire.api("GET", "/here")).json() == "/elsewhere"
    governed, direct = [await wire.http.head("/v1/here", headers=bearer(each)) for each in ("alice", "alice_in_person")]
    assert governed.status_code == direct.status_code
