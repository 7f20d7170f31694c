import asyncio
import socket
import sys
from dataclasses import replace
from email import message_from_bytes, policy

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from broker import Mail, MailAttachment, Mailer, Refusal
from tests.extensions.effects.conftest import SECRET

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Requiring AUTH")]

SENDER = "tracker@example.com"
NOTES = MailAttachment("notes.txt", b"one\r\ntwo\n\x00\xff", "text/plain", version=2)
MAIL = Mail(("b@example.com", "a@example.com"), "Release", "It is out.\n", (NOTES,))


class Inbox(list):
    """Refuses a recipient whose name is a reply code, and answers DATA with `reply`; None drops the line."""

    reply = "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        name = address.partition("@")[0]
        if name.isdigit():
            return f"{name} No"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.reply != "554 No":
            self.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        if self.reply is None:
            server.transport.abort()
        return self.reply or "250 OK"


@pytest.fixture
def inbox():
    return Inbox()


@pytest.fixture
async def post(bench, inbox):
    """`bench`, with a destination on a server that asks for the secret."""

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"relay", SECRET.encode()), handled=False)

    def serve():
        return SMTP(inbox, hostname="localhost", authenticator=check, auth_required=True, auth_require_tls=False)

    async with await asyncio.get_running_loop().create_server(serve, "127.0.0.1", 0) as server:
        url = f"smtp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await bench.name("mail", url, account=SENDER, options={"username": "relay"})
        yield bench


async def send(post, mail):
    post.mail = mail
    return await post.run("mail", {})


async def test_what_arrives_is_what_the_terms_said(post, inbox):
    sent = await send(post, MAIL)
    terms, message_id = sent.json()["terms"], sent.json()["result"]["message_id"]

    [(recipients, message)] = inbox
    [attached] = message.iter_attachments()
    assert sent.verdict == ("accepted", "completed", "ok")
    assert recipients == terms["audience"] == ["a@example.com", "b@example.com"]
    assert (message["Subject"], message["Message-ID"]) == (terms["subject"], message_id)
    assert message.get_body().get_content().splitlines() == ["It is out."]
    assert (attached.get_filename(), attached.get_payload(decode=True)) == ("notes.txt", NOTES.content)
    assert (terms["attachments"][0]["version"], terms["route"]) == (2, post.destination.url)


@pytest.mark.parametrize(
    "change",
    [
        {"to": (*MAIL.to, "c@example.com")},
        {"subject": "Other"},
        {"body": "Other"},
        {"sender_name": "Other"},
        {"reply_to": "c@example.com"},
        {"attachments": (replace(NOTES, version=3),)},
        {"attachments": (replace(NOTES, content=NOTES.content[::-1]),)},
    ],
)
async def test_mail_that_differs_from_the_approved_is_not_sent(post, inbox, change):
    post.mail = MAIL
    post.in_handler = lambda: setattr(post, "mail", replace(MAIL, **change))
    assert ((await post.run("mail", {}, approve=True)).outcome["code"], inbox) == ("approval_invalid", [])


async def test_a_destination_bounds_the_audience(post, inbox):
    await post.rename(touches=["*@example.com"])
    refused = await send(post, replace(MAIL, to=("a@example.com", "spy@example.org")))
    assert (refused.outcome["code"], inbox) == ("destination_denied", [])


@pytest.mark.parametrize("mark", ["\r\n", "\n", "\r", "\x0b", "\x85", "\u2028", "\x00", "\ud800"])
def test_a_line_break_in_a_subject_or_a_name_is_refused(mark):
    text = f"Hello{mark}Bcc: spy@example.com"
    for value, name in [(MAIL, "subject"), (MAIL, "sender_name"), (NOTES, "name")]:
        with pytest.raises(Refusal, match="one line"):
            replace(value, **{name: text})


@pytest.mark.parametrize(
    "address",
    [
        "a@example.com, spy@example.com",
        "a@example.com>\r\nRCPT TO:<spy@example.com",
        "a@example.com\n",
        "A <spy@example.com>",
        '"a@example.com"@example.org',
        "spy%example.org@example.com",
        "=?utf-8?q?spy=40example.org=2C?=@example.com",
        "team",
    ],
)
def test_an_address_is_one_plain_mailbox(address):
    for change in [{"to": (address,)}, {"reply_to": address}]:
        with pytest.raises(Refusal, match="plain email address"):
            replace(MAIL, **change)


