import json

import pytest

from broker import Actor, wiring
from broker.extension import Extension
from broker.gate.authentication import ConsoleSignIn
from tests.browser import PHONE, browsing, fits, press
from tests.notes import ROUTES
from tests.support import bearer

pytestmark = pytest.mark.slow

PAYMENT = {"to": "the shop", "amount": 5}
WITHOUT_TERMS = ROUTES.partition("POST /v1/payments:")[0] + "POST /v1/payments: {approval: true}"


async def test_a_person_reads_who_asks_for_what_and_approves(console, notes):
    id = await console.ask()
    assert f"/v1/broker/approvals/{id}" in (await console.open("")).text
    page = await console.open(f"/approvals/{id}")
    for said in ("Laptop asks to do this as you Pay", "to the shop amount 5 fee 1", "expires in 10 minutes"):
        assert said in page.words
    assert "Approved. Go back" in (await console.open(f"/approvals/{id}/approve", form={})).words
    done = await console.wire.call("pay", PAYMENT | {"approval_id": id})
    assert notes.writes == [PAYMENT]
    assert f"/operations/{done.outcome['operation_id']}/records" in (await console.open(f"/approvals/{id}")).text
    assert "Nothing is waiting" in (await console.open("/")).words


async def test_an_approval_can_be_taken_back_until_it_is_used(console, notes):
    id = await console.ask()
    assert "Take back approval" in (await console.open(f"/approvals/{id}/approve", form={})).words
    assert "Withdrawn. You took this back" in (await console.open(f"/approvals/{id}/take-back", form={})).words
    assert (await console.open(f"/approvals/{id}/approve", form={})).status_code == 409
    assert (await console.wire.call("pay", PAYMENT | {"approval_id": id})).outcome["code"] == "approval_invalid"
    assert notes.writes == []


async def test_an_expired_approval_offers_no_button(console, clock):
    id = await console.ask()
    clock.now += 601
    page = await console.open(f"/approvals/{id}")
    assert "Expired." in page.words and "<button" not in page.text
    assert id not in (await console.open("/")).text


@pytest.mark.parametrize(("who", "status"), [("bob_in_person", 404), ("elsewhere", 404), ("alice", 403), ("x", 401)])
async def test_nobody_else_sees_or_decides_on_an_approval(console, callers, who, status):
    callers["elsewhere"] = Actor(subject="alice", tenant="other", delegated=False)
    id = await console.ask()
    for accept in ("text/html", "application/json"):
        assert id not in (await console.open("/approvals", who, accept=accept)).text
        page = await console.open(f"/approvals/{id}", who, accept=accept)
        assert page.status_code == status and "shop" not in page.text
        assert (await console.open(f"/approvals/{id}/approve", who, form={}, accept=accept)).status_code == status
    assert (await console.open(f"/approvals/{id}", accept="*/*")).json()["state"] == "pending"


@pytest.mark.parametrize(
    ("kind", "body", "shown"),
    [
        ("application/json", '{"a": 1, "a": 1e400, "b": 9007199254740993}', "a 1 a 1e400 b 9007199254740993"),
        ("application/json", '{"a": [{"b": null}, [], {}, "", " "]}', "b null empty list no fields empty text blank"),
        ("application/json", r'{"<i>\u202e": "\ud800</dd><script>"}', "<i>⟨U+202E⟩ ⟨U+D800⟩</dd><script>"),
        ("application/json", "false", "Body false"),
        ("application/json", "{broken", "Body {broken"),
        ("application/x-www-form-urlencoded", "a=b+c&a=%E2%80%8B", "a b c a ⟨U+200B⟩"),
        ("application/octet-stream", b"\xff\x00", r"\xff⟨U+0000⟩"),
        pytest.param("application/json", json.dumps([0] * 500_000 + ["last"]), '0, "last"]', id="large"),
        pytest.param("application/json", '{"a":' * 60 + '"last"' + "}" * 60, "a a last", id="deep"),
    ],
)
async def test_all_that_is_bound_is_shown_as_text(start, kind, body, shown):
    console = await start(WITHOUT_TERMS, "headers: {request: {account: X-Account}}")
    headers = bearer("alice") | {"content-type": kind, "x-account": "savings"}
    asked = await console.wire.http.post("/v1/payments?rush=yes&rush=", content=body, headers=headers)
    page = await console.open(f"/approvals/{asked.headers['broker-approval']}")
    for said in (shown, "POST /v1/payments", "rush yes rush empty text", "x-account savings", kind, "Host localhost"):
        assert said in page.words
    assert page.text.count("<script") == 1


