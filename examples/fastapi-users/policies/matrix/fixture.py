"""Two people, their notes, and their tokens."""

import os
from contextlib import chdir
from datetime import UTC, datetime

from sqlalchemy import delete, update


def prepare(stage):
    stage.database("app")
    stage.stack.enter_context(chdir(stage.folder))
    os.environ["APP_SECRET"] = os.urandom(32).hex()


async def seed(stage):
    from product import AccessToken, Note, User, engine, sessions, signed_cookies, stored_tokens

    async with sessions() as session:
        alice = User(email="alice@example.com", hashed_password="", is_superuser=True)
        bob = User(email="bob@example.com", hashed_password="")
        session.add_all([alice, bob])
        await session.flush()
        notes = [(alice, "Alice's plan"), (alice, "Another of hers"), (bob, "Bob's plan")]
        session.add_all(Note(id=id, owner_id=owner.id, text=text) for id, (owner, text) in enumerate(notes, 1))
        for actor, user in {"caller": alice, "colleague": bob}.items():
            cookie = f"fastapiusersauth={await signed_cookies().write_token(user)}"
            stage.actor(actor, await stored_tokens(session).write_token(user), cookie=cookie)
    stage.values["caller_id"] = str(alice.id)

    async def execute(statement):
        async with engine.begin() as connection:
            await connection.execute(statement)

    long_ago = datetime(2000, 1, 1, tzinfo=UTC)
    stage.case("revoked")(lambda: execute(delete(AccessToken)))
    stage.case("expired")(lambda: execute(update(AccessToken).values(created_at=long_ago)))
    stage.case("removed-member")(lambda: execute(update(User).values(is_active=False)))
