"""A pattern takes only values of its parameters' types, and takes no long time over any path."""

import json
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from broker.product.patterns import Pattern
from tests.product.test_declared import Foreign
from tests.support import bearer

UUID = "0a1b2c3d-1111-4222-8333-abcdefabcdef"
INTEGER = {"type": "integer"}
RULES = "GET /v1/tickets/{id}/: {}\nGET /{path}: {}"
TYPES = [
    (INTEGER, ["7", "007", "9" * 30], ["7.5", "7x", "٧", "-7", "+7"]),
    (INTEGER | {"minimum": 0}, ["7"], ["-7", "-0"]),
    (INTEGER | {"minimum": -9}, ["7", "-7"], ["+7", "--7"]),
    (INTEGER | {"exclusiveMinimum": -1}, ["0"], ["-1"]),
    ({"enum": [-1, 2, "all"]}, ["-1", "2", "all"], ["+2", "-2", "2.0"]),
    ({"const": -1}, ["-1"], ["1"]),
    ({"type": "string", "format": "int64"}, ["7"], ["-7", "+7"]),
    ({"type": "number", "minimum": -1}, ["-0.5"], ["+0.5"]),
    ({"type": "number", "enum": [1, 2.5]}, ["1", "2.5"], ["+1", "25e-1"]),
    ({"anyOf": [INTEGER, {"type": "number"}]}, ["7", "7.5"], ["-7"]),
    ({"type": "number"}, ["7.0", "0.5"], ["nan", "inf", "7", "7.", ".5", "-0.5", "1e-07"]),
    ({"type": "boolean"}, ["true", "False"], ["all"]),
    ({"type": "string", "format": "uuid"}, [UUID], [UUID[:-1], UUID.upper(), UUID.replace("-", "")]),
    ({"type": "string", "format": "date"}, ["2027-01-02"], ["today"]),
    ({"type": "string", "format": "date-time"}, ["2027-01-02T10:00:00.5+01:00"], ["now"]),
    ({"enum": ["open", 3, None]}, ["open", "3"], ["Open", "null", "None", "4"]),
    ({"type": "string", "pattern": r"^T-\d+$"}, ["T-1"], ["T-"]),
    ({"type": "string", "pattern": "^(?!export)"}, ["import"], []),
    ({"type": "string", "maxLength": 2}, ["de"], []),
    ({"type": "integer", "nullable": True}, ["7"], ["null"]),
    ({"type": ["integer", "null"]}, ["7"], ["null"]),
    ({"anyOf": [INTEGER, {"const": "me"}, {"type": "null"}]}, ["7", "me"], ["you"]),
    ({"type": "array", "items": INTEGER}, ["7", "7,8"], ["7,x"]),
]


def typed(schema, name="id", **more):
    return {"name": name, "in": "path", "required": True, "schema": schema, **more}


@pytest.fixture
def reached(mount, policies):
    """Which of the values reach the product, by a tool and by REST alike. The mount's own rule is open too."""

    async def send(values, item=None, patterns=None, rules=RULES, path="/v1/tickets/{id}/"):
        shared = {"Id": {"allOf": [INTEGER]}, "Parameter": typed({"$ref": "#/x/Id"})}
        document = {"openapi": "3.0.3", "paths": {path: item} if item else {}, "x": shared}
        (policies() / "openapi.json").write_text(json.dumps(document))
        settings = "product: " + json.dumps({"openapi": "openapi.json", "patterns": patterns or {}})
        wire = await mount(foreign := Foreign(), rules, "", settings)
        for value in values:
            await wire.http.get(f"/v1/tickets/{value}/", headers=bearer("alice"))
        by_rest = [each.split("/")[3] for each in foreign]
        for value in set(values) - set(by_rest):
            assert (await wire.api("GET", f"/tickets/{value}/")).outcome["code"] == "unlisted_route"
        assert len(foreign) == len(by_rest)
        return by_rest

    return send


@pytest.mark.parametrize(("schema", "honest", "mistyped"), TYPES)
@pytest.mark.parametrize("written", ["documented", "declared"])
async def test_only_a_value_of_the_type_is_taken(reached, written, schema, honest, mistyped):
    values = [*honest, *mistyped, "export"]
    if written == "documented":
        assert await reached(values, {"get": {"parameters": [typed(schema)]}}) == honest
    else:
        assert await reached(values, patterns={"GET /v1/tickets/{id}/": {"arguments": {"id": schema}}}) == honest


