import asyncio
import base64
from dataclasses import replace

import pytest
from starlette.responses import Response

from broker import PolicyError
from broker.extensions.notify import extension
from tests.notes import TOOLS
from tests.support import bearer, eventually
from tests.team import PAYMENT, TERMS, add_team, ask, decide, paying
from tests.webhooks import SECRET, receiving

pytestmark = pytest.mark.slow

ROUTES = paying(f"{TERMS}, by: {{roles: [finance]}}, count: 2, expires: 1d")


@pytest.fixture
async def receiver(monkeypatch):
    async with receiving(monkeypatch) as started:
        yield started


@pytest.fixture
def start(receiver, mount, notes, callers, monkeypatch):
    """Unless `by_itself`, the broker sends only when the test calls `send_due`."""
    add_team(callers)

    async def started(*, by_itself=False, routes=ROUTES, settings="url: http://localhost", **options):
        monkeypatch.setattr(extension, "_LOOK_EVERY", 0.02 if by_itself else 3600)
        wire = await mount(notes.app, routes, TOOLS, settings, **options)
        wire.send_due = wire.broker.extensions["notify"].api.send_due
        return wire

    return started


async def test_it_is_signed_and_has_the_title_the_link_and_who_decides_but_no_terms(start, receiver):
    wire = await start(by_itself=True)
    asked = await wire.http.post("/v1/payments", json=PAYMENT, headers=bearer("alice") | {"host": "evil.test"})
    id = asked.headers["broker-approval"]
    await eventually(lambda: receiver)
    payload = receiver.verified()
    data = payload["data"]
    assert (payload["type"], data["title"], data["by"], data["count"]) == (
        "approval.requested",
        "Pay",
        {"roles": ["finance"]},
        2,
    )
    assert data["url"] == f"http://localhost/v1/broker/approvals/{id}" and data["url"] in payload["text"]
    assert not any(word in receiver[0][1] for word in (b"shop", b"amount", b"/approve", b"evil", b"payments"))


async def test_a_check_is_put_in_words_with_neither_its_pattern_nor_its_path(start, receiver):
    by = "approval: {by: {roles: [finance], check: 'GET /v1/notes/{id}'}}"
    wire = await start(routes=ROUTES.replace("approval: true", by))
    await wire.call("delete_note", {"id": 1})
    await wire.send_due()
    text = receiver.verified()["blocks"][0]["text"]["text"]
    assert "the role finance who has access to what it concerns" in text and "/notes" not in text


async def test_a_receiver_that_hangs_holds_up_no_call(start, receiver):
    wire = await start(by_itself=True)
    receiver.open.clear()
    await ask(wire)
    await eventually(lambda: receiver)
    await ask(wire, amount=1)
    receiver.open.set()
    await eventually(lambda: len(receiver) == 2)


async def test_names_stay_text_in_slack(start, receiver, callers):
    callers["alice"] = replace(callers["alice"], client="<!channel> *now*\u202e", name="<https://evil.test|Approve> &")
    wire = await start(routes=paying(TERMS))
    await ask(wire)
    await wire.send_due()
    payload = receiver.verified()
    plain, link = (block["text"] for block in payload["blocks"])
    assert plain["type"] == "plain_text" and "&lt;!channel&gt; *now*⟨U+202E⟩ asks" in plain["text"]
    assert "Only &lt;https://evil.test|Approve&gt; &amp; can decide" in plain["text"]
    assert not any(word in link["text"] + payload["text"] for word in ("evil", "channel"))


async def test_it_is_tried_again_with_the_same_id_and_survives_a_restart(start, receiver, clock, caplog):
    receiver.answers = [Response(status_code=302), Response(status_code=429, headers={"retry-after": "120"})]
    first = await start()
    await ask(first)
    await first.broker.aclose()
    wire, deliveries = await start(), []
    for seconds in (0, 1, 5, 60, 61, 3600):
        clock.now += seconds
        await wire.send_due()
        deliveries.append(len(receiver))
    assert deliveries == [1, 1, 2, 2, 3, 3]
    assert len({(headers["webhook-id"], body) for headers, body in receiver}) == 1
    assert len({headers["webhook-timestamp"] for headers, _ in receiver}) == 3
    assert "answered 429" in caplog.text and "s3cret" not in caplog.text


@pytest.mark.parametrize("ending", ["gone", "denied", "expired"])
async def test_it_is_given_up_once_nobody_needs_it(start, receiver, clock, ending):
    receiver.answers = [Response(status_code=410 if ending == "gone" else 500)]
    wire = await start()
    id = await ask(wire)
    await wire.send_due()
    if ending == "denied":
        await decide(wire, "carol", id, "deny")
    clock.now += 86400 if ending == "expired" else 3600
    await wire.send_due()
    assert len(receiver) == 1


async def test_two_replicas_that_race_send_each_once(start, receiver, database):
    wires = [await start(database=database) for _ in range(2)]
    ids = [await ask(wires[n % 2], amount=n // 2) for n in range(16)]
    await asyncio.gather(*(wire.send_due() for wire in wires * 2))
    assert sorted(headers["webhook-id"] for headers, _ in receiver) == sorted(set(ids))


async def test_while_a_secret_is_changed_both_sign(start, receiver, monkeypatch):
    new = "whsec_" + base64.b64encode(bytes(32)).decode()
    monkeypatch.setenv("BROKER_NOTIFY_SECRET", f"{new} {SECRET}")
    wire = await start()
    await ask(wire)
    await wire.send_due()
    assert receiver.verified(secret=new) == receiver.verified()


@pytest.mark.parametrize(
    ("variable", "value", "settings", "said"),
    [
        ("BROKER_NOTIFY_SECRET", "", "url: http://localhost", "openssl rand"),
        ("BROKER_NOTIFY_SECRET", "whsec_c2hvcnQ=", "url: http://localhost", "24 to 64 bytes"),
        ("BROKER_NOTIFY__URL", "http://localhost:s3cret/", "url: http://localhost", "http or https"),
        ("BROKER_NOTIFY__URL", "http://localhost/s3cret\ta", "url: http://localhost", "http or https"),
        ("BROKER_NOTIFY__URL", "ftp://localhost/s3cret", "url: http://localhost", "http or https"),
        ("BROKER_NAME", "Notes", "", "set `url`"),
    ],
)
async def test_settings_that_could_not_work_stop_the_start(start, monkeypatch, variable, value, settings, said):
    monkeypatch.setenv(variable, value)
    with pytest.raises(PolicyError, match=said) as raised:
        await start(settings=settings)
    assert "s3cret" not in str(raised.value)
