"""Mail by SMTP: to the whole approved audience, or to nobody."""

import hashlib
import re
from dataclasses import KW_ONLY, dataclass, field
from email.charset import QP, Charset
from email.encoders import encode_base64
from email.header import Header
from email.message import Message
from email.policy import compat32
from email.utils import formatdate, make_msgid, quote
from typing import TYPE_CHECKING, Any, Literal

from broker.core.grant import Grant
from broker.core.outcome import BadArguments, Refusal, Stop, unavailable

if TYPE_CHECKING:
    from aiosmtplib import SMTP

# Narrower than RFC 5322: no quoting, no `%` or `!` routes and no encoded words, so all readers see one same mailbox.
_ADDRESS = re.compile(r"(?=.{3,254}\Z)[\w+'-]+(\.[\w+'-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", re.ASCII)
_LINE = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]{0,255}")
_LEAF_TYPE = re.compile(r"(?!message/|multipart/)[a-z0-9.+-]{1,127}/[a-z0-9.+-]{1,127}")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REJECTED = range(550, 555)


def _check_address(address: str) -> None:
    if not _ADDRESS.fullmatch(address):
        raise BadArguments(f"{address[:80]!a} is not a plain email address, such as name@example.com.")


def _check_line(what: str, text: str) -> None:
    if not _LINE.fullmatch(text):
        raise BadArguments(f"{what} must be one line of at most 255 characters, with no control character.")


@dataclass(frozen=True, slots=True)
class MailAttachment:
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
    """`to` is the final audience, as bare addresses. Raises a Refusal for text that a header cannot safely hold."""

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
        for address in (*self.to, self.reply_to) if self.reply_to else self.to:
            _check_address(address)
        _check_line("The subject", self.subject)
        _check_line("The sender's name", self.sender_name)


@dataclass(frozen=True, slots=True)
class Mailer:
    """Sends as `sender` through one SMTP server. Unless `tls` says otherwise, all but loopback must offer STARTTLS."""

    host: str
    port: int
    sender: str
    _: KW_ONLY
    tls: Literal["starttls", "implicit", "none"] | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    timeout: float = 15

    def __post_init__(self) -> None:
        if not _ADDRESS.fullmatch(self.sender):
            raise ValueError(f"The sender must be a plain email address, not {self.sender!r}.")
        if self.tls not in ("starttls", "implicit", "none", None):
            raise ValueError(f"tls must be starttls, implicit or none, not {self.tls!r}.")
        object.__setattr__(self, "tls", self.tls or ("none" if self.host in _LOOPBACK else "starttls"))

    def terms(self, mail: Mail) -> dict[str, Any]:
        """All that a person approves. A rule's terms route returns this, unchanged."""
        return {
            "audience": list(mail.to),
            "subject": mail.subject,
            "body": mail.body,
            "attachments": [attachment.terms() for attachment in mail.attachments],
            "sender": f"{mail.sender_name} <{self.sender}>" if mail.sender_name else self.sender,
            "reply_to": mail.reply_to,
            "route": f"{'smtps' if self.tls == 'implicit' else 'smtp'}://{self.host}:{self.port}",
        }

    async def send(self, mail: Mail, grant: Grant | None) -> str:
        """Gives the Message-ID once the server has accepted the mail.

        A Stop means that nothing was sent. After any other exception, nobody knows.
        """
        # Slow to import, and most hosts send no mail.
        from aiosmtplib import SMTP, SMTPDataError

        domain = self.sender.partition("@")[2]
        message_id = make_msgid(domain=domain)
        content = _compose(mail, self.sender, message_id)
        if grant:
            grant.redeem(self.terms(mail))
        smtp = SMTP(
            hostname=self.host,
            port=self.port,
            username=self.username,
            password=self.password,
            local_hostname=domain,
            timeout=self.timeout,
            use_tls=self.tls == "implicit",
            start_tls=self.tls == "starttls",
        )
        try:
            await _open_envelope(smtp, self.sender, mail.to)
            await smtp.data(content)
        except SMTPDataError as error:
            # Other codes also come from a server that broke after it had stored the mail.
            if error.code in _REJECTED:
                raise _rejected("the message", error.code) from None
            raise
        finally:
            # No QUIT: the outcome is known by now, and waiting for a farewell could only lose it.
            smtp.close()
        return message_id


async def _open_envelope(smtp: "SMTP", sender: str, audience: tuple[str, ...]) -> None:
    """Step by step, because `sendmail` goes on when only some recipients are refused."""
    from aiosmtplib import SMTPException, SMTPRecipientRefused

    try:
        await smtp.connect()
        await smtp.mail(sender)
        for address in audience:
            await smtp.rcpt(address)
    except (SMTPException, OSError) as error:
        if isinstance(error, SMTPRecipientRefused) and error.code >= 500:
            raise _rejected(f"the recipient {error.recipient}", error.code) from None
        detail = f"The mail server cannot take mail now ({type(error).__name__}), so nothing was sent."
        raise Stop(unavailable("mail_unavailable", detail, retry_after=30)) from error


def _rejected(what: str, code: int) -> Refusal:
    return Refusal("mail_rejected", f"The mail server rejected {what} ({code}), so nothing was sent to anyone.", 422)


def _is_plain(text: str) -> bool:
    """Text that looks like an encoded word must be encoded itself, or readers would show what it decodes to."""
    return text.isascii() and "=?" not in text


def _compose(mail: Mail, sender: str, message_id: str) -> bytes:
    """Under the compat32 policy, since the newer one decodes encoded words in a value, line breaks and all."""
    name, subject = mail.sender_name, mail.subject
    message = Message()
    message["From"] = (f'"{quote(name)}"' if _is_plain(name) else Header(name, "utf-8").encode()) + f" <{sender}>"
    message["To"] = ", ".join(mail.to)
    if mail.reply_to:
        message["Reply-To"] = mail.reply_to
    message["Subject"] = subject if _is_plain(subject) else Header(subject, "utf-8").encode()
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = message_id
    message["MIME-Version"] = "1.0"
    text, charset = Message() if mail.attachments else message, Charset("utf-8")
    charset.body_encoding = QP
    text.set_payload(mail.body, charset)
    if mail.attachments:
        message["Content-Type"] = "multipart/mixed"
        message.set_payload([text, *map(_part, mail.attachments)])
    return message.as_bytes(policy=compat32.clone(linesep="\r\n", mangle_from_=False))


def _part(attachment: MailAttachment) -> Message:
    part, kind = Message(), attachment.content_type
    part["Content-Type"] = kind if _LEAF_TYPE.fullmatch(kind) else "application/octet-stream"
    part.add_header("Content-Disposition", "attachment", filename=("utf-8", "", attachment.name))
    part.set_payload(attachment.content)
    encode_base64(part)
    return part
