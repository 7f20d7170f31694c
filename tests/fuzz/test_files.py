"""A policy or an OpenAPI document, however malformed, is either used or refused with its cause."""

import base64
import json
from contextlib import suppress
from urllib.parse import parse_qs

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from ruamel.yaml import YAML

from broker import Broker, PolicyError
from broker.cli.engineer.drafts.routes import drafts_of, rule_lines, tool_lines
from broker.cli.engineer.drafts.settings import settings_lines
from broker.config.product import ProductSettings
from broker.core.outcome import BadArguments
from broker.extensions.notify.message import keys_in
from broker.extensions.notify.settings import NotifySettings
from broker.openapi import Unsupported
from broker.product.product import Product
from tests.fuzz.strategies import TEXTS, joined, spoilt, values
from tests.notes import ROUTES
from tests.product.test_declared import Foreign

pytestmark = pytest.mark.slow

POLICY = YAML(typ="safe").load("""
broker.yaml:
  api_root: /v1
  url: https://app.example.com
  cors_origins: [https://app.example.com]
  abilities: {notes: Notes}
  headers: {request: {tag: X-Tag}, response: [ETag]}
  identity:
    whoami: {route: GET /v1/health, subject: id, interactive: a, roles: b}
    credentials: {headers: [X-Key], cookies: [a], query: [b]}
    link: {header: X-Key, token_page: /tokens, rate: 1/m}
  governs: all
  admins: {subjects: [1]}
  product: {patterns: {"GET /v1/notes/{id}": {arguments: {id: {type: integer}}}}, openapi: null}
  limits: {rate: 10/s, deadline: 5s, capacity: 5}
routes.yaml:
  GET /v1/notes: {abilities: [notes], accept: {query: [run_key]}}
  GET /v1/notes/{id}: {}
  POST /v1/notes: {verify: {route: GET /v1/notes, params: {run_key: run_key}, shows: read}, accept: {body: {text: a}}}
  DELETE /v1/notes/{id}: {approval: {terms: "GET /v1/notes/{id}", select: id, expires: 1m}}
  POST /v1/payments:
    summary: "{body.amount} to {body.to}"
    hide: [fee]
    approval: {when: "body.amount > `1`", after: 2/h, by: {roles: [a], check: GET /v1/notes}, count: 2}
tools/tools.yaml:
  add: {route: POST /v1/notes, title: A, arguments: [], fixed: {text: a}, select: id, output: {type: object}}
  find: {route: GET /v1/notes, arguments: {run_key: {type: string, in: query, style: form, required: true}}}
""")
OPENAPI = YAML(typ="safe").load("""
openapi: 3.0.3
info: {title: Things}
servers: [{url: "https://example.com/{v}", variables: {v: {default: v1}}}]
paths:
  /me: {get: {responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/A"}}}}}}}
  /things/{id}:
    parameters: [{name: id, in: path, schema: {type: integer}}]
    servers: [{url: /v1}]
    post:
      operationId: add
      tags: [things]
      responses: {"201": {}}
      parameters:
        - {name: q, in: query, style: deepObject, explode: true, schema: {$ref: "#/components/schemas/A"}}
        - {name: h, in: header, content: {application/json: {schema: {type: array, items: {enum: [a]}}}}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/A"}}}}
    put:
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {file: {type: string, format: binary}, n: {type: number, multipleOf: 0.1}}}
            encoding: {file: {contentType: image/png}, n: {style: form}}
components:
  securitySchemes: {key: {type: apiKey, name: X-Key, in: header}}
  schemas:
    A:
      required: [a]
      allOf: [{properties: {a: {type: string, pattern: a, nullable: true, default: a, maxLength: 9}}}]
      properties: {b: {oneOf: [{$ref: "#/components/schemas/A"}, {const: 1}]}}
      additionalProperties: {minimum: 1}
""")
SWAGGER = YAML(typ="safe").load("""
swagger: "2.0"
info: {title: Things}
basePath: /v1
consumes: [application/json]
produces: [application/json]
securityDefinitions:
  key: {type: apiKey, name: sudo, in: query}
  oauth: {type: oauth2, flow: accessCode, scopes: {read: Read}}
security: [{oauth: [read]}]
parameters: {id: {name: id, in: path, type: integer, required: true}}
responses: {A: {schema: {$ref: "#/definitions/A"}, headers: {ETag: {type: string}}}}
paths:
  /me: {get: {responses: {"200": {$ref: "#/responses/A"}}}}
  /things/{id}:
    parameters: [{$ref: "#/parameters/id"}]
    post:
      parameters:
        - {name: h, in: header, type: array, items: {type: string}, collectionFormat: csv}
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/A"}}
    put:
      consumes: [multipart/form-data]
      parameters:
        - {name: file, in: formData, type: file, description: A file}
        - {name: n, in: formData, type: number, required: true}
definitions:
  A: {required: [a], discriminator: a, properties: {a: {type: string, x-nullable: true}, b: {$ref: "parts.json#/B"}}}
""")
PARTS = {"B": {"properties": {"a": {"$ref": "#/C"}, "b": {"$ref": "main.json#/definitions/A"}}}, "C": {"type": "null"}}
ARGUMENTS = {
    "POST": {"id": 1, "q": {"a": "a"}, "h": ["a"], "a": "a", "b": {"a": None}, "additional_fields": {"c": 2}},
    "PUT": {"id": 1, "file": {"filename": "a", "base64": "YQ==", "media_type": "a/b"}, "n": 1},
    "GET": {},
}
YAML_PIECES = ["a", ": ", "\n", "  ", "- ", "? ", "[", "]", "{", "}", ",", "&x ", "*x ", "<<", "'", '"', "\\U", "|"]
YAML_PIECES += ["!!int ", "!!bool ", "!!float ", "!!set ", "!!omap ", "!!binary ", "!x ", "%YAML 1.3\n", "---\n", "0x_"]


