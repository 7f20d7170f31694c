"""However a route is written, it is refused with its cause, or the route that is judged is the one that runs."""

import re

import pytest

pytest.importorskip("django")
pytest.importorskip("flask")

from django.urls import Resolver404, include, re_path, resolve
from flask import Flask
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.exceptions import HTTPException

from broker import PolicyError
from broker.config.product import ProductSettings
from broker.core.request import PLACEHOLDER
from broker.product.product import Product
from tests.fuzz.strategies import joined
from tests.product.routers.sites import django_site
from tests.product.test_declared import Foreign

pytestmark = pytest.mark.slow

paths = st.lists(joined(["a", "A", "1", "/", "/", ".", "-", "{", "é"], 4).map("/{}".format), min_size=10, max_size=20)


def find(product, path):
    scope = {"type": "http", "method": "GET", "path": path, "root_path": "", "query_string": b"", "scheme": "http"}
    return product.table.find(scope | {"headers": [(b"host", b"localhost")]})


def numbered(text):
    """Gives each placeholder, which is written as N, a name of its own."""
    return re.sub("N", lambda found: f"p{found.start()}", text)


def new_view():
    return lambda *args, **kwargs: None


PATTERN_PIECES = ["a", "1", "/", "/", ".", "-", "{N}", "{N}", "{N:int}", "{N:path}", "{N:x}", "{}", "{", "(", "*", "é"]
KINDS = {"": "[^/]+", "int": "[0-9]+", "path": ".*"}


def matches(pattern, path):
    parts = PLACEHOLDER.split(pattern)
    regexes = [KINDS[part.partition(":")[2]] if n % 2 else re.escape(part) for n, part in enumerate(parts)]
    return re.fullmatch("".join(regexes), path)


@given(st.lists(joined(PATTERN_PIECES, 3).map(numbered).map("/{}".format), max_size=3), st.booleans(), paths)
def test_a_path_goes_to_the_first_declared_pattern_that_takes_it(patterns, ordered, paths):
    settings = ProductSettings(patterns={f"GET {each}": {} for each in patterns}, ordered=ordered)
    try:
        product = Product(Foreign(), settings)
    except PolicyError:
        return
    for path in paths:
        takers = list(dict.fromkeys(each for each in patterns if matches(each, path)))
        assert ordered or len(takers) < 2
        found = find(product, path)
        if takers:
            assert found.route == "GET " + re.sub(r":\w+}", "}", takers[0])
            assert found.route.format(**found.params) == f"GET {path}"
        else:
            assert found.route == "GET /{path}"


REGEX_PIECES = [
    "a",
    "1",
    "/",
    "/",
    "/?",
    ".",
    r"\.",
    "-",
    "(?:a/)?",
    "(?:a|1)",
    "[a1]",
    r"\d+",
    ".*",
    "(?!a)",
    r"\{",
    "|",
]
REGEX_PIECES += ["(?P<N>[^/]+)", "(?P<N>.*)", r"(?P<N>\d+)?", "(?P<N>a|1)", r"(\w+)", "(?P<N>(a)+)", "(?i:a)", "a{2}"]
regexes = st.tuples(st.sampled_from(["^", "^", ""]), joined(REGEX_PIECES, 3), st.sampled_from(["$", "$", ""]))


@given(st.lists(regexes.map("".join).map(numbered), max_size=4), st.sampled_from(["", "^a/", r"^(?P<top>\d)"]), paths)
def test_a_django_route_names_the_one_view_that_django_chooses(written, prefix, paths):
    patterns = [re_path(regex, new_view()) for regex in written]
    with django_site() as make:
        product = Product(make([*patterns[:2], re_path(prefix, include(patterns[2:]))]))
        routes = product.table.routes()
        for path in paths:
            found = find(product, path)
            try:
                view = resolve(path).func
            except Resolver404:
                assert found is None
                continue
            if found and found.route not in product.table.ambiguous():
                assert view in routes[found.route].handlers
                assert set(found.params) >= set(PLACEHOLDER.findall(found.route))


RULE_PIECES = ["a", "1", "/", "/", ".", "-", "{", "{a}", "é", "<N>", "<int:N>", "<path:N>", "<float:N>", "<any(a,A):N>"]
RULE_PIECES += ["<string(length=1):N>", "<int(signed=True):N>", '<any("a","(1)"):N>']


@given(st.lists(st.tuples(joined(RULE_PIECES, 3).map(numbered), st.booleans(), st.booleans()), max_size=4), paths)
def test_a_flask_route_names_the_one_view_that_flask_chooses(rules, paths):
    app = Flask(__name__, static_folder=None)
    for n, (rule, is_strict, merges) in enumerate(rules):
        app.add_url_rule(f"/{rule}", f"view{n}", new_view(), strict_slashes=is_strict, merge_slashes=merges)
    product = Product(app)
    routes = product.table.routes()
    for path in paths:
        found = find(product, path)
        try:
            endpoint, values = app.url_map.bind("localhost").match(path)
        except HTTPException:
            assert found is None
            continue
        if found and found.route not in product.table.ambiguous():
            assert app.view_functions[endpoint] in routes[found.route].handlers
            assert found.params == {name: str(value) for name, value in values.items()}
