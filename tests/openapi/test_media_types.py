"""Files, multipart, operations with several media types, and the headers that an operation always needs."""

import email
import json

import pytest

from broker.core.outcome import BadArguments
from broker.openapi import ABSENT, OpenApiDocument
from tests.openapi.support import assert_clients_load, fields, parameter, signature

JSON, MULTIPART = "application/json", "multipart/form-data"
JSON_PATCH, MERGE_PATCH = "application/json-patch+json", "application/merge-patch+json"
BINARY = {"type": "string", "format": "binary"}
PHOTO = {"filename": "a.jpg", "base64": "AP8="}
STEPS = [{"op": "replace", "path": "/title", "value": "b"}]


def operation(method="POST", content=None, **more):
    if content:
        more["requestBody"] = {"required": True, "content": {name: {"schema": each} for name, each in content.items()}}
    tool = OpenApiDocument({"paths": {"/things": {method.lower(): more}}}).signature(method, "/things")
    assert_clients_load(tool.input_schema)
    assert_clients_load(tool.generic_schema)
    return tool


def parts(request):
    """Each part's name, file name, stated media type and content, as the standard library reads them."""
    message = email.message_from_bytes(f"Content-Type: {request.content_type}\r\n\r\n".encode() + request.body)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ]


@pytest.mark.parametrize(
    ("schema", "encoding", "media_type"),
    [
        (BINARY, {}, "application/octet-stream"),
        ({"type": "file"}, {}, "application/octet-stream"),
        ({}, {}, "application/octet-stream"),
        ({"type": "string", "contentEncoding": "binary"}, {}, "application/octet-stream"),
        ({"contentMediaType": "image/jpeg"}, {}, "image/jpeg"),
        ({"type": ["string", "null"], "contentMediaType": "image/jpeg"}, {}, "image/jpeg"),
        ({"anyOf": [{"type": "string"}, BINARY]}, {}, "application/octet-stream"),
        ({"type": "string"}, {"contentType": "image/png"}, "image/png"),
        (BINARY, {"contentType": "image/png, image/jpeg"}, "image/jpeg"),
        ({}, {"contentType": "image/*"}, "image/jpeg"),
    ],
)
def test_a_file_is_a_file_in_every_spelling(schema, encoding, media_type):
    body = fields(one=schema, many={"type": "array", "items": schema})
    tool = signature(body=body, media=MULTIPART, encoding={"one": encoding})
    assert_clients_load(tool.input_schema)
    sent = parts(tool.build({"one": PHOTO}))
    assert sent == [("one", "a.jpg", media_type, b"\x00\xff")]
    if not encoding:
        assert [part[:2] for part in parts(tool.build({"many": [PHOTO, PHOTO]}))] == [("many", "a.jpg")] * 2


@pytest.mark.parametrize("schema", [{}, {"type": "object", "additionalProperties": BINARY}])
def test_files_go_in_fields_that_the_document_does_not_name(schema):
    request = signature(body=schema, media=MULTIPART).build({"body": {"photo": PHOTO}})
    assert parts(request) == [("photo", "a.jpg", "application/octet-stream", b"\x00\xff")]


@pytest.mark.parametrize(
    ("schema", "encoding", "value", "sent"),
    [
        ({"type": "integer"}, {}, 7, [(None, b"7")]),
        ({}, {}, "text", [(None, b"text")]),
        ({"anyOf": [BINARY, {"type": "string"}]}, {}, "text", [(None, b"text")]),
        ({"type": "array", "items": {"type": "string"}}, {}, ["a", "b"], [(None, b"a"), (None, b"b")]),
        (fields(a="integer"), {}, {"a": 1}, [(JSON, b'{"a":1}')]),
        ({"type": "array", "items": fields(a="integer")}, {}, [{"a": 1}, {}], [(JSON, b'{"a":1}'), (JSON, b"{}")]),
        (fields(a="integer"), {"contentType": "application/geo+json"}, {}, [("application/geo+json", b"{}")]),
        ({"type": "string"}, {"contentType": "application/xml"}, "<a/>", [("application/xml", b"<a/>")]),
        ({"type": "string", "contentEncoding": "base64"}, {}, "AP8=", [("application/octet-stream", b"AP8=")]),
        ({"type": "array"}, {"explode": False, "contentType": JSON}, [1, 2], [(None, b"1,2")]),
    ],
)
def test_multipart_follows_the_encoding_rules_of_openapi(schema, encoding, value, sent):
    tool = signature(body=fields(it=schema), media=MULTIPART, encoding={"it": encoding})
    assert parts(tool.build({"it": value})) == [("it", None, *each) for each in sent]


@pytest.mark.parametrize("in_json", [fields(["title"], title="string"), fields(title="string", photo=BINARY)])
def test_a_route_that_takes_json_or_multipart_gets_multipart_only_with_a_file(in_json):
    tool = operation(content={JSON: in_json, MULTIPART: fields(title="string", photo=BINARY)})
    assert "filename" in json.dumps(tool.generic_schema)
    for build in (tool.build, lambda body: tool.build_at("/things", {}, body, {})):
        plain = build({"title": "a"})
        assert (plain.content_type, plain.body) == (JSON, b'{"title":"a"}')
        assert [part[:2] for part in parts(build({"title": "a", "photo": PHOTO}))] == [
            ("title", None),
            ("photo", "a.jpg"),
        ]
        with pytest.raises(BadArguments, match="photo"):
            build({"title": "a", "photo": {"filename": "a", "text": 5}})


