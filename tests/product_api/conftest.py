import pytest
from sqlalchemy import text

from product_api.accounts import start_session
from product_api.database import open_session
from product_api.demo import demo
from tests.support import Wire, bearer, in_process

URL = "http://127.0.0.1:8000"


class Tracker:
    """The demo in process. `tokens` has its tokens, and a session for each person under `NAME in person`."""

    def __init__(self, started, http):
        self.demo, self.http, self.mailbox = started, http, started.mailbox
        self.tokens = dict(started.info["tokens"])
        with open_session(started.engine) as db, db.begin():
            self.tokens |= {f"{name} in person": start_session(db, id) for name, id in started.users.items()}
        self.mcp = Wire(http, token=self.tokens["owner"])

    async def __call__(self, route, body=None, by="owner in person", headers=None, **options):
        """`route` is `METHOD path`, under /v1/orgs/acme/ unless the path starts with a slash."""
        method, path = route.split(" ", 1)
        path = path if path.startswith("/") else f"/v1/orgs/acme/{path}"
        headers = bearer(self.tokens.get(by)) | (headers or {})
        return await self.http.request(method, path, json=body, headers=headers, **options)

    def sql(self, statement):
        with self.demo.engine.begin() as connection:
            result = connection.execute(text(statement))
            return [tuple(row) for row in result] if result.returns_rows else None


@pytest.fixture
async def tracker(tmp_path, database):
    shared = None if database.startswith("sqlite") else database
    async with demo(tmp_path, URL, database=shared) as started, started.app, in_process(started.app, URL) as http:
        yield Tracker(started, http)
