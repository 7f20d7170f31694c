"""Datasette on the sample tasks, with a token for each actor."""

import os
import sqlite3
from contextlib import chdir, closing


def prepare(stage):
    stage.database("work")
    stage.stack.enter_context(chdir(stage.folder))
    os.environ["DATASETTE_SECRET"] = os.urandom(16).hex()
    with closing(sqlite3.connect("work.db")) as db:
        db.executescript((stage.policies.parent / "work.sql").read_text())


async def seed(stage):
    from app import datasette

    for actor, name in {"caller": "alice", "colleague": "bob", "outsider": "mallory"}.items():
        cookie = f"ds_actor={datasette.client.actor_cookie({'id': name})}"
        stage.actor(actor, await datasette.create_token(name), cookie=cookie)
    stage.actor("expired", await datasette.create_token("alice", expires_after=-1))

    # Datasette reads its permissions from this on each request.
    work = datasette.config["databases"]["work"]
    readers, editors = work["allow"]["id"], work["permissions"]["insert-row"]["id"]
    stage.watch("readers", readers)
    stage.watch("editors", editors)
    stage.case("lowered-role")(lambda: editors.remove("alice"))
    stage.case("removed-member")(lambda: (readers.remove("alice"), editors.remove("alice")))
