"""What the gate lets through, and what it leaves alone."""

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from websockets import InvalidStatus, connect

from broker import Actor
from tests.notes import ROUTES, TOOLS
from tests.support import bearer


@pytest.mark.parametrize(
    ("token", "method", "path", "code"),
    [
        ("alice", "GET", "/v1/unlisted", "unlisted_route"),
        ("alice", "HEAD", "/v1/unlisted", None),
        ("alice", "GET", "/v1/notes/", "unlisted_route"),
        ("alice", "GET", "/v1/nothing", "unlisted_route"),
        ("alice", "DELETE", "/v1/notes", "non_delegable"),
        ("reader", "POST", "/v1/notes", "missing_ability"),
        ("no_family", "POST", "/v1/notes", "missing_ability"),
    ],
)
async def test_a_refusal_by_rule_is_the_same_on_every_path(wire, notes, callers, token, method, path, code):
    callers["no_family"] = Actor(subject="alice", abilities=["read", "write"], delegated=True)
    response = await wire.http.request(method, path, headers=bearer(token), json={"text": "x"})
    assert (response.status_code, response.headers["content-type"]) == (403, "application/problem+json")
    if code:
        arguments = {"method": method, "path": path, "body": {"text": "x"}}
        python = await wire.broker.call("call_api", arguments, authorization=f"Bearer {token}")
        outcome = {"status": "refused", "effects": "not_started", "code": code, "http_status": 403}
        assert (await wire.call("call_api", arguments, token=token)).outcome == python.outcome.fields() == outcome
        assert outcome.items() < response.json().items()
    assert notes.writes == []


@pytest.mark.parametrize("token", ["alice_in_person", "service"])
async def test_a_credential_that_is_not_delegated_passes_directly_but_is_governed_in_a_tool(wire, notes, token):
    result = await wire.broker.call("call_api", {"method": "DELETE", "path": "/notes"}, authorization=f"Bearer {token}")
    assert (result.outcome.code, notes.writes) == ("non_delegable", [])
    assert (await wire.http.delete("/v1/notes", headers=bearer(token))).status_code == 200
    assert notes.writes == ["cleared"]


async def test_an_unknown_bearer_token_is_401_except_on_a_public_route(wire, notes):
    refused = await wire.http.get("/v1/unlisted", headers={"authorization": "bEARER invented"})
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, 'Bearer error="invalid_token"')
    assert notes.writes == []
    assert (await wire.http.get("/v1/health", headers=bearer("invented"))).status_code == 200
    assert (await wire.http.get("/v1/unlisted")).status_code == 200


async def test_a_token_cannot_hide_behind_a_second_authorization_header(wire, notes):
    headers = [("authorization", "Basic eA=="), ("authorization", "Bearer alice")]
    assert (await wire.http.get("/v1/unlisted", headers=headers)).status_code == 401
    assert notes.writes == []


@pytest.mark.parametrize("answer", [RuntimeError("the token store is down"), "alice"])
async def test_an_authenticate_that_fails_gives_503(mount, notes, answer):
    async def authenticate(request):
        if isinstance(answer, Exception):
            raise answer
        return answer

    wire = await mount(notes.app, ROUTES, authenticate=authenticate)
    responses = [await wire.http.get("/v1/unlisted"), await wire.post("tools/list")]
    assert [(r.status_code, r.json()["code"]) for r in responses] == [(503, "authentication_unavailable")] * 2
    assert notes.writes == []


async def test_a_token_revoked_between_the_endpoint_and_the_gate_is_refused(mount, notes, callers):
    async def once(request):
        return callers.pop("alice", None)

    wire = await mount(notes.app, ROUTES, TOOLS, authenticate=once)
    assert (await wire.post("tools/call", {"name": "add_note", "arguments": {"text": "x"}})).status_code == 401
    assert notes.writes == []


async def test_with_mcp_only_rest_is_left_alone_and_no_token_can_approve(mount, notes):
    wire = await mount(notes.app, ROUTES, TOOLS, "governs: mcp-only")
    asked = await wire.call("delete_note", {"id": 1}, token="alice_in_person")
    assert "approval_url" not in asked.outcome and "broker approvals approve" in asked.told["detail"]
    approve = f"/v1/broker/approvals/{asked.outcome['approval_id']}/approve"
    assert (await wire.http.post(approve, headers=bearer("alice_in_person"))).json()["code"] == "non_delegable"
    assert (await wire.http.get("/v1/unlisted", headers=bearer("alice"))).status_code == 200
    assert notes.writes == ["unlisted"]


