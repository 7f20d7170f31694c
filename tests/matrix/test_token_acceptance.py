from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI, HTTPException, Request

from broker import Broker, current_actor
from broker.matrix.token_acceptance import token_findings
from tests.extensions.oauth.flow import ON

ROUTES = """
GET /v1/open: {}
GET /v1/things/{id}: {}
POST /v1/things: {}
"""
REFUSED = ("fault", "GET /v1/things/{id} refused a user token without asking whose it is")
UNTOLD = ("note", "No listed GET showed whether the app accepts user tokens")


@pytest.mark.parametrize(
    ("habits", "settings", "found"),
    [
        ([], ON, [REFUSED]),
        ([], "", []),
        (["asks"], ON, []),
        (["needs starting"], ON, [UNTOLD]),
        (["needs starting", "may start"], ON, [REFUSED]),
        (["needs starting", "may start", "asks"], ON, []),
        (["needs starting", "may start", "cannot start"], ON, [UNTOLD]),
    ],
)
async def test_a_product_that_would_refuse_user_tokens_is_found_out(policies, callers, habits, settings, found):
    done = []

    @asynccontextmanager
    async def lifespan(app):
        done.append("start")
        assert "cannot start" not in habits
        yield {"pool": "open"}

    app = FastAPI(lifespan=lifespan)
    app.get("/v1/open")(lambda: "for anyone")
    app.post("/v1/things")(lambda: done.append("write"))

    @app.get("/v1/things/{id}")
    def thing(id: int, request: Request):
        assert "needs starting" not in habits or request.state.pool
        if not ("asks" in habits and current_actor(request)):
            raise HTTPException(401)
        done.append("mark as read")

    broker = Broker(app, policies=policies(ROUTES, settings=settings), authenticate=callers)
    await broker.prepare()
    findings = await token_findings(broker.services, start="may start" in habits)
    assert [(level, text.partition(". ")[0]) for level, text in findings] == found
    assert done == ["start"] * ("may start" in habits)
