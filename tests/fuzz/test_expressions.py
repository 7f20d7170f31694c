"""An expression gives a value or a clear error, and a `when` lets a call run only if every reading of it would."""

import json
from contextlib import suppress
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from broker.core.condition import is_surely_false, request_facts
from broker.core.expression import Expression, MeteredExpression
from broker.core.template import TextTemplate
from tests.fuzz.strategies import joined, raw, texts, values

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:deprecated string literal")]

FUNCTIONS = "abs avg ceil contains ends_with floor join keys length map max max_by merge min not_null reverse sort"
FUNCTIONS += " sort_by starts_with sum to_array to_number to_string type values nothing"
LEAVES = ["a", "b", "@", "*", "[0]", "[]", "[::0]", "'a'", "`1`", "`1e999`", "`null`", "`[]`", "`{}`", "`true`", "&a"]
SHAPES = ["%s.%s", "%s|%s", "%s||%s", "%s&&!%s", "%s<%s", "%s==%s", "%s[?%s]", "%s[*].%s", "[%s,%s]", "{a:%s,b:%s}"]


def compound(inner):
    calls = st.tuples(st.sampled_from(FUNCTIONS.split()), st.lists(inner, min_size=1, max_size=2).map(",".join))
    pairs = st.tuples(st.sampled_from(SHAPES), st.tuples(inner, inner))
    return calls.map(lambda call: "{}({})".format(*call)) | pairs.map(lambda pair: pair[0] % pair[1])


expressions = (
    st.recursive(st.sampled_from(LEAVES), compound, max_leaves=4) | joined([*LEAVES, *"([{`'\"\\.,"], 5) | texts
)
objects = st.fixed_dictionaries({"a": values, "b": values})


@given(expressions, objects)
@example("[&a]", {})
@example("not_null(&a)", {})
def test_an_expression_raises_only_value_error(text, value):
    for kind in Expression, MeteredExpression:
        with suppress(ValueError):
            expression = kind(text)
            assert all(isinstance(root, str) for root in expression.roots)
            # A result is sent on as JSON.
            json.dumps(expression.search(value))


@given(expressions, objects)
def test_a_condition_that_is_surely_false_is_false_to_plain_jmespath(text, value):
    try:
        when = Expression(text)
    except ValueError:
        return
    if is_surely_false(when, value):
        assert when.search(value) is False


@given(expressions, objects)
def test_no_value_breaks_a_summary_or_leads_a_link_elsewhere(text, value):
    try:
        template = TextTemplate(f"/files/{{{text}}}/{{b}}")
    except ValueError:
        return
    line, address = template.line(value), template.address(value)
    if "}" not in text:
        assert "\n" not in (line or "")
        assert address is None or len(urlsplit(address).path.split("/")) == 4


NAMES = ["amount", "amount", "amount", "Amount", "amount[]", " amount", "to"]
AMOUNTS = ["5", "5", "500", '"500"', "1e3", "100.000000000000000001", "1e999", "NaN", "null", "true", "[500]", "0500"]
fields = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(AMOUNTS)), max_size=3)


@given(fields, fields.map(lambda pairs: pairs[2:]), st.sampled_from(["json", "&", ";"]))
def test_a_call_runs_freely_only_if_each_amount_that_a_product_could_read_is_small(in_body, in_query, form):
    if form == "json":
        members = ",".join(f'"{name}":{value}' for name, value in in_body)
        body, content_type = f"{{{members}}}", "application/json"
    else:
        body, content_type = form.join(map("=".join, in_body)), "application/x-www-form-urlencoded"
    facts = request_facts({}, "&".join(map("=".join, in_query)), raw(body), content_type)
    amounts = [value for name, value in in_body + in_query if name != "to"]
    if is_surely_false(Expression("to_number(body.amount) > `100`"), facts):
        assert amounts and all(Decimal(each.strip('"')) <= 100 for each in amounts)
    else:
        assert (in_body, in_query) != ([("amount", "5")], [])