@pytest.mark.parametrize("path", ["/v1/notes/1%2Fx", "/v1/notes/%2e%2e", "/v1/notes/1%0A"])
async def test_a_direct_path_that_could_be_read_two_ways_is_refused(wire, path):
    assert (await wire.http.get(path, headers=bearer("alice"))).json()["code"] == "invalid_arguments"


async def test_the_gates_own_answers_carry_cors_headers_for_listed_origins_only(mount, notes):
    wire = await mount(notes.app, ROUTES, "", "cors_origins: [https://app.example]")
    for origin, allowed in (("https://app.example", "https://app.example"), ("https://other.example", None)):
        response = await wire.http.delete("/v1/notes", headers=bearer("alice") | {"origin": origin})
        assert response.headers.get("access-control-allow-origin") == allowed


async def test_a_delegated_credential_cannot_open_a_websocket(mount):
    opened = []

    async def socket(websocket):
        opened.append(websocket.headers["authorization"])
        await websocket.accept()

    wire = await mount(Starlette(routes=[WebSocketRoute("/ws", socket)]), tcp=True)
    url = f"ws://{wire.http.base_url.netloc.decode()}/ws"
    with pytest.raises(InvalidStatus, match="403"):
        await connect(url, additional_headers=bearer("alice"), proxy=None)
    await (await connect(url, additional_headers=bearer("alice_in_person"), proxy=None)).close()
    assert opened == ["Bearer alice_in_person"]


ACCEPT = """
PATCH /v1/users/{user}:
  repeatable: true
  accept:
    path: {user: $subject}
    query: [page]
    body: [name, {role: [member, viewer]}]
"""
JSON, FORM = {"content-type": "application/json"}, {"content-type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    ("path", "body", "headers", "allowed"),
    [
        ("alice?page=2", b'{"name": "A", "role": "member"}', JSON, True),
        ("alice", b"name=A&role=viewer", FORM, True),
        ("bob", b'{"role": "member"}', JSON, False),
        ("alice?admin=1", b'{"role": "member"}', JSON, False),
        ("alice?admin", b'{"role": "member"}', JSON, False),
        ("alice", b'{"role": "member", "password": "x"}', JSON, False),
        ("alice", b'{"role": "member", "p\\u0061ssword": null}', JSON, False),
        ("alice", b'{"role": "owner"}', JSON, False),
        ("alice", b'{"role": "owner", "role": "member"}', JSON, False),
        ("alice", b'{"name": "A"}', JSON, False),
        ("alice", b'[{"role": "member"}]', JSON, False),
        ("alice", '{"role": "member"}'.encode("utf-16"), JSON, False),
        ("alice", b'{"role": "member"}', {}, False),
        ("alice", b'{"role": "member"}', JSON | {"content-encoding": "br"}, False),
        ("alice", b"role=member&role=owner", FORM, False),
        ("alice", b'{"role": "member", "name": "&password=x&"}', FORM, False),
    ],
)
async def test_accept_holds_a_request_to_its_fields_and_values(mount, path, body, headers, allowed):
    ran = []

    async def update(request):
        ran.append(await request.body())
        return Response()

    wire = await mount(Starlette(routes=[Route("/v1/users/{user}", update, methods=["PATCH"])]), ACCEPT)
    response = await wire.http.patch(f"/v1/users/{path}", content=body, headers=headers | bearer("alice"))
    assert ran == ([body] if allowed else [])
    assert allowed or response.json()["code"] == "argument_denied"


async def test_a_router_that_reads_the_raw_path_sees_the_name_that_was_judged(mount):
    seen = []

    async def raw(scope, receive, send):
        if scope["type"] == "http":
            seen.append(scope["raw_path"])
            await send({"type": "http.response.start", "status": 204, "headers": []})
            await send({"type": "http.response.body"})

    wire = await mount(raw, "GET /{path}: {}")
    await wire.api("GET", "/%74asks%2Ejson/a%20b%2574")
    assert seen == [b"/v1/tasks.json/a%20b%2574"]
