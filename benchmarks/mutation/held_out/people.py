"""Fractal's people, their two labs and two projects, and what only an administrator or a background job can make."""

import sys

from product import DATA, database, issue_token  # isort: skip - It must set Fractal's settings first.

from fractal_server.app import models
from sqlalchemy.orm import Session
from sqlmodel import SQLModel

# Each lab has one project. The first of its people owns that, and the rest are guests with these permissions.
_LABS = {
    ("Liver lab", "Organoid screen"): {
        "caller": "rwx",
        "executor": "rwx",
        "colleague": "rw",
        "viewer": "r",
        "invitee": "r",
    },
    ("Retina lab", "Zebrafish atlas"): {"outsider": "rwx"},
}
_NOT_YET_ACCEPTED = "invitee"


def _add(session: Session, row: SQLModel) -> int:
    session.add(row)
    session.flush()
    return row.id


def _add_cluster(session: Session) -> int:
    """Everyone works on this one resource. No served route runs anything on it."""
    cluster = models.Resource(
        type="local",
        name="Cluster",
        prevent_new_submissions=False,
        jobs_local_dir=str(DATA / "jobs"),
        jobs_runner_config={},
        jobs_poll_interval=5,
        tasks_local_dir=str(DATA / "tasks"),
        tasks_python_config={"default_version": "3.11", "versions": {"3.11": sys.executable}},
        tasks_pixi_config={},
    )
    return _add(session, cluster)


def _add_person(session: Session, name: str, profile: int, group: int) -> int:
    """Each has a folder for datasets, which is never opened, and the record of one attempt to install tasks."""
    person = models.UserOAuth(
        email=f"{name}@example.com",
        hashed_password="!",
        is_verified=True,
        profile_id=profile,
        project_dirs=[f"/data/{name}"],
        slurm_accounts=[],
    )
    user = _add(session, person)
    session.add(models.LinkUserGroup(user_id=user, group_id=group))
    attempt = {"pkg_name": f"{name}-tasks", "version": "1.0", "action": "collect", "status": "failed"}
    session.add(models.TaskGroupActivityV2(user_id=user, log=f"There is no package {name}-tasks.", **attempt))
    return user


def add_people() -> dict[str, dict[str, str]]:
    """Returns each one's delegated `token`, and their own sign-in as `person`."""
    credentials = {}
    with Session(database) as session, session.begin():
        cluster = _add_cluster(session)
        for (lab, title), people in _LABS.items():
            profile = _add(session, models.Profile(name=lab, resource_id=cluster, resource_type="local"))
            group = _add(session, models.UserGroup(name=lab))
            project = _add(session, models.ProjectV2(name=title, resource_id=cluster))
            for place, (name, permissions) in enumerate(people.items()):
                user = _add_person(session, name, profile, group)
                standing = {"is_owner": place == 0, "is_verified": name != _NOT_YET_ACCEPTED}
                session.add(
                    models.LinkUserProjectV2(project_id=project, user_id=user, permissions=permissions, **standing)
                )
                credentials[name] = {
                    "token": issue_token(user, delegated=True),
                    "person": issue_token(user, delegated=False),
                }
    return credentials
