"""An organization's files. Uploading under a name that exists adds a version."""

import base64
from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Path, Query, Response
from pydantic import Field
from sqlalchemy import Select, exists, select
from sqlalchemy.orm import aliased

from product_api.access import Calling, Member
from product_api.fields import MAX_INTEGER, FileName, InputModel, Org, OutputModel, Page, Paging
from product_api.models import Attachment

router = APIRouter(prefix="/orgs/{org}/attachments", tags=["attachments"])

MAX_SIZE = 5 * 1024 * 1024
# No browser runs code in these types. HTML, SVG and all the rest are served as plain bytes.
_INERT = {"image/png", "image/jpeg", "image/gif", "image/webp", "text/plain", "text/csv", "text/markdown"}

Name = Annotated[FileName, Path(description="The file's name, such as `notes.txt`.")]
Version = Annotated[int | None, Query(ge=1, le=MAX_INTEGER, description="Which version. The latest if left out.")]


class Upload(InputModel):
    name: FileName
    """The file's name, such as `notes.txt`."""
    content: str = Field(max_length=2 * MAX_SIZE)
    """The file's text, or its bytes in base64. At most 5 MiB once decoded."""
    encoding: Literal["text", "base64"] = "text"
    """How `content` is written."""
    content_type: str = Field("text/plain", max_length=100, pattern=r"^[a-z0-9][a-z0-9.+-]*/[a-z0-9][a-z0-9.+-]*$")
    """The media type, such as `image/png`."""

    def decoded(self) -> bytes:
        try:
            if self.encoding == "base64":
                content = base64.b64decode(self.content, validate=True)
            else:
                content = self.content.encode()
        except ValueError:
            raise HTTPException(422, f"`content` is not valid {self.encoding}.") from None
        if len(content) > MAX_SIZE:
            raise HTTPException(413, "A file holds at most 5 MiB.")
        return content


class AttachmentView(OutputModel):
    name: str
    version: int
    content_type: str
    size: int
    created_at: datetime


def _versions(member: Member, name: str) -> Select[Attachment]:
    query = select(Attachment).where(Attachment.org_id == member.org_id, Attachment.name == name)
    return query.order_by(Attachment.version.desc())


def find_attachment(member: Member, name: str, version: int | None = None) -> Attachment:
    query = _versions(member, name)
    wanted = name
    if version:
        query = query.where(Attachment.version == version)
        wanted = f"{name} in version {version}"
    found = member.db.scalar(query.limit(1))
    if found is None:
        raise HTTPException(404, f"This organization has no attachment {wanted}.")
    return found


@router.get("")
def list_attachments(caller: Calling, org: Org, paging: Annotated[Paging, Query()]) -> Page[AttachmentView]:
    """List an organization's files by name, each in its latest version."""
    with caller.reading(org) as member:
        other = aliased(Attachment)
        newer = exists().where(
            other.org_id == Attachment.org_id, other.name == Attachment.name, other.version > Attachment.version
        )
        query = select(Attachment).where(Attachment.org_id == member.org_id, ~newer).order_by(Attachment.name)
        return paging.fetch(member.db, query, AttachmentView.model_validate)


@router.post("", status_code=201)
def upload_attachment(caller: Calling, org: Org, upload: Upload) -> AttachmentView:
    """Upload a file. If the name exists this becomes its next version, and the earlier ones are kept."""
    content = upload.decoded()
    with caller.writing(org) as member:
        latest = member.db.scalar(_versions(member, upload.name).limit(1))
        attachment = Attachment(
            org_id=member.org_id,
            name=upload.name,
            version=latest.version + 1 if latest else 1,
            content_type=upload.content_type,
            size=len(content),
            content=content,
        )
        member.db.add(attachment)
    return AttachmentView.model_validate(attachment)


@router.get("/{name}", response_class=Response, responses={200: {"content": {"*/*": {}}}})
def download_attachment(caller: Calling, org: Org, name: Name, version: Version = None) -> Response:
    """Download a file. Images and plain text keep their media type; anything else comes as bytes."""
    with caller.reading(org) as member:
        found = find_attachment(member, name, version)
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
            "Content-Security-Policy": "default-src 'none'; sandbox",
            "X-Content-Type-Options": "nosniff",
        }
        media_type = found.content_type if found.content_type in _INERT else "application/octet-stream"
        return Response(found.content, headers=headers, media_type=media_type)


@router.get("/{name}/versions")
def list_versions(caller: Calling, org: Org, name: Name, paging: Annotated[Paging, Query()]) -> Page[AttachmentView]:
    """List the versions of a file, newest first."""
    with caller.reading(org) as member:
        find_attachment(member, name)
        return paging.fetch(member.db, _versions(member, name), AttachmentView.model_validate)
