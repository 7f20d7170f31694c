"""The one small FastAPI app that every server in the benchmark is put on."""

import itertools
import json
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel

# Many callers, so that the load stays inside the broker's default rate for each.
USERS = {f"Bearer token-{n}": f"user-{n}" for n in range(64)}
WHOAMI = {"whoami": {"route": "GET /v1/me", "subject": "id"}}
ISSUE = {"number": 1, "title": "Search ignores accents", "state": "open", "labels": ["bug"], "body": "Steps: … " * 37}
LISTING = json.dumps([{**ISSUE, "number": n} for n in range(400)], ensure_ascii=False, separators=(",", ":")).encode()


class NewIssue(BaseModel):
    title: str
    body: str = ""


def user(request: Request) -> str:
    if found := USERS.get(request.headers.get("authorization", "")):
        return found
    raise HTTPException(401)


def add_other_routes(app: FastAPI, count: int) -> None:
    async def other(org: str, id: int, state: str = "open", limit: int = 20) -> None:
        """Read one thing of an organization."""

    for n in range(count):
        app.get(f"/v1/orgs/{{org}}/things{n}/{{id}}", operation_id=f"get_thing_{n}")(other)


def add_whoami(app: FastAPI) -> None:
    @app.get("/v1/me", include_in_schema=False)
    async def me(request: Request) -> dict[str, str]:
        return {"id": user(request)}


def create(routes: int) -> FastAPI:
    """With `routes` routes in one flat list, of which the three that are timed come last."""
    app, numbers = FastAPI(), itertools.count(2)
    created: dict[int, Any] = {}
    add_other_routes(app, routes - 3)

    @app.get("/v1/orgs/{org}/issues/{number}", operation_id="get_issue")
    async def get_issue(org: str, number: int, request: Request) -> dict[str, Any]:
        user(request)
        return ISSUE

    @app.post("/v1/orgs/{org}/issues", operation_id="create_issue", status_code=201)
    async def create_issue(org: str, new: NewIssue, request: Request) -> dict[str, Any]:
        user(request)
        number = next(numbers)
        created[number % 1000] = issue = {**ISSUE, "number": number, "title": new.title, "body": new.body}
        return issue

    @app.get("/v1/orgs/{org}/issues", operation_id="list_issues")
    async def list_issues(org: str, request: Request) -> Response:
        user(request)
        return Response(LISTING, media_type="application/json")

    return app
