"""Named groups of people that a message can go to."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import Field
from sqlalchemy import select

from product_api.access import Calling, Member
from product_api.fields import Email, InputModel, Org, OutputModel, Page, Paging, Slug
from product_api.models import Group

router = APIRouter(prefix="/orgs/{org}/groups", tags=["groups"])

MAX_AUDIENCE = 100

Name = Annotated[Slug, Path(description="The group's name, such as `team`.")]


class GroupChange(InputModel):
    people: list[Email] = Field(min_length=1, max_length=MAX_AUDIENCE)
    """The email address of everyone in the group. They need no account."""


class GroupView(OutputModel):
    name: str
    people: list[str]


def find_group(member: Member, name: str) -> Group:
    group = member.db.get(Group, (member.org_id, name))
    if group is None:
        raise HTTPException(404, f"This organization has no group {name}.")
    return group


@router.get("")
def list_groups(caller: Calling, org: Org, paging: Annotated[Paging, Query()]) -> Page[GroupView]:
    """List the groups that a message can go to, with the people in each."""
    with caller.reading(org) as member:
        query = select(Group).where(Group.org_id == member.org_id).order_by(Group.name)
        return paging.fetch(member.db, query, GroupView.model_validate)


@router.get("/{name}")
def get_group(caller: Calling, org: Org, name: Name) -> GroupView:
    """Read who is in a group."""
    with caller.reading(org) as member:
        return GroupView.model_validate(find_group(member, name))


@router.put("/{name}")
def set_group(caller: Calling, org: Org, name: Name, change: GroupChange) -> GroupView:
    """Create a group, or replace the people in it."""
    with caller.writing(org) as member:
        group = member.db.merge(Group(org_id=member.org_id, name=name, people=sorted(set(change.people))))
    return GroupView.model_validate(group)


@router.delete("/{name}", status_code=204)
def delete_group(caller: Calling, org: Org, name: Name) -> None:
    """Delete a group."""
    with caller.writing(org) as member:
        member.db.delete(find_group(member, name))