async def test_a_field_is_left_to_the_terms_only_if_they_show_the_same_value(console):
    asked = await console.wire.http.post(
        "/v1/payments", json=PAYMENT | {"amount": "5", "fee": 0}, headers=bearer("alice")
    )
    page = await console.open(f"/approvals/{asked.headers['broker-approval']}")
    assert "Body to as in the terms amount 5 fee 0" in page.words


async def test_a_hosts_own_page_reads_the_same_as_json(console):
    id, http = await console.ask(), console.wire.http
    listed = (await http.get("/v1/broker/approvals", headers=bearer("alice_in_person"))).json()["items"]
    whole = (await http.get(f"/v1/broker/approvals/{id}", headers=bearer("alice_in_person"))).json()
    assert [(each["id"], each["client"], each["title"]) for each in listed] == [(id, "Laptop", "Pay")]
    assert (whole["terms"], json.loads(whole["body"]), whole["withheld"]) == (PAYMENT | {"fee": 1}, PAYMENT, False)
    answer = await http.post(
        f"/v1/broker/approvals/{id}/approve", headers=bearer("alice_in_person") | {"accept": "text/html"}
    )
    assert (answer.status_code, answer.json()["state"]) == (200, "approved")


async def test_a_removed_member_sees_no_terms_or_body_and_is_not_asked_to_approve(console, notes):
    id = await console.ask()
    notes.members.remove("alice")
    page, told = await console.open(f"/approvals/{id}"), await console.open(f"/approvals/{id}", accept="*/*")
    assert "shop" not in page.text + told.text + (await console.open("/approvals", accept="*/*")).text
    assert "withheld" in page.words and "/approve" not in page.text and told.json()["withheld"]


async def own_sign_in(scope):
    return Actor(subject="alice", delegated=False) if (b"cookie", b"session=console") in scope["headers"] else None


@pytest.mark.parametrize(
    ("routes", "who"),
    [(WITHOUT_TERMS, "alice_in_person"), (ROUTES + "  sensitive: true", "alice_in_person"), (ROUTES, "console")],
    ids=["no check or terms", "terms that need a body which is not stored", "the console's own sign-in"],
)
async def test_where_the_product_cannot_be_asked_only_an_open_approval_is_shown(start, routes, who):
    signs_in = Extension(sign_in=ConsoleSignIn(own_sign_in, "/sign-in"))
    console = await start(routes, prepare=lambda broker: wiring.add(signs_in, broker.services))
    id = await console.ask()
    assert "the shop" in (await console.open(f"/approvals/{id}", who)).words
    decided = await console.open(f"/approvals/{id}/approve", who, form={})
    assert "Approved." in decided.words and "withheld" not in decided.words and decided.text.count("shop") > 1
    await console.wire.call("pay", {"to": "the shop", "amount": 5, "approval_id": id})
    used = await console.open(f"/approvals/{id}", who)
    assert "it cannot be asked" in used.words and used.text.count("shop") == 1


async def test_a_phone_with_no_javascript_shows_an_awkward_request_whole_and_can_deny_it(start):
    console = await start(WITHOUT_TERMS, "login_url: /login", tcp=True)
    body = {"w" * 300: "x" * 2000, "deep": json.loads('{"key":[' * 25 + '"last"' + "]}" * 25)}
    asked = (await console.wire.http.post("/v1/payments", json=body, headers=bearer("alice"))).json()
    async with browsing(viewport=PHONE) as page:
        await page.context.add_cookies([{"name": "session", "value": "alice_in_person", "url": asked["approval_url"]}])
        await page.goto(asked["approval_url"])
        last = await page.get_by_text("last", exact=True).bounding_box()
        assert await fits(page) and last["width"] > 100 and last["x"] + last["width"] < PHONE["width"]
        await press(page, "Deny")
        assert "Denied." in await page.get_by_role("status").inner_text()


async def test_a_reason_that_is_too_long_is_kept_and_nothing_is_done(start):
    console, reason = await start(settings="admins: {subjects: [alice]}"), "no" * 300
    id = await console.ask()
    for path, more in [(f"/approvals/{id}/deny", {}), ("/oversight/suspensions", {"kind": "writes"})]:
        page = await console.open(path, form={"reason": reason} | more)
        assert page.status_code == 400 and f'value="{reason}"' in page.text and 'id="reason-error"' in page.text
    assert await console.ask() == id
