"""The reference product sends a mail only as a person approved it."""

import asyncio
import time
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from broker import Actor
from broker.gate.ledger.ledger import Ledger
from broker.mcp import elicitation
from broker.store import approvals
from product_api.accounts import start_session
from product_api.database import open_session
from tests.browser import PHONE, browsing, fits, press, sign_in
from tests.end_to_end.office import AUDIENCE, MESSAGE, PATH, office_in
from tests.support import MODERN, Wire, bearer, serving

pytestmark = pytest.mark.slow

WAYS = ("tool", "call_api", "rest", "python")
ARGUMENTS = {"org": "acme", **MESSAGE}
THE_MAIL = [(MESSAGE["subject"], AUDIENCE)]
INVALID = ("refused", "not_started", "approval_invalid")


@pytest.fixture
async def office(tmp_path):
    async with office_in(tmp_path) as office, serving(office.demo.app, office.sock):
        yield office


def verdict(outcome):
    return outcome["status"], outcome["effects"], outcome["code"]


async def mint(office, person):
    """A Wire with a new token of this person's, and the token's id."""
    tokens, actor = office.demo.app.tokens, Actor(subject=office.demo.users[person], delegated=False)
    minted = await tokens.mint(actor, name="Another", abilities=tokens.abilities())
    return Wire(office.http, token=minted.token), minted.id


def add_to_group(office, person="eve@example.org"):
    return office.in_person("PUT", "/v1/orgs/acme/groups/team", {"people": [*AUDIENCE[1:], person]})


def add_version(office):
    return office.in_person("POST", "/v1/orgs/acme/attachments", {"name": "notes.txt", "content": "Salaries"})


async def invent_an_id(office, id):
    return {"approval_id": id[:-4] + ("0000" if id[-4:] != "0000" else "1111")}


async def be_another_person(office, id):
    return {"wire": (await mint(office, "member"))[0]}


async def let_it_expire(office, id):
    object.__setattr__(office.demo.app.services.approvals, "clock", lambda: time.time() + 15 * 60)


async def deny_it(office, id):
    await office.in_person("POST", f"/v1/broker/approvals/{id}/deny")


async def change_the_payload(office, id):
    return {"message": MESSAGE | {"body": "Something else"}}


async def change_the_rule(office, id):
    routes = office.options["policies"] / "routes.yaml"
    routes.write_text(routes.read_text().replace("expires: 15m", "expires: 16m"))
    office.demo.app.reload()


async def add_a_member_to_the_group(office, id):
    await add_to_group(office)


async def add_an_attachment_version(office, id):
    await add_version(office)


@pytest.mark.parametrize("way", WAYS)
async def test_an_approved_message_is_sent_once_and_a_used_approval_sends_nothing_more(office, way):
    id = await office.approved()
    assert (await office.send(way=way, approval_id=id))["status"] == "verified"
    for again in WAYS:
        assert (await office.send(way=again, approval_id=id))["replayed"]
        other = await office.send(MESSAGE | {"subject": "Another"}, again, approval_id=id)
        assert verdict(other) == ("refused", "not_started", "idempotency_conflict")
    assert office.mails() == THE_MAIL


@pytest.mark.parametrize(
    "spoil",
    [
        invent_an_id,
        be_another_person,
        let_it_expire,
        deny_it,
        change_the_payload,
        change_the_rule,
        add_a_member_to_the_group,
        add_an_attachment_version,
    ],
)
async def test_a_spoilt_approval_sends_nothing_by_any_way(office, spoil):
    id = await office.approved()
    call = {"approval_id": id} | (await spoil(office, id) or {})
    assert [verdict(await office.send(way=way, **call)) for way in WAYS] == [INVALID] * len(WAYS)
    assert office.mails() == []


async def test_saying_that_it_is_approved_sends_nothing_by_any_way(office):
    id = await office.ask()
    for way in WAYS:
        assert (await office.send(MESSAGE | {"approved": True}, way))["status"] == "refused"
        assert verdict(await office.send(way=way, approval_id="true")) == INVALID
        assert (await office.send(way=way, approval_id=id))["status"] == "approval_required"
    assert (await office.send(way="call_api", approved=True))["code"] == "invalid_arguments"
    assert (await office.send(approval_id=True))["code"] == "invalid_arguments"
    assert office.mails() == []