async def try_policy(folder, notes, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    with suppress(PolicyError):
        broker = Broker(notes.app, policies=folder)
        await broker.prepare()
        assert all(tool.definition["name"] for tool in broker.services.tools.catalogue.tools.values())


@given(spoilt(POLICY))
async def test_policies(policies, notes, policy):
    await try_policy(policies(), notes, {name: json.dumps(policy.get(name)) for name in POLICY})


@given(joined(YAML_PIECES, 12))
async def test_yaml(policies, notes, text):
    await try_policy(policies(ROUTES), notes, {"routes.yaml": text})
    with suppress(PolicyError):
        Product(Foreign()).describe(text.encode())


def try_document(document, arguments, folder):
    product = Product(Foreign(), folder=folder)
    try:
        product.describe(json.dumps(document).encode(), "main.json")
    except PolicyError:
        return
    drafts = drafts_of(product)
    lines = [*rule_lines(drafts), *tool_lines(drafts, set()), *settings_lines(drafts, product, ProductSettings())]
    assert YAML(typ="safe").load("\n".join(lines))["api_root"]
    for each in drafts:
        with suppress(Unsupported, BadArguments):
            if signature := product.signature(each.route.name):
                assert signature.input_schema["type"] == signature.generic_schema["type"] == "object"
                signature.build(arguments.get(each.route.method, {}))


@given(spoilt(OPENAPI))
def test_openapi_documents(tmp_path, document):
    try_document(document, ARGUMENTS, tmp_path)


@given(spoilt(ARGUMENTS["POST"], values), spoilt(ARGUMENTS["PUT"], values))
def test_arguments_in_each_style(tmp_path, post, put):
    try_document(OPENAPI, {"POST": post, "PUT": put}, tmp_path)


@given(spoilt({"main.json": SWAGGER, "parts.json": PARTS}, values | st.sampled_from(["parts.json", "..", "#/paths"])))
def test_swagger_documents_in_several_files(tmp_path, files):
    for name in "main.json", "parts.json":
        (tmp_path / name).write_text(json.dumps(files.get(name)))
    try_document(files.get("main.json"), ARGUMENTS, tmp_path)


SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|"}


@given(st.sampled_from([*SEPARATORS, "multi"]), st.lists(joined([*"a,| \t&=+%é"], 3).filter(bool), min_size=1))
def test_a_swagger_list_arrives_as_it_was_given_or_is_refused(written, items):
    parameter = {"name": "a", "in": "query", "type": "array", "items": {"type": "string"}, "collectionFormat": written}
    product = Product(Foreign())
    product.describe(json.dumps({"swagger": "2.0", "paths": {"/a": {"get": {"parameters": [parameter]}}}}).encode())
    try:
        query = product.signature("GET /a").build({"a": items}).query
    except BadArguments:
        assert any(SEPARATORS[written] in item for item in items)
        return
    sent = parse_qs(query)["a"]
    assert items == (sent if written == "multi" else sent[0].split(SEPARATORS[written]))


URL_PIECES = ["localhost", "127.0.0.1", "[::1]", ":", "8080", "@", "/", "?", "\t", "\\", "xn--", *TEXTS]


@given(st.sampled_from(["http://", "https://", " https://", "http:", ""]), joined(URL_PIECES, 4), joined(URL_PIECES, 2))
def test_a_webhooks_address_can_be_posted_to_or_is_refused_without_being_quoted(scheme, start, end):
    try:
        settings = NotifySettings(url=f"{scheme}{start}s3cret{end}")
    except ValidationError as invalid:
        assert "s3cret" not in invalid.errors()[0]["msg"]
        return
    url = httpx2.Request("POST", settings.url).url
    assert url.scheme in ("http", "https") and url.host and not url.userinfo


@given(st.lists(st.binary(min_size=20, max_size=70), max_size=2), st.sampled_from(["", *TEXTS]))
def test_signing_secrets_are_read_whole_or_refused(keys, stray):
    text = " ".join(f"whsec_{base64.b64encode(key).decode()}" for key in keys)
    if keys and all(24 <= len(key) <= 64 for key in keys):
        assert keys_in(text) == keys
        with suppress(ValueError):
            assert keys_in(f"{text} {stray}") == keys
    else:
        with pytest.raises(ValueError, match="not a signing secret"):
            keys_in(text)
