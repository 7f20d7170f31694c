"""The console answers a person's questions: which one is this, can it still work, and what came of it?"""

import pytest

from broker.console.visible import visible
from broker.store import approvals
from tests.notes import ROUTES, fail
from tests.support import bearer, eventually
from tests.team import PAYMENT, TERMS, ask, decide, pay, paying

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("summary", "body", "line"),
    [
        ("", {"subject": "Hi\nall", "to": ["a", "b", "c", "d", "e"]}, "“Hi all” to a, b, c and 2 more"),
        ("", {"amount": 5, "password": "hunter2"}, "amount: 5 · password: "),
        ("", {"title": "x" * 500, "to": "ceo"}, "x…” to ceo"),
        (
            'summary: "{body.amount} EUR for {body.payee.name}"',
            {"amount": 5, "payee": {"name": "<b>"}},
            "5 EUR for <b>",
        ),
        ('summary: "{body.missing}"', {"title": "The default"}, "The default"),
        ('summary: "Uses {body.password}"', {"password": "hunter2"}, "Uses "),
    ],
)
async def test_a_line_tells_one_request_from_another(start, summary, body, line):
    console = await start(paying("", summary))
    await console.wire.http.post("/v1/payments", json=body, headers=bearer("alice"))
    page = await console.open("/approvals")
    assert line in page.words and "hunter2" not in page.text and "<b>" not in page.text


async def test_the_line_alone_outlasts_the_object_for_whoever_decided(console, notes):
    notes.notes[1] |= {"text": "Shopping list", "colour": "mauve"}
    id = await console.ask("delete_note", {"id": 1})
    await console.open(f"/approvals/{id}/approve", form={})
    notes.after = fail()
    operation = (await console.wire.call("delete_note", {"id": 1, "approval_id": id})).outcome["operation_id"]
    for path in (f"/approvals/{id}", "/operations", f"/operations/{operation}/records"):
        page = await console.open(path)
        assert "Shopping list" in page.words and "mauve" not in page.text, path


async def test_rewording_a_rule_voids_no_approval(start, notes):
    wire = (await start(paying(TERMS))).wire
    id = await ask(wire)
    await decide(wire, "alice_in_person", id)
    (wire.broker.policies / "routes.yaml").write_text(paying(f"{TERMS}, links: {{to: /a}}", "summary: A payment"))
    wire.broker.reload()
    await pay(wire, id)
    assert notes.writes == [PAYMENT]


@pytest.mark.parametrize(("to", "href"), [("a/b?c#d", "/payees/a%2Fb%3Fc%23d"), ("..", None), ("", None)])
async def test_a_link_in_the_terms_leads_only_where_the_rule_says(start, to, href):
    console = await start(paying(f'{TERMS}, links: {{to: "/payees/{{terms.to}}"}}'))
    page = await console.open(f"/approvals/{await ask(console.wire, to=to)}")
    assert f'href="{href}"' in page.text if href else "/payees" not in page.text


async def test_the_page_says_when_the_terms_or_the_rule_have_changed(console, notes):
    id = await console.ask()
    await console.open(f"/approvals/{id}/approve", form={})
    notes.fee = 9
    words = (await console.open(f"/approvals/{id}")).words
    assert "will probably not work. What is shown below has changed since it was asked for, in: fee" in words
    assert "can do this once" not in words
    pending = await console.ask()
    (console.wire.broker.policies / "routes.yaml").write_text(ROUTES.replace("10m", "11m"))
    console.wire.broker.reload()
    page = await console.open(f"/approvals/{pending}")
    assert "The rule for this action has changed" in page.words and "/approve" not in page.text


async def test_restoring_a_rule_does_not_bring_back_the_approvals_that_its_change_voided(console, notes):
    wire, routes = console.wire, console.wire.broker.policies / "routes.yaml"
    id, under_another_rule = await ask(wire), await console.ask("delete_note", {"id": 1})
    await console.open(f"/approvals/{id}/approve", form={})
    routes.write_text(ROUTES.replace("10m", "11m"))
    wire.broker.reload()

    async def is_withdrawn():
        return (await wire.broker.services.approvals.get(id, None)).state == "withdrawn"

    await eventually(is_withdrawn)
    routes.write_text(ROUTES)
    wire.broker.reload()
    told = (await wire.call("pay", {**PAYMENT, "approval_id": id})).told
    assert "The rule for this action has changed" in told["detail"] and notes.writes == []
    assert "Withdrawn. The rule for this action has changed" in (await console.open(f"/approvals/{id}")).words
    assert (await wire.broker.services.approvals.get(under_another_rule, None)).state == "pending"


