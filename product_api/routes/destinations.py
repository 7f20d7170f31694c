"""An organization's destinations and revealable secrets. The broker keeps both, under `ORG/NAME`."""

from functools import partial
from typing import Annotated, Any, Literal

from anyio import from_thread, to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import Field, SecretStr, ValidationError
from sqlalchemy import Engine, select

from broker import Destination, Effects, Vault, current_actor
from product_api.access import Calling
from product_api.database import open_session
from product_api.fields import InputModel, Line, Org, Slug
from product_api.models import Membership, Organization, User
from product_api.routes.shipping import AsMember, effects_for

router = APIRouter(prefix="/orgs/{org}", tags=["destinations"])


class NewDestination(InputModel):
    kind: Literal["git", "publish", "deploy"]
    url: Line
    """A public https address."""
    touches: list[Line] = Field(min_length=1, max_length=50)
    """The branches, packages or environments that may be touched. `*` matches anything."""
    account: Line | None = None
    secret: SecretStr
    """It is sent to this address alone, and can never be read back."""


async def _as_owner(request: Request, caller: Calling, org: Org) -> Effects:
    return await effects_for(request, caller, org, "owner")


AsOwner = Annotated[Effects, Depends(_as_owner)]


@router.get("/destinations")
async def list_destinations(effects: AsMember, request: Request, org: Org) -> dict[str, list[dict[str, Any]]]:
    """List where you may push, publish and deploy, and what your permits still cover at each."""
    items = []
    for destination, permits in await effects.permits.usable(current_actor(request), prefix=f"{org}/"):
        item = {
            **destination.shown(),
            "name": destination.name.removeprefix(f"{org}/"),
            "touches": destination.touches,
            "permits": [{"touches": each.touches.split(), "left": each.uses - each.used} for each in permits],
        }
        items.append(item)
    return {"items": items}


@router.put("/destinations/{name}")
def put_destination(caller: Calling, request: Request, org: Org, name: Slug, new: NewDestination) -> dict[str, str]:
    """Name a destination, or replace one, which voids its approvals and permits. For owners."""
    put = request.app.state.effects.destinations.put
    secret = new.secret.get_secret_value()
    with caller.writing(org, "owner") as member:
        owners = select(Membership.user_id).filter_by(org_id=member.org_id, role="owner").order_by(Membership.user_id)
        fields = new.model_dump(exclude={"secret"}, exclude_none=True)
        try:
            named = Destination(name=f"{org}/{name}", owners=tuple(map(str, member.db.scalars(owners))), **fields)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise HTTPException(422, f"{error['loc'][0]}: {error['msg']}") from None
        kept: Destination = from_thread.run(partial(put, named, by=current_actor(request), secret=secret))
    return kept.shown()


@router.delete("/destinations/{name}", status_code=204)
async def delete_destination(effects: AsOwner, request: Request, org: Org, name: Slug) -> None:
    """Delete a destination and its secret. For owners."""
    await effects.destinations.remove(f"{org}/{name}", by=current_actor(request))


@router.get("/secrets/{name}")
async def get_secret(_: AsMember, request: Request, org: Org, name: Slug) -> dict[str, str]:
    """Check that a revealable secret exists, without showing it."""
    await request.app.state.vault.reveal(f"{org}/{name}")
    return {"organization": org, "name": name}


@router.post("/secrets/{name}/reveal")
async def reveal_secret(_: AsMember, request: Request, response: Response, org: Org, name: Slug) -> dict[str, str]:
    """Show a revealable secret. A destination's secret is never one."""
    response.headers["cache-control"] = "no-store"
    return {"name": name, "value": await request.app.state.vault.reveal(f"{org}/{name}")}


def follow_role(request: Request, org: str, user_id: int, *, owns: bool) -> None:
    """Makes a user an owner of the organization's destinations, or no longer one, when their role changes.

    The caller holds the organization's write lock, so that no destination is added meanwhile.
    """
    set_owner = request.app.state.effects.destinations.set_owner
    from_thread.run(partial(set_owner, str(user_id), owns, prefix=f"{org}/", by=current_actor(request)))


def end_permits(request: Request, org: str, user_id: int) -> None:
    """Withdraws the permits of someone who may no longer ship, so that none comes back with a later membership."""
    withdraw_all = request.app.state.effects.permits.withdraw_all
    from_thread.run(partial(withdraw_all, str(user_id), prefix=f"{org}/", by=current_actor(request)))


async def members_at(engine: Engine, destination: Destination) -> dict[str, str] | None:
    """Tells the console who may use a destination: the members and owners of its organization, if it has one."""
    slug, slash, _ = destination.name.partition("/")
    if not slash:
        return None
    shippers = (
        select(User.id, User.display_name, User.email)
        .where(Membership.user_id == User.id, Membership.org_id == Organization.id)
        .where(Organization.slug == slug, Membership.role != "viewer")
        .order_by(User.display_name)
    )

    def read() -> dict[str, str]:
        with open_session(engine) as db:
            # People choose their own names, so the address tells two of a name apart.
            return {str(id): f"{name}, {email}" for id, name, email in db.execute(shippers)}

    return await to_thread.run_sync(read)


async def forget(effects: Effects, vault: Vault, org: str) -> None:
    """Removes a deleted organization's destinations and secrets, so that whoever takes its name inherits none."""
    for destination in await effects.destinations.listing(prefix=f"{org}/"):
        await effects.destinations.remove(destination.name, by=None)
    for secret in await vault.listing():
        if secret.kind == "reveal" and secret.name.startswith(f"{org}/"):
            await vault.remove(secret.name)
