"""Quetz's people and their two private channels.

Each channel has a package, since an upload must be a real one, and a job with a task, which only a worker makes.
"""

import secrets

from product import DATA
from quetz.dao import Dao
from quetz.database import get_db_manager
from quetz.jobs.dao import JobsDao
from quetz.jobs.models import Task
from quetz.rest_models import BaseApiKey, Channel, Package, PostMember

PACKAGES = {"acme": "rocket", "globex": "magnet"}


def add_person(dao: Dao, name: str, server_role: str | None) -> dict[str, str]:
    """Returns their delegated `token`, and their own sign-in as `person`."""
    user = dao.create_user_with_profile(name, "dummy", name, name.title(), "/avatar.png", server_role)
    keys = {"token": secrets.token_hex(16), "person": secrets.token_hex(16)}
    dao.create_api_key(user.id, BaseApiKey(description="assistant"), keys["token"])
    dao.create_api_key(user.id, BaseApiKey(description="sign-in"), keys["person"])
    return keys


def add_people() -> dict[str, dict[str, str]]:
    with get_db_manager() as db:
        dao = Dao(db)
        server_roles = {"caller": "member", "colleague": "member", "viewer": None, "outsider": "member"}
        credentials = {name: add_person(dao, name, role) for name, role in server_roles.items()}
        for channel, owner in (("acme", "caller"), ("globex", "outsider")):
            owner_id = dao.get_user_by_username(owner).id
            package = PACKAGES[channel]
            dao.create_channel(Channel(name=channel, private=True), owner_id, "owner")
            dao.create_package(channel, Package(name=package), owner_id, "owner")
            file = f"{package}-1.0-0.tar.bz2"
            version = dao.create_version(channel, package, "tarbz2", "noarch", "1.0", 0, "0", file, "{}", owner_id, 1)
            db.add(Task(job=JobsDao(db).create_job(b"reindex", owner_id), package_version=version))
            db.commit()
        dao.create_channel_member("acme", PostMember(username="colleague", role="maintainer"))
        dao.create_channel_member("acme", PostMember(username="viewer", role="member"))
    write_package_files()
    return credentials


def write_package_files() -> None:
    for channel, package in PACKAGES.items():
        folder = DATA / "channels" / channel / "noarch"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{package}-1.0-0.tar.bz2").write_text(f"The files of {package}")
        (folder.parent / "index.html").write_text(f"The index of {channel}")
