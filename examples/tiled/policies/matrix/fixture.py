"""Two people, each with an API key and containers of their own, made through Tiled's API."""

import os
import sqlite3
from contextlib import chdir, closing

PEOPLE = {"caller": ("alice", "copper foil"), "colleague": ("bob", "secret alloy")}


def prepare(stage):
    stage.database("catalog", ignore=[f"metadata_fts5_{part}" for part in ("data", "idx", "docsize")])
    stage.database("accounts", ignore=["api_keys.latest_activity", "api_keys.time_updated"])
    stage.stack.enter_context(chdir(stage.folder))
    os.environ["TILED_CONFIG"] = str(stage.policies.parent / "config.yml")
    os.environ["ALICE_PASSWORD"] = os.environ["BOB_PASSWORD"] = os.urandom(16).hex()


async def seed(stage):
    async def post(path, authorization="", **content):
        headers = {"authorization": authorization} if authorization else {}
        return (await stage.http.post(f"/api/v1/{path}", headers=headers, **content)).raise_for_status().json()

    for actor, (name, sample) in PEOPLE.items():
        login = {"username": name, "password": os.environ["ALICE_PASSWORD"]}
        person = "Bearer " + (await post("auth/provider/local/token", data=login))["access_token"]
        key = await post("auth/apikey", person, json={"expires_in": 3600, "scopes": ["inherit"]})
        stage.actor(actor, f"Apikey {key['secret']}")
        for parent, id in ("", name), (name, "run-1"), (name, "run-2"):
            node = {"id": id, "structure_family": "container", "metadata": {"sample": sample}}
            await post(f"metadata/{parent}", person, json=node)

    stage.case("revoked")(lambda: execute("DELETE FROM api_keys"))
    stage.case("expired")(lambda: execute("UPDATE api_keys SET expiration_time = '2000-01-01 00:00:00.000000'"))
    stage.case("lowered-role")(lambda: execute("""UPDATE roles SET scopes = '["read:metadata"]'"""))


def execute(statement):
    with closing(sqlite3.connect("accounts.db")) as db, db:
        db.execute(statement)
