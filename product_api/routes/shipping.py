"""Pushes, releases and deployments. The handlers check the role, and the broker's effects do the rest."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Request
from pydantic import StringConstraints

from broker import Effect, Effects
from product_api.access import Caller, Calling
from product_api.fields import InputModel, Line, Org, Slug
from product_api.models import Role

router = APIRouter(prefix="/orgs/{org}", tags=["shipping"])

Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class Shipment(InputModel):
    destination: Slug
    """The name of one of the organization's destinations."""

    def effect(self, kind: str, org: str) -> Effect:
        return Effect(kind, f"{org}/{self.destination}", self.model_dump(exclude={"destination"}))


class NewPush(Shipment):
    branch: Line
    """The branch to make or move forward, such as `fix/export`."""
    commit: Annotated[str, StringConstraints(pattern="^[0-9a-f]{40}$")]
    """The whole id of the commit that the branch will be at."""
    bundle: Sha256
    """The SHA-256 of an uploaded git bundle that holds the commit."""


class NewRelease(Shipment):
    filename: Line
    """The name of the wheel or source archive, such as `acme_export-1.0-py3-none-any.whl`."""
    artifact: Sha256
    """The SHA-256 of the uploaded file."""


class NewDeployment(Shipment):
    environment: Slug
    """Such as `staging`."""
    artifact: Sha256
    """The SHA-256 of the uploaded file."""


async def effects_for(request: Request, caller: Caller, org: str, needs: Role) -> Effects:
    def check() -> None:
        with caller.reading(org, needs):
            pass

    await to_thread.run_sync(check)
    effects: Effects = request.app.state.effects
    return effects


async def _as_member(request: Request, caller: Calling, org: Org) -> Effects:
    return await effects_for(request, caller, org, "member")


AsMember = Annotated[Effects, Depends(_as_member)]


async def _ship(effects: Effects, request: Request, effect: Effect) -> dict[str, Any]:
    receipt = await effects.perform(request, effect)
    return {"id": receipt.id, "status": receipt.status, **receipt.terms, **receipt.result}


@router.post("/pushes/preview")
async def preview_push(effects: AsMember, request: Request, org: Org, new: NewPush) -> dict[str, Any]:
    """Show where a push would go now. Pushes nothing."""
    return await effects.preview(request, new.effect("git", org))


@router.post("/pushes", status_code=201)
async def push_branch(effects: AsMember, request: Request, org: Org, new: NewPush) -> dict[str, Any]:
    """Push a commit from an uploaded git bundle to a branch. It only ever moves the branch forward."""
    return await _ship(effects, request, new.effect("git", org))


@router.post("/releases/preview")
async def preview_release(effects: AsMember, request: Request, org: Org, new: NewRelease) -> dict[str, Any]:
    """Show where a release would be published now. Publishes nothing."""
    return await effects.preview(request, new.effect("publish", org))


@router.post("/releases", status_code=201)
async def publish_release(effects: AsMember, request: Request, org: Org, new: NewRelease) -> dict[str, Any]:
    """Publish an uploaded Python package to an index. It cannot be taken back."""
    return await _ship(effects, request, new.effect("publish", org))


@router.post("/deployments/preview")
async def preview_deployment(effects: AsMember, request: Request, org: Org, new: NewDeployment) -> dict[str, Any]:
    """Show the account and environment that a deployment would go to now. Deploys nothing."""
    return await effects.preview(request, new.effect("deploy", org))


@router.post("/deployments", status_code=201)
async def deploy_release(effects: AsMember, request: Request, org: Org, new: NewDeployment) -> dict[str, Any]:
    """Deploy an uploaded artifact to an environment."""
    return await _ship(effects, request, new.effect("deploy", org))
