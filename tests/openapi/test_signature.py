import json

import pytest

from broker.core.outcome import BadArguments
from broker.core.request import ApiRequest
from broker.openapi import ABSENT, Unsupported, undocumented
from tests.openapi.support import assert_clients_load, fields, parameter, signature

ISSUE = signature(
    parameter("notify", schema={"type": "boolean"}),
    parameter("If-Match", "header"),
    body=fields(["title"], title="string", state={"enum": ["open", "closed"]}, labels="array", approval_id="string"),
    path="/orgs/{org}/issues",
)


def offered(tool):
    return list(tool.input_schema["properties"])


def test_a_narrowed_tool_offers_the_path_and_what_it_names_and_always_sends_what_is_fixed():
    tool = ISSUE.narrow(["title"], {"state": "closed", "notify": False})
    assert offered(tool) == ["org", "title"]
    assert tool.build({"org": "acme", "title": "a"}) == ApiRequest(
        "POST", "/orgs/acme/issues", "notify=false", body=b'{"title":"a","state":"closed"}'
    )
    for name in ("state", "labels"):
        with pytest.raises(BadArguments, match=f"Unknown argument `{name}`"):
            tool.build({"org": "acme", "title": "a", name: "open"})
    assert "state" in offered(ISSUE)


@pytest.mark.parametrize(
    ("only", "fixed", "reason"),
    [
        (["titel"], {}, "did you mean `title`"),
        (None, {"stat": "open"}, "did you mean `state`"),
        ([], {}, "`title` is required"),
        (["title"], {"title": "a"}, "both offered and fixed"),
        (None, {"state": "shut"}, "`state` must be one of"),
        (None, {"org": "a/b"}, "one path segment"),
        (None, {"If-Match": "a\nb"}, "one line"),
    ],
)
def test_a_tool_that_does_not_fit_its_operation_is_unsupported(only, fixed, reason):
    with pytest.raises(Unsupported, match=reason):
        ISSUE.narrow(only, fixed)


def test_declared_headers_are_added_or_merged_and_displace_no_argument():
    tool = ISSUE.with_headers({"if_match": "if-match", "org": "X-Org-Id"})
    assert "If-Match" not in offered(tool)
    request = tool.build({"org": "acme", "title": "a", "if_match": '"1"', "header_org": "7"})
    assert (request.path, request.headers) == ("/orgs/acme/issues", (("if-match", '"1"'), ("x-org-id", "7")))


def test_a_declared_header_cannot_reopen_a_fixed_one():
    assert "if_match" not in offered(ISSUE.narrow(None, {"If-Match": "*"}).with_headers({"if_match": "If-Match"}))


@pytest.mark.parametrize(
    "name",
    [
        "Authorization",
        "content-type",
        "Idempotency-Key",
        "Host",
        "Content-Length",
        "Cookie",
        "Forwarded",
        "X_Forwarded_For",
    ],
)
def test_headers_that_the_broker_owns_are_never_offered(name):
    assert offered(signature(parameter(name, "header", required=True))) == []
    with pytest.raises(Unsupported):
        ISSUE.with_headers({"it": name})


def test_a_reserved_name_is_mapped_back_on_the_wire():
    tool = ISSUE.reserving(["approval_id", "idempotency_key"])
    assert "approval_id" not in offered(tool)
    assert tool.build({"org": "a", "title": "", "body_approval_id": "1"}).body == b'{"title":"","approval_id":"1"}'


def test_credentials_are_withheld_from_named_and_generic_calls():
    tool = signature(parameter("X-Key", "header"), parameter("sid", "cookie"), parameter("key"), parameter("q"))
    tool = tool.without(["x-key"], ["sid"], ["key"])
    assert offered(tool) == list(tool.generic_schema["properties"]["query"]["properties"]) == ["q"]
    with pytest.raises(BadArguments, match="Unknown query parameter `key`"):
        tool.build_at("/things", {"key": "secret"}, ABSENT, {})


def test_clashing_and_illegal_names_are_mapped_both_ways():
    long = "n" * 70
    names = ["id", "$top", "page[size]", "page_size", "名", long]
    tool = signature(*map(parameter, names), body=fields(id="string"), path="/{id}")
    assert_clients_load(tool.input_schema)
    assert offered(tool) == [
        "id",
        "query_id",
        "top",
        "query_page_size",
        "page_size",
        "query_value",
        long[:64],
        "body_id",
    ]
    request = tool.build({name: str(place) for place, name in enumerate(offered(tool))})
    assert request.query == f"id=1&%24top=2&page%5Bsize%5D=3&page_size=4&%E5%90%8D=5&{long}=6"
    assert (request.path, request.body) == ("/0", b'{"id":"7"}')


def test_json_in_a_string_is_decoded_only_where_no_string_is_taken():
    body = ISSUE.build({"org": "a", "title": '["a"]', "labels": '["a"]'}).body
    assert json.loads(body) == {"title": '["a"]', "labels": ["a"]}


