import asyncio
import socket
from dataclasses import replace
from email import message_from_bytes, policy

import pytest
from aiosmtpd.smtp import SMTP
from aiosmtplib import SMTPException

from broker.core.digest import digest
from broker.core.grant import Grant
from broker.core.outcome import Refusal, Stop
from broker.effects.mail import Mail, MailAttachment, Mailer

NOTES = MailAttachment("notes.txt", b"one\r\ntwo\n\x00\xff", "text/plain", version=2)
MAIL = Mail(("b@example.com", "a@example.com"), "Release", "It is out.\n", (NOTES,))


class Inbox(list):
    """Refuses a recipient whose name is a reply code, and answers DATA with `reply`; None drops the line."""

    reply = "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if (name := address.partition("@")[0]).isdigit():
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
async def mailer(inbox):
    loop = asyncio.get_running_loop()
    async with await loop.create_server(lambda: SMTP(inbox, hostname="localhost"), "127.0.0.1", 0) as server:
        yield Mailer("127.0.0.1", server.sockets[0].getsockname()[1], "tracker@example.com")


def grant_for(mailer, mail):
    return Grant("apr_1", digest(mailer.terms(mail)), None)


async def test_what_arrives_is_what_the_terms_said(mailer, inbox):
    terms = mailer.terms(MAIL)
    message_id = await mailer.send(MAIL, grant_for(mailer, MAIL))

    [(recipients, message)] = inbox
    [attached] = message.iter_attachments()
    assert recipients == terms["audience"] == ["a@example.com", "b@example.com"]
    assert (message["Subject"], message["Message-ID"]) == (terms["subject"], message_id)
    assert message.get_body().get_content().splitlines() == ["It is out."]
    assert (attached.get_filename(), attached.get_payload(decode=True)) == ("notes.txt", NOTES.content)
    assert (terms["attachments"][0]["version"], terms["route"]) == (2, f"smtp://127.0.0.1:{mailer.port}")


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
async def test_mail_that_differs_from_the_approved_is_not_sent(mailer, inbox, change):
    with pytest.raises(Refusal) as refusal:
        await mailer.send(replace(MAIL, **change), grant_for(mailer, MAIL))
    assert (refusal.value.outcome.code, inbox) == ("approval_invalid", [])


async def test_a_grant_covers_one_route_and_one_mail(mailer, inbox):
    with pytest.raises(Refusal):
        await mailer.send(MAIL, grant_for(replace(mailer, port=mailer.port + 1), MAIL))
    grant = grant_for(mailer, MAIL)
    await mailer.send(MAIL, grant)
    with pytest.raises(RuntimeError):
        await mailer.send(MAIL, grant)
    assert len(inbox) == 1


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
async def test_text_in_a_subject_or_a_name_stays_text(mailer, inbox, text):
    attachment = MailAttachment(text, b"x", "text/plain\r\nBcc: spy@example.com")
    await mailer.send(Mail(("a@example.com",), text, "", (attachment,), sender_name=text), None)

    [(recipients, message)] = inbox
    [attached] = message.iter_attachments()
    assert recipients == ["a@example.com"]
    assert message.keys() == ["From", "To", "Subject", "Date", "Message-ID", "MIME-Version", "Content-Type"]
    assert attached.keys() == ["Content-Type", "Content-Disposition", "Content-Transfer-Encoding"]
    assert message["Subject"] == text
    assert [(one.display_name, one.addr_spec) for one in message["From"].addresses] == [(text, mailer.sender)]


async def test_a_body_cannot_end_the_mail_and_start_another(mailer, inbox):
    body = "Grüße 😀\r\n.\r\nMAIL FROM:<a@example.com>\nRCPT TO:<spy@example.com>\n.\nFrom here\n" + "x" * 2000
    await mailer.send(Mail(("a@example.com",), "Hi", body), None)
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
async def test_when_the_server_says_no_nobody_gets_the_mail(mailer, inbox, to, reply, status):
    inbox.reply = reply
    with pytest.raises(Stop) as stop:
        await mailer.send(replace(MAIL, to=to), None)
    assert (stop.value.outcome.status, stop.value.outcome.effects, inbox) == (status, "not_started", [])


async def test_a_server_that_is_down_or_lacks_required_tls_is_unavailable(mailer, inbox):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for broken in [replace(mailer, port=closed.getsockname()[1]), replace(mailer, tls="starttls")]:
            with pytest.raises(Stop) as stop:
                await broken.send(MAIL, None)
            assert (stop.value.outcome.status, inbox) == ("unavailable", [])


def test_tls_is_required_away_from_loopback():
    assert Mailer("mail.example.com", 587, "tracker@example.com").tls == "starttls"


@pytest.mark.parametrize("reply", [None, "500 Error", "451 Error"])
async def test_a_lost_or_broken_reply_after_data_claims_nothing(mailer, inbox, reply):
    inbox.reply = reply
    with pytest.raises(SMTPException):
        await mailer.send(MAIL, None)
    assert len(inbox) == 1
