"""An organization's issues."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Header, HTTPException, Query, Response
from pydantic import Field
from sqlalchemy import bindparam, select

from product_api.access import Calling, Member
from product_api.fields import Email, InputModel, Line, Number, Org, OutputModel, Page, Paging, RunKey, Tag, Text
from product_api.models import Issue, Label, Membership, Organization, State, User, now

router = APIRouter(prefix="/orgs/{org}", tags=["issues"])

Labels = Annotated[list[Tag], Field(max_length=20)]
IfMatch = Annotated[
    str | None, Header(max_length=200, description="An ETag from an earlier read: act only if nothing changed since.")
]

_BY_NUMBER = select(Issue).where(Issue.org_id == bindparam("org"), Issue.number == bindparam("number"))


class NewIssue(InputModel):
    title: Line
    """One line that sums up the issue."""
    body: Text = ""
    """The details, in Markdown."""
    labels: Labels = Field(default_factory=list)
    """Label names, such as `bug`."""
    assignee: Email | None = None
    """The email address of a member of the organization."""


class IssueChange(InputModel):
    title: Line | None = None
    """A new title."""
    body: Text | None = None
    """New details, in Markdown, in place of the old."""
    state: State | None = None
    """Close or reopen the issue."""
    labels: Labels | None = None
    """The whole new set of labels."""
    assignee: Email | None = None
    """The email address of a member of the organization, or null to unassign."""


class IssueFilter(Paging):
    state: State | None = None
    """Only open or only closed issues. Both if left out."""
    label: Labels = Field(default_factory=list)
    """Only issues that have all of these labels."""
    assignee: Email | None = None
    """Only issues assigned to this email address."""
    run_key: Line | None = None
    """Only issues that you created with this Idempotency-Key header."""


class IssueSearch(IssueFilter):
    query: Line
    """Words that must all appear in the title or the body."""


class IssueView(OutputModel):
    number: int
    title: str
    body: str
    state: State
    labels: list[str]
    author: str | None
    assignee: str | None
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, issue: Issue) -> Self:
        return cls(
            number=issue.number,
            title=issue.title,
            body=issue.body,
            state=issue.state,
            labels=sorted(label.name for label in issue.labels),
            author=issue.author.email if issue.author else None,
            assignee=issue.assignee.email if issue.assignee else None,
            created_at=issue.created_at,
            updated_at=issue.updated_at,
        )


def find_issue(member: Member, number: int, if_match: str | None = None) -> Issue:
    issue = member.db.scalars(_BY_NUMBER, {"org": member.org_id, "number": number}).unique().one_or_none()
    if issue is None:
        raise HTTPException(404, f"This organization has no issue {number}.")
    if if_match is not None and not _has_etag(issue, if_match):
        raise HTTPException(412, f"If-Match is not the ETag of issue {number}, quotes included. Read the issue again.")
    return issue


def _etag(issue: Issue) -> str:
    return f'"{issue.revision}"'


def _has_etag(issue: Issue, if_match: str) -> bool:
    tags = {tag.strip() for tag in if_match.split(",")}
    return "*" in tags or _etag(issue) in tags


def _show(issue: Issue, response: Response) -> IssueView:
    response.headers["ETag"] = _etag(issue)
    return IssueView.of(issue)


def _labels(names: list[str]) -> list[Label]:
    return [Label(name=name) for name in set(names)]


def _assignee(member: Member, email: str | None) -> User | None:
    if email is None:
        return None
    colleagues = select(User).join(Membership).where(Membership.org_id == member.org_id)
    user = member.db.scalar(colleagues.where(User.email == email))
    if user is None:
        raise HTTPException(422, f"{email} is not a member of this organization.")
    return user


def _matching(member: Member, wanted: IssueFilter, words: str = "") -> Page[IssueView]:
    query = select(Issue).where(Issue.org_id == member.org_id).order_by(Issue.number.desc())
    if wanted.state:
        query = query.where(Issue.state == wanted.state)
    if wanted.assignee:
        query = query.where(Issue.assignee.has(User.email == wanted.assignee))
    if wanted.run_key:
        query = query.where(Issue.run_key == wanted.run_key, Issue.author_id == member.user_id)
    for name in wanted.label:
        query = query.where(Issue.labels.any(Label.name == name))
    for word in set(words.split()):
        query = query.where(Issue.title.icontains(word, autoescape=True) | Issue.body.icontains(word, autoescape=True))
    return wanted.fetch(member.db, query, IssueView.of)


@router.get("/issues")
def list_issues(caller: Calling, org: Org, wanted: Annotated[IssueFilter, Query()]) -> Page[IssueView]:
    """List an organization's issues, newest first, by state, label or assignee."""
    with caller.reading(org) as member:
        return _matching(member, wanted)


@router.post("/search")
def search_issues(caller: Calling, org: Org, wanted: IssueSearch) -> Page[IssueView]:
    """Find issues by words in their title or body, newest first. Changes nothing."""
    with caller.reading(org) as member:
        return _matching(member, wanted, wanted.query)


@router.post("/issues", status_code=201)
def create_issue(caller: Calling, org: Org, new: NewIssue, response: Response, run_key: RunKey = None) -> IssueView:
    """Open an issue. It takes the organization's next number."""
    with caller.writing(org) as member:
        organization = member.db.get_one(Organization, member.org_id)
        organization.last_issue += 1
        issue = Issue(
            org_id=member.org_id,
            number=organization.last_issue,
            title=new.title,
            body=new.body,
            labels=_labels(new.labels),
            author=member.db.get_one(User, member.user_id),
            assignee=_assignee(member, new.assignee),
            run_key=run_key,
        )
        member.db.add(issue)
    return _show(issue, response)


@router.get("/issues/{number}")
def get_issue(caller: Calling, org: Org, number: Number, response: Response) -> IssueView:
    """Read one issue. Its ETag can be sent as If-Match with a later change."""
    with caller.reading(org) as member:
        return _show(find_issue(member, number), response)


@router.patch("/issues/{number}")
def update_issue(
    caller: Calling, org: Org, number: Number, change: IssueChange, response: Response, if_match: IfMatch = None
) -> IssueView:
    """Edit, close, reopen, label or assign an issue. Fields that are left out stay as they are."""
    with caller.writing(org) as member:
        issue = find_issue(member, number, if_match)
        if "assignee" in change.model_fields_set:
            issue.assignee = _assignee(member, change.assignee)
        if change.labels is not None:
            issue.labels = _labels(change.labels)
        for name, value in change.model_dump(include={"title", "body", "state"}, exclude_none=True).items():
            setattr(issue, name, value)
        issue.revision += 1
        issue.updated_at = now()
    return _show(issue, response)


@router.delete("/issues/{number}", status_code=204)
def delete_issue(caller: Calling, org: Org, number: Number, if_match: IfMatch = None) -> None:
    """Delete an issue and its comments for good. Its number is never used again."""
    with caller.writing(org) as member:
        member.db.delete(find_issue(member, number, if_match))
