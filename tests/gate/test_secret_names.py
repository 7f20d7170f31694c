"""The quick first look at a body never clears one in which the full search would find a secret."""

import json

import pytest

from broker.core.secret_names import SECRET_ENDINGS, SECRET_NAMES, may_hold_a_secret, plainly_holds_no_secret


@pytest.mark.parametrize("name", [*SECRET_NAMES, *(f"stripe_{ending}" for ending in SECRET_ENDINGS)])
def test_each_name_is_found_in_each_spelling(name):
    for spelling in (name, name.upper().replace("_", "-"), name.title().replace("_", "")):
        plain = json.dumps({"é": 1, spelling: "value"}, ensure_ascii=False)
        for text in (plain, json.dumps({"settings": plain})):
            assert may_hold_a_secret(text) and not plainly_holds_no_secret(text.encode()), text


@pytest.mark.parametrize(
    ("body", "cleared"),
    [
        (b'{"title": "A password was lost", "author": "ann@example.com", "number": 1}', True),
        (b'{"database": "postgres://app:hunter2@db/app"}', False),
        (b'{"name": "caf\xe9", "password": "hunter2"}', False),
    ],
)
def test_only_a_body_that_could_be_searched_and_has_none_is_cleared(body, cleared):
    assert plainly_holds_no_secret(body) is cleared
