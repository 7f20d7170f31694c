"""The reference product with a hub and a history. `install` sets it up, and running this module serves it."""

import base64
import hashlib
import os
import shutil
import time
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from sqlalchemy import create_engine

from benchmarks.servers import serve
from benchmarks.wide import history
from benchmarks.wide.watched import Watched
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
_REDIRECT, _ABILITIES = "http://127.0.0.1/back", "issues outbound read write"
_CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
AUTHORIZATION = urlencode(
    {"client_id": CLIENT, "response_type": "code", "code_challenge": _CHALLENGE, "code_challenge_method": "S256"}
)
"""The query by which CLIENT asks for a person's consent."""


class Person(NamedTuple):
    """An owner of acme and an admin, with a sign-in, a user token, and the code of a consent to CLIENT."""

    subject: str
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
    os.environ["HUB"] = hub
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
        os.environ["PRODUCT_STAFF"] = " ".join(person.subject for person in found)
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
    return Person(actor.subject, session, minted.token, code)


if __name__ == "__main__":
    from product_api.main import app

    serve(Watched(app))
