"""Organizations and their members."""

from typing import Annotated, Self

from anyio import from_thread
from fastapi import APIRouter, HTTPException, Path, Query, Request
from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import contains_eager

from product_api.access import Calling, Member
from product_api.accounts import find_user
from product_api.fields import Email, InputModel, Line, Org, OutputModel, Page, Paging, Slug
from product_api.models import Issue, Membership, Organization, Role, now
from product_api.routes.destinations import end_permits, follow_role, forget
from product_api.routes.issues import IssueView

router = APIRouter(prefix="/orgs", tags=["organizations"])

Person = Annotated[Email, Path(description="The email address of the person's account.")]


class NewOrganization(InputModel):
    slug: Slug
    """The short name used in paths: lower-case letters, digits and hyphens."""
    name: Line
    """The name that people see."""


class RoleChange(InputModel):
    role: Role
    """A viewer reads, a member also writes, and an owner also manages the organization."""


class OrganizationView(OutputModel):
    slug: str
    name: str
    role: Role
    """Your own role in it."""

    @classmethod
    def of(cls, membership: Membership) -> Self:
        return cls(slug=membership.org.slug, name=membership.org.name, role=membership.role)


class MemberView(OutputModel):
    email: str
    display_name: str
    role: Role

    @classmethod
    def of(cls, membership: Membership) -> Self:
        return cls(email=membership.user.email, display_name=membership.user.display_name, role=membership.role)


def _keep_an_owner(member: Member) -> None:
    owners = select(Membership).where(Membership.org_id == member.org_id, Membership.role == "owner")
    if member.db.scalar(owners.limit(1)) is None:
        raise HTTPException(409, "An organization needs an owner. Make someone else an owner first.")


@router.get("")
def list_organizations(caller: Calling, paging: Annotated[Paging, Query()]) -> Page[OrganizationView]:
    """List the organizations that you belong to, with your role in each."""
    with caller.account() as (db, user):
        query = select(Membership).join(Membership.org).options(contains_eager(Membership.org))
        query = query.where(Membership.user_id == user.id).order_by(Organization.slug)
        return paging.fetch(db, query, OrganizationView.of)


@router.post("", status_code=201)
def create_organization(caller: Calling, new: NewOrganization) -> OrganizationView:
    """Create an organization, with you as its owner."""
    try:
        with caller.account() as (db, user):
            membership = Membership(org=Organization(slug=new.slug, name=new.name), user=user, role="owner")
            db.add(membership)
    except IntegrityError:
        raise HTTPException(409, f"The name {new.slug} is taken.") from None
    return OrganizationView.of(membership)


@router.get("/{org}")
def get_organization(caller: Calling, org: Org) -> OrganizationView:
    """Read an organization's name and your role in it."""
    with caller.reading(org) as member:
        return OrganizationView(slug=org, name=member.db.get_one(Organization, member.org_id).name, role=member.role)


@router.delete("/{org}", status_code=204)
def delete_organization(caller: Calling, request: Request, org: Org) -> None:
    """Delete an organization and everything in it. For owners."""
    with caller.writing(org, "owner") as member:
        from_thread.run(forget, request.app.state.effects, request.app.state.vault, org)
        member.db.execute(delete(Organization).where(Organization.id == member.org_id))


@router.get("/{org}/export")
def export_issues(caller: Calling, org: Org) -> list[IssueView]:
    """Export all of an organization's issues in one answer. For owners."""
    with caller.reading(org, "owner") as member:
        issues = member.db.scalars(select(Issue).where(Issue.org_id == member.org_id).order_by(Issue.number))
        return [IssueView.of(issue) for issue in issues.unique()]


@router.get("/{org}/members")
def list_members(caller: Calling, org: Org, paging: Annotated[Paging, Query()]) -> Page[MemberView]:
    """List the people in an organization, with their email addresses and roles."""
    with caller.reading(org) as member:
        query = select(Membership).join(Membership.user).options(contains_eager(Membership.user))
        query = query.where(Membership.org_id == member.org_id).order_by(Membership.user_id)
        return paging.fetch(member.db, query, MemberView.of)


@router.put("/{org}/members/{email}")
def set_member(caller: Calling, request: Request, org: Org, email: Person, change: RoleChange) -> MemberView:
    """Add a person who has an account to the organization, or change their role. For owners."""
    with caller.writing(org, "owner") as member:
        user = find_user(member.db, email)
        if user is None:
            raise HTTPException(404, f"Nobody has an account as {email}.")
        membership = member.db.merge(Membership(org_id=member.org_id, user_id=user.id, role=change.role))
        _keep_an_owner(member)
        follow_role(request, org, user.id, owns=change.role == "owner")
        if change.role == "viewer":
            end_permits(request, org, user.id)
        return MemberView.of(membership)


@router.delete("/{org}/members/{email}", status_code=204)
def remove_member(caller: Calling, request: Request, org: Org, email: Person) -> None:
    """Remove a person from the organization and unassign their issues. For owners."""
    with caller.writing(org, "owner") as member:
        user = find_user(member.db, email)
        membership = member.db.get(Membership, (member.org_id, user.id)) if user else None
        if membership is None:
            raise HTTPException(404, f"{email} is not a member of this organization.")
        member.db.delete(membership)
        _keep_an_owner(member)
        follow_role(request, org, membership.user_id, owns=False)
        end_permits(request, org, membership.user_id)
        assigned = update(Issue).where(Issue.org_id == member.org_id, Issue.assignee_id == membership.user_id)
        member.db.execute(assigned.values(assignee_id=None, revision=Issue.revision + 1, updated_at=now()))
