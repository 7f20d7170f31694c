"""Comments on issues."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import Field
from sqlalchemy import select

from product_api.access import Calling
from product_api.fields import MAX_INTEGER, InputModel, Number, Org, OutputModel, Page, Paging, Text
from product_api.models import Comment, User
from product_api.routes.issues import find_issue

router = APIRouter(prefix="/orgs/{org}/issues/{number}/comments", tags=["comments"])

CommentId = Annotated[int, Path(ge=1, le=MAX_INTEGER, description="The comment's id.")]


class NewComment(InputModel):
    body: Text = Field(min_length=1)
    """What to say, in Markdown."""


class CommentView(OutputModel):
    id: int
    author: str | None
    body: str
    created_at: datetime

    @classmethod
    def of(cls, comment: Comment) -> Self:
        author = comment.author.email if comment.author else None
        return cls(id=comment.id, author=author, body=comment.body, created_at=comment.created_at)


@router.get("")
def list_comments(caller: Calling, org: Org, number: Number, paging: Annotated[Paging, Query()]) -> Page[CommentView]:
    """Read the discussion on an issue, oldest comment first."""
    with caller.reading(org) as member:
        query = select(Comment).where(Comment.issue_id == find_issue(member, number).id).order_by(Comment.id)
        return paging.fetch(member.db, query, CommentView.of)


@router.post("", status_code=201)
def add_comment(caller: Calling, org: Org, number: Number, new: NewComment) -> CommentView:
    """Add a comment to an issue."""
    with caller.writing(org) as member:
        author = member.db.get_one(User, member.user_id)
        comment = Comment(issue_id=find_issue(member, number).id, author=author, body=new.body)
        member.db.add(comment)
    return CommentView.of(comment)


@router.delete("/{comment_id}", status_code=204)
def delete_comment(caller: Calling, org: Org, number: Number, comment_id: CommentId) -> None:
    """Delete a comment of your own. An owner can delete anyone's."""
    with caller.writing(org) as member:
        issue = find_issue(member, number)
        comment = member.db.get(Comment, comment_id)
        if comment is None or comment.issue_id != issue.id:
            raise HTTPException(404, f"Issue {number} has no comment {comment_id}.")
        if comment.author_id != member.user_id and member.role != "owner":
            raise HTTPException(403, "Only its author or an owner can delete a comment.")
        member.db.delete(comment)
