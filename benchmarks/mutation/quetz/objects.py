"""Starts Quetz for the mutants' own requests, with conda packages to upload and a maintainer of the server."""

import hashlib
import io
import json
import tarfile
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import authlib.integrations.starlette_client  # noqa: F401 - Imported here, these are loaded once for all the mutants.
import fastapi  # noqa: F401
import sqlalchemy.orm  # noqa: F401

import broker.app  # noqa: F401
from benchmarks.mutation.confirm import Started


def _conda_package(version: str) -> bytes:
    index = {"name": "rocket", "version": version, "build": "0", "build_number": 0, "subdir": "noarch"}
    text = json.dumps(index).encode()
    member = tarfile.TarInfo("info/index.json")
    member.size = len(text)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:bz2") as tar:
        tar.addfile(member, io.BytesIO(text))
    return archive.getvalue()


async def start(data: Path, stack: AsyncExitStack) -> Started:
    from people import add_people, add_person
    from product import quetz
    from quetz.dao import Dao
    from quetz.database import get_db_manager

    credentials = add_people()
    with get_db_manager() as db:
        dao = Dao(db)
        credentials["operator"] = add_person(dao, "operator", "maintainer")
        mirror = dao.create_channel_mirror("acme", "https://mirror.example.com/get/acme", None, None)
        mirror_id = mirror.id.hex()
    actors = {name: {"x-api-key": keys["person"]} for name, keys in credentials.items()}
    started = Started(quetz, {**actors, "nobody": {}})
    upload = _conda_package("2.0")
    started.values = {"mirror": mirror_id, "key": credentials["caller"]["token"]}
    started.values["sha256"] = hashlib.sha256(upload).hexdigest()
    replacement = ("rocket-1.0-0.tar.bz2", _conda_package("1.0"))
    started.bodies = {
        "package": partial(dict, content=upload),
        "form": partial(dict, files={"files": ("rocket-2.0-0.tar.bz2", upload)}),
        "forced-form": partial(dict, files={"files": replacement}, data={"force": 1}),
    }
    return started
