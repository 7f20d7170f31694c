"""Input that once raised, or cost far more than its size. Without its bound, a case here does not end."""

import json
from types import SimpleNamespace

import pytest
from fastapi import FastAPI

from broker import PolicyError
from broker.cli.engineer.drafts.settings import settings_lines
from broker.config.files import YamlFile
from broker.config.product import ProductSettings
from broker.core.outcome import BadArguments
from broker.openapi import OpenApiDocument
from broker.product.product import Product
from tests.openapi.support import fields, parameter, ref, signature
from tests.product.test_declared import Foreign
from tests.tasks import TAKES_TASKS, TaskClient

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))


def filters():
    operands = {"type": "array", "items": {"anyOf": [ref("and"), ref("or")]}}
    return signature(body=ref("and"), schemas={op: fields(op={"const": op}, of=operands) for op in ("and", "or")})


@pytest.mark.parametrize(("depth", "told"), [(4, r"^`(of\[0\]\.){4}op` must be one of"), (30, "too deep to say")])
def test_a_fault_in_a_recursive_union_is_named_if_that_is_quick(depth, told):
    value = {"op": "xor"}
    for _ in range(depth):
        value = {"op": "or", "of": [value]}
    with pytest.raises(BadArguments, match=told):
        filters().build(value | {"op": "and"})


def test_a_misspelt_field_inside_a_definition_is_told_its_neighbours():
    schemas = {
        "a": fields(b=ref("b")),
        "b": fields(c=ref("c")),
        "c": fields(name="string") | {"additionalProperties": False},
    }
    with pytest.raises(BadArguments, match=r"`b\.c` field `nane`; did you mean `name`"):
        signature(body=ref("a"), schemas=schemas).build({"b": {"c": {"nane": ""}}})


def test_faults_are_not_sought_in_a_vast_value():
    with pytest.raises(BadArguments, match="too large or too deep"):
        filters().build({"of": [1] * 30_000})
    assert filters().build({"of": [{}] * 6000}).body.count(b"{}") == 6000


@pytest.mark.parametrize("name", ["X-User-Id", "remote_user", "X-Auth-Request-Email", "X-Original-URL"])
def test_a_model_cannot_speak_for_the_proxy(name):
    assert list(signature(parameter(name, "header"), parameter("X-User-Agent", "header")).arguments) == ["X-User-Agent"]


def test_large_integers_are_told_apart():
    ids = signature(body=fields(ids={"type": "array", "uniqueItems": True}))
    assert ids.build({"ids": [2**100 + n for n in range(50_000)]}).body.count(b",") == 49_999
    with pytest.raises(BadArguments, match="`ids`: an item is repeated"):
        ids.build({"ids": [{"a": 1, "b": 2}, {"b": 2, "a": 1}]})


@pytest.mark.parametrize(("keyword", "width", "length"), [("allOf", 2, 40), ("anyOf", 2, 40), ("allOf", 1, 2000)])
def test_a_schema_is_read_however_its_references_multiply(keyword, width, length):
    schemas = {f"s{n}": {keyword: [ref(f"s{n + 1}")] * width} for n in range(length)}
    assert signature(body=ref("s0"), schemas=schemas | {f"s{length}": fields(a="string")}).input_schema["properties"]


@pytest.mark.parametrize(
    "text", [ALIASES, "a: &a [*a]", "%YAML 1.3\n---\na: 1", "a: !!int ", "a: !!bool x", r'"\ud800": 1']
)
def test_yaml_that_cannot_be_read_is_refused(tmp_path, text):
    (file := tmp_path / "routes.yaml").write_text(text)
    with pytest.raises(PolicyError, match="cannot be read as YAML"):
        YamlFile.read(file)
    with pytest.raises(PolicyError, match="not JSON or YAML"):
        Product(Foreign()).describe(text.encode())


def test_yaml_takes_aliases_and_the_escapes_of_json(tmp_path):
    (file := tmp_path / "tools.yaml").write_text("a: &a " + json.dumps({"title": "\U0001f600"}) + "\nb: {<<: *a}")
    assert YamlFile.read(file).data["b"] == {"title": "\U0001f600"}


def test_the_malformed_trimmings_of_a_document_are_passed_over():
    operation = {"summary": "A", "tags": 1, "responses": 1, "servers": [1]}
    document = {"info": "a", "paths": {"/a": {"get": operation}}, "components": {"securitySchemes": {"a": "b"}}}
    assert OpenApiDocument(document).summary("GET", "/a").title == "A"
    product = SimpleNamespace(documents=SimpleNamespace(roots=lambda: [document]))
    assert next(settings_lines([], product, ProductSettings())) == "api_root: /"


async def test_a_long_path_is_refused_before_a_router_tries_it(mount):
    (app := FastAPI()).get("/v1/{name}.{format}.gz")(lambda name, format: name)
    wire = await mount(app, "GET /v1/{name}.{format}.gz: {}")
    assert "limit of 2,048 characters" in (await wire.api("GET", "/" + "a." * 500_000)).text
    assert (await wire.api("GET", "/a.b.gz")).json() == "a"


async def test_a_list_within_accept_is_named(mount, notes):
    with pytest.raises(PolicyError, match=r"routes.yaml:1: .*not a list"):
        await mount(notes.app, "POST /v1/notes: {accept: {body: [[text]]}}")


async def test_a_poll_with_malformed_capabilities_is_no_fault_of_the_brokers(wire):
    id = await TaskClient(wire).start("pay", {"to": "bob", "amount": 1})
    odd = TaskClient(wire, capabilities=TAKES_TASKS | {"elicitation": "url"})
    assert (await odd.get(id))["status"] == "working"
    refused = await TaskClient(wire, capabilities=["tasks"]).post("tasks/get", {"taskId": id})
    assert "Missing required client capability" in refused.json()["error"]["message"]


@pytest.mark.parametrize(("method", "path", "status"), [("GET", "approvals", 200), ("POST", "approvals/a/deny", 404)])
async def test_a_host_header_that_is_no_address_breaks_no_page(wire, method, path, status):
    headers = {"host": "[", "accept": "text/html", "authorization": "Bearer alice_in_person"}
    assert (await wire.http.request(method, f"/v1/broker/{path}", headers=headers)).status_code == status
