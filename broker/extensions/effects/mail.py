"""Sends mail by SMTP, either to the whole approved audience or to nobody."""

import asyncio
import hashlib
import re
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.charset import QP, Charset
from email.encoders import encode_base64
from email.header import Header
from email.message import Message
from email.policy import compat32
from email.utils import formatdate, quote
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from broker.config.address import LOOPBACK
from broker.config.extras import has_extra, install_command
from broker.core.outcome import Abort, BadArguments, Refusal, unavailable
from broker.extensions.effects.adapter import Adapter, Attempt, Confirm, Terms
from broker.extensions.effects.destination import Destination

if TYPE_CHECKING:
    from aiosmtplib import SMTP

# This is narrower than RFC 5322, so that every mail program reads the same mailbox. It allows no quoting, no `%` or
# `!` routes, and no encoded words.
_ADDRESS = re.compile(r"(?=.{3,254}\Z)[\w+'-]+(\.[\w+'-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", re.ASCII)
_LINE = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]{0,255}")
_LEAF_TYPE = re.compile(r"(?!message/|multipart/)[a-z0-9.+-]{1,127}/[a-z0-9.+-]{1,127}")
_NEEDS_EXTRA = f"mail needs the `mail` extra, which `{install_command('mail')}` installs"
_REJECTED = range(550, 555)
_TIMEOUT = 15


def _check_address(address: str) -> None:
    if not _ADDRESS.fullmatch(address):
        raise BadArguments(f"{address[:80]!a} is not a plain email address, such as name@example.com.")


def _check_line(what: str, text: str) -> None:
    if not _LINE.fullmatch(text):
        raise BadArguments(f"{what} must be one line of at most 255 characters, with no control character.")


@dataclass(frozen=True, slots=True)
class MailAttachment:
    """A file in a mail. The terms show its name, version, size and SHA-256."""

    name: str
    content: bytes = field(repr=False)
    content_type: str = "application/octet-stream"
    version: int = 1

    def __post_init__(self) -> None:
        _check_line("An attachment's name", self.name)

    def terms(self) -> dict[str, Any]:
        sha256 = hashlib.sha256(self.content).hexdigest()
        return {"name": self.name, "version": self.version, "size": len(self.content), "sha256": sha256}


@dataclass(frozen=True, slots=True)
class Mail:
    """The arguments of a `mail` effect, which is plain text.

    `to` is the final audience, as bare addresses. Raises a Refusal for text that a header cannot safely hold.
    """

    to: tuple[str, ...]
    subject: str
    body: str = field(repr=False)
    attachments: tuple[MailAttachment, ...] = ()
    sender_name: str = ""
    reply_to: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "to", tuple(sorted(set(self.to))))
        object.__setattr__(self, "attachments", tuple(self.attachments))
        if not self.to:
            raise BadArguments("A message needs at least one recipient.")
        for address in self.to:
            _check_address(address)
        if self.reply_to:
            _check_address(self.reply_to)
        _check_line("The subject", self.subject)
        _check_line("The sender's name", self.sender_name)


class Mailer(Adapter):
    """Takes a Mail, and sends it from the destination's account. A server that is not on loopback must offer TLS.

    SMTP cannot be read back, so a host may give `delivered`, which looks for a Message-ID in its provider's records.
    """

    schemes = ("smtps", "smtp")
    always_confirms = True
    options = ("username", "starttls")

    def __init__(self, delivered: Callable[[str], Awaitable[bool | None]] | None = None) -> None:
        self._delivered = delivered

    def check(self, destination: Destination) -> None:
        if not has_extra("mail"):
            raise ValueError(_NEEDS_EXTRA)
        if not _ADDRESS.fullmatch(destination.account):
            raise ValueError("the account must be the plain email address that mail comes from")
        if destination.options.get("starttls", "yes") not in ("yes", "no"):
            raise ValueError("starttls must be yes or no")

    def describe(self, destination: Destination, arguments: Mail) -> Terms:
        # The destination may have been stored by an installation that had the extra.
        if not has_extra("mail"):
            raise _unavailable(_NEEDS_EXTRA)
        mail = arguments
        sender = destination.account
        shown = {
            "audience": list(mail.to),
            "subject": mail.subject,
            "body": mail.body,
            "attachments": [attachment.terms() for attachment in mail.attachments],
            "sender": f"{mail.sender_name} <{sender}>" if mail.sender_name else sender,
            "reply_to": mail.reply_to,
            "route": destination.url,
        }
        return Terms(shown=shown, touches=tuple(address.lower() for address in mail.to))

    async def execute(self, attempt: Attempt, arguments: Mail, content: bytes, confirm: Confirm) -> Mapping[str, Any]:
        # This is imported here because the other effects work without the `mail` extra.
        from aiosmtplib import SMTPDataError

        sender = attempt.destination.account
        message_id = _message_id(attempt)
        message = _compose(arguments, sender, message_id)
        smtp = await _client(attempt)
        try:
            await _open_envelope(smtp, sender, arguments.to)
            await confirm()
            await smtp.data(message)
        except SMTPDataError as error:
            # Any other code may come from a server that broke after it had stored the mail, so it proves nothing.
            if error.code in _REJECTED:
                raise _rejected("the message", error.code) from None
            raise
        finally:
            # QUIT is not sent. The outcome is known by now, and a failure while waiting for the reply would lose it.
            smtp.close()
        return {"message_id": message_id}

    def look_for(self, attempt: Attempt) -> dict[str, str]:
        return {
            "What to look for": "This mail in the server's log, or in a recipient's inbox",
            "Message-ID": _message_id(attempt),
        }

    async def read_back(self, attempt: Attempt) -> bool | None:
        if self._delivered is None:
            return None
        return await self._delivered(_message_id(attempt))


