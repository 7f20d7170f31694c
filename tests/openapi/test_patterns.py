"""A schema's regular expressions hold for honest values, and cost little for any."""

import random
import time

import pytest

from broker.core.outcome import BadArguments
from broker.openapi import Checker, Unsupported

pytestmark = pytest.mark.slow

SMALL, LARGE = 22_000, 4_000_000
NOISE = "".join(random.Random(1).choices("ab", k=LARGE))
COSTLY = [
    r"(?=.*x)",
    r"(?=.*[xy])a",
    r"(?=(a|b)*x)",
    r"(?=(?:(?=.).)*$)[xy]",
    r"(?=a[ab]{20}.*[xy])a",
    r"(?:(?!y).)*[xy]",
    r"(?:(?!y).)*+[xy]",
    r"^(?:(?=.*$).)*x",
    r"^(?:(?=(?:(?=.*$).)*$).)*x",
    r"^((a|b)+)+\1x",
    r"(.*)(.*)\1\2x",
    r"^(?=.)(a|b|ab|ba)*(?<!y)x",
    r"a[ab]{20}[cd]",
    r"a[ab]{2000}[cd]",
    r"\b.*\bx",
]


@pytest.mark.parametrize("pattern", COSTLY)
@pytest.mark.parametrize("length", [100, 2000, SMALL, LARGE])
@pytest.mark.parametrize("place", ["value", "key", "many"])
def test_no_pattern_takes_long(pattern, length, place):
    text = NOISE[:length]
    schema, value = {
        "value": ({"pattern": pattern}, text),
        "key": ({"patternProperties": {pattern: {}}, "additionalProperties": False}, {text: 1}),
        "many": ({"contains": {"pattern": pattern}}, [text] * (LARGE // length)),
    }[place]
    started = time.process_time()
    with pytest.raises(BadArguments):
        Checker(schema).check(value)
    assert time.process_time() - started < 3


@pytest.mark.parametrize(
    ("pattern", "honest", "wrong"),
    [
        (r"^(?!\s*$).+", "word " * (LARGE // 5), "   "),
        (r"^(?=.*[A-Z])(?=.*\d)(?=.*[a-z]).{8,64}$", "Tr0ubadour and more", "troubadour"),
        (r"^((?!<script).)*$", "word " * (SMALL // 5), "a <script>"),
        (r"^(?!-)(?:(?!--)[a-z0-9-])+(?<!-)$", "a-long-name", "a--b"),
        (r"^(\w)\w*\1$", "level", "lever"),
        (r"^data:image/(png|jpeg);base64,[A-Za-z0-9+/]+=*$", "data:image/png;base64," + NOISE, "data:text"),
        (r"^(?!\s*$).{1,10000}$", NOISE[:10_000], " "),
        (r"^[a-z]{0,20000}$", NOISE[:20_000], "A"),
    ],
    ids=lambda value: value[:20],
)
def test_a_usual_pattern_holds_at_any_usual_length(pattern, honest, wrong):
    checker = Checker({"properties": {"text": {"pattern": pattern}}})
    checker.check({"text": honest})
    with pytest.raises(BadArguments, match=r"`text`: .* does not match"):
        checker.check({"text": wrong})


def test_many_short_values_and_keys_are_checked():
    checker = Checker({"patternProperties": {"^k[0-9]+$": {"pattern": "^v"}}, "additionalProperties": False})
    checker.check({f"k{n}": "v" for n in range(30_000)})


def test_a_match_that_was_given_up_is_not_taken_for_a_miss():
    with pytest.raises(BadArguments, match="so costly a `pattern`"):
        Checker({"not": {"pattern": r"^(?:(?=.*$).)*x"}}).check(NOISE[:SMALL] + "x")


def test_a_pattern_that_is_malformed_is_named():
    with pytest.raises(Unsupported):
        Checker({"pattern": "("})
