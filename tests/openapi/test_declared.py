import json

import pytest
from pydantic import BaseModel

from broker.core.outcome import BadArguments
from broker.core.request import ApiRequest
from broker.openapi import Unsupported, declared, from_schema
from tests.openapi.support import assert_clients_load, fields

NUMBER = {"type": "integer"}


class Tree(BaseModel):
    name: str
    parent: "Tree | None" = None


@pytest.mark.parametrize(
    ("method", "declaration", "sent"),
    [
        ("GET", NUMBER, {"query": "n=1"}),
        ("DELETE", NUMBER, {"query": "n=1"}),
        ("POST", NUMBER, {"body": b'{"n":1}'}),
        ("POST", NUMBER | {"in": "query"}, {"query": "n=1"}),
        ("GET", NUMBER | {"in": "header"}, {"headers": (("n", "1"),)}),
        ("POST", NUMBER | {"in": "form"}, {"body": b"n=1", "content_type": "application/x-www-form-urlencoded"}),
    ],
)
def test_a_declared_argument_goes_where_it_says_or_where_the_method_suggests(method, declaration, sent):
    tool = declared(method, "/{db}", {"n": declaration | {"required": True}})
    assert tool.input_schema["required"] == ["db", "n"]
    assert tool.input_schema["properties"] == {"db": {"type": "string"}, "n": NUMBER}
    assert tool.build({"db": "a", "n": 1}) == ApiRequest(method, "/a", **sent)


def test_a_declared_file_is_uploaded():
    tool = declared("POST", "/", {"file": {"in": "multipart", "type": "string", "format": "binary"}})
    assert b'name="file"; filename="a"' in tool.build({"file": {"filename": "a", "text": ""}}).body


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"n": {"in": "qeury"}}, "did you mean `query`"),
        ({"dbs": {"in": "path"}}, "did you mean `db`"),
        ({"n": {"type": "int"}}, "`n`: The schema is not usable"),
        ({"n": {"type": "string", "requird": True}}, "did you mean `required`"),
        ({"a": {"in": "body"}, "b": {"in": "form"}}, "one body"),
        ({"Authorization": {"in": "header"}}, "cannot be an argument"),
    ],
)
def test_a_faulty_declaration_gives_its_reason(arguments, reason):
    with pytest.raises(Unsupported, match=reason):
        declared("POST", "/{db}", arguments)


def test_a_recursive_schemas_arguments_are_the_body():
    tool = from_schema("POST", "/tools/a", Tree.model_json_schema())
    assert_clients_load(tool.input_schema)
    arguments = {"name": "a", "parent": {"name": "b", "parent": {"name": "c", "parent": None}}}
    assert json.loads(tool.build(arguments).body) == arguments
    with pytest.raises(BadArguments, match=r"`parent\.parent\.name` is required"):
        tool.build({"name": "a", "parent": {"name": "b", "parent": {}}})
    with pytest.raises(BadArguments, match="did you mean `parent`"):
        tool.build({"name": "a", "parnet": None})


@pytest.mark.parametrize("schema", [{}, {"type": "object"}, fields(a="string") | {"additionalProperties": True}])
def test_a_schema_that_takes_any_argument_passes_it_on(schema):
    tool = from_schema("POST", "/tools/a", schema)
    assert tool.input_schema["additionalProperties"] is True
    assert json.loads(tool.build({"a": "", "b": 1}).body) == {"a": "", "b": 1}
    assert tool.build({}).body == b"{}"


def test_a_fixed_argument_of_an_open_schema_stays_fixed():
    tool = from_schema("POST", "/", fields(a="string") | {"additionalProperties": True}).narrow(None, {"a": "1"})
    with pytest.raises(BadArguments):
        tool.build({"a": "2"})