def _message_id(attempt: Attempt) -> str:
    return f"<{attempt.id}@{attempt.destination.account.partition('@')[2]}>"


async def _client(attempt: Attempt) -> "SMTP":
    """An SMTP client that is connected to a checked address. The certificate must still match the host name."""
    from aiosmtplib import SMTP

    destination = attempt.destination
    url = urlsplit(destination.url)
    implicit_tls = url.scheme == "smtps"
    default_port = 465 if implicit_tls else 587
    default_starttls = "no" if url.hostname in LOOPBACK else "yes"
    return SMTP(
        hostname=url.hostname,
        sock=await _connect(attempt, url.port or default_port),
        username=destination.options.get("username", destination.account) if attempt.secret else None,
        password=attempt.secret.value if attempt.secret else None,
        local_hostname=destination.account.partition("@")[2],
        timeout=_TIMEOUT,
        use_tls=implicit_tls,
        start_tls=not implicit_tls and destination.options.get("starttls", default_starttls) == "yes",
        tls_context=attempt.egress.ssl_context,
    )


async def _connect(attempt: Attempt, port: int) -> socket.socket:
    for address in await attempt.addresses(port):
        with suppress(OSError):
            return await asyncio.to_thread(socket.create_connection, (address, port), _TIMEOUT)
    raise _unavailable("no connection")


def _unavailable(cause: str) -> Abort:
    detail = f"The mail server cannot take mail now ({cause}), so nothing was sent."
    return Abort(unavailable("mail_unavailable", detail, retry_after=30))


async def _open_envelope(smtp: "SMTP", sender: str, audience: tuple[str, ...]) -> None:
    """Names the sender and each recipient in turn, because `sendmail` goes on when only some recipients are refused."""
    from aiosmtplib import SMTPException, SMTPRecipientRefused

    try:
        await smtp.connect()
        await smtp.mail(sender)
        for address in audience:
            await smtp.rcpt(address)
    except (SMTPException, OSError) as error:
        if isinstance(error, SMTPRecipientRefused) and error.code >= 500:
            raise _rejected(f"the recipient {error.recipient}", error.code) from None
        raise _unavailable(type(error).__name__) from None


def _rejected(what: str, code: int) -> Refusal:
    return Refusal("mail_rejected", f"The mail server rejected {what} ({code}), so nothing was sent to anyone.", 422)


def _is_plain(text: str) -> bool:
    """Text that looks like an encoded word must be encoded itself, or readers would show what it decodes to."""
    return text.isascii() and "=?" not in text


def _display_name(name: str) -> str:
    if _is_plain(name):
        return f'"{quote(name)}"'
    return Header(name, "utf-8").encode()


def _compose(mail: Mail, sender: str, message_id: str) -> bytes:
    """Uses the compat32 policy, because the newer one decodes encoded words in a value, including line breaks."""
    subject = mail.subject
    message = Message()
    message["From"] = f"{_display_name(mail.sender_name)} <{sender}>"
    message["To"] = ", ".join(mail.to)
    if mail.reply_to:
        message["Reply-To"] = mail.reply_to
    message["Subject"] = subject if _is_plain(subject) else Header(subject, "utf-8").encode()
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = message_id
    message["MIME-Version"] = "1.0"
    text = Message() if mail.attachments else message
    charset = Charset("utf-8")
    charset.body_encoding = QP
    text.set_payload(mail.body, charset)
    if mail.attachments:
        message["Content-Type"] = "multipart/mixed"
        message.set_payload([text, *map(_part, mail.attachments)])
    return message.as_bytes(policy=compat32.clone(linesep="\r\n", mangle_from_=False))


def _part(attachment: MailAttachment) -> Message:
    part = Message()
    kind = attachment.content_type
    part["Content-Type"] = kind if _LEAF_TYPE.fullmatch(kind) else "application/octet-stream"
    part.add_header("Content-Disposition", "attachment", filename=("utf-8", "", attachment.name))
    part.set_payload(attachment.content)
    encode_base64(part)
    return part
