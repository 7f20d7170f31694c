"""Email to people and groups."""

from datetime import datetime
from typing import Annotated, Any, Self

from anyio import from_thread
from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import Field, StringConstraints
from sqlalchemy import select

from broker import Effect, Mail, MailAttachment
from product_api.access import Calling, Member
from product_api.database import open_session
from product_api.fields import ADDRESS, SLUG, FileName, InputModel, Line, Org, OutputModel, Page, Paging, RunKey, Text
from product_api.models import Message, User
from product_api.routes.attachments import MAX_SIZE, find_attachment
from product_api.routes.groups import MAX_AUDIENCE, find_group

router = APIRouter(prefix="/orgs/{org}/messages", tags=["messages"])

DESTINATION = "mail"
Recipient = Annotated[str, StringConstraints(max_length=254, pattern=f"^({ADDRESS}|{SLUG})$", to_lower=True)]


class NewMessage(InputModel):
    to: list[Recipient] = Field(min_length=1, max_length=MAX_AUDIENCE)
    """Email addresses, and names of the organization's groups, such as `team`."""
    subject: Line
    """The subject line."""
    body: Text
    """The message, as plain text."""
    attachments: list[FileName] = Field(default_factory=list, max_length=10)
    """Names of the organization's attachments. Each goes in its latest version."""


class MessageFilter(Paging):
    run_key: Line | None = None
    """Only messages that you sent with this Idempotency-Key header."""


class MessageView(OutputModel):
    id: int
    message_id: str
    """The mail's Message-ID header."""
    audience: list[str]
    subject: str
    body: str
    attachments: list[dict[str, Any]]
    sender: str
    sent_at: datetime

    @classmethod
    def of(cls, sent: Message) -> Self:
        return cls.model_validate({**sent.terms, "id": sent.id, "message_id": sent.message_id, "sent_at": sent.sent_at})


def _resolve(member: Member, new: NewMessage) -> Effect:
    """Builds the mail with the people who are in its groups now, and the latest version of each attachment."""
    audience = set()
    for recipient in set(new.to):
        if "@" in recipient:
            audience.add(recipient)
        else:
            audience.update(find_group(member, recipient).people)
    if len(audience) > MAX_AUDIENCE:
        raise HTTPException(422, f"A message goes to at most {MAX_AUDIENCE} people, not {len(audience)}.")
    files = [find_attachment(member, name) for name in dict.fromkeys(new.attachments)]
    if sum(file.size for file in files) > 2 * MAX_SIZE:
        raise HTTPException(422, "A message's attachments hold at most 10 MiB together.")
    attachments = tuple(MailAttachment(file.name, file.content, file.content_type, file.version) for file in files)
    author = member.db.get_one(User, member.user_id)
    mail = Mail(
        to=tuple(audience),
        subject=new.subject,
        body=new.body,
        attachments=attachments,
        sender_name=author.display_name,
        reply_to=author.email,
    )
    return Effect("mail", DESTINATION, mail)


@router.get("")
def list_messages(caller: Calling, org: Org, wanted: Annotated[MessageFilter, Query()]) -> Page[MessageView]:
    """List the email that the organization has sent, newest first."""
    with caller.reading(org) as member:
        query = select(Message).where(Message.org_id == member.org_id).order_by(Message.id.desc())
        if wanted.run_key:
            query = query.where(Message.run_key == wanted.run_key, Message.author_id == member.user_id)
        return wanted.fetch(member.db, query, MessageView.of)


@router.post("/preview")
def preview_message(caller: Calling, request: Request, org: Org, new: NewMessage) -> dict[str, Any]:
    """Show what sending would do now: the final audience, each attachment's version and the route. Sends nothing."""
    with caller.reading(org, "member") as member:
        effect = _resolve(member, new)
    terms: dict[str, Any] = from_thread.run(request.app.state.effects.preview, request, effect)
    return terms


@router.post("", status_code=201)
def send_message(caller: Calling, request: Request, org: Org, new: NewMessage, run_key: RunKey = None) -> MessageView:
    """Send an email to people and groups, with attachments. It cannot be taken back."""
    with caller.reading(org, "member") as member:
        effect = _resolve(member, new)
    receipt = from_thread.run(request.app.state.effects.perform, request, effect)
    # If the server's reply was lost and the mail was found by reading back, the receipt has no result.
    message_id = receipt.result.get("message_id", "")
    # The mail has gone, so no check may follow: a 4xx would say that nothing happened.
    with open_session(caller.engine) as db, db.begin():
        sent = Message(org_id=member.org_id, author_id=member.user_id, message_id=message_id, run_key=run_key)
        sent.terms = receipt.terms
        db.add(sent)
    return MessageView.of(sent)
