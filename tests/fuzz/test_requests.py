"""No request, however malformed, is answered with a fault of the broker's own."""

import json
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp_types import INTERNAL_ERROR

from broker.core.request import PLACEHOLDER
from broker.egress import Egress
from tests.extensions.oauth.flow import CALLBACK, CHALLENGE, ON, VERIFIER, Flow
from tests.fuzz.strategies import spoilt, texts
from tests.support import HANDSHAKE, MODERN

pytestmark = pytest.mark.slow

SETTINGS = ON + "effects: {enabled: true}\nselection: {expose: [filter_tools]}\nheaders: {request: {tag: X-Tag}}\n"
SETTINGS += "limits: {rate: 1000000/s}\n"
CONTROLS = {"approval_id": "", "idempotency_key": "key", "tag": "a"}
CALLS = [
    ("get_note", {"id": 1}),
    ("add_note", {"text": "a", **CONTROLS}),
    ("pay", {"to": "bob", "amount": 1, **CONTROLS}),
    ("read_api", {"path": "/notes", "query": {"run_key": "a"}, "select": "[0].id"}),
    ("call_api", {"method": "PUT", "path": "/notes/1", "body": {"text": "a"}, **CONTROLS}),
    ("search_api", {"query": "note", "limit": 2}),
    ("get_operation", {"operation_id": "op_1"}),
    ("filter_tools", {"query": "note", "sources": ["product"], "tools": ["pay"], "limit": 2, "threshold": 0}),
]
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
META |= {"io.modelcontextprotocol/clientInfo": {"name": "a", "version": "1"}, "traceparent": "a", "progressToken": 1}
PARAMS = {
    "tools/call": {"name": "pay", "arguments": {"to": "bob", "amount": 1}, "requestState": "a", "inputResponses": {}},
    "tools/list": {"cursor": None},
    "initialize": {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}},
    "server/discover": {},
}
OAUTH = {"response_type": "code", "redirect_uri": CALLBACK, "state": "a", "scope": "read", "resource": "a"}
OAUTH |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256"}
FIELDS = {
    "/authorize": {"decision": "allow", "ability": "read"},
    "/token": {"grant_type": "authorization_code", "code": "a", "code_verifier": VERIFIER, "redirect_uri": CALLBACK},
    "/oauth/revoke": {"token": "a"},
    "/register": {"client_name": "a", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"},
    "/tokens": {"name": "a", "abilities": ["read"], "expires": "1d"},
    "/connections": {"name": "a", "ability": "read", "life": "86400"},
    "/permits": {"destination": "a/b", "subject": "bob", "touches": ["main"], "count": 1, "expires": "1h"},
    "/filter": {"query": "note", "limit": 1},
    "": {"happened": True},
}
HEADERS = ["accept", "content-type", "host", "origin", "cookie", "user-agent", "idempotency-key", "broker-approval"]
HEADERS += ["authorization", "mcp-name", "mcp-method", "mcp-protocol-version", "traceparent", "content-length"]


def raw(text):
    return str(text).encode(errors="surrogatepass")


# A server refuses a header with a control character before the app sees it.
headers = st.dictionaries(
    st.sampled_from(HEADERS), texts.map(lambda text: bytes(byte for byte in raw(text) if byte > 31)), max_size=1
)


@pytest.fixture
async def flow(mount, notes, database):
    async def nowhere(host, port):
        return []

    return await Flow.start(mount, notes, SETTINGS, database=database, egress=Egress(resolver=nowhere))


def assert_no_fault(response):
    assert response.status_code < 500, response.text
    assert f'"code":{INTERNAL_ERROR}' not in response.text


def envelope(method, params, era):
    sent = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
    sent |= {"authorization": "Bearer alice", "mcp-protocol-version": era, "mcp-method": method}
    sent |= {"mcp-name": params["name"]} if "name" in params else {}
    return sent, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": META}}


@given(st.data())
async def test_tool_arguments(flow, data):
    name, good = data.draw(st.sampled_from(CALLS))
    sent, message = envelope("tools/call", {"name": name, "arguments": data.draw(spoilt(good))}, MODERN)
    response = await flow.http.post("/v1/mcp", content=json.dumps(message), headers=sent)
    assert_no_fault(response)
    assert "store_unavailable" not in response.text


@given(
    st.sampled_from(["GET", "PUT", "DELETE"]), st.lists(st.sampled_from(["notes", "1", "broker"]) | texts, max_size=3)
)
async def test_paths(flow, method, segments):
    arguments = {"method": method, "path": "/".join(segments)}
    sent, message = envelope("tools/call", {"name": "call_api", "arguments": arguments}, HANDSHAKE)
    assert_no_fault(await flow.http.post("/v1/mcp", content=json.dumps(message), headers=sent))
    assert_no_fault(await flow.http.request(method, "/v1/" + quote(raw(arguments["path"])), headers=sent))


@given(st.data(), st.sampled_from(list(PARAMS)), st.sampled_from([MODERN, HANDSHAKE]), headers)
async def test_envelopes(flow, data, method, era, odd):
    sent, message = envelope(method, PARAMS[method], era)
    content = json.dumps(message if odd else data.draw(spoilt(message)))
    assert_no_fault(await flow.http.post("/v1/mcp", content=content, headers=sent | odd))


@given(st.data(), st.booleans(), st.sampled_from(["alice", "alice_in_person", "alice_in_person"]), headers)
async def test_each_route_of_the_brokers_own(flow, data, as_form, token, odd):
    method, pattern = data.draw(st.sampled_from(list(flow.broker.services.builtin.routes))).split()
    path = PLACEHOLDER.sub(lambda _: quote(raw(data.draw(texts)), safe=""), pattern)
    client = {"client_id": flow.client_id} if "/oauth/" in pattern else {}
    good = {"query": client | OAUTH if "authorize" in pattern else {"before": "", "query": "a", "limit": 1}}
    good["body"] = client | next(fields for end, fields in FIELDS.items() if pattern.endswith(end))
    query, body = map((good | data.draw(spoilt(good))).get, good)

    def encoded(fields):
        return (
            urlencode({raw(k): raw(v) for k, v in fields.items()}) if isinstance(fields, dict) else quote(raw(fields))
        )

    sent = {"authorization": f"Bearer {token}", "accept": "text/html" if as_form else "application/json"} | odd
    content = encoded(body) if as_form else json.dumps(body)
    assert_no_fault(await flow.http.request(method, f"{path}?{encoded(query)}", content=content, headers=sent))
