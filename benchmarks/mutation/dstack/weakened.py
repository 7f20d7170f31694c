"""A weaker form of dstack's guards on a project."""

from typing import Annotated

from dstack._internal.server.deps import Project
from dstack._internal.server.models import ProjectModel, UserModel
from dstack._internal.server.security.permissions import Authenticated
from fastapi import Depends


def anyone_signed_in(
    user: Annotated[UserModel, Depends(Authenticated())], project: Annotated[ProjectModel, Depends(Project())]
) -> tuple[UserModel, ProjectModel]:
    return user, project
