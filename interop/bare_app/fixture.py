"""The fixture that `broker matrix --init` drafts for main.py, filled in."""

import os
import secrets

from broker.matrix import Stage


def prepare(stage: Stage) -> None:
    os.environ["DATABASE_URL"] = stage.database()


def seed(stage: Stage) -> None:
    # The app reads DATABASE_URL when it is imported.
    from main import query

    for name in "caller", "outsider":
        token = secrets.token_urlsafe()
        query("INSERT INTO tokens (secret, user) VALUES (?, ?)", token, name)
        query("INSERT INTO notes VALUES (?, ?)", name, f"{name}-secret")
        stage.actor(name, token)

    @stage.case("revoked")
    def revoked() -> None:
        query("DELETE FROM tokens WHERE user = 'caller'")

    @stage.case("expired")
    def expired() -> None:
        query("UPDATE tokens SET expired = TRUE")