@pytest.mark.parametrize(
    "text",
    [
        "=?utf-8?q?Hi=0D=0ABcc:_spy@example.com?=",
        'x" <spy@example.com>, "y',
        "x\\",
        "Grüße <spy@example.com>,",
        "Bcc: spy@example.com " * 11 + "end",
    ],
)
async def test_text_in_a_subject_or_a_name_stays_text(post, inbox, text):
    attachment = MailAttachment(text, b"x", "text/plain\r\nBcc: spy@example.com")
    await send(post, Mail(("a@example.com",), text, "", (attachment,), sender_name=text))

    [(recipients, message)] = inbox
    [attached] = message.iter_attachments()
    assert recipients == ["a@example.com"]
    assert message.keys() == ["From", "To", "Subject", "Date", "Message-ID", "MIME-Version", "Content-Type"]
    assert attached.keys() == ["Content-Type", "Content-Disposition", "Content-Transfer-Encoding"]
    assert message["Subject"] == text
    assert [(one.display_name, one.addr_spec) for one in message["From"].addresses] == [(text, SENDER)]


async def test_a_body_cannot_end_the_mail_and_start_another(post, inbox):
    body = "Grüße 😀\r\n.\r\nMAIL FROM:<a@example.com>\nRCPT TO:<spy@example.com>\n.\nFrom here\n" + "x" * 2000
    await send(post, Mail(("a@example.com",), "Hi", body))
    [(recipients, message)] = inbox
    assert (recipients, message.get_content().splitlines()) == (["a@example.com"], body.splitlines())


@pytest.mark.parametrize(
    ("to", "reply", "status"),
    [
        (("550@example.com",), "250 OK", "refused"),
        (("1a@example.com", "550@example.com", "z@example.com"), "250 OK", "refused"),
        (("1a@example.com", "450@example.com"), "250 OK", "unavailable"),
        (("a@example.com",), "554 No", "refused"),
    ],
)
async def test_when_the_server_says_no_nobody_gets_the_mail(post, inbox, to, reply, status):
    inbox.reply = reply
    assert ((await send(post, replace(MAIL, to=to))).verdict[:2], inbox) == ((status, "not_started"), [])


async def test_a_server_that_is_down_lacks_tls_or_refuses_the_secret_is_unavailable(post, inbox):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for change in [
            {"options": {"username": "relay", "starttls": "yes"}},
            {"options": {"username": "another"}},
            {"url": f"smtp://127.0.0.1:{closed.getsockname()[1]}"},
        ]:
            await post.rename(**change)
            assert ((await send(post, MAIL)).outcome["code"], inbox) == ("mail_unavailable", [])


async def test_tls_is_required_away_from_loopback(post, inbox):
    post.resolve("mail.test", "127.0.0.1")
    await post.rename(url=post.destination.url.replace("127.0.0.1", "mail.test"))
    assert ((await send(post, MAIL)).outcome["code"], inbox) == ("mail_unavailable", [])
    await post.rename(options={"username": "relay", "starttls": "no"})
    assert ((await send(post, MAIL)).outcome["status"], len(inbox)) == ("accepted", 1)


@pytest.mark.parametrize("reply", [None, "500 Error", f"451 {SECRET}"], ids=["lost", "500", "451"])
async def test_a_lost_or_broken_reply_after_data_is_unknown_until_it_is_read_back(post, inbox, reply):
    async def delivered(message_id):
        return any(message["Message-ID"] == message_id for _, message in inbox)

    inbox.reply = reply
    lost = await send(post, MAIL)
    assert lost.outcome["status"] == await post.status(lost) == "unknown"
    post.effects.adapters["mail"] = Mailer(delivered)
    assert (await post.status(lost), len(inbox)) == ("verified", 1)
    inbox.reply = "250 OK"
    assert (await send(post, MAIL)).outcome["status"] == "verified"


async def test_without_the_mail_extra_nothing_is_sent_and_the_answer_names_it(post, inbox, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiosmtplib", None)
    sent = await send(post, MAIL)
    assert sent.verdict == ("unavailable", "not_started", "mail_unavailable")
    assert "pip install 'tool-broker[mail]'" in sent.text
    assert not inbox
    with pytest.raises(Refusal, match=r"tool-broker\[mail\]"):
        await post.name("mail", post.destination.url, account=SENDER)