async def test_an_approval_that_was_refused_for_its_rule_stays_void(console, notes, monkeypatch):
    """An approval that another replica makes, under other rules, comes after this one has looked for them."""
    monkeypatch.setattr(approvals, "every_open", lambda tx, now: [])
    wire, routes = console.wire, console.wire.broker.policies / "routes.yaml"
    id = await ask(wire)
    await console.open(f"/approvals/{id}/approve", form={})
    routes.write_text(ROUTES.replace("10m", "11m"))
    wire.broker.reload()
    assert "Cannot work" in (await console.open("/approvals")).words
    refused = await wire.call("pay", {**PAYMENT, "approval_id": id})
    routes.write_text(ROUTES)
    wire.broker.reload()
    again = await wire.call("pay", {**PAYMENT, "approval_id": id})
    assert (refused.outcome["code"], again.outcome["code"], notes.writes) == ("approval_invalid",) * 2 + ([],)


@pytest.mark.parametrize(
    ("hook", "notice", "twin"),
    [
        (None, 'good" role="status"><b>Approved and done.', "was done less than a minute ago"),
        (
            fail(),
            'warn" role="status"><b>Approved, but nobody knows whether it took effect.</b> It broke',
            "may have worked",
        ),
        (
            fail(409),
            'bad" role="status"><b>Approved, but it was not done.</b> The answer was status 409: Conflict',
            None,
        ),
        (
            fail(429),
            'warn" role="status"><b>Approved, but the last try did nothing.</b> The answer was status 429',
            None,
        ),
    ],
)
async def test_the_page_says_what_came_of_it_and_the_next_warns_of_a_twin(console, notes, hook, notice, twin):
    wire, id = console.wire, await ask(console.wire)
    await decide(wire, "alice_in_person", id)
    notes.before = hook
    operation = (await pay(wire, id)).outcome["operation_id"]
    assert notice in (await console.open(f"/approvals/{id}")).text
    page = await console.open(f"/approvals/{await ask(wire, idempotency_key='again')}")
    if twin:
        assert twin in page.words and "Approve anyway" in page.words and f"/operations/{operation}/records" in page.text
    else:
        assert "The same thing" not in page.words


async def test_a_ruling_says_where_to_look_and_is_made_only_once_it_is_confirmed(console):
    id = await console.lose()
    assert (
        "Where to look In Tool Broker , at what /v1/notes/1" in (await console.open(f"/operations/{id}/records")).words
    )
    asked = await console.open(f"/operations/{id}/ruling?happened=false")
    assert "Are you sure that it did not happen? new words" in asked.words and "could happen twice" in asked.words
    assert (await console.wire.call("get_operation", {"operation_id": id})).json()["status"] == "unknown"
    assert (await console.open(f"/operations/{id}/ruling?happened=true", "bob_in_person")).status_code == 404


@pytest.mark.parametrize(
    "text",
    [
        "❤\ufe0f 1\ufe0f\u20e3 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 👨\u200d👩\u200d👧 🫨",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "10\xa0000\u202f€ 日本\u3000語",
        "می\u200cخواهم क्\u200dष",
    ],
)
def test_honest_text_is_not_marked(text):
    assert visible(f"{text}\r\n") == f"{text}\n"


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("pay\u200dpal a\ufe0f", 2),
        ("❤\ufe0f\ufe0f\ufe01", 2),
        ("🏴\U000e0068\U000e0069\U000e007f", 3),
        ("a\xa0\xa0\xa0b", 3),
        ("safe\rhidden", 1),
        ("\u202e001\u200f\u2028\xad", 4),
    ],
)
def test_what_can_deceive_is_marked(text, marks):
    assert visible(text).count("⟨U+") == marks


async def test_a_browser_is_never_left_with_raw_json(console):
    operation = await console.lose()
    for path, status, said in [
        ("/approvals/", 200, "Nothing is waiting"),
        ("/nowhere/", 404, "There is no page at this address"),
        (f"/operations/{operation}", 200, "Your ruling"),
    ]:
        page = await console.open(path)
        assert page.status_code == status and said in page.words, path
    assert (await console.open("/nowhere", accept="*/*")).json()["code"] == "unlisted_route"
