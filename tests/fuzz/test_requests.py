"""No request, however malformed, is answered with a fault of the broker's own."""

import json
import secrets
from urllib.parse import quote, urlencode, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp_types import INTERNAL_ERROR

from broker.core.request import PLACEHOLDER
from broker.egress import Egress
from tests.extensions.oauth.flow import CALLBACK, CHALLENGE, ON, VERIFIER, Flow
from tests.extensions.oauth.unchanged import CONSOLE, HTML, ROUTES, TOOLS, LinkFlow, Unchanged, settings
from tests.fuzz.strategies import TEXTS, joined, raw, spoilt, texts, values
from tests.support import HANDSHAKE, MODERN, Result, bearer
from tests.tasks import OPENS_PAGES, TaskClient

pytestmark = pytest.mark.slow

SETTINGS = ON + "effects: {enabled: true}\nselection: {expose: [filter_tools]}\nheaders: {request: {tag: X-Tag}}\n"
SETTINGS += "limits: {rate: 1000000/s}\nadmins: {subjects: [alice]}\n"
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
    "/suspensions": {"kind": "connection", "subject": "bob", "connection": "a", "reason": "a"},
    "/deny": {"reason": "a"},
    "": {"happened": True},
}
HEADERS = ["accept", "content-type", "host", "origin", "cookie", "user-agent", "idempotency-key", "broker-approval"]
HEADERS += ["authorization", "mcp-name", "mcp-method", "mcp-protocol-version", "traceparent", "content-length"]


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


def encoded(fields):
    if isinstance(fields, dict):
        return urlencode({raw(name): raw(value) for name, value in fields.items()})
    return quote(raw(fields))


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
    sent = {"authorization": f"Bearer {token}", "accept": "text/html" if as_form else "application/json"} | odd
    content = encoded(body) if as_form else json.dumps(body)
    assert_no_fault(await flow.http.request(method, f"{path}?{encoded(query)}", content=content, headers=sent))


TASK_PARAMS = {"taskId": "TASK", "inputResponses": {"APPROVAL": {"action": "accept"}}}
TASK_PARAMS["_meta"] = META | {"io.modelcontextprotocol/clientCapabilities": OPENS_PAGES}


@given(
    spoilt(TASK_PARAMS, values | texts.map("TASK.{}".format)),
    st.sampled_from(["tasks/get", "tasks/update", "tasks/cancel"]),
    st.sampled_from(["alice", "bob"]),
)
async def test_no_request_about_a_task_runs_it_or_shows_it_to_another(flow, notes, params, method, token):
    owner = TaskClient(flow.wire, capabilities=OPENS_PAGES)
    id = await owner.start("pay", {"to": secrets.token_hex(), "amount": 1})
    [approval] = (await owner.get(id))["inputRequests"]
    sent, message = envelope(method, {}, MODERN)
    content = json.dumps(message | {"params": params}).replace("TASK", id).replace("APPROVAL", approval)
    name = bytes(byte for byte in raw(params.get("taskId")) if byte > 31).replace(b"TASK", id.encode())
    response = await flow.http.post("/v1/mcp", content=content, headers=sent | bearer(token) | {"mcp-name": name})
    assert_no_fault(response)
    if token == "bob":
        assert "result" not in response.json()
        assert (await owner.get(id))["status"] == "input_required"
    await owner.cancel(id)
    assert (await owner.get(id))["status"] == "cancelled"
    assert notes.writes == []


WORDS = [
    "note",
    "delete",
    "GET",
    "/v1/notes/{id}",
    "not",
    "the",
    "NEAR(",
    "AND",
    '"',
    "*",
    "^",
    "-",
    ":",
    "'",
    "%",
    "_",
]
queries = joined(WORDS + TEXTS, 5, " ") | joined(WORDS + TEXTS, 4)


@given(queries)
async def test_a_search_finds_only_what_its_caller_may_call(flow, query):
    sent, message = envelope("tools/call", {"name": "search_api", "arguments": {"query": query}}, MODERN)
    response = await flow.http.post("/v1/mcp", content=json.dumps(message), headers=sent | bearer("reader"))
    assert_no_fault(response)
    if "result" in response.json():
        result = Result(response.json()["result"])
        assert result.outcome["code"] in ("ok", "invalid_arguments")
        assert result.outcome["code"] != "ok" or not {"add_note", "delete_note", "pay"} & set(result.text.split('"'))


@given(queries, spoilt({"show": "changes", "client": "Laptop", "day": "2027-01-15", "offsets": "60,60", "before": ""}))
async def test_a_search_of_activity_shows_nobody_elses(flow, text, filters):
    async def page(path, query, token):
        response = await flow.http.get(f"{CONSOLE}/{path}?{encoded(query)}", headers=HTML | bearer(token))
        assert_no_fault(response)
        return response.text

    await flow.wire.call("delete_note", {"id": 8128}, token="bob")
    assert "8128<" in await page("activity", {}, "bob_in_person")
    for query in {"text": text}, filters:
        assert "8128<" not in await page("activity", query, "alice_in_person")
        # An admin sees everyone's events, but no path's parameters.
        assert "8128<" not in await page("oversight/activity", query, "alice_in_person")


@pytest.fixture
async def linking(mount):
    product = Unchanged()
    flow = LinkFlow(await mount(product.app, ROUTES, TOOLS, settings("{rate: 1000000/s}"), authenticate=None))
    return flow, product.issue()


@given(joined(["TOKEN", "TOKEN", "Bearer ", *TEXTS], 3), joined(["/", "\\", "\t", "other.example", "@", *TEXTS], 4))
async def test_the_link_form_signs_in_only_with_a_token_and_leads_only_within_the_site(linking, pasted, next):
    flow, token = linking
    flow.http.cookies.clear()
    form = encoded({"token": pasted.replace("TOKEN", token)})
    headers = HTML | {"content-type": "application/x-www-form-urlencoded"}
    response = await flow.http.post(f"{CONSOLE}/link?{encoded({'next': next})}", content=form, headers=headers)
    assert_no_fault(response)
    assert token not in response.text
    if "set-cookie" in response.headers:
        assert pasted.count("TOKEN") == 1
        # A browser reads a backslash as a slash.
        target = urlsplit(response.headers["location"].replace("\\", "/"))
        assert (target.scheme, target.netloc) == ("", "")
    else:
        assert pasted.strip().removeprefix("Bearer ") != "TOKEN"