@pytest.mark.parametrize(
    ("item", "taken"),
    [
        ({"parameters": [typed(INTEGER)], "get": {}}, ["7"]),
        ({"parameters": [typed({"type": "string"})], "get": {"parameters": [typed(INTEGER)]}}, ["7"]),
        ({"get": {"parameters": [{"$ref": "#/x/Parameter"}]}}, ["7"]),
        ({"get": {"parameters": [typed(INTEGER), {"$ref": "other.json"}]}}, ["7"]),
        ({"get": {"parameters": [typed(INTEGER, style="label")]}}, [".7"]),
        ({"get": {"parameters": [typed(INTEGER, style="matrix")]}}, [";id=7"]),
        ({"get": {"parameters": [typed({"$ref": "other.json"})]}}, []),
        ({"get": {"parameters": [typed(INTEGER) | {"in": "query"}]}}, ["7", ".7", ";id=7", "export"]),
    ],
)
async def test_the_type_is_found_wherever_the_document_keeps_it(reached, item, taken):
    assert await reached(["7", ".7", ";id=7", "export"], item) == taken


@pytest.mark.parametrize(("spec", "taken"), [({}, ["7"]), ({"arguments": {"key": {"type": "string"}}}, ["7", "me"])])
async def test_a_declared_pattern_keeps_the_documents_type_unless_it_gives_another(reached, spec, taken):
    item, route = {"get": {"parameters": [typed(INTEGER)]}}, "GET /v1/tickets/{key}/"
    assert await reached(["7", "me"], item, {route: spec}, f"{route}: {{}}") == taken


async def test_an_integer_too_long_to_convert_does_not_reach_the_product(mount):
    route = "GET /v1/tickets/{id}/"
    settings = "product: " + json.dumps({"patterns": {route: {"arguments": {"id": INTEGER}}}})
    wire = await mount(foreign := Foreign(), f"{route}: {{}}", "", settings)
    await wire.http.get(f"/v1/tickets/{'9' * 4301}/", headers=bearer("alice"))
    assert not foreign


async def test_types_say_where_a_shared_segment_divides(reached):
    item, path = {"get": {"parameters": [typed(INTEGER)]}}, "/v1/tickets/{id}-{slug}/"
    assert await reached(["7-a-long-title", "export-all"], item, None, f"GET {path}: {{}}", path) == ["7-a-long-title"]


@given(
    st.lists(st.sampled_from(["-", "1", "/", "--", "{}", "{:int}", "{:path}"]), min_size=1, max_size=6),
    st.lists(st.text("-1a/", max_size=3), min_size=6, max_size=6),
)
def test_a_long_path_is_divided_as_a_router_divides_it(parts, fillings):
    # The lead makes the path too costly for a regular expression, and can be divided in one way only.
    lead = "-" * 1500
    pattern = Pattern("/{a}-{b}/" + "".join(part.replace("{", f"{{p{n}") for n, part in enumerate(parts)))
    rest = "".join(filling if "{" in part else part for part, filling in zip(parts, fillings, strict=False))
    groups = {"{}": "([^/]+)", "{:int}": "([0-9]+)", "{:path}": "(.*)"}
    expected = re.fullmatch("".join(groups.get(part, part) for part in parts), rest)
    found = pattern.match(f"/{lead}/{rest}")
    assert (found and list(found.values())) == (expected and [lead[2:], "-", *expected.groups()])


@pytest.mark.parametrize("live", [False, True], ids=["declared", "starlette"])
async def test_placeholders_in_one_segment_do_not_hold_the_loop(mount, live):
    pattern = "/v1/pkg/{name}-{version}-{arch}.rpm"
    app = Starlette(routes=[Route(pattern, lambda request: JSONResponse(request.path_params))]) if live else Foreign()
    wire = await mount(app, f"GET {pattern}: {{}}", "", f"product: {{patterns: {{'GET {pattern}': {{}}}}}}")
    started = time.process_time()
    for tail in "", "/.rpm", "/x.rpm":
        assert (await wire.api("GET", f"/pkg/{'-' * 2000}{tail}")).outcome["code"] == "unlisted_route"
    assert time.process_time() - started < 2
    assert (await wire.api("GET", "/pkg/tool-broker-1.0-noarch.rpm")).outcome["code"] == "ok"
