"""No secret reaches a model or the ledger, wherever it stands and however it is written."""

import base64
import gzip
import json
import secrets
from itertools import pairwise
from urllib.parse import quote, urlencode

import httpx2
import pytest
from fastapi import FastAPI, Request, Response
from hypothesis import example, given
from hypothesis import strategies as st
from starlette.responses import StreamingResponse

from tests.extensions.oauth.unchanged import ROUTES, Unchanged, settings
from tests.fuzz.strategies import joined
from tests.support import bearer

pytestmark = pytest.mark.slow

SECRET, PLAIN = "hunter2hunter2", "nothing-to-hide"
NO_LIMIT = "limits: {rate: 1000000/s}"
WORDS = [["password"], ["pass", "phrase"], ["api", "key"], ["db", "password"], ["token"], ["card", "number"], ["cvc"]]
names = st.builds(
    lambda words, between, case, edges: edges.format(between.join(map(case, words))),
    st.sampled_from(WORDS),
    st.sampled_from(["_", "-", ""]),
    st.sampled_from([str, str.title, str.upper]),
    st.sampled_from(["{}", "{}", "_{}", "{}_"]),
)
holders = st.one_of(
    names.map(lambda name: {name: SECRET}),
    names.map(lambda name: {"name": name, "value": SECRET}),
    st.just({"url": f"postgres://ada:{SECRET}@db/notes"}),
)
WRAPPERS = [
    lambda inner: [1, inner],
    lambda inner: {"é@": None, "items": inner},
    lambda inner: {"settings": json.dumps(inner)},
    lambda inner: {"settings": json.dumps(inner, indent=2).replace("/", "\\/")},
]


@st.composite
def documents(draw):
    document = draw(holders) | {"title": PLAIN}
    for wrap in draw(st.lists(st.sampled_from(WRAPPERS), max_size=3)):
        document = wrap(document)
    return document


def as_json(text):
    return text.encode(), {"content-type": "application/json"}


ANSWERS = [
    as_json,
    lambda text: as_json(f"\ufeff{text}"),
    lambda text: as_json(" " * 100 + text),
    lambda text: (text.encode(), {"content-type": "text/plain"}),
    lambda text: (f"{{}}\r\n{text}\r\n".encode(), {"content-type": "application/x-ndjson"}),
    lambda text: (f"event: a\r\ndata: {text}\r\n\r\n".encode(), {"content-type": "text/event-stream"}),
    lambda text: (text.encode("utf-16"), {"content-type": "application/json; charset=utf-16"}),
    lambda text: (text.encode("latin-1"), {"content-type": "application/json; charset=iso-8859-1"}),
    lambda text: (gzip.compress(text.encode()), {"content-type": "application/json", "content-encoding": "gzip"}),
]


class Vault:
    """A product that gives whatever `answer` holds, and keeps the JSON Patches that it is sent."""

    def __init__(self):
        self.app, self.answer, self.patches = FastAPI(), Response(), []
        self.app.get("/v1/things/{id}")(self.give)
        self.app.post("/v1/things/{id}")(self.give)
        self.app.post("/v1/keys")(self.give)
        self.app.patch("/v1/things/{id}")(self.patch)

    async def give(self):
        return self.answer

    async def patch(self, request: Request):
        self.patches.append(await request.json())


@pytest.fixture
async def vault(mount):
    vault = Vault()
    routes = "GET /v1/things/{id}: {}\nPOST /v1/things/{id}: {}\nPATCH /v1/things/{id}: {}\n"
    vault.wire = await mount(vault.app, routes + "POST /v1/keys: {approval: true}", "", NO_LIMIT)
    return vault


@given(documents(), st.booleans(), st.sampled_from(ANSWERS), st.sampled_from([200, 422]))
@example({"pass_phrase": SECRET, "title": PLAIN}, False, as_json, 200)
@example({"_token": SECRET, "title": PLAIN}, False, as_json, 200)
@example({"password": SECRET, "title": PLAIN}, False, ANSWERS[2], 200)
@example([PLAIN, WRAPPERS[3]({"url": f"postgres://ada:{SECRET}@db"})], False, as_json, 200)
async def test_a_secret_field_is_left_out_of_an_answer_and_the_rest_stays(vault, document, escapes, write, status):
    body, headers = write(json.dumps(document, ensure_ascii=escapes))
    vault.answer = Response(body, status, headers)
    result = json.dumps((await vault.wire.api("GET", "/things/1")).wire)
    assert SECRET not in result and PLAIN in result


@given(
    names, st.sampled_from([",", ";", "\t"]), st.sampled_from(["{}", '"{}"', " {}"]), st.sampled_from(["\n", "\r\n"])
)
async def test_a_secret_column_is_left_out_of_a_table(vault, name, between, cell, end):
    rows = [["title", name], [PLAIN, SECRET]]
    table = "".join(between.join(map(cell.format, row)) + end for row in rows)
    vault.answer = Response(table, media_type="text/csv")
    result = json.dumps((await vault.wire.api("GET", "/things/1")).wire)
    assert SECRET not in result and PLAIN in result