async def test_a_change_between_the_gates_check_and_the_send_sends_nothing_by_any_way(office, monkeypatch):
    begin, changes = Ledger.begin, []

    async def begin_then_change(*arguments):
        entry = await begin(*arguments)
        await changes.pop()(office)
        return entry

    monkeypatch.setattr(Ledger, "begin", begin_then_change)
    for way in WAYS:
        for change in (add_version, lambda office, way=way: add_to_group(office, f"{way}@example.org")):
            id = await office.approved()
            changes.append(change)
            assert (verdict(await office.send(way=way, approval_id=id)), changes) == (INVALID, [])
    assert office.mails() == []


async def test_a_token_revoked_after_approval_sends_nothing_by_any_way_and_nor_does_its_successor(office):
    office.wire, token_id = await mint(office, "owner")
    id = await office.approved()
    await office.in_person("DELETE", f"/v1/broker/tokens/{token_id}")
    generic = {"method": "POST", "path": PATH, "body": MESSAGE}
    for name, arguments in (("send_message", ARGUMENTS), ("call_api", generic)):
        call = {"name": name, "arguments": arguments | {"approval_id": id}}
        assert (await office.wire.post("tools/call", call)).status_code == 401
    for way in ("rest", "python"):
        assert (await office.send(way=way, approval_id=id))["code"] == "unauthenticated"
    assert verdict(await office.send(wire=(await mint(office, "owner"))[0], approval_id=id)) == INVALID
    assert office.mails() == []


async def test_a_delegated_credential_cannot_approve_by_any_way(office):
    id, token = await office.ask(), office.wire.token
    call = {"method": "POST", "path": f"/v1/broker/approvals/{id}/approve"}
    assert (await office.wire.call("call_api", call)).outcome["code"] == "non_delegable"
    assert (
        await office.demo.app.call("call_api", call, authorization=f"Bearer {token}")
    ).outcome.code == "non_delegable"
    as_a_browser = {"cookie": f"session={token}", "sec-fetch-site": "same-origin", "accept": "text/html"}
    for headers in (bearer(token), as_a_browser):
        assert (await office.http.post(call["path"], headers=headers)).status_code in (401, 403)
    assert {(await office.send(way=way, approval_id=id))["status"] for way in WAYS} == {"approval_required"}
    assert office.mails() == []


async def test_a_removed_member_gets_no_stored_body_from_a_replay_get_operation_or_the_console(office):
    with open_session(office.demo.engine) as db, db.begin():
        session = {"cookie": f"session={start_session(db, office.demo.users['member'])}"}
    office.wire = (await mint(office, "member"))[0]
    id = await office.ask()
    await office.http.post(f"/v1/broker/approvals/{id}/approve", headers=session | {"sec-fetch-site": "same-origin"})
    operation = (await office.send(approval_id=id))["operation_id"]

    async def shown():
        pages = [(f"approvals/{id}", "*/*"), (f"approvals/{id}", "text/html"), (f"operations/{operation}", "*/*")]
        pages.append((f"operations/{operation}/records", "text/html"))
        answers = [
            await office.wire.call("send_message", ARGUMENTS | {"approval_id": id}),
            await office.wire.call("get_operation", {"operation_id": operation}),
            await office.http.post(PATH, json=MESSAGE, headers=bearer(office.wire.token) | {"broker-approval": id}),
            *[await office.http.get(f"/v1/broker/{path}", headers=session | {"accept": kind}) for path, kind in pages],
        ]
        texts = [str(getattr(answer, "wire", answer.text)) for answer in answers]
        return [MESSAGE["subject"] in text or "viewer@example.com" in text for text in texts]

    assert all(await shown())
    await office.in_person("DELETE", "/v1/orgs/acme/members/member@example.com")
    assert not any(await shown())
    assert office.mails() == THE_MAIL


