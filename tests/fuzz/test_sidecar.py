"""Whatever a sidecar sends on, no router takes it for a closed route, and no header in it says who is calling."""

import asyncio
import json
import posixpath
import re
from contextlib import closing
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.strategies import joined
from tests.sidecar.remote import running

pytest.importorskip("aiohttp")
pytestmark = pytest.mark.slow


@pytest.fixture
async def proxy(mount, monkeypatch):
    # Otherwise uvicorn takes a client on loopback for a proxy, and believes what that forwards.
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", "")
    async with running() as remote:
        product = {"url": remote.url, "openapi": "GET /openapi.json", "proxy": True}
        settings = f"product: {json.dumps(product)}\nlimits: {{rate: 1000000/s}}"
        yield await mount(None, "GET /v1/users/{name}: {}", "", settings, tcp=True), remote


async def send(wire, target, headers):
    """Gives the status. An HTTP client would tidy the request, so it is written to the socket as it is."""
    reader, writer = await asyncio.open_connection(wire.http.base_url.host, wire.http.base_url.port)
    with closing(writer):
        lines = [f"GET {target} HTTP/1.1", "host: localhost", *headers]
        writer.write("\r\n".join(lines).encode("latin-1") + b"\r\n\r\n")
        return int((await reader.readline()).split()[1])


LIBERTIES = [
    unquote,
    str.lower,
    posixpath.normpath,
    lambda path: path.replace("\\", "/"),
    lambda path: re.sub(";[^/]*", "", path),
    lambda path: re.split("[?#\0]", path)[0],
    lambda path: "/".join(segment.strip() for segment in path.split("/")),
    lambda path: re.sub(r"(?<=[^/])\.\w*$", "", path),
]
PIECES = ["me", "me", "ME", "%6de", "ada", "/", ".", "..", "%2e", "%2f", "%252f", ";a", "%3b", "%20", "%09", "%00", "%"]
PIECES += [".json", "%5c", "%3f", "%23", "%2520", "%c2%a0", "%ff", "%25"]


@given(joined(PIECES, 4), st.lists(st.sampled_from(LIBERTIES), max_size=3, unique=True))
async def test_a_path_that_is_sent_on_is_no_other_documented_routes_to_any_router(proxy, tail, liberties):
    wire, remote = proxy
    remote.requests.clear()
    assert await send(wire, f"/v1/users/{tail}", ["authorization: Bearer alice"]) < 500
    await wire.api("GET", f"/users/{tail}")
    assert len(remote.requests) == 2 or tail != "ada"
    for request in remote.requests:
        path = unquote(urlsplit(request.target).path)
        for take in liberties:
            path = take(path)
        assert path.startswith("/v1/users") and path.rstrip("/") != "/v1/users/me"


NAMES = ["Remote-User", "X-Forwarded-For", "X-Forwarded-Host", "X-WebAuth-User", "X-Real-IP", "Forwarded", "Proxy"]
NAMES += ["Broker-Dispatch", "Keep-Alive", "Transfer-Encoding", "Content-Length", "X-Sudo", "Host"]
SPELLINGS = [str, str.upper, lambda name: name.replace("-", "_"), lambda name: name.replace("-", "."), "{} ".format]
forged = st.builds(lambda name, spell: f"{spell(name)}: forged", st.sampled_from(NAMES), st.sampled_from(SPELLINGS))
OTHERS = [
    "Connection: x-forwarded-for, authorization",
    "Connection: host",
    "Cookie: a=1; broker-link=forged",
    "A: \xff",
]
OTHERS += ["Cookie: a=1;broker-session=forged", "Upgrade: h2c", "Expect: 100-continue", "TE: forged", "A:"]


@given(st.lists(forged | st.sampled_from(OTHERS), max_size=3), st.sampled_from(["alice", "alice_in_person"]))
@example(["Broker_Dispatch: forged"], "alice_in_person")
async def test_no_header_that_a_product_trusts_is_sent_on(proxy, headers, token):
    wire, remote = proxy
    remote.requests.clear()
    status = await send(wire, "/v1/users/ada", [f"authorization: Bearer {token}", *headers])
    assert status < 500 and (headers or status == 200)
    for request in remote.requests:
        assert request.values("x-forwarded-for") == ["127.0.0.1"]
        arrived = {re.sub("[_.]", "-", name) for name, value in request.headers if "forged" in value}
        # A person may use the product's own `sudo`, and a request that has lost its credential is nobody's.
        is_governed = request.values("authorization") == ["Bearer alice"]
        assert arrived <= (set() if is_governed else {"x-sudo"})