@pytest.mark.parametrize(("required", "sent"), [(True, b"{}"), (False, None)])
def test_a_body_with_no_fields_given_is_sent_only_if_required(required, sent):
    tool = signature(body=fields(size={"type": "integer", "default": 5}), required=required)
    assert tool.build({}).body == tool.build_at("/things", {}, ABSENT, {}).body == sent


def test_an_optional_body_needs_its_required_fields_once_it_is_begun():
    tool = signature(body=fields(["a"], a="string", b="string"), required=False)
    assert tool.build({}).body is None
    with pytest.raises(BadArguments, match="`a` is required"):
        tool.build({"b": ""})
    with pytest.raises(Unsupported, match="`a` is required"):
        tool.narrow(["b"], {})


@pytest.mark.parametrize(
    ("value", "sent"), [(ABSENT, None), (None, b"null"), (False, b"false"), (0, b"0"), ("", b'""')]
)
def test_an_absent_body_differs_from_every_empty_one(value, sent):
    anything = signature(body={}, required=False)
    assert anything.build({} if value is ABSENT else {"body": value}).body == sent
    assert anything.build_at("/", {}, value, {}).body == sent
    assert signature().build_at("/", {}, value, {}).body == sent
    assert undocumented("POST", "/", {}, value, {}).body == sent


@pytest.mark.parametrize(
    ("media", "value", "sent"),
    [
        ("application/merge-patch+json", [1], (b"[1]", "application/merge-patch+json")),
        ("text/csv", "é,b", ("é,b".encode(), "text/csv")),
        ("application/xml", "<a/>", (b"<a/>", "application/xml")),
        ("image/png", {"base64": "AP8="}, (b"\x00\xff", "image/png")),
        ("image/*", {"text": "a", "media_type": "image/gif"}, (b"a", "image/gif")),
        ("application/x-www-form-urlencoded", {"a": [1, 2]}, (b"a=1&a=2", "application/x-www-form-urlencoded")),
    ],
)
def test_a_body_goes_in_its_own_media_type(media, value, sent):
    tool = signature(body={}, media=media)
    for request in (tool.build({"body": value}), tool.build_at("/things", {}, value, {})):
        assert (request.body, request.content_type) == sent


def test_a_file_cannot_pass_as_another_media_type():
    with pytest.raises(BadArguments, match="must match image/png"):
        signature(body={}, media="image/png").build({"body": {"text": "{}", "media_type": "application/json"}})


def test_a_forms_objects_go_as_json_unless_a_style_is_stated():
    body, encoding = fields(a="object", b="object"), {"b": {"style": "deepObject"}}
    tool = signature(body=body, media="application/x-www-form-urlencoded", encoding=encoding)
    assert tool.build({"a": {"x": 1}, "b": {"x": [1]}}).body == b"a=%7B%22x%22%3A1%7D&b%5Bx%5D%5B0%5D=1"


def test_a_generic_call_writes_the_same_request_as_the_named_one():
    generic = ISSUE.build_at("/orgs/a/issues", {"notify": True}, '{"title": "t"}', {"If-Match": "1"})
    assert generic == ISSUE.build({"org": "a", "notify": True, "title": "t", "If-Match": "1"})


@pytest.mark.parametrize(
    ("query", "body", "headers", "reason"),
    [
        ({"notfy": True}, {"title": ""}, {}, "did you mean `notify`"),
        ({"notify": "yes"}, {"title": ""}, {}, "`query.notify`"),
        ({}, {"title": "", "lables": []}, {}, "did you mean `labels`"),
        ({}, ABSENT, {}, "`body.title` is required"),
        ({}, None, {}, 'null is not of type "object"'),
        ({}, {"title": "", "labels": [float("nan")]}, {}, "not JSON"),
        ({}, {"title": ""}, {"If-Match": "1\r\nA: b"}, "one line"),
    ],
)
def test_a_generic_call_is_held_to_the_same_schema(query, body, headers, reason):
    with pytest.raises(BadArguments, match=reason):
        ISSUE.build_at("/orgs/a/issues", query, body, headers)


def test_a_generic_call_may_add_fields_where_the_schema_takes_them():
    tool = signature(body=fields(a="string") | {"additionalProperties": {"type": "integer"}})
    assert tool.build_at("/things", {}, {"b": 1}, {}).body == b'{"b":1}'


def test_the_generic_schema_describes_the_path_and_uses_wire_names():
    schema = signature(
        parameter("n", "path", {"type": "integer"}, description="Its number."), parameter("a[b]"), path="/{n}"
    ).generic_schema
    assert schema["properties"] == {
        "path": {"type": "string", "description": "/{n}\n{n} (integer) Its number."},
        "query": {"type": "object", "properties": {"a[b]": {"type": "string"}}},
    }


def test_an_undocumented_route_takes_scalars_and_lists_in_its_query():
    assert undocumented("GET", "/a", {"a": [1, True], "b c": "&"}, ABSENT, {}).query == "a=1&a=true&b%20c=%26"
    for value in ({"b": 1}, [[1]], None, []):
        with pytest.raises(BadArguments):
            undocumented("GET", "/a", {"a": value}, ABSENT, {})
