"""Approvals, keys and the duplicate rules bind every header that reaches the handler."""

import hashlib
import json
import sqlite3

import pytest
from fastapi import FastAPI, Header, HTTPException, Request

from tests.ways import approve, rest, send, shown, stored

ROUTES = """
GET /v1/docs/{id}: {}
DELETE /v1/docs/{id}: {approval: true}
POST /v1/docs: {verify: {route: "GET /v1/docs/{id}", params: {id: body.id}, shows: "`true`"}}
POST /v1/documented: {}
"""
CHOOSERS = pytest.mark.parametrize(
    ("choose", "named"),
    [
        (lambda workspace: {"x-workspace": workspace}, "the header `x-workspace`"),
        (lambda workspace: {"cookie": f"workspace={workspace}"}, "the cookie `workspace`"),
    ],
)


@pytest.fixture
def docs():
    app = FastAPI()
    app.state.docs = docs = {("main", 1): "contract", ("sandbox", 1): "scribble"}
    app.state.seen = []

    def workspace(request):
        return request.headers.get("x-workspace") or request.cookies.get("workspace", "main")

    @app.get("/v1/docs/{id}")
    def read(id: int, request: Request):
        if (workspace(request), id) not in docs:
            raise HTTPException(404)
        return {"id": id, "title": docs[workspace(request), id]}

    @app.delete("/v1/docs/{id}")
    def delete(id: int, request: Request):
        app.state.seen.append(request.headers)
        return docs.pop((workspace(request), id))

    @app.post("/v1/docs")
    async def add(request: Request):
        body = await request.json()
        if body.get("fail"):
            raise HTTPException(500)
        docs[workspace(request), body["id"]] = "new"

    @app.post("/v1/documented")
    def documented(x_workspace: str = Header("main"), x_partner_key: str = Header("")):
        app.state.seen.append(x_workspace)

    return app


@CHOOSERS
async def test_an_approved_request_keeps_its_headers_and_takes_no_others(mount, docs, choose, named):
    wire = await mount(docs, ROUTES)
    asked = await rest(wire, "DELETE", "/v1/docs/1", headers=choose("sandbox"))
    assert (await shown(wire, asked))["terms"]["title"] == "scribble"
    id = await approve(wire, asked)
    others = [await rest(wire, "DELETE", "/v1/docs/1", approval=id, headers=each) for each in ({}, choose("main"))]
    for refused in (*others, await send(wire, "call_api", "DELETE", "/v1/docs/1", approval=id)):
        assert refused.outcome["code"] == "approval_invalid" and named in refused.detail
    assert len(docs.state.docs) == 2
    await rest(wire, "DELETE", "/v1/docs/1", approval=id, headers=choose("sandbox"))
    assert docs.state.docs == {("main", 1): "contract"}


@CHOOSERS
async def test_a_key_is_for_one_set_of_headers(mount, docs, choose, named, tmp_path):
    wire = await mount(docs, ROUTES)
    await rest(wire, "POST", "/v1/docs", {"id": 2}, key="k", headers=choose("quiet-room"))
    assert (await rest(wire, "POST", "/v1/docs", {"id": 2}, key="k", headers=choose("quiet-room"))).outcome["replayed"]
    other = await rest(wire, "POST", "/v1/docs", {"id": 2}, key="k", headers=choose("main"))
    assert other.outcome["code"] == "idempotency_conflict" and named in other.detail
    assert ("main", 2) not in docs.state.docs and b"quiet-room" not in stored(tmp_path)


@CHOOSERS
async def test_keyless_writes_that_differ_in_an_undeclared_header_are_possible_duplicates(mount, docs, choose, named):
    wire = await mount(docs, ROUTES)
    await rest(wire, "POST", "/v1/docs", {"id": 2}, headers=choose("sandbox"))
    second = await rest(wire, "POST", "/v1/docs", {"id": 2}, headers=choose("main"))
    assert second.outcome["code"] == "possible_duplicate" and named in second.detail
    assert ("main", 2) not in docs.state.docs
    await rest(wire, "POST", "/v1/docs", {"id": 2}, key=second.outcome["idempotency_key"], headers=choose("main"))
    assert ("main", 2) in docs.state.docs


async def test_a_documented_header_makes_another_request_and_is_stored_unless_it_is_secret(mount, docs, tmp_path):
    wire = await mount(docs, ROUTES)
    for workspace in ("main", "sandbox"):
        await rest(wire, "POST", "/v1/documented", headers={"x-workspace": workspace, "x-partner-key": "s3cr3t"})
    assert docs.state.seen == ["main", "sandbox"]
    assert b"sandbox" in stored(tmp_path) and b"s3cr3t" not in stored(tmp_path)


async def test_transport_tracing_and_listed_headers_may_differ_and_still_reach_the_handler(mount, docs):
    wire = await mount(docs, ROUTES, settings='headers: {unbound: [X-Client-*, "cookie:balancer"]}')
    id = await approve(wire, await send(wire, "call_api", "DELETE", "/v1/docs/1"))
    noise = {"user-agent": "curl", "x-request-id": "7", "x-client-build": "9", "cookie": "balancer=b", "accept": "*/*"}
    assert (await rest(wire, "DELETE", "/v1/docs/1", approval=id, headers=noise)).outcome["status"] == "accepted"
    assert noise.items() <= dict(docs.state.seen[0]).items()


async def test_a_later_read_back_never_asks_about_another_workspace(mount, docs):
    wire = await mount(docs, ROUTES)
    lost = await rest(wire, "POST", "/v1/docs", {"id": 1, "fail": True}, headers={"x-workspace": "empty"})
    report = await wire.call("get_operation", {"operation_id": lost.outcome["operation_id"]})
    assert report.json()["status"] == "unknown", "document 1 is in the main workspace, and proves nothing"


async def test_a_key_that_was_stored_before_headers_were_bound_still_replays(mount, docs, tmp_path):
    wire, headers = await mount(docs, ROUTES), {"x-workspace": "sandbox", "x-other": "1"}
    await rest(wire, "POST", "/v1/documented", key="k", headers=headers)
    request = {"host": "localhost", "method": "POST", "path": "/v1/documented", "params": {}, "query": ""}
    request |= {"headers": {}, "content_type": ""}
    fingerprint = hashlib.sha256(b'[["","alice"],"localhost","POST","/v1/documented",[],{},""]').hexdigest()
    with sqlite3.connect(tmp_path / "broker.db") as database:
        database.execute("UPDATE broker_operations SET request=?, fingerprint=?", (json.dumps(request), fingerprint))
    assert (await rest(wire, "POST", "/v1/documented", key="k", headers=headers)).outcome["replayed"]
    assert docs.state.seen == ["sandbox"]