def test_an_untyped_field_of_a_json_body_is_never_taken_for_a_file():
    tool = operation(content=dict.fromkeys((JSON, MULTIPART), fields(settings={})))
    assert tool.build({"settings": PHOTO}).content_type == JSON


def test_a_file_body_may_have_any_of_its_media_types():
    tool = operation(content={"image/png": BINARY, "image/jpeg": BINARY})
    assert tool.build({"body": {"base64": "AP8=", "media_type": "image/jpeg"}}).content_type == "image/jpeg"
    with pytest.raises(BadArguments, match="must match image/png or image/jpeg"):
        tool.build({"body": {"text": "{}", "media_type": JSON}})


@pytest.mark.parametrize("steps", [{"type": "array", "items": {"type": "object"}}, fields(title="string")])
def test_the_body_chooses_the_kind_of_patch(steps):
    thing = fields(["title"], title="string", state="string")
    tool = operation("PATCH", {JSON_PATCH: steps, "application/strategic-merge-patch+json": thing, MERGE_PATCH: thing})
    for request in (tool.build({"title": "b"}), tool.build_at("/things", {}, {"title": "b"}, {})):
        assert (request.content_type, request.body) == (MERGE_PATCH, b'{"title":"b"}')
    for request in (tool.build({"json_patch": STEPS}), tool.build_at("/things", {}, STEPS, {})):
        assert (request.content_type, json.loads(request.body)) == (JSON_PATCH, STEPS)
    reading = [{"op": "copy", "from": "/secret", "path": "/title"}]
    for build in (lambda: tool.build({"json_patch": reading}), lambda: tool.build_at("/things", {}, reading, {})):
        with pytest.raises(BadArguments, match="op` must be one of"):
            build()
    with pytest.raises(BadArguments, match="not both"):
        tool.build({"title": "b", "json_patch": STEPS})
    for narrowed in (tool.narrow(None, {"state": "open"}), tool.narrow(["title"], {})):
        with pytest.raises(BadArguments, match="Unknown argument `json_patch`"):
            narrowed.build({"json_patch": STEPS})


def test_a_patch_with_no_named_fields_is_chosen_by_its_body_too():
    tool = operation("PATCH", {JSON_PATCH: {"type": "object"}, MERGE_PATCH: {"type": "object"}})
    assert [tool.build({"body": body}).content_type for body in (STEPS, {"a": 1})] == [JSON_PATCH, MERGE_PATCH]


@pytest.mark.parametrize("method", ["POST", "PATCH"])
def test_plain_json_is_preferred_where_a_patch_type_is_listed_for_the_same_object(method):
    tool = operation(method, dict.fromkeys((JSON_PATCH, "text/json", JSON), fields(title="string")))
    assert list(tool.arguments) == ["title"]
    assert tool.build({"title": "a"}).content_type == JSON


@pytest.mark.parametrize(
    ("answers", "accept"),
    [
        ({"200": ["text/html", JSON]}, JSON),
        ({"200": ["application/vnd.api+json"], "404": [JSON]}, "application/vnd.api+json"),
        ({"200": ["application/json; version=2"]}, "application/json; version=2"),
        ({"200": ["text/csv"], "202": ["application/pdf"]}, "text/csv, application/pdf, */*;q=0.1"),
        ({"default": ["application/xml"]}, "application/xml, */*;q=0.1"),
        ({"200": ["*/*"]}, None),
        ({"200": ["a/b\r\nX: 1"]}, None),
        ({"204": [], "400": [JSON]}, None),
    ],
)
def test_a_request_accepts_what_its_operation_answers(answers, accept):
    responses = {status: {"content": {name: {} for name in names}} for status, names in answers.items()}
    tool = operation("GET", parameters=[parameter("Accept", "header", required=True)], responses=responses)
    assert not tool.arguments
    for request in (tool.build({}), tool.build_at("/things", {}, ABSENT, {})):
        assert dict(request.headers).get("accept") == accept
    assert tool.build_at("/things", {}, ABSENT, {"Accept": "a/b"}).headers == (("accept", "a/b"),)


@pytest.mark.parametrize(
    ("name", "schema", "required", "is_argument", "sent"),
    [
        ("x-prefect-api-version", {"type": "string"}, False, False, None),
        ("X-GitHub-Api-Version", {"default": "2022-11-28"}, True, False, "2022-11-28"),
        ("Notion-Version", {"enum": ["2022-06-28"]}, True, False, "2022-06-28"),
        ("Api-Version", {"enum": ["1", "2"]}, True, True, None),
        ("X-Contentful-Version", {"type": "integer", "default": 1}, False, True, None),
    ],
)
def test_a_header_that_only_versions_the_api_is_no_argument(name, schema, required, is_argument, sent):
    tool = operation(parameters=[parameter(name, "header", schema, required=required)])
    assert (name in tool.arguments) == is_argument
    if not is_argument:
        for request in (tool.build({}), tool.build_at("/things", {}, ABSENT, {})):
            assert dict(request.headers).get(name.lower()) == sent


def test_a_tool_can_still_fix_or_offer_the_version():
    tool = operation(parameters=[parameter("Api-Version", "header", {"default": "1"}, required=True)])
    assert tool.narrow(None, {"Api-Version": "2"}).build({}).headers == (("api-version", "2"),)
    assert tool.narrow(["Api-Version"], {}).build({"Api-Version": "3"}).headers == (("api-version", "3"),)
