from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.core.outcome import BadArguments
from tests.openapi.support import parameter, signature

LIST = ["a", "b"]
OBJECT = {"x": 1, "y": True}


def wire(location, value, schema=None, **how):
    path = "/{p}" if location == "path" else "/"
    request = signature(parameter("p", location, schema or {}, **how), path=path).build({"p": value})
    return {"path": request.path[1:], "query": request.query}.get(location, "".join(v for _, v in request.headers))


@pytest.mark.parametrize(
    ("location", "style", "explode", "scalar", "listed", "mapped"),
    [
        ("path", "simple", False, "5", "a,b", "x,1,y,true"),
        ("path", "simple", True, "5", "a,b", "x=1,y=true"),
        ("path", "label", False, ".5", ".a,b", ".x,1,y,true"),
        ("path", "label", True, ".5", ".a.b", ".x=1.y=true"),
        ("path", "matrix", False, ";p=5", ";p=a,b", ";p=x,1,y,true"),
        ("path", "matrix", True, ";p=5", ";p=a;p=b", ";x=1;y=true"),
        ("query", "form", False, "p=5", "p=a,b", "p=x,1,y,true"),
        ("query", "form", True, "p=5", "p=a&p=b", "x=1&y=true"),
        ("query", "spaceDelimited", False, "p=5", "p=a%20b", "p=x%201%20y%20true"),
        ("query", "pipeDelimited", False, "p=5", "p=a%7Cb", "p=x%7C1%7Cy%7Ctrue"),
        ("query", "deepObject", True, "p=5", "p%5B0%5D=a&p%5B1%5D=b", "p%5Bx%5D=1&p%5By%5D=true"),
        ("header", "simple", False, "5", "a,b", "x,1,y,true"),
        ("header", "simple", True, "5", "a,b", "x=1,y=true"),
        ("cookie", "form", False, "p=5", "p=a,b", "p=x,1,y,true"),
        ("cookie", "form", True, "p=5", "p=a; p=b", "x=1; y=true"),
    ],
)
def test_each_style_is_written_as_openapi_defines_it(location, style, explode, scalar, listed, mapped):
    written = [wire(location, value, style=style, explode=explode) for value in (5, LIST, OBJECT)]
    assert written == [scalar, listed, mapped]


@pytest.mark.parametrize(
    ("value", "text"),
    [(False, "false"), (0, "0"), ("", ""), (2**70, str(2**70)), (0.1, "0.1"), (7.0, "7"), ("a&b=c+", "a%26b%3Dc%2B")],
)
def test_a_scalar_keeps_its_value(value, text):
    assert wire("query", value) == f"p={text}"


def test_a_parameter_with_json_content_is_sent_as_json():
    tool = signature({"name": "p", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}})
    assert unquote(tool.build({"p": {"a": [None]}}).query) == 'p={"a":[null]}'


@pytest.mark.parametrize(
    ("location", "value", "how", "reason"),
    [
        ("query", ["a,b"], {"explode": False}, "cannot hold `,`"),
        ("query", ["a b"], {"style": "spaceDelimited"}, "cannot hold ` `"),
        ("query", {"a]": 1}, {"style": "deepObject"}, "cannot hold `]`"),
        ("query", {"a": []}, {"style": "deepObject"}, "empty"),
        ("query", [], {}, "empty"),
        ("query", [None], {}, "null"),
        ("query", None, {"required": True}, "null"),
        ("query", None, {"schema": {"default": 5}}, "null"),
        ("query", [[1]], {}, "nested"),
        ("query", float("inf"), {}, "not JSON"),
        ("query", "\ud800", {}, "Unicode"),
        ("path", "\ud800", {}, "Unicode"),
        ("path", "..", {}, "dot segment"),
        ("path", ".", {"style": "label"}, "dot segment"),
        ("path", "1/secrets", {}, "one path segment"),
        ("path", "a;q=1", {"style": "matrix"}, "cannot hold `;`"),
        ("header", "a\r\nX-Other: 1", {}, "one line"),
        ("header", "a\n", {}, "one line"),
        ("header", " a", {}, "no space"),
        ("header", "é", {}, "ASCII"),
        ("cookie", "a; session=1", {}, "cookie"),
        ("cookie", {"a=1; session": 1}, {}, "cookie"),
    ],
)
def test_a_value_that_the_wire_would_change_is_refused(location, value, how, reason):
    with pytest.raises(BadArguments, match=reason):
        wire(location, value, **how)


@pytest.mark.parametrize("location", ["query", "header", "cookie"])
@pytest.mark.parametrize(("value", "schema"), [(None, {}), ([], {"default": []})])
def test_a_value_that_only_absence_can_say_is_left_out(location, value, schema):
    assert wire(location, value, schema) == ""


@pytest.mark.parametrize("key", ["state", "api_key"])
def test_an_exploded_object_cannot_pose_as_a_fixed_parameter_or_a_credential(key):
    tool = signature(parameter("filter", schema={"type": "object"}), parameter("state"))
    tool = tool.without(query=["api_key"]).narrow(None, {"state": "open"})
    with pytest.raises(BadArguments, match="another parameter"):
        tool.build({"filter": {key: "x"}})


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(), min_size=1, max_size=3))
def test_any_text_in_a_query_reads_back_the_same(texts):
    assert parse_qsl(wire("query", texts), keep_blank_values=True) == [("p", text) for text in texts]
