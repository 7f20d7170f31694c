"""A multipart form is shown as parts only if a product's parser finds the same ones."""

from contextlib import closing
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.core.multipart import parts_of
from tests.fuzz.strategies import joined

formparser = pytest.importorskip("werkzeug.formparser")
pytestmark = pytest.mark.slow

CONTENT_TYPE = "multipart/form-data; boundary=b"
PIECES = ["a", "\r\n", "\n", "\r", "--", "--b", '"', "\\", ";", " ", "%22", "é", '; name="b"', "Content-Type: a/b"]
parts = st.lists(st.tuples(st.sampled_from(["a", "b"]), st.booleans(), joined(PIECES, 3)), min_size=1, max_size=3)


def written(parts):
    sections = []
    for name, is_file, content in parts:
        filename = '; filename="f"' if is_file else ""
        sections.append(f'--b\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n{content}\r\n')
    return "".join(sections) + "--b--\r\n"


@given(parts)
def test_a_plain_form_is_read_back_whole(parts):
    if not any("--b" in content for _, _, content in parts):
        found = parts_of(written(parts).encode(), CONTENT_TYPE, 10)
        assert [(part.name, bool(part.filename), part.content.decode()) for part in found] == parts


@given(parts, st.integers(0, 150), st.integers(0, 2), joined(PIECES, 2))
def test_a_damaged_form_is_refused_or_read_as_werkzeug_reads_it(parts, at, dropped, added):
    text = written(parts)
    at %= len(text)
    body = (text[:at] + added + text[at + dropped :]).encode()
    try:
        found = parts_of(body, CONTENT_TYPE, 10)
    except ValueError:
        return
    fields, files = formparser.MultiPartParser().parse(BytesIO(body), b"b", len(body))
    theirs = [(name, value.encode()) for name, value in fields.items(multi=True)]
    for name, file in files.items(multi=True):
        with closing(file):
            theirs.append((name, file.read()))
    # Browsers write a quotation mark in a name as %22. The broker shows the name as it was sent.
    assert sorted((part.name.replace("%22", '"'), part.content) for part in found) == sorted(theirs)