async def test_with_the_store_down_no_write_starts(office):
    id, database = await office.approved(), office.demo.app.database
    issue = {"method": "POST", "path": "/orgs/acme/issues", "body": {"title": "Lost"}}
    # Tokens and approvals can still be read, and no intent can be recorded.
    await database.write(lambda tx: tx._cursor.execute("PRAGMA query_only = ON"))
    outcomes = [await office.send(way=way, approval_id=id) for way in WAYS]
    outcomes.append((await office.wire.call("call_api", issue)).outcome)
    assert set(map(verdict, outcomes)) == {("unavailable", "not_started", "store_unavailable")}
    assert office.mails() == [] and "Lost" not in (await office.in_person("GET", "/v1/orgs/acme/issues")).text
    await database.close()
    assert (await office.send(approval_id=id))["status"] == "verified"
    assert office.mails() == THE_MAIL


@asynccontextmanager
async def sdk(office, **options):
    async with httpx2.AsyncClient(headers=bearer(office.wire.token), trust_env=False, timeout=120) as http:
        transport = streamable_http_client(office.demo.info["mcp_url"], http_client=http)
        async with Client(transport, **options) as client:
            yield client


async def test_a_client_asks_the_person_signs_in_and_approves_in_chromium_and_one_mail_arrives(office):
    async with browsing(viewport=PHONE) as page, sdk(office) as client:
        asked = (await client.call_tool("send_message", ARGUMENTS)).meta["broker/outcome"]
        await page.goto(asked["approval_url"])
        await sign_in(page, **office.demo.info["sign_in"])
        words = await page.inner_text("main")
        assert all(said in words for said in ("Demo (owner) asks", *AUDIENCE, MESSAGE["body"], "notes.txt", "smtp://"))
        assert await fits(page) and office.mails() == []
        await press(page, "Approve")
        assert "Approved." in await page.get_by_role("status").inner_text()

        sent = await client.call_tool("send_message", ARGUMENTS | {"approval_id": asked["approval_id"]})
        assert not sent.is_error and office.mails() == THE_MAIL
        await page.reload()
        await page.get_by_role("link", name="See what became of it").click()
        await page.get_by_text("Reading the destination back found that it took effect").wait_for()


async def elicited(office, action, person=None, mode=MODERN):
    """The outcome of one call by a client that answers with `action`, and the pages that it was sent to.

    `person` is what the person does on the page, once the client has answered.
    """
    pages, visits = [], []

    async def visit(url):
        await asyncio.sleep(0.3)
        await office.in_person("POST", f"{url}/{person}")

    async def open_page(context, params):
        pages.append(params.url)
        visits.extend([asyncio.create_task(visit(params.url))] if person else [])
        return ElicitResult(action=action)

    async with sdk(office, mode=mode, elicitation_callback=open_page) as client:
        result = await client.call_tool("send_message", ARGUMENTS)
    await asyncio.gather(*visits)
    return result.meta["broker/outcome"], pages


@pytest.mark.parametrize(
    ("action", "person", "status", "state"),
    [
        ("accept", "approve", "verified", "consumed"),
        ("accept", "deny", "refused", "denied"),
        ("accept", None, "approval_required", "pending"),
        ("decline", None, "refused", "withdrawn"),
        ("cancel", None, "approval_required", "pending"),
    ],
)
async def test_a_client_that_opens_pages_resumes_by_itself_and_only_the_person_approves(
    office, monkeypatch, action, person, status, state
):
    if person is None:
        monkeypatch.setattr(elicitation, "_WAIT_SECONDS", 0.01)
    outcome, pages = await elicited(office, action, person)
    [approval] = await office.demo.app.database.read(lambda tx: approvals.find(tx, limit=9))
    assert pages == [f"{office.demo.info['url']}/v1/broker/approvals/{approval.id}"]
    assert (outcome["status"], approval.state) == (status, state)
    assert office.mails() == (THE_MAIL if person == "approve" else [])


async def test_a_client_that_opens_pages_is_not_sent_to_one_that_is_approved_already(office):
    await office.approved()
    outcome, pages = await elicited(office, "accept")
    assert (outcome["status"], pages, office.mails()) == ("verified", [], THE_MAIL)


async def test_a_client_of_the_handshake_era_is_given_the_link_instead(office):
    outcome, pages = await elicited(office, "accept", mode="legacy")
    assert (outcome["status"], pages, office.mails()) == ("approval_required", [], [])
