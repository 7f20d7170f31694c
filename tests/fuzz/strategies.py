"""Awkward values, and ways to put them into input that is otherwise good."""

import copy

from hypothesis import strategies as st

TEXTS = ["", " ", "\0", "a\0b", "\ud800", "\n", "..", "/", "%", "%00", "%ff", "%2f", "{", "{x}", "[", "//[", "http://["]
TEXTS += ["*", "-1", "²", "٣", "é", "\U0001f600", "nan", "9" * 5000, "a" * 3000, "[" * 300, '{"a":1e999}', "#", "#/x"]
NUMBERS = [0, -1, 1, 1.5, 2**31, 2**63, -(2**64), 10**400, 1e308, 5e-324]

texts = st.sampled_from(TEXTS) | st.text(max_size=6)
scalars = st.sampled_from([None, True, False, *NUMBERS]) | texts
values = (
    scalars | st.lists(scalars | st.just({}) | st.just([]), max_size=2) | st.dictionaries(texts, scalars, max_size=2)
)


def _places(value, path=()):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from _places(each, (*path, key))


@st.composite
def spoilt(draw, good, values=values):
    """`good` with one or two of its parts replaced, renamed or dropped."""
    value = copy.deepcopy(good)
    for _ in range(draw(st.integers(1, 2))):
        if not (places := list(_places(value))):
            break
        *path, last = draw(st.sampled_from(places))
        holder = value
        for key in path:
            holder = holder[key]
        how = draw(st.sampled_from(["replace", "replace", "replace", "rename", "drop"]))
        if how == "replace":
            holder[last] = copy.deepcopy(draw(values))
        elif (part := holder.pop(last)) is not None and how == "rename" and isinstance(holder, dict):
            holder[draw(texts)] = part
    return value


def joined(pieces, most, separator=""):
    """Text that is made of up to `most` of these pieces."""
    return st.lists(st.sampled_from(pieces), max_size=most).map(separator.join)


def raw(text):
    return str(text).encode(errors="surrogatepass")
