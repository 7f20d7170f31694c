"""The reference product with a hub and a history. `install` sets it up, and running this module serves it."""

import asyncio
import base64
import hashlib
import os
import shutil
import time
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import create_engine
from starlette.responses import JSONResponse

from benchmarks import history
from benchmarks.servers import serve
from broker import Actor
from broker.extensions.oauth import store as oauth
from broker.gate.ledger.intent import Intent
from broker.identity.tokens import hash_of
from product_api.accounts import start_session
from product_api.app import POLICIES, create_app
from product_api.database import open_session
from product_api.models import Membership, User
from product_api.seed import seed

CLIENT, VERIFIER = "client_" + "0" * 32, "v" * 43
_REDIRECT, _ABILITIES = "http://127.0.0.1/back", "issues read write"
_CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


class Person(NamedTuple):
    """An owner of acme, with a sign-in, a user token, and the code of a consent to CLIENT."""

    session: str
    token: str
    code: str


async def install(folder: Path, database: str, hub: str, rows: int, people: int) -> list[Person]:
    """Also sets the environment, from which the server and the commands find it."""
    policies = shutil.copytree(POLICIES, folder / "policies")
    with (policies / "broker.yaml").open("a") as settings, (policies / "routes.yaml").open("a") as routes:
        settings.write(f"upstreams: {{hub: {{hub: '{hub}'}}}}\nselection: {{expose: [filter_tools]}}\n")
        routes.write("POST /v1/broker/tools/hub/*: {subjects: all}\n")
    os.environ.update(PRODUCT_DATA=str(folder), PRODUCT_POLICIES=str(policies), PRODUCT_DATABASE=database)
    os.environ["BROKER_DATABASE"] = database or f"sqlite:///{folder}/broker.db"
    async with aclosing(create_app(folder, policies=policies, database=database or None)) as app:
        await app.database.open()
        request = Intent("127.0.0.1", "POST", "/v1/orgs/acme/issues", {"org": "acme"}, "", {}, "application/json")
        history.fill(engine := create_engine(app.database.url), rows, request)
        engine.dispose()
        seed(app.product.state.engine)
        client = oauth.Registration(CLIENT, "Bench", _REDIRECT, None, time.time())
        await app.database.write(partial(oauth.add_client, client=client, keep_unused=1))
        found = [await _person(app, n) for n in range(people)]
        app.product.state.engine.dispose()
        return found


async def _person(app: Any, n: int) -> Person:
    with open_session(app.product.state.engine) as db, db.begin():
        user = User(email=f"person{n}@example.com", display_name=f"Person {n}", password_hash="")
        db.add(Membership(org_id=1, user=user, role="owner"))
        db.flush()
        session = start_session(db, user.id)
    actor, code = Actor(subject=user.id, delegated=False), f"code-{n}"
    minted = await app.tokens.mint(actor, name="Bench", abilities=_ABILITIES.split())
    terms = (CLIENT, "Bench", _REDIRECT, _CHALLENGE, _ABILITIES, "", app.tokens.audience, time.time())
    await app.database.write(partial(oauth.add_consent, consent=oauth.Consent(hash_of(code), *actor.key, *terms)))
    return Person(session, minted.token, code)


class Watched:
    """The broker, with its slow chores run only on request, and a watch on its event loop.

    `/chores/N` runs those that repeat every N seconds. `/watch` starts the watch, and `/held` ends it and gives the
    most CPU seconds that the loop spent between two of its turns.
    """

    def __init__(self, broker: Any) -> None:
        self._broker, self._chores, self._held = broker, list(broker.services.background._periodic_jobs), 0.0
        broker.services.background._periodic_jobs[:] = [chore for chore in self._chores if chore[0] <= 1]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        match scope.get("path", "").split("/")[1:]:
            case ["chores", period]:
                answer = [await chore() for seconds, chore in self._chores if seconds == int(period)] and "done"
            case ["watch"]:
                self._held, self._watch, answer = 0.0, asyncio.create_task(self._watching()), "watching"
            case ["held"]:
                # So that the watch sees the turn that has just ended.
                await asyncio.sleep(0.01)
                answer = self._watch.cancel() and self._held
            case _:
                return await self._broker(scope, receive, send)
        return await JSONResponse(answer)(scope, receive, send)

    async def _watching(self) -> None:
        while True:
            before = time.thread_time()
            await asyncio.sleep(0.005)
            self._held = max(self._held, time.thread_time() - before)


if __name__ == "__main__":
    from product_api.main import app

    serve(Watched(app))