@given(names, st.sampled_from(["/a?", "/a?b=1&", "/a#", "/a?b=1#"]))
@example("access_token", "/a#")
async def test_a_secret_in_a_redirect_is_neither_told_nor_replayed(vault, name, start):
    vault.answer = Response(status_code=303, headers={"location": f"{start}{name}={SECRET}"})
    key = secrets.token_hex()
    assert SECRET not in json.dumps((await vault.wire.api("POST", "/things/1", idempotency_key=key)).wire)
    replay = await vault.wire.http.post("/v1/things/1", headers=bearer("alice") | {"idempotency-key": key})
    assert replay.headers["broker-replayed"] and SECRET not in str(replay.headers.raw)


def multipart(fields):
    request = httpx2.Request("POST", "/", files={name: (None, value) for name, value in fields.items()})
    return request.read(), {"content-type": request.headers["content-type"]}


BODIES = [
    lambda fields: as_json(json.dumps({"items": [fields]})),
    lambda fields: (urlencode(fields), {"content-type": "application/x-www-form-urlencoded"}),
    multipart,
]


@given(names, joined(["-----BEGIN KEY-----", "\n", "\r\n", "&", '"', "é"], 3), st.sampled_from(BODIES))
@example("private_key", "-----BEGIN KEY-----\n", multipart)
async def test_a_stored_request_has_all_but_its_secret(vault, name, start, write):
    body, headers = write({name: start + SECRET, "title": PLAIN})
    http = vault.wire.http
    asked = await http.post(f"/v1/keys?{name}={SECRET}", content=body, headers=headers | bearer("alice"))
    page = f"/v1/broker/approvals/{asked.headers['broker-approval']}"
    stored = (await http.get(page, headers=bearer("alice_in_person"))).text
    await http.post(f"{page}/deny", headers=bearer("alice_in_person"))
    assert SECRET not in stored and PLAIN in stored


THING = {"title": "a", "password": SECRET, "db": {"host": "a", "api_key": SECRET}, "hooks": [{}, {"secret": SECRET}]}
SHOWN = ["/title", "/db/host"]
POINTERS = [*SHOWN, "", "/password", "/db", "/db/api_key", "/hooks", "/hooks/0", "/hooks/1/secret", "/", "db", "/~1", 1]
steps = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "remove", "replace", "move", "copy", "test"]), "path": st.sampled_from(POINTERS)},
    optional={"from": st.sampled_from(POINTERS), "value": st.sampled_from([None, "", {}, [], "[secret]"])},
)


@given(st.lists(steps, min_size=1, max_size=2), st.sampled_from(["application/json", "application/json-patch+json"]))
async def test_a_json_patch_neither_reads_nor_wipes_a_hidden_field(vault, patch, content_type):
    vault.answer, vault.patches = Response(json.dumps(THING), media_type="application/json"), []
    headers = bearer("alice") | {"content-type": content_type}
    response = await vault.wire.http.patch("/v1/things/1", content=json.dumps(patch), headers=headers)
    assert response.status_code < 500
    if all(step["path"] in SHOWN and step.get("from", "/title") in SHOWN for step in patch):
        assert vault.patches == [patch]
    # A product refuses the whole of a patch that has a malformed pointer.
    if vault.patches and not any(step["path"] in ("db", 1) for step in patch):
        for step in patch:
            if step["op"] in ("copy", "move"):
                assert step.get("from", "/title") in SHOWN
            if step["op"] == "test":
                assert step["path"] in SHOWN
            assert step["path"] not in ("", "/password", "/db", "/db/api_key", "/hooks", "/hooks/1/secret")


ECHOES = [str, lambda token: quote(token, safe=""), lambda token: token.encode().hex()]
ECHOES += [lambda token: base64.b64encode(token.encode()).decode(), lambda token: token.replace("/", "\\/")]


@pytest.fixture
async def linked(mount):
    product = Unchanged()
    product.app.get("/v1/stream")(lambda: product.answer)
    wire = await mount(product.app, ROUTES + "GET /v1/stream: {}", "", settings(more=NO_LIMIT), authenticate=None)
    token = product.issue()
    minted = await wire.broker.extensions["oauth"].api.connect(token, name="Tests", abilities=["read"])
    wire.http.headers.update(bearer(minted.token))
    return wire, product, token


@given(st.sampled_from(ECHOES), st.integers(0, 30), st.lists(st.integers(0, 150), max_size=6), st.booleans())
async def test_a_linked_credential_is_masked_wherever_a_stream_is_cut(linked, write, false_start, cuts, compressed):
    wire, product, token = linked
    echo = write(token)
    text = f"<{echo[:false_start]}{echo}{echo}>".encode()
    body = gzip.compress(text) if compressed else text
    edges = [0, *sorted(cuts), len(body) + 150]
    chunks = [body[start:end] for start, end in pairwise(edges)]
    product.answer = StreamingResponse(chunks, headers={"content-encoding": "gzip"} if compressed else {})
    given = (await wire.http.get("/v1/stream")).text
    assert echo[-20:] not in given[false_start + 1 :]
    assert (given[0], given[-1], len(given)) == ("<", ">", len(text))
